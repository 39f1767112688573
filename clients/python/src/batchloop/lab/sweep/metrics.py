"""The figures that a sweep takes from the summary of a run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

Summary = Mapping[str, Any]
_NO_METRICS = ("format_version", "seed", "kill_grace_seconds", "resize_cost")
# A study is judged by these. The other metrics only explain them.
DELAYS = (
    "mean_waiting_time",
    "mean_turnaround_time",
    "mean_bounded_slowdown",
    "p95_waiting_time",
    "max_waiting_time",
)
UTILIZATIONS = tuple(f"{part}utilization" for part in ("", "useful_", "core_", "memory_", "gpu_"))
# A wait leaves this out. A summary has it only if the run has suspensions.
SUSPENDED = "mean_suspended_time"
# Each with the option of the time series that gives it.
OF_SERIES = {"carbon_grams": "carbon", "energy_cost": "price"}
_COSTS = ("resize_share", "energy_joules", *OF_SERIES)


def metrics_of(summary: Summary) -> dict[str, float]:
    return {
        name: value
        for name, value in summary.items()
        if type(value) in (int, float) and name not in _NO_METRICS
    }


def groups_of(summary: Summary) -> dict[tuple[str, str], dict[str, float]]:
    """By the kind of group, such as "partition", and its name."""
    return {
        (by, group["group"]): metrics_of(group)
        for by, groups in summary.get("groups", {}).items()
        for group in groups
        # The one without a name holds all the smallest, which may be others in another run.
        if group["group"] is not None
    }


def jobs_in_means(summary: Summary) -> int:
    """Without groups, it counts those outside a window too, but those are alike in each case."""
    if sizes := summary.get("groups", {}).get("size"):
        return sum(int(group["jobs"]) for group in sizes)
    return int(summary["jobs"] - summary["rejected"] - summary["unfinished"])


def currencies_in(summaries: Iterable[Summary]) -> list[str]:
    return sorted({summary["currency"] for summary in summaries if "currency" in summary})


def runs_past_series(summaries: Iterable[Summary]) -> dict[str, int]:
    """For each total, how many runs lack it because its series does not cover them."""
    return Counter(
        key
        for summary in summaries
        for key, option in OF_SERIES.items()
        if summary.get("seconds_past_series") and key not in summary
        if option in summary.get("options", {})
    )


def main_metrics(summaries: Iterable[Summary]) -> list[str]:
    """Those that a report shows, of all that these runs have."""
    summaries = list(summaries)
    in_window = any(summary.get("window", {}).get("leads") for summary in summaries)
    held, useful, *resources = (f"window_{key}" if in_window else key for key in UTILIZATIONS)
    loses_work = any(summary.get("lost_node_seconds") for summary in summaries)
    keys = [*DELAYS, "user_fairness", held, *[useful] * loses_work, *resources, *_COSTS]
    if any(summary.get(SUSPENDED) for summary in summaries):
        keys.insert(1, SUSPENDED)
    if len(currencies_in(summaries)) > 1:
        keys.remove("energy_cost")
    return [key for key in keys if any(key in summary for summary in summaries)]
