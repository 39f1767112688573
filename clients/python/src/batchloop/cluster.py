"""What a scheduler can decide."""

import itertools
import json
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from batchloop import errors
from batchloop.jobs import Allocation, Job, WaitReason
from batchloop.node_pool import sleeps_in
from batchloop.nodes import NodeSet, union
from batchloop.placement import Nodes, Placement, Wish
from batchloop.quantities import parse_size
from batchloop.reservations import Reservation
from batchloop.scenario import LINK_CLASSES, choose
from batchloop.shares import NodeShare, checked, largest_of, merged, runs_of, runs_to_wire, split
from batchloop.time_series import TimeSeries
from batchloop.v1 import decisions_pb2 as wire
from batchloop.v1 import model_pb2 as model
from batchloop.v1.events_pb2 import Subscriptions
from batchloop.v1.simulator_pb2 import GetStateResponse, SimulationInfo, StepResponse

# On a reconfigurable dragonfly: the number of global links between pairs of `network_groups`.
Links = Mapping[tuple[int, int], int]


class Cluster(Placement):
    """Each action changes the picture at once, and reaches the server with the next step.

    An action that raises has changed nothing.
    """

    def __init__(self, info: SimulationInfo) -> None:
        super().__init__(info)
        self.decisions: list[wire.Decision] = []
        # The scenario's time series: grams and money for each kWh, and the watts of all nodes.
        self.carbon = TimeSeries.from_wire(info.grid.carbon)
        self.price = TimeSeries.from_wire(info.grid.price)
        self.power_cap = TimeSeries.from_wire(info.grid.power_cap)
        # What jobs held before a resize of this step, and their GPUs. A suspension restores it.
        self._before_resize: dict[int, tuple[Allocation, int]] = {}
        # Takes a job's index to the server. The Simulation that owns this picture sets it.
        self.ask_why_waiting: Callable[[int], WaitReason] | None = None

    def follow(self, reply: StepResponse) -> None:
        self.decisions, self._before_resize = [], {}
        gone_before = self.gone
        super().follow(reply)
        arrivals = [event.submitted.job for event in reply.events if event.HasField("submitted")]
        if self.gone is not gone_before:
            arrivals += [job.index for job in self.queue]
        elif self.gone:
            arrivals += [event.queued.job for event in reply.events if event.HasField("queued")]
        self._reject_hopeless(arrivals)

    def restore(self, state: GetStateResponse) -> None:
        self._before_resize = {}
        super().restore(state)
        # Earlier rejections may have been dropped along with a decision that was refused.
        self._reject_hopeless([job.index for job in self.queue])

    def copy(self) -> Self:
        twin = super().copy()
        twin.decisions, twin._before_resize = list(self.decisions), dict(self._before_resize)
        return twin

    def fits(self, job: Job) -> bool:
        """Whether a queued job can start now, or a suspended one can go on in place."""
        if job.eligibility.whole_nodes and job.num_nodes_min > len(self.free):
            # The usual answer, for most of a long queue.
            return bool(self.suspended) and self._fits_in_place(job)
        if self.jobs.get(job.index) in self.queue:
            return job.num_nodes_min <= len(self.eligible(job))
        return self._fits_in_place(job)

    def why_waiting(self, job: Job) -> WaitReason:
        """Asks the server, which does not know the decisions since the last step."""
        if not self.ask_why_waiting:
            raise errors.BatchloopError("expected the cluster of a Simulation")
        return self.ask_why_waiting(self._own(job).index)

    def start(
        self,
        job: Job,
        nodes: Nodes | None = None,
        gpus_per_node: int | None = None,
        links: Links | None = None,
        *,
        cores_per_node: int | None = None,
        shares: bool | None = None,
    ) -> None:
        """Starts it on these nodes, or on so many; by default on its least number.

        Where shares are allocated, it gets those that it asks for. On nodes that are named, it does
        so only with `shares=True`, with `cores_per_node`, or if `nodes` maps each to a share.
        On whole nodes, it gets by default as many GPUs as it can use and all its nodes have.
        """
        job = self._own(job)
        if job not in self.queue:
            if job.request.dependencies and not job.nodes:
                raise errors.DependencyError(f"{job}: a job that it depends on has not ended")
            raise errors.JobStateError(f"{job}: expected a job in the queue")
        nodes = job.num_nodes_min if nodes is None else nodes
        given = self._allocate(job, Wish(nodes, cores_per_node, gpus_per_node, shares))
        if given.shares:
            gpus_per_node = largest_of(given.shares).gpus
        elif gpus_per_node is None:
            gpus_per_node = self._most_gpus(job, union(given.layout), job.request.gpus_per_node.max)
        start = wire.StartJob(job=job.index, gpus_per_node=gpus_per_node, **_fields(given, links))
        self.decisions.append(wire.Decision(start=start))
        job.gpus_per_node = gpus_per_node
        self._unsent_starts.add(job.index)
        self._place(job, given)
        self._begin(job)

    def resize(
        self,
        job: Job,
        nodes: Nodes | None = None,
        gpus_per_node: int | None = None,
        links: Links | None = None,
        *,
        cores_per_node: int | None = None,
    ) -> None:
        """Resizes it to these nodes, or to so many: the last ranks leave, or new ones follow.

        It answers the job's request if it has made one. Otherwise it takes effect at the job's next
        scheduling point, which for one in `stopped` is now. By default it keeps its nodes and its
        share of each. On whole nodes, it keeps its GPUs, or as many as all its new nodes have.
        """
        job = self._own(job)
        resumes = job.seconds_run is not None and not self._has_begun(job)
        if not job.nodes or resumes:
            raise errors.JobStateError(f"{job}: expected a running job")
        if not job.malleable and not job.requested_nodes:
            raise errors.JobTypeError(f"{job}: expected a malleable job, or one with a request")
        nodes = len(job.nodes) if nodes is None else nodes
        given = self._allocate(job, Wish(nodes, cores_per_node, gpus_per_node))
        chosen = union(given.layout)
        if given.shares:
            gpus_per_node = largest_of(given.shares).gpus
        elif gpus_per_node is None:
            fitting = self._most_gpus(job, chosen, job.gpus_per_node)
            gpus_per_node = fitting if fitting < job.gpus_per_node else None
        fields = {"job": job.index, "gpus_per_node": gpus_per_node, **_fields(given, links)}
        if job.requested_nodes:
            self.decisions.append(wire.Decision(answer_request=wire.AnswerRequest(**fields)))
        else:
            self.decisions.append(wire.Decision(resize=wire.ResizeJob(**fields)))
        # Even a stopped job must wait for nodes that another job has yet to leave. While it
        # waits for waking ones, it holds on to any that it is to give up.
        gives_up = job.nodes - chosen or given.shares
        waits = chosen & self.leaving or (chosen & self._waking and gives_up)
        if job not in self.stopped or waits:
            self._await_resize(job)
        self._before_resize.setdefault(job.index, (job.allocation, job.gpus_per_node))
        job.requested_nodes = 0
        if gpus_per_node is not None:
            job.gpus_per_node = gpus_per_node
        self._place(job, given)
        if given.shares and job in self.stopped and self._resizes:
            self._resize_if_clear(job)
        if job in self.starting or job.index in self._unsent_starts:
            self._begin(job)

    def suspend(self, job: Job) -> None:
        """Stops a running job where it is. It keeps its memory, and a pending resize is dropped."""
        if not self._has_begun(job := self._own(job)):
            raise errors.JobStateError(f"{job}: expected a job that has run since an earlier step")
        held, gpus = self._before_resize.get(job.index, (job.allocation, job.gpus_per_node))
        if pending := self._resizes.get(job.index):
            held, gpus = pending.allocation, pending.gpus_per_node
        self._check_memory_to_keep(job, held)
        self.decisions.append(wire.Decision(suspend=wire.SuspendJob(job=job.index)))
        job.gpus_per_node = gpus
        job.seconds_run = (job.seconds_run or 0) + self._effective_time - job.running_since
        self._mark_suspended(job, held)
        self._settle_starts()

    def resume(
        self,
        job: Job,
        nodes: Iterable[int] | Mapping[int, NodeShare] | None = None,
        links: Links | None = None,
    ) -> None:
        """Lets a suspended job go on: in place, or on as many other nodes once it has moved.

        For a job that spreads, `nodes` may map any number of them to new shares.
        """
        if not (job := self._own(job)).suspended:
            raise errors.JobStateError(f"{job}: expected a suspended job")
        resume = wire.ResumeJob(job=job.index, links=_layout(links))
        if isinstance(nodes, Mapping):
            if not (job.shares and job.eligibility.widest_spread):
                raise errors.BadSharesError(
                    f"{job}: expected only nodes, since it keeps its shares"
                )
            given = self._allocate(job, Wish(nodes))
            resume.shares.extend(runs_to_wire(zip(*given, strict=True)))
            job.gpus_per_node = largest_of(given.shares).gpus
        else:
            named = job.nodes if nodes is None else NodeSet(nodes)
            if len(named) != len(job.nodes):
                raise errors.SizeError(
                    f"{job}: expected {len(job.nodes)} nodes, found {len(named)}"
                )
            given = job.allocation if named == job.nodes else _moved(job, named)
            self._check(job, given)
        if given != job.allocation:
            resume.nodes.extend(_ranges(given.layout))
        self.decisions.append(wire.Decision(resume=resume))
        job.has_moved |= given != job.allocation
        self.suspended.discard(job)
        self._unsent_starts.add(job.index)
        self._place(job, given)
        self._begin(job)

    def reserve(
        self,
        name: str,
        nodes: Iterable[int] | Mapping[int, NodeShare],
        start: float | None = None,
        end: float = math.inf,
        *,
        user: str = "",
        account: str = "",
    ) -> None:
        """Keeps whole nodes, or a share of each, for the jobs of a user or an account.

        By default it begins now and never ends. The server checks that the nodes have room for it.
        """
        chosen = NodeSet(nodes)
        start = self._effective_time if start is None else start
        if not chosen or not chosen <= self.nodes:
            raise errors.BadNodesError(f"expected nodes of the machine, found {chosen or 'none'}")
        if not name or name in self.reservations:
            raise errors.BadReservationError(f"expected a new name, found {name!r}")
        if not (start < end and self._effective_time < end):
            raise errors.BadReservationError(
                f"{name!r}: expected an end after its start and after now, found {end}"
            )
        shares: tuple[tuple[NodeSet, NodeShare], ...] = ()
        if isinstance(nodes, Mapping):
            shares = merged(split([chosen], runs_of(checked(nodes[node]) for node in chosen)))
        reservation = Reservation(name, start, end, chosen, shares, user, account)
        make = wire.MakeReservation(reservation=reservation.to_wire())
        self.decisions.append(wire.Decision(make_reservation=make))
        self._reserve(reservation)

    def cancel_reservation(self, name: str) -> None:
        if name not in self.reservations:
            raise errors.BadReservationError(f"there is no reservation {name!r}")
        self.decisions.append(wire.Decision(cancel_reservation=wire.CancelReservation(name=name)))
        self._end_reservation(name)

    def kill(self, job: Job) -> None:
        self.decisions.append(wire.Decision(kill=wire.KillJob(job=job.index)))
        if job.index in self.jobs:
            self._vacate(self._own(job))
            self._settle_starts()

    def reject(self, job: Job) -> None:
        if (job := self._own(job)).nodes:
            raise errors.JobStateError(f"{job}: expected a job that waits")
        self.decisions.append(wire.Decision(reject=wire.RejectJob(job=job.index)))
        self._vacate(job)

    def requeue(self, job: Job) -> None:
        """Puts a job that has nodes back in the queue, or rejects it if it can never fit."""
        if not (job := self._own(job)).nodes:
            raise errors.JobStateError(f"{job}: expected a running job")
        self.decisions.append(wire.Decision(requeue=wire.RequeueJob(job=job.index)))
        self._requeue(job)
        self._settle_starts()
        self._reject_hopeless([job.index])

    def submit(self, nodes: int, work: float | Mapping[str, Any], **request: Any) -> None:
        """Adds a job. `work` is its run time or its application; the rest are a JobRequest's.

        `cores_per_node` and `gpus_per_node` may be a number, a range, or a pair of the least and
        the most. Memory may be text such as "64G".
        """
        request = {key: value for key, value in request.items() if value is not None}
        for key in request.keys() & {"cores_per_node", "gpus_per_node"}:
            request[key] = _count_range(key, request[key])
        for key in request.keys() & {"memory_per_node", "memory_per_core"}:
            request[key] = parse_size(str(request[key]))
        size = model.CountRange(min=nodes, max=request.pop("num_nodes_max", nodes))
        if "type" in request:
            request["type"] = f"JOB_TYPE_{request['type'].upper()}"
        request["arguments"] = _named(request.get("arguments", {}))
        submit = wire.SubmitJob(request=model.JobRequest(num_nodes=size, **request))
        if isinstance(work, Mapping):
            submit.application = json.dumps(work)
        else:
            submit.run_time = work
        self.decisions.append(wire.Decision(submit=submit))

    def set_arguments(self, job: Job, **arguments: float) -> None:
        change = wire.SetArguments(job=job.index, arguments=_named(arguments))
        self.decisions.append(wire.Decision(set_arguments=change))

    def set_power_state(self, nodes: Iterable[int], state: int) -> None:
        """Nodes that have been asked to wake count as free; a job on them waits for them."""
        chosen = NodeSet(nodes)
        change = wire.SetPowerState(nodes=chosen.to_wire(), state=state)
        self.decisions.append(wire.Decision(set_power_state=change))
        sleepers = union(part & chosen for part, group in self.groups if sleeps_in(group, state))
        self._waking = (self._waking | (self.asleep & chosen)) - sleepers
        self.asleep = (self.asleep - chosen) | sleepers

    def throttle(self, target: Job | str, share: float) -> None:
        """Leaves that share of the bandwidth to a job, or to a class of links such as "host"."""
        if not 0 < share <= 1:
            raise errors.BadInputError(f"expected a share above 0 and up to 1, found {share}")
        if isinstance(target, Job):
            of_job = wire.ThrottleJob(job=self._own(target).index, share=share)
            self.decisions.append(wire.Decision(throttle_job=of_job))
        else:
            choose("target", target, LINK_CLASSES)
            of_links = wire.ThrottleLinks(links=f"LINK_CLASS_{target.upper()}", share=share)
            self.decisions.append(wire.Decision(throttle_links=of_links))

    def wake_at(self, time: float) -> None:
        self.decisions.append(wire.Decision(wake_at=wire.WakeAt(time=time)))

    def take_time(self, seconds: float) -> None:
        """The decisions after this one take effect so much later."""
        self.decisions.append(wire.Decision(take_time=wire.TakeTime(seconds=seconds)))
        self._delay += seconds

    def subscribe(self, **changes: bool | float) -> None:
        """Such as `scheduling_points=False` or `interval=60`. What is not named stays."""
        wanted = Subscriptions()
        wanted.CopyFrom(self.subscriptions)
        for name, value in changes.items():
            setattr(wanted, name, value)
        self.subscriptions = wanted
        self.decisions.append(wire.Decision(subscribe=wire.Subscribe(subscriptions=wanted)))

    def _reject_hopeless(self, indices: list[int]) -> None:
        """Rejects those of these waiting jobs that the nodes which remain can never hold."""
        if not indices:
            return
        for index in dict.fromkeys(indices):
            if job := self.jobs.get(index):
                suitable = job.eligibility.nodes & self.nodes_with(job.request.gpus_per_node.min)
                if job.num_nodes_min > len(suitable - self.gone):
                    self.reject(job)

    def _own(self, job: Job) -> Job:
        """A fork has objects of its own, and also takes those of its parent."""
        if not isinstance(job, Job):
            raise TypeError(f"expected a Job, such as one of cluster.jobs.values(), found {job!r}")
        if job.index not in self.jobs:
            raise errors.JobStateError(f"{job}: the job has ended")
        return self.jobs[job.index]

    def _has_begun(self, job: Job) -> bool:
        """A job begins once its step's decisions are over, or once they have taken time."""
        is_new = job.index in self._unsent_starts and job.running_since == self._effective_time
        return job in self.running and not is_new

    def _resize_if_clear(self, stopped: Job) -> None:
        """A node that another job is leaving may have room for a share all the same.

        The resize goes before the starts of its step, and may take their room.
        """
        for job in map(self.jobs.__getitem__, self._unsent_starts):
            if job.nodes & stopped.nodes and job in self.running and not self._has_begun(job):
                self._mark_starting(job)
        if not self._must_wait(stopped):
            self._forget_resize(stopped)
        self._settle_starts()

    def _fits_in_place(self, job: Job) -> bool:
        if not (job := self.jobs.get(job.index, job)).suspended:
            return False
        try:
            self._check(job, job.allocation)
        except errors.RefusedError:
            return False
        return True


def _moved(job: Job, nodes: NodeSet) -> Allocation:
    """Ranks whose node is among these stay on it, so that their state need not move."""
    spare = iter(nodes - job.nodes)
    order = [node if node in nodes else next(spare) for part in job.layout for node in part]
    # Within a stretch of consecutive ids, an id less its place in the list is always the same.
    stretches = itertools.groupby(enumerate(order), key=lambda pair: pair[1] - pair[0])
    layout = [NodeSet(node for _, node in stretch) for _, stretch in stretches]
    runs = [(len(part), share) for part, share in zip(job.layout, job.shares, strict=False)]
    return Allocation.of(layout, runs)


def _fields(allocation: Allocation, links: Links | None) -> dict[str, Any]:
    """Those that the decisions which give nodes have in common."""
    fields: dict[str, Any] = {"nodes": _ranges(allocation.layout)}
    if allocation.shares:
        fields["shares"] = runs_to_wire(zip(*allocation, strict=True))
    if links:
        fields["links"] = _layout(links)
    return fields


def _count_range(key: str, count: Any) -> Any:
    match count:
        case model.CountRange() | Mapping():
            return count
        case numbers.Integral():
            return model.CountRange(min=int(count), max=int(count))
        case range(step=1) if count:
            return model.CountRange(min=count[0], max=count[-1])
        case [least, most] if not isinstance(count, range):
            return model.CountRange(min=least, max=most)
    raise errors.BadInputError(
        f"{key}: expected a number, a pair or a range without gaps, found {count!r}"
    )


def _ranges(layout: Iterable[NodeSet]) -> list[model.NodeRange]:
    return [piece for part in layout for piece in part.to_wire()]


def _layout(links: Links | None) -> list[model.GroupLinks]:
    pairs = (links or {}).items()
    return [model.GroupLinks(group=one, other_group=other, count=n) for (one, other), n in pairs]


def _named(values: Mapping[str, float]) -> list[model.NamedNumber]:
    return [model.NamedNumber(name=name, value=value) for name, value in values.items()]
