"""Episodes that step together, as arrays."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchloop.connection import Connection
from batchloop.errors import BadInputError, BatchloopError
from batchloop.host import Stream
from batchloop.scenario import choose
from batchloop.simulation import Simulation
from batchloop.v1 import environment_pb2 as wire
from batchloop.v1.scenario_pb2 import Window

_OBJECTIVES = {
    "slowdown": wire.OBJECTIVE_SLOWDOWN,
    "wait": wire.OBJECTIVE_WAIT,
    "utilization": wire.OBJECTIVE_UTILIZATION,
    "energy": wire.OBJECTIVE_ENERGY,
}


class Frame(NamedTuple):
    """One response. Each array has a row for each member."""

    observations: NDArray[np.float32]
    masks: NDArray[np.bool_]
    rewards: NDArray[np.float64]
    times: NDArray[np.float64]
    ends: Sequence[wire.EpisodeEnd]


class Episodes:
    """docs/learning.md describes the options. Any other keyword is one of a `Scenario`."""

    def __init__(
        self,
        members: int,
        *,
        episode_jobs: int = 256,
        queue_slots: int = 128,
        size_levels: int = 0,
        hold: bool = False,
        backfill: bool = False,
        reward: Literal["slowdown", "wait", "utilization", "energy"] = "slowdown",
        dense: bool = True,
        split: Literal["all", "train", "test"] = "all",
        test_share: float = 0.2,
        parameters: str = "",
        server: str | Connection | None = None,
        **scenario: Any,
    ) -> None:
        if min(members, episode_jobs, queue_slots) < 1 or size_levels < 0:
            raise BadInputError("expected at least 1 for num_envs, episode_jobs and queue_slots")
        if not 0 < test_share < 1:
            raise BadInputError(f"test_share: expected a share from 0 to 1, found {test_share}")
        self._options = wire.EnvironmentOptions(
            members=members,
            queue_slots=queue_slots,
            size_levels=size_levels,
            hold=hold,
            backfill=backfill,
            objective=choose("reward", reward, _OBJECTIVES),
            final_reward=not dense,
            parameters=parameters,
        )
        self._model = Simulation(server, journal=False, temporary=True, **scenario)
        self._options.simulation_id = self._model.id
        self._stream: Stream[wire.PlayResponse] | None = None
        try:
            self._choose_range(scenario.get("first_job") or 0, episode_jobs, split, test_share)
            shapes = self._exchange(wire.PlayRequest())
        except BatchloopError:
            self.close()
            raise
        self.num_actions = shapes.num_actions
        self.shape = (queue_slots, shapes.num_features)
        self._slots = np.arange(queue_slots)
        self._row = np.dtype((np.void, 4 * shapes.num_features))

    def _choose_range(self, first: int, episode_jobs: int, split: str, test_share: float) -> None:
        end = first + self._model.cluster.info.num_jobs
        border = end - round((end - first) * test_share)
        ranges = {"all": (first, end), "train": (first, border), "test": (border, end)}
        self.jobs = range(*choose("split", split, ranges))
        if not self.jobs:
            raise BadInputError(f"the workload has no jobs in its range {split!r}")
        self.episode_jobs = min(episode_jobs, len(self.jobs))

    def draw(
        self, member: int, random: np.random.Generator, first_job: int | None = None
    ) -> wire.Restart:
        """A window of the range, and a seed for its failures and flexible jobs."""
        drawn = self.jobs.start + int(random.integers(len(self.jobs) - self.episode_jobs + 1))
        window = Window(
            first_job=drawn if first_job is None else first_job, num_jobs=self.episode_jobs
        )
        return wire.Restart(member=member, window=window, seed=int(random.integers(1 << 63)))

    def play(self, actions: Sequence[int] = (), restarts: Sequence[wire.Restart] = ()) -> Frame:
        if actions and not 0 <= min(actions) <= max(actions) < self.num_actions:
            raise BadInputError(f"expected actions from 0 to {self.num_actions - 1}")
        members = self._options.members
        if (not self._stream or self._stream.closed) and len(restarts) < members:
            raise BatchloopError("the episodes have been broken off; call reset()")
        reply = self._exchange(wire.PlayRequest(actions=actions, restarts=restarts))
        observations = np.zeros((members, *self.shape), np.float32)
        if members == 1:
            filled = np.frombuffer(reply.observations, "<f4")
            observations.ravel()[: len(filled)] = filled
        else:
            rows = np.frombuffer(reply.observations, self._row)
            table = observations.view(self._row)[:, :, 0]
            table[self._slots < np.frombuffer(reply.filled_slots, "<u4")[:, None]] = rows
        return Frame(
            observations,
            np.frombuffer(bytearray(reply.masks), np.bool_).reshape(members, -1),
            np.frombuffer(bytearray(reply.rewards), "<f8"),
            np.frombuffer(bytearray(reply.times), "<f8"),
            reply.ends,
        )

    def baseline(self, policy: str, episode: wire.Restart) -> dict[str, float]:
        return self._model.baseline(policy, episode)

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._model.close()

    def _exchange(self, request: wire.PlayRequest) -> wire.PlayResponse:
        if not self._stream or self._stream.closed:
            self._stream = self._model.connection.stream("Play", wire.PlayResponse)
            request.options.CopyFrom(self._options)
        return self._stream.exchange(request)
