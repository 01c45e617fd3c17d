#!/usr/bin/env python3
"""Writes the expectations of the corpus cases that have a model here, or checks them."""

import argparse
from pathlib import Path

import numpy as np

import arithmetic
import kernels
import ops
from cases import Case

ROOT = Path(__file__).resolve().parents[2]
MODELS = {**arithmetic.MODELS, **ops.MODELS, **kernels.MODELS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="such as ops/softmax (default: all)")
    parser.add_argument("--check", action="store_true", help="fail on a difference; write nothing")
    parser.add_argument("--interpreter", default=ROOT / "build/bin/vyre-interp")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"there is no model of {', '.join(unknown)}")

    np.seterr(all="ignore")
    stale = []
    for name in arguments.names or MODELS:
        case = Case(ROOT / f"tests/corpus/{name}.vyre", arguments.interpreter)
        text = case.with_expectations(MODELS[name])
        if text != case.text and arguments.check:
            stale.append(name)
        elif text != case.text:
            case.path.write_text(text)
            print("wrote", name)
    if stale:
        raise SystemExit(f"the expectations of {', '.join(stale)} are not the models'")


if __name__ == "__main__":
    main()
