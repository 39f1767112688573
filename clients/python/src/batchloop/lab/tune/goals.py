"""What a search aims for, and the limits that it must keep."""

import dataclasses
import difflib
import math
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.report.changes import MINUS, rounded
from batchloop.lab.report.units import METRIC_OF_KEY, Metric, Unit, units_of
from batchloop.lab.tune.job_figures import KILLED_EARLY, LONGEST_DELAY, OUTSIDE_WAIT
from batchloop.quantities import parse_duration, parse_factor, parse_share

# The figures of one run, by names such as "mean_waiting_time of partition gpu".
Figures = Mapping[str, float]
_FIGURE = re.compile(r"(\w+)(?:\s+of\s+(partition|account|qos|size|kind)\s+(\S.*))?", re.I)
_AIM = re.compile(r"(?:(min|max)imi[sz]e\s+)?(.*)", re.I | re.S)
_CONSTRAINT = re.compile(r"(.*)(<=|>=|≤|≥)(.*)", re.S)
_RELATIVE = re.compile(r"(?:(.+?)\s*(?:of|\*)\s*)?today\s*(?:([+-])(.+))?", re.I)
_MORE_IS_BETTER = ("utilization", "fairness", "completed")
# A setting could better a mean by losing jobs, or by submitting some of its own.
COUNTS = ("rejected", "killed", KILLED_EARLY, "failed", "unfinished", "jobs")
# Sums of the same numbers in another order differ by less than this part.
_ROUNDING = 1e-9
_OWN_TITLES = {
    LONGEST_DELAY: "Longest time that any job is kept from running",
    OUTSIDE_WAIT: "Mean wait of the jobs around the window",
}
# A study that allows longer waits allows them to the jobs that these guards watch, too.
RELAXED_BY = {LONGEST_DELAY: "max_waiting_time", OUTSIDE_WAIT: "mean_waiting_time"}


def metric_of(figure: str) -> Metric:
    key, of, group = figure.partition(" of ")
    if key in _OWN_TITLES:
        return Metric(figure, _OWN_TITLES[key], "delay")
    group = re.sub("^qos ", "QOS ", group)
    known = METRIC_OF_KEY.get(key, Metric(key, key, "delay" if key.endswith("_time") else "count"))
    return Metric(figure, known.title + of + group, known.kind)


def shared_units(values: Iterable[tuple[str, float]]) -> dict[str, Unit]:
    """By figure, for values that stand in one sentence or table. All delays get the same."""
    sizes: dict[Metric, list[float]] = {}
    for figure, value in values:
        sizes.setdefault(metric_of(figure), []).append(abs(value))
    return {metric.key: unit for metric, unit in units_of(sizes).items()}


def in_one_unit(figure: str, *values: float) -> list[str]:
    unit = shared_units((figure, value) for value in values)[figure]
    return [in_words(figure, value, unit) for value in values]


def in_words(figure: str, value: float, unit: Unit | None = None) -> str:
    """The value with its unit. The cells of a table share one; otherwise it suits the value."""
    if math.isnan(value):
        return "none"
    unit = unit or metric_of(figure).unit([abs(value)])
    digits = MINUS * (value < 0) + rounded(round(abs(value) / unit.size, 4))
    return f"{digits} {unit.name}".strip().replace(" %", "%")


def by_window(figure: str, windows: Sequence[Figures]) -> dict[int, float]:
    """A window without jobs of a group has no figure for it."""
    return {at: figures[figure] for at, figures in enumerate(windows) if figure in figures}


@dataclass(frozen=True)
class Aim:
    figure: str
    maximize: bool

    def value(self, windows: Sequence[Figures]) -> float:
        return statistics.fmean(by_window(self.figure, windows).values())

    def gain(self, today: float, value: float) -> float:
        """Above 0 if `value` is the better one."""
        if math.isclose(today, value, rel_tol=_ROUNDING):
            return 0
        return value - today if self.maximize else today - value


@dataclass(frozen=True)
class Check:
    constraint: "Constraint"
    today: float
    value: float
    limit: float

    @property
    def excess(self) -> float:
        """Above 0 if the constraint is broken. As a part of the limit, so that several add up."""
        if math.isnan(self.value):
            return 1
        if math.isclose(self.value, self.limit, rel_tol=_ROUNDING):
            return 0
        beyond = self.value - self.limit if self.constraint.at_most else self.limit - self.value
        return beyond / (abs(self.limit) or 1)

    @property
    def holds(self) -> bool:
        return self.excess <= 0

    @property
    def is_as_good_as_today(self) -> bool:
        return dataclasses.replace(self, limit=self.today).holds

    @property
    def holds_today(self) -> bool:
        return dataclasses.replace(self, value=self.today).holds


@dataclass(frozen=True)
class Constraint:
    """Its limit is `factor` times today's figure, plus `amount`."""

    text: str
    figure: str
    at_most: bool
    factor: float
    amount: float = 0
    # True for those that every search has.
    is_guard: bool = False
    # The study's limits on a kindred figure. A guard allows what all of them would allow.
    relaxed_by: tuple["Constraint", ...] = ()

    def check(self, today: Sequence[Figures], case: Sequence[Figures]) -> Check | None:
        """None if today's runs do not have the figure."""
        before, after = by_window(self.figure, today), by_window(self.figure, case)
        if not before:
            return None
        pairs = [(value, after.get(at, math.nan)) for at, value in before.items()]
        if self.is_guard and self.figure in COUNTS:
            return max((self._check(*pair) for pair in pairs), key=lambda check: check.excess)
        is_peak = self.at_most and self.figure.startswith(("max_", "peak_"))
        overall = max if is_peak else statistics.fmean
        value = overall([after[at] for at in before]) if before.keys() <= after.keys() else math.nan
        return self._check(overall(before.values()), value)

    def _check(self, today: float, value: float) -> Check:
        limit = self.factor * today + self.amount
        stated = min((each.factor * today + each.amount for each in self.relaxed_by), default=limit)
        return Check(self, today, value, max(limit, stated))


@dataclass(frozen=True)
class Goals:
    aims: list[Aim]
    constraints: list[Constraint]

    @property
    def stated_figures(self) -> list[str]:
        stated = [each.figure for each in self.constraints if not each.is_guard]
        return [*dict.fromkeys([*(aim.figure for aim in self.aims), *stated])]

    def checks(self, today: Sequence[Figures], case: Sequence[Figures]) -> list[Check]:
        return [check for each in self.constraints if (check := each.check(today, case))]

    def check_known(self, today: Sequence[Figures]) -> None:
        known = sorted({name for figures in today for name in figures})
        for figure in self.stated_figures:
            if figure not in known:
                near = difflib.get_close_matches(figure, known, 3, 0)
                raise BadInputError(
                    f"no searched window has the figure {figure!r}; the nearest are "
                    + ", ".join(map(repr, near))
                )


def read_goals(aims: Any, constraints: Any) -> Goals:
    found = [_aim(text) for text in _texts("aims", aims)]
    if not found or len({aim.figure for aim in found}) < len(found):
        raise BadInputError("aims: expected at least one figure, and each only once")
    stated = [_constraint(text) for text in dict.fromkeys(_texts("constraints", constraints))]
    guards = [Constraint(f"{key} <= today", key, True, 1, is_guard=True) for key in COUNTS]
    for key, kindred in RELAXED_BY.items():
        own = tuple(each for each in stated if each.figure == kindred and each.at_most)
        text = f"{key} <= today + 10%" + f", or the limit on {kindred}" * bool(own)
        guards.append(Constraint(text, key, True, 1.1, is_guard=True, relaxed_by=own))
    # A study's own limit on a figure takes the place of ours.
    limited = {each.figure for each in stated if each.at_most}
    return Goals(found, stated + [guard for guard in guards if guard.figure not in limited])


def _texts(key: str, entry: Any) -> list[str]:
    texts = entry if isinstance(entry, list) else [entry]
    if not all(isinstance(text, str) for text in texts):
        raise BadInputError(f"{key}: expected a text or a list of texts, found {entry!r:.60}")
    return [text.strip() for text in texts]


def _figure(text: str) -> str:
    if not (parts := _FIGURE.fullmatch(text.strip())):
        raise BadInputError(
            'expected a figure such as mean_waiting_time or "p95_waiting_time of partition gpu", '
            f"found {text.strip()!r}"
        )
    return parts[1].lower() + (f" of {parts[2].lower()} {parts[3]}" if parts[2] else "")


def _aim(text: str) -> Aim:
    parts = _AIM.fullmatch(text)
    assert parts
    figure = _figure(parts[2])
    usual = figure.partition(" ")[0].endswith(_MORE_IS_BETTER)
    return Aim(figure, parts[1].lower() == "max" if parts[1] else usual)


def _constraint(text: str) -> Constraint:
    try:
        if not (parts := _CONSTRAINT.fullmatch(text)):
            raise BadInputError("expected a figure, then <= or >=, then a limit")
        figure = _figure(parts[1])
        return Constraint(text, figure, parts[2] in ("<=", "≤"), *_limit(figure, parts[3].strip()))
    except BadInputError as error:
        raise BadInputError(f"constraints: {text!r}: {error}") from None


def _limit(figure: str, text: str) -> tuple[float, float]:
    """The factor on today's figure, and the amount to add."""
    if not (parts := _RELATIVE.fullmatch(text)):
        return 0, _amount(figure, text)
    factor = parse_factor(parts[1]) if parts[1] else 1
    sign = -1 if parts[2] == "-" else 1
    if parts[3] and parts[3].endswith("%"):
        return factor + sign * parse_factor(parts[3]), 0
    return factor, sign * _amount(figure, parts[3]) if parts[3] else 0


def _amount(figure: str, text: str) -> float:
    kind = metric_of(figure).kind
    if kind in ("time", "delay") or figure == "makespan":
        return parse_duration(text)
    return parse_share(text) if kind == "share" else parse_factor(text)
