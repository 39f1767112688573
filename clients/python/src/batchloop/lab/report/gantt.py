"""Who held which nodes, and when."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from batchloop.lab.page import new_figure
from batchloop.lab.report import shared_nodes
from batchloop.lab.report.curves import mark_window, time_axis
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import label, span, text_of

Window = tuple[float, float]
_MOST_SHAPES = 3000
_CLOSE_UP_PERIODS = 150
_MOST_MARKS = 400
_MOST_LABELS = 120
_MOST_NAMED_NODES = 32
_WIDTH, _HEIGHT = 1500, 600
JOB_COLOURS = colormaps["tab20"]([0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 11, 13, 17, 19])
WAIT_COLOURS = ListedColormap(colormaps["plasma_r"](np.linspace(0.08, 1, 64)))


def needs_close_up(run: RunResults) -> bool:
    if run.resources and shared_nodes.count_pieces(run.resources.shares) > _MOST_SHAPES:
        return True
    return len(run.periods) > 3 * _CLOSE_UP_PERIODS or len(run.blocks) > _MOST_SHAPES


def eventful_window(run: RunResults) -> Window:
    """A stretch of few allocations: that in which most jobs are resized, or else a usual one."""
    ordered = run.periods.sort_values("start", kind="stable")
    count = min(_CLOSE_UP_PERIODS, len(ordered) - 1)
    starts = ordered["start"].to_numpy()
    firsts = np.arange(0, len(ordered) - count, max(1, count // 3))
    lengths = starts[firsts + count] - starts[firsts]
    resized = np.where(ordered["growth"] != 0, ordered["job"], -1)
    scores = np.array([len(set(resized[first : first + count])) for first in firsts])
    scores[lengths == 0] = 0
    best = np.flatnonzero(scores == scores.max())
    chosen = best[np.argsort(lengths[best], kind="stable")[len(best) // 2]]
    start = float(starts[firsts[chosen]])
    return (start, start + float(lengths[chosen])) if lengths[chosen] else (0, run.end)


def gantt(run: RunResults, window: Window) -> tuple[Figure, str]:
    """The chart, and how to read it."""
    figure = new_figure(5)
    axes = figure.subplots()
    unit = time_axis(axes, *window)
    _node_axis(axes, run)
    if window == (0, run.end):
        mark_window([axes], [run], unit, fades=False)
    periods = run.periods
    inside = ((periods["end"] > window[0]) & (periods["start"] < window[1])).to_numpy()
    blocks = run.blocks[inside[run.blocks["period"]]]
    remarks = ""
    if run.resources and run.resources.are_shared:
        shares = run.resources.shares[inside[run.resources.shares["period"]]]
        if shared_nodes.count_pieces(shares) > _MOST_SHAPES:
            _draw_occupancy(axes, shares, window, run.nodes)
            return figure, "Each dot has the colour of the part of the cores that jobs hold there."
        blocks = shared_nodes.stacked(shares, run.resources.nodes["cores"].to_numpy())
        remarks += " On a shared node, a job's height is its part of the cores."
    owners = periods.iloc[blocks["period"]]
    shapes = blocks.assign(
        job=owners["job"].to_numpy(),
        growth=np.where(owners["start"] >= window[0], owners["growth"], 0),
        end=owners["end"].to_numpy(),
        left=owners["start"].to_numpy().clip(*window) / unit,
        right=owners["end"].to_numpy().clip(*window) / unit,
    )
    if len(shapes) <= _MOST_SHAPES:
        _draw_shapes(axes, shapes, run)
        caption = "A job keeps its colour when it is resized. White is idle."
    elif inside.sum() <= 3 * _CLOSE_UP_PERIODS:
        owner = _owners_of_pixels(axes, shapes)
        _show(axes, np.where(owner[..., None] < 0, 1, JOB_COLOURS[owner % len(JOB_COLOURS)]))
        caption = "A job has one colour on all its nodes. White is idle."
    else:
        _draw_waits(axes, _owners_of_pixels(axes, shapes), run)
        caption = "Each dot has the colour of the wait of the job there. White is idle."
    _mark_resizes(axes, shapes[shapes["growth"] != 0])
    if run.suspensions is not None:
        remarks += _mark_suspensions(axes, run.suspensions, shapes, window, unit)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)
    return figure, caption + remarks


def _node_axis(axes: Any, run: RunResults) -> None:
    axes.set(ylabel=run.unit, ylim=(0, run.nodes))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    if run.resources and len(names := run.resources.nodes["name"]) <= _MOST_NAMED_NODES:
        axes.set_yticks(names.index + 0.5, [label(name, 16) for name in names])
        axes.set_yticks(range(len(names) + 1), minor=True)
        axes.tick_params(axis="y", which="major", length=0)
        axes.tick_params(axis="y", which="minor", length=8)
        if run.resources.are_shared:
            axes.hlines(range(1, len(names)), *axes.get_xlim(), color="black", linewidth=0.6)


def _draw_occupancy(axes: Any, shares: pd.DataFrame, window: Window, nodes: int) -> None:
    image = shared_nodes.mean_occupancy(shares, window, nodes, (min(nodes, _HEIGHT), _WIDTH))
    shown = _show(axes, image, cmap="Blues", vmin=0, vmax=1)
    axes.figure.colorbar(shown, label="Cores held", format=PercentFormatter(1), pad=0.01)


def _draw_shapes(axes: Any, shapes: pd.DataFrame, run: RunResults) -> None:
    corners = shapes[["left", "low", "left", "high", "right", "high", "right", "low"]].to_numpy()
    colours = JOB_COLOURS[shapes["job"] % len(JOB_COLOURS)]
    axes.add_collection(
        PolyCollection(
            list(corners.reshape(-1, 4, 2)), facecolors=colours, edgecolors="#333", linewidths=0.2
        )
    )
    width = (shapes["right"] - shapes["left"]) / np.ptp(axes.get_xlim())
    height = (shapes["high"] - shapes["low"]) / run.nodes
    roomy = shapes.assign(width=width, area=width * height)[height > 0.028]
    largest = roomy.sort_values("area", ascending=False).drop_duplicates("job").head(_MOST_LABELS)
    for job, left, right, low, high, room in largest[
        ["job", "left", "right", "low", "high", "width"]
    ].to_numpy():
        name = label(text_of(run.jobs["job_id"].iloc[int(job)]), 16)
        if room > 0.008 * len(name) + 0.004:
            centre = ((left + right) / 2, (low + high) / 2)
            axes.text(*centre, name, ha="center", va="center", fontsize=7, in_layout=False)


def _owners_of_pixels(axes: Any, shapes: pd.DataFrame) -> Any:
    """The job at the centre of each, or -1."""

    def pixels(names: list[str], limits: Window, count: int) -> Any:
        return np.rint((shapes[names].to_numpy() - limits[0]) * (count / np.ptp(limits))).astype(
            int
        )

    across = pixels(["left", "right"], axes.get_xlim(), _WIDTH)
    up = pixels(["low", "high"], axes.get_ylim(), _HEIGHT)
    seen = (across[:, 1] > across[:, 0]) & (up[:, 1] > up[:, 0])
    owner = np.full((_HEIGHT, _WIDTH), -1)
    for left, right, low, high, job in np.column_stack([across, up, shapes["job"]])[seen].tolist():
        owner[low:high, left:right] = job
    return owner


def _show(axes: Any, image: Any, **colours: Any) -> Any:
    extent = (*axes.get_xlim(), *axes.get_ylim())
    return axes.imshow(
        image, extent=extent, origin="lower", aspect="auto", interpolation="none", **colours
    )


def _draw_waits(axes: Any, owner: Any, run: RunResults) -> None:
    waits = run.jobs["wait"].to_numpy().clip(10)
    longest = max(100, waits.max())
    image = np.ma.masked_array(waits[owner], owner < 0)
    shown = _show(axes, image, cmap=WAIT_COLOURS, norm=LogNorm(10, longest))
    ticks = [tick for tick in (10, 600, 21600, 604800, 8640000) if tick <= longest]
    bar = axes.figure.colorbar(shown, label="Wait", ticks=ticks, pad=0.01)
    bar.formatter = FuncFormatter(lambda seconds, _: span(seconds))
    bar.minorticks_off()


def _mark_resizes(axes: Any, shapes: pd.DataFrame) -> None:
    """One mark for each resize, on its tallest block."""
    marks = _tallest(shapes, ["period"])
    if not 0 < len(marks) <= _MOST_MARKS:
        return
    for sign, marker, face, name in ((1, "^", "black", "grows"), (-1, "v", "white", "shrinks")):
        some = marks[np.sign(marks["growth"]) == sign]
        middle = (some["low"] + some["high"]) / 2
        style = {"marker": marker, "facecolor": face, "edgecolor": "black", "linewidth": 0.5}
        axes.scatter(some["left"], middle, 16, label=f"A job {name}", **style)


def _mark_suspensions(
    axes: Any, suspensions: pd.DataFrame, shapes: pd.DataFrame, window: Window, unit: float
) -> str:
    """One line for each suspension, from the job's tallest block. Returns how to read them."""
    inside = (suspensions["end"] > window[0]) & (suspensions["start"] < window[1])
    marks = _tallest(suspensions[inside], ["suspension"])
    if marks.empty:
        return ""
    if len(marks) > _MOST_MARKS:
        return (
            f" The {len(marks):,} suspensions are too many to mark; each leaves a gap in its job."
        )
    # A job that was suspended before the window has no block here, so its line is on its nodes.
    blocks = _tallest(shapes, ["job", "end"]).set_index(["job", "end"])[["low", "high"]]
    before = blocks.reindex(pd.MultiIndex.from_frame(marks[["job", "start"]])).to_numpy(float)
    low, high = np.where(np.isnan(before), marks[["low", "high"]], before).T
    # Off the middle, where the label of the job that takes its place stands.
    heights = low + 0.8 * (high - low)
    times = marks[["start", "end"]].to_numpy() / unit
    # One line with gaps, and a mark on the first of each three points.
    across = np.column_stack([times, np.full(len(times), np.nan)]).ravel()
    axes.plot(
        across,
        heights.repeat(3),
        label="A job is suspended",
        color="black",
        linestyle=(0, (2, 1.5)),
        linewidth=1,
        marker="o",
        markevery=3,
        markersize=4,
        markerfacecolor="white",
        markeredgewidth=0.7,
        path_effects=[withStroke(linewidth=2, foreground="white")],
    )
    return (
        " A circle marks where a job is suspended, and a dashed line how long;"
        " the jobs under the line are running."
    )


def _tallest(blocks: pd.DataFrame, of_each: list[str]) -> pd.DataFrame:
    by_height = blocks.iloc[np.argsort(blocks["low"] - blocks["high"], kind="stable")]
    return by_height.drop_duplicates(of_each)


def sizes(run: RunResults) -> Figure:
    """Of the largest jobs that were resized, in the colours of the Gantt chart."""
    resized = run.jobs[run.jobs["resizes"] > 0].nlargest(6, "node_seconds")
    figure = new_figure(3)
    axes = figure.subplots()
    unit = time_axis(axes, 0, (resized["end"] - resized["start"]).max() or 1, "the job's start")
    lines = []
    for job, start in zip(resized.index, resized["start"], strict=True):
        own = run.periods[(run.periods["job"] == job) & (run.periods["start"] >= start)]
        own = own.sort_values("start", kind="stable")
        edges = own[["start", "end"]].to_numpy().ravel() - start
        # Between two periods it is suspended, unless the one begins where the other ends.
        between = own["size"].where(own["start"].shift(-1) == own["end"], 0)
        levels = np.column_stack([own["size"], between]).ravel()[:-1]
        colour = JOB_COLOURS[job % len(JOB_COLOURS)]
        lines.append(axes.stairs(levels, edges / unit, linewidth=1.5, color=colour))
    axes.set(ylabel=f"{run.size_unit}s", ylim=0)
    names = [label(text_of(name), 20) for name in resized["job_id"]]
    axes.legend(lines, names, title="Job", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
