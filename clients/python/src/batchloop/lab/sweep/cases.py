"""Makes the recipe of a case: a scenario, perhaps on a changed machine, under a policy."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError
from batchloop.input_files import gather_files
from batchloop.lab.site.conf_files import Conf
from batchloop.lab.site.slurm_settings import NEED_A_UNIT
from batchloop.lab.sweep import schedulers
from batchloop.lab.sweep.python_policy import gather_sources
from batchloop.lab.sweep.recipe import Recipe, contents_of
from batchloop.lab.sweep.schedulers import FILE_FLAGS, FLAGS, OAR_CONF, kind_of, read_file
from batchloop.lab.sweep.variants import as_flag, digests_of, flat_keys, with_keys, with_nodes
from batchloop.scenario import FILE_KEYS, to_wire

# Options of a machine that are no keywords of a scenario.
CHANGE_KEYS = ("add_nodes", "like", "partition")
# A variant of a recipe follows from these options alone.
_MACHINE_KEYS = ("nodes", "gpus", "generate", "allocate", "allow_oversubscription", *FILE_KEYS)


def policy_table(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """With `policy`, and with each key of a scheduler's configuration at its top."""
    table = {"policy": name, **options}
    # As on the command line. A Python policy may have a parameter of that name, though.
    if "scheduler" in options and "policy" not in options and ".py:" not in name:
        table["policy"] = table.pop("scheduler")
    policies = table["policy"] if isinstance(table["policy"], list) else [table["policy"]]
    return flat_keys(table) if any(kind_of(str(policy)) for policy in policies) else table


class RecipeMaker:
    """Reads each set of files once, from the working folder."""

    def __init__(self, blobs: dict[str, bytes], policies: Iterable[Any] = ()) -> None:
        """It adds to `blobs`. `policies` are all that will be compared with each other."""
        self._blobs = blobs
        self._compares_with_slurm = any(kind_of(str(one)).startswith("slurm") for one in policies)
        self._files: dict[str, dict[str, str]] = {}
        self._recipes: dict[str, Recipe] = {}

    def recipe(self, options: Mapping[str, Any], choice: Mapping[str, Any]) -> Recipe:
        """`choice` has the policy, under "policy", and its parameters."""
        scenario = {key: value for key, value in options.items() if key not in CHANGE_KEYS}
        change = {key: options[key] for key in CHANGE_KEYS if key in options}
        to_wire(scenario)
        if not scenario.keys() & {"workload", "generate", "config", "snapshot"}:
            raise BadInputError("expected workloads: files, or tables with generate or config")
        if change and "add_nodes" not in change:
            raise BadInputError(f"{min(change)}: expected add_nodes with it")
        inputs = {key: scenario[key] for key in _MACHINE_KEYS if key in scenario}
        known = repr((inputs, change, choice))
        if known not in self._recipes:
            self._recipes[known] = self._make(inputs, change, dict(choice))
        recipe = self._recipes[known]
        return dataclasses.replace(recipe, scenario=scenario | recipe.scenario)

    def _make(
        self, scenario: dict[str, Any], change: dict[str, Any], keys: dict[str, Any]
    ) -> Recipe:
        policy = keys.pop("policy")
        if not isinstance(policy, str):
            raise BadInputError(f"expected a policy's name, or FILE.py:FUNCTION, found {policy}")
        # Together, since two of them may mean different files by one path.
        names = {key: scenario[key] for key in FILE_KEYS if key in scenario}
        if empty := [key for key, name in names.items() if not name]:
            raise BadInputError(f"{empty[0]}: expected the name of a file")
        if str(names) not in self._files:
            self._files[str(names)] = digests_of(gather_files(names), self._blobs)
        files = self._files[str(names)]
        kind = kind_of(policy)
        machine = None
        if kind.startswith("slurm") or self._compares_with_slurm:
            machine = schedulers.machine_conf(scenario, contents_of(files, self._blobs))
        # Slurm shares nodes as its file says, and the others are to compete on equal terms.
        if machine and not kind.startswith("slurm") and machine.shares_nodes():
            usual = {} if scenario.get("allow_oversubscription") else {"allocate": "shares"}
            scenario = usual | scenario
        policy, sources = _sources_of(policy, keys, machine)
        recipe = Recipe(scenario, policy, {}, files, digests_of(sources, self._blobs))
        if change:
            recipe = with_nodes(recipe, self._blobs, **change)
        return with_keys(recipe, self._blobs, keys)


def _sources_of(
    policy: str, keys: dict[str, Any], machine: Conf | None
) -> tuple[str, dict[str, bytes]]:
    """The recipe's policy and its files. It brings `keys` to the form that goes with those."""
    file, is_python, name = policy.rpartition(".py:")
    if is_python:
        return f"{Path(file).name}.py:{name}", gather_sources(Path(f"{file}.py"))
    kind, rest = kind_of(policy), policy.partition(":")[2].strip()
    if kind == "slurm-model":
        _add_parameters(rest, keys)
        return kind, schedulers.gather_companions(machine) if machine else {}
    if not kind:
        return policy, {}
    sources = _take_files_of_flags(kind, keys)
    if kind == "oar":
        return kind, sources | {OAR_CONF: read_file(Path(rest)) if rest else b""}
    if machine and (not rest or Path(rest).resolve() == Path(machine.name).resolve()):
        return kind, sources | schedulers.gather_companions(machine)
    if not rest:
        raise BadInputError('expected "slurm:CONF" as the policy, or a slurm.conf as the machine')
    conf = schedulers.read_slurm_conf(rest)
    return kind, sources | schedulers.gather_companions(conf) | schedulers.in_one_folder(conf)


def _add_parameters(written: str, keys: dict[str, Any]) -> None:
    """Those in "slurm-model:bf_window=60" would otherwise overrule a factor of the same key."""
    for name, _, value in (part.partition("=") for part in written.split(",") if part.strip()):
        if name.strip() in keys:
            raise BadInputError(f"{name}: expected it in one place, found it in two")
        is_seconds = name.strip().lower() in NEED_A_UNIT and value.strip().isdecimal()
        keys[name.strip()] = f"{value}s" if is_seconds else value or True


def _take_files_of_flags(kind: str, keys: dict[str, Any]) -> dict[str, bytes]:
    sources = {}
    for key, value in keys.items():
        if (flag := as_flag(key)) not in FLAGS[kind]:
            continue
        path = Path(str(value))
        if flag == "slurm_root":
            keys[key] = str(path.absolute())
        elif flag in FILE_FLAGS and (flag != "oar_scheduler" or path.is_file()):
            sources[flag], keys[key] = read_file(path), flag
    return sources
