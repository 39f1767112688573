"""The headline figures of runs, side by side."""

from collections.abc import Sequence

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
    RESOURCE_METRICS,
    number,
    units_of,
)
from batchloop.lab.sweep.metrics import main_metrics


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
    runs = runs[:MOST_BARS]
    keys = main_metrics(run.summary for run in runs)
    rows = [
        (at, key, run.summary.get(key, np.nan), np.nan)
        for at, run in enumerate(runs)
        for key in keys
    ]
    means = pd.DataFrame(rows, columns=["case", "metric", "mean", "margin"])
    units = units_of({METRIC_OF_KEY[key]: means["mean"][means["metric"] == key] for key in keys})
    return bars(means, [run.name for run in runs], units)
