"""Chooses how much of a run its timeline holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from batchloop.lab.report.owners import NOBODY
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.timeline.allocations import allocations_of

# For all runs of a page together. A block is a run of consecutive nodes in one allocation.
MOST_ALLOCATIONS = 1_000_000
MOST_BLOCKS = 12_000_000


@dataclass(frozen=True)
class Excerpt:
    """A stretch of time, with every job that waits or runs in it."""

    start: float
    end: float
    jobs: pd.DataFrame  # by their rows in `queued_jobs`, after which come the rejected ones
    is_whole: bool


def excerpt_of(run: RunResults, start: float, share_of_page: float) -> Excerpt:
    """All of the run if it fits; otherwise as much as does, from `start` on."""
    jobs = _all_jobs(run)
    end = max(run.end, jobs["end"].max())
    room = _room_taken(run, jobs) / share_of_page
    if (room.sum(axis=0) <= 1).all():
        return Excerpt(0, end, jobs, is_whole=True)
    later = jobs[jobs["end"] >= start].sort_values("submitted", kind="stable")
    fits = (room[later.index].cumsum(axis=0) <= 1).all(axis=1)
    if not fits.all():
        end = later["submitted"][~fits].iloc[0]
    return Excerpt(start, end, later[fits].sort_index(), is_whole=False)


def _all_jobs(run: RunResults) -> pd.DataFrame:
    rejected = run.not_run.drop(run.cancelled.index).dropna(axis="columns", how="all")
    jobs = run.queued_jobs
    if len(rejected):
        jobs = pd.concat([jobs, rejected], ignore_index=True)
    ends = pd.concat([run.jobs["end"], run.cancelled["end"]], ignore_index=True)
    return jobs.assign(end=ends.reindex(jobs.index).fillna(jobs["submitted"]))


def _room_taken(run: RunResults, jobs: pd.DataFrame) -> Any:
    """For each job, its part of each limit. A share of a node counts as an allocation."""
    by_submission = jobs["submitted"].sort_values(kind="stable")

    def submitted_before(times: "pd.Series[float]") -> Any:
        """What has no job is charged to the last one that came before it."""
        return by_submission.index[np.searchsorted(by_submission, times).clip(1) - 1]

    held = allocations_of(run)
    owner = held.periods["job"].to_numpy(copy=True)
    owner[owner == NOBODY] = submitted_before(held.periods["start"][owner == NOBODY])
    allocations = np.bincount(owner, minlength=len(jobs)).clip(1).astype(float)
    if held.shares is not None:
        parts = held.shares[~held.shares["whole"]]
        shares = np.bincount(owner[parts["period"]], parts["high"] - parts["low"], len(jobs))
        allocations = np.maximum(allocations, shares)
    blocks = np.append(owner[held.blocks["period"]], submitted_before(run.offline["start"]))
    blocks = np.bincount(blocks, minlength=len(jobs))
    return np.column_stack([allocations / MOST_ALLOCATIONS, blocks / MOST_BLOCKS])
