"""What the key `replicates` of a study, and its seeds, make of each workload."""

import math
from collections.abc import Mapping
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.sweep import replicates
from batchloop.lab.sweep.replicates import Replicates
from batchloop.quantities import parse_duration

# For each way to replicate: its own keys, and the options of a run that it would override.
_KEYS = {"windows": ("length", "warm_up"), "weeks": (), "jitter": ("up_to",)}
_CLASHES = {
    "windows": ("measure_from", "measure_to", "first_job", "num_jobs", "snapshot"),
    "weeks": ("resample",),
    "jitter": ("jitter",),
}
_READ_BY_SURVEY = ("workload", "columns", "replay_cancelled", "from_seconds", "to_seconds")
HOW_TO_REPLICATE = 'replicates = "windows", "weeks" or "jitter"'


class Replication:
    def __init__(self, stated: Any, count: int) -> None:
        """`stated` is the value of the key, or None. `count` is the number of seeds."""
        self._count = count
        self._way, self._times = _read(stated)
        self._windows: dict[str, Replicates] = {}

    def of(self, scenario: Mapping[str, Any]) -> Replicates:
        """They depend on nothing but the workload, so each case gets the same ones."""
        plain: list[dict[str, Any]] = [{}] * self._count
        if scenario.get("generate") and self._way != "jitter":
            return Replicates(
                plain,
                "Each seed draws another synthetic workload, so an interval covers the variety of "
                "that model.",
            )
        if self._way is None:
            if scenario.get("resample"):
                return replicates.weeks(self._count)
            return Replicates(
                plain,
                "Each seed runs the same jobs. An interval covers only what is random in a run, "
                "such as which jobs are flexible, and not the variety of workloads. For that, give "
                'the study replicates = "windows" or "weeks".',
            )
        if clashes := [key for key in _CLASHES[self._way] if key in scenario]:
            raise BadInputError(f"expected the option {clashes[0]} or {self._way} as replicates")
        if self._way == "weeks":
            return replicates.weeks(self._count)
        if self._way == "jitter":
            return replicates.jitter(self._count, *self._times.values())
        source = {key: scenario[key] for key in _READ_BY_SURVEY if key in scenario}
        warm = scenario.get("warm", True)
        if (key := repr((source, warm))) not in self._windows:
            log = replicates.survey(source)
            self._windows[key] = replicates.windows(log, self._count, **self._times, warm=warm)
        return self._windows[key]


def _read(stated: Any) -> tuple[str | None, dict[str, float]]:
    if stated is None:
        return None, {}
    table = stated if isinstance(stated, dict) else {"by": stated}
    table = {key.lower().replace("-", "_"): value for key, value in table.items()}
    way = str(table.pop("by", "")).lower()
    if way not in _KEYS:
        raise BadInputError(
            f'expected {HOW_TO_REPLICATE}, or a table such as {{ by = "windows", length = "14d" }}'
            f", found {stated!r:.60}"
        )
    if unknown := [key for key in table if key not in _KEYS[way]]:
        keys = ", ".join(("by", *_KEYS[way]))
        raise BadInputError(f"replicates: with {way}, expected {keys}, found {unknown[0]!r}")
    return way, {key: _seconds(key, value) for key, value in table.items()}


def _seconds(key: str, value: Any) -> float:
    try:
        seconds = parse_duration(str(value))
    except BadInputError as error:
        raise BadInputError(f"replicates: {key}: {error}") from None
    if not (0 < seconds < math.inf or (seconds == 0 and key == "warm_up")):
        raise BadInputError(f"replicates: {key}: expected a time above 0, found {value!r}")
    return seconds
