"""The headline figures of runs, side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from batchloop.lab.page import Page
from batchloop.lab.report.mean_figures import MOST_BARS, bars
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import (
    HEADLINES,
    METRIC_OF_KEY,
    METRICS,
    Metric,
    number,
    units_of,
)
from batchloop.lab.sweep.metrics import SUSPENDED, UTILIZATIONS, currencies_in, main_metrics

_ALWAYS_SHOWN = (*HEADLINES, METRIC_OF_KEY["p95_waiting_time"])


def add_summaries(page: Page, runs: Sequence[RunResults]) -> None:
    # A summary's "nodes" are cores where those are allocated.
    summaries = [run.summary | {"nodes": np.nan, f"{run.unit.lower()}s": run.nodes} for run in runs]
    in_window = any(run.window for run in runs)
    table = {
        metric: [one.get(metric.key, np.nan) for one in summaries]
        for metric in _metrics_to_show(summaries, in_window)
    }
    units = units_of(table, currencies_in(run.made for run in runs))
    rows = []
    for metric, values in table.items():
        title = metric.title
        if in_window and metric.key in UTILIZATIONS:
            title += " over the whole run"
        title, unit = units[metric].after(title), units[metric].size
        spreads = [run.noise.get(metric.key) if len(runs) > 1 else None for run in runs]
        cells = zip(values, spreads, strict=True)
        rows.append([title, *(_with_noise(value, spread, unit) for value, spread in cells)])
    page.table(rows, ["", *(run.name for run in runs)] if len(runs) > 1 else ())


def _metrics_to_show(summaries: Sequence[dict[str, Any]], in_window: bool) -> Iterator[Metric]:
    """Those that a run has, unless they are 0 or say the same as another."""

    def values(key: str) -> Any:
        return np.array([one.get(key, np.nan) for one in summaries], float)

    for metric in METRICS:
        key = metric.key.removeprefix("window_")
        if key in UTILIZATIONS:
            leads = (key != metric.key) == in_window
            held = values(metric.key.removesuffix(key) + "utilization")
            repeats = key != "utilization" and np.allclose(values(metric.key), held, atol=5e-5)
            is_shown = (leads or metric.key == "utilization") and not repeats
        else:
            is_shown = metric in _ALWAYS_SHOWN or bool(np.nan_to_num(values(key)).any())
        if is_shown and np.isfinite(values(metric.key)).any():
            yield metric


def _with_noise(value: float, spread: dict[str, float] | None, unit: float) -> str:
    if spread is None:
        return number(value / unit)
    low, high = (number(spread[end] / unit) for end in ("low", "high"))
    return f"{number(value / unit)} (noise: {low} to {high})"


def bars_of_runs(runs: Sequence[RunResults]) -> Figure:
    runs = runs[:MOST_BARS]
    keys = main_metrics(run.made | run.summary for run in runs)
    rows = [
        (at, key, run.summary.get(key, 0 if key == SUSPENDED else np.nan), np.nan)
        for at, run in enumerate(runs)
        for key in keys
    ]
    means = pd.DataFrame(rows, columns=["case", "metric", "mean", "margin"])
    values = {METRIC_OF_KEY[key]: means["mean"][means["metric"] == key] for key in keys}
    units = units_of(values, currencies_in(run.made for run in runs))
    return bars(means, [run.name for run in runs], units)
