"""Passes arrays of every type and layout through vyre-interp, and compares with NumPy's files."""

import io
import subprocess
from pathlib import Path

import numpy as np

TYPES = {"bool": "?", "u8": "u1", "u16": "u2", "u32": "u4", "u64": "u8", "i8": "i1", "i16": "i2",
         "i32": "i4", "i64": "i8", "f16": "f2", "f32": "f4", "f64": "f8"}
SHAPES = [(), (7,), (0, 3), (70, 33), (2, 3, 4, 35)]
rng = np.random.default_rng(2)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def copied(name, rank, data, form):
    dims = "[" + ", ".join(f"d{axis}" for axis in range(rank)) + "]" if rank else ""
    Path("copy.vyre").write_text(f"inout x: {name}{dims}\n")
    command = ["vyre-interp", "copy.vyre", "-i", "x=npy:-", "-o", f"x={form}:-"]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


for name, code in TYPES.items():
    dtype = np.dtype(code)
    for shape in SHAPES:
        bits = rng.integers(0, 2 if name == "bool" else 256, (*shape, dtype.itemsize), np.uint8)
        array = bits.view(dtype).reshape(shape)
        if dtype.kind == "f":
            array[np.isnan(array)] = 0
        swapped = array.astype(dtype.newbyteorder(">"), order="F")
        for data in saved(array), saved(array.copy("F"), (2, 0)), saved(swapped, (3, 0)):
            assert copied(name, len(shape), data, "npy") == saved(array), (name, shape)
        if name != "bool":
            words = copied(name, len(shape), saved(array), "tsv").decode().split()
            read = np.array([float(w) if dtype.kind == "f" else int(w) for w in words], dtype)
            assert read.tobytes() == array.tobytes(), (name, shape)
