#!/usr/bin/env python3
"""Runs emitted PTX from its layout alone, with nothing but libcuda and NumPy.

    vyre-emit blur.vyre --target ptx -o blur.ptx
    vyre-emit blur.vyre --target layout -o blur.json
    launch_from_layout.py blur.ptx blur.json -i u=u.npy -D steps=10 --expect u=blurred.npy

A dimension comes from -D, or from an input that has it as a whole extent.
"""
import argparse
import ast
import ctypes
import itertools
import json
import operator
import sys

import numpy as np

MAX_GRID_YZ = 65535
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
             ast.Div: operator.floordiv, ast.Mod: operator.mod}


def evaluate(formula, dims):
    def value(node):
        match node:
            case ast.Constant(number):
                return number
            case ast.Name(name):
                return dims[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op)](value(left), value(right))
            case ast.Call(ast.Name(name), arguments):
                return {"min": min, "max": max}[name](map(value, arguments))
        raise ValueError(f"'{formula}' is not a size")

    return value(ast.parse(str(formula), mode="eval").body)


def dtype_of(name):
    if name in ("bool", "bf16"):  # NumPy has no bf16, so it travels as its bits.
        return np.dtype({"bool": "?", "bf16": "u2"}[name])
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


class Gpu:
    """The few calls of the driver API that a host needs. All of them use the default stream."""

    def __init__(self, ptx):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))
        self.module = self.create("cuModuleLoadData", ptx)

    def call(self, name, *arguments):
        if status := getattr(self.library, name)(*arguments):
            sys.exit(f"{name} failed with status {status}")

    def create(self, name, *arguments):
        handle = ctypes.c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle

    def upload(self, data):
        address = self.create("cuMemAlloc_v2", ctypes.c_size_t(max(len(data), 1)))
        self.call("cuMemcpyHtoD_v2", address, data, ctypes.c_size_t(len(data)))
        return address

    def free(self, address):
        self.call("cuMemFree_v2", address)

    def read(self, address, size):
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, address, ctypes.c_size_t(size))
        return data.raw

    def launch(self, entry, grid, arguments):
        function = self.create("cuModuleGetFunction", self.module, entry["name"].encode())
        shared = entry["shared_bytes"]
        self.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.call("cuLaunchKernel", function, *grid, *entry["workgroup"], shared, None, pointers, None)


class Run:
    def __init__(self, gpu, layout, inputs, dims):
        self.gpu, self.layout, self.inputs, self.dims = gpu, layout, inputs, dims
        self.buffers = {buffer["name"]: buffer for buffer in layout["buffers"]}
        self.addresses = {}

    def size(self, formula):
        return evaluate(formula, self.dims)

    def address(self, name):
        """A buffer is made at its first use, by when any length in its shape is known."""
        if name not in self.addresses:
            buffer = self.buffers[name]
            if name in self.inputs:
                data = self.inputs[name].tobytes()
            elif "data" in buffer:
                data = bytes.fromhex(buffer["data"])
            else:
                data = (b"\0" if buffer["zero"] else b"\xff") * self.size(buffer["bytes"])
            self.addresses[name] = self.gpu.upload(data)
        return self.addresses[name]

    def read(self, name):
        return self.gpu.read(self.address(name), self.size(self.buffers[name]["bytes"]))

    def words(self, name):
        return np.frombuffer(self.read(name), np.uint32).tolist()

    def run(self, steps):
        for step in steps:
            (self.produce if "decides" in step else self.perform)(step)

    def perform(self, step):
        match step["kind"]:
            case "launch":
                self.launch(step)
            case "repeat":
                self.repeat(step)
            case "branch":
                is_less = self.size(step["left"]) < self.size(step["right"])
                self.run(step["if_less" if is_less else "otherwise"])
            case "swap":
                a, b = step["buffers"]
                self.addresses[a], self.addresses[b] = self.address(b), self.address(a)

    def launch(self, step):
        entry = self.layout["entries"][step["entry"]]
        grid = self.words(step["grid_in"])[:3] if "grid_in" in step else [*map(self.size, step["grid"])]
        if 0 in grid:
            return

        def argument(parameter, first):
            match parameter["kind"]:
                case "address":
                    return self.address(step["bindings"][parameter["binding"]])
                case "word":
                    return ctypes.c_uint32(self.size(parameter["value"]))
                case "first_group":
                    return ctypes.c_uint32(first[parameter["axis"]])
                case "group_count":
                    return ctypes.c_uint32(grid[parameter["axis"]])

        for z, y in itertools.product(range(0, grid[2], MAX_GRID_YZ), range(0, grid[1], MAX_GRID_YZ)):
            piece = grid[0], min(grid[1] - y, MAX_GRID_YZ), min(grid[2] - z, MAX_GRID_YZ)
            self.gpu.launch(entry, piece, [argument(p, (0, y, z)) for p in entry["parameters"]])

    def repeat(self, step):
        watched = step["until_unchanged"]
        for _ in range(self.size(step["count"])):
            before = [*map(self.read, watched)]
            self.run(step["steps"])
            if watched and before == [*map(self.read, watched)]:
                return
        if watched:
            sys.exit("the buffers were still changing at the bound")

    def produce(self, step):
        """Runs a step that decides lengths, first with no room, and again until its rows fit."""
        lengths = {d["name"]: d["length_in"] for d in self.layout["dimensions"] if d["name"] in step["decides"]}
        saved = {name: self.read(name) for name in step["restore"] if name in self.addresses}
        self.dims.update(dict.fromkeys(lengths, 0))
        while True:
            self.perform(step)
            counts = {name: self.words(buffer)[0] for name, buffer in lengths.items()}
            fits = all(count <= self.dims[name] for name, count in counts.items())
            if fits or not step["restore"]:
                return self.dims.update(counts)
            self.dims.update({name: max(count, 2 * self.dims[name]) for name, count in counts.items()})
            for name in step["restore"]:
                if name in self.addresses:
                    self.gpu.free(self.addresses.pop(name))
                if name in saved:
                    self.addresses[name] = self.gpu.upload(saved[name])

    def outputs(self):
        self.run(self.layout["steps"])
        if status := self.layout["status"]:
            for fault, word in zip(status["words"], self.words(status["buffer"])):
                if word:
                    sys.exit("{file}:{line}:{column}: {message}".format(**fault))
        results = {}
        for output in self.layout["outputs"]:
            name, offset = output["name"], self.size(output["offset"])
            data = self.read(name)[offset:offset + self.size(output["bytes"])]
            elements = np.frombuffer(data, dtype_of(self.buffers[name]["type"]))
            results[name] = elements.reshape([*map(self.size, output["shape"])])
        return results


def bind_dimensions(layout, inputs, dims):
    wanted = {b["name"]: b for b in layout["buffers"] if b["role"] in ("in", "inout")}
    if wanted.keys() != inputs.keys():
        sys.exit(f"give exactly these inputs: {', '.join(wanted)}")
    names = {d["name"] for d in layout["dimensions"] if "length_in" not in d}
    dims.update({d["name"]: inputs[d["value_in"]].item() for d in layout["dimensions"] if "value_in" in d})
    for name, buffer in wanted.items():
        for extent, actual in zip(buffer["shape"], inputs[name].shape):
            if extent in names:
                dims.setdefault(extent, actual)
    if missing := names - dims.keys():
        sys.exit(f"give {', '.join(sorted(missing))} with -D")
    for name, buffer in wanted.items():
        dtype, shape = dtype_of(buffer["type"]), tuple(evaluate(e, dims) for e in buffer["shape"])
        if (inputs[name].dtype, inputs[name].shape) != (dtype, shape):
            sys.exit(f"'{name}' must be {dtype} of shape {shape}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ptx")
    parser.add_argument("layout")
    for flag, form in (("-i", "NAME=FILE"), ("-o", "NAME=FILE"), ("--expect", "NAME=FILE"), ("-D", "NAME=N")):
        parser.add_argument(flag, metavar=form, action="append", default=[], type=lambda s: s.split("=", 1))
    arguments = parser.parse_args()
    with open(arguments.ptx, "rb") as ptx_file, open(arguments.layout, "rb") as layout_file:
        ptx, layout = ptx_file.read(), json.load(layout_file)
    inputs = {name: np.load(path) for name, path in arguments.i}
    dims = {name: int(value) for name, value in arguments.D}
    bind_dimensions(layout, inputs, dims)
    results = Run(Gpu(ptx), layout, inputs, dims).outputs()
    for name, path in arguments.expect:
        expected = np.load(path)
        if (results[name].shape, results[name].tobytes()) != (expected.shape, expected.tobytes()):
            sys.exit(f"'{name}' differs from {path}")
    for name, path in arguments.o:
        np.save(path, results[name])


if __name__ == "__main__":
    main()
