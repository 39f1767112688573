"""Timelines and distributions, of one run or of several laid over each other."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator, PercentFormatter
from numpy.typing import ArrayLike

from batchloop.lab.page import new_figure
from batchloop.lab.report.resources import RESOURCES
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import label, time_unit

_BINS = 400
_WAITS = {1: "≤ 1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h", 21600: "6 h"}
_WAITS |= {86400: "1 d", 604800: "7 d", 8640000: "100 d"}


def time_axis(axes: Any, start: float, end: float, since: str = "the start of the run") -> float:
    """Returns its unit, in seconds."""
    name, unit = time_unit(end - start)
    axes.set(xlim=(start / unit, end / unit), xlabel=f"Time since {since} ({name})")
    axes.ticklabel_format(axis="x", useOffset=False)
    return unit


def mark_window(
    panels: Any, runs: Sequence[RunResults], unit: float, *, fades: bool = True
) -> None:
    """Shows the window of measurement above the panels, if all runs have the same."""
    if not (window := common_window(runs)):
        return
    left, right = panels[0].get_xlim()
    start, end = np.clip(np.divide(window, unit), left, right)
    for axes in panels if fades else ():
        for outside in ((left, start), (end, right)):
            axes.axvspan(*outside, color="#e4e7eb", alpha=0.6, linewidth=0, zorder=2.4)
    if start < end:
        where = panels[0].get_xaxis_transform()
        bar = {"arrowstyle": "|-|,widthA=0.3,widthB=0.3", "shrinkA": 0, "shrinkB": 0}
        panels[0].annotate("", (start, 1.03), (end, 1.03), where, where, bar, annotation_clip=False)
        side = "left" if start - left < 0.8 * (right - left) else "right"
        place = (start if side == "left" else end, 1.03)
        style = {
            "textcoords": "offset points",
            "ha": side,
            "size": "small",
            "annotation_clip": False,
        }
        panels[0].annotate("Window of measurement", place, (0, 7), where, **style)


def common_window(runs: Sequence[RunResults]) -> tuple[float, float] | None:
    return runs[0].window if len({run.window for run in runs}) == 1 else None


def mean_levels(edges: Any, starts: ArrayLike, ends: ArrayLike, heights: ArrayLike = 1) -> Any:
    """In each bin, the exact mean of the summed heights of the intervals."""
    width, count = edges[1] - edges[0], len(edges) - 1
    changes = np.zeros(count + 2)
    for times, sign in ((starts, 1), (ends, -1)):
        part, whole = np.modf(((np.asarray(times) - edges[0]) / width).clip(0, count))
        for offset, weight in ((0, 1 - part), (1, part)):
            changes += sign * np.bincount(whole.astype(int) + offset, weight * heights, count + 2)
    return changes.cumsum()[:count].clip(0)


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    if len(names) > 1:
        labels = [label(name) for name in names]
        columns = max(1, 110 // (8 + max(map(len, labels))))
        figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)


def load(runs: Sequence[RunResults]) -> Figure:
    figure = new_figure(4.5)
    used, queued = figure.subplots(2, sharex=True)
    edges = np.linspace(0, max(run.end for run in runs), _BINS + 1)
    unit = time_axis(queued, 0, edges[-1])
    lines = []
    for run in runs:
        periods = pd.concat([run.periods, run.other_periods])
        held = mean_levels(edges, periods["start"], periods["end"], periods["held"])
        waiting = mean_levels(edges, run.stays["start"], run.stays["end"])
        lines.append(used.stairs((held / run.nodes).clip(0, 1), edges / unit, fill=len(runs) == 1))
        queued.stairs(waiting, edges / unit, fill=len(runs) == 1)
    used.set(ylabel="Utilization", ylim=(0, 1.02))
    used.yaxis.set_major_formatter(PercentFormatter(1))
    queued.set(ylabel="Waiting jobs", ylim=(0, max(1, queued.get_ylim()[1])))
    mark_window((used, queued), runs, unit)
    add_legend(figure, lines, [run.name for run in runs])
    return figure


def resource_levels(run: RunResults, name: str, edges: Any) -> Any:
    """In each bin, the mean part in use of one of the RESOURCES. None if the run lacks it."""
    if not run.resources or not (capacity := run.resources.nodes[name].sum()):
        return None
    tables = (run.resources.shares, run.resources.other_shares, run.resources.kept)
    used = sum(mean_levels(edges, rows["start"], rows["end"], rows[name]) for rows in tables)
    return np.clip(used / capacity, 0, 1)


def resource_load(runs: Sequence[RunResults]) -> Figure | None:
    edges = np.linspace(0, max(run.end for run in runs), _BINS + 1)
    panels: dict[str, dict[int, Any]] = {}
    for name, title in RESOURCES.items():
        for at, run in enumerate(runs):
            if (levels := resource_levels(run, name, edges)) is not None:
                panels.setdefault(title, {})[at] = levels
    if not panels:
        return None
    figure = new_figure(0.7 + 1.6 * len(panels))
    rows = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    unit = time_axis(rows[-1], 0, edges[-1])
    lines = {}
    for axes, (title, series) in zip(rows, panels.items(), strict=True):
        for at, levels in series.items():
            lines[at] = axes.stairs(levels, edges / unit, fill=len(runs) == 1, color=f"C{at}")
        axes.set(ylabel=f"{title} in use", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    mark_window(rows, runs, unit)
    add_legend(figure, list(lines.values()), [runs[at].name for at in lines])
    return figure


def _cumulative(axes: Any, values: ArrayLike, color: str | None = None) -> Any:
    ordered = np.sort(np.asarray(values)).clip(1)
    at = np.unique(np.linspace(0, len(ordered) - 1, 500).astype(int))
    axes.set(ylim=(0, 1.02), ylabel="Jobs at or below")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    points = np.append(ordered[0], ordered[at]), np.append(0, (at + 1) / len(ordered))
    return axes.step(*points, where="post", color=color)[0]


def _wait_axis(axes: Any, side: str, title: str, longest: float) -> None:
    axes.set(**{f"{side}scale": "log", f"{side}label": title})
    axis = getattr(axes, f"{side}axis")
    axis.set_ticks(list(_WAITS), list(_WAITS.values()), fontsize="small")
    axis.set_minor_locator(NullLocator())
    axes.set(**{f"{side}lim": (0.8, 1.3 * max(10, longest))})


def distributions(runs: Sequence[RunResults]) -> Figure | None:
    """Of the jobs that count in the means."""
    measured = {at: run.jobs[run.jobs["counts"]] for at, run in enumerate(runs)}
    if not (measured := {at: jobs for at, jobs in measured.items() if len(jobs)}):
        return None
    figure = new_figure(3.6)
    waits, slowdowns = figure.subplots(1, 2)
    lines = [_cumulative(waits, jobs["wait"], f"C{at}") for at, jobs in measured.items()]
    _wait_axis(waits, "x", "Wait", max(jobs["wait"].max() for jobs in measured.values()))
    for at, jobs in measured.items():
        _cumulative(slowdowns, jobs["slowdown"], f"C{at}")
    largest = max(10, *(jobs["slowdown"].max() for jobs in measured.values()))
    slowdowns.set(xscale="log", xlabel="Bounded slowdown", xlim=(0.9, 1.2 * largest))
    slowdowns.xaxis.set_major_formatter("{x:,.0f}")
    slowdowns.xaxis.set_minor_locator(NullLocator())
    add_legend(figure, lines, [runs[at].name for at in measured])
    return figure


def recorded_waits(run: RunResults) -> Figure | None:
    jobs = run.jobs[run.jobs["counts"]]
    if "recorded_waiting_time" not in jobs or not jobs["recorded_waiting_time"].any():
        return None
    pairs = jobs[["recorded_waiting_time", "wait"]].dropna().to_numpy().clip(1).T
    figure = new_figure(4.2)
    curves, cloud = figure.subplots(1, 2)
    lines = [_cumulative(curves, waits) for waits in pairs]
    curves.legend(lines, ["Recorded", "Simulated"], loc="lower right")
    bins = np.geomspace(0.8, 1.3 * max(10, pairs.max()), 41)
    counts = np.histogram2d(pairs[1], pairs[0], [bins, bins])[0]
    norm = LogNorm(1, max(10, counts.max()))
    mesh = cloud.pcolormesh(bins, bins, counts, norm=norm, cmap="viridis_r", rasterized=True)
    figure.colorbar(mesh, label="Jobs", format="{x:,.0f}").minorticks_off()
    cloud.plot(bins, bins, color="gray", linewidth=0.8)
    _wait_axis(curves, "x", "Wait", pairs.max())
    _wait_axis(cloud, "x", "Recorded wait", pairs.max())
    _wait_axis(cloud, "y", "Simulated wait", pairs.max())
    return figure


def usage(run: RunResults) -> Figure | None:
    edges = np.linspace(0, run.end, _BINS + 1)
    panels = list(_usage_panels(run, edges))
    if not panels:
        return None
    figure = new_figure(0.7 + 1.9 * len(panels))
    rows = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    unit = time_axis(rows[-1], 0, run.end)
    for axes, (title, formatter, series) in zip(rows, panels, strict=True):
        for name, levels in series.items():
            axes.stairs(levels, edges / unit, label=name, fill=len(series) == 1)
        axes.set(ylabel=title, ylim=0)
        axes.yaxis.set_major_formatter(formatter)
        if len(series) > 1:
            axes.legend(loc="upper right", ncols=2)
    mark_window(rows, [run], unit)
    return figure


def _usage_panels(run: RunResults, edges: Any) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    def sampled(column: str) -> Any:
        if run.usage is None or column not in run.usage or not run.usage[column].any():
            return None
        times = run.usage["time"].to_numpy()
        return mean_levels(edges, times, np.append(times[1:], np.inf), run.usage[column].fillna(0))

    def spread_over_jobs(column: str) -> Any:
        rows = run.spread_over_periods(column)
        return (
            None if rows is None else mean_levels(edges, rows["start"], rows["end"], rows["rate"])
        )

    if (network := sampled("network_utilization")) is not None:
        yield "Mean load of links", PercentFormatter(1), {"": network}
    elif (talking := spread_over_jobs("communication_time")) is not None:
        yield "Jobs communicating", "{x:g}", {"": talking}
    rates = {way.capitalize(): sampled(f"{way}_bytes_per_second") for way in ("read", "write")}
    if rates := {name: levels for name, levels in rates.items() if levels is not None}:
        title = "File system" + (f" {next(iter(rates)).lower()}s" if len(rates) == 1 else "")
        yield title, EngFormatter("B/s"), rates
    if run.grid is not None:
        return  # The power is drawn beside the grid's series.
    if (watts := sampled("watts")) is not None:
        yield "Power", EngFormatter("W"), {"": watts}
    elif (watts := spread_over_jobs("consumed_energy")) is not None:
        yield "Power of the jobs", EngFormatter("W"), {"": watts}
