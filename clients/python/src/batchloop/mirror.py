"""A picture of a simulation, kept up from its changes."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence

from batchloop.jobs import NO_NODES, Job, JobList
from batchloop.nodes import NodeSet
from batchloop.v1 import events_pb2 as events
from batchloop.v1 import model_pb2 as model
from batchloop.v1.simulator_pb2 import GetStateResponse, SimulationInfo, StepResponse


def union(parts: Iterable[NodeSet]) -> NodeSet:
    return functools.reduce(operator.or_, parts, NO_NODES)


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
        self.jobs: dict[int, Job] = {}  # those that have not ended, by index
        self.queue = JobList()
        self.running = JobList()
        # What the last step has brought.
        self.reply = StepResponse()
        self.stopped: list[Job] = []
        self.ended: list[Job] = []
        self.out_of_service = NO_NODES
        self.gone = NO_NODES  # those of them that never come back
        self.asleep = union(
            nodes for nodes, group in self.groups if sleeps_in(group, group.initial_power_state)
        )
        self._promised = NO_NODES

    @property
    def free(self) -> NodeSet:
        """The nodes that a job can be given now."""
        return self.nodes - self._promised - self.out_of_service - self.asleep

    def follow(self, reply: StepResponse) -> None:
        for job in self.stopped:
            job.requested_nodes = 0
        self.reply, self.now, self.stopped, self.ended = reply, reply.time, [], []
        for event in reply.events:
            self._handle(event)
        if reply.events and reply.events[-1].gone_nodes:
            self.gone |= NodeSet.from_wire(reply.events[-1].gone_nodes)
        if reply.free_trees:
            self._follow_trees(reply.free_trees)

    def restore(self, state: GetStateResponse) -> None:
        """Replaces the picture by the server's. A job keeps its object."""
        known, self.jobs = self.jobs, {}
        self.now, self.subscriptions, self.stopped = state.time, state.subscriptions, []
        self.queue, self.running, self._promised = JobList(), JobList(), NO_NODES
        self.out_of_service = NodeSet.from_wire([*state.down_nodes, *state.drained_nodes])
        self.gone = NodeSet.from_wire(state.gone_nodes)
        self.asleep = union(
            nodes & NodeSet.from_wire(part.nodes)
            for part in state.power_states
            for nodes, group in self.groups
            if sleeps_in(group, part.state)
        )
        self._follow_trees(state.free_trees)
        for live in state.jobs:
            job = self.jobs[live.job] = known.get(live.job) or Job(live.job, live.request)
            job.progress, job.requested_nodes = live.progress, live.requested_nodes
            job.layout, job.nodes, job.start_time = (), NO_NODES, math.inf
            if live.state != model.JOB_STATE_QUEUED:
                parts = live.pending_nodes or live.nodes
                self._place(job, [NodeSet.from_wire([part]) for part in parts])
                job.start_time = live.start_time if live.nodes else self.now
            elif not live.held:
                self.queue.add(job)
            if live.stopped:
                self.stopped.append(job)

    def _follow_trees(self, changes: Iterable[model.FreeTrees]) -> None:
        free = list(self.free_trees)
        for change in changes:
            free[change.tree_switch] = (change.trees, change.streaming_trees)
        self.free_trees = tuple(free)

    def _place(self, job: Job, layout: Sequence[NodeSet]) -> None:
        before, job.layout, job.nodes = job.nodes, tuple(layout), union(layout)
        self.queue.discard(job)
        if layout:
            self.running.add(job)
        else:
            self.running.discard(job)
        if self.info.allow_oversubscription:
            self._promised = union(other.nodes for other in self.running)
        else:
            self._promised = (self._promised - before) | job.nodes

    def _requeue(self, job: Job) -> None:
        self._place(job, ())
        job.start_time = math.inf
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
                self._place(job, ())
                name = events.JobOutcome.Name(event.ended.outcome)
                job.outcome, job.finish_time = name.removeprefix("JOB_OUTCOME_").lower(), event.time
                self.ended.append(job)
            case "queued" if event.queued.job in self.jobs:
                self._requeue(self.jobs[event.queued.job])
                self.jobs[event.queued.job].progress = event.queued.progress
            case "started":
                self.jobs[event.started.job].start_time = event.time
            case "scheduling_point":
                self._stop(event.scheduling_point, 0)
            case "resize_requested":
                self._stop(event.resize_requested, event.resize_requested.num_nodes)
            case "nodes_changed":
                changed = NodeSet.from_wire(event.nodes_changed.nodes)
                self.out_of_service -= changed
                if event.nodes_changed.availability != events.AVAILABILITY_UP:
                    self.out_of_service |= changed

    def _stop(self, event: events.SchedulingPoint | events.ResizeRequested, wanted: int) -> None:
        job = self.jobs[event.job]
        job.progress, job.requested_nodes = event.progress, wanted
        self.stopped.append(job)


def sleeps_in(group: model.NodeGroup, state: int) -> bool:
    states = group.power_states
    return state < len(states) and states[state].role != model.POWER_ROLE_COMPUTING
