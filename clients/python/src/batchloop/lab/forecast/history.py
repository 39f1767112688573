"""The jobs that a site has run."""

import json
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from batchloop.errors import BadInputError
from batchloop.lab.forecast.program import call

DAY = 86400
WEEK = 7 * DAY
# As in simcore/formats/text/calendar.h: a clock that shows less has no dates.
EARLIEST_UNIX_TIME = 1e8
# Further back, a site has other users and another load.
_MAX_PERIODS = 12
# What ties a job to its own time, and must not come again with a copy of it.
_OWN_KEYS = ("dependencies", "think_time", "recorded_wait")
_OWN_ATTRIBUTES = ("reservation", "dependency", "array", "begin", "deadline")


class PastJob(NamedTuple):
    submit_time: float
    end: float
    run_time: float
    limit: float  # Infinite if it had none, or the log does not tell.
    user: str
    entry: dict[str, Any]  # As a job list has it.


@dataclass(frozen=True)
class History:
    name: str
    jobs: list[PastJob]  # In the order of submission.
    counts_cpus: bool

    def before(self, now: float) -> Self:
        """The jobs that had ended by then. A log on another clock is taken to reach up to then."""
        if (self.jobs[0].submit_time < EARLIEST_UNIX_TIME) != (now < EARLIEST_UNIX_TIME):
            shift = now - max(job.end for job in self.jobs)
            moved = (
                job._replace(submit_time=job.submit_time + shift, end=job.end + shift)
                for job in self.jobs
            )
            return replace(self, jobs=list(moved))
        if not (known := [job for job in self.jobs if job.end <= now]):
            raise BadInputError(f"{self.name}: expected jobs that ended before the snapshot")
        return replace(self, jobs=known)

    def lags(self, now: float) -> list[float]:
        """How far back to look for submissions like those to come, the latest first.

        Whole weeks keep the rhythm of days and nights and of weekends. A short log has only days.
        """
        first, last = self.jobs[0].submit_time, self.jobs[-1].submit_time
        period = WEEK if last - first >= 3 * WEEK else DAY
        nearest = 1 + math.floor((now - last) / period)
        farthest = min(math.floor((now - first) / period), nearest + _MAX_PERIODS - 1)
        return [periods * period for periods in range(nearest, farthest + 1)]

    def arrivals(self, now: float, lag: float, horizon: float) -> str:
        """A job list for `horizon` seconds from now, which repeats what came `lag` seconds ago."""
        last = self.jobs[-1].submit_time
        stretch = [job for job in self.jobs if job.submit_time > now - lag]
        # Where the log ends, the stretch comes again.
        period = DAY * max(1, math.ceil((last - (now - lag)) / DAY))
        entries: list[dict[str, Any]] = []
        for repeat in range(math.ceil(horizon / period)):
            for job in stretch:
                time = job.submit_time + lag + repeat * period
                if time > now + horizon:
                    break
                entries.append(_copy_of(job, f"later{len(entries)}", time))
        return json.dumps({"counts_cpus": self.counts_cpus, "jobs": entries}) if entries else ""


def _copy_of(job: PastJob, name: str, time: float) -> dict[str, Any]:
    entry = {key: value for key, value in job.entry.items() if key not in _OWN_KEYS}
    if attributes := entry.get("attributes"):
        entry["attributes"] = {k: v for k, v in attributes.items() if k not in _OWN_ATTRIBUTES}
    return entry | {"id": name, "submit_time": time}


def read_history(log: str | Path, columns: str | None, warn: Callable[[str], None]) -> History:
    """From any log that --workload takes."""
    with tempfile.TemporaryDirectory(prefix="batchloop-") as folder:
        listed = Path(folder, "history.json")
        naming = [f"--columns={columns}"] if columns else []
        for warning in call(["workload", "convert", *naming, "--out", listed, "--", log]):
            warn(warning)
        document = json.loads(listed.read_bytes())
    entries = [job for job in document["jobs"] if "run_time" in job and "cancel_after" not in job]
    if not entries:
        raise BadInputError(f"{log}: expected a log, whose jobs have run times")
    # In a log without limits, each job's run time stands in for its limit.
    has_limits = any(job.get("walltime", job["run_time"]) != job["run_time"] for job in entries)
    jobs = []
    for job in entries:
        submitted = job["submit_time"] + document.get("unix_start_time", 0)
        end = submitted + job.get("recorded_wait", 0) + job["run_time"]
        limit = (has_limits and job.get("logged_limit", job.get("walltime"))) or math.inf
        jobs.append(PastJob(submitted, end, job["run_time"], limit, job.get("user", ""), job))
    return History(str(log), jobs, document.get("counts_cpus", False))
