"""Lays out the shares of nodes for a Gantt chart."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

Cores = tuple[int, int]  # from the first up to, but without, the second


def count_pieces(shares: pd.DataFrame) -> int:
    """The fewest blocks that `stacked` gives."""
    return int(np.where(shares["whole"], 1, shares["high"] - shares["low"]).sum())


def stacked(shares: pd.DataFrame, cores_by_node: Any) -> pd.DataFrame:
    """Blocks (period, low, high) in which a share takes its part of the height of each node.

    A run does not tell which cores of a node a job has, so each gets some that are free.
    """
    blocks = shares[shares["whole"]][["period", "low", "high"]].to_numpy(float).tolist()
    # For each node, a heap of the ends of its shares, with their cores.
    taken: dict[int, list[tuple[float, Cores]]] = defaultdict(list)
    parts = shares[~shares["whole"]].sort_values("start", kind="stable")
    columns = ["period", "low", "high", "cores_each", "start", "end"]
    for period, low, high, count, start, end in parts[columns].to_numpy(float).tolist():
        for node in range(int(low), min(int(high), len(cores_by_node))):
            while taken[node] and taken[node][0][0] <= start:
                heapq.heappop(taken[node])
            size = int(cores_by_node[node])
            for first, stop in _choose([cores for _, cores in taken[node]], size, int(count)):
                heapq.heappush(taken[node], (end, (first, stop)))
                blocks.append([period, node + first / size, node + stop / size])
    table = pd.DataFrame(blocks, columns=["period", "low", "high"], dtype=float)
    return table.astype({"period": int})


def _choose(taken: list[Cores], size: int, count: int) -> Iterator[Cores]:
    """In one piece if there is room. On an oversubscribed node the rest covers other jobs."""
    gaps, first = [], 0
    for begin, end in [*sorted(taken), (size, size)]:
        if begin > first:
            gaps.append((first, begin))
        first = max(first, end)
    for begin, end in [*([gap for gap in gaps if gap[1] - gap[0] >= count] or gaps), (0, size)]:
        if count > 0:
            yield begin, min(end, begin + count)
        count -= end - begin


def mean_occupancy(
    shares: pd.DataFrame, window: tuple[float, float], nodes: int, shape: tuple[int, int]
) -> Any:
    """An image with the mean part of the cores that is held, by nodes upwards and time across."""
    height, width = shape
    part = (shares["held"] / (shares["high"] - shares["low"])).to_numpy()

    def edges(first: str, last: str, origin: float, span: float, count: int) -> Iterator[Any]:
        """An edge within a pixel counts for that pixel and the next, each by its distance."""
        for name, sign in ((first, 1), (last, -1)):
            places = ((shares[name].to_numpy() - origin) * (count / span)).clip(0, count)
            rest, pixel = np.modf(places)
            yield pixel.astype(int), sign * (1 - rest)
            yield pixel.astype(int) + 1, sign * rest

    changes = np.zeros((height + 2) * (width + 2))
    for row, up in edges("low", "high", 0, nodes, height):
        for column, across in edges("start", "end", window[0], window[1] - window[0], width):
            changes += np.bincount(row * (width + 2) + column, part * up * across, len(changes))
    return changes.reshape(height + 2, -1).cumsum(0).cumsum(1)[:height, :width].clip(0, 1)
