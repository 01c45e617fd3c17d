"""Writes the .npy files of data/ into the current folder."""

import numpy as np

rng = np.random.default_rng(1)
x = rng.standard_normal((5, 67), dtype=np.float32)
w = rng.standard_normal(67, dtype=np.float32)
scaled = x * w + np.float32(1)
powers = np.exp(scaled.astype(np.float64))
np.save("x.npy", x)
np.save("w.npy", w)
np.save("scaled.npy", scaled)
np.save("softmax.npy", (powers / powers.sum(axis=1, keepdims=True)).astype(np.float32))

matrix = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
np.save("matrix.npy", matrix)
np.save("fortran.npy", np.asfortranarray(matrix))
np.save("big_endian.npy", matrix.astype(">f4"))
np.save("doubles.npy", matrix.astype(np.float64))
np.save("sums.npy", matrix.sum(axis=1))
