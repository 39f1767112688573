"""Recipes that differ from another in keys of the scheduler, or in the machine's nodes.

These functions read no file of the user's. They add the files that they make to `blobs`.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from batchloop.errors import BadInputError
from batchloop.lab.site.conf_files import Conf, Files, bytes_of, is_slurm_conf, text_of
from batchloop.lab.site.json_nodes import change_json_machine
from batchloop.lab.site.node_change import NodeChange, NodeGroup
from batchloop.lab.site.oar_settings import set_oar_keys
from batchloop.lab.site.outage_table import outages_without
from batchloop.lab.site.slurm_keys import OF_MACHINE
from batchloop.lab.site.slurm_nodes import SlurmMachine
from batchloop.lab.site.slurm_settings import is_meant_for_slurm, set_keys, target_of, value_in
from batchloop.lab.sweep.recipe import Blobs, Recipe, contents_of, digest_of
from batchloop.lab.sweep.schedulers import (
    FILE_FLAGS,
    FLAGS,
    OAR_CONF,
    SLURM_CONF,
    kind_of,
    machine_conf,
)


def digests_of(files: Files, blobs: dict[str, bytes]) -> dict[str, str]:
    """It adds the files to `blobs`."""
    digests = {name: digest_of(content) for name, content in files.items()}
    blobs |= {digests[name]: content for name, content in files.items()}
    return digests


def flat_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML makes a table of `SchedulerParameters.bf_window = 60`. Here it is one key again."""

    def entries(table: Mapping[str, Any], lead: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, Mapping) and value:
                yield from entries(value, f"{lead}{key}.")
            else:
                yield lead + key, value

    pairs = [*entries(table, "")]
    if len(dict(pairs)) < len(pairs):
        raise BadInputError(f"two of the keys {', '.join(key for key, _ in pairs)} mean the same")
    return dict(pairs)


def as_flag(key: str) -> str:
    return key.lower().replace("-", "_")


def with_keys(recipe: Recipe, blobs: dict[str, bytes], keys: Mapping[str, Any]) -> Recipe:
    """Keys of slurm.conf or oar.conf, flags of those schedulers, or any policy's parameters."""
    kind = kind_of(recipe.policy)
    if not kind:
        return dataclasses.replace(recipe, parameters=recipe.parameters | dict(keys))
    keys = flat_keys(keys)
    if kind == "slurm-model":
        own = {key: value for key, value in keys.items() if not is_meant_for_slurm(key)}
        keys = {key: value for key, value in keys.items() if key not in own}
    else:
        own = {as_flag(key): value for key, value in keys.items() if as_flag(key) in FLAGS[kind]}
        keys = {key: value for key, value in keys.items() if as_flag(key) not in own}
    if "slurm_accounts" in map(as_flag, (*keys, *own)):
        raise BadInputError("slurm_accounts: expected it with the machine, or in [parameters]")
    recipe = dataclasses.replace(recipe, parameters=recipe.parameters | own)
    if not keys:
        return recipe
    return (_with_oar_keys if kind == "oar" else _with_slurm_keys)(recipe, blobs, keys)


def _with_oar_keys(recipe: Recipe, blobs: dict[str, bytes], keys: Mapping[str, Any]) -> Recipe:
    sources = contents_of(recipe.sources, blobs)
    text, changes = set_oar_keys(
        text_of(OAR_CONF, sources[OAR_CONF]),
        keys,
        scheduler="" if "oar_scheduler" in sources else recipe.parameters.get("oar_scheduler", ""),
        own_code=b"\n".join(sources.get(flag, b"") for flag in FILE_FLAGS),
    )
    changed = digests_of({OAR_CONF: bytes_of(text)}, blobs)
    return dataclasses.replace(
        recipe, sources=recipe.sources | changed, changes=recipe.changes | changes
    )


def _slurms_conf(recipe: Recipe, blobs: Blobs) -> Conf | None:
    if SLURM_CONF in recipe.sources:
        return Conf(contents_of(recipe.sources, blobs), SLURM_CONF)
    return machine_conf(recipe.scenario, contents_of(recipe.files, blobs))


def _with_slurm_keys(recipe: Recipe, blobs: dict[str, bytes], keys: Mapping[str, Any]) -> Recipe:
    conf = _slurms_conf(recipe, blobs)
    if not conf:
        # On any other machine slurm-model has Slurm's defaults, and takes some keys as parameters.
        targets = {target_of(name): value for name, value in keys.items()}
        if of_partitions := [target for target in targets if target.partition is not None]:
            raise BadInputError(f"{of_partitions[0]}: expected a slurm.conf as the machine")
        parameters = {target.leaf.name: value for target, value in targets.items()}
        return dataclasses.replace(recipe, parameters=recipe.parameters | parameters)
    is_model = kind_of(recipe.policy) == "slurm-model"
    changes = set_keys(conf, keys, is_model=is_model, set_before=recipe.changes)
    changed = digests_of(conf.changed_files(), blobs)
    recipe = dataclasses.replace(
        recipe, changes=recipe.changes | {str(target): word for target, word in changes.items()}
    )
    if SLURM_CONF not in recipe.sources:
        return dataclasses.replace(recipe, files=recipe.files | changed)
    for target in changes if _has_partitions(recipe, blobs) else ():
        if target.key.name.lower() in OF_MACHINE:
            raise BadInputError(
                f"{target}: the machine, {recipe.scenario['platform']}, decides on that; make "
                "Slurm's file the machine"
            )
    return dataclasses.replace(recipe, sources=recipe.sources | changed)


def _has_partitions(recipe: Recipe, blobs: Blobs) -> bool:
    name = recipe.scenario.get("platform", "")
    text = text_of(name, blobs[recipe.files[name]]) if name else ""
    return is_slurm_conf(text) or "partition" in text.lower()


def value_of(recipe: Recipe, blobs: Blobs, key: str) -> str | None:
    """A key's value in the recipe's slurm.conf. None if that leaves it to Slurm's default."""
    conf = _slurms_conf(recipe, blobs)
    return value_in(conf, key) if conf else None


def under_slurm(recipe: Recipe, blobs: dict[str, bytes], **flags: Any) -> Recipe:
    """A recipe of slurm-model, under the real Slurm with the same files."""
    if not kind_of(recipe.policy).startswith("slurm") or not _slurms_conf(recipe, blobs):
        raise BadInputError("expected the policy slurm-model, with a slurm.conf as the machine")
    if recipe.policy != "slurm" and recipe.parameters:
        raise BadInputError(f"Slurm has nothing like slurm-model's {min(recipe.parameters)}")
    return with_keys(dataclasses.replace(recipe, policy="slurm"), blobs, flags)


def with_nodes(
    recipe: Recipe, blobs: dict[str, bytes], add_nodes: Any, like: Any = None, partition: Any = None
) -> Recipe:
    change = NodeChange.read(add_nodes, like, partition)
    scenario, files = dict(recipe.scenario), contents_of(recipe.files, blobs)
    if "generate" in scenario:
        raise BadInputError(
            "add_nodes: generated jobs grow with the machine, so the cases would differ in their "
            "jobs too; write them to a file with `batchloop workload generate`"
        )
    changed, before, kept = _change_machine(scenario, files, change)
    if not change.amount:
        return recipe
    if kept != before and (name := scenario.get("outages")):
        changed[name] = outages_without(name, text_of(name, files[name]), before, kept)
    if "topology.yaml" in recipe.sources:
        raise BadInputError("add_nodes: topology.yaml cannot be changed; expected a topology.conf")
    recipe = dataclasses.replace(
        recipe, scenario=scenario, files=recipe.files | digests_of(changed, blobs)
    )
    return _with_nodes_for_slurm(recipe, blobs, change) if SLURM_CONF in recipe.sources else recipe


def _with_nodes_for_slurm(recipe: Recipe, blobs: dict[str, bytes], change: NodeChange) -> Recipe:
    """Slurm has a file of its own. If that lists the nodes too, it must list the same."""
    machine = machine_conf(recipe.scenario, contents_of(recipe.files, blobs))
    own = SlurmMachine(Conf(contents_of(recipe.sources, blobs), SLURM_CONF))
    if not (machine and own.nodes):
        return recipe
    own.change(change)
    if own.nodes.keys() != SlurmMachine(machine).nodes.keys():
        raise BadInputError(f"add_nodes: expected Slurm's file to have the nodes of {machine.name}")
    changed = digests_of(own.changed_files(), blobs)
    return dataclasses.replace(recipe, sources=recipe.sources | changed)


def _change_machine(
    scenario: dict[str, Any], files: Files, change: NodeChange
) -> tuple[dict[str, bytes], list[str], list[str]]:
    """Returns the changed files, the names of the nodes before, and those of them that are kept."""
    name = scenario.get("platform")
    text = text_of(name, files[name]) if name else ""
    changed: dict[str, bytes] = {}
    if name and "nodes" in scenario:
        raise BadInputError(
            f"add_nodes: `nodes` takes the first nodes of {name}; vary that instead"
        )
    if name and is_slurm_conf(text):
        machine = SlurmMachine(Conf(files, name))
        before = [*machine.nodes]
        machine.change(change)
        return machine.changed_files(), before, [*filter(machine.nodes.get, before)]
    if name and not text.lstrip().startswith("<"):
        text, size, gone = change_json_machine(name, text, change)
        changed[name] = bytes_of(text)
    elif not name and (size := scenario.get("nodes", 0)):
        words = frozenset(["gpu"] if scenario.get("gpus") else [])
        named = 0 if (change.like or "").removeprefix("node").isdecimal() else None
        (count,) = change.counts([NodeGroup("all", size, None, frozenset(), words)], [], named)
        scenario["nodes"] = size + count
        gone = [range(size + count, size)]
    else:
        raise BadInputError(
            "add_nodes: expected a machine with `nodes`, or a slurm.conf or JSON as its `platform`"
            + (f"; the links and routes of {name} cannot be made up for new nodes" if name else "")
        )
    lost = {*itertools.chain(*gone)}
    if lost and scenario.get("snapshot") and min(lost) < size - len(lost):
        raise BadInputError(
            "add_nodes: a snapshot's nodes are this machine's first, so only its last can go"
        )
    before = [f"node{place}" for place in range(size)] if lost else []
    return changed, before, [node for place, node in enumerate(before) if place not in lost]


class LineChange(NamedTuple):
    file: str
    number: int
    old: str  # without its comment, and empty if the line is new
    new: str  # empty if the line is gone


def line_changes(before: Recipe, after: Recipe, blobs: Blobs) -> list[LineChange]:
    """How to get from the slurm.conf or oar.conf of one recipe to that of its variant."""
    old, new = _lines_of(before, blobs), _lines_of(after, blobs)
    lines = (LineChange(*place, old.get(place, ""), new.get(place, "")) for place in old | new)
    return [line for line in lines if line.old != line.new]


def _lines_of(recipe: Recipe, blobs: Blobs) -> dict[tuple[str, int], str]:
    """By file and number. A change leaves each line its number."""
    if OAR_CONF in recipe.sources:
        lines = text_of(OAR_CONF, blobs[recipe.sources[OAR_CONF]]).splitlines()
        return {(OAR_CONF, number): line for number, line in enumerate(lines, 1)}
    conf = _slurms_conf(recipe, blobs)
    parts = [conf, conf.beside("gres.conf"), conf.beside("topology.conf")] if conf else []
    return {(line.file, line.number): line.code for part in parts if part for line in part.lines}
