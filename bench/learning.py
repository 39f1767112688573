"""Steps a second through the Gymnasium environments."""

import time
from collections.abc import Callable, Iterator

import gymnasium
import numpy as np

import batchloop.gym
from bench.measure import DATA, Figure, MissingInputError

LOG = DATA / "traces/lublin_256.swf"
SECONDS = 3


def _rate(step: Callable[[], int]) -> float:
    """The median of three spells, by the wall clock."""
    rates = []
    for _ in range(3):
        steps, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < SECONDS:
            steps += step()
        rates.append(steps / elapsed)
    return sorted(rates)[1]


def environments() -> Iterator[Figure]:
    """Each step picks the oldest job, and holds it. Resets are counted in the time."""
    if not LOG.exists():
        raise MissingInputError(LOG)
    many = batchloop.gym.SchedulingVectorEnv(64, workload=LOG, nodes=256, hold=True)
    many.reset(seed=0)
    oldest = np.zeros(64, int)
    rate = _rate(lambda: len(many.step(oldest)[1]))
    many.close()
    yield Figure("steps a second, 64 members", f"{rate:,.0f}", "50,000", rate >= 50_000)

    with gymnasium.make("batchloop/SelectJob-v0", workload=LOG, nodes=256, hold=True) as one:
        one.reset(seed=0)

        def step() -> int:
            if one.step(0)[2]:
                one.reset()
            return 1

        rate = _rate(step)
    yield Figure("steps a second, one member", f"{rate:,.0f}", "4,000", rate >= 4_000)
