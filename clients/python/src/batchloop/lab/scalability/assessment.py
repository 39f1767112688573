"""What a fit says, and how far its measurements bear it out."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from batchloop.errors import BadInputError
from batchloop.lab.scalability.model import (
    MOST_NODES,
    Model,
    communication_by_size,
    fit,
)
from batchloop.lab.tables import Column, expect, read_table

_COLUMNS = (
    Column("nodes", "whole", other_names=("num_nodes", "ranks")),
    Column("seconds", other_names=("time", "run_time")),
    Column("bandwidth_share", required=False, other_names=("share",)),
    Column("communication_seconds", required=False),
)
_MOST_HELD_OUT_ERROR = 0.25
_MOST_RESIDUAL = 0.15
_FARTHEST_REACH = 32  # times the largest size measured


def read_measurements(path: Path) -> pd.DataFrame:
    runs = read_table(path, _COLUMNS).reindex(columns=[column.name for column in _COLUMNS])
    runs = runs.fillna({"bandwidth_share": 1})
    nodes, seconds, share, stated = (runs[column.name] for column in _COLUMNS)
    expect(path, nodes, nodes.between(1, 1e9), "1 to 1e9")
    expect(path, seconds, seconds.between(1e-12, 1e15), "a time from 1e-12 to 1e15")
    expect(path, share, share.between(1e-6, 1), "a share from 1e-6 to 1, such as 0.5 or 50%")
    expect(path, stated, stated.isna() | stated.between(0, seconds), "a part of the run's seconds")
    if nodes.nunique() < 2:
        raise BadInputError(f"{path}: expected runs at two or more numbers of nodes")
    return runs


def assess(
    runs: pd.DataFrame,
    model: Model,
    exponent: float | None,
    least_gain: float,
    sizes: Sequence[int],
) -> dict[str, Any]:
    held_out = _hold_out(runs, exponent)
    findings = {
        "model": {
            "formula": "a / N + c + b * N^-g / s",
            **{key: getattr(model, key) for key in "abcg"},
        },
        "completion_time_increments": _increments(runs),
        "crossover_nodes": model.crossover(),
        "doubling_limit_nodes": model.doubling_limit(least_gain),
        "least_gain": least_gain,
        "held_out_error": max((abs(run["error"]) for run in held_out), default=None),
        "held_out": held_out,
        "largest_residual": float(np.abs(_errors(runs, model)).max()),
        "predictions": [{"nodes": size, "seconds": float(model.seconds(size))} for size in sizes],
    }
    return findings | {
        "warnings": list(_warnings(runs, model, findings)),
        "notes": list(_notes(runs, model, findings)),
    }


def _errors(runs: pd.DataFrame, model: Model) -> Any:
    return model.seconds(runs["nodes"], runs["bandwidth_share"]) / runs["seconds"] - 1


def _increments(runs: pd.DataFrame) -> list[dict[str, float]]:
    means = runs.groupby(["nodes", "bandwidth_share"], as_index=False)[["seconds"]].mean()
    full = means[means["bandwidth_share"] == 1].set_index("nodes")["seconds"]
    return [
        {
            "nodes": int(nodes),
            "bandwidth_share": share,
            "increment": float(seconds / full[nodes] - 1),
        }
        for nodes, share, seconds in means.itertuples(index=False)
        if share < 1 and nodes in full
    ]


def _hold_out(runs: pd.DataFrame, exponent: float | None) -> list[dict[str, float]]:
    """The runs of the largest size, as the others predict them."""
    largest = runs["nodes"] == runs["nodes"].max()
    known, held = runs[~largest], runs[largest]
    if known["nodes"].nunique() < (2 if communication_by_size(known) else 3):
        return []
    return [
        {
            "nodes": int(nodes),
            "bandwidth_share": share,
            "seconds": seconds,
            "predicted": seconds * (1 + error),
            "error": error,
        }
        for nodes, share, seconds, error in zip(
            held["nodes"],
            held["bandwidth_share"],
            held["seconds"],
            _errors(held, fit(known, exponent)),
            strict=True,
        )
    ]


def _warnings(runs: pd.DataFrame, model: Model, findings: dict[str, Any]) -> Iterator[str]:
    largest = runs["nodes"].max()
    if (error := findings["held_out_error"]) is None:
        yield "too few sizes to hold one out, so nothing checks the prediction; measure another"
    elif error > _MOST_HELD_OUT_ERROR:
        yield (
            f"the smaller sizes miss the time on {largest:,.0f} nodes by {error:.0%}, so these "
            "runs cannot support a prediction"
        )
    if (residual := findings["largest_residual"]) > _MOST_RESIDUAL:
        yield f"the model misses one of its own runs by {residual:.0%}"
    for size, seconds in communication_by_size(runs).items():
        if seconds < -0.01 * model.seconds(size):
            yield (
                f"on {size:,.0f} nodes, less bandwidth made the run faster; the times are too noisy"
            )
    for prediction in findings["predictions"]:
        if prediction["nodes"] > _FARTHEST_REACH * largest:
            yield (
                f"{prediction['nodes']:,} nodes are over {_FARTHEST_REACH} times the most measured"
            )


def _notes(runs: pd.DataFrame, model: Model, findings: dict[str, Any]) -> Iterator[str]:
    if model.sizes_split == 0:
        yield "No size was run at two bandwidths, so communication cannot be told from the rest."
    if model.sizes_split < 2:
        yield f"The exponent g is assumed to be {model.g}."
    for key, what in (("crossover_nodes", "crossover"), ("doubling_limit_nodes", "doubling limit")):
        if (findings[key] or 0) > _FARTHEST_REACH * runs["nodes"].max():
            yield f"The {what} lies far beyond the sizes measured, and is only a rough guide."


def describe(findings: dict[str, Any]) -> Iterator[str]:
    def size(key: str) -> str:
        return (
            f"{findings[key]:,.0f} nodes"
            if findings[key]
            else f"none found up to {MOST_NODES:,.0f} nodes"
        )

    yield "Seconds on N nodes: {a:.4g} / N + {c:.4g} + {b:.4g} N^{0:.3g} / share".format(
        -findings["model"]["g"], **findings["model"]
    )
    yield f"Communication equals the rest: {size('crossover_nodes')}"
    yield f"Doubling adds under {findings['least_gain']:.0%} speed: {size('doubling_limit_nodes')}"
    if findings["held_out"]:
        yield (
            f"Error on {findings['held_out'][0]['nodes']:,} nodes, held out: "
            f"{findings['held_out_error']:.1%}"
        )
    for prediction in findings["predictions"]:
        yield "Predicted on {nodes:,} nodes: {seconds:.4g} s".format(**prediction)
    yield from findings["notes"]
