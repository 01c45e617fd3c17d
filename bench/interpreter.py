#!/usr/bin/env python3
"""Times vyre-interp beside Oclgrind on one kernel, with and without race checks.

Both are timed as whole processes, in CPU time, and must give the same values.
"""

import argparse
import pathlib
import resource
import statistics
import subprocess
import tempfile

HERE = pathlib.Path(__file__).resolve().parent

OPENCL = """
kernel void mix_steps(global uint* y) {
  uint h = get_global_id(0);
  for (uint step = 0; step < 64; ++step) {
    h = h * 1664525u + 1013904223u + step;
    h = h ^ (h >> 15);
  }
  y[get_global_id(0)] = h;
}
"""

SIMULATION = "mix.cl\nmix_steps\n65536 1 1\n256 1 1\n<size=262144 fill=0 {}>\n"


def run(command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def median_cpu_ms(command, folder, runs):
    samples = []
    for _ in range(runs):
        before = children_cpu_seconds()
        run(command, folder)
        samples.append(1000 * (children_cpu_seconds() - before))
    return statistics.median(samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=pathlib.Path, default=HERE.parent / "build" / "bin")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    vyre = [arguments.bin.resolve() / "vyre-interp", HERE / "interpreter.vyre"]
    oclgrind = ["oclgrind-kernel", "--num-threads", "1"]

    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        (folder / "mix.cl").write_text(OPENCL)
        (folder / "timed.sim").write_text(SIMULATION.format(""))
        (folder / "shown.sim").write_text(SIMULATION.format("dump"))
        lines = run(oclgrind + ["shown.sim"], folder).splitlines()
        if run(vyre, folder).split() != [line.split()[-1] for line in lines if " = " in line]:
            raise SystemExit("vyre-interp and Oclgrind disagree")

        print(f"{'':12}{'vyre, ms':>10}{'Oclgrind, ms':>14}{'ratio':>8}")
        for label, ours, theirs in ("plain", [], []), ("race checks", ["--check"], ["--data-races"]):
            own = median_cpu_ms(vyre + ours + ["-o", "y=y.npy"], folder, arguments.runs)
            peer = median_cpu_ms(oclgrind + theirs + ["timed.sim"], folder, arguments.runs)
            print(f"{label:12}{own:10.1f}{peer:14.1f}{peer / own:8.0f}")


if __name__ == "__main__":
    main()
