"""The values that a search may give to each parameter."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from batchloop.errors import BadInputError
from batchloop.quantities import parse_duration

Setting = dict[str, Any]
_FORMS = "a list of choices, or a range such as { from = 1, to = 1000, log = true }"
_LARGEST = 1e15
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


@dataclass(frozen=True)
class Parameter:
    distribution: BaseDistribution
    # If true, its values are seconds.
    is_time: bool = False

    @property
    def extremes(self) -> list[Any]:
        """Both ends of a range, or all choices."""
        scale = self.distribution
        if isinstance(scale, IntDistribution | FloatDistribution):
            return [scale.low, scale.high]
        assert isinstance(scale, CategoricalDistribution)
        return list(scale.choices)

    def __str__(self) -> str:
        values = [str(self.spelt(value)) for value in self.extremes]
        if isinstance(self.distribution, CategoricalDistribution):
            return ", ".join(values)
        return " to ".join(values)

    def tidy(self, value: Any) -> Any:
        """Someone will type it in, so it loses the digits that are below 1% of its range."""
        scale = self.distribution
        if not isinstance(scale, IntDistribution | FloatDistribution):
            return value
        if scale.step not in (None, 1):
            return value if isinstance(value, int) else float(f"{value:.12g}")
        width = min(scale.high - scale.low, value if scale.log else math.inf)
        if self.is_time and width >= 600:
            # Slurm counts most times in minutes.
            unit = 3600 if width >= 2 * 86400 else 60
            value = round(value / unit) * unit
        else:
            value = round(value, 2 - math.floor(math.log10(width)))
        return min(max(value, scale.low), scale.high)

    def spelt(self, value: Any) -> Any:
        """A time gets its unit, since a plain number means minutes to some keys of Slurm."""
        if not self.is_time:
            return value
        whole = (f"{value // size:.0f}{name}" for name, size in _UNITS if value % size == 0)
        return next(whole, f"{value}s")


def read_space(table: Any) -> dict[str, Parameter]:
    if not isinstance(table, dict) or not table:
        raise BadInputError(f"expected a table [search] that gives each parameter {_FORMS}")
    space = {}
    for name, entry in _flat(table):
        try:
            space[name] = _range(entry) if isinstance(entry, dict) else _choices(entry)
        except ValueError as error:
            raise BadInputError(f"search: {name}: {error}") from None
    return space


def _flat(table: Mapping[str, Any], lead: str = "") -> Iterator[tuple[str, Any]]:
    """TOML makes tables within tables of a key such as PartitionName.debug.PriorityTier."""
    for name, entry in table.items():
        if isinstance(entry, dict) and any(isinstance(v, dict | list) for v in entry.values()):
            yield from _flat(entry, f"{lead}{name}.")
        else:
            yield lead + name, entry


def _choices(entry: Any) -> Parameter:
    plain = isinstance(entry, list) and all(
        isinstance(each, str) or _is_finite(each) for each in entry
    )
    if not (plain and entry):
        raise BadInputError(f"expected {_FORMS}, found {entry!r:.60}")
    return Parameter(CategoricalDistribution(list(dict.fromkeys(entry))))


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) <= _LARGEST


def _range(table: Mapping[str, Any]) -> Parameter:
    entry = {key.lower(): value for key, value in table.items()}
    log = entry.pop("log", False)
    if not {"from", "to"} <= entry.keys() <= {"from", "to", "step"} or not isinstance(log, bool):
        raise BadInputError(
            f"expected from and to, and perhaps a step or log = true, found {table}"
        )
    numbers = {key: _number(value) for key, value in entry.items()}
    low, high, step = numbers["from"], numbers["to"], numbers.get("step")
    if low >= high:
        raise BadInputError(f"expected from below to, found {entry['from']} and {entry['to']}")
    if log and (low <= 0 or step is not None):
        raise BadInputError("with log = true, expected no step, and from above 0")
    if step is not None:
        steps = (high - low) / step if step > 0 else 0
        if steps < 1 or not math.isclose(steps, round(steps)):
            raise BadInputError(f"expected a step that leads from {entry['from']} to {entry['to']}")
    is_time = any(isinstance(value, str) for value in entry.values())
    if all(isinstance(number, int) for number in numbers.values()):
        return Parameter(IntDistribution(int(low), int(high), log, int(step or 1)), is_time)
    return Parameter(FloatDistribution(low, high, log, step), is_time)


def _number(value: Any) -> float:
    if isinstance(value, str) and re.search(r"[a-z:]|\d-\d", value.lower()):
        seconds = parse_duration(value)
        return int(seconds) if seconds.is_integer() else seconds
    if isinstance(value, bool) or not _is_finite(value):
        raise BadInputError(f"expected a number, or a time with its unit, found {value!r:.60}")
    return float(value) if isinstance(value, float) else int(value)
