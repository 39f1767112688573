"""Draws the run times of jobs from those of earlier jobs that are like them."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from batchloop.lab.forecast.history import History

Floats = NDArray[np.float64]

# A job's kin are, from the nearest: its user's jobs with the same limit, all its user's jobs, all
# jobs with about its limit, and all jobs. So many of the latest of each count.
_KIN_SIZES = (30, 100, 1000, 5000)
# With so many jobs among the nearer kin, those weigh as much as all that are further.
_DOUBT = 3
# Of the run times of one user's jobs with one limit. They tend to be short or long together.
_CORRELATION = 0.5


class LiveJob(NamedTuple):
    id: str
    user: str
    limit: float  # Infinite for none.
    elapsed: float  # 0 for a job that waits.


def _kinships(user: str, limit: float) -> tuple[Hashable, ...]:
    about = round(math.log2(limit)) if 0 < limit < math.inf else None
    return (user, limit), user, about, None


class RunTimes:
    def __init__(self, history: History) -> None:
        ended = sorted(history.jobs, key=lambda job: job.end, reverse=True)
        self._run_times = np.array([job.run_time for job in ended], dtype=float)
        self._limits = np.array([job.limit for job in ended], dtype=float)
        self._kin: list[dict[Hashable, list[int]]] = [defaultdict(list) for _ in _KIN_SIZES]
        for place, job in enumerate(ended):
            for kin, key in zip(self._kin, _kinships(job.user, job.limit), strict=True):
                kin[key].append(place)

    def draw(self, jobs: Sequence[LiveJob], draws: int, random: np.random.Generator) -> Floats:
        """A row for each job and a column for each draw."""
        drawn = np.empty((len(jobs), draws))
        shared: dict[tuple[str, float], Floats] = defaultdict(lambda: random.normal(size=draws))
        distributions: dict[LiveJob, tuple[Floats, Floats]] = {}
        for row, job in enumerate(jobs):
            if (alike := job._replace(id="")) not in distributions:
                distributions[alike] = self._distribution(job)
            values, cumulative = distributions[alike]
            together = math.sqrt(_CORRELATION) * shared[job.user, job.limit]
            alone = math.sqrt(1 - _CORRELATION) * random.normal(size=draws)
            drawn[row] = values[np.searchsorted(cumulative[:-1], ndtr(together + alone))]
        return drawn

    def _distribution(self, job: LiveJob) -> tuple[Floats, Floats]:
        """The run times that the job may have, in rising order, and the chance of each or less."""
        values, weights, left = [], [], 1.0
        for kin, key, size in zip(
            self._kin, _kinships(job.user, job.limit), _KIN_SIZES, strict=True
        ):
            times = self._as_for(job, kin.get(key, [])[:size])
            # A job that has run for a while is like those that ran for longer.
            times = times[times > job.elapsed] if job.elapsed else times
            values.append(times)
            weights.append(np.full(len(times), left / (len(times) + _DOUBT)))
            left *= _DOUBT / (len(times) + _DOUBT)
        # A job that outlasts all its kin runs to its limit, or else for as long again.
        values.append(np.array([job.limit if job.limit < math.inf else 2 * job.elapsed]))
        weights.append(np.array([left]))
        merged = np.concatenate(values)
        order = np.argsort(merged, kind="stable")
        return merged[order], np.cumsum(np.concatenate(weights)[order])

    def _as_for(self, job: LiveJob, places: list[int]) -> Floats:
        """The run times of those jobs, each as the same part of this job's limit as of its own."""
        times, limits = self._run_times[places], self._limits[places]
        if job.limit < math.inf:
            times = np.where(limits < math.inf, times * job.limit / limits, times)
        return times.clip(max=job.limit)
