"""How a report puts a difference from the baseline into numbers and words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from batchloop.lab.report.units import Metric, Unit, number
from batchloop.lab.sweep.paired import Difference

MINUS = "\N{MINUS SIGN}"
_PERCENT = Unit("%", 0.01)
_POINTS = Unit("points", 0.01)
# A relative interval that is wider than this says only that the baseline is uncertain.
_WIDEST_RELATIVE = 10


@dataclass(frozen=True)
class Change:
    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class ChangeScale:
    """The one way in which the differences of a metric are shown."""

    unit: Unit
    is_relative: bool = False

    def of(self, found: Difference) -> Change:
        value, low, high = found.difference, found.low, found.high
        if self.is_relative:
            value, low, high = found.relative or 0, found.relative_low, found.relative_high
        size = self.unit.size
        interval = None if low is None or high is None else (low / size, high / size)
        return Change(value / size, interval)

    def amount(self, value: float, sign: bool = False) -> str:
        text = self._digits(value, sign)
        return (
            text + self.unit.name if self.unit == _PERCENT else f"{text} {self.unit.name}".strip()
        )

    def with_interval(self, found: Difference) -> str:
        """Such as "+42% (+37 to +47)"."""
        change = self.of(found)
        text = self.amount(change.value, sign=True)
        if change.interval is None:
            return text
        return f"{text} ({' to '.join(self._digits(end, True) for end in change.interval)})"

    def _digits(self, value: float, sign: bool) -> str:
        text = rounded(abs(value), 2)
        return (MINUS if value < 0 else "+") + text if sign and value else text


def change_scale(metric: Metric, unit: Unit, differences: Iterable[Difference]) -> ChangeScale:
    """In percent of the baseline if that suits them all, and otherwise in the metric's `unit`."""
    if metric.kind == "share":
        return ChangeScale(_POINTS)
    if metric.key != "user_fairness" and all(map(_suits_percent, differences)):
        return ChangeScale(_PERCENT, is_relative=True)
    return ChangeScale(unit)


def _suits_percent(found: Difference) -> bool:
    if found.low is None:
        return found.relative is not None or found.verdict == "same"
    low, high = found.relative_low, found.relative_high
    return low is not None and high is not None and high - low < _WIDEST_RELATIVE


def is_better(metric: Metric, found: Difference) -> bool | None:
    """None for what is no gain in itself.

    The same jobs may hold more of a machine by using it less well, and all users may be served
    equally badly.
    """
    if metric.key.endswith("utilization") or metric.key == "user_fairness":
        return None
    return found.difference < 0


def rounded(value: float, digits: int = 3, like: float | None = None) -> str:
    """With the decimals that give `like`, or else the value, so many significant digits."""
    size = abs(like or value) or 1
    return number(round(value, max(0, digits - 1 - math.floor(math.log10(size)))))
