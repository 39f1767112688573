"""A picture of a simulation, kept up from its changes.

C++'s ClusterMirror obeys the same rules, and tests/data/mirror/stream.txt holds both to them.
"""

import copy
import math
from collections.abc import Iterable
from typing import NamedTuple, Self

from batchloop.jobs import Allocation, Job, JobList
from batchloop.node_pool import INSTANT_SECONDS, NodePool
from batchloop.nodes import NO_NODES, NodeSet, union
from batchloop.reservations import Reservation
from batchloop.shares import (
    Claim,
    Eligibility,
    largest_of,
    merged,
    not_covered,
    runs_from_wire,
)
from batchloop.v1 import events_pb2 as events
from batchloop.v1 import model_pb2 as model
from batchloop.v1.simulator_pb2 import GetStateResponse, SimulationInfo, StepResponse

_NOTHING = Allocation()


class _PendingResize(NamedTuple):
    held: NodeSet  # The job's nodes until the resize takes effect.
    allocation: Allocation  # Those nodes again, with their order and shares.
    gpus_per_node: int
    running: bool  # If not, those are the nodes of a start that waits.


class Mirror(NodePool):
    """The state as it will be once all decisions have taken effect."""

    def __init__(self, info: SimulationInfo) -> None:
        super().__init__(info)
        self.subscriptions = info.subscriptions
        self.jobs: dict[int, Job] = {}  # The jobs that have not ended, by index.
        self.queue = JobList()
        self.starting = JobList()  # Their starts wait for nodes that are leaving or waking.
        self.running = JobList()
        self.suspended = JobList()
        # What the last step has brought.
        self.reply = StepResponse()
        self.stopped: list[Job] = []
        self.ended: list[Job] = []
        self._resizes: dict[int, _PendingResize] = {}
        self._leaving: NodeSet | None = NO_NODES  # A cache; None after a change.
        self._unsent_starts: set[int] = set()
        self._eligibilities: dict[int, Eligibility] = {}
        if info.allocates_shares:
            self._open_ledger()
        for reservation in info.reservations:
            self._reserve(Reservation.from_wire(reservation))

    @property
    def leaving(self) -> NodeSet:
        """The nodes of which jobs hold more than they are promised, until a pending resize."""
        if self._leaving is None:
            self._leaving = union(self._leaving_of(self.jobs[index]) for index in self._resizes)
        return self._leaving

    @property
    def watts(self) -> float | None:
        """What all nodes have drawn up to now, after `subscribe(power_draw=True)`."""
        return self.reply.power_draw.watts if self.reply.HasField("power_draw") else None

    def eligible(self, job: Job) -> NodeSet:
        """The nodes with room for a job to start on, to be resumed on, or to grow into."""
        job = self.jobs.get(job.index, job)
        if not job.nodes:
            share = None if job.eligibility.whole_nodes else job.eligibility.share
            gpus = job.request.gpus_per_node.min
            return self._free_for(job, share, gpus, self._end_if_started(job))
        share = largest_of(job.shares) if job.shares else None
        if job.suspended:
            return self._free_for(job, share, job.gpus_per_node, self._end_if_started(job))
        free = self._free_for(job, share, job.gpus_per_node, job.planned_end)
        return self._to_grow_into(job, free)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.jobs = {index: copy.copy(job) for index, job in self.jobs.items()}
        for name in ("queue", "starting", "running", "suspended"):
            setattr(twin, name, jobs := JobList())
            for job in getattr(self, name):
                jobs.add(twin.jobs[job.index])
        twin.stopped = [twin.jobs[job.index] for job in self.stopped]
        twin._resizes, twin._unsent_starts = dict(self._resizes), set(self._unsent_starts)
        twin.reservations, twin._eligibilities = dict(self.reservations), dict(self._eligibilities)
        twin._ledger = self._ledger and self._ledger.copy()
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
        if reply.HasField("power_draw"):
            for reading in reply.power_draw.jobs:
                job = self.jobs[reading.job]
                job.watts, job.peak_watts = reading.watts, reading.peak_watts

    def restore(self, state: GetStateResponse) -> None:
        """Replaces the picture by the server's. A job keeps its object."""
        known, self.jobs = self.jobs, {}
        self.now, self.subscriptions, self.stopped = state.time, state.subscriptions, []
        self.queue, self.starting, self.running = JobList(), JobList(), JobList()
        self.suspended, self.reservations, self._ledger = JobList(), {}, None
        if self.info.allocates_shares:
            self._open_ledger()
        self._promised, self._resizes, self._leaving = NO_NODES, {}, None
        self._delay = 0
        self._unsent_starts.clear()
        self.out_of_service = NodeSet.from_wire([*state.down_nodes, *state.drained_nodes])
        self.gone = NodeSet.from_wire(state.gone_nodes)
        self._prune_maintenance()
        self._restore_power(state.power_states)
        self._follow_trees(state.free_trees)
        for live in state.jobs:
            self.jobs[live.job] = known.get(live.job) or self._new_job(live)
            self._restore_job(self.jobs[live.job], live)
        for reservation in state.reservations:
            self._reserve(Reservation.from_wire(reservation))

    def _restore_job(self, job: Job, live: model.LiveJob) -> None:
        job.progress, job.requested_nodes = live.progress, live.requested_nodes
        job.layout, job.shares, job.nodes, job.suspended = (), (), NO_NODES, False
        held = _allocation_of(live.nodes, live.shares)
        pending = _allocation_of(live.pending_nodes, live.pending_shares)
        if live.state == model.JOB_STATE_RUNNING:
            self._place(job, pending if pending.layout else held)
            job.gpus_per_node, job.start_time = live.gpus_per_node, live.start_time
            # The server does not tell when a job was resumed.
            launched = live.start_time - job.launch_delay
            since = launched if job.seconds_run is None else min(job.running_since, self.now)
            self._mark_running(job, since)
            if pending.layout:
                self._note_held(job, held, live.gpus_per_node)
        elif live.state == model.JOB_STATE_SUSPENDED:
            job.gpus_per_node, job.start_time = live.gpus_per_node, live.start_time
            self._mark_suspended(job, held)
        elif live.state == model.JOB_STATE_STARTING:
            self._place(job, pending if pending.layout else held)
            # The server does not tell the GPUs of a start that waits.
            job.gpus_per_node = max(job.gpus_per_node, job.request.gpus_per_node.min)
            self._mark_starting(job)
        else:
            job.saved_progress, job.gpus_per_node, job.seconds_run = live.progress, 0, None
            job.start_time = job.running_since = job.planned_end = math.inf
            if not live.held:
                self.queue.add(job)
        if job.shares:
            job.gpus_per_node = largest_of(job.shares).gpus
        if live.stopped:
            self.stopped.append(job)

    def _placed(self) -> Iterable[Job]:
        return *self.starting, *self.running, *self.suspended

    def _new_job(self, told: events.JobSubmitted | model.LiveJob) -> Job:
        if not told.HasField("eligibility"):
            return Job(told.job, told.request, self._anywhere, self.info.launch_delay)
        if (number := told.eligibility.id) not in self._eligibilities:
            self._eligibilities[number] = Eligibility.from_wire(told.eligibility)
        return Job(told.job, told.request, self._eligibilities[number], self.info.launch_delay)

    def _to_grow_into(self, job: Job, free: NodeSet) -> NodeSet:
        # Two jobs that each wait for nodes that the other is to leave would wait for ever. So a job
        # grows only into its own nodes and, once it has all those back, into unheld ones.
        own = self._leaving_of(job) - job.nodes
        return free & own if own else free - self.leaving - job.nodes

    def _leaving_of(self, job: Job) -> NodeSet:
        if not (pending := self._resizes.get(job.index)):
            return NO_NODES
        if not job.shares:
            return pending.held - job.nodes
        left = not_covered(self._held_by(job), self._claims_of(job))
        return union(nodes for nodes, _ in left)

    def _held_by(self, job: Job) -> list[Claim]:
        """For a job with a pending resize."""
        return self._claims(job, self._resizes[job.index].allocation)

    def _must_wait(self, job: Job) -> bool:
        """Whether any of its nodes is waking, or has yet to be left by another job."""
        if job.nodes & self._waking:
            return True
        if self.info.allow_oversubscription or not self._resizes:
            return False
        resizing = [
            self.jobs[index]
            for index, pending in self._resizes.items()
            if pending.running and index != job.index
        ]
        is_held = any(self._resizes[one.index].held & job.nodes for one in resizing)
        if not is_held or not self._ledger:
            return is_held
        # What counts is what jobs hold now, and not what they are promised.
        waiting = [other for other in self.starting if other is not job]
        promised = [claim for one in (job, *resizing, *waiting) for claim in self._claims_of(one)]
        held = [claim for one in resizing for claim in self._held_by(one)]
        return bool(self._ledger.shortage(self._claims_of(job), freed=promised, taken=held))

    def _place(self, job: Job, allocation: Allocation, suspended: bool = False) -> None:
        """Changes what the job is promised."""
        if self._ledger:
            self._ledger.release(job.request, self._claims_of(job))
        before, job.nodes, job.suspended = job.nodes, union(allocation.layout), suspended
        job.layout, job.shares = allocation
        if job.index in self._resizes:
            self._leaving = None
        if self._ledger:
            self._ledger.take(job.request, self._claims_of(job))
            self._promised = self._ledger.busy()
        elif self.info.allow_oversubscription:
            others = (other.nodes for other in (*self.starting, *self.running))
            self._promised = union(others) | job.nodes
        else:
            self._promised = (self._promised - before) | job.nodes

    def _begin(self, job: Job) -> None:
        """For a job that has been promised nodes, and does not hold any yet."""
        self.queue.discard(job)
        if self._must_wait(job):
            self._mark_starting(job)
        else:
            self._mark_running(job, self._effective_time)

    def _mark_starting(self, job: Job) -> None:
        self.running.discard(job)
        self.starting.add(job)
        if job.seconds_run is None:
            job.start_time = math.inf
        job.running_since = math.inf
        job.planned_end = min(job.planned_end, self._end_if_started(job))

    def _mark_running(self, job: Job, time: float) -> None:
        if self.starting:
            self.starting.discard(job)
        self.running.add(job)
        if job.seconds_run is None or job.seconds_run < job.launch_delay:
            job.start_time = time + job.launch_delay - (job.seconds_run or 0)
        job.running_since, job.planned_end = time, time + job.planned_seconds

    def _mark_suspended(self, job: Job, allocation: Allocation) -> None:
        self._open_ledger()
        self._place(job, allocation, suspended=True)
        self._unlist(job)
        self.suspended.add(job)
        job.seconds_run = job.seconds_run or 0
        job.running_since = job.planned_end = math.inf

    def _settle_starts(self) -> None:
        for job in self.starting:
            if not self._must_wait(job):
                self._mark_running(job, self._effective_time)

    def _await_resize(self, job: Job) -> None:
        """Call it before a resize that does not take effect at once."""
        # A resize in the same step as the start replaces its nodes, so the job has none to leave.
        if job.index not in self._resizes and job.index not in self._unsent_starts:
            self._note_held(job, job.allocation, job.gpus_per_node)

    def _note_held(self, job: Job, held: Allocation, gpus: int) -> None:
        pending = _PendingResize(union(held.layout), held, gpus, job in self.running)
        self._resizes[job.index], self._leaving = pending, None

    def _forget_resize(self, job: Job) -> None:
        if self._resizes.pop(job.index, None):
            self._leaving = None

    def _vacate(self, job: Job) -> None:
        """Takes the job out of every list, and frees its nodes."""
        self._place(job, _NOTHING)
        self._unlist(job)

    def _unlist(self, job: Job) -> None:
        self._forget_resize(job)
        for jobs in (self.queue, self.starting, self.running, self.suspended):
            jobs.discard(job)
        job.requested_nodes = 0
        if not job.nodes or job.suspended:
            job.watts = job.peak_watts = None
        if job in self.stopped:
            # A new list, since the scheduler may be in a loop over the old one.
            self.stopped = [other for other in self.stopped if other is not job]

    def _requeue(self, job: Job) -> None:
        self._vacate(job)
        job.start_time = job.running_since = job.planned_end = math.inf
        job.progress, job.gpus_per_node, job.seconds_run = job.saved_progress, 0, None
        job.has_moved = False
        self.queue.add(job)

    def _handle(self, event: events.Event) -> None:
        match event.WhichOneof("kind"):
            case "submitted":
                job = self._new_job(event.submitted)
                self.jobs[job.index] = job
                if event.submitted.HasField("running"):
                    self._take_over(job, event.submitted.running)
                elif not event.submitted.held:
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
            case "reservation_ended":
                # Its name may have been given to a new one, by a decision that has taken time.
                ended = self.reservations.get(event.reservation_ended.name)
                if ended and ended.end <= event.time + INSTANT_SECONDS:
                    self._end_reservation(ended.name)

    def _take_over(self, job: Job, start: events.EarlierStart) -> None:
        self._place(job, _allocation_of(start.nodes, start.shares))
        self._mark_running(job, start.time - job.launch_delay)
        job.gpus_per_node, job.start_time = start.gpus_per_node, start.time

    def _on_resized(self, job: Job, event: events.JobResized) -> None:
        # The clock of its walltime stands still while it is resized.
        job.planned_end += job.resize_seconds
        job.watts = job.peak_watts = None
        held = _allocation_of(event.nodes, event.shares)
        same_shares = merged(zip(*held, strict=False)) == merged(zip(*job.allocation, strict=False))
        if same_shares and union(held.layout) == job.nodes:
            self._forget_resize(job)
        elif job.nodes and not job.suspended:
            self._note_held(job, held, event.gpus_per_node)

    def _stop(self, event: events.SchedulingPoint | events.ResizeRequested, wanted: int) -> None:
        job = self.jobs[event.job]
        job.progress, job.requested_nodes = event.progress, wanted
        self.stopped.append(job)


def _allocation_of(nodes: Iterable[model.NodeRange], runs: Iterable[model.ShareRun]) -> Allocation:
    return Allocation.of([NodeSet.from_wire([part]) for part in nodes], runs_from_wire(runs))
