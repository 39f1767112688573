"""Types of the commands' flags."""

import argparse
import math
from collections.abc import Callable
from typing import Any

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}


def above_zero(kind: type[int] | type[float], most: float = 1e15) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            value = float(text[:-1]) / 100 if kind is float and text.endswith("%") else kind(text)
        except ValueError:
            value = math.nan
        if not 0 < value <= most:
            what = "whole number" if kind is int else "number"
            raise argparse.ArgumentTypeError(
                f"expected a {what} above 0 and up to {most:g}, found {text!r}"
            )
        return value

    return read


def duration(text: str) -> float:
    unit = _SECONDS.get(text[-1:].lower())
    try:
        seconds = float(text[:-1]) * unit if unit else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 1e15:
        raise argparse.ArgumentTypeError(
            f"expected a time such as 90, 15m, 2h, 7d or 1y, found {text!r}"
        )
    return seconds
