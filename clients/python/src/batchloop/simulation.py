"""A simulation in this process or on a server, with its mirror."""

import contextlib
import copy
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from types import TracebackType
from typing import Any, Self, Unpack

from batchloop import errors
from batchloop.cluster import Cluster
from batchloop.connection import Connection
from batchloop.host import Host
from batchloop.hosts import host_for
from batchloop.input_files import gather_files
from batchloop.jobs import WaitReason
from batchloop.result_folder import SUMMARY, with_scheduler
from batchloop.results import Results, figures_of
from batchloop.scenario import Scenario, to_wire
from batchloop.v1 import simulator_pb2 as wire
from batchloop.v1.environment_pb2 import EnvironmentOptions, PlayRequest, PlayResponse, Restart
from batchloop.v1.scenario_pb2 import FileChunk, Window

Scheduler = Callable[[Cluster], object]
_CHUNK_BYTES = 1 << 20


class Simulation:
    """It stays until it is closed, which `with` does. Not thread-safe.

    `server` is an address or a `Connection`; without one, it runs in this process. With
    `journal`, a server that has a state folder brings the simulation back after a crash. One that
    is `temporary` is also deleted when this object is discarded, or this process is gone.
    """

    def __init__(
        self,
        server: str | Connection | None = None,
        *,
        journal: bool = True,
        temporary: bool = False,
        **scenario: Unpack[Scenario],
    ) -> None:
        first = wire.CreateSimulationRequest(scenario=to_wire(scenario), no_journal=not journal)
        self.connection = host_for(server)
        files = gather_files(scenario, self.connection)
        leases = self.connection.leases
        leases.tidy()
        first.temporary = temporary and leases.renewing
        created = self.connection.upload(
            "CreateSimulation", _upload(first, files), wire.CreateSimulationResponse
        )
        self._lease = leases.hold(created.simulation_id) if temporary else None
        for warning in created.info.warnings:
            warnings.warn(warning, stacklevel=2)
        self.id, self._key = created.simulation_id, created.steering_key
        self._window = first.scenario.window
        self._begin(created.info)

    def _begin(self, info: wire.SimulationInfo) -> None:
        self._adopt(Cluster(info))
        self._step = 0
        self._schedulers: tuple[str, ...] = ()  # the names of those that `run` has had
        self._unanswered: wire.StepRequest | None = None
        self._unanswered_reset: wire.ResetSimulationRequest | None = None

    def _adopt(self, cluster: Cluster) -> None:
        self.cluster = cluster
        # Not a method of ours: that cycle would keep a discarded simulation on its server.
        cluster.ask_why_waiting = functools.partial(_why_waiting, self.connection, self.id)

    @property
    def finished(self) -> bool:
        return self.cluster.reply.status == wire.RUN_STATUS_FINISHED

    @property
    def stalled(self) -> bool:
        return self.cluster.reply.status == wire.RUN_STATUS_STALLED

    def step(self, until: float = math.inf) -> None:
        """Sends the decisions, and runs to the next event or to `until`.

        If the server refuses one, all are dropped. After an interruption, such as Ctrl-C, the next
        call finishes the same step.
        """
        self._finish_reset()
        request = self._unanswered = self._unanswered or wire.StepRequest(
            simulation_id=self.id,
            steering_key=self._key,
            step=self._step + 1,
            decisions=self.cluster.decisions,
            until=None if until == math.inf else until,
        )
        try:
            reply = self.connection.persist(lambda: self.connection.step(request))
        except (errors.RefusedError, errors.LimitError):
            self._unanswered = None
            self._catch_up()
            raise
        self._step, self._unanswered = request.step, None
        try:
            self.cluster.follow(reply)
            if reply.lapsed_decisions:
                self._catch_up()
        except KeyboardInterrupt:  # It may have left the picture half changed.
            self.cluster.reply = reply
            self._catch_up()
            raise

    def run(self, scheduler: Scheduler, until: float = math.inf) -> None:
        """Calls `scheduler` before each step, until every job has ended or `until` has come.

        If Ctrl-C interrupts the scheduler, the decisions of that call are dropped.
        """
        self._finish_reset()
        self._schedulers = tuple(dict.fromkeys([*self._schedulers, _name_of(scheduler)]))
        while self.cluster.now < until and not (self.finished and not self.cluster.decisions):
            if self._step > 0 and not self._unanswered and not self.finished:
                try:
                    scheduler(self.cluster)
                except KeyboardInterrupt:  # It may have come amid an action.
                    self._catch_up()
                    raise
            if self.stalled and not self.cluster.decisions:
                waiting = len(self.cluster.queue) + len(self.cluster.suspended)
                raise errors.StalledError(
                    f"the run is stalled at time {self.cluster.now}: {waiting} "
                    "jobs wait, and the scheduler decides nothing"
                )
            self.step(until)

    def reset(
        self, *, seed: int | None = None, first_job: int | None = None, num_jobs: int | None = None
    ) -> None:
        """Starts again without loading anything. The seed and the window stay unless given."""
        request = wire.ResetSimulationRequest(
            simulation_id=self.id, steering_key=self._key, seed=seed
        )
        if first_job is not None or num_jobs is not None:
            request.window.CopyFrom(Window(first_job=first_job, num_jobs=num_jobs))
        self._finish_reset()
        self._unanswered_reset = request
        self._finish_reset()

    def _finish_reset(self) -> None:
        """One that was interrupted may or may not have taken effect, so it is sent again."""
        if (request := self._unanswered_reset) is None:
            return
        try:
            reply = self.connection.persist(
                lambda: self.connection.call(
                    "ResetSimulation", request, wire.ResetSimulationResponse
                )
            )
        except errors.BatchloopError as error:
            if not isinstance(error, errors.UnavailableError):
                self._unanswered_reset = None
            raise
        if request.HasField("window"):
            self._window = request.window
        self._begin(reply.info)

    def fork(self, *, journal: bool = False, temporary: bool = True) -> "Simulation":
        """An independent copy, with the decisions that have yet to be sent."""
        self._finish_reset()
        if self._unanswered:
            self.step()
        leases = self.connection.leases
        leases.tidy()
        request = wire.ForkSimulationRequest(
            simulation_id=self.id, no_journal=not journal, temporary=temporary and leases.renewing
        )
        forked = self.connection.call("ForkSimulation", request, wire.ForkSimulationResponse)
        twin = copy.copy(self)
        twin.id, twin._key = forked.simulation_id, forked.steering_key
        twin._lease = leases.hold(twin.id) if temporary else None
        twin._adopt(self.cluster.copy())
        return twin

    def results(self) -> Results:
        """Before the end, they list the jobs that have ended."""
        files: dict[str, list[bytes]] = {}
        for part in self._result_parts(summary_only=False)[:-1]:
            files.setdefault(part.file.name, []).append(part.file.data)
        whole = {name: b"".join(chunks) for name, chunks in files.items()}
        names = ", ".join(self._schedulers)
        whole[SUMMARY] = with_scheduler(whole[SUMMARY], f"python:{names}" if names else "python")
        return Results(whole)

    def summary(self) -> dict[str, float]:
        """The figures of the results, without their files."""
        return figures_of(self._result_parts(summary_only=True)[-1].summary)

    def baseline(self, policy: str, episode: Restart | None = None) -> dict[str, float]:
        """The summary of a whole run under a built-in policy, such as "easy". It disturbs none."""
        self._finish_reset()
        restart = Restart(window=self._window, seed=self.cluster.info.seed, policy=policy)
        if episode:
            restart = Restart(window=episode.window, seed=episode.seed, policy=policy)
        stream = self.connection.stream("Play", PlayResponse)
        options = EnvironmentOptions(simulation_id=self.id)
        reply = stream.exchange(PlayRequest(options=options, restarts=[restart]))
        stream.close()
        if not policy:
            raise errors.BadInputError("expected the name of a policy")
        return figures_of(reply.ends[0].summary)

    def close(self) -> None:
        self.connection.leases.forget(self.id)
        request = wire.DeleteSimulationRequest(simulation_id=self.id)
        with contextlib.suppress(errors.LostError, errors.UnavailableError):
            self.connection.call("DeleteSimulation", request, wire.DeleteSimulationResponse)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _result_parts(self, *, summary_only: bool) -> list[wire.GetResultsResponse]:
        self._finish_reset()
        request = wire.GetResultsRequest(simulation_id=self.id, summary_only=summary_only)
        return self.connection.persist(
            lambda: self.connection.download("GetResults", request, wire.GetResultsResponse)
        )

    def _catch_up(self) -> None:
        request = wire.GetStateRequest(simulation_id=self.id)
        self.cluster.decisions = []
        self.cluster.restore(
            self.connection.persist(
                lambda: self.connection.call("GetState", request, wire.GetStateResponse)
            )
        )


def run(
    scheduler: Scheduler, server: str | Connection | None = None, **scenario: Unpack[Scenario]
) -> Results:
    """Simulates a scenario from its start to its end.

    An exception that ends it early has the results so far as its attribute `partial_results`.
    """
    with Simulation(server, temporary=True, **scenario) as simulation:
        try:
            simulation.run(scheduler)
        except (errors.UnavailableError, errors.LostError):
            raise
        except BaseException as error:
            with contextlib.suppress(errors.BatchloopError):
                vars(error)["partial_results"] = simulation.results()
                error.add_note("Its attribute partial_results has the jobs that have ended.")
            raise
        return simulation.results()


def _name_of(scheduler: Scheduler) -> str:
    """The arguments of a partial function may be too large to print, and are left out."""
    if isinstance(scheduler, functools.partial):
        return _name_of(scheduler.func)
    return str(getattr(scheduler, "__qualname__", type(scheduler).__qualname__))


def _why_waiting(connection: Host, simulation_id: str, job: int) -> WaitReason:
    request = wire.WhyWaitingRequest(simulation_id=simulation_id, job=job)
    why = connection.persist(
        lambda: connection.call("WhyWaiting", request, wire.WhyWaitingResponse)
    )
    return WaitReason(wire.WaitCause.Name(why.cause).removeprefix("WAIT_CAUSE_").lower(), why.text)


def _upload(first: wire.CreateSimulationRequest, files: Mapping[str, bytes]) -> Iterator[Any]:
    yield first
    for name, content in files.items():
        for start in range(0, max(1, len(content)), _CHUNK_BYTES):
            chunk = FileChunk(name=name, data=content[start : start + _CHUNK_BYTES])
            yield wire.CreateSimulationRequest(files=[chunk])
