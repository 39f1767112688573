"""Reads a study, and crosses its factors into runs."""

import contextlib
import itertools
import json
import math
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError, LimitError, UnavailableError
from batchloop.hosts import host_for
from batchloop.lab.sweep.cases import CHANGE_KEYS, RecipeMaker, policy_table
from batchloop.lab.sweep.recipe import Recipe
from batchloop.scenario import LIST_KEYS, Scenario, plain_value

MOST_RUNS = 100_000
_SECTIONS = ("workloads", "machines", "policies", "parameters", "seeds")


@dataclass(frozen=True)
class Run:
    factors: dict[str, Any]  # its cells in the tables
    recipe: Recipe


@dataclass
class Study:
    runs: list[Run] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class _Level:
    factors: dict[str, Any]
    options: dict[str, Any]


def read_study(path: Path) -> Study:
    # The host that gather_files asks must be found here: BATCHLOOP_BIN may be relative.
    with contextlib.suppress(UnavailableError):
        host_for(None)
    try:
        document = _plain_keys(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        with contextlib.chdir(path.parent):
            return _cross(document)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{path}: {error}") from None


def _plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """The spellings of the command's flags are right too."""
    plain = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise BadInputError(f"two of the keys {', '.join(table)} mean the same")
    return {{"from": "from_seconds", "to": "to_seconds"}.get(k, k): v for k, v in plain.items()}


def _cross(document: dict[str, Any]) -> Study:
    if unknown := [key for key in document if key not in _SECTIONS]:
        raise BadInputError(f"expected one of {', '.join(_SECTIONS)}, found {unknown[0]!r}")
    if not isinstance(document.get("parameters", {}), dict):
        raise BadInputError("parameters: expected a table")
    axes = [
        _levels("workload", document.get("workloads"), lambda name: {"workload": name}),
        _levels("machine", document.get("machines"), _machine),
        _levels("policy", document.get("policies", "fcfs"), lambda name: {"policy": name}),
        list(_expand({}, _options(document.get("parameters", {})))),
        [_Level({"seed": seed}, {"seed": seed}) for seed in _seeds(document.get("seeds", 1))],
    ]
    _check_size(math.prod(map(len, axes)))
    study = Study()
    maker = RecipeMaker(study.blobs, (level.options["policy"] for level in axes[2]))
    for levels in itertools.product(*axes):
        workload, machine, policy, shared, seed = (level.options for level in levels)
        if both := (workload.keys() & machine.keys()) | (shared.keys() & {*workload, *machine}):
            raise BadInputError(f"{min(both)}: expected it in one place, found it in two")
        factors = {name: value for level in levels for name, value in level.factors.items()}
        _cell(policy)
        study.runs.append(Run(factors, maker.recipe(workload | machine | shared | seed, policy)))
    return study


def _check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise LimitError(f"the study has {runs:,} runs or more, past the limit of {MOST_RUNS:,}")


def _machine(entry: Any) -> dict[str, Any]:
    return {"platform" if isinstance(entry, str) else "nodes": entry}


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, str) and seeds.strip().isdecimal():
        seeds = int(seeds)
    if type(seeds) is int:
        _check_size(seeds)
        seeds = list(range(seeds))
    if not (isinstance(seeds, list) and seeds and all(type(s) is int and s >= 0 for s in seeds)):
        raise BadInputError(
            f"seeds: expected their number, or a list of whole numbers from 0, found {seeds!r:.60}"
        )
    return list(dict.fromkeys(seeds))


def _levels(factor: str, section: Any, shorthand: Callable[[Any], dict[str, Any]]) -> list[_Level]:
    if section is None:
        return [_Level({}, {})]
    if not isinstance(section, dict):
        entries = section if isinstance(section, list) else [section]
        if any(isinstance(entry, dict | list) for entry in entries):
            raise BadInputError(f"expected a name for each {factor} with options: NAME = {{...}}")
        section = {str(entry): entry for entry in entries}
    if not section:
        raise BadInputError(f"expected at least one {factor}")
    levels: list[_Level] = []
    for name, entry in section.items():
        options = entry if isinstance(entry, dict) else shorthand(entry)
        if factor == "policy":
            levels += _expand({factor: name}, policy_table(name, options), "policy_")
        else:
            levels += _expand({factor: name}, _options(options))
        _check_size(len(levels))
    return levels


def _options(table: Mapping[str, Any]) -> dict[str, Any]:
    def value_of(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [value_of(key, item) for item in value]
        return plain_value(key, value)

    options = {key: value_of(key, value) for key, value in _plain_keys(table).items()}
    known = [key for key in Scenario.__annotations__ if key not in ("files", "seed")]
    known += CHANGE_KEYS
    if unknown := [key for key in options if key not in known]:
        hint = (
            "it belongs above the first [table]"
            if unknown[0] in _SECTIONS
            else (f"expected one of {', '.join(known)}")
        )
        raise BadInputError(f"{unknown[0]!r} is no option: {hint}")
    return options


def _expand(factors: dict[str, Any], options: dict[str, Any], prefix: str = "") -> Iterator[_Level]:
    """An option with a list of values becomes a factor."""
    crossed = {
        key: [*{repr(value): value for value in values}.values()]
        for key, values in options.items()
        if isinstance(values, list) and key not in LIST_KEYS
    }
    if empty := [key for key, values in crossed.items() if not values]:
        raise BadInputError(f"{empty[0]}: expected at least one value")
    _check_size(math.prod(map(len, crossed.values())))
    for values in itertools.product(*crossed.values()):
        chosen = dict(zip(crossed, values, strict=True))
        cells = {
            f"{key}_file" if key in factors and not prefix else prefix + key: _cell(value)
            for key, value in chosen.items()
        }
        yield _Level(factors | cells, options | chosen)


def _cell(value: Any) -> Any:
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise BadInputError(
            f"expected a number, a text or a table of those, found {value}"
        ) from None
    return text if isinstance(value, list | dict | bool) else value
