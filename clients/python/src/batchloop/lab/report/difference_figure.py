"""Differences from a baseline: a row for each case, and a panel for each metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from batchloop.lab.report.changes import ChangeScale, change_scale, is_better
from batchloop.lab.report.panels import case_panels, wrapped
from batchloop.lab.report.units import Metric, Unit, label
from batchloop.lab.sweep.paired import Difference

_STYLES: dict[str, dict[str, Any]] = {
    "better": {"color": "#1f6fb4", "marker": "o"},
    "worse": {"color": "#d1500a", "marker": "s"},
    "changed": {"color": "#3b3b3b", "marker": "o"},
    "within the noise": {"color": "#8a8f98", "marker": "o", "markerfacecolor": "white"},
    "exactly the same": {"color": "#8a8f98", "marker": "s"},
    "no interval": {"color": "#3b3b3b", "marker": "x"},
}


@dataclass(frozen=True)
class Panel:
    metric: Metric
    differences: Sequence[Difference | None]  # one for each name
    title: str = ""  # by default the metric's
    unit: Unit | None = None  # where percent does not suit; by default one that fits


def difference_figure(
    names: Sequence[str], panels: Sequence[Panel], rows: slice = slice(None)
) -> Figure:
    """Draws `rows` on axes that suit all rows. The panels of one metric have the same axis."""
    figure, all_axes = case_panels(names[rows], len(panels), legend=True)
    kinds = set()
    for axes, panel in zip(all_axes, panels, strict=True):
        alike = [
            found
            for other in panels
            for found in other.differences
            if found and other.metric == panel.metric
        ]
        unit = panel.unit or panel.metric.unit(abs(found.difference) for found in alike)
        scale = change_scale(panel.metric, unit, alike)
        axes.axvline(0, color="#3b3b3b", linewidth=0.8)
        for row, found in enumerate(panel.differences[rows]):
            if found:
                kinds.add(kind := _kind_of(panel.metric, found))
                change = scale.of(found)
                if change.interval:
                    axes.plot(change.interval, [row, row], color=_STYLES[kind]["color"])
                axes.plot(change.value, row, markersize=5, **_STYLES[kind])
        axes.set_xlim(_limits(scale, alike))
        axes.set_title(wrapped(label(panel.title or panel.metric.title)), fontsize="medium")
        axes.set_xlabel(scale.unit.after("Change"), fontsize="small")
    shown = [kind for kind in _STYLES if kind in kinds]
    handles = [Line2D([], [], linestyle="", **_STYLES[kind]) for kind in shown]
    figure.legend(handles, shown, loc="outside upper center", ncols=len(_STYLES), frameon=False)
    return figure


def _kind_of(metric: Metric, found: Difference) -> str:
    if not found.is_finding:
        return "exactly the same" if found.verdict == "same" else found.verdict
    words = {True: "better", False: "worse", None: "changed"}
    return words[is_better(metric, found)]


def _limits(scale: ChangeScale, differences: Sequence[Difference]) -> tuple[float, float]:
    changes = [scale.of(found) for found in differences]
    ends = [0, *(end for change in changes for end in change.interval or [change.value])]
    margin = 0.08 * (max(ends) - min(ends)) or 1
    return min(ends) - margin, max(ends) + margin
