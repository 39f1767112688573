"""Reads what a search is to do."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError, LimitError
from batchloop.lab.sweep.cases import CHANGE_KEYS, RecipeMaker, policy_table
from batchloop.lab.sweep.recipe import Recipe
from batchloop.lab.sweep.schedulers import kind_of
from batchloop.lab.sweep.study import MOST_RUNS, document_in, plain_keys, read_options
from batchloop.lab.sweep.variants import under_slurm, with_keys, with_nodes
from batchloop.lab.tune import MOST_TRIALS, periods
from batchloop.lab.tune.goals import Goals, read_goals
from batchloop.lab.tune.space import Parameter, Setting, read_space
from batchloop.scenario import LIST_KEYS

_ABOVE_TABLES = ("title", "source", "policy", "aims", "constraints", "trials", "at_once", "confirm")
_KEYS = (*_ABOVE_TABLES, "seed", "scenario", "today", "search", "windows", "machines")
# They choose jobs, or the jobs that count, and so would mix up the two sets of windows.
_AGAINST_WINDOWS = (
    *("warm", "measure_from", "measure_to", "first_job", "num_jobs", "resample", "snapshot"),
)
_SLURM_FLAGS = ("slurm_root", "watchdog", "slurm_resume_time")
_MOST_MACHINES = 12
TODAY, TUNED = "today", "tuned"


@dataclass(frozen=True)
class Study:
    title: str
    source: str  # where its data is from
    today: Recipe
    blobs: dict[str, bytes]
    space: dict[str, Parameter]
    goals: Goals
    searched: periods.Part
    held_out: periods.Part
    # Changes of the machine to set beside the winner, by their names.
    machines: dict[str, dict[str, Any]]
    trials: int
    at_once: int
    seed: int
    # None unless real Slurm is to confirm the result.
    slurm_flags: dict[str, Any] | None

    def recipe(self, setting: Setting, machine: str | None = None) -> Recipe:
        recipe = self.today
        if machine is not None:
            recipe = with_nodes(recipe, self.blobs, **self.machines[machine])
        return with_keys(recipe, self.blobs, self.spelt(setting))

    def spelt(self, setting: Setting) -> Setting:
        """As the policy takes it. One in Python gets times in seconds."""
        if ".py:" in self.today.policy:
            return setting
        return {name: self.space[name].spelt(value) for name, value in setting.items()}


def read_study(path: Path, trials: int | None = None, confirm: bool | None = None) -> Study:
    """`trials` and `confirm` overrule the file."""
    with document_in(path) as document:
        _check_keys("", document, _KEYS)
        study = _study_of(document, trials, confirm)
        _try_out(study)
    return dataclasses.replace(study, title=study.title or f"Tuning: {path.stem}")


def _study_of(document: Mapping[str, Any], trials: int | None, confirm: bool | None) -> Study:
    goals = read_goals(document.get("aims", []), document.get("constraints", []))
    for name in ("scenario", "today", "search", "machines"):
        if misplaced := [key for key in _table(name, document) if key in _ABOVE_TABLES]:
            raise BadInputError(f"{name}: {misplaced[0]!r} belongs above the first [table]")
    space = read_space(document.get("search"))
    scenario = _scenario(_table("scenario", document))
    policy = _text("policy", document) or "slurm-model"
    blobs: dict[str, bytes] = {}
    today = RecipeMaker(blobs, [policy]).recipe(
        scenario, policy_table(policy, _table("today", document))
    )
    seed = _count("seed", document, 0, 0, 2**31)
    windows = plain_keys(_table("windows", document))
    _check_keys("windows: ", windows, periods.KEYS)
    searched, held_out = periods.divide(scenario, windows, seed)
    trials = trials or _count("trials", document, 100, 1, MOST_TRIALS)
    if (runs := trials * len(searched.windows)) > MOST_RUNS:
        raise LimitError(f"the search has {runs:,} runs, past the limit of {MOST_RUNS:,}")
    return Study(
        title=_text("title", document),
        source=_text("source", document),
        today=today,
        blobs=blobs,
        space=space,
        goals=goals,
        searched=searched,
        held_out=held_out,
        machines=_machines(_table("machines", document)),
        trials=trials,
        at_once=_count("at_once", document, 10, 1, MOST_TRIALS),
        seed=seed,
        slurm_flags=_slurm_flags(document.get("confirm", False), confirm),
    )


def _try_out(study: Study) -> None:
    """Finds a wrong key, value or machine now, and not after hours of search."""
    # The files that this makes are of no run.
    scratch = dataclasses.replace(study, blobs=dict(study.blobs))
    first = {name: parameter.extremes[0] for name, parameter in study.space.items()}
    for name, parameter in study.space.items():
        for value in parameter.extremes:
            scratch.recipe(first | {name: value})
    for machine in study.machines:
        scratch.recipe(first, machine)
    recipe = scratch.recipe(first)
    if study.slurm_flags is not None:
        try:
            if kind_of(recipe.policy) != "slurm-model":
                raise BadInputError(f"expected the policy slurm-model, found {recipe.policy}")
            under_slurm(recipe, scratch.blobs, **study.slurm_flags)
        except BadInputError as error:
            raise BadInputError(f"confirm: {error}") from None


def _check_keys(lead: str, table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    if unknown := [key for key in table if key not in known]:
        hint = "; it belongs above the first [table]" if unknown[0] in _KEYS else ""
        raise BadInputError(f"{lead}expected one of {', '.join(known)}, found {unknown[0]!r}{hint}")


def _table(key: str, document: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(table := document.get(key, {}), dict):
        raise BadInputError(f"{key}: expected a table, found {table!r:.60}")
    return table


def _text(key: str, document: Mapping[str, Any]) -> str:
    if not isinstance(text := document.get(key, ""), str):
        raise BadInputError(f"{key}: expected a text, found {text!r:.60}")
    return text


def _count(key: str, document: Mapping[str, Any], default: int, least: int, most: int) -> int:
    if type(count := document.get(key, default)) is not int or not least <= count <= most:
        raise BadInputError(
            f"{key}: expected a whole number from {least} to {most:,}, found {count!r:.60}"
        )
    return count


def _scenario(table: Mapping[str, Any]) -> dict[str, Any]:
    scenario = read_options(table)
    if "workload" not in scenario:
        raise BadInputError("expected a table [scenario] with a workload to take windows from")
    for key, value in scenario.items():
        if key in _AGAINST_WINDOWS:
            raise BadInputError(f"scenario: {key}: the table [windows] decides which jobs count")
        if isinstance(value, list) and key not in LIST_KEYS:
            raise BadInputError(f"scenario: {key}: expected one value, found a list")
    return scenario


def _machines(table: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    if len(table) > _MOST_MACHINES:
        raise LimitError(f"machines: it has {len(table)}, past the limit of {_MOST_MACHINES}")
    machines = {name: plain_keys(_table(name, table)) for name in table}
    for name, change in machines.items():
        _check_keys(f"machines: {name}: ", change, CHANGE_KEYS)
        if "add_nodes" not in change:
            raise BadInputError(f"machines: {name}: expected add_nodes")
        if name.lower() in (TODAY, TUNED) or name.endswith(f", {TUNED}"):
            raise BadInputError(f"machines: {name}: the report has a case of that name already")
    return machines


def _slurm_flags(entry: Any, confirm: bool | None) -> dict[str, Any] | None:
    if not isinstance(entry, bool | dict):
        raise BadInputError(f"confirm: expected true, false or a table, found {entry!r:.60}")
    flags = plain_keys(entry) if isinstance(entry, dict) else {}
    _check_keys("confirm: ", flags, _SLURM_FLAGS)
    if "slurm_root" in flags:
        flags["slurm_root"] = str(Path(_text("slurm_root", flags)).absolute())
    return flags if (entry is not False if confirm is None else confirm) else None
