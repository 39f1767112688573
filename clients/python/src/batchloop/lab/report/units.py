"""How figures and tables name and scale what they show."""

import math
import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

_TIME_UNITS = (("days", 86400), ("h", 3600), ("min", 60), ("s", 1))


def time_unit(seconds: float) -> tuple[str, float]:
    return next((unit for unit in _TIME_UNITS if seconds >= 3 * unit[1]), _TIME_UNITS[-1])


def number(value: float) -> str:
    if not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def span(seconds: float) -> str:
    name, size = time_unit(seconds)
    return f"{number(seconds / size)} {name}"


def rounded(value: float, digits: int = 3) -> str:
    """For a sentence, where more digits would only be in the way."""
    return (
        np.format_float_positional(value, digits, fractional=False, trim="-")
        if abs(value) < 1000
        else number(value)
    )


def about(seconds: float, digits: int = 2) -> str:
    """A time for a sentence."""
    name, size = time_unit(1.5 * seconds)  # so two hours are not in minutes
    value = seconds / size
    return f"{number(round(value)) if value >= 10**digits else rounded(value, digits)} {name}"


def percent(part: float) -> str:
    """Neither 0% nor 100% unless it is."""
    if 0 < part < 0.001 or 0.999 < part < 1 - 1e-9:
        return "under 0.1%" if part < 0.5 else "over 99.9%"
    return f"{part:.1%}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def listed(
    names: Sequence[str], most: int = 3, conjunction: str = "and", separator: str = ", "
) -> str:
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if len(names) < 2:
        return "".join(names)
    last_separator = " " if separator == ", " else separator
    return f"{separator.join(names[:-1])}{last_separator}{conjunction} {names[-1]}"


def all_listed(names: Sequence[str]) -> str:
    return listed(names, most=len(names))


def amount_of_bytes(count: float) -> str:
    names = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = min(int(math.log2(max(count, 1)) // 10), len(names) - 1)
    return f"{rounded(count / 1024**power)} {names[power]}"


def aligned(column: Iterable[float]) -> list[str]:
    """With equally many decimals, so that they can be compared at a glance."""
    values = list(column)
    sizes = [abs(value) for value in values if math.isfinite(value) and value]
    decimals = 0
    if any(size % 1 for size in sizes):
        # Two digits of the smallest, unless the largest would then have more than five.
        wanted = max(1 - _exponent(min(sizes)), 2 - _exponent(max(sizes)))
        decimals = max(0, min(wanted, 4 - _exponent(max(sizes)), 3 if max(sizes) < 1 else 2))

    def cell(value: float) -> str:
        if 0 < value < 0.5 * 10**-decimals:
            return f"< {10**-decimals:.{decimals}f}"
        return f"{value:,.{decimals}f}" if math.isfinite(value) else ""

    return [cell(value) for value in values]


def _exponent(size: float) -> int:
    return math.floor(math.log10(size))


def text_of(cell: object) -> str:
    """An empty cell of a table is NaN."""
    return cell if isinstance(cell, str) else ""


def printable(text: str, keeping: str = "") -> str:
    """With blanks in place of control characters."""
    return "".join(letter if letter.isprintable() or letter in keeping else " " for letter in text)


def label(text: str, most: int = 40) -> str:
    """For a figure, which has little room, and in SVG no place for control characters."""
    text = printable(text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


@dataclass(frozen=True)
class Unit:
    name: str  # empty for a plain number
    size: float

    def after(self, title: str) -> str:
        return f"{title} ({self.name})" if self.name else title


@dataclass(frozen=True)
class Metric:
    key: str
    title: str
    # A delay is a time of a job, which readers compare with its others.
    kind: Literal["count", "time", "delay", "share", "energy", "mass", "money"] = "count"

    def unit(self, values: Iterable[float]) -> Unit:
        """One that suits the values."""
        if self.kind in ("time", "delay"):
            return Unit(*time_unit(max(filter(math.isfinite, values), default=0)))
        fixed = {"share": Unit("%", 0.01), "energy": Unit("kWh", 3.6e6), "mass": Unit("kg", 1000)}
        return fixed.get(self.kind, Unit("", 1))

    def scale(self, values: Iterable[float]) -> tuple[str, float]:
        """Its title with a unit that suits the values, and the size of that unit."""
        unit = self.unit(values)
        return unit.after(self.title), unit.size


def units_of(
    values: Mapping[Metric, Collection[float]], currencies: Iterable[str] = ()
) -> dict[Metric, Unit]:
    """For metrics that stand side by side. All delays get one unit, which suits the middle one."""
    delays = [
        value
        for metric in values
        for value in values[metric]
        if metric.kind == "delay" and 0 < value < math.inf
    ]
    # In days, the shorter ones would be hard to read.
    shared = Unit(*time_unit(min(3 * statistics.median(delays or [0]), 86400)))
    common = {"delay": shared, "money": Unit(" or ".join(currencies), 1)}
    return {metric: common.get(metric.kind) or metric.unit(values[metric]) for metric in values}


_MEAN_WAIT = Metric("mean_waiting_time", "Mean wait", "delay")
_MEAN_TURNAROUND = Metric("mean_turnaround_time", "Mean turnaround", "delay")
_MEAN_SLOWDOWN = Metric("mean_bounded_slowdown", "Mean bounded slowdown")
_UTILIZATION = Metric("utilization", "Utilization", "share")
HEADLINES = (_MEAN_WAIT, _MEAN_TURNAROUND, _MEAN_SLOWDOWN, _UTILIZATION)
LONGEST_WAIT = Metric("max_waiting_time", "Longest wait", "delay")
RESOURCE_METRICS = (
    Metric("core_utilization", "Cores in use", "share"),
    Metric("memory_utilization", "Memory in use", "share"),
    Metric("gpu_utilization", "GPUs in use", "share"),
)
METRICS = (
    *(Metric(key, key.capitalize()) for key in ("nodes", "cores", "jobs", "completed", "killed")),
    *(Metric(key, key.capitalize()) for key in ("failed", "rejected", "unfinished")),
    Metric("makespan", "Makespan", "time"),
    Metric("window_utilization", "Utilization in the window", "share"),
    Metric("window_useful_utilization", "Useful utilization in the window", "share"),
    *(Metric(f"window_{m.key}", f"{m.title} in the window", "share") for m in RESOURCE_METRICS),
    _UTILIZATION,
    Metric("useful_utilization", "Useful utilization", "share"),
    *RESOURCE_METRICS,
    _MEAN_WAIT,
    Metric("mean_recorded_waiting_time", "Mean recorded wait", "delay"),
    Metric("p95_waiting_time", "95th-percentile wait", "delay"),
    LONGEST_WAIT,
    _MEAN_TURNAROUND,
    _MEAN_SLOWDOWN,
    Metric("user_fairness", "Fairness between users"),
    Metric("reconfigurations", "Resizes"),
    Metric("resize_cost", "Fixed cost of a resize", "time"),
    Metric("resize_time", "Time lost to resizing", "time"),
    Metric("resize_share", "Held resources lost to resizing", "share"),
    Metric("requeues", "Requeues"),
    Metric("suspensions", "Suspensions"),
    Metric("mean_suspended_time", "Mean time suspended", "delay"),
    Metric("mean_communication_time", "Mean communication", "time"),
    Metric("mean_communication_slowdown", "Mean slowdown by the network"),
    Metric("global_link_utilization", "Use of global links", "share"),
    Metric("energy_joules", "Energy", "energy"),
    Metric("carbon_grams", "Carbon", "mass"),
    Metric("energy_cost", "Cost of energy", "money"),
)
METRIC_OF_KEY = {metric.key: metric for metric in METRICS}
