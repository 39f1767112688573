"""Importing this registers batchloop/SelectJob-v0 and batchloop/Malleable-v0."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from batchloop.episodes import Episodes, Frame
from batchloop.errors import BadInputError
from batchloop.results import figures_of
from batchloop.v1.environment_pb2 import EpisodeEnd, Restart

Observation = NDArray[np.float32]
Flags = NDArray[np.bool_]
Info = dict[str, Any]


def _first_job(options: Info | None) -> Any:
    if unknown := set(options or ()) - {"first_job"}:
        raise BadInputError(f"options: expected only first_job, found {unknown.pop()!r}")
    return (options or {}).get("first_job")


class SchedulingEnv(gymnasium.Env[Observation, Any]):
    """One episode at a time. The keywords are those of `Episodes`."""

    def __init__(self, render_mode: None = None, **options: Any) -> None:
        self._episodes = Episodes(1, **options)
        self.observation_space = gymnasium.spaces.Box(0, 1, self._episodes.shape, np.float32)
        self.action_space = gymnasium.spaces.Discrete(self._episodes.num_actions)
        self._mask: Flags = np.arange(self._episodes.num_actions) == self._episodes.num_actions - 1
        self._episode: Restart | None = None
        self._end: EpisodeEnd | None = None
        self._unpaid = 0.0

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        self._episode = self._episodes.draw(0, self.np_random, _first_job(options))
        self._end = None
        frame = self._episodes.play(restarts=[self._episode])
        self._unpaid = float(frame.rewards[0])
        return frame.observations[0], {
            **self._take(frame),
            "first_job": self._episode.window.first_job,
        }

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("expected reset() before step()")
        frame = self._episodes.play([int(action)])
        info = self._take(frame)
        reward, self._unpaid = float(frame.rewards[0]) + self._unpaid, 0.0
        if self._end is None:
            return frame.observations[0], reward, False, False, info
        info["summary"] = figures_of(self._end.summary)
        return frame.observations[0], reward, not self._end.truncated, self._end.truncated, info

    def action_masks(self) -> Flags:
        return self._mask

    def baseline(self, policy: str) -> dict[str, float]:
        """The summary of the present episode under a built-in policy, such as "easy"."""
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("expected reset() before baseline()")
        return self._episodes.baseline(policy, self._episode)

    def close(self) -> None:
        self._episodes.close()

    def _take(self, frame: Frame) -> Info:
        self._mask = frame.masks[0]
        if frame.ends:
            self._end = frame.ends[0]
        return {"action_mask": self._mask, "time": float(frame.times[0])}


class SchedulingVectorEnv(VectorEnv[Observation, Any, NDArray[Any]]):
    """All members step in one message. With the seed s, member i plays as one alone with s + i."""

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode)}
        if self.metadata["autoreset_mode"] == AutoresetMode.DISABLED:
            raise BadInputError("autoreset_mode: expected NextStep or SameStep")
        self._episodes = Episodes(num_envs, **options)
        self.num_envs = num_envs
        self.single_observation_space = gymnasium.spaces.Box(0, 1, self._episodes.shape, np.float32)
        self.single_action_space = gymnasium.spaces.Discrete(self._episodes.num_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._most_steps = max_episode_steps or np.inf
        self._randoms = [np_random()[0] for _ in range(num_envs)]
        self._playing: dict[int, Restart] = {}
        self._masks = np.zeros((num_envs, self._episodes.num_actions), np.bool_)
        self._steps = np.zeros(num_envs, np.int64)
        self._due: list[int] = []  # for a restart
        self._all = np.ones(num_envs, np.bool_)
        # What a restart has brought, for the step after it.
        self._unpaid = np.zeros(num_envs)
        self._untold: dict[int, EpisodeEnd] = {}

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        if seed is not None:
            seeds = seed if isinstance(seed, Sequence) else range(seed, seed + self.num_envs)
            self._randoms = [
                old if one is None else np_random(int(one))[0]
                for one, old in zip(seeds, self._randoms, strict=True)
            ]
        self._due, self._untold = [], {}
        frame = self._play((), list(range(self.num_envs)), _first_job(options))
        return frame.observations, self._info(frame)

    def step(self, actions: Any) -> tuple[Observation, NDArray[np.float64], Flags, Flags, Info]:
        if not self._playing:
            raise gymnasium.error.ResetNeeded("expected reset() before step()")
        if np.shape(actions) != (self.num_envs,):
            raise BadInputError(f"expected {self.num_envs} actions, found {np.shape(actions)}")
        restarted, ends = self._due, list(self._untold.values())
        owed, self._unpaid, self._untold = self._unpaid, np.zeros(self.num_envs), {}
        self._steps += 1
        frame = self._play(np.asarray(actions).tolist(), restarted)
        rewards = frame.rewards + owed - self._unpaid
        terminated = np.zeros(self.num_envs, np.bool_)
        truncated = self._steps >= self._most_steps
        info: Info = {}
        same_step = self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
        for end in (*ends, *(end for end in frame.ends if end.member not in restarted)):
            (truncated if end.truncated else terminated)[end.member] = True
            news = {"summary": figures_of(end.summary)}
            self._add_info(info, {"final_info": news} if same_step else news, end.member)
        self._due = np.flatnonzero(terminated | truncated).tolist()
        if same_step and self._due:
            for member in self._due:
                self._add_info(info, {"final_obs": frame.observations[member]}, member)
            frame, self._due = self._play((), self._due), []
        return frame.observations, rewards, terminated, truncated, info | self._info(frame)

    def action_masks(self) -> Flags:
        return self._masks

    def baseline(self, policy: str) -> list[dict[str, float]]:
        """For each member, the summary of its present episode under a built-in policy."""
        return [self._episodes.baseline(policy, episode) for episode in self._playing.values()]

    def close_extras(self, **kwargs: Any) -> None:
        self._episodes.close()

    def _play(self, actions: Sequence[int], members: list[int], first_job: Any = None) -> Frame:
        restarts = [self._episodes.draw(i, self._randoms[i], first_job) for i in members]
        frame = self._episodes.play(actions, restarts)
        self._masks = frame.masks
        if members:
            self._playing.update(zip(members, restarts, strict=True))
            self._steps[members] = 0
            self._unpaid[members] = frame.rewards[members]
            self._untold |= {end.member: end for end in frame.ends if end.member in members}
        return frame

    def _info(self, frame: Frame) -> Info:
        return {
            "action_mask": frame.masks,
            "_action_mask": self._all,
            "time": frame.times,
            "_time": self._all,
        }


for _name, _defaults in (("SelectJob", {}), ("Malleable", {"size_levels": 8})):
    gymnasium.register(
        f"batchloop/{_name}-v0",
        entry_point="batchloop.gym:SchedulingEnv",
        vector_entry_point="batchloop.gym:SchedulingVectorEnv",
        kwargs=_defaults,
    )
