"""What a search must know of a run's jobs beyond its summary. A worker imports this."""

import math
from typing import Any

import numpy as np
import pandas as pd

from batchloop.lab.sweep.metrics import Summary, groups_of
from batchloop.results import Results

# The summary of a window does not see the jobs around it, and its waits leave out suspensions.
LONGEST_DELAY = "max_time_not_running"
OUTSIDE_WAIT = "mean_waiting_time_outside_window"
# The summary's `killed` stays the same if a job that would reach its walltime is killed earlier.
KILLED_EARLY = "killed_before_walltime"
_PERCENTILES = {f"p{part}_waiting_time": part for part in (50, 90, 95, 99)}
_PERCENTILES["max_waiting_time"] = 100
WAITS = ("mean_waiting_time", *_PERCENTILES)


def examine(results: Results) -> dict[str, Any]:
    jobs = results.jobs
    submitted = jobs["submission_time"]
    window = results.summary["window"]
    first, end = window.get("jobs_from", -math.inf), window.get("jobs_to", math.inf)
    inside = (submitted >= first) & (submitted < end)
    waits = jobs["waiting_time"]
    if "at_start" in jobs:
        # Their waits are the log's.
        waits = waits.where(jobs["at_start"] != "running")
    delays = waits + (jobs["suspended_time"].fillna(0) if "suspended_time" in jobs else 0)
    figures = {KILLED_EARLY: float((jobs["final_state"] == "COMPLETED_KILLED").sum())}
    if delays.notna().any():
        figures[LONGEST_DELAY] = float(delays.max())
    if delays[~inside].notna().any():
        figures[OUTSIDE_WAIT] = float(delays[~inside].mean())
    counted = jobs[inside & waits.notna()]
    return {
        "figures": figures,
        "with_suspensions": _with_suspensions(counted, results.summary),
        # From the start of the window to the last submission that the run has seen.
        "reach": float(submitted.max() - window.get("jobs_from", window["start"])),
        # The summary lists no groups of a kind that has only one.
        "only_groups": {
            by: str(counted[by].iloc[0])
            for by in ("partition", "account", "qos")
            if by in counted
            and counted[by].nunique(dropna=False) == 1
            and counted[by].notna().all()
        },
    }


def _with_suspensions(jobs: pd.DataFrame, summary: Summary) -> dict[str, Any] | None:
    """The waits with the time suspended, of all jobs and of each group. None if that is 0.

    Otherwise a setting could end all waits by starting each job at once and suspending it.
    """
    if "suspended_time" not in jobs or not jobs["suspended_time"].fillna(0).any():
        return None
    names = {by: jobs[by].fillna("") for by in ("partition", "account", "qos") if by in jobs}
    names["kind"] = jobs["job_type"]
    names["size"] = jobs["requested_number_of_resources"].map(_size_class)
    groups = {}
    for (by, name), figures in groups_of(summary).items():
        own = jobs[names[by].astype(str) == name] if by in names else jobs[:0]
        # The table has a flexible job's least size, while its group goes by the preferred one.
        if 0 < len(own) == figures["jobs"] and math.isclose(
            own["waiting_time"].mean(), figures["mean_waiting_time"], rel_tol=1e-6, abs_tol=1e-6
        ):
            groups[f"{by} {name}"] = _waits_of(own)
    return {"overall": _waits_of(jobs), "groups": groups}


def _size_class(size: int) -> str:
    largest = 1
    while largest < size:
        largest *= 4
    return "1" if largest == 1 else f"{largest // 4 + 1}-{largest}"


def _waits_of(jobs: pd.DataFrame) -> dict[str, float]:
    """A percentile is the least value that so many do not exceed, as in the summary."""
    waits = np.sort(jobs["waiting_time"] + jobs["suspended_time"].fillna(0))
    return {"mean_waiting_time": float(waits.mean())} | {
        key: float(waits[(len(waits) * part + 99) // 100 - 1]) for key, part in _PERCENTILES.items()
    }
