"""Adds nodes to a generated machine's JSON, or removes some."""

import json
import re
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.site.node_change import NodeChange, NodeGroup
from batchloop.named_files import without_comments

# simcore/formats/platforms/topology_reader.cc has the presets.
_NODES_OF_PRESETS = {"frontera": 8368, "theta": 4392}
_NODES_PER_GROUP_OF_PRESETS = {"theta": 384}


def change_json_machine(name: str, text: str, change: NodeChange) -> tuple[str, int, list[range]]:
    """The new text, the number of nodes before, and the ids of those that are gone."""
    try:
        machine = _plain(json.loads(without_comments(text)))
        preset = str(machine.get("preset")).lower()
        kinds = [_plain(kind) for kind in machine.get("node_kinds", ())]
        if "nodes" in machine or kinds or "groups" not in machine:
            size = 0 if kinds else machine.get("nodes") or _NODES_OF_PRESETS[preset]
        else:
            per_group = machine.get("nodes_per_group") or _NODES_PER_GROUP_OF_PRESETS[preset]
            size = int(machine["groups"]) * int(per_group)
        listed = kinds or [{"count": size}]
        groups = [_group_of(machine, kind, at) for at, kind in enumerate(listed)]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise BadInputError(
            f'{name}: expected a machine with "nodes" or "node_kinds": {error}'
        ) from None
    ends = [sum(group.size for group in groups[: at + 1]) for at in range(len(groups))]
    node = re.fullmatch(r"node(\d{1,10})", change.like or "", re.ASCII)
    named = next((at for at, end in enumerate(ends) if node and int(node[1]) < end), None)
    partitions = sorted({partition for group in groups for partition in group.partitions})
    counts = change.counts(groups, partitions, named)

    # New nodes come after all others, which so keep their ids and their switches.
    moved = {"partitions": [*change.partitions]} if change.partitions else {}
    changes = [*zip(listed, groups, counts, strict=True)]
    kept = [kind | {"count": group.size + min(0, count)} for kind, group, count in changes]
    added = [kind | {"count": count} | moved for kind, _, count in changes if count > 0]
    machine.pop("groups", None)
    machine["nodes"] = ends[-1] + sum(counts)
    if kinds:
        machine["node_kinds"] = [kind for kind in kept + added if kind["count"]]
        left = {word for kind in machine["node_kinds"] for word in _names(kind.get("partitions"))}
        if emptied := [partition for partition in partitions if partition not in left]:
            raise BadInputError(f"add_nodes: the partition {emptied[0]} would have no nodes")
    gone = [range(end + count, end) for end, count in zip(ends, counts, strict=True) if count < 0]
    return json.dumps(machine, indent=2) + "\n", ends[-1], gone


def _plain(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def _names(value: Any) -> list[str]:
    text = ",".join(value) if isinstance(value, list) else value or ""
    return [name for name in re.split(r"[,;\s]+", text) if name]


def _group_of(machine: dict[str, Any], kind: dict[str, Any], place: int) -> NodeGroup:
    has = machine | kind
    words = _names(has.get("features"))
    words += ["gpu", *_names(has.get("gpu_type"))] if int(has.get("gpus", 0)) else []
    hardware = {key: value for key, value in has.items() if key not in ("count", "partitions")}
    if int(kind["count"]) < 1:
        raise ValueError(f"it has {kind['count']} nodes of a kind")
    return NodeGroup(
        label=f"entry {place + 1} of node_kinds",
        size=int(kind["count"]),
        hardware=json.dumps(hardware, sort_keys=True),
        partitions=frozenset(_names(kind.get("partitions"))),
        words=frozenset(word.lower() for word in words),
        has_features=bool(has.get("features")),
    )
