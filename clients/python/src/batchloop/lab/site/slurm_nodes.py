"""Adds nodes to a slurm.conf and the files beside it, or removes some."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from batchloop.lab.site.conf_files import Conf, Line
from batchloop.lab.site.host_lists import compress, expand, split_number
from batchloop.lab.site.node_change import NodeChange, NodeGroup

_NEW_NAMES = {"procs": "cpus", "feature": "features"}
# Each has one value for each node of its line. A simulation uses none of them.
_ADDRESSES = ("nodeaddr", "nodehostname", "bcastaddr", "port")
_NOT_HARDWARE = ("nodename", "state", "reason", *_ADDRESSES)
_HOST_LISTS = ("nodename", "nodes", "downnodes", "suspendexcnodes")

Attributes = dict[str, str]  # by keys in small letters


class SlurmMachine:
    def __init__(self, conf: Conf) -> None:
        self._conf = conf
        self._gres, self._topology = conf.beside("gres.conf"), conf.beside("topology.conf")
        self._confs = [part for part in (conf, self._gres, self._topology) if part]
        self._spellings: dict[str, str] = {
            key.lower(): key
            for line in conf.lines
            if line.kind == "nodename"
            for key in re.findall(r"(\w+)\s*=", line.code)
        }
        self.nodes = self._read_nodes()

    def changed_files(self) -> dict[str, bytes]:
        return {name: text for part in self._confs for name, text in part.changed_files().items()}

    def change(self, change: NodeChange) -> None:
        """New nodes come after all others, which so keep their ids. The last of a kind go first."""
        partitions = self._partitions()
        groups = self._groups(partitions)
        named = next((at for at, names in enumerate(groups.values()) if change.like in names), None)
        counts = change.counts([*groups], [*partitions], named)
        gone: set[str] = set()
        models: dict[str, tuple[int, Collection[str]]] = {}
        for (group, names), count in zip(groups.items(), counts, strict=True):
            if count < 0:
                gone.update(names[count:])
            elif count > 0:
                model = change.like if change.like and change.like in names else names[-1]
                models[model] = count, change.partitions or group.partitions
        if gone:
            self._remove(gone)
        if models:
            for model, new in self._add(
                {name: count for name, (count, _) in models.items()}
            ).items():
                for partition in models[model][1]:
                    partitions[partition] += new
        self.nodes = self._read_nodes()
        self._set_partitions(
            {name: [*filter(self.nodes.get, partitions[name])] for name in partitions}
        )

    def _node_lines(self) -> Iterator[tuple[Line, Attributes]]:
        """Each line of nodes or DEFAULT line, with all the attributes that hold for it."""
        defaults: Attributes = {}
        for line in self._conf.lines:
            if line.kind == "nodename":
                own = {_NEW_NAMES.get(key, key): value for key, value in line.entries.items()}
                yield line, defaults | own
                if _is_default(own):
                    defaults |= own

    def _read_nodes(self) -> dict[str, Attributes]:
        return {
            name: attributes
            for _, attributes in self._node_lines()
            if not _is_default(attributes) and attributes.get("state", "").upper() != "FUTURE"
            for name in expand(attributes["nodename"])
        }

    def _partitions(self) -> dict[str, list[str]]:
        sets = {name: [name] for name in self.nodes}
        for name, attributes in self.nodes.items():
            for feature in attributes.get("features", "").split(","):
                sets.setdefault(f"feature{{{feature}}}", []).append(name)

        def members(entries: Mapping[str, str]) -> list[str]:
            words = expand(entries.get("nodes", ""))
            words += [f"feature{{{entries['feature']}}}"] if "feature" in entries else []
            lists = (self.nodes if word.upper() == "ALL" else sets.get(word, ()) for word in words)
            return [*dict.fromkeys(itertools.chain.from_iterable(lists))]

        for _, entries in self._conf.records("nodeset"):
            sets[entries["nodeset"]] = members(entries)
        records = self._conf.records("partitionname")
        return {entries["partitionname"]: members(entries) for _, entries in records}

    def _groups(self, partitions: Mapping[str, Sequence[str]]) -> dict[NodeGroup, list[str]]:
        devices: dict[str | None, list[tuple[str, ...]]] = {}
        for entries in (line.entries for line in self._gres.lines) if self._gres else ():
            device = tuple(entries.get(key, "").lower() for key in ("name", "type"))
            for name in expand(entries["nodename"]) if "nodename" in entries else [None]:
                devices.setdefault(name, []).append(device)
        member_of: dict[str, set[str]] = {name: set() for name in self.nodes}
        for partition, names in partitions.items():
            for name in names:
                member_of[name].add(partition)
        members: dict[tuple[frozenset[tuple[str, str]], frozenset[str], frozenset[str]], list[str]]
        members = {}
        for name, attributes in self.nodes.items():
            hardware = frozenset(
                pair for pair in attributes.items() if pair[0] not in _NOT_HARDWARE
            )
            words = _words_for(attributes, devices.get(name, devices.get(None, [])))
            members.setdefault((hardware, words, frozenset(member_of[name])), []).append(name)
        return {
            NodeGroup(
                label=compress(names),
                size=len(names),
                hardware=(hardware, words),
                partitions=member,
                words=words,
                has_features=bool(dict(hardware).get("features")),
            ): names
            for (hardware, words, member), names in members.items()
        }

    def _add(self, counts: Mapping[str, int]) -> dict[str, list[str]]:
        """So many nodes like each of these. Returns their names, by those of their models."""
        highest = self._highest_numbers()
        new: dict[str, list[str]] = {}
        hardware: dict[str, Attributes] = {}
        for model, count in counts.items():
            stem, digits = split_number(model)
            numbers = range(highest[stem] + 1, highest[stem] + count + 1)
            highest[stem] += count
            new[model] = [stem + str(number).zfill(len(digits)) for number in numbers]
            is_cloud = self.nodes[model].get("state", "").upper() == "CLOUD"
            hardware[model] = {
                key: value
                for key, value in self.nodes[model].items()
                if key not in _NOT_HARDWARE or (key == "state" and is_cloud)
            }
        self._confine_defaults(set.intersection(*map(set, hardware.values())))
        for model, names in new.items():
            line = self._conf.append(f"NodeName={compress(names)}")
            for key, value in hardware[model].items():
                line.set(self._spelling(key), value)
        for part, key in ((self._gres, "NodeName"), (self._topology, "Nodes")):
            for line in part.lines if part else ():
                listed = expand(line.entries.get(key.lower(), ""))
                if more := [name for model in listed for name in new.get(model, ())]:
                    line.set(key, compress(listed + more))
        return new

    def _spelling(self, key: str) -> str:
        return self._spellings.get(key, {"cpus": "CPUs"}.get(key, key.capitalize()))

    def _highest_numbers(self) -> Counter[str]:
        """That any of the files has after each stem of a name, also for nodes that are absent."""
        highest: Counter[str] = Counter()
        for line in (line for part in self._confs for line in part.lines):
            for key in (*_HOST_LISTS, "nodeset"):
                for stem, number in map(split_number, expand(line.entries.get(key, ""))):
                    highest[stem] = max(highest[stem], int(number or 0))
        return highest

    def _confine_defaults(self, stated: Collection[str]) -> None:
        """Keeps the DEFAULT lines from giving a new last line more than the keys that it states.

        No later line can take a default back, so it moves to the lines that it holds for.
        """
        lines = [*self._node_lines()]
        defaults = [line for line, attributes in lines if _is_default(attributes)]
        unwanted = {_NEW_NAMES.get(key, key) for line in defaults for key in line.entries}
        unwanted -= {"nodename", *stated}
        for line, attributes in lines:
            written = {_NEW_NAMES.get(key, key): key for key in line.entries}
            for key in sorted(unwanted & attributes.keys()):
                if _is_default(attributes):
                    line.remove(written.get(key, key))
                elif key not in written:
                    line.set(self._spelling(key), attributes[key])
            if _is_default(attributes) and len(line.entries) == 1:
                line.rewrite("")

    def _remove(self, gone: Collection[str]) -> None:
        for line in (line for part in self._confs for line in part.lines):
            for key in [key for key in _HOST_LISTS if key in line.entries]:
                names = expand(line.entries[key])
                kept = [name for name in names if name not in gone]
                if len(kept) == len(names):
                    continue
                if not kept and key in ("nodename", "downnodes"):
                    line.rewrite("")
                    break
                line.set(key, compress(kept))
                for address in _ADDRESSES:
                    line.remove(address)
        while self._topology and (bare := self._bare_switch(self._topology)):
            name = bare.entries[bare.kind]
            bare.rewrite("")
            for line in self._topology.lines:
                if name in (below := expand(line.entries.get("switches", ""))):
                    line.set("Switches", compress(other for other in below if other != name))

    @staticmethod
    def _bare_switch(topology: Conf) -> Line | None:
        """Slurm refuses a switch with nothing below it."""
        for line in topology.lines:
            if "" in (line.entries.get("nodes"), line.entries.get("switches")):
                return line
        return None

    def _set_partitions(self, wanted: Mapping[str, Sequence[str]]) -> None:
        """One that names its nodes by ALL or by a feature may have gained too many."""
        found = self._partitions()
        for line, entries in self._conf.records("partitionname"):
            name = entries["partitionname"]
            if {*found[name]} != {*wanted[name]}:
                line.set("Nodes", compress(wanted[name]))


def _is_default(attributes: Attributes) -> bool:
    return attributes["nodename"].upper() == "DEFAULT"


def _words_for(attributes: Attributes, devices: Sequence[tuple[str, ...]]) -> frozenset[str]:
    """What `like` may call a node. `devices` are the names and types of its lines in gres.conf."""
    words = attributes.get("features", "").lower().split(",")
    for resource in re.sub(r"\(.*?\)", "", attributes.get("gres", "").lower()).split(","):
        name, *parts = resource.split(":")
        if name == "gpu" and parts[-1:] != ["0"]:
            types = [part for part in parts if not part.isdecimal() and part != "no_consume"]
            words += ["gpu", *(types or [kind for device, kind in devices if device == "gpu"])]
    return frozenset(filter(None, words))
