"""vyre's types and the values of case directives, in NumPy and independently of the C++.

Integers are arrays of their own dtype. Floats of every type are float64 arrays, which hold them
exactly, together with the type's name.
"""

import re

import numpy as np

INTEGERS = {f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "ui" for size in (1, 2, 4, 8)}
# The bits of the significand, with the leading one, and of the exponent.
FLOATS = {"f16": (11, 5), "bf16": (8, 8), "f32": (24, 8), "f64": (53, 11)}


def width(kind):
    return 1 if kind == "bool" else int(re.search(r"\d+", kind)[0])


def round_to(kind, x):
    """The nearest float of the type; ties go to even."""
    precision, exponent_bits = FLOATS[kind]
    limit = 2 ** (exponent_bits - 1)
    x = np.asarray(x, np.float64)
    if kind == "f64":
        return x
    step = np.maximum(np.frexp(x)[1], 3 - limit) - precision
    rounded = np.ldexp(np.rint(np.ldexp(x, -step)), step)
    return np.where(np.abs(rounded) >= 2.0**limit, np.copysign(np.inf, x), rounded)


def from_bits(kind, bits):
    bits = np.asarray(bits, np.uint64)
    if kind == "bool":
        return bits & np.uint64(1) != 0
    bits = bits.astype(f"u{width(kind) // 8}")
    if kind == "bf16":
        return (bits.astype(np.uint32) << np.uint32(16)).view(np.float32).astype(np.float64)
    if kind in FLOATS:
        return bits.view(f"f{width(kind) // 8}").astype(np.float64)
    return bits.view(INTEGERS[kind])


def to_bits(kind, x):
    """As an output holds them: every NaN is the positive quiet one."""
    if kind not in FLOATS:
        x = np.asarray(x).astype(INTEGERS.get(kind, np.uint8))
        return x.view(f"u{x.itemsize}")
    x = np.where(np.isnan(x), np.nan, x)
    if kind == "bf16":
        return (x.astype(np.float32).view(np.uint32) >> np.uint32(16)).astype(np.uint16)
    return x.astype(f"f{width(kind) // 8}").view(f"u{width(kind) // 8}")


def edges(kind):
    if kind not in FLOATS:
        bits = width(kind)
        sign, half = 1 << (bits - 1), 1 << (bits // 2)
        patterns = [0, 1, 2, 3, 7, 100, 768, bits - 1, bits, bits + 1, -1, -2, -7, -768]
        patterns += [sign, sign - 1, sign + 1, half, half - 1, 2**64 // 3, 2**65 // 3]
        patterns += [0x0123456789ABCDEF, 0xFEDCBA9876543210, 255, 65519, 65520, 257, 2049]
        patterns += [2**24 + 1, 2**24 + 2**16 + 1, 2**53 + 1, 2**62 + 2**38 + 1]
        return from_bits(kind, np.array([p % 2**64 for p in patterns], np.uint64))
    precision, exponent_bits = FLOATS[kind]
    epsilon = 2.0 ** (1 - precision)
    normal = 2.0 ** (2 - 2 ** (exponent_bits - 1))
    tiny, huge = normal * epsilon, 2 / normal * (2 - epsilon)
    numbers = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, np.nan, tiny, -3 * tiny, normal - tiny]
    numbers += [normal, -normal - tiny, huge, -huge, 1 + epsilon, 1 - epsilon / 2, 0.5, -0.5, 1.5]
    numbers += [-2.5, 3, 0.1, 255.5, -129, 65520, 2.0**31, -(2.0**31), 2.0**32, 2.0**63]
    return round_to(kind, numbers + [1 / epsilon + 1, 0.5 / epsilon + 0.5])


def splitmix(seed, count):
    z = np.uint64(seed) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def uniform(kind, count, seed, low=None, high=None):
    bits = splitmix(int(seed), count)
    if kind in FLOATS:
        low, high = float(low or -1), float(high or 1)
        return round_to(kind, low + (high - low) * ((bits >> np.uint64(11)) * 2.0**-53))
    if low is not None:
        bits = bits % np.uint64(int(high) - int(low)) + np.uint64(int(low) % 2**64)
    return from_bits(kind, bits)


def noise(kind, count, seed):
    choice, bits = splitmix(int(seed), 2 * count).reshape(count, 2).T
    if kind in FLOATS:
        small = round_to(kind, (bits >> np.uint64(11)) * 2.0**-49 - 8)
    else:
        small = from_bits(kind, bits % np.uint64(40) - np.uint64(8))
    choice = choice % np.uint64(4)
    edge = edges(kind)[bits % np.uint64(32)]
    return np.where(choice == 0, edge, np.where(choice == 1, from_bits(kind, bits), small))


def listed(kind, text):
    words = []
    for word in text.split():
        value, _, times = word.partition("*")
        words += [value] * int(times or 1)
    if kind in FLOATS:
        return round_to(kind, [float(word) for word in words])
    numbers = [int(word == "true") if kind == "bool" else int(word, 0) % 2**64 for word in words]
    return from_bits(kind, np.array(numbers, np.uint64))


def make(kind, shape, text):
    """The tensor that `in NAME[shape] = text` describes."""
    count = int(np.prod(shape))
    name, *arguments = re.findall(r"[^(), ]+", text) or [""]
    if name == "iota":
        index = np.arange(count)
        flat = round_to(kind, index) if kind in FLOATS else from_bits(kind, index)
    elif name == "edges":
        flat = edges(kind)[np.arange(count) // int(*arguments or [1]) % 32]
    elif name == "random":
        flat = uniform(kind, count, *arguments)
    elif name == "noise":
        flat = noise(kind, count, *arguments)
    else:
        flat = np.broadcast_to(listed(kind, text), count)
    return flat.reshape(shape)
