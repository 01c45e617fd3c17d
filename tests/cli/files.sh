# Output files, streams, terminals and signals.
source "$(dirname "$0")/harness.bash"
sums='vyre-run row_sums.vyre -i x=matrix.npy'

prints 640 "umask 027; $sums -o y=new.npy; stat -c %a new.npy"
prints 604 "chmod 604 new.npy; $sums -o y=new.npy; stat -c %a new.npy"
mkdir inner
ln -s ../target.npy inner/link.npy
passes "$sums -o y=inner/link.npy && [ -L inner/link.npy ] && cmp target.npy sums.npy"
prints 'before\n6\n15' "echo before > log; $sums -o y=tsv:/dev/stdout >> log; cat log"

printf 'inout x: f32[rows, cols]\nx = x + x\n' >double.vyre
prints '12\n30' 'vyre-run double.vyre -i x=fortran.npy -o x=fortran.npy &&
                 vyre-run row_sums.vyre -i x=fortran.npy'
# Large enough to be mapped, and changed in memory.
passes 'vyre-run double.vyre -i x=random:300x300 -o x=large.npy && cp large.npy copy.npy &&
        vyre-run double.vyre -i x=large.npy -o x=/dev/null && cmp large.npy copy.npy'

# One reader takes the FIFOs in turn.
mkfifo first second
prints '2\n4\n3' 'vyre-run scale.vyre -i x=1,2 -i alpha=2 -o y=tsv:first -o total=tsv:second &
                  timeout 20 cat first second; wait $!'

# `head` ends the command quietly, and does not cost the file.
many='vyre-run scale.vyre -i x=random:200000 -i alpha=0 -o total=total.tsv'
prints '1' "trap '' PIPE; $many | head -n 1 | wc -l; test -s total.tsv"

# A command that is killed while it waits to write a FIFO has written its other file, unseen.
before=$(ls -A)
for signal in INT TERM KILL; do
  attempt "timeout --foreground -s $signal 0.3 vyre-run scale.vyre -i x=1 -i alpha=1 -o y=y.npy -o total=first"
  [[ $status -ge 124 && $(ls -A) == "$before" ]] || complain "a file was left behind"
done

printf 'out y: u32[1]\nkernel spin {\n  while y[0] == 0 { }\n}\nlaunch spin grid(1)\n' >spin.vyre
fails 1 'spin.vyre:3:' 'vyre-interp spin.vyre --max-steps 1000 -o y=new.npy'
fails 130 'spin.vyre:3:' 'timeout --preserve-status -s INT 1 vyre-interp spin.vyre -o y=new.npy'

command -v script >/dev/null || skip "the checks of terminals need script(1)"
on_terminal() { echo "script -qc '$1' /dev/null"; }
shows 'not written to a terminal' "$(on_terminal 'vyre-build softmax.vyre')"
shows 'not written to a terminal' "$(on_terminal "$sums -o y=-")"
shows 'no program was given' "$(on_terminal vyre-run)"
shows 'group' "$(on_terminal 'vyre-opt softmax.vyre --explain')"
shows '968 more rows' "$(on_terminal 'vyre-run row_sums.vyre -i x=random:1000x1')"
prints 1000 'vyre-run row_sums.vyre -i x=random:1000x1 | wc -l'
