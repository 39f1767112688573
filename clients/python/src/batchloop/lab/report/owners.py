"""Finds the job that each row of allocations.csv is about.

Unless the run has resources, the rows have only a job's id. A log gives one id to the runs of a
requeued job, or to the tasks of an array. Such jobs are told apart by their times and nodes.
"""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NOBODY = -1
# The further columns of jobs.csv that help, with what to assume where one is missing.
TELLING_COLUMNS = {
    "requested_number_of_resources": 0,
    "max_number_of_resources": math.inf,
    "requeues": math.inf,
    "reconfigurations": math.inf,
}


@dataclass(frozen=True)
class _Period:
    start: float
    end: float
    nodes: str

    @property
    def size(self) -> int:
        return sum(high - low + 1 for low, high in _ranges(self.nodes))


@dataclass(eq=False)
class _Job:
    place: int
    submission: float
    start: float  # of its last attempt, as are the next two
    finish: float
    nodes: str
    least_size: float
    most_size: float
    requeues: float
    # How many more periods it can have, beside the first of its last attempt.
    periods_left: float
    latest: _Period | None = None

    def may_also_have(self, period: _Period) -> bool:
        return self.periods_left > 0 and self.least_size <= period.size <= self.most_size


def owners_of(
    allocations: pd.DataFrame, jobs: pd.DataFrame, all_have_ended: bool
) -> NDArray[np.int64]:
    """For each allocation, the place of its job in `jobs`; NOBODY if that is not among them."""
    if "job_index" in allocations and "job_index" in jobs and jobs["job_index"].is_unique:
        places = pd.Index(jobs["job_index"]).get_indexer(pd.Index(allocations["job_index"]))
        return np.asarray(places, np.int64)
    ids = pd.Index(jobs["job_id"])
    place_of = pd.Series(range(len(jobs)), ids)[~ids.duplicated()]
    owners: NDArray[np.int64] = (
        allocations["job_id"].map(place_of).fillna(NOBODY).to_numpy(np.int64, copy=True)
    )
    jobs = jobs.assign(**{name: jobs.get(name, value) for name, value in TELLING_COLUMNS.items()})
    # An id with more rows than its job accounts for is also that of a job that has not ended.
    rows = np.bincount(owners[owners != NOBODY], minlength=len(jobs))
    has_too_many = rows > 1 + (jobs["requeues"] + jobs["reconfigurations"]).to_numpy()
    shared_ids = ids[ids.duplicated() | has_too_many]

    namesakes: dict[str, list[_Job]] = defaultdict(list)
    for place, job in _rows_with(shared_ids, jobs):
        namesakes[job.job_id].append(
            _Job(
                place=place,
                submission=job.submission_time,
                start=job.starting_time,
                finish=job.finish_time,
                nodes=job.allocated_resources,
                least_size=job.requested_number_of_resources,
                most_size=job.max_number_of_resources,
                requeues=job.requeues,
                periods_left=job.requeues + job.reconfigurations,
            )
        )
    periods: dict[str, dict[int, _Period]] = defaultdict(dict)
    for place, row in _rows_with(shared_ids, allocations):
        period = _Period(row.starting_time, row.finish_time, str(row.allocated_resources))
        periods[row.job_id][place] = period
    for job_id, by_place in periods.items():
        for place, owner in _share_out(by_place, namesakes[job_id], all_have_ended).items():
            owners[place] = owner
    return owners


def _rows_with(ids: "pd.Index[Any]", table: pd.DataFrame) -> list[tuple[int, Any]]:
    places = np.flatnonzero(table["job_id"].isin(ids))
    return list(zip(places.tolist(), table.iloc[places].itertuples(), strict=True))


def _share_out(
    periods: dict[int, _Period], jobs: list[_Job], all_have_ended: bool
) -> dict[int, int]:
    """The place of each period's job. All of these have one id."""
    by_beginning: dict[tuple[float, str], list[_Job]] = defaultdict(list)
    for job in jobs:
        by_beginning[job.start, job.nodes].append(job)
    requeued = [job for job in jobs if job.requeues > 0]
    by_latest_end: dict[float, list[_Job]] = defaultdict(list)
    owners = dict.fromkeys(periods, NOBODY)
    for place, period in sorted(periods.items(), key=lambda entry: entry[1].start):
        beginning = by_beginning[period.start, period.nodes]
        if owner := _beginning_with(period, beginning):
            beginning.remove(owner)
        elif owner := (
            _resized_to(period, by_latest_end[period.start]) or _interrupted_in(period, requeued)
        ):
            owner.periods_left -= 1
        else:
            # Jobs that are much alike can be mixed up, but no period must get lost.
            if all_have_ended and (alive := _alive_in(period, requeued + jobs)):
                owners[place] = alive.place
            continue
        owner.latest = period
        if owner.periods_left > 0:
            by_latest_end[period.end].append(owner)
        owners[place] = owner.place
    return owners


def _beginning_with(period: _Period, jobs: list[_Job]) -> _Job | None:
    """Jobs begin on the same nodes at once if one takes no time, or if they may share nodes."""
    possible = (
        job
        for job in jobs
        if job.finish == period.end or (job.finish > period.end and job.periods_left > 0)
    )
    return min(possible, key=lambda job: job.finish, default=None)


def _resized_to(period: _Period, jobs: list[_Job]) -> _Job | None:
    """Of the jobs whose latest period ends where this one starts, the one that keeps most nodes."""
    kept = {
        job: _nodes_in_common(job.latest.nodes, period.nodes)
        for job in jobs
        if job.latest
        and job.latest.end == period.start
        and period.end <= (job.finish if job.latest.start >= job.start else job.start)
        and job.may_also_have(period)
    }
    return max(kept, key=kept.__getitem__, default=None)


def _interrupted_in(period: _Period, requeued: list[_Job]) -> _Job | None:
    """Of the jobs that this can be an earlier attempt of, the one that starts again first."""
    possible = (
        job
        for job in requeued
        if period.end <= job.start
        and (job.latest.end if job.latest else job.submission) <= period.start
        and job.may_also_have(period)
    )
    return min(possible, key=lambda job: job.start, default=None)


def _alive_in(period: _Period, jobs: list[_Job]) -> _Job | None:
    alive = (job for job in jobs if job.submission <= period.start and period.end <= job.finish)
    return next(alive, None)


def _nodes_in_common(nodes: str, others: str) -> int:
    return sum(
        max(0, min(high, other_high) - max(low, other_low) + 1)
        for low, high in _ranges(nodes)
        for other_low, other_high in _ranges(others)
    )


def _ranges(nodes: str) -> list[tuple[int, int]]:
    return [(int(low), int(high or low)) for low, high in re.findall(r"(\d+)(?:-(\d+))?", nodes)]
