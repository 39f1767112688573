"""Trains MaskablePPO to pick jobs, and tests it on windows that it has never seen.

It needs sb3-contrib and PyTorch, which ./dev setup does not install.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import nn

import batchloop.gym

MEMBERS = 32


class JobScores(nn.Module):  # type: ignore[misc]
    """One small network scores each job, so the order of the slots means nothing to it."""

    def __init__(self, slots: int, features: int) -> None:
        super().__init__()
        self.shape, self.latent_dim_pi, self.latent_dim_vf = (slots, features), slots + 1, 32
        self.score = nn.Sequential(nn.Linear(features, 16), nn.ReLU(), nn.Linear(16, 1))
        self.burden = nn.Sequential(nn.Linear(features, 16), nn.ReLU())
        self.value = nn.Sequential(nn.Linear(16, 32), nn.ReLU())
        self.waiting = nn.Parameter(torch.tensor(-10.0))

    def forward_actor(self, flat: Any) -> Any:
        scores = 10 * self.score(flat.view(-1, *self.shape)).squeeze(2)
        return torch.cat([scores, self.waiting.expand(len(scores), 1)], 1)

    def forward_critic(self, flat: Any) -> Any:
        jobs = flat.view(-1, *self.shape)
        return self.value((self.burden(jobs) * jobs[:, :, :1]).sum(1) / 16)

    def forward(self, flat: Any) -> Any:
        return self.forward_actor(flat), self.forward_critic(flat)


class ScoringPolicy(MaskableActorCriticPolicy):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options, ortho_init=False)
        self.action_net = nn.Identity()

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = JobScores(*self.observation_space.shape)


class Adapter(VecEnv):  # type: ignore[misc]
    """Stable-Baselines3 has an interface of its own for vector environments."""

    def __init__(self, **options: Any) -> None:
        self.envs = batchloop.gym.SchedulingVectorEnv(MEMBERS, None, "SameStep", **options)
        super().__init__(MEMBERS, self.envs.single_observation_space, self.envs.single_action_space)

    def reset(self) -> Any:
        return self.envs.reset(seed=self._seeds)[0]

    def step_async(self, actions: Any) -> None:
        self.outcome = self.envs.step(actions)

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, _ = self.outcome
        return observations, rewards, terminated | truncated, [{} for _ in range(MEMBERS)]

    def env_method(self, name: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self.envs, name)()

    def get_attr(self, name: str, indices: Any = None) -> Any:
        return [getattr(self.envs, name)] * MEMBERS

    def set_attr(self, name: str, value: Any, indices: Any = None) -> None:
        setattr(self.envs, name, value)

    def env_is_wrapped(self, wrapper: Any, indices: Any = None) -> Any:
        return [False] * MEMBERS

    def close(self) -> None:
        self.envs.close()


def play(env: Any, seed: int, choose: Callable[[Any, Any], Any]) -> Any:
    observation, info = env.reset(seed=seed)
    while "summary" not in info:
        observation, _, _, _, info = env.step(choose(observation, info["action_mask"]))
    return info["summary"]


def report(model: Any, windows: int, **options: Any) -> None:
    env: Any = gymnasium.make("batchloop/SelectJob-v0", split="test", **options).unwrapped
    random = np.random.default_rng(0)
    agents: dict[str, Callable[[Any, Any], Any]] = {
        "agent": lambda seen, mask: model.predict(seen, action_masks=mask, deterministic=True)[0],
        "random": lambda _, mask: random.choice(np.flatnonzero(mask[:-1])),
    }
    summaries: dict[str, list[Any]] = {}
    for seed in range(windows):
        for name, agent in agents.items():
            summaries.setdefault(name, []).append(play(env, seed, agent))
        for name in ("fcfs", "sjf:hold=yes", "f1:hold=yes", "sjf", "f1"):
            summaries.setdefault(name, []).append(env.baseline(name))
    # An agent can buy a low slowdown with the other figures.
    keys = ("mean_bounded_slowdown", "mean_waiting_time", "utilization", "unfinished")
    print(f"Means of {windows} unseen windows\n{'':14}", *(f"{key:>22}" for key in keys))
    for name, played in summaries.items():
        print(f"{name:14}", *(f"{np.mean([one[key] for one in played]):22,.2f}" for key in keys))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", help="by default, 10,000 jobs of Lublin's model")
    parser.add_argument("--nodes", type=int, default=256)
    parser.add_argument("--minutes", type=float, default=15)
    flags = parser.parse_args()
    jobs = {"workload": flags.workload} if flags.workload else {"generate": "lublin", "jobs": 10000}
    options = {**jobs, "nodes": flags.nodes, "hold": True}
    envs = VecNormalize(Adapter(split="train", **options), norm_obs=False)
    model = MaskablePPO(ScoringPolicy, envs, 1e-3, n_steps=256, batch_size=512, n_epochs=3, seed=0)
    end = time.monotonic() + 60 * flags.minutes
    model.learn(10**12, callback=lambda *_: time.monotonic() < end)
    print(f"Trained for {model.num_timesteps:,} steps")
    report(model, 50, **options)


if __name__ == "__main__":
    main()
