"""Reads the folder of a sweep for a report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from batchloop.lab.report.units import METRIC_OF_KEY, Metric, Unit, number, span, text_of, units_of
from batchloop.lab.sweep import differences, table_files
from batchloop.lab.sweep.metrics import main_metrics
from batchloop.lab.sweep.paired import Difference
from batchloop.lab.tables import Column, read_table
from batchloop.v1.options import FORMS

# The cells of a case, by factor. A factor that the case lacks has an empty one.
Cells = Mapping[str, str]
NAMED_FACTORS = ("workload", "machine", "policy")
_MEANS = (
    Column("metric", "text"),
    Column("mean"),
    Column("runs"),
    Column("ci_low", gaps=True),
    Column("ci_high", gaps=True),
)
_DIFFERENCES = tuple(
    Column(name, "text" if name in ("by", "group", "metric", "verdict") else "number", gaps=True)
    for name in differences.COLUMNS
)
_FAILURES = ("failed", "killed")
_COUNTS = ("jobs", *_FAILURES)
_MANY_JOBS = 0.01  # as a part of all
_RUNS = (Column("status", "text"), Column("error", "text", required=False))


@dataclass
class Comparison:
    """Of one case with its baseline: over all jobs, or over those of one group."""

    case: Cells
    baseline: Cells
    # The most by which the numbers of jobs in their means differ in a replicate.
    jobs_difference: int
    of_metric: dict[str, Difference] = field(default_factory=dict)
    of_count: dict[str, Difference] = field(default_factory=dict)  # for each of _COUNTS

    @property
    def pairs(self) -> int:
        return max(int(found.pairs) for found in (self.of_count | self.of_metric).values())

    @property
    def more_failures(self) -> float:
        """How many more jobs of a run fail or are killed. 0 for a few that may be chance."""
        changes = [self.of_count[key] for key in _FAILURES if key in self.of_count]
        more = sum(found.difference for found in changes)
        if more <= 0:
            return 0
        is_sure = any(one.difference > 0 and (one.low is None or one.low > 0) for one in changes)
        return more if is_sure or more >= _MANY_JOBS * self.of_count["jobs"].baseline else 0

    @property
    def does_other_work(self) -> bool:
        return bool(self.jobs_difference or self.more_failures)


@dataclass(frozen=True)
class SweepResults:
    study: dict[str, Any]  # as sweep.json has it
    # For each factor, its cells in the order of the study.
    levels: dict[str, list[str]]
    # Those with a run that has finished. The column `case` of `means` has places in this list.
    cases: list[Cells]
    means: pd.DataFrame
    metrics: list[Metric]
    units: dict[Metric, Unit]
    comparisons: list[Comparison]
    of_groups: dict[str, dict[str, list[Comparison]]]  # by the kind of group, then by group
    runs: pd.DataFrame | None

    @property
    def varied(self) -> list[str]:
        return [factor for factor, cells in self.levels.items() if len(cells) > 1]

    @cached_property
    def finished_runs(self) -> int:
        return int(self.means.groupby("case")["runs"].max().sum())

    @cached_property
    def lacking_runs(self) -> dict[str, int]:
        """For each main figure that some finished runs lack, how many do."""
        having = self.means.groupby("metric")["runs"].sum()
        keys = [*(metric.key for metric in self.metrics), *self.study.get("runs_past_series", {})]
        lacking = {key: self.finished_runs - int(having.get(key, 0)) for key in keys}
        return {key: runs for key, runs in lacking.items() if runs}

    def name_of(self, cells: Cells, factors: Iterable[str] | None = None) -> str:
        """By the factors that tell it from the other cases, unless `factors` are given."""
        shown = (self.varied or self.levels) if factors is None else factors
        return ", ".join(_in_words(factor, cells[factor]) for factor in shown if cells[factor])

    def compared_name(self, comparison: Comparison) -> str:
        """Without a name that all compared cases share, if something else tells them apart."""
        return self.name_of(comparison.case, self._telling_factors) or self.name_of(comparison.case)

    @cached_property
    def _telling_factors(self) -> list[str]:
        def is_shared(factor: str) -> bool:
            return len({one.case[factor] for one in self.comparisons}) == 1 < len(self.comparisons)

        return [one for one in self.varied if not (one in NAMED_FACTORS and is_shared(one))]


def factor_title(factor: str) -> str:
    """A policy's keys stay as they are, since its configuration spells them so."""
    if factor in FORMS:
        return factor.removesuffix("_seconds").replace("_", " ")
    return factor.removeprefix("policy_")


def level_text(factor: str, cell: str) -> str:
    """The tables have shares, times and sizes as plain numbers."""
    form = FORMS.get(factor)
    try:
        value = float(cell)
    except ValueError:
        return cell
    if form == "Share":
        return f"{100 * value:.10g}%"
    if form == "Size":
        return f"{number(value / 2**30)} GiB"
    if form in ("Time", "TimeOrDate"):
        return span(value)
    return cell if factor in NAMED_FACTORS else cell.removesuffix(".0")


def _in_words(factor: str, cell: str) -> str:
    if factor in NAMED_FACTORS:
        return f"{cell} nodes" if factor == "machine" and cell.isdecimal() else cell
    return f"{factor_title(factor)}{' ' if factor in FORMS else '='}{level_text(factor, cell)}"


def read_sweep(folder: Path) -> SweepResults:
    table_files.check_whole(folder)
    study = table_files.study_in(folder)
    means = read_table(folder / "table.csv", _MEANS, may_be_empty=True, keep_others=True)
    factors = [name for name in means.columns if name not in [column.name for column in _MEANS]]
    places: dict[tuple[str, ...], int] = {}
    means["case"] = [places.setdefault(cells, len(places)) for cells in _cells(means, factors)]
    means["margin"] = ((means["ci_high"] - means["ci_low"]) / 2).clip(0)
    runs = None
    if (folder / "runs.csv").exists():
        runs = read_table(folder / "runs.csv", _RUNS, keep_others=True)
    # Only the runs know of a case that has always failed.
    all_cases = _cells(means if runs is None else runs, factors)
    keys = study.get("metrics") or main_metrics([dict.fromkeys(means["metric"], 0)])
    metrics = [METRIC_OF_KEY[key] for key in keys if key in METRIC_OF_KEY]
    of_groups = _read_differences(folder, factors, keys) if study else {}
    return SweepResults(
        study=study,
        levels={
            factor: [*dict.fromkeys(cells[at] for cells in all_cases)]
            for at, factor in enumerate(factors)
        },
        cases=[dict(zip(factors, cells, strict=True)) for cells in places],
        means=means,
        metrics=metrics,
        units=units_of(
            {one: means["mean"][means["metric"] == one.key] for one in metrics},
            study.get("currencies", ()),
        ),
        comparisons=of_groups.pop("", {}).get("", []),
        of_groups=of_groups,
        runs=runs,
    )


def _cells(table: pd.DataFrame, columns: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(map(text_of, row)) for row in table[list(columns)].to_numpy().tolist()]


def _read_differences(
    folder: Path, factors: Sequence[str], metrics: Sequence[str]
) -> dict[str, dict[str, list[Comparison]]]:
    path = folder / table_files.DIFFERENCES
    table = read_table(path, _DIFFERENCES, may_be_empty=True, keep_others=True)
    table = table[table["metric"].isin([*metrics, *_COUNTS])]
    rows = zip(
        _cells(table, ["by", "group"]),
        _cells(table, factors),
        _cells(table, [differences.BASELINE_PREFIX + factor for factor in factors]),
        table.astype(object).where(table.notna(), None).to_dict("records"),
        strict=True,
    )
    found: dict[str, dict[str, list[Comparison]]] = {}
    for (by, group), case, baseline, row in rows:
        comparisons = found.setdefault(by, {}).setdefault(group, [])
        cells = dict(zip(factors, case, strict=True))
        if not comparisons or comparisons[-1].case != cells:
            baseline_cells = dict(zip(factors, baseline, strict=True))
            comparisons.append(Comparison(cells, baseline_cells, int(row["jobs_difference"])))
        members = {member: row[column] for column, member in differences.STATISTICS.items()}
        last, key = comparisons[-1], row["metric"]
        (last.of_count if key in _COUNTS else last.of_metric)[key] = Difference(**members)
    return found
