"""Where a run's waiting time went, by cause."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from batchloop.lab.page import Page, new_figure
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import label, number, percent, time_unit
from batchloop.lab.report.wait_causes import CAUSES
from batchloop.lab.report.waits import explain_waits, seconds_by_cause

_MOST_PARTITIONS = 8
_OF_THE_SCHEDULER = (
    " A scheduler holds back a job that fits to keep its order, to save room for another job or "
    "for maintenance, to keep a limit, or until its next pass."
)


def add_waits(page: Page, run: RunResults, prefix: str) -> None:
    seconds = seconds_by_cause(run)
    totals = seconds.sum()
    if not totals.drop("unknown", errors="ignore").any():
        return
    caption = (
        "Each moment of each wait counts under the first thing that stood in the job's way, had it "
        "been next in line."
    )
    caption += _OF_THE_SCHEDULER if "scheduler" in totals else ""
    caption += _why_unknown(run) if "unknown" in totals else ""
    page.figure(prefix + "Why jobs waited", caption, _bars(run, seconds))
    name, unit = time_unit(totals.max() / len(seconds))
    page.table(
        (
            [
                CAUSES[str(cause)].label,
                percent(total / totals.sum()),
                number(total / len(seconds) / unit),
                number((seconds[cause] > 0).sum()),
            ]
            for cause, total in totals.sort_values(ascending=False).items()
        ),
        ["Cause", "Part of all waiting", f"Adds to the mean wait ({name})", "Jobs that met it"],
    )


def _why_unknown(run: RunResults) -> str:
    if explain_waits(run).passed_limit:
        return " The run is too large for all causes to be worked out."
    if run.is_partial:
        return (
            " Partial results lack the jobs that still ran, so they cannot show that a job fitted."
        )
    return "" if run.has_wait_tables else " Results of release 0.1.0 show only a lack of nodes."


def _groups(run: RunResults, seconds: pd.DataFrame) -> dict[str, Any]:
    """For all jobs, and for each partition or else each size: the mean seconds by cause."""
    jobs = run.jobs.loc[seconds.index]
    if "partition" in jobs and jobs["partition"].nunique() > 1:
        names = "Partition " + jobs["partition"].fillna("(none)")
        order = list(
            seconds.sum(axis="columns").groupby(names).sum().nlargest(_MOST_PARTITIONS).index
        )
    else:
        powers = np.ceil(np.log2(jobs["requested_number_of_resources"].clip(1)) / 2).astype(int)
        unit = run.unit.lower()
        of_power = {
            power: f"{4**power // 4 + 1:,}-{4**power:,} {unit}s" if power else f"1 {unit}"
            for power in sorted(set(powers))
        }
        names, order = powers.map(of_power), list(of_power.values())
    means = seconds.groupby(names).mean()
    return {
        "All jobs": seconds.mean(),
        **{name: means.loc[name] for name in order if len(order) > 1},
    }


def _bars(run: RunResults, seconds: pd.DataFrame) -> Figure:
    means = pd.DataFrame(_groups(run, seconds)).T
    waits = means.sum(axis="columns")
    figure = new_figure(1.2 + 0.3 * len(means) + 0.12 * len(means.columns))
    parts, lengths = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    name, unit = time_unit(waits.max())
    places = np.arange(len(means))
    for axes, widths in (
        (parts, means.div(waits, axis="index").fillna(0)),
        (lengths, means / unit),
    ):
        lefts = widths.cumsum(axis="columns") - widths
        for key in widths.columns:
            cause = CAUSES[key]
            axes.barh(places, widths[key], left=lefts[key], color=cause.color, label=cause.label)
    parts.set(xlim=(0, 1), xlabel="Part of their waiting", ylim=(len(means) - 0.5, -0.5))
    parts.xaxis.set_major_formatter(PercentFormatter(1))
    parts.set_yticks(places, [label(group, 30) for group in means.index])
    lengths.set(xlabel=f"Mean wait ({name})", xlim=(0, 1.03 * waits.max() / unit))
    figure.legend(
        *parts.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return figure
