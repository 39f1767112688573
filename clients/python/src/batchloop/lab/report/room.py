"""Tells over time whether the machine had room for a job, and if not, what it lacked.

The rules are those by which the simulator explains a live job, in simcore/batch/why_waiting.cc.
Jobs that ask for the same have the same answer, so the cost follows the distinct requests and the
times in which they wait, and not the length of the queue.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from batchloop.lab.report.intervals import members, union
from batchloop.lab.report.wait_causes import CODES

_MOST_KEPT_COUNTS = 8


class Share(NamedTuple):
    """Of one node, or an array of each for many nodes."""

    cores: Any
    memory: Any
    gpus: Any


class Spread(NamedTuple):
    """The totals of a job that may take from each node what it can give."""

    cores: float
    gpus: float
    least: Share  # of a node
    memory_per_core: float
    widest: float


@dataclass(frozen=True)
class Demand:
    eligible: Any  # a truth value for each node
    shares: tuple[tuple[int, Share], ...]  # so many nodes with each, the largest share first
    whole_nodes: bool = True
    spread: Spread | None = None


@dataclass(frozen=True)
class Reserved:
    """What the reservations that bind a job keep from it, by node.

    The jobs of a reservation's owner use up its shares, so for those it has only bounds.
    """

    nodes: Any  # whether there is any
    at_least: Share
    at_most: Share


class Steps(NamedTuple):
    """From each time on, that cause holds. Only the times that were asked for are right."""

    times: Any
    causes: Any


class WholeNodes:
    """For jobs that need only nodes. Its cost does not depend on the size of the machine."""

    def __init__(self, held: pd.DataFrame, offline: pd.DataFrame, unit_cause: str) -> None:
        """Both tables have start, end, low and high."""
        drained = offline[offline["state"] == "drained"]
        # A node that is both held and drained must be taken away only once.
        parts = [offline.assign(sign=1), held.assign(sign=1), *_overlaps(held, drained)]
        blocks = pd.concat(part[["start", "end", "low", "high", "sign"]] for part in parts)
        self._low, self._high, self._sign = (blocks[n].to_numpy() for n in ("low", "high", "sign"))
        ends = np.concatenate([blocks["start"], blocks["end"], [-np.inf]])
        places, self._times = pd.factorize(ends, sort=True)
        self._starts, self._ends = places[:-1].reshape(2, -1)
        self._offline_blocks = len(offline)
        self._unit_cause = unit_cause
        self._counts: dict[bytes, tuple[Any, Any]] = {}
        self.work = 0

    def steps(self, demand: Demand, reserved: Reserved | None, starts: Any, ends: Any) -> Steps:
        firsts = self._times.searchsorted(starts, "right") - 1
        at = members(*union(firsts, self._times.searchsorted(ends)))[0]
        self.work += len(at) // 4  # which cost that much less than those of SharedNodes
        needed = sum(count for count, _ in demand.shares)
        in_service, free = self._count(demand.eligible)
        causes = np.full(len(at), CODES["scheduler"], np.int8)
        if reserved:
            unreserved = self._count(demand.eligible & ~reserved.nodes)[1]
            causes[unreserved[at] < needed] = CODES["reservation"]
        causes[free[at] < needed] = CODES[self._unit_cause]
        if self._offline_blocks:
            causes[in_service[at] < needed] = CODES["offline_nodes"]
        changes = np.append(True, causes[1:] != causes[:-1])
        return Steps(self._times[at[changes]], causes[changes])

    def _count(self, nodes: Any) -> tuple[Any, Any]:
        """How many of them are in service from each time on, and how many of those are free."""
        key = np.packbits(nodes).tobytes()
        if (counts := self._counts.pop(key, None)) is None:
            before = np.append(0, nodes.cumsum())
            sizes = before.take(self._high, mode="clip") - before.take(self._low, mode="clip")
            sizes *= self._sign

            def left_by(count: int) -> Any:
                changes = np.bincount(self._starts[:count], sizes[:count], len(self._times))
                changes -= np.bincount(self._ends[:count], sizes[:count], len(self._times))
                return (before[-1] - changes.cumsum()).astype(np.int32)

            counts = left_by(self._offline_blocks), left_by(len(sizes))
            self.work += len(sizes)
            if len(self._counts) == _MOST_KEPT_COUNTS:
                del self._counts[next(iter(self._counts))]
        self._counts[key] = counts
        return counts


def _overlaps(held: pd.DataFrame, drained: pd.DataFrame) -> Iterator[pd.DataFrame]:
    if drained.empty:
        return
    columns = ["start", "low", "end", "high"]
    blocks = held.sort_values("start")[columns].to_numpy(float)
    starts, reach = blocks[:, 0].copy(), np.maximum.accumulate(blocks[:, 2])
    found = []
    for drain in drained[columns].to_numpy(float):
        near = blocks[reach.searchsorted(drain[0]) : starts.searchsorted(drain[2])]
        common = np.hstack([np.maximum(near[:, :2], drain[:2]), np.minimum(near[:, 2:], drain[2:])])
        found.append(common[(common[:, :2] < common[:, 2:]).all(axis=1)])
    table = pd.DataFrame(np.vstack(found), columns=columns)
    yield table.astype({"low": int, "high": int}).assign(sign=-1)


class SharedNodes:
    """For jobs that need cores, memory and GPUs. It follows each node by itself."""

    def __init__(self, capacity: Share, held: pd.DataFrame, offline: pd.DataFrame) -> None:
        """Both tables have start, end, low and high; `held` has the amounts on each node too.

        A row of `held` with `whole` has all cores and GPUs.
        """
        blocks = pd.concat([held.assign(out=0), offline.assign(out=1, whole=False)])
        nodes, block = members(blocks["low"].to_numpy(), blocks["high"].to_numpy())
        machine = np.arange(len(capacity.cores))
        times = np.concatenate(
            [
                np.full(len(machine), -np.inf),
                *(blocks[e].to_numpy()[block] for e in ("start", "end")),
            ]
        )
        every_node = np.concatenate([machine, nodes, nodes])
        # Each row is the state of one node after one change. The rows are in order of node.
        order = np.lexsort((times, every_node))
        self._node, self._time = every_node[order], times[order]
        whole = blocks["whole"].to_numpy(bool)[block]

        def taken(name: str, of_whole_node: Any = None) -> Any:
            amounts = blocks[name].fillna(0).to_numpy(float)[block]
            if of_whole_node is not None:
                amounts = np.where(whole, of_whole_node[nodes], amounts)
            return np.concatenate([np.zeros(len(machine)), amounts, -amounts])[order].cumsum()

        self._capacity = capacity
        self._in_service = taken("out") == 0
        used = (taken("cores", capacity.cores), taken("memory"), taken("gpus", capacity.gpus))
        self._free = Share(
            *((c[self._node] - u).clip(0) for c, u in zip(capacity, used, strict=True))
        )
        self._by_time = np.argsort(self._time, kind="stable")[len(machine) :]
        turns = np.zeros(len(order), np.int64)
        turns[self._by_time] = np.arange(1, len(self._by_time) + 1)
        self._keys = self._node * len(order) + turns
        self._has_outages = not offline.empty
        self._chosen: tuple[Any, Any, Any] = (None, None, None)
        self.work = 0

    def steps(self, demand: Demand, reserved: Reserved | None, starts: Any, ends: Any) -> Steps:
        sweep = self._sweep(demand.eligible, starts, ends)
        self.work += len(sweep.rows)
        nodes, in_service = self._node[sweep.rows], self._in_service[sweep.rows]
        capacity = Share(*(amounts[nodes] for amounts in self._capacity))
        free = Share(*(amounts[sweep.rows] for amounts in self._free))
        causes = np.full(len(sweep.times), CODES["scheduler"], np.int8)

        def blame(cause: str, room: Share, *, is_last: bool = False) -> None:
            fits, surely = _fits(demand, room, capacity, in_service, sweep)
            is_open = causes == CODES["scheduler"]
            causes[is_open & ~fits] = CODES[cause]
            if is_last:
                causes[is_open & fits & ~surely] = CODES["unknown"]

        # Each obstacle is tried together with those before it.
        largest = demand.shares[0][1]
        obstacles = [("offline_nodes", capacity)] if self._has_outages else []
        unit_cause = "nodes" if demand.whole_nodes else "cores"
        obstacles.append((unit_cause, capacity._replace(cores=free.cores)))
        if largest.gpus and not demand.whole_nodes:
            obstacles.append(("gpus", free._replace(memory=capacity.memory)))
        if largest.memory:
            obstacles.append(("memory", free))
        if reserved:
            for cause, kept in (("reservation", reserved.at_least), ("unknown", reserved.at_most)):
                left = (
                    np.where(k[nodes] < f, f - k[nodes].clip(0, 2**63), 0)
                    for f, k in zip(free, kept, strict=True)
                )
                obstacles.append((cause, Share(*left)))
        for place, (cause, room) in enumerate(obstacles, 1):
            blame(cause, room, is_last=place == len(obstacles))
        changes = np.append(True, causes[1:] != causes[:-1])
        return Steps(sweep.times[changes], causes[changes])

    def _sweep(self, eligible: Any, starts: Any, ends: Any) -> "_Sweep":
        if self._chosen[0] is not eligible:
            turns = np.flatnonzero(eligible[self._node[self._by_time]])
            self._chosen = (eligible, turns, self._time[self._by_time[turns]])
            self.work += len(self._by_time) // 8
        _, turns, times = self._chosen
        nodes = np.flatnonzero(eligible)
        # To look up all nodes anew costs more than to follow a short gap between two waits.
        firsts = times.searchsorted(starts, "right")
        firsts, lasts = union(firsts, np.maximum(firsts, times.searchsorted(ends)), len(nodes))
        turns_before = (
            np.where(firsts > 0, turns.take(firsts - 1, mode="clip") + 1, 0)
            if len(turns)
            else firsts
        )
        keys = nodes * len(self._node) + turns_before[:, None]
        initial = self._keys.searchsorted(keys.ravel(), "right") - 1
        changes, window = members(firsts, lasts)
        since = self._time[initial].reshape(keys.shape).max(axis=1)
        return _Sweep(initial, since, self._by_time[turns[changes]], times[changes], window)


class _Sweep:
    """Sums a figure over some nodes, at each time in some windows at which one of them changes."""

    def __init__(self, initial: Any, since: Any, changed: Any, times: Any, window: Any) -> None:
        """`initial` has each node's row as each window opens, and `changed` the rows within."""
        self.rows = np.concatenate([initial, changed, changed - 1])
        self._parts = [len(initial), len(initial) + len(changed)]
        windows = np.arange(len(since))
        self._opens = window.searchsorted(windows)
        last_of_instant = np.flatnonzero(np.diff(times, append=np.inf) > 0)
        places = last_of_instant.searchsorted(self._opens)
        self.times = np.insert(times[last_of_instant], places, since)
        self._window = np.insert(window[last_of_instant], places, windows)
        self._passed = np.insert(last_of_instant + 1, places, self._opens)

    def total(self, by_row: Any) -> Any:
        initial, after, before = np.split(by_row.astype(np.int64), self._parts)
        moved = np.append(0, (after - before).cumsum())
        offsets = initial.reshape(len(self._opens), -1).sum(axis=1) - moved[self._opens]
        return offsets[self._window] + moved[self._passed]


def _fits(
    demand: Demand, room: Share, capacity: Share, in_service: Any, sweep: _Sweep
) -> tuple[Any, Any]:
    """At each time, whether it may fit, and whether it surely does."""

    def covers(share: Share) -> Any:
        enough = in_service & (room.cores >= share.cores)
        return enough & (room.memory >= share.memory) & (room.gpus >= share.gpus)

    # The largest share comes first, so a node that takes one also takes any later one.
    evenly, needed = True, 0
    for count, share in demand.shares:
        needed += count
        asked = capacity._replace(memory=share.memory) if demand.whole_nodes else share
        evenly &= sweep.total(covers(asked)) >= needed
    if not (spread := demand.spread):
        return evenly, evenly
    usable = covers(spread.least)
    cores = room.cores
    if spread.memory_per_core:
        cores = np.minimum(cores, np.floor(room.memory / spread.memory_per_core))
    nodes = sweep.total(usable)
    unevenly = (nodes >= needed) & (sweep.total(cores * usable) >= spread.cores)
    if spread.gpus > spread.cores:
        # Each node that gives GPUs must get a core too, so only the nodes with the most count.
        levels = range(1, int(capacity.gpus.max()) + 1)
        counts = (sweep.total(usable & (room.gpus >= level)) for level in levels)
        unevenly &= sum(np.minimum(count, spread.cores) for count in counts) >= spread.gpus
    elif spread.gpus:
        unevenly &= sweep.total(room.gpus * usable) >= spread.gpus
    is_narrow_enough = np.minimum(nodes, spread.cores) <= spread.widest
    return evenly | unevenly, evenly | (unevenly & is_narrow_enough)
