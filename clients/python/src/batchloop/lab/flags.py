"""Types of the commands' flags."""

import argparse
import math
from collections.abc import Callable
from typing import Any

from batchloop.errors import BadInputError
from batchloop.quantities import parse_duration, parse_factor


def above_zero(kind: type[int] | type[float], most: float = 1e15) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            value = parse_factor(text) if kind is float else int(text)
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
    try:
        return parse_duration(text)
    except BadInputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
