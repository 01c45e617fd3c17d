# The installed commands work, and each has a manual page that lists all of its options.
source "$(dirname "$0")/harness.bash"
passes "'${CMAKE:-cmake}' --install '$build' --prefix prefix"

for name in vyre-{build,opt,interp,emit,run,test}; do
  page=prefix/share/man/man1/$name.1
  shows "$name [0-9]" "prefix/bin/$name --version"
  passes "prefix/bin/$name --help | grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--.*' > options"
  passes "sed 's/\\\\-/-/g' $page | grep -owFf options | sort -u | diff - <(sort -u options)"
  if command -v groff >/dev/null; then passes "groff -man -ww -z $page"; fi
done
prints '6\n15' 'prefix/bin/vyre-run row_sums.vyre -i x=matrix.npy'
