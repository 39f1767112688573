"""Slurm's lists of hosts, such as "gpu[01-04,7],login"."""

import itertools
import math
import re
from collections.abc import Iterable

from batchloop.errors import BadInputError

MOST_HOSTS = 1_000_000
_NAMES = re.compile(r"(?:[^\[\], \t]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"\s*(\d{1,10})\s*(?:-\s*(\d{1,10})\s*)?", re.ASCII)
_NUMBERED = re.compile(r"(.*?)(\d{1,9})", re.ASCII)


def expand(text: str) -> list[str]:
    malformed = BadInputError(
        f"expected at most {MOST_HOSTS:,} names such as n[01-16], found {text!r:.60}"
    )
    if _NAMES.sub("", text).strip(", \t"):
        raise malformed
    names: list[str] = []
    for pattern in _NAMES.findall(text):
        choices: list[list[str]] = []
        for place, part in enumerate(re.split(r"[\[\]]", pattern)):
            choices.append([] if place % 2 else [part])
            for written in part.split(",") if place % 2 else ():
                if not (ends := _RANGE.fullmatch(written)):
                    raise malformed
                numbers = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
                if not 0 < len(numbers) <= MOST_HOSTS - len(choices[-1]):
                    raise malformed
                choices[-1] += (str(number).zfill(len(ends[1])) for number in numbers)
        if len(names) + math.prod(map(len, choices)) > MOST_HOSTS:
            raise malformed
        names += map("".join, itertools.product(*choices))
    return names


def split_number(name: str) -> tuple[str, str]:
    """Such as "gpu" and "07". The number is empty if the name ends with none."""
    parts = _NUMBERED.fullmatch(name)
    return (parts[1], parts[2]) if parts else (name, "")


def compress(names: Iterable[str]) -> str:
    """A list that expands to these names, in their order."""
    lists = []
    for (stem, is_numbered), group in itertools.groupby(
        map(split_number, names), lambda parts: (parts[0], bool(parts[1]))
    ):
        numbers = [number for _, number in group]
        if len(numbers) == 1 or not is_numbered:
            lists += [stem + number for number in numbers]
            continue
        ranges: list[list[str]] = []
        for number in numbers:
            if ranges and number == str(int(ranges[-1][-1]) + 1).zfill(len(ranges[-1][0])):
                ranges[-1][1:] = [number]
            else:
                ranges.append([number])
        lists.append(f"{stem}[{','.join(map('-'.join, ranges))}]")
    return ",".join(lists)
