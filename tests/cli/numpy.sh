source "$(dirname "$0")/harness.bash"

for python in python3 /usr/bin/python3 ''; do
  [[ -n $python ]] || skip "NumPy is not installed"
  "$python" -c 'import numpy' 2>/dev/null && break
done
passes "$python '$tests/numpy_check.py'"
