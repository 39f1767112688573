"""Reads columns of lists of nodes, such as "0-3 7"."""

from pathlib import Path

import numpy as np
import pandas as pd

from batchloop.lab.tables import expect

_NODE_LIST = r"\d{1,9}(?:-\d{1,9})?(?: \d{1,9}(?:-\d{1,9})?)*"


def blocks_in(path: Path, lists: "pd.Series[str]") -> pd.DataFrame:
    """Each run of consecutive nodes, from `low` up to `high`; `period` is its list's place."""
    valid = lists.str.fullmatch(_NODE_LIST, na=False)
    if not valid.all():
        lists = lists.str.replace(r"[\s,]+", " ", regex=True).str.strip()
        expect(path, lists, lists.str.fullmatch(_NODE_LIST, na=False), "nodes such as 0-3 7")
    texts = lists.tolist()
    # With a blank before it, the dash marks the end of a range as a negative number.
    spaced = " ".join(texts).replace("-0 ", " ").removesuffix("-0").replace("-", " -")
    numbers = np.fromstring(spaced, np.int64, sep=" ")
    firsts = np.flatnonzero(numbers >= 0)
    low, following = numbers[firsts], np.append(numbers, 0)[firsts + 1]
    counts = np.array([text.count(" ") + 1 for text in texts], int)
    period = np.repeat(np.arange(len(texts)), counts)
    return pd.DataFrame({"period": period, "low": low, "high": np.maximum(low, -following) + 1})
