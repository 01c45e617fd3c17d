"""Reads the runs of a corpus case, and writes their expectations."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

import values


@dataclass
class Near:
    """A result that uses the math library, whose bits only vyre defines. They are taken from the
    interpreter, once they are found to be within `ulps` of `exact`."""

    ulps: int
    exact: np.ndarray


def place_among_floats(kind, x):
    bits = values.to_bits(kind, x).astype(object)
    sign = 1 << values.width(kind) - 1
    return np.where(bits >= sign, sign - bits, bits)


def spell(kind, x):
    bits = values.to_bits(kind, x).ravel()
    if kind == "bool":
        words = ["true" if bit else "false" for bit in bits[:99]]
    elif kind in values.FLOATS:
        dtype = np.float64 if kind == "f64" else np.float32
        words = [str(dtype(v)).removesuffix(".0") for v in np.ravel(x)[:99]]
    else:
        words = [str(v) for v in values.from_bits(kind, bits[:99])]
    text = " ".join(words)
    return text if len(text) <= 72 else f"digest({xxhash.xxh3_64_hexdigest(bits.tobytes())})"


class Case:
    def __init__(self, path, interpreter):
        self.path, self.interpreter, self.text = path, interpreter, path.read_text()
        buffers = re.findall(r"^(in|out|inout) +(\w+): +(\w+)", self.text, re.M)
        self.types = {name: kind for _, name, kind in buffers}
        self.outputs = [name for role, name, _ in buffers if role != "in"]

    def with_expectations(self, model):
        source, *runs = re.split(r"^(?=//! run)", self.text, flags=re.M)
        return source + "".join(self.complete(run, model) for run in runs)

    def complete(self, run, model):
        inputs = {}
        for name, shape, text in re.findall(r"^//! in (\w+)\[(.*?)\] = ?(.*)$", run, re.M):
            extents = [int(extent) for extent in re.findall(r"\d+", shape)]
            inputs[name] = values.make(self.types[name], extents, text)

        results = model(self, **inputs)
        run = re.sub(r"^//! out .*\n", "", run, flags=re.M)
        for name in self.outputs:
            result = results[name]
            if isinstance(result, Near):
                result = self.accept(name, result, inputs)
            shape = list(np.shape(result)) or ""
            run += f"//! out {name}{shape} = {spell(self.types[name], result)}".rstrip() + "\n"
        return run

    def accept(self, name, near, inputs):
        kind = self.types[name]
        found = values.from_bits(kind, self.interpret(name, inputs)).reshape(near.exact.shape)
        exact = values.round_to(kind, near.exact)
        distance = np.abs(place_among_floats(kind, found) - place_among_floats(kind, exact))
        if distance.max(initial=0) > near.ulps:
            raise SystemExit(f"{self.path}: '{name}' of shape {found.shape} is {distance.max()} ulp "
                             f"from NumPy's, and {near.ulps} are allowed")
        return found

    def interpret(self, output, inputs):
        with tempfile.TemporaryDirectory() as folder:
            command = [self.interpreter, self.path, "-o", f"{output}={folder}/output.bin"]
            for name, x in inputs.items():
                dtype = {"f16": "f2", "bf16": "V2", "f32": "f4", "f64": "f8"}[self.types[name]]
                np.save(f"{folder}/{name}.npy", values.to_bits(self.types[name], x).view(dtype))
                command += ["-i", f"{name}={folder}/{name}.npy"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            data = Path(folder, "output.bin").read_bytes()
        return np.frombuffer(data, f"u{values.width(self.types[output]) // 8}")
