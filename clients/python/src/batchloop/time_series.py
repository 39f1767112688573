"""Values that change with time, such as the grid's carbon intensity."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from batchloop.v1 import simulator_pb2 as wire


@dataclass(frozen=True)
class TimeSeries:
    """Each value holds from its time to the next, and the last one to `end`.

    Times are on the simulation's clock. Outside a series that does not repeat, its nearest value
    holds.
    """

    times: tuple[float, ...] = field(repr=False)
    values: tuple[float, ...] = field(repr=False)
    end: float = math.inf
    repeats: bool = False
    unit: str = ""

    @classmethod
    def from_wire(cls, series: wire.TimeSeries) -> Self | None:
        if not series.times:
            return None
        return cls(
            tuple(series.times), tuple(series.values), series.end, series.repeats, series.unit
        )

    def at(self, time: float) -> float:
        return next(self._steps_from(time))[0]

    def next_change(self, time: float) -> float:
        """When the next step after `time` begins; infinite if there is none."""
        return next(self._steps_from(time))[1]

    def mean(self, start: float, end: float) -> float:
        """Of the span, or the value at `start` if the span is empty."""
        if not math.isfinite(end - start):
            raise ValueError(f"expected a finite span, found {start} to {end}")
        total, reached = 0.0, start
        for value, until in self._steps_from(start):
            if until >= end:
                return (
                    value if reached == start else (total + value * (end - reached)) / (end - start)
                )
            total += value * (until - reached)
            reached = until
        raise AssertionError("the last step has no end")

    def _steps_from(self, time: float) -> Iterator[tuple[float, float]]:
        """Each value from `time` on, with the time until which it holds."""
        period = self.end - self.times[0] if self.repeats else 0.0
        # It begins a repetition early, in case the division has rounded up.
        repetition = math.floor((time - self.times[0]) / period) - 1 if self.repeats else 0
        while True:
            shift = repetition * period
            first = bisect_right(self.times, time, key=lambda start: start + shift)
            for index in range(max(first, 1), len(self.times)):
                yield self.values[index - 1], self.times[index] + shift
            repetition += 1
            until = self.times[0] + repetition * period if self.repeats else math.inf
            if until > time or not self.repeats:
                yield self.values[-1], until
