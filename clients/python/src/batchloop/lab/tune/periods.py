"""Divides a log into the windows to search on, and the later ones to judge on."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.report.units import span, time_unit
from batchloop.lab.sweep import replicates
from batchloop.lab.sweep.backlog import counted_apart
from batchloop.lab.tune.measuring import Measured, Window
from batchloop.quantities import parse_duration, parse_share

KEYS = ("search", "held_out", "split", "length", "warm_up", "warm")
_DEFAULT_COUNT = 5
_MOST_WINDOWS = 1000
_ROUNDING_SECONDS = 1e-4


@dataclass(frozen=True)
class Part:
    windows: list[Window]
    # What each is worth as a sample: less than 1 if they overlap.
    independence: float
    log: replicates.Log  # with the span of this part
    crowding: str = ""  # as for Replicates

    def as_run(self, scenario: Mapping[str, Any], today: Measured) -> "Part":
        """With what today's runs show of how far apart the windows are."""
        planned = replicates.Replicates([*map(dict, self.windows)], "", self.independence)
        found = counted_apart(planned, scenario, [record["summary"] for record in today.records])
        return dataclasses.replace(self, independence=found.independence, crowding=found.crowding)

    @property
    def spans(self) -> list[tuple[float, float]]:
        """Of the jobs that count, from the log's first submission."""
        return [(window["measure_from"], window["measure_to"]) for window in self.windows]

    @property
    def jobs(self) -> list[int]:
        places = self.log.submissions.searchsorted(self.spans)
        return [int(last - first) for first, last in places]

    @property
    def names(self) -> list[str]:
        unit, size = time_unit(min(self.spans[-1][1], 10 * (self.spans[0][1] - self.spans[0][0])))
        return [f"{start / size:.1f} to {end / size:.1f} {unit}" for start, end in self.spans]

    @property
    def is_warm(self) -> bool:
        return any(window["warm"] for window in self.windows)

    @property
    def warm_up(self) -> float:
        return float(self.windows[0]["measure_from"] - self.windows[0]["from_seconds"])

    def __str__(self) -> str:
        (start, end), count = self.spans[0], len(self.windows)
        return f"{count} window{'s' * (count > 1)} of {span(end - start)} ({sum(self.jobs):,} jobs)"


def divide(scenario: Mapping[str, Any], table: Mapping[str, Any], seed: int) -> tuple[Part, Part]:
    """Each window lies in its part, with the time before and after it. See also cut_at_split()."""
    log = replicates.survey(scenario)
    split = _split(table.get("split", "50%"), log)
    length, warm_up = (_time(key, table.get(key)) for key in ("length", "warm_up"))
    warm = table.get("warm", True)
    if not isinstance(warm, bool):
        raise BadInputError(f"warm: expected true or false, found {warm!r:.60}")
    parts: list[Part] = []
    for key, least, begin, end in (
        ("search", 1, log.begin, split),
        ("held_out", 2, split, log.end),
    ):
        count = table.get(key, _DEFAULT_COUNT)
        if type(count) is not int or not least <= count <= _MOST_WINDOWS:
            raise BadInputError(
                f"{key}: expected a number of windows from {least} to {_MOST_WINDOWS:,}, "
                f"found {count!r:.60}"
            )
        side = f"{log.name}, {'before' if key == 'search' else 'after'} the split"
        own = dataclasses.replace(log, name=side, begin=begin, end=end)
        found = replicates.windows(own, count, length, warm_up, warm)
        # Random failures and the like must be new to the held-out windows too.
        seeded = [each | {"seed": seed + at} for at, each in enumerate(found.options)]
        parts.append(Part([*seeded], found.independence, own))
        seed += count
    return parts[0], parts[1]


def _split(entry: Any, log: replicates.Log) -> float:
    if isinstance(entry, str) and entry.strip().endswith("%"):
        split = log.begin + parse_share(entry) * (log.end - log.begin)
    else:
        split = _time("split", entry) or 0
    if not log.begin < math.floor(split) < log.end:
        raise BadInputError(
            f'split: expected a share such as "50%", or a time between {span(log.begin)} and '
            f"{span(log.end)} after the first submission, found {entry!r:.60}"
        )
    return math.floor(split)


def _time(key: str, entry: Any) -> float | None:
    try:
        return None if entry is None else parse_duration(str(entry))
    except BadInputError as error:
        raise BadInputError(f"{key}: {error}") from None


def cut_at_split(searched: Part, runs: Sequence[tuple[int, float]]) -> Part:
    """Keeps the held-out jobs out of warm runs.

    Such a run takes in later jobs until the last of its own had started in the log. `runs` has for
    each window the jobs of its run, and the time from its start to the last of their submissions.
    """
    windows = []
    for window, (jobs, reach) in zip(searched.windows, runs, strict=True):
        last = window["measure_from"] + reach + _ROUNDING_SECONDS
        first, end = searched.log.submissions.searchsorted([searched.log.end, last])
        windows.append({**window, "num_jobs": jobs - int(end - first)} if end > first else window)
    return dataclasses.replace(searched, windows=windows)
