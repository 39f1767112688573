"""Reads what a run's folder says of cores, memory and GPUs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from batchloop.lab.report.node_lists import blocks_in
from batchloop.lab.tables import Column, read_table

# The columns, with their names for people.
RESOURCES = {"cores": "Cores", "memory": "Memory", "gpus": "GPUs"}
_AMOUNTS = tuple(Column(name, required=False) for name in RESOURCES)
_MACHINE = (Column("name", "text", required=False), Column("resources", "text"), *_AMOUNTS)
_HOLDINGS = (
    Column("starting_time"),
    Column("finish_time"),
    Column("allocated_resources", "text"),
    Column("allocation_index", required=False),
    *_AMOUNTS,
)


@dataclass(frozen=True)
class Resources:
    """In `shares` and `kept`, a row is a run of consecutive nodes, from `low` up to `high`.

    It has `start` and `end`, and the sum of each resource over those of its nodes that state it.
    """

    nodes: pd.DataFrame  # by id: name, cores, memory, gpus; 0 for memory that is not stated
    # With `period`, `cores_each`, and `held`: its nodes, each counted by the part of its cores.
    shares: pd.DataFrame
    kept: pd.DataFrame  # by suspended jobs

    @property
    def are_shared(self) -> bool:
        return not self.shares["whole"].all()


def read_resources(
    folder: Path, allocations: pd.DataFrame, origin: float, has_suspensions: bool
) -> Resources:
    """A period is a place in `allocations`. The shares of other allocations are left out."""
    machine = read_table(folder / "machine.csv", _MACHINE)
    ids = blocks_in(folder / "machine.csv", machine["resources"])
    nodes = machine.iloc[ids.sort_values("low")["period"]].reset_index(drop=True)
    nodes = nodes.fillna({"name": ""}).fillna(0)

    shares = _read_holdings(folder / "shares.csv", nodes, origin)
    period = pd.Index(allocations["allocation_index"]).get_indexer(
        pd.Index(shares["allocation_index"])
    )
    shares = shares.assign(period=period)[period >= 0]
    whole = allocations["whole_nodes"].to_numpy(bool)[shares["period"]]
    parts = shares["cores_each"] * _sum_over(shares, 1 / nodes["cores"].clip(1))
    held = np.where(whole, shares["high"] - shares["low"], parts)
    kept = _read_holdings(folder / "suspensions.csv", nodes, origin) if has_suspensions else None
    return Resources(
        nodes, shares.assign(whole=whole, held=held), shares.head(0) if kept is None else kept
    )


def _read_holdings(path: Path, nodes: pd.DataFrame, origin: float) -> pd.DataFrame:
    table = read_table(path, _HOLDINGS, may_be_empty=True)
    blocks = blocks_in(path, table["allocated_resources"])
    numbers = table.reindex(columns=[c.name for c in _HOLDINGS if c.kind != "text"], fill_value=0)
    rows = numbers.iloc[blocks["period"]].reset_index(drop=True)
    return blocks[["low", "high"]].assign(
        start=rows["starting_time"] - origin,
        end=rows["finish_time"] - origin,
        allocation_index=rows["allocation_index"],
        cores_each=rows["cores"],
        **{name: rows[name] * _sum_over(blocks, nodes[name] > 0) for name in RESOURCES},
    )


def _sum_over(blocks: pd.DataFrame, by_node: "pd.Series[Any]") -> Any:
    before = np.append(0, by_node.to_numpy(float).cumsum())
    return before.take(blocks["high"], mode="clip") - before.take(blocks["low"], mode="clip")
