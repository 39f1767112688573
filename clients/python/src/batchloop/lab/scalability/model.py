"""T(N, s) = a / N + c + b N^-g / s on N nodes, with a share s of the bandwidth."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq, nnls

# It suits a decomposition in two dimensions.
USUAL_EXPONENT = 0.5
MOST_NODES = 1e7
_ITERATIONS = 100


@dataclass(frozen=True)
class Model:
    a: float
    b: float
    c: float
    g: float
    # The sizes at which the runs tell communication from the rest.
    sizes_split: int

    def communication(self, nodes: Any) -> Any:
        return self.b * np.power(nodes, -self.g, dtype=float)

    def rest(self, nodes: Any) -> Any:
        return self.a / nodes + self.c

    def seconds(self, nodes: Any, share: Any = 1) -> Any:
        return self.rest(nodes) + self.communication(nodes) / share

    def crossover(self) -> float | None:
        if not self.sizes_split:
            return None
        return _first_size(lambda nodes: self.communication(nodes) - self.rest(nodes))

    def doubling_limit(self, least_gain: float) -> float | None:
        return _first_size(lambda n: (1 + least_gain) * self.seconds(2 * n) - self.seconds(n))

    def application(self, bytes_per_second: float, least_gain: float) -> dict[str, Any]:
        """Its communication is real traffic, so that contention and throttles act on it."""
        rest = f"({self.a!r} / num_nodes + {self.c!r})"
        communication = f"{self.b!r} * num_nodes ^ ({-self.g!r})"
        if not self.sizes_split:
            rest = f"({rest} + {communication})"
        tasks = [{"type": "busy_wait", "delay": f"{rest} / {_ITERATIONS}", "pattern": "uniform"}]
        if self.sizes_split and self.b > 0:
            volume = f"{communication} * num_nodes * {bytes_per_second!r} / {_ITERATIONS}"
            tasks.append({"type": "cpu", "bytes": volume, "communication_pattern": "all_to_all"})
        most = self.doubling_limit(least_gain)
        preferred = min(filter(None, (self.crossover(), most)), default=None)
        sizes = {"num_nodes_pref": preferred, "num_nodes_max": most}
        return {
            **{key: round(size) for key, size in sizes.items() if size},
            "phases": [{"iterations": _ITERATIONS, "tasks": tasks}],
        }


def _first_size(excess: Callable[[Any], Any]) -> float | None:
    """Where `excess` first reaches 0."""
    sizes = np.geomspace(1, MOST_NODES, 1000)
    reached = np.flatnonzero(excess(sizes) >= 0)
    if reached.size == 0:
        return None
    return float(brentq(excess, sizes[reached[0] - 1], sizes[reached[0]])) if reached[0] else 1.0


def communication_by_size(runs: pd.DataFrame) -> dict[float, float]:
    """At full bandwidth: the slope of the time over 1 / share, or else as the runs state it."""
    found = {}
    for _, same in runs.groupby("nodes"):
        size = float(same["nodes"].iloc[0])
        if same["bandwidth_share"].nunique() > 1:
            found[size] = float(np.polyfit(1 / same["bandwidth_share"], same["seconds"], 1)[0])
        elif same["communication_seconds"].notna().any():
            found[size] = float((same["communication_seconds"] * same["bandwidth_share"]).mean())
    return found


def fit(runs: pd.DataFrame, exponent: float | None = None) -> Model:
    """It weighs relative errors, so that the long runs on few nodes do not decide alone."""
    nodes, share, seconds = (
        runs[name].to_numpy(float) for name in ("nodes", "bandwidth_share", "seconds")
    )
    rest_terms = np.column_stack([1 / nodes, np.ones_like(nodes)])
    split = communication_by_size(runs)
    g = USUAL_EXPONENT if exponent is None else exponent
    if not split:
        a, c, b = _solve(np.column_stack([rest_terms, nodes**-g / share]), seconds, seconds)
        return Model(a, b, c, g, 0)

    felt = {
        size: time for size, time in split.items() if time > 1e-9 * seconds[nodes == size].min()
    }
    b = 0.0
    if felt:
        log_sizes, log_times = np.log(list(felt)), np.log(list(felt.values()))
        if len(felt) > 1 and exponent is None:
            g = float(np.clip(-np.polyfit(log_sizes, log_times, 1)[0], -3, 3))
        b = math.exp(np.mean(log_times + g * log_sizes))
    communication = np.array([max(0, split.get(size, b * size**-g)) for size in nodes]) / share
    a, c = _solve(rest_terms, seconds - communication, seconds)
    return Model(a, b, c, g, len(split))


def _solve(terms: Any, wanted: Any, scale: Any) -> list[float]:
    weighted = terms / scale[:, None]
    norms = np.linalg.norm(weighted, axis=0)
    parts = nnls(weighted / norms, wanted / scale)[0]
    # What rounding leaves of a term would still decide at ten million nodes.
    return [float(value) for value in np.where(parts > 1e-10, parts / norms, 0)]
