"""When each job was in the queue, over all its attempts."""

import numpy as np
import pandas as pd

from batchloop.lab.report.intervals import overlay

_COLUMNS = ["job", "start", "end"]
_ROUNDING = 1e-3


def stays_in_queue(
    waits: pd.DataFrame, periods: pd.DataFrame, suspensions: pd.DataFrame | None, delay: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stays, and the parts of them in which a job was launched, which takes `delay`.

    All tables have job, start and end. `waits` has a row for each job, from its submission to its
    last start, and `wait`: the time in the queue that the results state, or else NaN.
    """
    periods = periods[_COLUMNS].assign(holds_nodes=True)
    if suspensions is not None:
        suspended = suspensions[_COLUMNS].drop_duplicates().assign(holds_nodes=False)
        periods = pd.concat([periods, suspended])
    earlier = periods[periods["start"].to_numpy() < waits["end"].to_numpy()[periods["job"]]]
    earlier = earlier.sort_values(_COLUMNS, ignore_index=True)
    before = earlier.shift()
    follows = (before["job"] == earlier["job"]) & (before["end"] == earlier["start"])
    takes_delay = (earlier["end"] - earlier["start"] - delay).abs() < _ROUNDING
    takes_delay &= earlier["holds_nodes"]
    # An attempt can last as long as a launch. Of such periods in a row, every other is a launch.
    in_a_row = follows & takes_delay & takes_delay.shift(fill_value=False)
    is_even = in_a_row.groupby((~in_a_row).cumsum()).cumsum() % 2 == 0
    is_launch = (~follows | (takes_delay & is_even)) & (delay > 0)
    pieces = overlay({"waits": waits[_COLUMNS], "runs": earlier[~is_launch]})
    stays = pieces.loc[(pieces["waits"] > 0) & (pieces["runs"] == 0), _COLUMNS]
    # A job that moves to other nodes holds none for a while, which is no stay in the queue.
    found = np.bincount(stays["job"], stays["end"] - stays["start"], len(waits))
    is_doubtful = found > waits["wait"].to_numpy() + _ROUNDING
    # Then only its wait for the first attempt is certain.
    first_starts = earlier.groupby("job")["start"].min().reindex(waits.index).where(is_doubtful)
    stays["end"] = np.fmin(stays["end"], first_starts.to_numpy()[stays["job"]])
    return stays[stays["end"] > stays["start"]].reset_index(drop=True), earlier.loc[
        is_launch, _COLUMNS
    ]
