"""Packs tables of numbers tightly. `unpack` in browser/data.js is the other half."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Tables = Mapping[str, Mapping[str, ArrayLike]]

# Sums of whole numbers up to this are exact in JavaScript.
_MOST_STEPS = 2.0**50


def pack(facts: Mapping[str, Any], tables: Tables) -> bytes:
    """A line of JSON and then the columns, all compressed.

    A column is written as whole numbers: first the lowest byte of each, then the next, and so on.
    That puts bytes that are alike side by side. The fewer binary digits a fraction has, the
    less room it takes.
    """
    layout, planes = [], []
    for table, columns in tables.items():
        for name, column in columns.items():
            values = np.asarray(column, float)
            step = _step_of(values)
            steps = np.rint(values / step).astype("<i8")
            rises = bool((steps[1:] >= steps[:-1]).all())
            if rises:
                steps = np.diff(steps, prepend=0)
            least = int(steps.min(initial=0))
            steps -= least
            width = (int(steps.max(initial=0)).bit_length() + 7) // 8
            planes.append(steps.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes())
            layout.append([table, name, len(values), width, least, step, rises])
    header = json.dumps({"facts": facts, "layout": layout}, separators=(",", ":"), allow_nan=False)
    return zlib.compress(b"".join([header.encode(), b"\n", *planes]), level=3)


def _step_of(values: Any) -> float:
    """The largest power of two of which all are multiples, to within 15 digits of the largest."""
    largest = np.abs(values).max(initial=0)
    if largest == 0:
        return 1
    finest = 2.0 ** np.ceil(np.log2(largest)) / _MOST_STEPS
    bits = int(np.bitwise_or.reduce(np.rint(values / finest).astype(np.int64)))
    return float(finest * (bits & -bits))
