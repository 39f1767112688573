"""Reads a study, and crosses its factors into runs."""

import contextlib
import itertools
import json
import math
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError, LimitError, UnavailableError
from batchloop.hosts import host_for
from batchloop.lab.sweep.baseline import Case, baselines_of, case_of
from batchloop.lab.sweep.cases import CHANGE_KEYS, RecipeMaker, policy_table
from batchloop.lab.sweep.recipe import Recipe
from batchloop.lab.sweep.replicates import Replicates
from batchloop.lab.sweep.replication import Replication
from batchloop.scenario import LIST_KEYS, Scenario, plain_value

MOST_RUNS = 100_000
_TEXTS = ("title", "source")
_SECTIONS = (
    *("workloads", "machines", "policies", "parameters"),
    *("seeds", "replicates", "baseline", *_TEXTS),
)
_DEFAULT_REPLICATES = 10


@dataclass(frozen=True)
class Run:
    factors: dict[str, Any]  # its cells in the tables
    recipe: Recipe


@dataclass
class Study:
    runs: list[Run] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    replicates: dict[Case, Replicates] = field(default_factory=dict)
    baselines: dict[Case, Case] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # for its report


@dataclass(frozen=True)
class _Level:
    factors: dict[str, Any]
    options: dict[str, Any]


def read_study(path: Path) -> Study:
    with document_in(path) as document:
        texts = {key: document[key] for key in _TEXTS if key in document}
        return replace(_cross(document), texts=texts)


@contextlib.contextmanager
def document_in(path: Path) -> Iterator[dict[str, Any]]:
    """Meanwhile, paths count from the file's folder, and errors get its name."""
    # The host that gather_files asks must be found here: BATCHLOOP_BIN may be relative.
    with contextlib.suppress(UnavailableError):
        host_for(None)
    try:
        document = plain_keys(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        if wrong := [key for key in _TEXTS if not isinstance(document.get(key, ""), str)]:
            raise BadInputError(f"{wrong[0]}: expected a text")
        with contextlib.chdir(path.parent), _naming_source(document.get("source")):
            yield document
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{path}: {error}") from None


@contextlib.contextmanager
def _naming_source(source: str | None) -> Iterator[None]:
    """A study is often passed on without its data, so its reader learns where to get that."""
    try:
        yield
    except BadInputError as error:
        if source and "No such file" in str(error):
            raise BadInputError(f"{error}\nThe study's source: {source}") from None
        raise


def plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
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
        list(_expand({}, read_options(document.get("parameters", {})))),
    ]
    seeds = _seeds(document.get("seeds", _DEFAULT_REPLICATES if "replicates" in document else 1))
    _check_size(math.prod(map(len, axes)) * len(seeds))
    replication = Replication(document.get("replicates"), len(seeds))
    study = Study()
    maker = RecipeMaker(study.blobs, (level.options["policy"] for level in axes[2]))
    for levels in itertools.product(*axes):
        workload, machine, policy, shared = (level.options for level in levels)
        if both := (workload.keys() & machine.keys()) | (shared.keys() & {*workload, *machine}):
            raise BadInputError(f"{min(both)}: expected it in one place, found it in two")
        factors = {name: value for level in levels for name, value in level.factors.items()}
        _cell(policy)
        scenario = workload | machine | shared
        replicates = study.replicates[case_of(factors)] = replication.of(scenario)
        for seed, options in zip(seeds, replicates.options, strict=True):
            recipe = maker.recipe(scenario | options | {"seed": seed}, policy)
            study.runs.append(Run(factors | {"seed": seed}, recipe))
    study.baselines = baselines_of(list(study.replicates), document.get("baseline"))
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
            levels += _expand({factor: name}, read_options(options))
        _check_size(len(levels))
    return levels


def read_options(table: Mapping[str, Any]) -> dict[str, Any]:
    def value_of(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [value_of(key, item) for item in value]
        return plain_value(key, value)

    options = {key: value_of(key, value) for key, value in plain_keys(table).items()}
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
