"""The nodes of a simulation, and what room they have for a job."""

import abc
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from batchloop.jobs import Allocation, Job
from batchloop.nodes import NO_NODES, NodeSet, union
from batchloop.reservations import Reservation
from batchloop.shares import Claim, Eligibility, NodeShare, capacity_of, checked, split
from batchloop.v1 import events_pb2 as events
from batchloop.v1 import model_pb2 as model
from batchloop.v1.simulator_pb2 import SimulationInfo

if TYPE_CHECKING:
    from batchloop.ledger import Ledger

# Planned times that differ by no more than this are equal, as in simcore/model/instants.h.
INSTANT_SECONDS = 1e-6


class Maintenance(NamedTuple):
    """The nodes will be down from `start` up to `end`, which may be infinite."""

    start: float
    end: float
    nodes: NodeSet


class NodePool(abc.ABC):
    """The part of a Mirror that knows nodes. The Mirror keeps it up."""

    def __init__(self, info: SimulationInfo) -> None:
        self.info = info
        self.machine = info.machine
        self.num_nodes = info.machine.num_nodes
        self.nodes = NodeSet(range(self.num_nodes))
        self.switches = [NodeSet.from_wire(switch.nodes) for switch in self.machine.switches]
        self.network_groups = [NodeSet.from_wire(one.nodes) for one in self.machine.network_groups]
        # For each of `machine.tree_switches`: its free slots for small and for streaming trees.
        self.free_trees = tuple(
            (one.trees, one.streaming_trees) for one in self.machine.tree_switches
        )
        self.groups = [(NodeSet.from_wire(group.nodes), group) for group in self.machine.groups]
        self.now = info.start_time
        self.reservations: dict[str, Reservation] = {}  # Those that have not ended, by name.
        self.out_of_service = NO_NODES
        self.gone = NO_NODES  # The nodes that are out of service for good.
        self.asleep = union(
            nodes for nodes, group in self.groups if sleeps_in(group, group.initial_power_state)
        )
        # The windows that are under way or to come, in the order of their starts.
        self.maintenance = [
            Maintenance(window.start, window.end, NodeSet.from_wire(window.nodes))
            for window in info.maintenance
        ]
        self._waking = NO_NODES
        # `asleep` and `_waking` as the last step that the server accepted has left them.
        self._accepted_power = self.asleep, self._waking
        self._delay = 0.0  # The seconds that the decisions so far have taken.
        self._promised = NO_NODES
        self._anywhere = Eligibility(self.nodes)
        self._ledger: Ledger | None = None  # None while all that counts is which nodes are taken.

    @property
    def free(self) -> NodeSet:
        """The nodes that are promised to no job, in service and not asleep."""
        return self.nodes.without(self._promised, self.out_of_service, self.asleep)

    @property
    def _effective_time(self) -> float:
        """When the next decision will take effect."""
        return self.now + self._delay

    def nodes_with(self, gpus: int) -> NodeSet:
        """The nodes with at least so many GPUs, whatever their state."""
        if not gpus:
            return self.nodes
        return union(nodes for nodes, group in self.groups if group.gpus >= gpus)

    def capacity(self, node: int) -> NodeShare:
        for nodes, group in self.groups:
            if node in nodes:
                return capacity_of(group)
        raise IndexError(f"the machine has no node {node}")

    def free_on(self, node: int) -> NodeShare:
        """What is promised to no job, reserved or not. A node that is offline has nothing free."""
        if node not in self.nodes:
            raise IndexError(f"the machine has no node {node}")
        if node in self.out_of_service or node in self.asleep:
            return NodeShare()
        return self._open_ledger().free_on(node)

    def nodes_with_free(self, cores: int = 0, gpus: int = 0, memory: int = 0) -> NodeSet:
        """The nodes that are not offline, and of which `free_on` gives at least so much."""
        nodes = self._open_ledger().covering(checked(NodeShare(cores, gpus, memory)))
        return nodes - self.out_of_service - self.asleep

    @abc.abstractmethod
    def _placed(self) -> Iterable[Job]:
        """The jobs that are promised anything."""

    def _restore_power(self, parts: Iterable[events.PowerChanged]) -> None:
        # The server tells which transition a node is in, but not which state is to follow that.
        bound_to_sleep, bound_to_wake = self._accepted_power
        self.asleep = self._waking = NO_NODES
        for part in parts:
            for in_group, group in self.groups:
                if not sleeps_in(group, part.state):
                    continue
                nodes = in_group & NodeSet.from_wire(part.nodes)
                sleeps = [s for s in group.power_states if s.role == model.POWER_ROLE_SLEEP]
                if any(sleep.going_on == part.state for sleep in sleeps):
                    waking = nodes - bound_to_sleep
                elif any(sleep.going_off == part.state for sleep in sleeps):
                    waking = nodes & bound_to_wake
                else:
                    waking = NO_NODES
                self._waking |= waking
                self.asleep |= nodes - waking
        self._accepted_power = self.asleep, self._waking

    def _open_ledger(self) -> "Ledger":
        if not self._ledger:
            from batchloop.ledger import Ledger

            capacities = [(nodes, capacity_of(group)) for nodes, group in self.groups]
            self._ledger = Ledger(self.num_nodes, capacities)
            for job in self._placed():
                self._ledger.take(job.request, self._claims_of(job))
        return self._ledger

    def _claims(self, job: Job, allocation: Allocation) -> list[Claim]:
        """What the job holds while it runs with that allocation."""
        if allocation.shares or not allocation.layout:
            return list(zip(*allocation, strict=True))
        asked = job.eligibility.shares_for(sum(map(len, allocation.layout)))
        return [
            (both, NodeShare(group.cores, group.gpus, share.memory))
            for part, share in split(allocation.layout, asked)
            for nodes, group in self.groups
            if (both := part & nodes)
        ]

    def _claims_of(self, job: Job) -> list[Claim]:
        """What it is promised."""
        claims = self._claims(job, job.allocation)
        if job.suspended:
            return [(nodes, NodeShare(memory=share.memory)) for nodes, share in claims]
        return claims

    def _reserve(self, reservation: Reservation) -> None:
        self.reservations[reservation.name] = reservation
        if reservation.shares:
            owned = (job for job in self._placed() if reservation.is_owned_by(job.request))
            held = [claim for job in owned for claim in self._claims_of(job)]
            self._open_ledger().reserve(reservation, held)

    def _end_reservation(self, name: str) -> None:
        del self.reservations[name]
        if self._ledger:
            self._ledger.forget(name)

    def _kept_from(self, job: Job) -> tuple[NodeSet, tuple[str, ...]]:
        """Of the reservations that bind it: the whole nodes, and the names of those of shares."""
        if not self.reservations:
            return NO_NODES, ()
        since = self._effective_time if job.running_since == math.inf else job.running_since
        limit = since + job.launch_delay + job.walltime - (job.seconds_run or 0)
        if job.has_moved:  # No event tells how long its walltime stood still meanwhile.
            limit = self._effective_time + job.launch_delay + job.walltime
        binding = [
            one
            for one in self.reservations.values()
            if one.start < limit - INSTANT_SECONDS and not one.is_owned_by(job.request)
        ]
        whole = union(one.nodes for one in binding if not one.shares)
        return whole, tuple(one.name for one in binding if one.shares)

    def _end_if_started(self, job: Job) -> float:
        return self._effective_time + job.planned_seconds

    def _free_for(self, job: Job, share: NodeShare | None, gpus: int, end: float) -> NodeSet:
        """The nodes with room for a job that plans to end at `end`.

        Without a share, it takes whole nodes that have so many GPUs.
        """
        kept_whole, kept_shares = self._kept_from(job)
        if self._ledger:
            nodes = self._ledger.covering(
                job.eligibility.share if share is None else share,
                whole=share is None,
                beyond=kept_shares,
                freed=self._claims_of(job) if job.suspended else (),
            )
            nodes = nodes.without(self.out_of_service, self.asleep)
        else:
            nodes = self.free
        if job.eligibility is not self._anywhere or kept_whole:
            nodes = (nodes & job.eligibility.nodes) - kept_whole
        if gpus and share is None:
            nodes &= self.nodes_with(gpus)
        for window in self.maintenance:
            # A job without a planned end cannot wait for a gap between windows.
            if end == math.inf or window.start >= end - INSTANT_SECONDS:
                break
            nodes -= window.nodes
        return nodes

    def _prune_maintenance(self) -> None:
        if self.maintenance:
            self.maintenance = [
                window._replace(nodes=window.nodes - self.gone) if self.gone else window
                for window in self.maintenance
                if self.now < window.end - INSTANT_SECONDS and not window.nodes <= self.gone
            ]

    def _follow_trees(self, changes: Iterable[model.FreeTrees]) -> None:
        free = list(self.free_trees)
        for change in changes:
            free[change.tree_switch] = (change.trees, change.streaming_trees)
        self.free_trees = tuple(free)


def sleeps_in(group: model.NodeGroup, state: int) -> bool:
    states = group.power_states
    return state < len(states) and states[state].role != model.POWER_ROLE_COMPUTING
