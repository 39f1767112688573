"""Reads what a run's folder says of the things that keep jobs waiting, apart from other jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from batchloop.lab.completeness import check_tables
from batchloop.lab.report.node_lists import blocks_in
from batchloop.lab.tables import Column, read_table

_NODES = Column("resources", "text")
_AMOUNTS = tuple(Column(name, gaps=True) for name in ("cores", "memory", "gpus"))
_TIMES = (Column("starting_time"), Column("finish_time", gaps=True))
_DEMANDS = (
    *(Column(name, "whole") for name in ("demand", "possible", "whole_nodes")),
    Column("widest_spread", gaps=True),
    Column("number_of_resources", "whole"),
    _NODES,
    *_AMOUNTS,
)
_HOLDS = (Column("job_row", "whole"), Column("cause", "text"), *_TIMES)
_OFFLINE = (_NODES, Column("state", "text"), *_TIMES)
_RESERVATIONS = (
    Column("reservation_index", "whole"),
    Column("creation_time"),
    Column("cancellation_time", gaps=True),
    _NODES,
    *_TIMES,
    *_AMOUNTS,
)


@dataclass(frozen=True)
class WaitTables:
    """Times count from the first submission, and what never ends does so at infinity."""

    demands: pd.DataFrame  # as in the file
    holds: pd.DataFrame  # job_row, start, end, cause
    offline: pd.DataFrame  # start, end, low, high, state
    # index, made, start, gone, low, high; cores, memory and gpus, which are NaN for whole nodes
    reservations: pd.DataFrame


def read_wait_tables(folder: Path, has: Callable[[str], bool], origin: float) -> WaitTables:
    """A table that the folder lacks is empty."""

    def read(name: str, columns: Sequence[Column]) -> pd.DataFrame:
        check_tables(folder, [name])
        if not has(name):
            kinds = {"text": object, "whole": int, "number": float}
            return pd.DataFrame({c.name: pd.Series(dtype=kinds[c.kind]) for c in columns})
        return read_table(folder / name, columns, may_be_empty=True)

    def with_times(table: pd.DataFrame) -> pd.DataFrame:
        end = table["finish_time"].fillna(np.inf)
        return table.assign(start=table["starting_time"] - origin, end=end - origin)

    def by_block(name: str, columns: Sequence[Column]) -> pd.DataFrame:
        table = with_times(read(name, columns))
        if table.empty:
            return table.assign(low=0, high=0)
        blocks = blocks_in(folder / name, table["resources"])
        return table.iloc[blocks["period"]].reset_index(drop=True).join(blocks[["low", "high"]])

    reserved = by_block("reservations.csv", _RESERVATIONS)
    reserved = reserved.assign(
        index=reserved["reservation_index"],
        made=reserved["creation_time"] - origin,
        gone=np.fmin(reserved["end"], reserved["cancellation_time"] - origin),
    )
    return WaitTables(
        read("demands.csv", _DEMANDS),
        with_times(read("holds.csv", _HOLDS))[["job_row", "start", "end", "cause"]],
        by_block("offline.csv", _OFFLINE)[["start", "end", "low", "high", "state"]],
        reserved[["index", "made", "start", "gone", "low", "high", "cores", "memory", "gpus"]],
    )
