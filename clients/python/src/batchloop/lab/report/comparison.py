"""The headline figures of runs, or of a sweep, side by side."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from batchloop.lab.page import Page, new_figure
from batchloop.lab.report.curves import add_legend
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import (
    HEADLINES,
    LONGEST_WAIT,
    METRICS,
    RESOURCE_METRICS,
    Metric,
    label,
    number,
    text_of,
    units_of,
)
from batchloop.lab.sweep.table_files import check_whole
from batchloop.lab.tables import Column, read_table

_MEANS = (
    Column("metric", "text"),
    Column("mean"),
    Column("runs"),
    Column("ci_low", gaps=True),
    Column("ci_high", gaps=True),
)
_MOST_FIGURES = 12
_MOST_BARS = 40
_MOST_LINES = 10
_MOST_ROWS = 500


def add_summaries(page: Page, runs: Sequence[RunResults]) -> None:
    # A summary's "nodes" are cores where those are allocated.
    summaries = [run.summary | {"nodes": np.nan, f"{run.unit.lower()}s": run.nodes} for run in runs]
    table = {metric: [one.get(metric.key, np.nan) for one in summaries] for metric in METRICS}
    units = units_of(table)
    rows = []
    for metric, values in table.items():
        is_stated = metric in RESOURCE_METRICS and np.isfinite(values).any()
        if metric in HEADLINES or is_stated or np.nan_to_num(values).any():
            title, unit = units[metric].after(metric.title), units[metric].size
            spreads = [run.noise.get(metric.key) if len(runs) > 1 else None for run in runs]
            cells = zip(values, spreads, strict=True)
            rows.append([title, *(_with_noise(value, spread, unit) for value, spread in cells)])
    page.table(rows, ["", *(run.name for run in runs)] if len(runs) > 1 else ())


def _with_noise(value: float, spread: dict[str, float] | None, unit: float) -> str:
    if spread is None:
        return number(value / unit)
    low, high = (number(spread[end] / unit) for end in ("low", "high"))
    return f"{number(value / unit)} (noise: {low} to {high})"


def bars_of_runs(runs: Sequence[RunResults]) -> Figure:
    rows = [
        (at, metric.key, run.summary.get(metric.key, np.nan), 0)
        for at, run in enumerate(runs[:_MOST_BARS])
        for metric in (*HEADLINES, *RESOURCE_METRICS)
    ]
    means = pd.DataFrame(rows, columns=["case", "metric", "mean", "margin"])
    return _bars(means, [run.name for run in runs[:_MOST_BARS]])


def _metrics_in(means: pd.DataFrame) -> list[Metric]:
    stated = set(means["metric"][means["mean"].notna()])
    others = (LONGEST_WAIT, *RESOURCE_METRICS)
    return [*HEADLINES, *(metric for metric in others if metric.key in stated)]


def _panels(figure: Figure, count: int, columns: int, **sharing: Any) -> Any:
    panels = figure.subplots(math.ceil(count / columns), columns, **sharing).ravel()
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _bars(means: pd.DataFrame, names: Sequence[str]) -> Figure:
    metrics = _metrics_in(means)
    figure = new_figure((1 + 0.3 * len(names)) * math.ceil(len(metrics) / len(HEADLINES)))
    panels = _panels(figure, len(metrics), len(HEADLINES), sharey=True)
    units = units_of({m: means["mean"][means["metric"] == m.key] for m in metrics})
    for axes, metric in zip(panels, metrics, strict=True):
        rows = means[means["metric"] == metric.key]
        title, unit = units[metric].after(metric.title), units[metric].size
        colours = [f"C{case}" for case in rows["case"]]
        axes.barh(rows["case"], rows["mean"] / unit, xerr=rows["margin"] / unit, color=colours)
        axes.set_xlabel(title, fontsize="small")
    panels[0].set_yticks(range(len(names)), [label(name) for name in names])
    panels[0].invert_yaxis()
    return figure


def add_sweep(page: Page, folder: Path, prefix: str) -> None:
    check_whole(folder)
    table = read_table(folder / "table.csv", _MEANS, may_be_empty=True, keep_others=True)
    factors = [name for name in table.columns if name not in [column.name for column in _MEANS]]
    table[factors] = table[factors].map(text_of)
    table["margin"] = ((table["ci_high"] - table["ci_low"]) / 2).clip(0)
    table = table[table["metric"].isin([metric.key for metric in _metrics_in(table)])]
    if (folder / "runs.csv").exists():
        _add_failures(page, folder / "runs.csv")
    if table.empty:
        return
    varied = [name for name in factors if table[name].nunique() > 1]
    figures = list(zip(range(_MOST_FIGURES), _sweep_figures(table, varied), strict=False))
    for _, (title, figure) in figures:
        page.figure(prefix + title, "Means over the seeds, with 95% confidence intervals.", figure)
    if len(figures) == _MOST_FIGURES:
        page.text(f"No more than {_MOST_FIGURES} cases are drawn; table.csv has all.")
    page.heading(prefix + "Table")
    _add_table(page, table, varied or factors)


def _add_failures(page: Page, path: Path) -> None:
    runs = read_table(path, (Column("status", "text"), Column("error", "text", required=False)))
    failed = runs[runs["status"] == "failed"]
    left_out = f" {len(failed):,} have failed, and are in no mean." if len(failed) else ""
    page.text(f"{len(runs):,} runs.{left_out}", lead=True)
    if len(failed) and "error" in failed:
        errors = failed["error"].value_counts().head(10)
        page.table(((text_of(error), count) for error, count in errors.items()), ["Error", "Runs"])


def _groups(table: pd.DataFrame, factors: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    if not factors:
        yield "", table
        return
    for cells, rows in table.groupby(list(factors), sort=False):
        words = (
            cell if name in ("workload", "machine", "policy") else f"{name}={cell}"
            for name, cell in zip(factors, map(str, cells), strict=True)
            if cell
        )
        yield ", ".join(words).replace("policy_", ""), rows


def _sweep_figures(table: pd.DataFrame, varied: list[str]) -> Iterator[tuple[str, Figure]]:
    """Policies are the lines or the bars, a number is the axis, and the rest makes figures."""
    numeric = [name for name in varied if pd.to_numeric(table[name], "coerce").notna().all()]
    across = max(numeric, key=lambda name: table[name].nunique(), default=None)
    rest = [name for name in varied if name != across]
    compared = [name for name in rest if name.startswith("policy")] or rest[-1:]
    for title, rows in _groups(table, [name for name in rest if name not in compared]):
        cases = list(_groups(rows, compared))
        step = _MOST_LINES if across else _MOST_BARS
        for first in range(0, len(cases), step):
            names, parts = zip(*cases[first : first + step], strict=True)
            means = pd.concat(part.assign(case=at) for at, part in enumerate(parts))
            figure = _lines(means, names, across) if across else _bars(means, names)
            yield title or "Comparison", figure


def _lines(means: pd.DataFrame, names: Sequence[str], across: str) -> Figure:
    metrics = _metrics_in(means)
    figure = new_figure(1.3 + 2.6 * math.ceil(len(metrics) / 2))
    x_title, x_unit = ("memory (GiB)", 2**30) if across == "memory" else (label(across), 1)
    means = means.assign(x=pd.to_numeric(means[across]) / x_unit).sort_values("x")
    panels = _panels(figure, len(metrics), 2, sharex=True)
    lines: dict[Any, Any] = {}
    for axes, metric in zip(panels, metrics, strict=True):
        rows = means[means["metric"] == metric.key]
        title, unit = metric.scale(rows["mean"])
        for case, part in rows.groupby("case"):
            x, y, margin = part["x"], part["mean"] / unit, part["margin"] / unit
            style = {"marker": "o", "markersize": 4, "capsize": 3, "elinewidth": 0.8}
            lines[case] = axes.errorbar(x, y, margin, color=f"C{case}", **style)
        axes.set(ylabel=title, ylim=0)
        axes.grid(alpha=0.3)
    for axes in panels[-2:]:
        axes.set_xlabel(x_title)
        axes.tick_params(labelbottom=True)
    add_legend(figure, list(lines.values()), [names[case] for case in lines])
    return figure


def _add_table(page: Page, table: pd.DataFrame, factors: list[str]) -> None:
    scales = {m.key: m.scale(table["mean"][table["metric"] == m.key]) for m in _metrics_in(table)}
    rows = []
    for _, (_, case) in zip(range(_MOST_ROWS), _groups(table, factors), strict=False):
        cells = {}
        for metric, mean, margin in case[["metric", "mean", "margin"]].to_numpy():
            unit = scales[metric][1]
            rounded = float(f"{margin / unit:.2g}")
            cells[metric] = number(mean / unit) + (f" ± {number(rounded)}" if margin >= 0 else "")
        first = case.iloc[0]
        rows.append([*first[factors], int(first["runs"]), *(cells.get(key, "") for key in scales)])
    page.table(rows, [*factors, "Seeds", *(title for title, _ in scales.values())])
    if len(rows) == _MOST_ROWS:
        page.text(f"No more than {_MOST_ROWS} rows are shown; table.csv has all.")
