"""How far to trust a run: the error of its waits against recorded ones, and its own noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from batchloop.lab.page import Page, new_figure
from batchloop.lab.report import curves
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import (
    HEADLINES,
    Metric,
    aligned,
    label,
    number,
    span,
    time_unit,
    units_of,
)

_Row = dict[str, Any]
_GAPS = {
    "mean": "Of the mean",
    "distribution": "Of the distribution",
    "by_period": "Over time",
    "by_partition": "By partition",
    "by_qos": "By QOS",
    "by_size": "By size",
    "by_job": "Job by job",
}
_GROUPS = {"by_partition": "Partition", "by_qos": "QOS", "by_size": "Size"}
_WAIT_KEYS = ("recorded", "simulated", "low", "high")
_MOST_GROUPS_DRAWN = 10
_NOISE_NAME = "Perturbed runs"


def add_trust(page: Page, run: RunResults, prefix: str) -> None:
    if run.wait_error or run.noise:
        page.heading(prefix + "How far to trust it")
    if run.wait_error:
        _add_error(page, run.wait_error, run.noise)
    if run.noise:
        _add_noise(page, run)
    if figure := curves.recorded_waits(run):
        caption = "A job on the diagonal waits as long as it did on the real machine."
        page.figure(prefix + "Simulated and recorded waits", caption, figure)
    if len(periods := _rows(run, "by_period")) > 1:
        length = (run.wait_error or run.noise)["period_seconds"]
        caption = f"The mean wait of the jobs that were submitted in each {span(length)}."
        page.figure(prefix + "Waits over time", caption, _over_time(periods, length, run.origin))
    titles = _GROUPS | {"by_size": f"{run.unit}s"}
    if groups := {titles[key]: rows for key in _GROUPS if len(rows := _rows(run, key)) > 1}:
        caption = f"Mean waits. At most {_MOST_GROUPS_DRAWN} groups of a kind are drawn."
        page.figure(prefix + "Waits by group", caption, _by_group(groups))
        for title, rows in groups.items():
            _add_table(page, title, [_name_of(row) for row in rows], rows)
    if run.wait_error:
        rows = _rows(run, "percentiles")
        page.heading(prefix + "Percentiles of the wait")
        _add_table(page, "Percentile", [row["group"] for row in rows], rows)


def _rows(run: RunResults, key: str) -> list[_Row]:
    """Each group, with what the error and the noise say of it."""
    noise = {row["group"]: row for row in run.noise.get(key, ())}
    listed = (run.wait_error or run.noise).get(key, ())
    return [noise.get(row["group"], {}) | row for row in listed]


def _name_of(row: _Row) -> str:
    return "(all others)" if row["group"] is None else row["group"] or "(none)"


def _share(seconds: float, mean: float, sign: str = "") -> str:
    return f"{seconds / mean:{sign}.1%}" if mean > 0 else ""


def _add_error(page: Page, error: _Row, noise: _Row) -> None:
    recorded, simulated = error["recorded"], error["simulated"]
    off = f" ({_share(simulated - recorded, recorded, '+')})" if recorded > 0 else ""
    page.text(
        f"The {error['jobs']:,} jobs with a recorded wait have waited {span(recorded)} on average "
        f"on the real machine, and {span(simulated)} here{off}.",
        lead=True,
    )
    if error["jobs_not_run"]:
        page.text(f"Left out: {error['jobs_not_run']:,} that ran only on the real machine.")
    page.text(
        "Each error is a mean gap between simulated and recorded waits, also given as a part of "
        "the recorded mean. "
        + (
            "The noise is the same gap between two runs with perturbed timing. Even a perfect twin "
            "would have an error of about that size or more."
            if noise
            else "The noise was not measured: batchloop run --noise 5 adds five runs with "
            "perturbed timing, which show how much of the error is chance."
        )
    )

    sides = {"Error": error["gaps"]} | ({"Noise": noise["gaps"]} if noise else {})
    name, unit = time_unit(max(gap for gaps in sides.values() for gap in gaps.values()))

    def cells(gaps: _Row, key: str) -> list[str]:
        if key not in gaps:
            return ["", ""]
        return [f"{number(gaps[key] / unit)} {name}", _share(gaps[key], recorded)]

    page.table(
        (
            [title, *(cell for gaps in sides.values() for cell in cells(gaps, key))]
            for key, title in _GAPS.items()
            if key in error["gaps"]
        ),
        ["", *(title for side in sides for title in (side, ""))],
    )


def _add_noise(page: Page, run: RunResults) -> None:
    page.text(
        f"In {run.noise['runs']} more runs, each submission was delayed by up to "
        f"{span(run.noise['jitter_seconds'])}. A change that stays within these ranges may be "
        "chance."
    )
    table = {
        metric: [
            run.summary[metric.key],
            *(run.noise[metric.key][k] for k in ("low", "mean", "high")),
        ]
        for metric in (Metric("makespan", "Makespan", "time"), *HEADLINES)
    }
    rows = [
        [unit.after(metric.title), *(number(value / unit.size) for value in table[metric])]
        for metric, unit in units_of(table).items()
    ]
    page.table(rows, ["", "This run", "Lowest", "Mean", "Highest"])


def _add_table(page: Page, title: str, names: Sequence[str], rows: Sequence[_Row]) -> None:
    seconds = [row.get(key, np.nan) for row in rows for key in _WAIT_KEYS]
    wait = Metric("", "", "delay")
    unit = units_of({wait: seconds})[wait]
    cells = np.reshape(aligned(np.divide(seconds, unit.size)), (len(rows), -1))
    recorded, simulated, low, high = cells.T.tolist()
    columns = {}
    if "jobs" in rows[0]:
        columns["Jobs"] = [number(row["jobs"]) for row in rows]
    if "recorded" in rows[0]:
        columns[unit.after("Recorded")] = recorded
        columns[unit.after("Simulated")] = simulated
        columns["Error"] = [
            _share(row["simulated"] - row["recorded"], row["recorded"], "+") for row in rows
        ]
    if any("low" in row for row in rows):
        ranges = zip(low, high, strict=True)
        columns[unit.after(_NOISE_NAME)] = [" to ".join(ends) if ends[0] else "" for ends in ranges]
    page.table(zip(names, *columns.values(), strict=True), [title, *columns])


def _series(rows: Sequence[_Row]) -> tuple[str, dict[str, Any]]:
    """The unit, and in it the rows' waits by their keys. A row that lacks one has NaN."""
    keys = [key for key in _WAIT_KEYS if any(key in r for r in rows)]
    waits = {key: np.array([row.get(key, np.nan) for row in rows], float) for key in keys}
    name, unit = time_unit(np.nanmax(list(waits.values())))
    return f"Mean wait ({name})", {key: values / unit for key, values in waits.items()}


def _over_time(rows: Sequence[_Row], length: float, origin: float) -> Figure:
    first = min(row["group"] for row in rows)
    by_place = {round((row["group"] - first) / length): row for row in rows}
    title, waits = _series([by_place.get(at, {}) for at in range(max(by_place) + 1)])
    edges = first - origin + length * np.arange(max(by_place) + 2)
    figure = new_figure(3.4)
    axes = figure.subplots()
    edges /= curves.time_axis(axes, max(0, edges[0]), edges[-1])
    for key, colour in (("recorded", "C0"), ("simulated", "C1")):
        if key in waits:
            axes.stairs(
                waits[key], edges, baseline=None, color=colour, zorder=3, label=key.capitalize()
            )
    if "low" in waits:
        style: _Row = {"color": "C1", "edgecolor": "C1", "alpha": 0.3, "label": _NOISE_NAME}
        heights = waits["high"] - waits["low"]
        axes.bar(edges[:-1], heights, np.diff(edges), waits["low"], align="edge", **style)
    axes.use_sticky_edges = False
    axes.autoscale_view(scalex=False)
    axes.set(ylabel=title, ylim=0)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _by_group(groups: dict[str, list[_Row]]) -> Figure:
    drawn = {title: rows[:_MOST_GROUPS_DRAWN] for title, rows in groups.items()}
    figure = new_figure(1.5 + 0.4 * max(map(len, drawn.values())))
    panels = figure.subplots(1, len(drawn), squeeze=False)[0]
    for axes, (kind, rows) in zip(panels, drawn.items(), strict=True):
        title, waits = _series(rows)
        places = np.arange(len(rows))
        shift = 0.2 if "recorded" in waits else 0
        if "recorded" in waits:
            axes.barh(places - shift, waits["recorded"], 0.4, label="Recorded")
            axes.barh(places + shift, waits["simulated"], 0.4, label="Simulated")
        if "low" in waits:
            middle, half = (waits["high"] + waits["low"]) / 2, (waits["high"] - waits["low"]) / 2
            style = {"fmt": "none", "color": "black", "capsize": 3, "label": _NOISE_NAME}
            axes.errorbar(middle, places + shift, xerr=half, **style)
        axes.set_yticks(places, [label(_name_of(row), 20) for row in rows])
        axes.set(title=kind, xlabel=title, xlim=0, ylim=(len(rows) - 0.5, -0.5))
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return figure
