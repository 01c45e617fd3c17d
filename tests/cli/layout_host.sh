# Another program runs the emitted PTX from the layout alone, and must get the interpreter's bytes.
source "$(dirname "$0")/harness.bash"

python=${PYTHON:-python3}
"$python" -c 'import numpy' 2>/dev/null || skip "NumPy is not installed"
vyre-run --backend cuda - <<<'out y: u32; y = 1' &>/dev/null || skip "there is no CUDA device"

"$python" - <<'END'
import numpy as np
random = np.random.default_rng(1)
for name, shape in dict(short=(300, 7), wide=(37, 1000), long=(3, 70001), line=5000).items():
    np.save(name, random.standard_normal(shape, np.float32))
np.save("words", random.integers(0, 100, 70001, np.uint32))
END

# agrees CASE OUTPUT FLAG...
agrees() {
  local source=$1 output=$2 flags=${*:3}
  passes "vyre-emit '$source' --target ptx -o k.ptx && vyre-emit '$source' --target layout -o k.json"
  passes "vyre-interp '$source' $flags -o $output=expected.npy >/dev/null"
  passes "$python '$tests/../../examples/launch_from_layout.py' k.ptx k.json $flags \
    --expect $output=expected.npy"
}

for x in short wide long; do agrees "$tests/../../bench/programs/softmax.vyre" y -i x=$x.npy; done
cases=$tests/../corpus/launch
agrees "$cases/length_used_later.vyre" total -i x=words.npy
agrees "$cases/grid_barrier_length.vyre" list
agrees "$cases/layout.vyre" u -i u=line.npy -D steps=3

cat >mixed.vyre <<'END'
const weights: u32[2] = [3, 5]
in   x:     u32[n]
out  y:     u32[n]
temp sizes: u32[3]
kernel plan workgroup(1) { sizes[0] = 1; sizes[1] = n; sizes[2] = 1 }
kernel tall workgroup(1) { y[group_id.y] = x[group_id.y] * weights[group_id.y % 2] + group_count.y }
launch plan grid(1)
launch tall indirect(sizes)
repeat 40 until unchanged { y = max(y / 2, x) }
END
agrees mixed.vyre y -i x=words.npy

cat >fault.vyre <<'END'
in  x: u32[n]
out y: u32[n]
kernel shift { y[global_id.x] = x[global_id.x + 1] }
launch shift over n
END
passes "vyre-emit fault.vyre --target ptx -o k.ptx && vyre-emit fault.vyre --target layout -o k.json"
fails 1 "fault.vyre:3:33: a load from 'x' is out of bounds" \
  "$python '$tests/../../examples/launch_from_layout.py' k.ptx k.json -i x=words.npy"
