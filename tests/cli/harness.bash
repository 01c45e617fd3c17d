# Sourced by each test, whose argument is the build folder. Starts in a fresh copy of data/, with
# the commands on PATH. A failed check is reported, and fails the test at its end.
set -uo pipefail
tests=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(cd "$1" && pwd)
scratch=$(mktemp -d)
failures=0
trap 'status=$?; rm -rf "$scratch"; ((failures == 0)) || status=1; exit $status' EXIT
export PATH=$build/bin:$PATH VYRE_CACHE_DIR=$scratch/cache LC_ALL=C
cp -r "$tests/data" "$scratch/work" && cd "$scratch/work" || exit 1
exec </dev/null

# Runs a command line, and keeps its status, output and diagnostics.
attempt() {
  command=$1
  bash -o pipefail -c "$command" >"$scratch/out" 2>"$scratch/err"
  status=$?
  out=$(tr -d '\0' <"$scratch/out")
  err=$(<"$scratch/err")
}

complain() {
  failures=$((failures + 1))
  printf '%s:%s: %s\n  $ %s\n  status: %s\n  output: %s\n  errors: %s\n' \
    "${BASH_SOURCE[-1]}" "${BASH_LINENO[-2]}" "$1" "$command" "$status" "${out:0:600}" "$err"
}

# passes COMMAND: it succeeds, without a diagnostic.
passes() {
  attempt "$1"
  [[ $status == 0 && -z $err ]] || complain "expected success"
}

# prints OUTPUT COMMAND: it passes with this output, in which \t and \n are escapes.
prints() {
  passes "$2"
  [[ $out == "$(printf %b "$1")" ]] || complain "expected the output '$1'"
}

# shows PATTERN COMMAND: it passes, and part of its output matches the glob.
shows() {
  passes "$2"
  [[ $out == *$1* ]] || complain "expected '$1' in the output"
}

# warns PATTERN COMMAND: it succeeds, and part of its standard error matches the glob.
warns() {
  attempt "$2"
  [[ $status == 0 && $err == *$1* ]] || complain "expected success, and '$1' on standard error"
}

files() { find . -type f -exec cksum {} + | sort; }

# fails STATUS PATTERN COMMAND: it fails with this diagnostic, and no file is made or changed.
fails() {
  local before
  before=$(files)
  attempt "$3"
  [[ $status == "$1" && $err == *$2* ]] || complain "expected status $1, and '$2' in the diagnostic"
  [[ $(files) == "$before" ]] || complain "files changed"
}

skip() {
  echo "skipped: $1"
  exit 77
}
