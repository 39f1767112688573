"""Finds the idle wave that the largest disturbance has set off."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from batchloop.lab.dynamics.record import Record

# A disturbance is so many times the usual scatter of the steps, and so much of a step.
_TIMES_THE_SCATTER = 12
_LEAST_PART_OF_STEP = 0.05
_MOST_QUIET_STEPS = 3
_LEAST_FRONTS = 3


@dataclass(frozen=True)
class Wave:
    origin_rank: int
    origin_step: int
    delay_seconds: float
    ranks_reached: int
    steps: int
    # None if it has not travelled, as when a collective passes it to all ranks at once.
    ranks_per_step: float | None
    ranks_per_second: float | None


def find_wave(record: Record) -> Wave | None:
    duration = record.duration
    usual = np.median(duration)
    excess = duration - usual
    # A wave holds up each rank once, so even in a short record most steps are undisturbed.
    scatter = np.quantile(np.abs(excess), 0.75) * 2
    # The first step is often long for reasons of its own, such as cold caches.
    if np.median(excess[:, 0]) > scatter:
        excess[:, 0] -= np.median(excess[:, 0])
    peak = excess.max()
    if peak <= max(_TIMES_THE_SCATTER * scatter, _LEAST_PART_OF_STEP * usual):
        return None
    first = int((excess > peak / 2).any(axis=0).argmax())
    held = excess > max(peak / 5, 4 * scatter)
    origin = _origin(record, first, np.flatnonzero(excess[:, first] > peak / 2))

    arrivals: dict[int, Any] = {}
    reached = np.arange(len(record.ranks)) == origin
    for step in range(first, len(record.steps)):
        if step - max(arrivals, default=first) > _MOST_QUIET_STEPS:
            break
        if (new := held[:, step] & ~reached).any():
            arrivals[step] = np.flatnonzero(new)
            reached |= new
    per_step, per_second = _speed(record, origin, arrivals)
    steps = max(arrivals, default=first) - first + 1
    return Wave(
        int(record.ranks[origin]),
        int(record.steps[first]),
        float(excess[origin, first]),
        int(reached.sum()) - 1,
        steps,
        per_step,
        per_second,
    )


def _origin(record: Record, step: int, held: Any) -> int:
    """The rank that has computed for longest, or else the middle one of those held up."""
    computed = record.stop[held, step] - record.start[held, step]
    if computed.max() - np.median(record.stop - record.start) > record.mpi[held, step].max() / 2:
        return int(held[computed.argmax()])
    return int(held[(len(held) - 1) // 2])


def _speed(
    record: Record, origin: int, arrivals: dict[int, Any]
) -> tuple[float | None, float | None]:
    if len(arrivals) < _LEAST_FRONTS:
        return None, None
    on_chain = np.abs(record.ranks - record.ranks[origin])
    on_ring = np.minimum(on_chain, np.ptp(record.ranks) + 1 - on_chain)
    # Where an end of the chain stops the wave, its last advance is cut short.
    steps = list(arrivals)[: max(_LEAST_FRONTS, len(arrivals) - 1)]
    best, speeds = 0.9, (None, None)
    for distance in (on_chain, on_ring):
        fronts = [arrivals[step][distance[arrivals[step]].argmax()] for step in steps]
        reach, times = distance[fronts], record.stop[fronts, steps]
        if (
            np.ptp(reach) > 0
            and np.ptp(times) > 0
            and (straight := np.corrcoef(steps, reach)[0, 1]) > best + 1e-9
        ):
            best = straight
            speeds = np.polyfit(steps, reach, 1)[0].item(), np.polyfit(times, reach, 1)[0].item()
    return speeds
