"""Where a run's waiting time went, by cause."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from batchloop.lab.page import Page, new_figure
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import aligned, label, percent, time_unit
from batchloop.lab.report.wait_causes import CAUSES, reasons_to_hold
from batchloop.lab.report.waits import explain_waits, seconds_by_cause

_MOST_PARTITIONS = 6
_OF_THE_SCHEDULER = (
    " A scheduler may hold back a job that has room for the sake of an earlier job, of maintenance "
    "or of a limit, or until its next pass."
)


def add_waits(page: Page, run: RunResults, prefix: str) -> None:
    seconds = seconds_by_cause(run)
    totals = seconds.sum()
    if not totals.drop("unknown", errors="ignore").any():
        return
    caption = (
        "At each moment of a wait: could the job have started on the nodes that suit it, and if "
        "not, what did it lack there?"
    )
    caption += _OF_THE_SCHEDULER if "scheduler" in totals else ""
    if "scheduler" in totals and (reasons := reasons_to_hold(run.made)):
        caption += f" This one also does so {reasons}."
    if run.made.get("allow_oversubscription") and run.made.get("allocate") != "shares":
        caption += " This run allows oversubscription, so any node in service has room."
    if "offline_nodes" in totals and (run.offline["state"] == "off").any():
        caption += " A node that sleeps counts as out of service."
    caption += _why_unknown(run) if "unknown" in totals else ""
    page.figure(prefix + "Why jobs waited", caption, _bars(run, seconds))
    totals = totals.sort_values(ascending=False)
    name, unit = time_unit(totals.sum() / len(seconds))
    columns = {
        "Cause": [CAUSES[cause].label for cause in totals.index],
        "Part of all waiting": [percent(part) for part in totals / totals.sum()],
        f"Of the mean wait ({name})": aligned(totals / len(seconds) / unit),
        "Jobs": aligned((seconds[totals.index] > 0).sum()),
    }
    page.table(zip(*columns.values(), strict=True), list(columns))


def _why_unknown(run: RunResults) -> str:
    if explain_waits(run).passed_limit:
        return " The run is too large for all causes to be worked out."
    if run.is_partial:
        return (
            " Partial results lack the jobs that still ran, so they cannot show that a job fitted."
        )
    return "" if run.has_wait_tables else " Results of release 0.1.0 show only a lack of nodes."


def _groups(run: RunResults, seconds: pd.DataFrame) -> dict[str, Any]:
    """The mean seconds by cause: of all jobs, of those of each size, and of some partitions."""
    jobs, unit = run.jobs.loc[seconds.index], run.unit.lower()
    groups = {"All jobs": seconds.mean()}
    powers = np.ceil(np.log2(jobs["requested_number_of_resources"].clip(1)) / 2)
    if len(by_size := seconds.groupby(powers).mean()) > 1:
        for power in by_size.index:
            sizes = f"{4**power // 4 + 1:,.0f}-{4**power:,.0f} {unit}s" if power else f"1 {unit}"
            groups[f"Need {sizes}"] = by_size.loc[power]
    if "partition" in jobs and jobs["partition"].nunique() > 1:
        by_partition = seconds.groupby(jobs["partition"].fillna("(none)"))
        means, totals = by_partition.mean(), by_partition.sum().sum(axis="columns")
        for name in totals[totals > 0].nlargest(_MOST_PARTITIONS).index:
            groups[f"Partition {name}"] = means.loc[name]
    return groups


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
