"""All that the timeline's script knows of a run. The type `Run` in browser/data.js describes it."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from batchloop.lab.report.gantt import JOB_COLOURS, WAIT_COLOURS
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.timeline.excerpt import Excerpt
from batchloop.lab.report.timeline.packing import Tables
from batchloop.lab.report.timeline.periods import periods_of
from batchloop.lab.report.timeline.requests import requests_of
from batchloop.lab.report.waits import CAUSES, explain_waits

_NAMED = ("user", "account", "partition", "qos", "final_state")
_STATES = {
    "COMPLETED_SUCCESSFULLY": "completed",
    "COMPLETED_WALLTIME_REACHED": "killed at its time limit",
    "COMPLETED_KILLED": "killed",
    "COMPLETED_FAILED": "failed",
    "REJECTED": "rejected",
}
# Rounding to a power of two keeps the page small. This one is a quarter of a millisecond, or as
# small a part of a node.
_STEP = 2.0**-12


def contents_of(run: RunResults, excerpt: Excerpt) -> tuple[dict[str, Any], Tables]:
    # A short run gets finer times.
    time_step = min(_STEP, 2.0 ** (math.floor(math.log2(excerpt.end)) - 24))

    def times(seconds: Any) -> Any:
        return _rounded(seconds, time_step)

    def places(jobs: Any) -> Any:
        return excerpt.jobs.index.get_indexer(pd.Index(np.asarray(jobs, int)))

    def stretches(table: pd.DataFrame) -> dict[str, Any]:
        start = times(table["start"])
        return {"job": places(table["job"]), "start": start, "length": times(table["end"]) - start}

    jobs = excerpt.jobs
    periods, blocks = periods_of(run, excerpt)
    waits = explain_waits(run)
    spans = waits.spans[waits.spans["job"].isin(jobs.index)].sort_values("start", kind="stable")
    seconds = waits.seconds.reindex(jobs.index, fill_value=0)
    causes = list(seconds.columns)
    codes, names = _names_of(jobs, run.unit.lower())
    low = _rounded(blocks["low"], _STEP)
    limits = jobs.reindex(columns=["requested_time", "estimate"]).fillna(0).clip(lower=0)
    tables = {
        "jobs": {
            **codes,
            "submitted": times(jobs["submitted"]),
            "wait": times(seconds.sum(axis="columns")),
            "lastStart": (times(jobs["start"]) - times(jobs["submitted"])).fillna(-1),
            "limit": times(limits["requested_time"]),
            "estimate": times(limits["estimate"]),
        },
        "periods": {
            **stretches(periods),
            **{name: periods[name] for name in ("size", "kind", "blocks")},
            "held": _rounded(periods["held"], _STEP),
        },
        "blocks": {"low": low, "height": _rounded(blocks["high"], _STEP) - low},
        "waits": stretches(spans),
        "waitByCause": {CAUSES[cause].label: times(seconds[cause]) for cause in causes},
    }
    facts = {
        "name": run.name,
        "start": float(excerpt.start),
        "end": float(excerpt.end),
        "nodes": run.nodes,
        "unit": run.unit.lower(),
        "sizeUnit": run.size_unit.lower(),
        "nodeNames": _node_names(run),
        "calendar": _calendar_of(run),
        "ids": jobs["job_id"].fillna("").tolist(),
        "names": names,
        "causeColours": {CAUSES[cause].label: CAUSES[cause].color for cause in causes},
        "jobColours": [to_hex(colour) for colour in JOB_COLOURS],
        "waitColours": [to_hex(WAIT_COLOURS(at)) for at in range(WAIT_COLOURS.N)],
    }
    return facts, tables


def _rounded(values: Any, step: float) -> Any:
    return np.rint(values.astype(float) / step) * step


def _names_of(jobs: pd.DataFrame, unit: str) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """For each column of text, the jobs' places in a list of its distinct texts, and that list."""
    codes, names = {}, {}
    for column, cells in jobs.reindex(columns=_NAMED).items():
        codes[str(column)], distinct = pd.factorize(cells, use_na_sentinel=False)
        names[str(column)] = [name if isinstance(name, str) else "" for name in distinct]
    codes["state"] = codes.pop("final_state")
    names["state"] = [_STATES.get(state, state) for state in names.pop("final_state")]
    codes["request"], names["request"] = requests_of(jobs, unit)
    return codes, names


def _node_names(run: RunResults) -> list[str]:
    if not run.resources or "name" not in run.resources.nodes:
        return []
    return run.resources.nodes["name"].tolist()


def _calendar_of(run: RunResults) -> dict[str, Any] | None:
    if not run.calendar:
        return None
    start = run.calendar["unix_start_time"] + run.origin
    return {"unixStart": float(start), "zone": run.calendar.get("time_zone") or "UTC"}
