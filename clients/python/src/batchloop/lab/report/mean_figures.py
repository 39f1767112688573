"""The means of runs, or of a sweep's cases, side by side.

`means` has the columns case (a place in the list of names), metric, mean and margin.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from batchloop.lab.page import new_figure
from batchloop.lab.report.curves import add_legend
from batchloop.lab.report.panels import case_panels, grid_of, wrapped
from batchloop.lab.report.sweep_folder import SweepResults, factor_title
from batchloop.lab.report.units import Metric, Unit, label, time_unit
from batchloop.v1.options import FORMS

MOST_BARS = 30
_MOST_LINES = 10


def figures_of_means(sweep: SweepResults) -> Iterator[Figure]:
    """Curves over a numeric factor, or else bars. If they need several figures, the axes agree."""
    numeric = [
        factor
        for factor in sweep.varied
        if len(cells := [cell for cell in sweep.levels[factor] if cell]) > 2
        and pd.to_numeric(pd.Series(cells), "coerce").notna().all()
    ]
    if across := max(numeric, key=lambda factor: len(sweep.levels[factor]), default=None):
        others = [factor for factor in sweep.varied if factor != across]
        curves = [sweep.name_of(case, others) for case in sweep.cases]
        if len(names := [*dict.fromkeys(curves)]) <= _MOST_LINES:
            means = sweep.means.assign(
                x=[float(sweep.cases[case][across] or "nan") for case in sweep.means["case"]],
                case=[names.index(curves[case]) for case in sweep.means["case"]],
            )
            yield _curves(means, names, sweep.units, across)
            return
    names = [sweep.name_of(case) for case in sweep.cases]
    for first in range(0, len(names), MOST_BARS):
        yield bars(sweep.means, names, sweep.units, first, "#7aa6d1")


def bars(
    means: pd.DataFrame,
    names: Sequence[str],
    units: Mapping[Metric, Unit],
    first: int = 0,
    colour: str | None = None,
) -> Figure:
    """Of the cases from `first` on. Without a `colour`, each has that of its curves elsewhere."""
    shown = names[first : first + MOST_BARS]
    figure, panels = case_panels(shown, len(units))
    for axes, (metric, unit) in zip(panels, units.items(), strict=True):
        rows = means[means["metric"] == metric.key]
        # An unseen bar for the longest of all gives each figure the same axis.
        axes.barh(0, (rows["mean"] + rows["margin"].fillna(0)).max() / unit.size, color="none")
        rows = rows[rows["case"].between(first, first + len(shown) - 1)]
        axes.barh(
            rows["case"] - first,
            rows["mean"] / unit.size,
            xerr=rows["margin"] / unit.size,
            color=colour or [f"C{case}" for case in rows["case"]],
        )
        if not (means["mean"][means["metric"] == metric.key] < 0).any():
            axes.set_xlim(0)
        axes.set_title(wrapped(unit.after(metric.title)), fontsize="medium")
    return figure


def _curves(
    means: pd.DataFrame, names: Sequence[str], units: Mapping[Metric, Unit], across: str
) -> Figure:
    columns = 3 if len(units) > 4 else 2
    figure = new_figure(0.8 + 2.5 * math.ceil(len(units) / columns))
    x_unit = {
        "Size": Unit("GiB", 2**30),
        "Share": Unit("%", 0.01),
        "Time": Unit(*time_unit(means["x"].max())),
    }.get(FORMS.get(across, ""), Unit("nodes" if across == "machine" else "", 1))
    panels = grid_of(figure, len(units), columns)
    # Each curve lies a little to one side, or the intervals would hide each other.
    aside = np.linspace(-1, 1, len(names) + 2)[1:-1] * 0.02 * (means["x"].max() - means["x"].min())
    lines: dict[Any, Any] = {}
    for axes, (metric, unit) in zip(panels, units.items(), strict=True):
        for case, part in means[means["metric"] == metric.key].sort_values("x").groupby("case"):
            x = (part["x"] + aside[part["case"]]) / x_unit.size
            y, margin = part["mean"] / unit.size, part["margin"] / unit.size
            if x.isna().all():  # The factor does not apply to this case.
                lines[case] = axes.axhline(y.iloc[0], color=f"C{case}", linestyle="--")
                ends = [y.iloc[0] + side * margin.fillna(0).iloc[0] for side in (-1, 1)]
                axes.axhspan(*ends, color=f"C{case}", alpha=0.15, linewidth=0)
                continue
            style = {"marker": "o", "markersize": 4, "capsize": 3, "elinewidth": 0.8}
            lines[case] = axes.errorbar(x, y, margin, color=f"C{case}", **style)
        axes.set_title(unit.after(metric.title), fontsize="medium")
        axes.set_xlabel(x_unit.after(label(factor_title(across))), fontsize="small")
        # A price can be negative.
        axes.set_ylim(None if (means["mean"][means["metric"] == metric.key] < 0).any() else 0)
        axes.grid(alpha=0.3)
    add_legend(figure, list(lines.values()), [names[case] for case in lines])
    return figure
