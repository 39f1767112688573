"""What a scheduler can decide."""

import itertools
import json
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from batchloop import errors
from batchloop.jobs import Job
from batchloop.mirror import Mirror, sleeps_in, union
from batchloop.nodes import NodeSet
from batchloop.scenario import LINK_CLASSES, choose
from batchloop.v1 import decisions_pb2 as wire
from batchloop.v1 import model_pb2 as model
from batchloop.v1.events_pb2 import Subscriptions
from batchloop.v1.simulator_pb2 import GetStateResponse, SimulationInfo, StepResponse

Nodes = int | Iterable[int]
# On a reconfigurable dragonfly: the number of global links between pairs of `network_groups`.
Links = Mapping[tuple[int, int], int]


class Cluster(Mirror):
    """Each action changes the picture at once, and reaches the server with the next step.

    An action that raises has changed nothing.
    """

    def __init__(self, info: SimulationInfo) -> None:
        super().__init__(info)
        self.decisions: list[wire.Decision] = []

    def follow(self, reply: StepResponse) -> None:
        self.decisions = []
        gone_before = self.gone
        super().follow(reply)
        arrivals = [event.submitted.job for event in reply.events if event.HasField("submitted")]
        if self.gone is not gone_before:
            arrivals += [job.index for job in self.queue]
        elif self.gone:
            arrivals += [event.queued.job for event in reply.events if event.HasField("queued")]
        self._reject_hopeless(arrivals)

    def restore(self, state: GetStateResponse) -> None:
        super().restore(state)
        # Earlier rejections may have been dropped along with a decision that was refused.
        self._reject_hopeless([job.index for job in self.queue])

    def copy(self) -> Self:
        twin = super().copy()
        twin.decisions = list(self.decisions)
        return twin

    def fits(self, job: Job) -> bool:
        """Whether it is in the queue, and its eligible nodes are enough for its least size."""
        if job.num_nodes_min > len(self.free):  # The usual answer, for most of a long queue.
            return False
        nodes = self._free_for(job.request.gpus_per_node.min, self._end_if_started(job))
        return job.num_nodes_min <= len(nodes) and self.jobs.get(job.index) in self.queue

    def start(
        self,
        job: Job,
        nodes: Nodes | None = None,
        gpus_per_node: int | None = None,
        links: Links | None = None,
    ) -> None:
        """Starts it on these nodes, or on so many; by default on its least number.

        By default it gets as many GPUs as it can use and all its nodes have.
        """
        job = self._own(job)
        if job not in self.queue:
            if job.request.dependencies and not job.nodes:
                raise errors.DependencyError(f"{job}: a job that it depends on has not ended")
            raise errors.JobStateError(f"{job}: expected a job in the queue")
        layout = self._choose(job, job.num_nodes_min if nodes is None else nodes, gpus_per_node)
        if gpus_per_node is None:
            gpus_per_node = self._most_gpus(job, union(layout), job.request.gpus_per_node.max)
        start = wire.StartJob(
            job=job.index, nodes=_ranges(layout), gpus_per_node=gpus_per_node, links=_layout(links)
        )
        self.decisions.append(wire.Decision(start=start))
        job.gpus_per_node = gpus_per_node
        self._unsent_starts.add(job.index)
        self._place(job, layout)
        self._begin(job)

    def resize(
        self, job: Job, nodes: Nodes, gpus_per_node: int | None = None, links: Links | None = None
    ) -> None:
        """Resizes it to these nodes, or to so many: the last ranks leave, or new ones follow.

        It answers the job's request if it has made one. Otherwise it takes effect at the job's next
        scheduling point, which for one in `stopped` is now. By default it keeps its GPUs, or as
        many as all its new nodes have.
        """
        job = self._own(job)
        if not job.nodes:
            raise errors.JobStateError(f"{job}: expected a running job")
        if not job.malleable and not job.requested_nodes:
            raise errors.JobTypeError(f"{job}: expected a malleable job, or one with a request")
        layout = self._choose(job, nodes, gpus_per_node)
        ranges, chosen = _ranges(layout), union(layout)
        fitting = self._most_gpus(job, chosen, job.gpus_per_node)
        if gpus_per_node is None and fitting < job.gpus_per_node:
            gpus_per_node = fitting
        if job.requested_nodes:
            answer = wire.AnswerRequest(
                job=job.index, nodes=ranges, gpus_per_node=gpus_per_node, links=_layout(links)
            )
            self.decisions.append(wire.Decision(answer_request=answer))
        else:
            resize = wire.ResizeJob(
                job=job.index, nodes=ranges, gpus_per_node=gpus_per_node, links=_layout(links)
            )
            self.decisions.append(wire.Decision(resize=resize))
        # Even a stopped job must wait for nodes that another job has yet to leave. While it
        # waits for waking ones, it holds on to any that it is to give up.
        waits = chosen & self.leaving or (chosen & self._waking and job.nodes - chosen)
        if job not in self.stopped or waits:
            self._await_resize(job)
        job.requested_nodes = 0
        if gpus_per_node is not None:
            job.gpus_per_node = gpus_per_node
        self._place(job, layout)
        if job in self.starting or job.index in self._unsent_starts:
            self._begin(job)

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
        """Puts a starting or running job back in the queue, or rejects it if it can never fit."""
        if not (job := self._own(job)).nodes:
            raise errors.JobStateError(f"{job}: expected a running job")
        self.decisions.append(wire.Decision(requeue=wire.RequeueJob(job=job.index)))
        self._requeue(job)
        self._settle_starts()
        self._reject_hopeless([job.index])

    def submit(self, nodes: int, work: float | Mapping[str, Any], **request: Any) -> None:
        """Adds a job. `work` is its run time or its application; the rest are a JobRequest's."""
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
                remaining = self.nodes_with(job.request.gpus_per_node.min) - self.gone
                if job.num_nodes_min > len(remaining):
                    self.reject(job)

    def _own(self, job: Job) -> Job:
        """A fork has objects of its own, and also takes those of its parent."""
        if job.index not in self.jobs:
            raise errors.JobStateError(f"{job}: the job has ended")
        return self.jobs[job.index]

    def _most_gpus(self, job: Job, nodes: NodeSet, at_most: int) -> int:
        least = job.request.gpus_per_node.min
        if at_most <= least:
            return least
        on_each = min(group.gpus for part, group in self.groups if part & nodes)
        return max(least, min(at_most, on_each))

    def _choose(self, job: Job, wish: Nodes, gpus: int | None) -> list[NodeSet]:
        """The job's new nodes, in parts that follow the order of its ranks."""
        named = NodeSet(wish) if isinstance(wish, Iterable) else None
        if named is None and not isinstance(wish, numbers.Integral):
            raise TypeError(f"expected nodes or a whole number of them, found {wish!r}")
        size = len(named or ()) if isinstance(wish, Iterable) else int(wish)
        if not job.num_nodes_min <= size <= job.num_nodes_max:
            raise errors.SizeError(
                f"{job}: expected {job.num_nodes_min} to {job.num_nodes_max} nodes, found {size}"
            )
        wanted = job.request.gpus_per_node
        if gpus is not None and not wanted.min <= gpus <= wanted.max:
            raise errors.SizeError(
                f"{job}: expected {wanted.min} to {wanted.max} GPUs per node, found {gpus}"
            )
        if named is not None:
            self._check_gain(job, named - job.nodes)
            return [part for part in (*(p & named for p in job.layout), named - job.nodes) if part]
        layout, chosen = [], NodeSet()
        for candidates in self._by_preference(job, gpus):
            if part := (candidates - chosen).lowest(size - len(chosen)):
                layout.append(part)
                chosen |= part
            if len(chosen) == size:
                return layout
        raise errors.BusyNodesError(f"{job}: {size} nodes are wanted, {len(chosen)} to be had")

    def _by_preference(self, job: Job, gpus: int | None) -> Iterator[NodeSet]:
        """Sets of nodes, which may overlap, in the order in which the job is given them."""
        yield from job.layout
        # A running job falls back to its minimum of GPUs only for want of other nodes.
        least = job.request.gpus_per_node.min
        counts = [max(job.gpus_per_node, least), least] if gpus is None else [gpus]
        end = job.planned_end if job.nodes else self._end_if_started(job)
        if job.nodes:
            yield self._to_grow_into(job, self._free_for(counts[0], end))
        # The rest is for a scheduler that asks for more nodes than are eligible.
        for count, safe_until in itertools.product(counts, (end, math.inf)):
            free = self._free_for(count, safe_until)
            yield free - self.leaving
            yield free

    def _check_gain(self, job: Job, gain: NodeSet) -> None:
        if unknown := gain - self.nodes:
            raise errors.BadNodesError(f"{job}: the machine has no nodes {unknown}")
        if offline := gain & (self.out_of_service | self.asleep):
            raise errors.OfflineNodesError(f"{job}: the nodes {offline} are offline")
        if (busy := gain - self.free) and not self.info.allow_oversubscription:
            raise errors.BusyNodesError(f"{job}: the nodes {busy} are not free")


def _ranges(layout: Iterable[NodeSet]) -> list[model.NodeRange]:
    return [piece for part in layout for piece in part.to_wire()]


def _layout(links: Links | None) -> list[model.GroupLinks]:
    pairs = (links or {}).items()
    return [model.GroupLinks(group=one, other_group=other, count=n) for (one, other), n in pairs]


def _named(values: Mapping[str, float]) -> list[model.NamedNumber]:
    return [model.NamedNumber(name=name, value=value) for name, value in values.items()]
