"""Runs settings on windows of the log."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from batchloop.lab.sweep.metrics import groups_of, metrics_of
from batchloop.lab.sweep.recipe import Recipe
from batchloop.lab.sweep.runner import Runner
from batchloop.lab.tune.goals import Figures

# The keywords that cut it out of the scenario's log.
Window = Mapping[str, Any]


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
    groups = {group: overall for group in examined["only_groups"].items()} | groups_of(summary)
    of_groups = {
        f"{key} of {by} {name}": value
        for (by, name), figures in groups.items()
        for key, value in figures.items()
    }
    return overall | of_groups | dict(examined["figures"])
