"""Jobs, as a scheduler may know them."""

import bisect
import math
from collections.abc import Iterator, Sequence
from typing import overload

from batchloop.nodes import NodeSet
from batchloop.v1.model_pb2 import JobRequest, JobType

NO_NODES = NodeSet()


class Job:
    """The `Cluster` keeps it up to date. `request` has all else, such as its attributes."""

    def __init__(self, index: int, request: JobRequest) -> None:
        self.index = index
        self.request = request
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
        self.start_time = math.inf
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
        self.nodes = NO_NODES

    @property
    def malleable(self) -> bool:
        """Whether the scheduler may resize it unasked."""
        return self.type in ("malleable", "adaptive")

    @property
    def planned_seconds(self) -> float:
        """Its estimate, less what a checkpoint has saved."""
        if self.estimate == math.inf:
            return math.inf
        return self.estimate * (1 - self.saved_progress)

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
