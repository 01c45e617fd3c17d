#!/usr/bin/env python3
"""Times vyre on a GPU beside PyTorch eager, torch.compile and a plain copy, in one run.

Every figure is the device time of one call: the median over replays of a CUDA graph that holds
about 2 ms of calls, on inputs uniform in [-1, 1).
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import numpy as np
import torch
import torch.nn.functional as F

HERE = Path(__file__).resolve().parent


@dataclass
class Workload:
    source: str  # In bench/programs.
    peer: Callable
    shapes: list  # Of the first input. The others follow from the source.


WORKLOADS = [
    Workload("gelu_chain", lambda x, w, b, r: F.gelu(x * w + b, approximate="tanh") + r,
             [(8192, 8192), (8191, 8193)]),
    Workload("sum", lambda x: x.sum(), [(2**28,), (100_000_007,)]),
    Workload("softmax", lambda x: x.softmax(-1),
             [(32768, 1024), (32768, 1000), (32771, 1023), (1048576, 24), (8192, 4096),
              (1024, 50257)]),
    Workload("scaled_softmax", lambda x, w: (x * w + 1).softmax(-1), [(32768, 1024)]),
    Workload("column_sum", lambda x: x.sum(0), [(8192, 8192)]),
]


def input_shapes(source, first):
    """The shape of every input, given that of the first."""
    inputs = [(name, re.findall(r"\w+", axes))
              for name, axes in re.findall(r"^in +(\w+): f32\[(.*)\]", source.read_text(), re.M)]
    extents = dict(zip(inputs[0][1], first))
    return {name: [extents[axis] for axis in axes] for name, axes in inputs}


def graph_time_us(call):
    def replay_us(graph):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        return 1000 * start.elapsed_time(stop)

    def record(calls):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(calls):
                call()
        replay_us(graph)
        return graph

    for _ in range(3):
        call()
    calls = max(1, min(200, int(2000 / replay_us(record(1)))))
    graph = record(calls)
    return statistics.median(replay_us(graph) for _ in range(100)) / calls


def run_vyre(options, source, arguments):
    command = [options.tools / "vyre-run", source, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def check_agreement(options, workload, source, first):
    """A benchmark of a wrong result is worthless, so compare with the peer in f64 first."""
    shapes = input_shapes(source, (min(first[0], 1031), *first[1:]))
    inputs = {name: torch.rand(shape) * 2 - 1 for name, shape in shapes.items()}
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["--backend", options.backend[0], "-o", f"y={folder}/y.npy"]
        for name, tensor in inputs.items():
            np.save(f"{folder}/{name}.npy", tensor.numpy())
            arguments += ["-i", f"{name}={folder}/{name}.npy"]
        run_vyre(options, source, arguments)
        ours = np.load(f"{folder}/y.npy")
    theirs = workload.peer(*(tensor.double() for tensor in inputs.values())).numpy()
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5 * np.abs(theirs).max())


def measure(options, workload, first):
    source = HERE / "programs" / f"{workload.source}.vyre"
    shapes = input_shapes(source, first)
    row = {"workload": f"{workload.source} {'x'.join(map(str, first))}"}
    for backend in options.backend:
        arguments = ["--backend", backend, "--bench", "--json"]
        for seed, (name, shape) in enumerate(shapes.items()):
            arguments += ["-i", f"{name}=random:{'x'.join(map(str, shape))}:{seed}"]
        report = json.loads(run_vyre(options, source, arguments))
        row[backend] = report["median_us"]

    inputs = [torch.rand(shape, device="cuda") * 2 - 1 for shape in shapes.values()]
    original = torch.rand(report["bytes"] // 8, device="cuda")
    duplicate = torch.empty_like(original)
    row["copy"] = graph_time_us(lambda: torch.neg(original, out=duplicate))
    row["eager"] = graph_time_us(lambda: workload.peer(*inputs))
    if not options.no_compile:
        torch.compiler.reset()
        compiled = torch.compile(workload.peer, dynamic=False)
        row["compile"] = graph_time_us(lambda: compiled(*inputs))
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the rows that match this")
    parser.add_argument("--tools", type=Path, default=HERE.parent / "build" / "bin")
    parser.add_argument("--backend", nargs="+", default=["cuda"], help="ratios are of the first")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()

    peers = ["eager"] + ([] if options.no_compile else ["compile"])
    columns = [*options.backend, "copy", *peers]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; times in us\n")
    print("| workload |", " | ".join(columns), "| speed / best peer | speed / copy |")
    print("|---" * (len(columns) + 3) + "|")
    for workload in WORKLOADS:
        shapes = [shape for shape in workload.shapes
                  if re.search(options.pattern, f"{workload.source} {'x'.join(map(str, shape))}")]
        if shapes:
            check_agreement(options, workload, HERE / "programs" / f"{workload.source}.vyre",
                            shapes[0])
        for shape in shapes:
            row = measure(options, workload, shape)
            ours = row[options.backend[0]]
            print(f"| {row['workload']} |", " | ".join(f"{row[name]:.1f}" for name in columns),
                  f"| {min(row[name] for name in peers) / ours:.2f} | {row['copy'] / ours:.2f} |",
                  flush=True)


if __name__ == "__main__":
    main()
