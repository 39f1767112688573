"""Runs settings on windows of the log."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from batchloop.lab.report.units import about
from batchloop.lab.sweep.metrics import groups_of, metrics_of
from batchloop.lab.sweep.recipe import Recipe
from batchloop.lab.sweep.runner import Runner
from batchloop.lab.tune.goals import Figures
from batchloop.lab.tune.job_figures import WAITS

# The keywords that cut it out of the scenario's log.
Window = Mapping[str, Any]
_OF_SERIES = ("carbon_grams", "energy_cost")


@dataclass(frozen=True)
class Measured:
    """One setting, with an entry in each list for each window."""

    runs: list[str]  # their folders
    records: list[dict[str, Any]]

    @property
    def error(self) -> str | None:
        """That of the first run that has failed."""
        return next((record["error"] for record in self.records if record["error"]), None)

    @functools.cached_property
    def windows(self) -> list[Figures]:
        return [{} if record["error"] else _figures_of(record) for record in self.records]

    @property
    def has_suspensions(self) -> bool:
        done = (record for record in self.records if not record["error"])
        return any(record["examined"].get("with_suspensions") for record in done)

    def lacks(self, figures: Sequence[str]) -> str | None:
        """Why a run does not give one of them, although it has the jobs for it."""
        for record, known in zip(self.records, self.windows, strict=True):
            for figure in () if record["error"] else figures:
                if figure not in known and (cause := _why_lacking(figure, record["summary"])):
                    return f"a run has no {figure}, since {cause}"
        return None


def _why_lacking(figure: str, summary: Mapping[str, Any]) -> str | None:
    if figure in _OF_SERIES and (outside := summary.get("seconds_past_series")):
        return (
            f"{about(outside)} of it lie outside the grid's series. Give a longer series, another "
            "grid_start, or grid_repeat = true"
        )
    key, _, group = figure.partition(" of ")
    by, _, name = group.partition(" ")
    if key in groups_of(summary).get((by, name), {}):
        return (
            "the time for which that group's jobs were suspended is not known. With flexible "
            "jobs, use a group other than a size"
        )
    return None


def measure(runner: Runner, recipes: Sequence[Recipe], windows: Sequence[Window]) -> list[Measured]:
    keys = [
        [
            runner.submit(dataclasses.replace(recipe, scenario={**recipe.scenario, **window}))
            for window in windows
        ]
        for recipe in recipes
    ]
    for _ in runner.finished():
        pass
    return [
        Measured([f"runs/{key}" for key in own], [runner.records[key] for key in own])
        for own in keys
    ]


def _figures_of(record: Mapping[str, Any]) -> Figures:
    summary, examined = record["summary"], record["examined"]
    # The summary of a run on whole nodes has that key only if there are any.
    overall = {"suspensions": 0.0} | metrics_of(summary)
    suspended = examined.get("with_suspensions")
    overall |= suspended["overall"] if suspended else {}
    listed = groups_of(summary)
    for (by, name), own in listed.items() if suspended else ():
        rest = {key: value for key, value in own.items() if key not in WAITS}
        listed[by, name] = rest | suspended["groups"].get(f"{by} {name}", {})
    groups = {group: overall for group in examined["only_groups"].items()} | listed
    of_groups = {
        f"{key} of {by} {name}": value
        for (by, name), figures in groups.items()
        for key, value in figures.items()
    }
    return overall | of_groups | dict(examined["figures"])
