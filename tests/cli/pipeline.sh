# The commands together, on files that NumPy wrote (make_data.py).
source "$(dirname "$0")/harness.bash"
inputs='-i x=x.npy -i w=w.npy'

passes "vyre-build softmax.vyre | vyre-opt | vyre-run $inputs -o y=y.npy"
passes "cmp -n 128 y.npy softmax.npy"
prints '' "vyre-interp softmax.vyre $inputs --expect y=y.npy"
prints '' "vyre-run softmax.vyre $inputs --expect y=softmax.npy --ulp 16"
passes "vyre-run softmax.vyre $inputs -o y=- | cmp - y.npy"
passes "vyre-run softmax.vyre -i x=- -i w=<(cat w.npy) --expect y=y.npy < x.npy"
for flags in --lower-only '--device h100' '-D cols=67'; do
  passes "vyre-opt softmax.vyre $flags | vyre-run $inputs --expect y=y.npy"
done
passes "vyre-run softmax.vyre $inputs --device h100 --expect y=y.npy"

# One input gives one output, from any folder and through any route.
passes 'vyre-build softmax.vyre -o a.vyb && (cd / && vyre-build "$OLDPWD/softmax.vyre") | cmp - a.vyb'
passes 'vyre-build a.vyb | cmp - a.vyb'
passes 'vyre-emit a.vyb --target text | vyre-build | cmp - a.vyb'
passes 'cmp <(vyre-emit a.vyb -D cols=9 --target ptx) <(vyre-emit softmax.vyre -D cols=9 --target ptx)'

shows '.entry' 'vyre-emit softmax.vyre --target ptx'
prints ' 07230203' 'vyre-emit softmax.vyre --target spirv -o a.spv && od -An -N4 -tx4 a.spv'
shows 'define ' 'vyre-emit softmax.vyre --target llvm'
shows 'digraph' 'vyre-emit softmax.vyre --target dot'
shows '"backend": "cuda"' 'vyre-emit softmax.vyre --target layout'
shows 'launch' 'vyre-emit softmax.vyre --target text --device h100'

shows 'softmax(x, axis=-1)' 'vyre-build --list-ops'
shows '"name": "softmax"' 'vyre-build --list-ops --json'
shows '"name": "w", "role": "in", "type": "f32", "shape": \["cols"\]' \
  'vyre-build softmax.vyre --json -o /dev/null'
shows 'group \[rows, cols\] reducing axis 1*writes  y*softmax*5-6' \
  'vyre-opt softmax.vyre --explain -o /dev/null'
shows '"before": {"calls": 3*"after": {"calls": 0, "groups": 1' \
  'vyre-opt softmax.vyre --stats --json -o /dev/null'
warns 'groups' "vyre-opt softmax.vyre --stats | vyre-run $inputs --expect y=y.npy"

# 4 * (64 * 32 + 32 + 64 * 32) bytes.
bench='vyre-run softmax.vyre -i x=random:64x32 -i w=random: --bench'
shows 'GB/s for 16512 bytes*GFLOP/s' "$bench"
shows '"median_us": *"bytes": 16512*"shape": \[64, 32\]}' "$bench --json"
if [[ -n $(vyre-run --list-devices --backend cpu) ]]; then
  shows 'roofline  *% of the * limit' "$bench --backend cpu"
fi
shows '{"devices": \[' 'vyre-run --list-devices --json'

# make sees an import through the depfile, whatever it is called.
echo 'const gain = 2.0' >'a $b #c.vyre'
printf 'import "a $b #c.vyre"\nout y: f32\ny = f32(gain)\n' >main.vyre
passes 'vyre-build main.vyre -o main.vyb --depfile main.d'
prints 'main.vyb: main.vyre a\\ $$b\\ \\#c.vyre\na\\ $$b\\ \\#c.vyre:' 'cat main.d'
