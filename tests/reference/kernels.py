"""What the hand-written kernels of the corpus compute, said without lanes."""

import numpy as np

from arithmetic import each, fma


def histogram(case, x):
    return {"bins": np.bincount(x * np.uint32(0x9E3779B1) >> np.uint32(24), minlength=256)}


def tree_sum(case, x):
    t = np.pad(x, (0, -len(x) % 128)).astype(np.float32).reshape(-1, 128)
    while t.shape[1] > 1:
        t = np.add(*np.split(t, 2, 1))
    return {"y": t[:, 0].astype(np.float64)}


def scan(case, x):
    return {"y": np.cumsum(x, dtype=np.uint32)}


def transpose(case, x):
    return {"y": x.T}


def tiled_matmul(case, a, b):
    product = np.zeros((a.shape[0], b.shape[1]))
    for k in range(a.shape[1]):
        product = each(lambda *row: fma("f32", *row), a[:, k, None], b[k], product).astype(float)
    return {"c": product}


def collatz(case, x):
    def odd_steps(v):
        count = 0
        while v > 1:
            count += v % 2
            v = 3 * v + 1 if v % 2 else v // 2
        return count

    return {"steps": np.array([odd_steps(v) if v % 7 else 0 for v in x.tolist()])}


def subgroups(case, x, wide, small, source):
    lane = np.arange(len(x))
    first = lane - lane % 32
    groups = x.reshape(-1, 32)
    votes = ((groups < 0).astype(np.uint64) << np.arange(32, dtype=np.uint64)).sum(1)
    return {
        "picked": wide[first + source % 32],
        "flipped": small[lane ^ 21],
        "votes": np.repeat(votes, 32),
        "sums": np.repeat(groups.sum(1, dtype=np.int32), 32) * (lane // 32 % 3 != 1),
        "peaks": np.repeat(groups.max(1), 32),
    }


def atomics(case, **inputs):
    results = {}
    for name, x in inputs.items():
        odd, even = x | x.dtype.type(0x11), x & x.dtype.type(0x7E7E)
        results[name.replace("x", "y")] = np.array(
            [x.sum(dtype=x.dtype), min(x.min(), x.dtype.type(0)), max(x.max(), x.dtype.type(0)),
             np.bitwise_or.reduce(even), np.bitwise_xor.reduce(x), np.bitwise_and.reduce(odd)], x.dtype)
    return results


def local_sort(case, x):
    return {"y": np.sort(x, 1)}


def wide_accesses(case, x, bytes, offset):
    y, z = np.zeros_like(x), np.zeros_like(bytes)
    y[offset:offset + 32] = x[offset:offset + 32].reshape(8, 4)[:, ::-1].ravel()
    z[offset:offset + 128] = bytes[:128]
    return {"y": y, "z": z}


def long_loop(case, seed):
    for _ in range(70000):
        seed = seed * np.uint32(1664525) + np.uint32(1013904223)
    return {"y": seed}


def many_workgroups(case):
    return {"y": np.arange(2 * 70000) * 3 + 70000}


MODELS = {
    "kernels/chained_scan": scan,
    **{f"kernels/{model.__name__}": model
       for model in (histogram, tree_sum, scan, transpose, tiled_matmul, collatz, subgroups, atomics,
                     local_sort, wide_accesses, long_loop, many_workgroups)},
}
