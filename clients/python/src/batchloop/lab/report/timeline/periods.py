"""What the timeline draws: periods of time, each with its blocks of nodes."""

import enum
from typing import Any

import numpy as np
import pandas as pd

from batchloop.lab.report import shared_nodes
from batchloop.lab.report.owners import NOBODY
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.timeline.allocations import Allocations, allocations_of
from batchloop.lab.report.timeline.excerpt import Excerpt

# Where the line of a suspension lies in a block: off the middle, which has another job's label.
_LINE_HEIGHT = 0.8


class Kind(enum.IntEnum):
    """As in browser/data.js."""

    RUNNING = 0
    LAUNCHING = 1
    INTERRUPTED = 2  # running, in an attempt after which the job was requeued
    SUSPENDED = 3
    UNFINISHED = 4  # held by a job of which the results tell nothing, since it has not ended
    DOWN = 5
    DRAINED = 6
    OFF = 7


def periods_of(run: RunResults, excerpt: Excerpt) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Periods (job, start, end, size, held, kind, blocks) by their starts, and their blocks
    (low, high) in the same order. A suspension has one block without height: its line.
    """

    def is_inside(table: pd.DataFrame) -> "pd.Series[bool]":
        return (table["end"] > excerpt.start) & (table["start"] < excerpt.end)

    allocations = allocations_of(run)
    held = allocations.periods.assign(kind=_kinds_of(allocations.periods, run))
    is_shown = held["job"].isin(excerpt.jobs.index) | ((held["job"] == NOBODY) & is_inside(held))
    blocks = _blocks_of(allocations, is_shown.to_numpy(), run)
    offline = run.offline[is_inside(run.offline)]
    others = [
        offline.assign(
            job=NOBODY,
            start=offline["start"].clip(lower=0),
            end=offline["end"].clip(upper=excerpt.end),
            kind=offline["state"].map({kind.name.lower(): kind.value for kind in Kind}),
        )
    ]
    if run.suspensions is not None:
        suspensions = run.suspensions[run.suspensions["job"].isin(excerpt.jobs.index)]
        others.append(_lines_of(suspensions, held, blocks))
    # Each of these has one block.
    columns = ["job", "start", "end", "size", "held", "kind"]
    single = pd.concat(
        [
            rows.reindex(columns=[*columns, "low", "high"], fill_value=0).astype(float)
            for rows in others
        ],
        ignore_index=True,
    )
    single.index += len(held)
    periods = pd.concat([held.loc[is_shown, columns].astype(float), single[columns]])
    periods = periods.sort_values("start", kind="stable")
    if len(single):
        blocks = pd.concat([blocks, single[["low", "high"]].assign(period=single.index)])
    places = periods.index.get_indexer(pd.Index(blocks["period"]))
    periods["blocks"] = np.bincount(places, minlength=len(periods))
    return periods, blocks.iloc[np.argsort(places, kind="stable")]


def _kinds_of(periods: pd.DataFrame, run: RunResults) -> Any:
    def keys(table: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(table[["job", "start", "end"]])

    last_start = run.jobs["start"].reindex(periods["job"]).to_numpy()
    kinds = np.where(periods["start"] >= last_start, Kind.RUNNING, Kind.INTERRUPTED)
    if len(run.launches):
        kinds[keys(periods).isin(keys(run.launches))] = Kind.LAUNCHING
    kinds[periods["job"] == NOBODY] = Kind.UNFINISHED
    return kinds


def _blocks_of(allocations: Allocations, is_shown: Any, run: RunResults) -> pd.DataFrame:
    if allocations.shares is None or run.resources is None:
        return allocations.blocks.iloc[np.flatnonzero(is_shown[allocations.blocks["period"]])]
    shares = allocations.shares[is_shown[allocations.shares["period"].to_numpy()]]
    return shared_nodes.stacked(shares, run.resources.nodes["cores"].to_numpy())


def _lines_of(suspensions: pd.DataFrame, held: pd.DataFrame, blocks: pd.DataFrame) -> pd.DataFrame:
    """Each goes on from the job's tallest block, or else lies on the nodes that it has left."""
    lines = suspensions.drop_duplicates("suspension")
    own = blocks[held["job"].isin(lines["job"]).to_numpy()[blocks["period"]]]
    own = own.iloc[np.argsort(own["low"] - own["high"], kind="stable")]
    tallest = own.join(held[["job", "end"]], on="period").drop_duplicates(["job", "end"])
    before = tallest.set_index(["job", "end"])[["low", "high"]]
    found = before.reindex(pd.MultiIndex.from_frame(lines[["job", "start"]])).to_numpy(float)
    low, high = np.where(np.isnan(found), lines[["low", "high"]], found).T
    height = low + _LINE_HEIGHT * (high - low)
    return lines.assign(low=height, high=height, kind=Kind.SUSPENDED.value)
