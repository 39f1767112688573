"""A picture of a simulation, kept up from its changes.

C++'s ClusterMirror obeys the same rules, and tests/data/mirror/stream.txt holds both to them.
"""

import copy
import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from batchloop.jobs import NO_NODES, Job, JobList
from batchloop.nodes import NodeSet
from batchloop.v1 import events_pb2 as events
from batchloop.v1 import model_pb2 as model
from batchloop.v1.simulator_pb2 import GetStateResponse, SimulationInfo, StepResponse

# Planned times that differ by no more than this are equal, as in simcore/model/instants.h.
_INSTANT_SECONDS = 1e-6


def union(parts: Iterable[NodeSet]) -> NodeSet:
    return functools.reduce(operator.or_, parts, NO_NODES)


class Maintenance(NamedTuple):
    """The nodes will be down from `start` up to `end`, which may be infinite."""

    start: float
    end: float
    nodes: NodeSet


class _PendingResize(NamedTuple):
    held: NodeSet  # The job's nodes until the resize takes effect.
    running: bool  # If not, those are the nodes of a start that waits.


class Mirror:
    """The state as it will be once all decisions have taken effect."""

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
        self.subscriptions = info.subscriptions
        self.now = info.start_time
        self.jobs: dict[int, Job] = {}  # The jobs that have not ended, by index.
        self.queue = JobList()
        self.starting = JobList()  # Their starts wait for nodes that are leaving or waking.
        self.running = JobList()
        # What the last step has brought.
        self.reply = StepResponse()
        self.stopped: list[Job] = []
        self.ended: list[Job] = []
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
        self._resizes: dict[int, _PendingResize] = {}
        self._leaving: NodeSet | None = NO_NODES  # A cache; None after a change.
        self._unsent_starts: set[int] = set()

    @property
    def free(self) -> NodeSet:
        """The nodes that are promised to no job, in service and not asleep."""
        return self.nodes - self._promised - self.out_of_service - self.asleep

    @property
    def leaving(self) -> NodeSet:
        """The nodes that jobs still hold until their pending shrinks take effect."""
        if self._leaving is None:
            self._leaving = union(self._leaving_of(self.jobs[index]) for index in self._resizes)
        return self._leaving

    @property
    def _effective_time(self) -> float:
        """When the next decision will take effect."""
        return self.now + self._delay

    def nodes_with(self, gpus: int) -> NodeSet:
        """The nodes with at least so many GPUs, whatever their state."""
        if not gpus:
            return self.nodes
        return union(nodes for nodes, group in self.groups if group.gpus >= gpus)

    def eligible(self, job: Job) -> NodeSet:
        """The free nodes for a waiting job to start on, or for a running job to grow into."""
        job = self.jobs.get(job.index, job)
        if not job.nodes:
            return self._free_for(job.request.gpus_per_node.min, self._end_if_started(job))
        return self._to_grow_into(job, self._free_for(job.gpus_per_node, job.planned_end))

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.jobs = {index: copy.copy(job) for index, job in self.jobs.items()}
        twin.queue, twin.starting, twin.running = JobList(), JobList(), JobList()
        for name in ("queue", "starting", "running"):
            for job in getattr(self, name):
                getattr(twin, name).add(twin.jobs[job.index])
        twin.stopped = [twin.jobs[job.index] for job in self.stopped]
        twin._resizes, twin._unsent_starts = dict(self._resizes), set(self._unsent_starts)
        return twin

    def follow(self, reply: StepResponse) -> None:
        for job in self.stopped:
            job.requested_nodes = 0
        self.reply, self.stopped, self.ended = reply, [], []
        self._unsent_starts.clear()
        for event in reply.events:
            self._handle(event)
        # A start that waits no more, and that no event has told of, began when it was decided.
        self._settle_starts()
        self.now, self._delay = reply.time, 0
        self._accepted_power = self.asleep, self._waking
        if reply.events and reply.events[-1].gone_nodes:
            self.gone |= NodeSet.from_wire(reply.events[-1].gone_nodes)
        self._prune_maintenance()
        if reply.free_trees:
            self._follow_trees(reply.free_trees)

    def restore(self, state: GetStateResponse) -> None:
        """Replaces the picture by the server's. A job keeps its object."""
        known, self.jobs = self.jobs, {}
        self.now, self.subscriptions, self.stopped = state.time, state.subscriptions, []
        self.queue, self.starting, self.running = JobList(), JobList(), JobList()
        self._promised, self._resizes, self._leaving = NO_NODES, {}, None
        self._delay = 0
        self._unsent_starts.clear()
        self.out_of_service = NodeSet.from_wire([*state.down_nodes, *state.drained_nodes])
        self.gone = NodeSet.from_wire(state.gone_nodes)
        self._prune_maintenance()
        self._restore_power(state.power_states)
        self._follow_trees(state.free_trees)
        for live in state.jobs:
            self.jobs[live.job] = known.get(live.job) or Job(live.job, live.request)
            self._restore_job(self.jobs[live.job], live)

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

    def _restore_job(self, job: Job, live: model.LiveJob) -> None:
        job.progress, job.requested_nodes = live.progress, live.requested_nodes
        job.layout, job.nodes = (), NO_NODES
        if live.state != model.JOB_STATE_QUEUED:
            self._place(job, [NodeSet.from_wire([p]) for p in live.pending_nodes or live.nodes])
        if live.state == model.JOB_STATE_RUNNING:
            job.gpus_per_node = live.gpus_per_node
            self._mark_running(job, live.start_time)
            if live.pending_nodes:
                self._resizes[job.index] = _PendingResize(NodeSet.from_wire(live.nodes), True)
        elif live.state == model.JOB_STATE_STARTING:
            # The server does not tell the GPUs of a start that waits.
            job.gpus_per_node = max(job.gpus_per_node, job.request.gpus_per_node.min)
            job.start_time = math.inf
            job.planned_end = min(job.planned_end, self._end_if_started(job))
            self.starting.add(job)
        else:
            job.saved_progress, job.gpus_per_node = live.progress, 0
            job.start_time = job.planned_end = math.inf
            if not live.held:
                self.queue.add(job)
        if live.stopped:
            self.stopped.append(job)

    def _end_if_started(self, job: Job) -> float:
        return self._effective_time + job.planned_seconds

    def _free_for(self, gpus: int, end: float) -> NodeSet:
        """The free nodes for a job that needs so many GPUs on each, and plans to end at `end`."""
        nodes = self.free & self.nodes_with(gpus) if gpus else self.free
        for window in self.maintenance:
            # A job without a planned end cannot wait for a gap between windows.
            if end == math.inf or window.start >= end - _INSTANT_SECONDS:
                break
            nodes -= window.nodes
        return nodes

    def _to_grow_into(self, job: Job, free: NodeSet) -> NodeSet:
        # Two jobs that each wait for nodes that the other is to leave would wait for ever. So a job
        # grows only into its own nodes and, once it has all those back, into unheld ones.
        own = self._leaving_of(job)
        return free & own if own else free - self.leaving

    def _leaving_of(self, job: Job) -> NodeSet:
        pending = self._resizes.get(job.index)
        return pending.held - job.nodes if pending else NO_NODES

    def _must_wait(self, job: Job) -> bool:
        """Whether any of its nodes is waking, or has yet to be left by another job."""
        if job.nodes & self._waking:
            return True
        if self.info.allow_oversubscription or not self._resizes:
            return False
        return any(
            pending.running and index != job.index and pending.held & job.nodes
            for index, pending in self._resizes.items()
        )

    def _prune_maintenance(self) -> None:
        if self.maintenance:
            self.maintenance = [
                window._replace(nodes=window.nodes - self.gone) if self.gone else window
                for window in self.maintenance
                if self.now < window.end - _INSTANT_SECONDS and not window.nodes <= self.gone
            ]

    def _follow_trees(self, changes: Iterable[model.FreeTrees]) -> None:
        free = list(self.free_trees)
        for change in changes:
            free[change.tree_switch] = (change.trees, change.streaming_trees)
        self.free_trees = tuple(free)

    def _place(self, job: Job, layout: Sequence[NodeSet]) -> None:
        """Changes the nodes that the job is promised."""
        before, job.layout, job.nodes = job.nodes, tuple(layout), union(layout)
        if job.index in self._resizes:
            self._leaving = None
        if self.info.allow_oversubscription:
            others = (other.nodes for other in (*self.starting, *self.running))
            self._promised = union(others) | job.nodes
        else:
            self._promised = (self._promised - before) | job.nodes

    def _begin(self, job: Job) -> None:
        """For a job that has been promised nodes, and does not hold any yet."""
        self.queue.discard(job)
        if self._must_wait(job):
            self.running.discard(job)
            self.starting.add(job)
            job.start_time = math.inf
            job.planned_end = min(job.planned_end, self._end_if_started(job))
        else:
            self._mark_running(job, self._effective_time)

    def _mark_running(self, job: Job, time: float) -> None:
        if self.starting:
            self.starting.discard(job)
        self.running.add(job)
        job.start_time, job.planned_end = time, time + job.planned_seconds

    def _settle_starts(self) -> None:
        for job in self.starting:
            if not self._must_wait(job):
                self._mark_running(job, self._effective_time)

    def _await_resize(self, job: Job) -> None:
        """Call it before a resize that does not take effect at once."""
        # A resize in the same step as the start replaces its nodes, so the job has none to leave.
        if job.index not in self._resizes and job.index not in self._unsent_starts:
            self._resizes[job.index] = _PendingResize(job.nodes, job in self.running)

    def _forget_resize(self, job: Job) -> None:
        if self._resizes.pop(job.index, None):
            self._leaving = None

    def _vacate(self, job: Job) -> None:
        """Takes the job out of every list, and frees its nodes."""
        self._place(job, ())
        self._forget_resize(job)
        for jobs in (self.queue, self.starting, self.running):
            jobs.discard(job)
        job.requested_nodes = 0
        if job in self.stopped:
            # A new list, since the scheduler may be in a loop over the old one.
            self.stopped = [other for other in self.stopped if other is not job]

    def _requeue(self, job: Job) -> None:
        self._vacate(job)
        job.start_time = job.planned_end = math.inf
        job.progress, job.gpus_per_node = job.saved_progress, 0
        self.queue.add(job)

    def _handle(self, event: events.Event) -> None:
        match event.WhichOneof("kind"):
            case "submitted":
                job = Job(event.submitted.job, event.submitted.request)
                self.jobs[job.index] = job
                if not event.submitted.held:
                    self.queue.add(job)
            case "ended":
                job = self.jobs.pop(event.ended.job)
                self._vacate(job)
                name = events.JobOutcome.Name(event.ended.outcome)
                job.outcome, job.finish_time = name.removeprefix("JOB_OUTCOME_").lower(), event.time
                self.ended.append(job)
            case "queued" if event.queued.job in self.jobs:
                self.jobs[event.queued.job].saved_progress = event.queued.progress
                self._requeue(self.jobs[event.queued.job])
            case "started" if (job := self.jobs[event.started.job]).nodes:
                self._forget_resize(job)
                self._mark_running(job, event.time)
            case "resized" if event.resized.job in self.jobs:
                self._on_resized(self.jobs[event.resized.job], event.resized)
            case "scheduling_point":
                self._stop(event.scheduling_point, 0)
            case "resize_requested":
                self._stop(event.resize_requested, event.resize_requested.num_nodes)
            case "nodes_changed":
                changed = NodeSet.from_wire(event.nodes_changed.nodes)
                self.out_of_service -= changed
                if event.nodes_changed.availability != events.AVAILABILITY_UP:
                    self.out_of_service |= changed
            case "power_changed":
                self._waking -= NodeSet.from_wire(event.power_changed.nodes)

    def _on_resized(self, job: Job, event: events.JobResized) -> None:
        held = NodeSet.from_wire(event.nodes)
        if held == job.nodes:
            self._forget_resize(job)
        elif job.nodes:
            self._resizes[job.index], self._leaving = _PendingResize(held, True), None

    def _stop(self, event: events.SchedulingPoint | events.ResizeRequested, wanted: int) -> None:
        job = self.jobs[event.job]
        job.progress, job.requested_nodes = event.progress, wanted
        self.stopped.append(job)


def sleeps_in(group: model.NodeGroup, state: int) -> bool:
    states = group.power_states
    return state < len(states) and states[state].role != model.POWER_ROLE_COMPUTING
