"""Arithmetic on many intervals at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

# Times that differ by no more than this are one instant, as they are to the simulator.
INSTANT = 1e-6
_ENDS = ("start", "end")


def overlay(layers: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Cuts each job's time wherever one of its intervals begins or ends.

    A layer has job, start, end and perhaps a whole `weight`. The result has job, start, end and,
    for each layer, the sum of the weights that cover the piece. It is sorted by job and start.
    """
    kept = {name: rows[rows["end"] > rows["start"]] for name, rows in layers.items()}
    tables = kept.values()
    jobs = np.concatenate([np.tile(rows["job"].to_numpy(np.int64), 2) for rows in tables])
    times = np.concatenate([rows[end].to_numpy(float) for rows in tables for end in _ENDS])
    order = np.lexsort((times, jobs))
    jobs, times = jobs[order], times[order]
    at = np.flatnonzero((jobs[1:] == jobs[:-1]) & (times[1:] > times[:-1] + INSTANT))
    pieces = pd.DataFrame({"job": jobs[at], "start": times[at], "end": times[at + 1]})
    first = 0
    for name, rows in kept.items():
        weights = rows["weight"].to_numpy() if "weight" in rows else np.ones(len(rows), np.int64)
        changes = np.zeros(len(order), np.int64)
        changes[first : first + 2 * len(rows)] = np.append(weights, -weights)
        pieces[name] = changes[order].cumsum()[at]
        first += 2 * len(rows)
    return pieces


def union(lows: Any, highs: Any, gap: float = 0) -> tuple[Any, Any]:
    """Disjoint and rising. Intervals that are no more than `gap` apart are joined."""
    order = np.argsort(lows, kind="stable")
    lows, reach = lows[order], np.maximum.accumulate(highs[order])
    begins = np.append(True, lows[1:] > reach[:-1] + gap)
    return lows[begins], reach[np.append(begins[1:], True)]


def members(lows: Any, highs: Any) -> tuple[Any, Any]:
    """The whole numbers from each low up to its high, and for each the place of its range."""
    counts = highs - lows
    places = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(places)) + (highs - counts.cumsum())[places], places
