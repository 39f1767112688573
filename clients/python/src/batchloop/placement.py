"""Which nodes and shares a job gets, from what a scheduler says of them."""

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from batchloop import errors
from batchloop.jobs import Allocation, Job
from batchloop.mirror import Mirror
from batchloop.nodes import NodeSet, union
from batchloop.shares import NodeShare, Runs, checked, largest_of, not_covered, runs_of

# A number of nodes, the nodes themselves, or a share for each.
Nodes = int | Iterable[int] | Mapping[int, NodeShare]


class Wish(NamedTuple):
    """The arguments of a start or a resize."""

    nodes: Nodes
    cores_per_node: int | None = None
    gpus_per_node: int | None = None
    shares: bool | None = None


class Placement(Mirror):
    """Nothing here changes the picture. A wish that breaks a rule raises a RefusedError."""

    def _allocate(self, job: Job, wish: Wish) -> Allocation:
        named = NodeSet(wish.nodes) if isinstance(wish.nodes, Iterable) else None
        if named is None and not isinstance(wish.nodes, numbers.Integral):
            raise TypeError(f"expected nodes or a whole number of them, found {wish.nodes!r}")
        size = len(named or ()) if isinstance(wish.nodes, Iterable) else int(wish.nodes)
        _check_size(job, size, wish)
        runs = self._shares_for(job, size, wish) if self._gets_shares(job, wish) else ()
        if named is None:
            layout = self._choose(job, size, wish.gpus_per_node, runs)
        else:
            layout = [p for p in (*(p & named for p in job.layout), named - job.nodes) if p]
        if isinstance(wish.nodes, Mapping):
            runs = runs_of(checked(wish.nodes[node]) for part in layout for node in part)
        allocation = Allocation.of(layout, runs)
        if named is not None or self._ledger:
            self._check(job, allocation)
        return allocation

    def _gets_shares(self, job: Job, wish: Wish) -> bool:
        names_shares = wish.cores_per_node is not None or isinstance(wish.nodes, Mapping)
        if wish.shares is False and names_shares:
            raise errors.BadSharesError(f"{job}: expected no cores or shares beside shares=False")
        if job.eligibility.whole_nodes:
            if names_shares:
                why = "it asks for them" if self.info.allocates_shares else 'see allocate="shares"'
                raise errors.BadSharesError(f"{job}: expected no shares, but whole nodes: {why}")
            return False
        if wish.shares is not None:
            return wish.shares
        if job.nodes:
            return names_shares or bool(job.shares)
        return names_shares or not isinstance(wish.nodes, Iterable)

    def _shares_for(self, job: Job, size: int, wish: Wish) -> Runs:
        """Those that it has or asks for, with the cores and GPUs of the wish."""
        runs = [(size, largest_of(job.shares))] if job.shares else job.eligibility.shares_for(size)
        changes = {}
        # A total is split as the server has told, so it leaves nothing to choose.
        if wish.gpus_per_node is not None and not job.request.num_gpus:
            changes["gpus"] = wish.gpus_per_node
        if wish.cores_per_node is not None:
            changes["cores"] = wish.cores_per_node
            if job.request.memory_per_core and not job.request.memory_per_node:
                changes["memory"] = job.request.memory_per_core * wish.cores_per_node
        return [(n, checked(share._replace(**changes))) for n, share in runs] if changes else runs

    def _most_gpus(self, job: Job, nodes: NodeSet, at_most: int) -> int:
        least = job.request.gpus_per_node.min
        if at_most <= least:
            return least
        on_each = min(group.gpus for part, group in self.groups if part & nodes)
        return max(least, min(at_most, on_each))

    def _choose(self, job: Job, size: int, gpus: int | None, runs: Runs) -> list[NodeSet]:
        """The job's new nodes, in parts that follow the order of its ranks."""
        share = runs[0][1] if runs else None
        layout, chosen = [], NodeSet()
        for candidates in self._by_preference(job, gpus, share):
            if part := (candidates - chosen).lowest(size - len(chosen)):
                layout.append(part)
                chosen |= part
            if len(chosen) == size:
                return layout
        short = self._short_resource(job, size, share)
        raise errors.BUSY[short](
            f"{job}: {size} nodes are wanted, {len(chosen)} to be had"
            + ("" if short == "nodes" else f", for want of {short}")
        )

    def _by_preference(
        self, job: Job, gpus: int | None, share: NodeShare | None
    ) -> Iterator[NodeSet]:
        """Sets of nodes, which may overlap, in the order in which the job is given them."""
        yield from job.layout
        # A running job falls back to its minimum of GPUs only for want of other nodes.
        least = job.request.gpus_per_node.min
        counts = [max(job.gpus_per_node, least), least] if gpus is None else [gpus]
        end = job.planned_end if job.nodes else self._end_if_started(job)
        if job.nodes:
            yield self._to_grow_into(job, self._free_for(job, share, counts[0], end))
        # The rest is for a scheduler that asks for more nodes than are eligible.
        for count, safe_until in itertools.product(counts, (end, math.inf)):
            free = self._free_for(job, share, count, safe_until)
            yield free - self.leaving
            yield free

    def _short_resource(self, job: Job, size: int, share: NodeShare | None) -> str:
        """The first that too few of the nodes which suit the job have free."""
        nodes = job.eligibility.nodes - self.out_of_service - self.asleep
        if share is None or len(nodes) < size:
            return "nodes"
        for name, amount in share._asdict().items():
            nodes &= self.nodes_with_free(**{name: amount}) | job.nodes
            if len(nodes) < size:
                return name
        return "unreserved resources"

    def _check(self, job: Job, allocation: Allocation) -> None:
        nodes = union(allocation.layout)
        gain = nodes - job.nodes
        if unknown := gain - self.nodes:
            raise errors.BadNodesError(f"{job}: the machine has no nodes {unknown}")
        taken = nodes if job.suspended else gain
        # A job may be resumed in place on nodes that are drained.
        unusable = self.out_of_service | self.asleep if gain else self.asleep
        if offline := taken & unusable:
            raise errors.OfflineNodesError(f"{job}: the nodes {offline} are offline")
        if allocation.shares and (unsuitable := gain - job.eligibility.nodes):
            raise errors.HardwareError(f"{job}: the nodes {unsuitable} do not suit it")
        if not self.info.allow_oversubscription:
            self._check_room(job, allocation, taken)

    def _check_memory_to_keep(self, job: Job, held: Allocation) -> None:
        """What a pending shrink was to free may be promised to another job by now."""
        if held == job.allocation or self.info.allow_oversubscription:
            return
        memory = [(nodes, NodeShare(memory=one.memory)) for nodes, one in self._claims(job, held)]
        if short := self._open_ledger().shortage(memory, freed=self._claims_of(job)):
            raise errors.BusyMemoryError(f"{job}: its memory on {short[1]} is promised to others")

    def _check_room(self, job: Job, allocation: Allocation, gain: NodeSet) -> None:
        if not allocation.shares and (busy := gain & self._promised):
            raise errors.BusyNodesError(f"{job}: the nodes {busy} are not free")
        kept_whole, kept_shares = self._kept_from(job)
        if reserved := gain & kept_whole:
            raise errors.ReservedError(f"{job}: the nodes {reserved} are reserved for others")
        if not self._ledger:
            return
        own = self._claims_of(job)
        claims = not_covered(self._claims(job, allocation), own)
        if short := self._ledger.shortage(claims, freed=own):
            raise errors.BUSY[short[0]](f"{job}: short of {short[0]} on node {short[1]}")
        if kept_shares and (short := self._ledger.shortage(claims, beyond=kept_shares, freed=own)):
            raise errors.ReservedError(
                f"{job}: reservations of others leave the nodes {short[1]} short of {short[0]}"
            )


def _check_size(job: Job, size: int, wish: Wish) -> None:
    may_spread = job.request.spreads and isinstance(wish.nodes, Mapping)
    if size < job.num_nodes_min or (size > job.num_nodes_max and not may_spread):
        raise errors.SizeError(
            f"{job}: expected {job.num_nodes_min} to {job.num_nodes_max} nodes, found {size}"
        )
    if wish.gpus_per_node is None and wish.cores_per_node is None:
        return
    if isinstance(wish.nodes, Mapping):
        raise TypeError("expected no cores_per_node or gpus_per_node beside a share for each node")
    gpus, cores = job.request.gpus_per_node, job.request.cores_per_node
    if wish.gpus_per_node is not None and not gpus.min <= wish.gpus_per_node <= gpus.max:
        raise errors.SizeError(
            f"{job}: expected {gpus.min} to {gpus.max} GPUs per node, found {wish.gpus_per_node}"
        )
    if wish.cores_per_node is not None and not (
        max(1, cores.min) <= wish.cores_per_node <= (cores.max or math.inf)
    ):
        expected = f"{cores.min} to {cores.max}" if cores.max else "1 or more"
        raise errors.SizeError(
            f"{job}: expected {expected} cores per node, found {wish.cores_per_node}"
        )
