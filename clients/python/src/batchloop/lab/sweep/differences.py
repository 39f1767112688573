"""The table of how each case of a sweep differs from its baseline."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from batchloop.lab.sweep import paired
from batchloop.lab.sweep.baseline import Case
from batchloop.lab.sweep.metrics import (
    DELAYS,
    SUSPENDED,
    Summary,
    groups_of,
    jobs_in_means,
    metrics_of,
)

# The columns, with the members of a Difference that they hold.
STATISTICS = {
    "pairs": "pairs",
    "baseline_mean": "baseline",
    "mean": "mean",
    "difference": "difference",
    "ci_low": "low",
    "ci_high": "high",
    "relative": "relative",
    "relative_low": "relative_low",
    "relative_high": "relative_high",
    "p_value": "p_value",
    "verdict": "verdict",
}
COLUMNS = ("by", "group", "metric", *STATISTICS, "jobs_difference")
BASELINE_PREFIX = "baseline_"
_ALL_JOBS = ("", "")
_JOBS = "jobs in the means"


@dataclass
class CaseResults:
    independence: float = 1  # of its replicates
    # By kind of group and group, then by metric, then by seed.
    values: dict[tuple[str, str], dict[str, dict[int, float]]] = field(default_factory=dict)

    def add(self, seed: int, summary: Summary) -> None:
        # The summary of a run on whole nodes has suspensions only if there are any.
        groups = {_ALL_JOBS: {"suspensions": 0, **metrics_of(summary)}}
        groups[_ALL_JOBS][_JOBS] = jobs_in_means(summary)
        for group, metrics in groups_of(summary).items():
            groups[group] = {key: metrics[key] for key in DELAYS if key in metrics}
            groups[group][_JOBS] = metrics["jobs"]
        for group, metrics in groups.items():
            for metric, value in metrics.items():
                self.values.setdefault(group, {}).setdefault(metric, {})[seed] = value


def differences_of(
    results: Mapping[Case, CaseResults], baselines: Mapping[Case, Case], main: Collection[str]
) -> list[dict[str, Any]]:
    """Its rows. The verdicts allow for the number of comparisons, within families.

    Those are the `main` metrics, the other metrics, and each metric of the groups. In one family,
    the thousands of figures that nobody has asked for would hide a real difference in the few that
    a study is about.
    """
    rows: list[dict[str, Any]] = []
    families: dict[tuple[str, str], list[tuple[dict[str, Any], paired.Difference]]] = {}
    for case, baseline in baselines.items():
        if case not in results or baseline not in results:
            continue
        cells = dict(case) | {BASELINE_PREFIX + name: cell for name, cell in baseline}
        for row, found in _compare(results[baseline], results[case]):
            of_all_jobs = "main" if row["metric"] in main else "others"
            family = (row["by"], row["metric"] if row["by"] else of_all_jobs)
            rows.append(cells | row)
            families.setdefault(family, []).append((rows[-1], found))
    # Each way of grouping gets an equal part of the risk, so many accounts drown no partition.
    groupings = len({by for by, _ in families if by})
    for (by, _), members in families.items():
        judged = paired.adjusted([found for _, found in members], groupings if by else 1)
        for (row, _), found in zip(members, judged, strict=True):
            row |= {column: getattr(found, member) for column, member in STATISTICS.items()}
    return rows


def _compare(
    baseline: CaseResults, case: CaseResults
) -> Iterator[tuple[dict[str, Any], paired.Difference]]:
    independence = min(baseline.independence, case.independence)
    for (by, group), metrics in case.values.items():
        if (before := baseline.values.get((by, group))) is None:
            continue
        gaps = [
            n - before[_JOBS][seed] for seed, n in metrics[_JOBS].items() if seed in before[_JOBS]
        ]
        row = {"by": by, "group": group, "jobs_difference": max(gaps, key=abs, default=0)}
        for metric, values in metrics.items():
            if metric == _JOBS or metric not in before:
                continue
            # Most runs have no requeues, no rewirings and so on.
            is_zero = not any((*values.values(), *before[metric].values()))
            if is_zero and metric not in (*DELAYS, SUSPENDED):
                continue
            if found := paired.compare(before[metric], values, independence):
                yield row | {"metric": metric}, found
