"""Figures with a panel for each metric."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from batchloop.lab.page import new_figure
from batchloop.lab.report.units import label

_MOST_COLUMNS = 4
_LONGEST_NAME = 90
_NAME_WIDTH = 48


def grid_of(figure: Figure, count: int, columns: int, **sharing: Any) -> Any:
    panels = figure.subplots(math.ceil(count / columns), columns, squeeze=False, **sharing).ravel()
    figure.set_layout_engine("constrained", hspace=0.08)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def case_panels(names: Sequence[str], count: int, legend: bool = False) -> tuple[Figure, Any]:
    """In each of `count` panels, the case with `names[n]` lies at the height n, from the top."""
    lines = math.ceil(count / _MOST_COLUMNS)
    labels = [textwrap.fill(label(name, _LONGEST_NAME), _NAME_WIDTH) for name in names]
    row_height = 0.36 if any("\n" in text for text in labels) else 0.24
    figure = new_figure((1.15 + row_height * len(names)) * lines + 0.3 * legend)
    panels = grid_of(figure, count, math.ceil(count / lines), sharey=True)
    panels[0].set_yticks(range(len(names)), labels)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    for axes in panels:
        axes.tick_params(labelsize="small")
        axes.locator_params("x", nbins=4)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, panels


def wrapped(title: str) -> str:
    """To the width of a panel."""
    return textwrap.fill(title, 20)
