"""Times, shares and sizes as people type them.

The grammar is that of the command's parsers, in simcore/model/quantities.h. It stands here too
because reports and clients of a remote server work without the command. One table of spellings,
tests/data/spellings.csv, and a comparison on random texts keep the two alike.
"""

import math
import re

from batchloop.errors import BadInputError

_MOST_SECONDS = 1e15
_DAY = 86400
_UNITS = {
    name: seconds
    for symbol, short, word, seconds in (
        ("us", "usec", "microsecond", 1e-6),
        ("ms", "msec", "millisecond", 1e-3),
        ("s", "sec", "second", 1),
        ("m", "min", "minute", 60),
        ("h", "hr", "hour", 3600),
        ("d", "day", "day", _DAY),
        ("w", "wk", "week", 7 * _DAY),
        ("y", "yr", "year", 365 * _DAY),
    )
    for name in (symbol, short, f"{short}s", word, f"{word}s")
}
# It may have a decimal comma, where that cannot be taken for a thousands separator.
_NUMBER = r"\+?(?![1-9]\d{0,2},\d{3}(?!\d))(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?"
_SIXTY = r"[0-5]?\d"
_SECONDS = rf"{_SIXTY}(?:\.\d+)?"
_PART = re.compile(rf"({_NUMBER}) *([a-z]+) *,? *", re.ASCII)
_CLOCK = re.compile(rf"(\d+):({_SIXTY}):({_SECONDS})", re.ASCII)
_SLURM = re.compile(rf"(\d+)-([01]?\d|2[0-3])(?::({_SIXTY})(?::({_SECONDS}))?)?", re.ASCII)
# "2024-01" and "01-04" are more likely parts of a date than days and hours.
_LIKE_DATE = re.compile(r"(\d{4,}|0\d+)-\d+", re.ASCII)
_PREFIXES = ("", "k", "m", "g", "t", "p")
_SIZE = re.compile(rf"({_NUMBER}) *(?:([kmgtp])(b|ib)?|b)?", re.ASCII)


def _number(text: str) -> float:
    return float(text.replace(",", ".")) if re.fullmatch(_NUMBER, text, re.ASCII) else math.nan


def _sum_of(parts: re.Match[str], units: tuple[int, ...]) -> float:
    return sum(float(part or 0) * unit for part, unit in zip(parts.groups(), units, strict=True))


def _seconds(text: str) -> float:
    if not text or text.endswith(","):
        return math.nan
    if not math.isnan(plain := _number(text)):
        return plain
    if (slurm := _SLURM.fullmatch(text)) and not _LIKE_DATE.fullmatch(text):
        return _sum_of(slurm, (_DAY, 3600, 60, 1))
    seconds, last_unit = 0.0, math.inf
    while text:
        if last_unit >= _DAY and (clock := _CLOCK.fullmatch(text)):
            return seconds + _sum_of(clock, (3600, 60, 1))
        part = _PART.match(text)
        if not part or _UNITS.get(part[2], math.inf) >= last_unit:
            return math.nan
        last_unit = _UNITS[part[2]]
        seconds += _number(part[1]) * last_unit
        text = text[part.end() :]
    return seconds


def parse_duration(text: str) -> float:
    """Seconds, from such as "90", "1w", "2 days", "1d12h", "36:00:00" or "1-00:00:00"."""
    seconds = _seconds(text.strip().lower())
    if seconds <= _MOST_SECONDS:
        return seconds
    expected = (
        "HH:MM:SS, since two parts may begin with hours or with minutes"
        if re.fullmatch(r"\d+:\d+", text.strip())
        else "a time such as 90, 15m, 1d12h, 2 weeks, 36:00:00 or 1-12:00:00"
    )
    raise BadInputError(f"expected {expected}, found {text!r}")


def _factor(text: str) -> float:
    tidy = text.strip().lower()
    return _number(tidy[:-1].rstrip(" ")) / 100 if tidy.endswith("%") else _number(tidy)


def parse_factor(text: str) -> float:
    """Of 0 or more, from such as "1.5" or "150%"."""
    if math.isfinite(factor := _factor(text)):
        return factor
    raise BadInputError(f"expected a factor such as 1.5 or 150%, found {text!r}")


def parse_share(text: str) -> float:
    """From 0 to 1, from such as "0.25" or "25%"."""
    if (share := _factor(text)) <= 1:
        return share
    raise BadInputError(f"expected a share such as 0.25 or 25%, found {text!r}")


def parse_size(text: str) -> int:
    """Bytes. "64G" and "64GiB" are in powers of 1,024, and "64GB" is in powers of 1,000."""
    if parts := _SIZE.fullmatch(text.strip().lower()):
        base = 1000 if parts[3] == "b" else 1024
        size: float = _number(parts[1]) * base ** _PREFIXES.index(parts[2] or "")
        if math.isfinite(size):
            return math.floor(size) + (size % 1 >= 0.5)
    raise BadInputError(f"expected a size such as 4096, 512M, 64GiB or 1.5GB, found {text!r}")
