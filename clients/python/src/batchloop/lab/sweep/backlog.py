"""Counts windows that lie within one backlog as fewer samples, once their runs are known."""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from batchloop.lab.sweep.baseline import Case, case_of
from batchloop.lab.sweep.metrics import Summary
from batchloop.lab.sweep.replicates import Replicates, time_in_words
from batchloop.lab.sweep.study import Study

# The jobs in a system are replaced in about their mean turnaround. The mean of a quantity that
# forgets its past at that rate is as certain as that of one independent sample in twice that time.
_TURNAROUNDS_APART = 2


def counted_apart(
    replicates: Replicates, scenario: Mapping[str, Any], summaries: Iterable[Summary | None]
) -> Replicates:
    """By the baseline's `scenario` and runs. Only windows that are too close are changed."""
    starts = [each["measure_from"] for each in replicates.options if "measure_from" in each]
    key = "mean_turnaround_time"
    turnarounds = [summary[key] for summary in summaries if summary and summary.get(key)]
    if len(starts) < 2 or not turnarounds:
        return replicates
    turnaround = statistics.fmean(turnarounds)
    # Windows are cut on the log's clock, which a higher load then speeds up.
    gaps = [(b - a) / scenario.get("load", 1) for a, b in itertools.pairwise(starts)]
    count = 1 + sum(min(1, gap / (_TURNAROUNDS_APART * turnaround)) for gap in gaps)
    if count / len(starts) >= replicates.independence:
        return replicates
    outcome = " in the intervals" if count >= 2 else ", which is too few for an interval"
    return dataclasses.replace(
        replicates,
        independence=count / len(starts),
        crowding=(
            f"The {len(starts)} windows begin {time_in_words(statistics.fmean(gaps), turnaround)} "
            f"apart, and a job stays {time_in_words(turnaround)} on average. So they see much the "
            f"same backlog, and count as {math.floor(10 * count) / 10}{outcome}. "
            "Use a longer log."
        ),
    )


def replicates_as_run(study: Study, summaries: Sequence[Summary | None]) -> dict[Case, Replicates]:
    """`summaries` has that of each of the study's runs, or None if it has failed."""
    scenarios: dict[Case, Mapping[str, Any]] = {}
    of_case: dict[Case, list[Summary | None]] = {}
    for run, summary in zip(study.runs, summaries, strict=True):
        scenarios[case_of(run.factors)] = run.recipe.scenario
        of_case.setdefault(case_of(run.factors), []).append(summary)
    return {
        case: counted_apart(replicates, scenarios[baseline], of_case[baseline])
        for case, replicates in study.replicates.items()
        for baseline in [study.baselines.get(case, case)]
    }


def warnings_of(replicates: Iterable[Replicates]) -> list[str]:
    """One for a whole sweep, which may have hundreds of baselines."""
    everyone = list(replicates)
    crowded = [each for each in everyone if each.crowding]
    if not crowded:
        return []
    worst = min(crowded, key=lambda each: each.independence).crowding
    if all(each.crowding == worst for each in everyone):
        return [worst]
    lead = f"In {len(crowded)} of {len(everyone)} cases, the windows count as fewer. At worst:"
    return [f"{lead} {worst}"]
