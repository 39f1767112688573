"""The methods of Afzal, Hager, Wellein and Markidis (PPAM 2022), and our verdict on them."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from batchloop.lab.dynamics.record import Matrix, Record
from batchloop.lab.dynamics.wave import Wave, find_wave

OUT_OF_STEP = 0.25  # the spread from which ranks count as apart, in steps
_MOST_CORRELATED_RANKS = 2000
_BLOCK_CORRELATION = 0.35
_LEAST_BLOCK = 3
_MOST_CLUSTERS = 8


@dataclass(frozen=True)
class Analysis:
    spread: Matrix  # for each step
    correlation: Matrix
    components: Matrix  # two for each rank
    numbers: dict[str, Any]


def analyse(record: Record) -> Analysis:
    step_seconds = float(np.median(record.duration.mean(axis=0)) or record.duration.mean())
    # Differences below this are rounding, and must not be scaled up into a pattern.
    resolution = 1e-13 * record.stop.max() + 1e-9 * step_seconds
    spread = np.ptp(np.quantile(record.start, [0.02, 0.98], axis=0), axis=0) / step_seconds
    final_spread = float(np.median(spread[-max(1, len(spread) // 4) :]))
    scores = _z_scores(record.mpi[:_MOST_CORRELATED_RANKS].T, resolution)
    correlation = scores.T @ scores / len(scores)
    blocks = [[int(record.ranks[at]) for at in block] for block in _blocks(correlation)]
    components, clustering = _cluster(_z_scores(record.mpi, resolution))
    wave = find_wave(record)
    verdict = _verdict(wave, final_spread, len(record.steps))
    numbers = {
        "verdict": verdict,
        "summary": " ".join(
            [f"{verdict.capitalize()}.", *_reasons(wave, final_spread, blocks), *record.notes]
        ),
        "ranks": len(record.ranks),
        "steps": len(record.steps),
        "seconds_per_step": float(record.duration.mean()),
        "mean_mpi_time": float(record.mpi.mean()),
        "final_spread_in_steps": final_spread,
        "idle_wave": dataclasses.asdict(wave) if wave else None,
        "correlation": {"blocks": blocks, **_by_socket(correlation, record.sockets)},
        "pca": clustering,
    }
    return Analysis(spread, correlation, components, numbers)


def _z_scores(columns: Matrix, resolution: float) -> Matrix:
    deviation = columns.std(axis=0)
    return np.asarray(
        (columns - columns.mean(axis=0)) / np.where(deviation > resolution, deviation, np.inf)
    )


def _blocks(correlation: Matrix) -> list[tuple[int, int]]:
    """The first and last of each run of ranks that move together, unless that is all of them."""
    edges = [0]
    for rank in range(1, len(correlation)):
        if correlation[rank, edges[-1] : rank].mean() < _BLOCK_CORRELATION:
            edges.append(rank)
    runs = itertools.pairwise([*edges, len(correlation)])
    return [
        (first, end - 1) for first, end in runs if _LEAST_BLOCK <= end - first < len(correlation)
    ]


def _by_socket(correlation: Matrix, sockets: Any) -> dict[str, float | None]:
    within = between = np.empty(0)
    if sockets is not None:
        same = sockets[: len(correlation), None] == sockets[: len(correlation)]
        within, between = correlation[np.triu(same, 1)], correlation[~same]
    means = {"within_sockets": within, "between_sockets": between}
    return {name: float(pairs.mean()) if pairs.size else None for name, pairs in means.items()}


def _cluster(scores: Matrix) -> tuple[Matrix, dict[str, Any]]:
    components, variance = np.zeros((len(scores), 2)), [0.0, 0.0]
    if scores.any():
        pca = PCA(2, random_state=0)
        components, variance = pca.fit_transform(scores), pca.explained_variance_ratio_.tolist()
    labels, silhouettes = {}, {}
    distinct = len(np.unique(components.round(3), axis=0))
    for count in range(2, min(_MOST_CLUSTERS, distinct, len(scores) - 1) + 1):
        labels[count] = KMeans(count, n_init=10, random_state=0).fit_predict(components)
        silhouettes[count] = _silhouette(components, labels[count])
    best = max(silhouettes, key=silhouettes.__getitem__, default=1)
    return components, {
        "explained_variance": variance,
        "clusters": best,
        "silhouette": silhouettes.get(best),
        "silhouette_by_clusters": silhouettes,
        "cluster_of_rank": labels[best].tolist() if labels else [0] * len(scores),
    }


def _silhouette(points: Matrix, labels: Any) -> float:
    """Its cost is quadratic, so it takes a sample, which has a member of each cluster."""
    spaced = np.arange(0, len(points), 1 + len(points) // 4000)
    sample = np.union1d(spaced, np.unique(labels, return_index=True)[1])
    return float(silhouette_score(points[sample], labels[sample]))


def _verdict(wave: Wave | None, final_spread: float, steps: int) -> str:
    apart = final_spread >= OUT_OF_STEP
    # A short wave may be only the kick that has left a long run desynchronised.
    if wave and wave.ranks_per_step and not (apart and wave.steps < steps / 10):
        return "travelling wave"
    return "desynchronised" if apart else "in step"


def _reasons(wave: Wave | None, final_spread: float, blocks: list[list[int]]) -> list[str]:
    reasons = []
    if wave:
        cause = (
            f"A delay of {wave.delay_seconds:.3g} s at rank {wave.origin_rank}, step "
            f"{wave.origin_step},"
        )
        if wave.ranks_per_step:
            reasons.append(
                f"{cause} travels at {wave.ranks_per_step:.3g} ranks a step, or "
                f"{wave.ranks_per_second:.3g} a second."
            )
        else:
            when = "at once" if wave.steps == 1 else f"within {wave.steps} steps"
            reasons.append(f"{cause} holds up {wave.ranks_reached} other ranks {when}.")
    reasons.append(f"Near the end, the ranks lie {final_spread:.2f} steps apart.")
    if blocks:
        named = ", ".join(f"{first}-{last}" for first, last in blocks[:8]) + (
            " and more" if len(blocks) > 8 else ""
        )
        reasons.append(f"The MPI times move together in blocks of ranks: {named}.")
    else:
        reasons.append("The MPI times form no blocks of ranks.")
    return reasons
