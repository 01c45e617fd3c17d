"""The tensor ops, in NumPy."""

import numpy as np

from arithmetic import apply, cast, maximum, minimum
from cases import Near
from values import FLOATS, INTEGERS, round_to


def fold(combine, neutral, x, axis):
    """The documented order: blocks of 1024, each folded by halves, and then their results."""
    x = np.moveaxis(x, axis, -1)
    while True:
        blocks = max(-(-x.shape[-1] // 1024), 1)
        padding = np.full((*x.shape[:-1], blocks * 1024 - x.shape[-1]), neutral, x.dtype)
        x = np.concatenate([x, padding], -1).reshape(*x.shape[:-1], blocks, 1024)
        while x.shape[-1] > 1:
            x = combine(*np.split(x, 2, -1))
        if blocks == 1:
            return x[..., 0, 0]
        x = x[..., 0]


def working(kind):
    return "f64" if kind == "f64" else "f32"


def wide_sum(kind, x, axis=-1):
    dtype = np.float64 if kind == "f64" else np.float32
    return fold(np.add, -0.0 if x.shape[axis] else 0.0, x.astype(dtype), axis).astype(np.float64)


def total(kind, x, axis=-1):
    if kind in FLOATS:
        return round_to(kind, wide_sum(kind, x, axis))
    return x.sum(axis, dtype=INTEGERS[kind])


def mean(kind, x, axis=-1):
    return round_to(kind, round_to(working(kind), wide_sum(kind, x, axis) / x.shape[axis]))


def least(kind, x, axis=-1):
    if kind in FLOATS:
        return fold(minimum, np.inf, x, axis)
    return x.min(axis, initial=np.iinfo(x.dtype).max)


def greatest(kind, x, axis=-1):
    if kind in FLOATS:
        return fold(maximum, -np.inf, x, axis)
    return x.max(axis, initial=np.iinfo(x.dtype).min)


def f32(x):
    return round_to("f32", x)


def softmax(kind, x, axis=-1):
    """Exact but for the subtraction, whose rounding exp magnifies."""
    shifted = round_to(working(kind), x - x.max(axis, keepdims=True, initial=-np.inf))
    e = np.exp(shifted.astype(np.longdouble))
    return Near(6 if kind == working(kind) else 1, e / e.sum(axis, keepdims=True))


def reductions(axis):
    """Each output is named for its op and, if there are several, its input."""
    ops = {"total": total, "average": mean, "least": least, "greatest": greatest, "soft": softmax}

    def model(case, **inputs):
        results = {}
        for name in case.outputs:
            op, _, suffix = name.partition("_")
            source = f"x_{suffix}" if suffix else "x"
            results[name] = ops[op](case.types[source], inputs[source], axis)
        return results

    return model


def broadcasts(case, x, row, column, plane, scale):
    return {"y": f32(f32(f32(x * row) + column) - f32(plane * scale)), "outer": f32(column / row)}


def gelu_chain(case, x, w, b, r):
    t = f32(f32(x * w) + b)
    gelu = t / (1 + np.exp(-2 * np.sqrt(2 / np.pi) * (t + 0.044715 * t**3)))
    return {"y": Near(3, gelu + r)}


def normalise(case, x, w, b):
    centred = f32(x - mean("f32", x)[:, None])
    variance = mean("f32", f32(centred * centred))[:, None]
    return {"y": f32(f32(f32(centred / f32(np.sqrt(f32(variance + f32(1e-5))))) * w) + b)}


def both_axes(case, x):
    rows, columns = total("f32", x, 1), total("f32", x, 0)
    return {"y": f32(f32(x - rows[:, None]) * columns), "all": total("f32", rows)}


def mixed_widths(case, a, b, keep):
    product = apply("mul", "f16", cast("u8", "f16", a), b)
    return {"y": np.where(keep, product, 0.5), "z": cast("f16", "i64", product), "big": product > 8}


def elementwise_math(case, x):
    return {"e": Near(2, np.exp(x)), "l": Near(2, np.log(x)), "t": Near(2, np.tanh(x))}


MODELS = {
    "ops/sum_rows": reductions(-1),
    "ops/sum_long": reductions(-1),
    "ops/sum_columns": reductions(0),
    "ops/reduce_middle_axis": reductions(1),
    "ops/reduce_floats": reductions(-1),
    "ops/reduce_integers": reductions(-1),
    "ops/reduce_special_values": reductions(-1),
    "ops/softmax_columns": reductions(0),
    "ops/softmax_f64": reductions(-1),
    "ops/softmax_types": reductions(-1),
    "ops/softmax": lambda case, x, w: {"y": softmax("f32", f32(f32(x * w) + 1))},
    "ops/add_one_axis": lambda case, a, b: {"b": f32(f32(a * 3) + b)},
    **{f"ops/{model.__name__}": model
       for model in (broadcasts, gelu_chain, normalise, both_axes, mixed_widths, elementwise_math)},
}
