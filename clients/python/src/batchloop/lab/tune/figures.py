"""The figures of a tuning's report."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from batchloop.lab.page import new_figure
from batchloop.lab.report.changes import rounded
from batchloop.lab.report.difference_figure import Panel, difference_figure
from batchloop.lab.report.panels import case_panels, wrapped
from batchloop.lab.report.units import label
from batchloop.lab.tune.goals import by_window, metric_of
from batchloop.lab.tune.procedure import Result
from batchloop.lab.tune.search import pareto_front
from batchloop.lab.tune.study import TODAY

MOST_WINDOWS = 12
_TODAY_COLOR, _TUNED_COLOR, _OTHER_COLOR = "#3b3b3b", "#1f6fb4", "#a9bfd6"


def differences(result: Result, shown: Sequence[str]) -> Figure:
    names = [*result.cases][1:]
    panels = [
        Panel(metric_of(figure), [result.differences[name, figure] for name in names])
        for figure in shown
    ]
    return difference_figure(names, panels)


def window_by_window(result: Result) -> Figure:
    """The first aim, on one axis for all windows."""
    key = result.study.goals.aims[0].figure
    values = [by_window(key, case.held_out.windows) for case in result.cases.values()]
    unit = metric_of(key).unit(value for own in values for value in own.values())
    titles = result.study.held_out.names[:MOST_WINDOWS]
    figure, panels = case_panels([*result.cases], len(titles))
    colors = [_TODAY_COLOR if name == TODAY else _TUNED_COLOR for name in result.cases]
    largest = max((value for own in values for value in own.values()), default=0) / unit.size
    for at, axes in enumerate(panels):
        heights = [own.get(at, math.nan) / unit.size for own in values]
        bars = axes.barh(range(len(values)), heights, color=colors)
        axes.bar_label(
            bars,
            ["" if math.isnan(h) else rounded(round(h, 2)) for h in heights],
            padding=2,
            fontsize="small",
        )
        axes.set_xlim(0, 1.25 * largest or 1)
        axes.set_title(wrapped(titles[at]), fontsize="medium")
        axes.set_xlabel(unit.after(label(metric_of(key).title, 30)), fontsize="small")
    return figure


def trials(result: Result) -> Figure:
    """The first two aims against each other, or the only one by trial."""
    aims = result.study.goals.aims
    done = [trial for trial in result.trials if not trial.error]
    figure = new_figure(4.2)
    places: list[dict[int, float]] = []
    titles = []
    for at, aim in enumerate(aims[:2]):
        title, unit = metric_of(aim.figure).scale(trial.aims[at] for trial in done)
        places.append({trial.number: trial.aims[at] / unit for trial in done})
        titles.append(label(title, 60))
    if len(aims) == 1:
        places.insert(0, {trial.number: trial.number for trial in done})
        titles.insert(0, "Trial")
    front = pareto_front(result.trials, aims) if len(aims) > 1 else []
    kinds: list[tuple[str, Any, dict[str, Any]]] = [
        (
            "breaks a constraint",
            [t for t in done if not t.is_allowed],
            {"marker": "x", "color": "#b9bdc4", "s": 20},
        ),
        (
            "keeps the constraints",
            [t for t in done if t.is_allowed],
            {"color": _OTHER_COLOR, "s": 20},
        ),
        ("Pareto front", front, {"color": _TUNED_COLOR}),
        ("winner", [result.winner], {"marker": "*", "color": "#d1500a", "s": 220}),
        (TODAY, done[:1], {"marker": "D", "color": _TODAY_COLOR, "s": 50}),
    ]
    # Bad trials can be so far off that today and the front become one dot.
    panels = figure.subplots(1, 2 if front and front != done[:1] else 1, squeeze=False)[0]
    for axes in panels:
        for name, some, style in kinds:
            if some:
                x, y = ([place[trial.number] for trial in some] for place in places)
                axes.scatter(x, y, label=name if axes is panels[0] else None, **style)
        axes.set(xlabel=titles[0], ylabel=titles[1])
        axes.ticklabel_format(useOffset=False)
        axes.locator_params("x", nbins=5)
        axes.grid(alpha=0.25)
    for axes in panels[1:]:
        x_range, y_range = (
            _around([place[t.number] for t in (done[0], *front)]) for place in places
        )
        axes.set(xlim=x_range, ylim=y_range, title="Close-up")
        panels[0].set_title("All trials")
    figure.legend(loc="outside upper center", ncols=len(kinds), frameon=False)
    return figure


def _around(values: Sequence[float]) -> tuple[float, float]:
    margin = 0.3 * (max(values) - min(values)) or 0.01 * abs(values[0]) or 1
    return min(values) - margin, max(values) + margin
