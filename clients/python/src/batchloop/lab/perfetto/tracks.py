"""Lays a run out as tracks: the load, the jobs with their phases, and the nodes."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from batchloop.errors import LimitError
from batchloop.lab.perfetto.trace_file import TraceFile
from batchloop.lab.report.intervals import members
from batchloop.lab.report.overview import what_was_run
from batchloop.lab.report.resources import RESOURCES
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.waits import CAUSES, explain_waits

GROUPINGS = ("user", "account", "partition", "qos")
MOST_NODE_TRACKS = 20_000
MOST_NODE_SLICES = 3_000_000
_GRID_SERIES = {
    "power_cap_watts": ("Power cap", "W"),
    "grams_per_kwh": ("Carbon intensity", "g/kWh"),
    "price_per_kwh": ("Price", "per kWh"),
}
_MOST_YEARS = 290  # which 63 bits of nanoseconds hold
# The columns of jobs.csv that a job's slice shows, where they are not empty.
_SHOWN = (
    *GROUPINGS,
    *("job_type", "final_state", "requested_number_of_resources", "requested_time"),
    *("requested_cores", "requested_cores_per_node", "requested_gpus", "requested_gpus_per_node"),
    *("requested_memory_per_node", "requested_memory_per_core", "gpu_type", "features"),
    *("dependencies", "allocated_resources"),
)


def add_run(trace: TraceFile, run: RunResults, grouping: str) -> list[str]:
    """Returns what it has had to leave out, as sentences."""
    if run.end > _MOST_YEARS * 365 * 86400:
        raise LimitError(f"{run.name}: it lasts longer than the {_MOST_YEARS} years of a trace")
    made = "".join(f"{title}: {text}\n" for title, text in what_was_run(run))
    root = trace.root(run.name, f"{made}Times count from the first submission.")
    load = trace.track("Load", root, 0, is_group=True)
    for rank, (name, unit, times, values) in enumerate(_counters(run)):
        track = trace.track(name, load, rank, unit=unit)
        for time, value in zip(times.tolist(), values.tolist(), strict=True):
            trace.count(track, time, value)
    _add_jobs(trace, trace.track("Jobs", root, 1, is_group=True), run, grouping)
    caveats = _add_nodes(trace, root, run)
    if explain_waits(run).passed_limit:
        caveats.append("The run is too large for all causes of its waits to be worked out.")
    return caveats


def _nanoseconds(seconds: Any) -> Any:
    """What lies before a warm start is cut off."""
    return np.rint(np.asarray(seconds, float).clip(0) * 1e9).astype(np.int64)


def _levels(rows: pd.DataFrame, heights: Any = 1) -> tuple[Any, Any]:
    """The times at which the sum of the intervals' heights changes, and its new values."""
    ends = _nanoseconds(np.concatenate([rows["start"], rows["end"], [0]]))
    times, places = np.unique(ends, return_inverse=True)
    heights = np.broadcast_to(heights, len(rows))
    values = np.bincount(places, np.concatenate([heights, -heights, [0]])).cumsum().round(6).clip(0)
    changes = np.diff(values, prepend=-1) != 0
    return times[changes], values[changes]


def _counters(run: RunResults) -> Iterator[tuple[str, str, Any, Any]]:
    periods = pd.concat([run.periods, run.other_periods])
    yield "Waiting jobs", "jobs", *_levels(run.stays)
    times, held = _levels(periods, periods["held"] * 100 / run.nodes)
    yield "Utilization", "%", times, held.clip(0, 100)
    if run.resources:
        shares = pd.concat([run.resources.shares, run.resources.other_shares, run.resources.kept])
        for name, title in RESOURCES.items():
            if capacity := run.resources.nodes[name].sum():
                yield f"{title} in use", "%", *_levels(shares, shares[name] * 100 / capacity)
    if run.usage is not None and "watts" in run.usage and run.usage["watts"].any():
        yield "Power", "W", _nanoseconds(run.usage["time"]), run.usage["watts"].fillna(0).to_numpy()
    elif (spread := run.spread_over_periods("consumed_energy")) is not None:
        yield "Power of the jobs, each at its mean", "W", *_levels(spread, spread["rate"])
    for name, (title, unit) in _GRID_SERIES.items():
        # A counter cannot have a gap, so it is 0 where the series has no value.
        if run.grid is not None and run.grid[name].notna().any():
            yield title, unit, _nanoseconds(run.grid["time"]), run.grid[name].fillna(0).to_numpy()


class _Lanes:
    """Tracks of one name, so many that no two slices overlap. Take them in order of start."""

    def __init__(self, trace: TraceFile, name: str, parent: int, rank: int) -> None:
        self._add = partial(trace.track, name, parent, rank)
        self._by_end: list[tuple[int, int]] = []

    def take(self, start: int, end: int) -> int:
        is_free = self._by_end and self._by_end[0][0] <= start
        track = heapq.heappop(self._by_end)[1] if is_free else self._add()
        heapq.heappush(self._by_end, (end, track))
        return track


def _add_jobs(trace: TraceFile, parent: int, run: RunResults, grouping: str) -> None:
    jobs = run.queued_jobs
    starts = _nanoseconds(jobs["submitted"])
    ends = np.maximum(starts, _nanoseconds(np.append(run.jobs["end"], run.cancelled["end"])))
    groups = jobs.reindex(columns=[grouping])[grouping].astype(object).fillna(f"(no {grouping})")
    group_of, names = pd.factorize(groups, sort=True)
    lanes = [_Lanes(trace, name, parent, rank) for rank, name in enumerate(names)]
    shown = jobs[[column for column in _SHOWN if column in jobs]]
    if "requested_time" in shown:
        shown = shown.assign(requested_time=shown["requested_time"].where(lambda time: time >= 0))
    waits = explain_waits(run).seconds
    shown = shown.join(waits.where(waits > 0).add_prefix("seconds_waited_").round(6))
    keys, cells = list(shown.columns), shown.to_numpy(object)
    is_given = shown.notna().to_numpy()
    phases = _phases(run)
    firsts = phases["job"].searchsorted(np.arange(len(jobs) + 1)).tolist()
    inner = list(
        zip(
            phases["name"].tolist(),
            _nanoseconds(phases["start"]).tolist(),
            _nanoseconds(phases["end"]).tolist(),
            strict=True,
        )
    )
    ids = jobs["job_id"].fillna("").tolist()
    for job in np.argsort(starts, kind="stable").tolist():
        now, end = int(starts[job]), int(ends[job])
        track = lanes[group_of[job]].take(now, end)
        arguments = zip(keys, cells[job], is_given[job].tolist(), strict=True)
        trace.begin(track, now, ids[job], ((key, cell) for key, cell, given in arguments if given))
        # Rounding must not let a phase overlap the one before it, or outlast its job.
        for name, first, last in inner[firsts[job] : firsts[job + 1]]:
            now = min(max(now, first), end)
            trace.begin(track, now, name)
            now = min(max(now, last), end)
            trace.end(track, now)
        trace.end(track, end)


def _phases(run: RunResults) -> pd.DataFrame:
    """job, start, end and name, in order."""
    spans = explain_waits(run).spans
    spans = spans[spans["end"] > 0]
    causes = spans["cause"].map({key: cause.label for key, cause in CAUSES.items()}).astype(str)
    waits = spans.assign(name=np.where(spans["mixed"], "Waits, mostly: ", "Waits: ") + causes)

    others = run.other_periods[run.other_periods["job"] >= 0]
    periods = pd.concat([run.periods, others.assign(growth=0)], ignore_index=True)
    # A launch is among the waits.
    key = ["job", "start", "end"]
    is_launch = pd.MultiIndex.from_frame(periods[key]).isin(pd.MultiIndex.from_frame(run.launches))
    periods = periods[~is_launch]
    last_starts = np.append(run.jobs["start"], np.full(len(run.cancelled), np.inf))
    is_interrupted = periods["start"] < last_starts[periods["job"]]
    unit = run.size_unit.lower()
    verbs = ("Shrunk to", "Runs on", "Grown to")
    kinds = pd.MultiIndex.from_arrays([np.sign(periods["growth"]), periods["size"], is_interrupted])
    kind_of, distinct = kinds.factorize()
    names = [
        f"{verbs[int(sign) + 1]} {size:,.0f} {unit}{'' if size == 1 else 's'}"
        + (", and is requeued later" if interrupted else "")
        for sign, size, interrupted in distinct
    ]
    tables = [waits, periods.assign(name=np.array(names, object)[kind_of])]
    if run.suspensions is not None:
        tables.append(run.suspensions.drop_duplicates("suspension").assign(name="Suspended"))
    return pd.concat(table[[*key, "name"]] for table in tables).sort_values(key)


def _add_nodes(trace: TraceFile, root: int, run: RunResults) -> list[str]:
    ids = np.append(
        run.queued_jobs["job_id"].fillna("").to_numpy(object), "(a job that is not listed)"
    )
    held = pd.concat(
        [
            run.blocks.join(run.periods[["job", "start", "end"]], on="period"),
            run.other_blocks.join(run.other_periods["job"], on="period"),
        ]
    )
    offline = run.offline[run.offline["start"] < run.end]
    blocks = pd.concat(
        [
            held.assign(name=ids[held["job"]]),
            offline.assign(name="Node is " + offline["state"], end=offline["end"].clip(0, run.end)),
        ]
    )
    count, units = (blocks["high"] - blocks["low"]).sum(), f"{run.unit}s"
    if run.nodes > MOST_NODE_TRACKS or count > MOST_NODE_SLICES:
        return [
            f"The trace has no tracks of {units.lower()}: they would be {run.nodes:,} with "
            f"{count:,} slices, and the limits are {MOST_NODE_TRACKS:,} and {MOST_NODE_SLICES:,}."
        ]
    parent = trace.track(units, root, 2, is_group=True)
    names = [f"{run.unit} {node}" for node in range(run.nodes)]
    if run.resources:
        names = [
            name or usual for name, usual in zip(run.resources.nodes["name"], names, strict=True)
        ]
    lanes = [_Lanes(trace, name, parent, node) for node, name in enumerate(names)]
    blocks = blocks.sort_values(["start", "end"])
    nodes, block = members(blocks["low"].to_numpy(int), blocks["high"].to_numpy(int))
    columns = (
        _nanoseconds(blocks["start"]),
        _nanoseconds(blocks["end"]),
        blocks["name"].to_numpy(),
    )
    rows = zip(nodes.tolist(), *(column[block].tolist() for column in columns), strict=True)
    for node, start, end, name in rows:
        track = lanes[node].take(start, end)
        trace.begin(track, start, name)
        trace.end(track, end)
    return []
