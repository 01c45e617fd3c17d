"""vyre's scalar arithmetic, from its documentation, on Python's integers and exact fractions."""

import math
import operator
import re
from fractions import Fraction

import numpy as np

from values import FLOATS, INTEGERS, from_bits, listed, round_to, to_bits, width

COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le,
               "gt": operator.gt, "ge": operator.ge}
BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def integer_ops(bits):
    def digits(a):
        return format(a % 2**bits, f"0{bits}b")

    def quotient(a, b):
        return math.trunc(Fraction(a, b))

    def rotate_left(a, count):
        return int(digits(a)[count % bits:] + digits(a)[:count % bits], 2)

    return {
        **BITWISE,
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "div": lambda a, b: quotient(a, b) if b else -1,
        "rem": lambda a, b: a - b * quotient(a, b) if b else a,
        "mul_high": lambda a, b: a * b >> bits,
        "min": min,
        "max": max,
        "shl": lambda a, b: a << b % bits,
        "shr": lambda a, b: a >> b % bits,
        "rotl": rotate_left,
        "rotr": lambda a, b: rotate_left(a, -b),
        "neg": lambda a, _: -a,
        "abs": lambda a, _: abs(a),
        "not": lambda a, _: ~a,
        "popcount": lambda a, _: digits(a).count("1"),
        "clz": lambda a, _: bits - len(digits(a).lstrip("0")),
        "ctz": lambda a, _: bits - len(digits(a).rstrip("0")),
        "reverse_bits": lambda a, _: int(digits(a)[::-1], 2),
    }


def minimum(a, b):
    """NaN propagates, and -0 is below +0."""
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def maximum(a, b):
    return -minimum(-a, -b)


# A float64 result rounds to a type of at most 25 bits as the exact one does.
FLOAT_OPS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": minimum,
    "max": maximum,
    "copysign": lambda a, b: np.copysign(a, np.where(np.isnan(b), 1, b)),
    "neg": lambda a, _: -a,
    "abs": lambda a, _: np.abs(a),
    "sqrt": lambda a, _: np.sqrt(a),
    "floor": lambda a, _: np.floor(a),
    "ceil": lambda a, _: np.ceil(a),
    "trunc": lambda a, _: np.trunc(a),
    "round": lambda a, _: np.rint(a),
}


def round_exact(kind, exact):
    """A Fraction, rounded once."""
    precision, exponent_bits = FLOATS[kind]
    limit = 2 ** (exponent_bits - 1)
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent += size >= Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, 3 - limit) - precision)
    rounded = round(size / step) * step
    return (math.inf if rounded >= 2**limit else float(rounded)) * (-1 if exact < 0 else 1)


def fma(kind, a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return round_exact(kind, exact) if exact else a * b + c


def each(function, *arrays):
    arrays = np.broadcast_arrays(*arrays)
    results = [function(*row) for row in zip(*(array.ravel().tolist() for array in arrays))]
    return np.array(results, object).reshape(arrays[0].shape)


def wrap(kind, numbers):
    return from_bits(kind, (numbers % 2**64).astype(np.uint64))


def cast(source, target, x):
    if target == "bool":
        return x != 0
    if source in FLOATS and target in FLOATS:
        return round_to(target, x)
    if target in FLOATS:
        return each(lambda v: round_exact(target, Fraction(v)), x).astype(np.float64)
    if source in FLOATS:
        limits = np.iinfo(INTEGERS[target])
        return wrap(target, each(lambda v: 0 if v != v else int(min(max(v, limits.min), limits.max)), x))
    return wrap(target, each(int, x))


def apply(op, kind, a, b, c=None):
    if op in COMPARISONS:
        return COMPARISONS[op](a, b)
    if op == "select":
        return np.where(a == b, c, a)
    if kind == "bool":
        return ~a if op == "not" else BITWISE[op](a, b)
    if op == "fma":
        return each(lambda *row: fma(kind, *row), a, b, c).astype(np.float64)
    if op == "unfused":
        return apply("add", kind, apply("mul", kind, a, b), c)
    if op == "there_and_back":
        return apply("sub", kind, apply("add", kind, a, b), a)
    if kind in FLOATS:
        return round_to(kind, FLOAT_OPS[op](a, b))
    return wrap(kind, each(integer_ops(width(kind))[op], a, b))


def table(case, a, b, c):
    """Each output is named for its operation: y_add, to_f32 or as_u32."""
    kind = case.types["a"]
    results = {}
    for name in case.outputs:
        family, _, what = name.partition("_")
        if family == "to":
            results[name] = cast(kind, what, c)
        elif family == "as":
            results[name] = from_bits(what, to_bits(kind, c))
        else:
            results[name] = apply(what, kind, a, b, c)
    return results


def constants(case, x):
    kind = case.types["x"]
    literals = listed(kind, " ".join(re.findall(r"with\(\d+, \w+\((.*)\)\)", case.text)))[:, None]
    results = {}
    for name in case.outputs:
        op = name.removeprefix("y_")
        results[name] = np.stack([apply(op, kind, x, literals), apply(op, kind, literals, x)], 1)
    return results


def half_floats(case, bits):
    results = {}
    for kind in ("f16", "bf16"):
        x = from_bits(kind, bits)
        halfway = round_to("f32", (x + from_bits(kind, bits + np.uint16(1))) / 2)
        steps = to_bits("f32", halfway)[:, None] + np.array([-1, 0, 1]).astype(np.uint32)
        results[f"wide_{kind}"] = x
        results[f"narrow_{kind}"] = round_to(kind, from_bits("f32", steps))
    return results


MODELS = {
    **{f"arithmetic/{kind}": table for kind in ("bool", *INTEGERS, *FLOATS)},
    **{f"arithmetic/constants_{kind}": constants for kind in ("i8", "i32", "u32", "u64", "f16", "f32")},
    "arithmetic/half_floats": half_floats,
}
