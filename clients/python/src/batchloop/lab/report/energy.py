"""A run's energy as a site pays for it: the draw beside the carbon, the price and the cap."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from batchloop.lab.page import Page, new_figure
from batchloop.lab.report.curves import mark_window, mean_levels, time_axis
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import about, label, percent, rounded

_BINS = 400
_JOULES_IN_KWH = 3.6e6


def energy_findings(run: RunResults) -> Iterator[str]:
    figures = run.summary
    if not (joules := figures.get("energy_joules")):
        return
    used = f"Over the whole run, the nodes used {rounded(joules / _JOULES_IN_KWH)} kWh"
    used += f", {percent(figures['idle_energy_joules'] / joules)} of it while idle"
    if site := figures.get("facility_energy_joules"):
        used += f"; with cooling, the site used {rounded(site / _JOULES_IN_KWH)} kWh"
    effects = []
    if (grams := figures.get("carbon_grams")) is not None:
        effects.append(f"emitted {rounded(grams / 1000)} kg of CO₂")
    if (cost := figures.get("energy_cost")) is not None:
        effects.append(f"cost {rounded(cost)} {run.made.get('currency', '')}".rstrip())
    yield f"{used}. That {' and '.join(effects)}." if effects else f"{used}."
    if outside := figures.get("seconds_past_series"):
        yield f"A time series misses {about(outside)} of the run, so it gives no total."
    if (over := figures.get("seconds_over_power_cap")) is not None:
        most = EngFormatter("W", places=1)(figures["watts_over_power_cap"])
        passed = f"was above the power cap for {about(over)}, by up to {most}"
        yield f"The draw {passed if over else 'always kept within the power cap'}."


def add_grid(page: Page, run: RunResults, prefix: str) -> None:
    if run.grid is None or run.grid.empty or not run.summary.get("energy_joules"):
        return
    caption = "The draw of the nodes, without cooling. Each of 400 steps is a mean."
    if not _has_samples(run):
        caption += (
            " The draw is an estimate, for which each job's energy is spread evenly over its run; "
            "batchloop run --sample-every records the true one."
        )
    page.figure(prefix + "Power and the grid", caption, figure_of(run))


def _has_samples(run: RunResults) -> bool:
    return run.usage is not None and "watts" in run.usage and bool(run.usage["watts"].any())


def _mean_of_steps(edges: Any, times: Any, values: Any) -> Any:
    """NaN in a bin with any time that has no value."""
    ends, known = np.append(times[1:], np.inf), np.isfinite(values)
    least = values[known].min(initial=0)  # since levels are never negative, and prices may be
    means = least + mean_levels(edges, times, ends, np.where(known, values - least, 0))
    return np.where(mean_levels(edges, times, ends, known) > 1 - 1e-6, means, np.nan)


def _draw(run: RunResults, edges: Any) -> Any:
    if run.usage is not None and _has_samples(run):
        return _mean_of_steps(edges, *run.usage[["time", "watts"]].to_numpy(float).T)
    watts = np.zeros(len(edges) - 1)
    if (jobs := run.spread_over_periods("consumed_energy")) is not None:
        watts = mean_levels(edges, jobs["start"], jobs["end"], jobs["rate"])
    held = mean_levels(edges, run.periods["start"], run.periods["end"], run.periods["held"])
    asleep = run.offline[run.offline["state"] != "drained"]
    gone = mean_levels(edges, asleep["start"], asleep["end"], asleep["high"] - asleep["low"])
    # The rest of the energy goes to the nodes that are on and idle.
    idle = (run.nodes - held - gone).clip(1e-6)
    rest = max(0, run.summary["energy_joules"] / run.end - watts.mean())
    return watts + rest * idle / idle.mean()


def figure_of(run: RunResults) -> Figure:
    assert run.grid is not None
    edges = np.linspace(0, run.end, _BINS + 1)
    series = {
        name: _mean_of_steps(edges, *run.grid[["time", name]].to_numpy(float).T)
        for name in run.grid.columns.drop("time")
        if run.grid[name].notna().any()
    }
    currency = label(run.made.get("currency", ""), 10)
    panels = {
        "grams_per_kwh": ("Carbon (g/kWh)", "C2", 1),
        "price_per_kwh": (f"Price ({currency}/MWh)" if currency else "Price per MWh", "C4", 1000),
    }
    shown = [name for name in panels if name in series]
    figure = new_figure(2.6 + 1.6 * len(shown))
    rows = figure.subplots(1 + len(shown), sharex=True, squeeze=False)[:, 0]
    unit = time_axis(rows[-1], 0, run.end)
    rows[0].stairs(_draw(run, edges), edges / unit, fill=True, label="Draw")
    if (cap := series.get("power_cap_watts")) is not None:
        rows[0].stairs(cap, edges / unit, baseline=None, color="C3", linewidth=1.5, label="Cap")
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
    rows[0].set(ylabel="Power", ylim=0)
    rows[0].yaxis.set_major_formatter(EngFormatter("W"))
    for axes, name in zip(rows[1:], shown, strict=True):
        title, color, factor = panels[name]
        axes.stairs(series[name] * factor, edges / unit, baseline=None, color=color)
        axes.set(ylabel=title, ylim=min(0, axes.get_ylim()[0]))
    mark_window(rows, [run], unit)
    return figure
