"""What a search must know of a run's jobs beyond its summary. A worker imports this."""

import math
from typing import Any

from batchloop.results import Results

# The summary of a window does not see the jobs around it, and its waits leave out suspensions.
LONGEST_DELAY = "max_time_not_running"
OUTSIDE_WAIT = "mean_waiting_time_outside_window"
# The summary's `killed` stays the same if a job that would reach its walltime is killed earlier.
KILLED_EARLY = "killed_before_walltime"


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
