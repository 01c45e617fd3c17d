# The forms that data can take, in both commands that run a Program.
source "$(dirname "$0")/harness.bash"
tail -c 24 matrix.npy >matrix.bin
cp matrix.npy matrix.dat

for run in vyre-run vyre-interp; do
  for x in matrix.npy fortran.npy big_endian.npy npy:matrix.dat '[[1,2,3],[4,5,6]]'; do
    prints '6\n15' "$run row_sums.vyre -i 'x=$x'"
  done
  prints '6\n15' "$run row_sums.vyre -i x=matrix.bin -D cols=3"
  prints '3\n7\n11' "$run row_sums.vyre -i x=1,2,3,4,5,6 -D rows=3"
  prints '0\n0' "$run row_sums.vyre -i 'x=[[],[]]'"
  passes "$run row_sums.vyre -i x=matrix.npy -o y=y.npy && cmp y.npy sums.npy"
  passes "$run row_sums.vyre -i x=matrix.npy -o y=y.bin && tail -c 8 sums.npy | cmp - y.bin"

  # The raw matrix gets its row length from w, which comes after it.
  prints '0.5\t0.5\n0.5\t0.5\n0.5\t0.5' "$run softmax.vyre -i x=matrix.bin -i w=0,0"
  prints '0.5,0.5' "$run softmax.vyre -i x=1,1 -i w=1,1 -o y=y.csv && cat y.csv"
  prints '0.5\t0.5' "$run softmax.vyre -i x=1,1 -i w=1,1 -o y=tsv:-"

  prints '# y\n0.05\n-0\ninf\n# total\ninf' "$run scale.vyre -i x=0.1,-0,inf -i alpha=0.5"
  prints '3' "$run scale.vyre -i x=1,2 -i alpha=2 --expect y=2,4"
  shows '"values": \[1.5, -0.0, "nan"\]' "$run scale.vyre -i x=3,-0,nan -i alpha=0.5 --json"

  printf HAL >table.csv
  prints 'IBM' "printf HAL | $run bytes.vyre -i text=- -o next=-"
  prints 'IBM' "$run bytes.vyre -i text=table.csv -o next=-"
  prints '2\n0' "$run bytes.vyre -i text=1,255"
  prints '' "$run bytes.vyre -i text=/dev/null"
done

random='vyre-interp row_sums.vyre -i x=random:4x9'
passes "cmp <($random:7) <($random:7) && ! cmp -s <($random:7) <($random:8)"

prints '0.3' "vyre-interp -e 'f32(0.1) + 0.2' | cut -c 1-3"
passes "vyre-interp softmax.vyre -i x=x.npy -i w=w.npy -o y=/dev/null --dump scaled=s.npy"
passes 'cmp s.npy scaled.npy'
prints '# y\n0.5\t0.5\n# scaled\n7\t7' 'vyre-interp softmax.vyre -i x=2,3 -i w=3,2 --dump scaled'
