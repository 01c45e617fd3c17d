#!/usr/bin/env python3
"""Times vyre's CPU back end beside NumPy, SciPy, PyTorch and a threaded copy.

    python3 bench/cpu.py [--bin build/bin] [--only TEXT] [--json]

All use every core that they can. Times are medians. Each workload's result is first compared with
NumPy's. PyTorch is left out, and said to be, if it is not installed.
"""

import argparse
import ctypes
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import numpy as np
import scipy.special

try:
    import torch
except ImportError:
    torch = None

CORES = len(os.sched_getaffinity(0))


@dataclass
class Workload:
    name: str
    inputs: dict[str, tuple[int, ...]]
    statement: str  # Computes y.
    with_numpy: Callable
    with_torch: Callable

    def source(self, output_shape):
        buffers = [("in", name, shape) for name, shape in self.inputs.items()]
        buffers.append(("out", "y", output_shape))
        lines = [f"{role} {name}: f32{list(shape) or ''}" for role, name, shape in buffers]
        return "\n".join([*lines, self.statement, ""])


def softmax(rows, columns):
    return Workload(f"softmax {rows}x{columns}", {"x": (rows, columns)}, "y = softmax(x)",
                    lambda x: scipy.special.softmax(x, axis=-1), lambda x: torch.softmax(x, -1))


def total(name, shape, axis):
    return Workload(name, {"x": shape}, f"y = sum(x, axis={axis})",
                    lambda x: x.sum(axis), lambda x: x.sum(axis))


def numpy_gelu_chain(x, w, b, r):
    t = x * w + b
    return 0.5 * t * (1 + np.tanh(0.7978845608 * (t + 0.044715 * t * t * t))) + r


def numpy_layer_norm(x, w, b):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * w + b


LAYER_NORM = """let centred = x - mean(x, keepdims=true)
y = centred * rsqrt(mean(centred * centred, keepdims=true) + 1e-5) * w + b"""

WORKLOADS = [
    softmax(16384, 1024),
    softmax(16384, 1000),
    softmax(524288, 24),
    softmax(256, 50257),
    softmax(1, 1 << 24),
    Workload("gelu_tanh(x*w+b)+r 4096x4096",
             {"x": (4096, 4096), "w": (4096,), "b": (4096,), "r": (4096, 4096)},
             "y = gelu_tanh(x * w + b) + r", numpy_gelu_chain,
             lambda x, w, b, r: torch.nn.functional.gelu(x * w + b, approximate="tanh") + r),
    Workload("layer norm 16384x768", {"x": (16384, 768), "w": (768,), "b": (768,)}, LAYER_NORM,
             numpy_layer_norm, lambda x, w, b: torch.nn.functional.layer_norm(x, (768,), w, b)),
    total("sum 2^26", (1 << 26,), 0),
    total("row sum 65536x1024", (65536, 1024), 1),
    total("column sum 8192x8192", (8192, 8192), 0),
]


def keep_freed_memory():
    """vyre is timed on buffers that are already mapped. This spares the peers page faults too."""
    m_trim_threshold, m_mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(m_mmap_max, 0)
    libc.mallopt(m_trim_threshold, 2**31 - 1)


def median_ms(action, before=lambda: None, seconds=0.5):
    samples = []
    deadline = time.perf_counter() + seconds
    while len(samples) < 6 or time.perf_counter() < deadline:
        before()
        start = time.perf_counter()
        action()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples[1:])


def copy_ms(moved_bytes):
    """A copy on all cores that reads and writes `moved_bytes` in all, into pages already mapped."""
    source = np.ones(moved_bytes // 2, np.uint8)
    parts = [np.array_split(array, CORES) for array in (np.empty_like(source), source)]
    with ThreadPoolExecutor(CORES) as pool:
        return median_ms(lambda: list(pool.map(np.copyto, *parts)))


def vyre_command(tools, folder, workload):
    """Saves the workload's files. Gives the command that runs it, its inputs and NumPy's result."""
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape, np.float32) for shape in workload.inputs.values()]
    expected = workload.with_numpy(*arrays)
    (folder / "case.vyre").write_text(workload.source(expected.shape))
    command = [tools / "vyre-run", folder / "case.vyre", "--backend", "cpu"]
    for name, array in zip(workload.inputs, arrays):
        np.save(folder / f"{name}.npy", array)
        command += ["-i", f"{name}={folder / name}.npy"]
    return command + ["-o", f"y={folder}/y.npy"], arrays, expected


def time_workload(tools, folder, workload):
    command, arrays, expected = vyre_command(tools, folder, workload)
    report = subprocess.run(command + ["--bench", "--json"], check=True, stdout=subprocess.PIPE)
    np.testing.assert_allclose(np.load(folder / "y.npy"), expected, rtol=1e-3,
                               atol=1e-4 * np.abs(expected).max())
    row = {
        "workload": workload.name,
        "vyre": json.loads(report.stdout)["median_us"] / 1e3,
        "copy": copy_ms(sum(array.nbytes for array in arrays) + expected.nbytes),
        "numpy": median_ms(lambda: workload.with_numpy(*arrays)),
    }
    if torch:
        tensors = [torch.from_numpy(array) for array in arrays]
        row["torch"] = median_ms(lambda: workload.with_torch(*tensors))
    return row


NUMPY_COMMAND = """
import sys, numpy as np
x = np.load(sys.argv[1])
e = np.exp(x - x.max(-1, keepdims=True))
np.save(sys.argv[2], e / e.sum(-1, keepdims=True))
"""


def time_commands(tools, folder):
    """Whole processes: 4 MB of .npy in, softmax, .npy out."""
    command, _, _ = vyre_command(tools, folder, softmax(1024, 1024))
    peer = [sys.executable, "-c", NUMPY_COMMAND, folder / "x.npy", folder / "y.npy"]
    numpy_ms = median_ms(lambda: subprocess.run(peer, check=True), seconds=1)
    clear_cache = lambda: shutil.rmtree(os.environ["VYRE_CACHE_DIR"], ignore_errors=True)
    for state, before in ("warm", lambda: None), ("cold", clear_cache):
        vyre_ms = median_ms(lambda: subprocess.run(command, check=True), before, seconds=1)
        yield {"workload": f"whole command, cache {state}", "vyre": vyre_ms, "numpy": numpy_ms}


def print_row(row):
    times = [f"{row[key]:.2f}" if key in row else "" for key in ("vyre", "copy", "numpy", "torch")]
    speedup = min(row["numpy"], row.get("torch", np.inf)) / row["vyre"]
    of_copy = f"{row['copy'] / row['vyre']:.0%}" if "copy" in row else ""
    print("|", " | ".join([row["workload"], *times, f"{speedup:.2f}", of_copy]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "build" / "bin")
    parser.add_argument("--only", default="", help="run the rows whose names contain this")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each row")
    options = parser.parse_args()

    keep_freed_memory()
    show = (lambda row: print(json.dumps(row), flush=True)) if options.json else print_row
    if not options.json:
        print(f"{CORES} cores, NumPy {np.__version__}, SciPy {scipy.__version__}, PyTorch",
              torch.__version__ if torch else "not installed")
        print("\n| workload | vyre, ms | copy | NumPy | PyTorch | times the best peer's speed "
              "| of the copy's speed |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["VYRE_CACHE_DIR"] = str(folder / "cache")
        for workload in WORKLOADS:
            if options.only in workload.name:
                show(time_workload(options.bin, folder, workload))
        if options.only in "whole command":
            for row in time_commands(options.bin, folder):
                show(row)


if __name__ == "__main__":
    main()
