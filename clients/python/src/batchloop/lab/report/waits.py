"""Works out from a run's tables why each job waited, over the whole of its wait."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from batchloop.lab.report.intervals import INSTANT, members, overlay
from batchloop.lab.report.node_lists import blocks_in
from batchloop.lab.report.resources import RESOURCES
from batchloop.lab.report.room import (
    Demand,
    Reserved,
    Share,
    SharedNodes,
    Spread,
    Steps,
    WholeNodes,
)
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.wait_causes import CAUSES, CODES

__all__ = ["CAUSES", "Waits", "explain_waits", "seconds_by_cause"]

MOST_CHANGES_OF_CAUSE = 8
# Past these limits a cause is "unknown". They keep memory under 2 GB, and time under a minute.
_MOST_NODE_CHANGES = 10_000_000
_MOST_WORK = 500_000_000  # looks at the state of a node
_MOST_BINDINGS = 5_000_000  # of one job by one reservation
_SPREAD_COLUMNS = [
    f"requested_{name}"
    for name in ("cores", "gpus", "gpus_per_node", "memory_per_node", "memory_per_core")
]
_UNKNOWN = CODES["unknown"]


@dataclass(frozen=True)
class Waits:
    """A job is a row of the run's `jobs` or, after those, of its `cancelled`."""

    seconds: pd.DataFrame  # by job, a column for each cause that occurs
    # job, start, end, cause, mixed. A stay in the queue whose cause changes too often is one span,
    # which is `mixed`, with its main cause.
    spans: pd.DataFrame
    passed_limit: bool = False


def explain_waits(run: RunResults) -> Waits:
    if "waits" not in run.derived:
        run.derived["waits"] = _Explainer(run).explain()
    waits: Waits = run.derived["waits"]
    return waits


def seconds_by_cause(run: RunResults) -> pd.DataFrame:
    """The rows of the jobs in the run's means, and the columns of the causes that they met."""
    seconds = explain_waits(run).seconds.head(len(run.jobs))[run.jobs["counts"]]
    return seconds.loc[:, seconds.any()]


class _Explainer:
    def __init__(self, run: RunResults) -> None:
        self._run, self._tables = run, run.wait_tables
        self._jobs = run.queued_jobs
        self._rooms: list[WholeNodes | SharedNodes] = []
        self._passed_limit = False
        # Without all that held or reserved nodes, a lack is still certain, but room is not.
        self._knows_all = run.has_wait_tables and not run.is_partial
        self._nodes_of = lru_cache(1)(self._read_nodes)

    def explain(self) -> Waits:
        pieces = self._pieces()
        seconds = np.zeros((len(pieces), len(CAUSES)))
        spans = []
        starts, ends = pieces["start"].to_numpy(), pieces["end"].to_numpy()
        for chosen, steps in self._steps(pieces):
            seconds[chosen], found = _read_off(steps, starts[chosen], ends[chosen])
            spans.append((chosen[found[0]], *found[1:]))
        by_job = pd.DataFrame(seconds, columns=list(CAUSES)).groupby(pieces["job"].to_numpy()).sum()
        by_job = by_job.reindex(range(len(self._jobs)), fill_value=0.0)
        # Such as a wait after a requeue that the allocations do not show.
        untold = self._jobs["wait"] - by_job.sum(axis="columns")
        by_job["unknown"] += untold.where(untold > 1e-3, 0)
        by_job = by_job.where(by_job > INSTANT, 0)
        return Waits(by_job.loc[:, by_job.any()], _joined(spans, pieces), self._passed_limit)

    def _pieces(self) -> pd.DataFrame:
        """The stays in the queue, cut so that only the room on the machine changes within each.

        `cause` is -1 where that room decides. `bound_by` tells the sets of reservations apart.
        """
        run, holds = self._run, self._tables.holds
        holds = holds.assign(job=pd.Index(self._jobs["row"]).get_indexer(holds["job_row"]))
        earlier = self._jobs[self._jobs["submitted"] < 0]
        layers = {
            "starting": pd.concat([holds[holds["cause"] == "starting"], run.launches]),
            "dependency": holds[holds["cause"] == "dependency"],
            "before_run": pd.DataFrame({"job": earlier.index, "start": -np.inf, "end": 0.0}),
        }
        pieces = overlay({"waits": run.stays, "bound_by": self._bindings(), **layers})
        pieces = pieces[pieces["waits"] > 0].reset_index(drop=True)
        causes = np.where(self._can_be_told().to_numpy()[pieces["job"]], -1, _UNKNOWN)
        for name in layers:
            causes[pieces[name] > 0] = CODES[name]
        return pieces[["job", "start", "end", "bound_by"]].assign(cause=causes)

    def _can_be_told(self) -> "pd.Series[bool]":
        run, jobs = self._run, self._jobs
        if run.has_wait_tables:
            return jobs["requested_number_of_resources"].notna()
        # A folder of release 0.1.0 tells which nodes were held, and a table alone not even that.
        has_all_allocations = bool(run.made) and run.resources is None
        return jobs.reindex(columns=["dependencies"])["dependencies"].isna() & has_all_allocations

    @cached_property
    def _reservations(self) -> pd.DataFrame:
        return self._tables.reservations.groupby("index")[["made", "start", "gone"]].first()

    @cached_property
    def _ownership(self) -> tuple[Any, Any]:
        """For each job a row of a table, which says of each reservation whether the job owns it."""
        cells = self._jobs.reindex(columns=["own_reservations"])["own_reservations"]
        rows, lists = pd.factorize(cells)
        owns = np.zeros((len(lists) + 1, len(self._reservations)), bool)
        if len(lists):
            blocks = blocks_in(Path("jobs.csv"), pd.Series(lists, name="own_reservations"))
            indices, block = members(blocks["low"].to_numpy(), blocks["high"].to_numpy())
            owns[blocks["period"].to_numpy()[block], indices] = True
        return rows, owns

    @cached_property
    def _reach(self) -> Any:
        """How long after its start each job's walltime is over."""
        walltimes = self._jobs.reindex(columns=["requested_time"])["requested_time"].to_numpy(float)
        delay = self._run.summary.get("launch_delay", 0)
        return np.where(walltimes >= 0, walltimes, np.inf) + delay - INSTANT

    def _bindings(self) -> pd.DataFrame:
        """When each reservation binds each waiting job. Sums of the weights differ between sets."""
        stays = self._run.stays
        jobs, starts, ends = (stays[name].to_numpy() for name in ("job", "start", "end"))
        reach, (rows, owns) = self._reach[jobs], self._ownership
        weights = np.random.default_rng(0).integers(1, 2**62, len(self._reservations))
        found = [(jobs[:0], starts[:0], ends[:0], weights[:0])]
        count = 0
        for index, (made, start, gone) in enumerate(self._reservations.to_numpy()):
            at = np.flatnonzero((starts < gone) & (ends > made))
            since = np.maximum(starts[at], np.maximum(made, start - reach[at]))
            binds = (since < ends[at]) & ~owns[rows[jobs[at]], index]
            at = at[binds]
            until = np.minimum(ends[at], gone)
            found.append((jobs[at], since[binds], until, np.full(len(at), weights[index])))
            count += len(at) + len(stays) // 1000
            if count > _MOST_BINDINGS:
                self._passed_limit, self._knows_all = True, False
                del found[1:]
                break
        columns = map(np.concatenate, zip(*found, strict=True))
        return pd.DataFrame(dict(zip(("job", "start", "end", "weight"), columns, strict=True)))

    @cached_property
    def _used_reservations(self) -> Any:
        """Whether each has an owner with a job, which may have used a part of it."""
        rows, owns = self._ownership
        has_unknown_jobs = self._run.is_partial or (self._run.other_periods["job"] < 0).any()
        return owns[np.unique(rows)].any(axis=0) | has_unknown_jobs

    def _reserved_from(self, job: int, time: float) -> Reserved:
        made, start, gone = self._reservations.to_numpy().T
        rows, owns = self._ownership
        binds = (
            (made <= time) & (time < gone) & (start < time + self._reach[job]) & ~owns[rows[job]]
        )
        table = self._tables.reservations
        indices = table["index"].to_numpy()
        chosen = np.flatnonzero(binds[indices])
        nodes, block = members(table["low"].to_numpy()[chosen], table["high"].to_numpy()[chosen])
        any_kept = np.zeros(self._run.nodes, bool)
        any_kept[nodes] = True
        bounds = np.zeros((2, len(RESOURCES), self._run.nodes if self._run.resources else 0))
        for place, name in enumerate(RESOURCES if self._run.resources else ()):
            amounts = np.nan_to_num(table[name].to_numpy(float)[chosen], nan=np.inf)
            is_sure = np.isinf(amounts) | ~self._used_reservations[indices[chosen]]
            np.maximum.at(bounds[0, place], nodes, np.where(is_sure, amounts, 0)[block])
            np.add.at(bounds[1, place], nodes, amounts[block])
        return Reserved(any_kept, Share(*bounds[0]), Share(*bounds[1]))

    def _steps(self, pieces: pd.DataFrame) -> Iterator[tuple[Any, Steps]]:
        """Each group of pieces that have the same cause at any time, with those causes."""
        causes = pieces["cause"].to_numpy()
        for cause in np.unique(causes[causes >= 0]):
            yield np.flatnonzero(causes == cause), _always(cause)
        places = np.flatnonzero(causes < 0)
        jobs, starts, ends = (pieces[name].to_numpy() for name in ("job", "start", "end"))
        asked = self._requests().iloc[jobs[places]]
        asked = asked.assign(bound_by=pieces["bound_by"].to_numpy()[places])
        # Those with the same eligible nodes follow each other, which the rooms profit from.
        groups = asked.groupby(list(asked.columns)).indices if len(asked) else {}
        keys: list[Any] = sorted(groups)
        for key in keys:
            chosen = places[groups[key]]
            _, demand_id, size, *totals, is_bound = key
            first = chosen[0]
            demand = self._demand(int(demand_id), int(size), *totals)
            if demand is None:
                # If it has run after all, the scheduler has found a way that we do not know.
                has_run = jobs[chosen] < len(self._run.jobs)
                yield chosen[has_run], _always(_UNKNOWN)
                yield chosen[~has_run], _always(CODES["unsuitable_machine"])
            elif (room := self._room_for(demand)) is None:
                self._passed_limit = True
                yield chosen, _always(_UNKNOWN)
            else:
                middle = (starts[first] + ends[first]) / 2
                reserved = self._reserved_from(jobs[first], middle) if is_bound else None
                steps = room.steps(demand, reserved, starts[chosen], ends[chosen])
                if not self._knows_all:
                    steps.causes[steps.causes == CODES["scheduler"]] = _UNKNOWN
                yield chosen, steps

    @cached_property
    def _demands(self) -> dict[int, list[Any]]:
        by_id: dict[int, list[Any]] = {}
        for row in self._tables.demands.fillna({"widest_spread": 0}).to_dict("records"):
            by_id.setdefault(row["demand"], []).append(row)
        return by_id

    def _requests(self) -> pd.DataFrame:
        """For each job, all that its room depends on."""
        columns = ["demand", "requested_number_of_resources", *_SPREAD_COLUMNS]
        asked = self._jobs.reindex(columns=columns).fillna(0)
        demands = self._tables.demands.drop_duplicates("demand").set_index("demand")
        spreads = asked["demand"].map(demands["widest_spread"]) > 0
        asked.loc[~spreads, _SPREAD_COLUMNS] = 0
        nodes = pd.Series(pd.factorize(demands["resources"])[0], demands.index)
        asked.insert(0, "nodes", asked["demand"].map(nodes).fillna(-1))
        return asked

    def _read_nodes(self, text: str | None) -> Any:
        if text is None:
            return np.ones(self._run.nodes, bool)
        blocks = blocks_in(Path("demands.csv"), pd.Series([text], name="resources"))
        nodes = np.zeros(self._run.nodes, bool)
        nodes[members(blocks["low"].to_numpy(), blocks["high"].to_numpy())[0]] = True
        return nodes

    def _demand(self, demand_id: int, size: int, *totals: float) -> Demand | None:
        """None if even the empty machine has no room for it."""
        if not demand_id:
            fits = size <= self._run.nodes
            return Demand(self._nodes_of(None), ((size, Share(0, 0, 0)),)) if fits else None
        rows = self._demands[demand_id]
        if not rows[0]["possible"]:
            return None
        shares = tuple(
            (row["number_of_resources"], Share(row["cores"], row["memory"], row["gpus"]))
            for row in rows
        )
        spread = None
        if widest := rows[0]["widest_spread"]:
            cores, gpus, gpus_per_node, per_node, per_core = totals
            least = Share(1, per_node or per_core, gpus_per_node)
            spread = Spread(cores, gpus, least, 0 if per_node else per_core, widest)
        nodes = self._nodes_of(rows[0]["resources"])
        return Demand(nodes, shares, bool(rows[0]["whole_nodes"]), spread)

    def _room_for(self, demand: Demand) -> WholeNodes | SharedNodes | None:
        """None past a limit."""
        if sum(room.work for room in self._rooms) > _MOST_WORK:
            return None
        needs_kept_memory = self._has_kept_memory and demand.shares[0][1].memory
        if demand.whole_nodes and not self._has_shared_nodes and not needs_kept_memory:
            return self._whole_nodes
        return self._shared_nodes

    @cached_property
    def _has_kept_memory(self) -> bool:
        return bool(self._run.resources and self._run.resources.kept["memory"].any())

    @cached_property
    def _has_shared_nodes(self) -> bool:
        return self._run.made.get("allocate") == "shares"

    @cached_property
    def _whole_nodes(self) -> WholeNodes:
        run = self._run
        held = run.blocks.join(run.periods[["start", "end"]], on="period")
        held = pd.concat([held, run.other_blocks])
        if run.made.get("allow_oversubscription"):
            held = held.head(0)
        room = WholeNodes(held, self._tables.offline, f"{run.unit.lower()}s")
        self._rooms.append(room)
        return room

    @cached_property
    def _shared_nodes(self) -> SharedNodes | None:
        resources, offline = self._run.resources, self._tables.offline
        assert resources is not None
        held = pd.concat([resources.shares, resources.other_shares, resources.kept])
        held = held[["start", "end", "low", "high", "whole"]].assign(
            **{name: held[f"{name}_each"] for name in RESOURCES}
        )
        if sum(2 * (t["high"] - t["low"]).sum() for t in (held, offline)) > _MOST_NODE_CHANGES:
            return None
        cores, memory, gpus = (resources.nodes[name].to_numpy(float) for name in RESOURCES)
        capacity = Share(cores, np.where(memory > 0, memory, 2.0**63), gpus)
        room = SharedNodes(capacity, held, offline)
        self._rooms.append(room)
        return room


def _always(cause: int) -> Steps:
    return Steps(np.array([-np.inf]), np.array([cause], np.int8))


def _read_off(steps: Steps, starts: Any, ends: Any) -> tuple[Any, tuple[Any, ...]]:
    """The seconds of each interval by cause; and its spans: interval, start, end, cause, mixed."""
    times = steps.times.clip(starts.min(initial=0), ends.max(initial=0))
    firsts = steps.times.searchsorted(starts, "right") - 1
    lasts = steps.times.searchsorted(ends) - 1
    seconds = np.zeros((len(starts), len(CAUSES)))
    for cause in np.flatnonzero(np.bincount(steps.causes)):
        holds = steps.causes == cause
        before = np.append(0, (np.diff(times) * holds[:-1]).cumsum())
        seconds[:, cause] = before[lasts] - before[firsts]
        seconds[:, cause] += holds[lasts] * (ends - times[lasts])
        seconds[:, cause] -= holds[firsts] * (starts - times[firsts])
    mixed = lasts - firsts > MOST_CHANGES_OF_CAUSE
    step, interval = members(firsts, np.where(mixed, firsts, lasts) + 1)
    mixed = mixed[interval]
    following = np.where(mixed, np.inf, np.append(times, np.inf)[step + 1])
    return seconds, (
        interval,
        np.maximum(starts[interval], times[step]),
        np.minimum(ends[interval], following),
        np.where(mixed, seconds.argmax(axis=1)[interval], steps.causes[step]),
        mixed,
    )


def _joined(parts: list[tuple[Any, ...]], pieces: pd.DataFrame) -> pd.DataFrame:
    """One table of the spans, in which none goes on with the cause of the one before it."""
    kinds = (int, float, float, int, bool)
    parts = [tuple(np.zeros(0, kind) for kind in kinds), *parts]
    piece, start, end, cause, mixed = map(np.concatenate, zip(*parts, strict=True))
    job = pieces["job"].to_numpy()[piece]
    spans = pd.DataFrame({"job": job, "start": start, "end": end, "cause": cause, "mixed": mixed})
    spans = spans[end > start + INSTANT].sort_values(["job", "start"])
    before = spans.shift()
    same = ["job", "cause", "mixed"]
    goes_on = (before[same] == spans[same]).all(axis="columns")
    begins = ~(goes_on & (spans["start"] <= before["end"] + 2 * INSTANT)).to_numpy()
    joined: pd.DataFrame = spans[begins].assign(end=spans["end"].to_numpy()[np.roll(begins, -1)])
    joined["cause"] = pd.Categorical.from_codes(joined["cause"].to_numpy(), pd.Index(CAUSES))
    return joined.reset_index(drop=True)
