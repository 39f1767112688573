"""Jobs, as a scheduler may know them."""

import bisect
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, overload

from batchloop.nodes import NO_NODES, NodeSet
from batchloop.shares import Eligibility, NodeShare, Runs, split
from batchloop.v1.model_pb2 import JobRequest, JobType


class Allocation(NamedTuple):
    """Nodes in parts that follow the order of a job's ranks, and its share of each part's nodes."""

    layout: tuple[NodeSet, ...] = ()
    shares: tuple[NodeShare, ...] = ()  # None for whole nodes.

    @staticmethod
    def of(layout: Iterable[NodeSet], runs: Runs) -> "Allocation":
        if not runs:
            return Allocation(tuple(layout))
        return Allocation(*zip(*split(layout, runs), strict=True))


class WaitReason(NamedTuple):
    cause: str  # A WaitCause of simulator.proto, such as "memory".
    text: str  # A sentence for people, with the figures.


class Job:
    """The `Cluster` keeps it up to date. `request` has all else, such as its attributes."""

    def __init__(
        self, index: int, request: JobRequest, eligibility: Eligibility, launch_delay: float = 0
    ) -> None:
        self.index = index
        self.request = request
        self.eligibility = eligibility
        self.id = request.id
        self.type = JobType.Name(request.type).removeprefix("JOB_TYPE_").lower()
        self.user = request.user
        self.submit_time = request.submit_time
        self.num_nodes_min = request.num_nodes.min
        self.num_nodes_max = request.num_nodes.max
        self.num_nodes_pref = request.num_nodes_pref or self.num_nodes_min
        self.walltime = request.walltime if request.HasField("walltime") else math.inf
        # The run time to plan with.
        self.estimate = min(
            self.walltime, request.estimate if request.HasField("estimate") else math.inf
        )
        self.resize_seconds = request.resize_seconds  # The most that one resize holds it up.
        self.launch_delay = launch_delay
        self.start_time = math.inf  # When it begins, which is after its launch delay.
        self.planned_end = math.inf
        self.finish_time = math.inf
        self.outcome: str | None = None
        self.progress = 0.0
        # The progress from which it starts again, as far as the server has told.
        self.saved_progress = 0.0
        self.gpus_per_node = 0
        self.requested_nodes = 0
        # As decided, in parts that follow the order of its ranks.
        self.layout: tuple[NodeSet, ...] = ()
        # Its share of each node of those parts. It has none if its nodes are whole.
        self.shares: tuple[NodeShare, ...] = ()
        self.nodes = NO_NODES
        # If true, it holds only its memory on those nodes.
        self.suspended = False
        # How long it had run when it was last suspended; None if it has not been since its start.
        self.seconds_run: float | None = None
        self.has_moved = False  # Whether it has been resumed on other nodes since its start.
        self.running_since = math.inf  # When it got its nodes, at its start or after a suspension.
        # With the subscription `power_draw`: what it adds to the idle power of what it holds, and
        # the most that it has since it got that. They are None until it has been measured.
        self.watts: float | None = None
        self.peak_watts: float | None = None

    @property
    def allocation(self) -> Allocation:
        return Allocation(self.layout, self.shares)

    def share_of(self, node: int) -> NodeShare | None:
        """None if it has the whole node, or nothing of it."""
        pairs = zip(self.layout, self.shares, strict=False)
        return next((share for part, share in pairs if node in part), None)

    def speedup(self, nodes: float) -> float:
        """Its speed on so many nodes, as far as it is known. Only ratios mean anything.

        It is 1 at each size for a job without a curve, whose `request.speedup` is empty.
        """
        points = self.request.speedup
        if not points:
            return 1.0
        place = bisect.bisect(points, nodes, key=lambda point: point.nodes)
        below = points[max(0, place - 1)]
        if place in (0, len(points)) or nodes == below.nodes:
            return below.speedup
        above = points[place]
        part = (nodes - below.nodes) / (above.nodes - below.nodes)
        return nodes / (
            (1 - part) * below.nodes / below.speedup + part * above.nodes / above.speedup
        )

    @property
    def malleable(self) -> bool:
        """Whether the scheduler may resize it unasked."""
        return self.type in ("malleable", "adaptive")

    @property
    def planned_seconds(self) -> float:
        """Its launch delay and its estimate, less what a checkpoint has saved or it has run."""
        if self.estimate == math.inf:
            return math.inf
        whole = self.launch_delay + self.estimate * (1 - self.saved_progress)
        return max(0, whole - (self.seconds_run or 0))

    def __repr__(self) -> str:
        where = f"on {self.nodes}" if self.nodes else f"for {self.num_nodes_min} nodes"
        return f"<Job {self.id!r}, {self.type}, {self.outcome or where}>"


class JobList(Sequence[Job]):
    """Jobs in the order of submission. A loop over it may start, resize or end them."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._indices: list[int] = []

    def add(self, job: Job) -> None:
        if job not in self:
            place = bisect.bisect(self._indices, job.index)
            self._jobs.insert(place, job)
            self._indices.insert(place, job.index)

    def discard(self, job: Job) -> None:
        if job in self:
            place = bisect.bisect_left(self._indices, job.index)
            del self._jobs[place], self._indices[place]

    def __contains__(self, job: object) -> bool:
        if not isinstance(job, Job):
            return False
        place = bisect.bisect_left(self._indices, job.index)
        return place < len(self._jobs) and self._jobs[place] is job

    def __iter__(self) -> Iterator[Job]:
        index = -1
        while (place := bisect.bisect(self._indices, index)) < len(self._jobs):
            index = self._indices[place]
            yield self._jobs[place]

    def __len__(self) -> int:
        return len(self._jobs)

    @overload
    def __getitem__(self, place: int) -> Job: ...
    @overload
    def __getitem__(self, place: slice) -> list[Job]: ...
    def __getitem__(self, place: int | slice) -> Job | list[Job]:
        return self._jobs[place]

    def __repr__(self) -> str:
        return repr(self._jobs)
