#!/usr/bin/env python3
"""Times whole processes: source to PTX, and with --gpu a softmax from file to file beside PyTorch."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SOFTMAX = ROOT / "bench" / "programs" / "softmax.vyre"

TORCH_COMMAND = """
import sys, numpy as np, torch
np.save(sys.argv[2], torch.from_numpy(np.load(sys.argv[1])).cuda().softmax(-1).cpu().numpy())
"""


def measure(command, runs, environment=lambda: {}):
    """The median milliseconds and the peak resident megabytes of a command."""
    times, peak = [], 0
    for _ in range(runs):
        variables = {**os.environ, **environment()}
        with tempfile.NamedTemporaryFile("r") as usage:
            start = time.perf_counter()
            subprocess.run(["time", "-f", "%M", "-o", usage.name, *command], check=True,
                           stdout=subprocess.DEVNULL, env=variables)
            times.append(1e3 * (time.perf_counter() - start))
            peak = max(peak, int(usage.read()) / 1e3)
    return statistics.median(times), peak


def report(job, milliseconds, megabytes):
    print(f"| {job} | {milliseconds:.1f} | {megabytes:.0f} |", flush=True)


def generated_sources():
    matrix = "in x: f32[rows, cols]\nout y: f32[rows, cols]\n"
    for op in ["gelu", "sin", "softmax"]:
        yield f"{op}, free dimensions", f"{matrix}y = {op}(x)\n"
    for count in [1_000, 10_000]:
        chain = "".join(f"let t{k + 1} = t{k} * {k}.5\n" for k in range(count))
        yield f"{count} tensor steps", f"{matrix}let t0 = x\n{chain}y = t{count}\n"
        launches = "".join(f"launch add({k}) over n\n" for k in range(count))
        yield (f"{count} launches of different kernels",
               "inout y: u32[n]\nkernel add(k: u32) { y[global_id.x] += k }\n" + launches)
    for count in [10_000, 100_000]:
        lines = "".join(f"let v = (v * {2 * k + 3}) ^ (v >> 7) + {k}\n" for k in range(count // 4))
        yield (f"a kernel of {count} instructions",
               f"inout y: u32[n]\nkernel k {{\nlet v = y[global_id.x]\n{lines}"
               "y[global_id.x] = v\n}\nlaunch k over n\n")


def time_compiling(tools, folder):
    def emit(source, *options):
        return [tools / "vyre-emit", source, "--target", "ptx", "-o", folder / "out.ptx", *options]

    example = ROOT / "examples" / "softmax.vyre"
    report("PTX: examples/softmax.vyre", *measure(emit(example), 41))
    report("PTX: the same with -D cols=1000", *measure(emit(example, "-D", "cols=1000"), 41))
    for name, text in generated_sources():
        (folder / "generated.vyre").write_text(text)
        report(f"PTX: {name}", *measure(emit(folder / "generated.vyre"), 7))


def time_gpu(tools, folder):
    x, y = folder / "x.npy", folder / "y.npy"
    np.save(x, np.random.default_rng(0).standard_normal((1024, 1024), np.float32))
    ours = [tools / "vyre-run", SOFTMAX, "--backend", "cuda", "-i", f"x={x}", "-o", f"y={y}"]

    def empty_caches():
        fresh = tempfile.mkdtemp(dir=folder)
        return {"VYRE_CACHE_DIR": fresh, "CUDA_CACHE_PATH": fresh}

    report("4 MB softmax: vyre, cold caches", *measure(ours, 7, empty_caches))
    report("4 MB softmax: vyre, warm caches", *measure(ours, 7))
    result = np.load(y)
    report("4 MB softmax: PyTorch eager", *measure([sys.executable, "-c", TORCH_COMMAND, x, y], 3))
    np.testing.assert_allclose(result, np.load(y), rtol=1e-5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, default=ROOT / "build" / "bin")
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_args()
    print("| job | ms | peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        (time_gpu if options.gpu else time_compiling)(options.tools, Path(folder))


if __name__ == "__main__":
    main()
