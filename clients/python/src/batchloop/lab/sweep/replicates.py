"""Makes several workloads of one log, so that a result gets an interval."""

import json
import math
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchloop.errors import BadInputError
from batchloop.lab.forecast.program import call
from batchloop.scenario import plain_value

DEFAULT_JITTER = 60
_WEEK = 7 * 86400
_UNITS = (("week", _WEEK), ("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
# Of a window's length, unless that makes more than a week.
_WARM_UP_SHARE = 0.25


@dataclass(frozen=True)
class Replicates:
    # For each, the keywords that go in place of the scenario's. Each needs a seed of its own too.
    options: list[dict[str, Any]]
    # For a reader: what they are, and so what an interval over them covers.
    meaning: str
    # What each is worth as a sample: less than 1 if they overlap.
    independence: float = 1
    # For a reader, if their runs have shown that they are worth less than that. See backlog.py.
    crowding: str = ""


@dataclass(frozen=True)
class Log:
    name: str
    # All times count from the first submission, as --from does.
    submissions: NDArray[np.float64]
    # The span to take windows from.
    begin: float
    end: float
    tells_starts: bool


def weeks(count: int) -> Replicates:
    return Replicates(
        [{"resample": "weeks"} for _ in range(count)],
        f"The replicates are {count} rearrangements of the log, in which each user's jobs move by "
        "whole weeks. An interval covers the chance of who submits at the same time. It does not "
        "cover other users or another load. Users do not hold back here when the queue is long, so "
        "the waits can be far longer than in the log as it is.",
    )


def jitter(count: int, seconds: float = DEFAULT_JITTER) -> Replicates:
    return Replicates(
        [{"jitter": seconds} for _ in range(count)],
        f"The replicates are {count} runs of the same jobs, each submitted up to "
        f"{time_in_words(seconds)} late. An interval covers only the scheduler's own noise, and "
        "not the variety of workloads: another month may give another result.",
    )


def survey(scenario: Mapping[str, Any]) -> Log:
    """Of the scenario's workload. Its `from_seconds` and `to_seconds` limit the span."""
    if not scenario.get("workload"):
        raise BadInputError("windows are taken from a log: expected the option workload")
    jobs = _jobs_of(scenario, {})
    times = np.array([job["submit_time"] for job in jobs], float)
    first = times.min()
    ends = [
        job["submit_time"] + job["recorded_wait"] + job.get("run_time", 0)
        for job in jobs
        if "recorded_wait" in job
    ]
    # An export also has the few jobs that were submitted long before its span and ended in it.
    begin, end = max(first, min(ends, default=first)), times.max()
    cuts = {"from": scenario.get("from_seconds"), "to": scenario.get("to_seconds")}
    if cuts := {flag: value for flag, value in cuts.items() if value is not None}:
        kept = [job["submit_time"] for job in _jobs_of(scenario, cuts)]
        begin, end = max(begin, min(kept)), max(kept)
    name = Path(scenario["workload"]).name
    return Log(name, np.sort(times - first), float(begin - first), float(end - first), bool(ends))


def _jobs_of(scenario: Mapping[str, Any], cuts: Mapping[str, Any]) -> list[dict[str, Any]]:
    flags = [f"--{flag}={plain_value(f'{flag}_seconds', value)}" for flag, value in cuts.items()]
    flags += [f"--columns={scenario['columns']}"] if scenario.get("columns") else []
    flags += ["--replay-cancelled"] if scenario.get("replay_cancelled") else []
    with tempfile.TemporaryDirectory(prefix="batchloop-") as folder:
        listed = Path(folder, "jobs.json")
        # The runs will print its warnings.
        call(["workload", "convert", *flags, "--out", listed, "--", scenario["workload"]])
        jobs = list(json.loads(listed.read_bytes())["jobs"])
    if not jobs:
        raise BadInputError(f"{scenario['workload']}: expected jobs to take windows from")
    return jobs


def windows(
    log: Log,
    count: int,
    length: float | None = None,
    warm_up: float | None = None,
    warm: bool = True,
) -> Replicates:
    """Spread evenly over the log, in the order of time. By default they are as long as fits.

    Only the jobs submitted in a window are measured. Its run begins `warm_up` earlier, so that the
    queue is of the scheduler's own making, and jobs keep coming for as long after it, so that the
    last ones meet no draining machine. With `warm`, a log that tells when its jobs started also
    gives the jobs that run and wait when the run begins.
    """
    span = log.end - log.begin
    if length is None:
        if warm_up is None:
            fitting = max(span / (count + 2 * _WARM_UP_SHARE), (span - 2 * _WEEK) / count)
        else:
            fitting = (span - 2 * warm_up) / count
        length = _rounded_down(fitting)
    if warm_up is None:
        warm_up = min(_WEEK, math.floor(length * _WARM_UP_SHARE))
    room = span - 2 * warm_up
    if not 0 < length <= room:
        raise BadInputError(
            f"{log.name}: its jobs come over {time_in_words(max(0, span))}, which is too short for "
            f"windows of {time_in_words(length)} with {time_in_words(warm_up)} before and after "
            "each"
        )
    starts = np.floor(log.begin + warm_up + np.linspace(0, room - length, count))
    jobs = np.searchsorted(log.submissions, [starts, starts + length])
    if len(empty := starts[jobs[0] == jobs[1]]):
        raise BadInputError(
            f"{log.name}: no job is submitted in the window of {time_in_words(length)} that begins "
            f"{time_in_words(empty[0])} after the first; take fewer or longer windows, or choose a "
            "span without that gap by from and to"
        )
    warm = warm and log.tells_starts
    options = [
        {
            "from_seconds": start - warm_up,
            "measure_from": start,
            "measure_to": start + length,
            "to_seconds": start + length + warm_up,
            # Nothing runs before the first submission.
            "warm": warm and start > warm_up,
        }
        for start in starts.tolist()
    ]
    independence = min(1, room / (count * length))
    meaning = (
        f"The replicates are {count} windows of {time_in_words(length)} of the log. Each run "
        f"begins {time_in_words(warm_up)} earlier, "
        + ("with the jobs that the log shows then" if warm else "on an empty machine")
        + ". An interval covers how the log varies from one period to another."
    )
    if independence < 1:
        meaning += (
            f" The log is too short to keep them apart, so they overlap, and count as "
            f"{count * independence:.1f} in the intervals."
        )
    return Replicates(options, meaning, independence)


def _rounded_down(seconds: float) -> float:
    """Whole weeks or days give each window the same share of weekends and nights."""
    return next((seconds // size * size for _, size in _UNITS if seconds >= size), 0)


def time_in_words(seconds: float, like: float | None = None) -> str:
    """In the unit that suits `like`, or else the time itself."""
    like = like or seconds
    exact = (unit for unit in _UNITS[:2] if like >= unit[1] and like % unit[1] == 0)
    rough = (unit for unit in _UNITS[1:] if like >= 2 * unit[1] or like == unit[1])
    name, size = next(exact, None) or next(rough, _UNITS[-1])
    amount = round(seconds / size, 1) if seconds >= size else float(f"{seconds / size:.2g}")
    return f"{amount:g} {name}{'' if seconds == size else 's'}"
