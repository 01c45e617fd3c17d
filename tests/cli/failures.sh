# Every way to fail has its exit status and its message, and leaves all files as they were.
source "$(dirname "$0")/harness.bash"
echo precious | tee old.npy >old.vyb
vyre-build softmax.vyre -o softmax.vyb
head -c 200 softmax.vyb >truncated.vyb
head -c 300 x.npy >truncated.npy
printf '\x7fELF\2\1\1\0\0\0\0\0' >foreign.vyb
printf 'out y: f32[4]\ny = = 1.0\n' >syntax.vyre
printf 'in x: u32[4]\nin z: f32[4]\nout y: f32[4]\ny = x + z\n' >type.vyre
echo 'const gain = 2.0' >library.vyre
printf 'import "library.vyre"\nout y: f32\ny = f32(gain)\n' >importer.vyre
ln -s x.npy link.npy
ln x.npy hard.npy
mkdir folder.npy

for tool in 'vyre-build -o old.vyb' 'vyre-opt -o old.vyb' 'vyre-emit --target ptx -o old.vyb' \
  'vyre-run -o y=old.npy' 'vyre-interp -o y=old.npy'; do
  fails 2 'syntax.vyre:2:5: error: *y = = 1.0*^' "$tool syntax.vyre"
  fails 2 'type.vyre:4:*error: ' "$tool type.vyre"
  fails 2 '{"message": *"file": "syntax.vyre", "line": 2, "column": 5' "$tool syntax.vyre --json"
  fails 2 'truncated.vyb: error: ' "$tool truncated.vyb"
  fails 2 'neither source nor a Program' "$tool foreign.vyb"
  fails 2 'not a program' "$tool x.npy"
  fails 2 "cannot open 'absent.vyre'" "$tool absent.vyre"
  fails 2 'the input is empty' "vyre-build syntax.vyre | $tool"
  fails 2 '--frobnicate' "$tool softmax.vyre --frobnicate"
  fails 2 'NAME=VALUE' "$tool softmax.vyre -D cols"
  fails 2 'defined twice' "$tool softmax.vyre -D cols=1 -D cols=2"
  fails 2 'depth' "$tool softmax.vyre -D depth=1"
  fails 2 'depth' "$tool softmax.vyb -D depth=1"
  fails 2 'must be a u32' "$tool softmax.vyb -D cols=-1"
done

fails 2 'both the program and the output' 'vyre-opt softmax.vyb -o softmax.vyb'
fails 2 'both the program and the output' 'vyre-opt -o softmax.vyb < softmax.vyb'
fails 2 'both an import and the output' 'vyre-build importer.vyre -o library.vyre'
fails 2 'both the output and the depfile' 'vyre-build softmax.vyre -o new.vyb --depfile ./new.vyb'
fails 2 '--depfile needs -o' 'vyre-build softmax.vyre --depfile new.d'
fails 2 'a depfile cannot name' "vyre-build softmax.vyre -o 'a;b' --depfile new.d"
fails 3 "cannot write 'absent/new.d'" 'vyre-build softmax.vyre -o old.vyb --depfile absent/new.d'
fails 2 'is empty' "vyre-build softmax.vyre -o ''"
fails 2 'more than once' 'vyre-build softmax.vyre -o old.vyb -o new.vyb'
fails 2 'toaster' 'vyre-opt softmax.vyre --device toaster -o old.vyb'
fails 2 'polish' 'vyre-opt softmax.vyre --passes polish -o old.vyb'
fails 2 'excludes' 'vyre-opt softmax.vyre --lower-only --device h100 -o old.vyb'
fails 2 'choose one of*ptx' 'vyre-emit softmax.vyre --target cobol'
fails 2 'does not apply' 'vyre-emit softmax.vyre --target ptx --backend vulkan'

for run in vyre-run vyre-interp; do
  softmax="$run softmax.vyre -o y=old.npy"
  fails 2 "'w'" "$softmax -i x=x.npy"
  fails 2 "cannot open 'absent.npy'" "$softmax -i x=absent.npy -i w=w.npy"
  fails 2 'is a folder' "$softmax -i x=folder.npy -i w=w.npy"
  fails 2 'truncated.npy: error: *1340 bytes' "$softmax -i x=truncated.npy -i w=w.npy"
  fails 2 'not a .npy file' "$softmax -i x=npy:softmax.vyb -i w=w.npy"
  fails 2 'f64' "$softmax -i x=doubles.npy -i w=1,2,3"
  fails 2 '67' "$softmax -i x=matrix.npy -i w=w.npy"
  fails 2 '-D cols=5' "$softmax -i x=x.npy -i w=w.npy -D cols=5"
  fails 2 "no input named 'z'*x, w" "$softmax -i x=x.npy -i w=w.npy -i z=w.npy"
  fails 2 "no output named 'x'" "$softmax -i x=x.npy -i w=w.npy -o x=new.npy"
  fails 2 'named twice' "$softmax -i x=x.npy -i w=w.npy -i w=w.npy"
  fails 2 'cannot tell the format' "$softmax -i x=x.txt -i w=w.npy"
  fails 2 'not supported' "$softmax -i x=x.csv -i w=w.npy"
  fails 2 'not supported' "$softmax -i model.safetensors"
  fails 2 "'two' is not a value of type f32" "$softmax -i x=x.npy -i w=1,two"
  fails 2 '5 values do not fill f32\[rows, 2\]' "$softmax -i x=1,2,3,4,5 -i w=1,2"
  fails 2 'has no shape' "$run row_sums.vyre -i x=1,2,3,4"
  fails 2 'that a buffer can hold' "$softmax -i x=random:65536x65536 -i w=w.npy"
  fails 2 'both use standard input' "$softmax -i x=- -i w=- < x.npy"
  fails 2 'both use standard input' "$run -i x=- -i w=w.npy < softmax.vyre"
  fails 2 'both use standard output' "$run scale.vyre -i x=1 -i alpha=1 -o y=-"
  fails 2 'need --expect' "$softmax -i x=x.npy -i w=w.npy --ulp 1"
  fails 2 'takes a whole number' "$softmax -i x=x.npy -i w=w.npy --max-output-bytes -1"
  fails 2 '1340' "$softmax -i x=x.npy -i w=w.npy --max-output-bytes 1339"

  for alias in x.npy ./x.npy link.npy hard.npy; do
    fails 2 "both the input 'x' and the output 'y'" "$run row_sums.vyre -i x=x.npy -o y=$alias"
  done
  fails 2 "both the input 'x'" "$run row_sums.vyre -i x=x.npy >> x.npy"
  scale="$run scale.vyre -i x=1,2 -i alpha=2"
  fails 2 'both the output' "$scale -o y=new.npy -o total=./new.npy"
  fails 3 'No such file' "$scale -o y=old.npy -o total=absent/new.npy"
  fails 3 'Is a directory' "$scale -o y=old.npy -o total=folder.npy"
  fails 3 'No space' "$scale -o y=old.npy -o total=/dev/full"
  fails 3 'No space' "$scale -o y=old.npy > /dev/full"
  fails 3 'standard output' "$scale -o y=old.npy >&-"
  fails 2 'nothing to run' "$run library.vyre"
  fails 3 'File too large' "ulimit -f 1; $softmax -i x=x.npy -i w=w.npy"

  fails 1 "1 of 2 values of 'y' differs*y\[1\] is 4 (0x40800000), expected 4.0000005*1 ulp" \
    "$scale -o total=old.npy --expect y=2,4.0000005"
  fails 1 "'y' is f32\[2\], expected f32\[3\]" "$scale --expect y=2,4,6"
  fails 1 "'y' differs*'total' differs" "$scale --expect y=2,5 --expect total=4"

  fails 1 "off_by_one.vyre:4:*error: *'x'*global_id.x + 1*^" \
    "$run off_by_one.vyre -i x=7,8 -o y=old.npy"
  fails 1 "'x'" "vyre-build off_by_one.vyre | $run -i x=7,8 -o y=old.npy"
  warns 'warning: *global_id.x + 1' "$run off_by_one.vyre -i x=7,8 --allow-oob --expect y=8,0"
done

fails 2 'no back end named' 'vyre-run row_sums.vyre -i x=x.npy --backend metal'
fails 2 'number of a device' 'vyre-run row_sums.vyre -i x=x.npy --backend cuda:x'
for backend in cuda vulkan cpu; do
  fails 3 'error: ' "vyre-run row_sums.vyre -i x=x.npy -o y=old.npy --backend $backend:99"
done
