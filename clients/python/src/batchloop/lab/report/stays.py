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
    periods = periods[_COLUMNS]
    if suspensions is not None:
        periods = pd.concat([periods, suspensions[_COLUMNS].drop_duplicates()])
    earlier = periods[periods["start"].to_numpy() < waits["end"].to_numpy()[periods["job"]]]
    earlier = earlier.sort_values(_COLUMNS, ignore_index=True)
    before = earlier.shift()
    follows = (before["job"] == earlier["job"]) & (before["end"] == earlier["start"])
    takes_delay = (earlier["end"] - earlier["start"] - delay).abs() < _ROUNDING
    is_launch = (~follows | takes_delay) & (delay > 0)
    pieces = overlay({"waits": waits[_COLUMNS], "runs": earlier[~is_launch]})
    stays = pieces.loc[(pieces["waits"] > 0) & (pieces["runs"] == 0), _COLUMNS]
    # A job that moves to other nodes holds none for a while, which is no stay in the queue.
    found = np.bincount(stays["job"], stays["end"] - stays["start"], len(waits))
    is_doubtful = found > waits["wait"].to_numpy() + _ROUNDING
    is_sure = ~is_doubtful[stays["job"]] | ~stays["job"].duplicated()
    return stays[is_sure].reset_index(drop=True), earlier[is_launch]
