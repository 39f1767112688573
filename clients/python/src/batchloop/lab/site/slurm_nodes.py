"""Adds nodes to a slurm.conf and the files beside it, or removes some."""

import itertools
import re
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
        for (group, names), count in zip(groups.items(), counts, strict=True):
            if count < 0:
                gone.update(names[count:])
            elif count > 0:
                model = change.like if change.like and change.like in names else names[-1]
                new = self._add(model, count)
                for name in change.partitions or group.partitions:
                    partitions[name] += new
        if gone:
            self._remove(gone)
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
                if own["nodename"].upper() == "DEFAULT":
                    defaults |= own

    def _read_nodes(self) -> dict[str, Attributes]:
        return {
            name: attributes
            for _, attributes in self._node_lines()
            if attributes["nodename"].upper() != "DEFAULT"
            and attributes.get("state", "").upper() != "FUTURE"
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
            NodeGroup(compress(names), len(names), (hardware, words), member, words): names
            for (hardware, words, member), names in members.items()
        }

    def _add(self, model: str, count: int) -> list[str]:
        names = self._names_after(model, count)
        hardware = {
            key: text for key, text in self.nodes[model].items() if key not in _NOT_HARDWARE
        }
        if self.nodes[model].get("state", "").upper() == "CLOUD":
            hardware["state"] = "CLOUD"
        self._confine_defaults(hardware.keys())
        line = self._conf.append(f"NodeName={compress(names)}")
        for key, value in hardware.items():
            line.set(self._spelling(key), value)
        for part, key in ((self._gres, "NodeName"), (self._topology, "Nodes")):
            for line in part.lines if part else ():
                if model in expand(listed := line.entries.get(key.lower(), "")):
                    line.set(key, compress([*expand(listed), *names]))
        return names

    def _spelling(self, key: str) -> str:
        return self._spellings.get(key, {"cpus": "CPUs"}.get(key, key.capitalize()))

    def _names_after(self, model: str, count: int) -> list[str]:
        """Their numbers go on from the highest that any of the files has for such a name."""
        stem, digits = split_number(model)
        taken = (
            split_number(name)
            for part in self._confs
            for line in part.lines
            for key in (*_HOST_LISTS, "nodeset")
            for name in expand(line.entries.get(key, ""))
        )
        last = max((int(number) for other, number in taken if other == stem and number), default=0)
        return [stem + str(last + step).zfill(len(digits)) for step in range(1, count + 1)]

    def _confine_defaults(self, stated: Collection[str]) -> None:
        """Keeps the DEFAULT lines from giving a new last line more than the keys that it states.

        No later line can take a default back, so it moves to the lines that it holds for.
        """
        lines = [*self._node_lines()]
        defaults = [pair for pair in lines if pair[1]["nodename"].upper() == "DEFAULT"]
        unwanted = [key for key in (defaults[-1][1] if defaults else ()) if key not in stated]
        for line, attributes in lines if unwanted != ["nodename"] else ():
            written = {_NEW_NAMES.get(key, key): key for key in line.entries}
            for key in unwanted:
                if key == "nodename" or key not in attributes:
                    continue
                if attributes["nodename"].upper() == "DEFAULT":
                    line.remove(written.get(key, key))
                elif key not in written:
                    line.set(self._spelling(key), attributes[key])
            if [*line.entries] == ["nodename"] and attributes["nodename"].upper() == "DEFAULT":
                line.rewrite("")

    def _remove(self, gone: Collection[str]) -> None:
        for line in (line for part in self._confs for line in part.lines):
            for key in [key for key in _HOST_LISTS if key in line.entries]:
                names = expand(line.entries[key])
                kept = [name for name in names if name not in gone]
                if len(kept) == len(names):
                    continue
                if not kept and key == line.kind:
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


def _words_for(attributes: Attributes, devices: Sequence[tuple[str, ...]]) -> frozenset[str]:
    """What `like` may call a node. `devices` are the names and types of its lines in gres.conf."""
    words = attributes.get("features", "").lower().split(",")
    for resource in re.sub(r"\(.*?\)", "", attributes.get("gres", "").lower()).split(","):
        name, *parts = resource.split(":")
        if name == "gpu" and parts[-1:] != ["0"]:
            types = [part for part in parts if not part.isdecimal() and part != "no_consume"]
            words += ["gpu", *(types or [kind for device, kind in devices if device == "gpu"])]
    return frozenset(filter(None, words))
