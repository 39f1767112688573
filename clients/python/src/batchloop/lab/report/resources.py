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
    `cores_each` and so on are the amounts on one node, and with `whole` the job holds all of it.
    """

    nodes: pd.DataFrame  # by id: name, cores, memory, gpus; 0 for memory that is not stated
    # With `period`, and `held`: its nodes, each counted by the part of its cores.
    shares: pd.DataFrame
    other_shares: pd.DataFrame  # the same for the run's `other_periods`
    kept: pd.DataFrame  # by suspended jobs

    @property
    def are_shared(self) -> bool:
        return not self.shares["whole"].all()


def read_resources(
    folder: Path,
    allocations: pd.DataFrame,
    others: pd.DataFrame,
    origin: float,
    has_suspensions: bool,
) -> Resources:
    """A period is a place in `allocations`, or in `others`."""
    machine = read_table(folder / "machine.csv", _MACHINE)
    ids = blocks_in(folder / "machine.csv", machine["resources"])
    nodes = machine.iloc[ids.sort_values("low")["period"]].reset_index(drop=True)
    nodes = nodes.fillna({"name": ""}).fillna(0)

    shares = _read_holdings(folder / "shares.csv", nodes, origin)
    kept = _read_holdings(folder / "suspensions.csv", nodes, origin) if has_suspensions else None
    return Resources(
        nodes,
        _shares_of(allocations, shares, nodes),
        _shares_of(others, shares, nodes),
        (shares.head(0) if kept is None else kept).assign(whole=False),
    )


def _shares_of(
    allocations: pd.DataFrame, shares: pd.DataFrame, nodes: pd.DataFrame
) -> pd.DataFrame:
    period = pd.Index(allocations["allocation_index"]).get_indexer(
        pd.Index(shares["allocation_index"])
    )
    shares = shares.assign(period=period)[period >= 0]
    whole = allocations["whole_nodes"].to_numpy(bool)[shares["period"]]
    parts = shares["cores_each"] * _sum_over(shares, 1 / nodes["cores"].clip(1))
    held = np.where(whole, shares["high"] - shares["low"], parts)
    return pd.DataFrame(shares.assign(whole=whole, held=held))


def _read_holdings(path: Path, nodes: pd.DataFrame, origin: float) -> pd.DataFrame:
    table = read_table(path, _HOLDINGS, may_be_empty=True)
    blocks = blocks_in(path, table["allocated_resources"])
    numbers = table.reindex(columns=[c.name for c in _HOLDINGS if c.kind != "text"], fill_value=0)
    rows = numbers.iloc[blocks["period"]].reset_index(drop=True)
    return blocks[["low", "high"]].assign(
        start=rows["starting_time"] - origin,
        end=rows["finish_time"] - origin,
        allocation_index=rows["allocation_index"],
        **{f"{name}_each": rows[name] for name in RESOURCES},
        **{name: rows[name] * _sum_over(blocks, nodes[name] > 0) for name in RESOURCES},
    )


def _sum_over(blocks: pd.DataFrame, by_node: "pd.Series[Any]") -> Any:
    before = np.append(0, by_node.to_numpy(float).cumsum())
    return before.take(blocks["high"], mode="clip") - before.take(blocks["low"], mode="clip")
