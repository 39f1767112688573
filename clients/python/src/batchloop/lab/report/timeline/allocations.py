"""The allocations of all jobs of a run, also of those that have no result."""

from dataclasses import dataclass

import pandas as pd

from batchloop.lab.report.run_folder import RunResults


@dataclass(frozen=True)
class Allocations:
    """As in `RunResults`. A job is a row of `queued_jobs`, or NOBODY if it has not ended."""

    periods: pd.DataFrame
    blocks: pd.DataFrame
    shares: pd.DataFrame | None  # if any node is shared


def allocations_of(run: RunResults) -> Allocations:
    def joined(first: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
        if others.empty:
            return first
        if "period" in others:
            others = others.assign(period=others["period"] + len(run.periods))
        return pd.concat([first, others], join="inner", ignore_index=True)

    shares = None
    if run.resources and run.resources.are_shared:
        shares = joined(run.resources.shares, run.resources.other_shares)
    periods = joined(run.periods, run.other_periods)
    return Allocations(periods, joined(run.blocks, run.other_blocks), shares)
