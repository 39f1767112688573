"""The page of an analysis."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from batchloop.lab.dynamics.analysis import OUT_OF_STEP, Analysis
from batchloop.lab.dynamics.record import Matrix, Record
from batchloop.lab.page import Page, new_figure

_MOST_POINTS = 20_000
_MOST_PIXELS = 1000


def page_of(record: Record, analysis: Analysis) -> Page:
    numbers = analysis.numbers
    page = Page(f"The ranks of {record.name}", "dynamics")
    page.text(numbers["summary"], lead=True)
    rows = {
        "Ranks": numbers["ranks"],
        "Steps": numbers["steps"],
        "Seconds a step": numbers["seconds_per_step"],
        "Of which in MPI": numbers["mean_mpi_time"],
        "Mean correlation within sockets": numbers["correlation"]["within_sockets"],
        "Mean correlation between sockets": numbers["correlation"]["between_sockets"],
        "Clusters": numbers["pca"]["clusters"],
        "Their silhouette": numbers["pca"]["silhouette"],
    }
    page.table(
        (name, f"{value:,}" if isinstance(value, int) else f"{value:.4g}")
        for name, value in rows.items()
        if value is not None
    )
    page.figure(
        "Timeline",
        "An idle wave is a slanted red line. Bands are ranks that wait, or do not, for many steps.",
        _timeline(record, analysis),
    )
    page.figure(
        "Histograms",
        "A shape that changes from quarter to quarter shows that the ranks drift.",
        _histograms(record),
    )
    page.figure(
        "Correlation",
        "Ranks that share a bottleneck, such as a socket's memory, form a red block on the "
        "diagonal.",
        _correlation(record, analysis),
    )
    page.figure(
        "Phase space",
        "Points on the diagonal are waits that last. Points along the axes are waits that pass.",
        _phase_space(record),
    )
    page.figure(
        "Principal components",
        "Each point is a rank. A silhouette near 1 means clear clusters.",
        _components(analysis),
    )
    return page


def _shrunk(values: Matrix) -> Matrix:
    """A pixel is a mean, unless it has an outlier: a wave stays visible, and noise adds no tint."""
    outlier = 8 * values.std()
    for axis, length in enumerate(values.shape):
        if length > _MOST_PIXELS:
            firsts = np.linspace(0, length, _MOST_PIXELS, endpoint=False).astype(int)
            high, low = (pick.reduceat(values, firsts, axis) for pick in (np.maximum, np.minimum))
            extreme = np.where(high >= -low, high, low)
            counts = np.expand_dims(np.diff(firsts, append=length), 1 - axis)
            mean = np.add.reduceat(values, firsts, axis) / counts
            values = np.where(np.abs(extreme) > outlier, extreme, mean)
    return values


def _heat_map(axes: Any, values: Matrix, across: Any, up: Any, limit: float, label: str) -> None:
    extent = (across[0] - 0.5, across[-1] + 0.5, up[0] - 0.5, up[-1] + 0.5)
    image = axes.imshow(
        _shrunk(values),
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        origin="lower",
        aspect="auto",
        extent=extent,
        interpolation="nearest",
    )
    axes.figure.colorbar(image, ax=axes, label=label)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set_ylabel("Rank")


def draw_timeline(axes: Any, record: Record) -> None:
    excess = record.mpi - record.mpi.mean(axis=1, keepdims=True)
    limit = max(
        np.quantile(np.abs(excess), 0.999), np.abs(excess).max() / 4, 1e-6 * record.duration.mean()
    )
    _heat_map(axes, excess, record.steps, record.ranks, limit, "MPI time less the rank's mean (s)")
    axes.set_xlabel("Step")


def draw_correlation(axes: Any, record: Record, analysis: Analysis) -> None:
    ranks = record.ranks[: len(analysis.correlation)]
    _heat_map(axes, analysis.correlation, ranks, ranks, 1, "Correlation of MPI times")
    axes.set(xlabel="Rank", aspect="equal")


def _timeline(record: Record, analysis: Analysis) -> Figure:
    figure = new_figure(6.5)
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 1, 1])
    draw_timeline(top, record)
    top.set_xlabel("")
    middle.plot(record.steps, analysis.spread, linewidth=1)
    middle.axhline(OUT_OF_STEP, color="gray", linestyle=":")
    middle.set(ylabel="Spread (steps)", ylim=0)
    bottom.plot(record.steps, record.duration.mean(axis=0), linewidth=1)
    bottom.set(xlabel="Step", ylabel="Seconds a step")
    return figure


def _bins(values: Matrix) -> Matrix:
    margin = 1e-6 * np.abs(values).max() or 1e-9
    return np.linspace(values.min() - margin, values.max() + margin, 61)


def _histograms(record: Record) -> Figure:
    figure = new_figure(3.5)
    whole, windows, pace = figure.subplots(1, 3)
    bins = _bins(record.mpi)
    whole.hist(record.mpi.ravel(), bins, log=True)
    whole.set(title="The whole run", xlabel="MPI time (s)", ylabel="Ranks × steps")
    for part in np.array_split(np.arange(len(record.steps)), min(4, len(record.steps))):
        label = f"{record.steps[part[0]]} to {record.steps[part[-1]]}"
        windows.hist(record.mpi[:, part].ravel(), bins, log=True, histtype="step", label=label)
    windows.set(title="By steps", xlabel="MPI time (s)")
    windows.legend(fontsize="small")
    pace.hist(record.duration.ravel(), _bins(record.duration), log=True)
    pace.set(title="Performance", xlabel="Seconds a step")
    return figure


def _correlation(record: Record, analysis: Analysis) -> Figure:
    figure = new_figure(5, 6.5)
    draw_correlation(figure.subplots(), record, analysis)
    return figure


def _phase_space(record: Record) -> Figure:
    figure = new_figure(4.5)
    busiest = int(record.mpi.std(axis=1).argmax())
    views = {
        "All ranks": record.mpi,
        f"Rank {record.ranks[busiest]}, which varies most": record.mpi[[busiest]],
    }
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (title, mpi) in zip(panels, views.items(), strict=True):
        count = mpi.size - len(mpi)
        chosen = np.random.default_rng(0).choice(count, min(count, _MOST_POINTS), replace=False)
        rank, step = np.divmod(chosen, mpi.shape[1] - 1)
        dots = axes.scatter(
            mpi[rank, step],
            mpi[rank, step + 1],
            c=record.steps[step],
            s=6 if count > 1000 else 20,
            vmin=record.steps[0],
            vmax=record.steps[-1],
        )
        axes.set(title=title, xlabel="MPI time in step i (s)", ylabel="In step i + 1 (s)")
    figure.colorbar(dots, ax=panels, label="Step")
    return figure


def _components(analysis: Analysis) -> Figure:
    figure = new_figure()
    pca = analysis.numbers["pca"]
    points, ranks, quality = figure.subplots(1, 3, width_ratios=[3, 2, 2])
    colours = {"c": pca["cluster_of_rank"], "cmap": "tab10", "vmin": 0, "vmax": 10, "s": 14}
    points.scatter(*analysis.components.T, **colours)
    first, second = pca["explained_variance"]
    points.set(
        xlabel=f"First component ({first:.0%} of the variance)", ylabel=f"Second ({second:.0%})"
    )
    ranks.scatter(range(len(analysis.components)), pca["cluster_of_rank"], **colours)
    ranks.set(xlabel="Ranks, in order", ylabel="Cluster", yticks=range(pca["clusters"]))
    quality.bar(
        [str(count) for count in pca["silhouette_by_clusters"]],
        list(pca["silhouette_by_clusters"].values()),
        color="gray",
    )
    quality.set(xlabel="Clusters", ylabel="Silhouette", ylim=(0, 1))
    return figure
