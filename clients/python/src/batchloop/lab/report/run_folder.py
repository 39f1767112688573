"""Reads the results of a run. Its times then count from the first submission."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from batchloop.errors import BadInputError
from batchloop.lab.completeness import check_not_only_partial, check_tables, cut_short
from batchloop.lab.report.node_lists import blocks_in
from batchloop.lab.report.owners import NOBODY, TELLING_COLUMNS, owners_of
from batchloop.lab.report.resources import Resources, read_resources
from batchloop.lab.report.stays import stays_in_queue
from batchloop.lab.report.wait_tables import WaitTables, read_wait_tables
from batchloop.lab.tables import Column, expect, read_table
from batchloop.result_folder import PARTIAL, is_partial, summary_in

_FORMAT_VERSION = 1
_SHORTEST_RUN_FOR_SLOWDOWN = 10
_OPTIONAL_TEXTS = (
    *("user", "account", "partition", "qos", "job_type", "final_state", "gpu_type", "features"),
    *("dependencies", "own_reservations", "at_start"),
)
_OPTIONAL_NUMBERS = (
    *("success", "consumed_energy", "recorded_waiting_time", "communication_time", "job_index"),
    *("suspended_time", "cancellation_time", "waiting_time", "bounded_slowdown", "demand"),
    *("requested_time", "estimate", "exclusive", "requested_cores", "requested_gpus"),
    *("requested_cores_per_node", "requested_gpus_per_node"),
    *("requested_memory_per_node", "requested_memory_per_core"),
    *TELLING_COLUMNS,
)
_JOBS = (
    Column("job_id", "text"),
    Column("submission_time"),
    Column("starting_time", gaps=True),
    Column("finish_time", gaps=True),
    Column("allocated_resources", "text"),
    *(Column(name, "text", required=False) for name in _OPTIONAL_TEXTS),
    *(Column(name, required=False) for name in _OPTIONAL_NUMBERS),
)
_ALLOCATIONS = (
    Column("job_id", "text"),
    Column("starting_time"),
    Column("finish_time"),
    Column("allocated_resources", "text"),
    *(Column(name, required=False) for name in ("job_index", "allocation_index", "whole_nodes")),
)
_SUSPENSIONS = (
    *(Column(name) for name in ("starting_time", "finish_time", "job_index", "suspension_index")),
    *(Column(name, "text") for name in ("job_id", "allocated_resources")),
)
_USAGE = tuple(
    Column(name, required=name == "time")
    for name in (
        "time",
        "network_utilization",
        "read_bytes_per_second",
        "write_bytes_per_second",
        "watts",
    )
)
_GRID = (
    Column("time"),
    *(Column(name, gaps=True) for name in ("grams_per_kwh", "price_per_kwh", "power_cap_watts")),
)


@dataclass(frozen=True)
class RunResults:
    name: str
    summary: dict[str, Any]  # its numbers
    made: dict[str, Any]  # all of summary.json; empty for a table of jobs alone
    # Those that ran: as in the file, with its `row` there, submitted, start, end, wait, run_time,
    # slowdown, node_seconds, resizes, and `counts`: whether it is in the summary's means.
    jobs: pd.DataFrame
    not_run: pd.DataFrame  # as in the file, with row and submitted
    # job (a row of `jobs`), start, end, size in `size_unit`, growth at its start, and held: its
    # nodes, of which a shared one counts by the job's part of its cores.
    periods: pd.DataFrame
    blocks: pd.DataFrame  # period, low, high: each run of consecutive nodes
    # The same for jobs that were requeued and did not run again, or that have not ended. A job is a
    # row of `queued_jobs`, or NOBODY. The blocks have start and end too.
    other_periods: pd.DataFrame
    other_blocks: pd.DataFrame
    # submitted, end: the waits of the jobs that were cancelled in the queue, by rows of `not_run`
    cancelled: pd.DataFrame
    # suspension, job, start, end, low, high: each run of consecutive nodes of a suspended job
    suspensions: pd.DataFrame | None
    usage: pd.DataFrame | None
    grid: pd.DataFrame | None
    wait_tables: WaitTables
    resources: Resources | None = None
    origin: float = 0  # the first submission, on the clock of the files
    derived: dict[str, Any] = field(default_factory=dict)  # for others to keep what is costly

    @property
    def unit(self) -> str:
        """What a resource id stands for."""
        return "Core" if self.made.get("allocate") == "cores" else "Node"

    @property
    def wait_error(self) -> dict[str, Any]:
        return dict(self.made.get("wait_error", {}))

    @property
    def noise(self) -> dict[str, Any]:
        return dict(self.made.get("noise", {}))

    @property
    def calendar(self) -> dict[str, Any]:
        return dict(self.made.get("calendar", {}))

    @property
    def window(self) -> tuple[float, float] | None:
        """The window of measurement, unless that is simply the whole run."""
        window = self.made.get("window")
        if not window or not window["leads"]:
            return None
        return window["start"] - self.origin, window["end"] - self.origin

    @property
    def is_partial(self) -> bool:
        return is_partial(self.made)

    @property
    def has_wait_tables(self) -> bool:
        """Whether a table that it lacks would be empty. Release 0.1.0 wrote none of them."""
        return "version" in self.made

    @property
    def offline(self) -> pd.DataFrame:
        return self.wait_tables.offline

    @cached_property
    def queued_jobs(self) -> pd.DataFrame:
        """`jobs`, and after them the `cancelled` ones, which are in no mean."""
        cancelled = self.not_run.loc[self.cancelled.index].assign(counts=False)
        if cancelled.empty:
            return self.jobs
        waits = np.bincount(
            self.stays["job"],
            self.stays["end"] - self.stays["start"],
            len(self.jobs) + len(cancelled),
        )
        cancelled = cancelled.assign(wait=waits[len(self.jobs) :])
        return pd.concat(
            [self.jobs, cancelled.dropna(axis="columns", how="all")], ignore_index=True
        )

    @property
    def stays(self) -> pd.DataFrame:
        """job (a row of `queued_jobs`), start, end: each time that a job was in the queue."""
        return self._stays_and_launches[0]

    @property
    def launches(self) -> pd.DataFrame:
        """The parts of the stays in which a job held nodes and had not begun."""
        return self._stays_and_launches[1]

    @cached_property
    def _stays_and_launches(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        ran = self.jobs[["submitted", "start", "wait"]].rename(columns={"start": "end"})
        waits = pd.concat([ran, self.cancelled.assign(wait=np.nan)], ignore_index=True)
        waits = waits.rename(columns={"submitted": "start"}).assign(job=waits.index)
        others = self.other_periods[self.other_periods["job"] != NOBODY]
        delay = self.summary.get("launch_delay", 0)
        return stays_in_queue(waits, pd.concat([self.periods, others]), self.suspensions, delay)

    def spread_over_periods(self, column: str) -> pd.DataFrame | None:
        """The periods, with a `rate` that adds up to each job's amount. None if all are 0."""
        periods = self.periods[self.periods["end"] > self.periods["start"]]
        if column not in self.jobs or periods.empty or not (self.jobs[column] > 0).any():
            return None
        seconds = np.bincount(periods["job"], periods["end"] - periods["start"])
        amounts = self.jobs[column].fillna(0).clip(0).to_numpy()
        return pd.DataFrame(periods.assign(rate=amounts[periods["job"]] / seconds[periods["job"]]))

    @property
    def size_unit(self) -> str:
        return "Core" if self.resources and self.resources.are_shared else self.unit

    @property
    def nodes(self) -> int:
        return int(self.summary["nodes"])

    @property
    def end(self) -> float:
        ends = np.append(self.periods["end"], self.other_periods["end"])
        return float(ends.max(initial=0)) or 1.0


def read_run(path: Path, name: str) -> RunResults:
    """`path` is a folder, or a table of jobs alone, such as Batsim writes."""
    jobs_file = path / "jobs.csv" if path.is_dir() else path
    check_not_only_partial(path)
    if not jobs_file.exists():
        raise BadInputError(f"{path}: expected the folder of a run or of a sweep")
    stated = _read_summary(path / "summary.json")
    ours = summary_in(path) or {}

    def has(table: str) -> bool:
        """A file that the summary does not list is not of this run."""
        return (path / table).exists() and table in ours.get("files", [table])

    listed = read_table(jobs_file, _JOBS, may_be_empty=True)
    # A spreadsheet's last row.
    is_sum = listed["job_id"].tail(1).str.fullmatch(r"(?i)(grand )?(total|sum)s?:?", na=False)
    listed = listed.drop(is_sum.index[is_sum & listed["allocated_resources"].tail(1).isna()])
    # After a warm start, the first submission lies before the run.
    origin = max(listed["submission_time"].min(), ours.get("at_start", {}).get("time", -np.inf))
    listed = listed.assign(row=range(len(listed)), submitted=listed["submission_time"] - origin)
    jobs = listed[(listed["starting_time"] >= 0) & listed["finish_time"].notna()]
    jobs = jobs[jobs["allocated_resources"].notna()]
    not_run = listed.drop(jobs.index).reset_index(drop=True)
    waits = not_run.reindex(columns=["submission_time", "cancellation_time"])
    cancelled = (waits.dropna() - origin).set_axis(["submitted", "end"], axis="columns")
    source, held = jobs_file, jobs
    if has("allocations.csv"):
        source = path / "allocations.csv"
        held = read_table(source, _ALLOCATIONS, may_be_empty=True)
        # Each launch has a row before the job's start, as an earlier attempt has.
        launched = (
            jobs.assign(requeues=2 * jobs["requeues"] + 1) if "launch_delay" in ours else jobs
        )
        owner = owners_of(held, launched, all_have_ended=not stated.get("unfinished"))
    else:
        owner = np.arange(len(jobs))
    for file, rows in ((jobs_file, jobs), (source, held)):
        in_order = rows["finish_time"] >= rows["starting_time"]
        expect(file, rows["finish_time"], in_order, "a time from starting_time on")

    held, others, owner = held[owner != NOBODY], held[owner == NOBODY], owner[owner != NOBODY]
    other_owner = np.full(len(others), NOBODY)
    if "job_index" in others and len(cancelled):
        found = owners_of(others, not_run.loc[cancelled.index], all_have_ended=False)
        other_owner = np.where(found == NOBODY, NOBODY, len(jobs) + found)
    resources = None
    if "allocation_index" in held and ours.get("allocate") != "cores":
        tables = ["machine.csv", "shares.csv", *filter(has, ["suspensions.csv"])]
        check_tables(path, ["allocations.csv", *tables])
        resources = read_resources(path, held, others, origin, has("suspensions.csv"))
    shared = resources if resources and resources.are_shared else None
    periods, blocks = _periods(source, held, owner, origin, shared.shares if shared else None)
    other_periods, other_blocks = _periods(
        source, others, other_owner, origin, resources.other_shares if resources else None
    )
    periods["growth"] = _growth(periods)
    jobs = _with_measures(jobs.reset_index(drop=True), periods, origin)
    jobs["counts"] = _counts_in_means(jobs, ours)
    suspensions = None
    if has("suspensions.csv") and "job_index" in jobs:
        check_tables(path, ["suspensions.csv"])
        suspensions = _read_suspensions(path / "suspensions.csv", jobs, origin)

    def over_time(table: str, columns: Sequence[Column]) -> pd.DataFrame:
        rows = read_table(path / table, columns, may_be_empty=True)
        return rows.assign(time=rows["time"] - origin)

    has_grid = "grid_series.csv" in ours.get("files", ())
    check_tables(path, ["grid_series.csv"] if has_grid else [])
    run = RunResults(
        name=f"{name} (partial)" if is_partial(ours) and name != PARTIAL else name,
        summary=_summarize(len(listed), jobs, blocks) | stated,
        made=ours,
        jobs=jobs,
        not_run=not_run,
        periods=periods,
        blocks=blocks,
        other_periods=other_periods,
        other_blocks=other_blocks.join(other_periods[["start", "end"]], on="period"),
        cancelled=cancelled,
        suspensions=suspensions,
        usage=over_time("usage.csv", _USAGE) if has("usage.csv") else None,
        grid=over_time("grid_series.csv", _GRID) if has_grid else None,
        wait_tables=read_wait_tables(path, lambda table: "files" in ours and has(table), origin),
        resources=resources,
        origin=origin,
    )
    check_tables(path, ["jobs.csv", "allocations.csv", *filter(has, ["usage.csv"])])
    if ours and "files" not in ours:
        _check_rows(path, run, len(listed))
    return run


def _periods(
    source: Path, held: pd.DataFrame, owner: Any, origin: float, shares: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """With their blocks. `shares` are given where the sizes are to count cores."""
    blocks = blocks_in(source, held["allocated_resources"])
    size = nodes = np.bincount(blocks["period"], blocks["high"] - blocks["low"], len(held))
    if shares is not None:
        nodes = np.bincount(shares["period"], shares["held"], len(held))
        size = np.bincount(shares["period"], shares["cores"], len(held))
    start, end = (
        held[f"{event}_time"].to_numpy(float) - origin for event in ("starting", "finish")
    )
    periods = pd.DataFrame({"job": owner, "start": start, "end": end, "size": size, "held": nodes})
    return periods, blocks


def _counts_in_means(jobs: pd.DataFrame, made: dict[str, Any]) -> "pd.Series[bool]":
    counts = pd.Series(True, jobs.index)
    if "at_start" in jobs and "at_start" in made:
        waiting_counts = made["at_start"]["means_include_waiting"]
        counts &= jobs["at_start"].isna() | ((jobs["at_start"] == "waiting") & waiting_counts)
    window = made.get("window", {})
    first, last = window.get("jobs_from", -np.inf), window.get("jobs_to", np.inf)
    return counts & jobs["submission_time"].between(first, last, "left")


def _read_suspensions(path: Path, jobs: pd.DataFrame, origin: float) -> pd.DataFrame:
    """Those of jobs that have not ended are left out, as their allocations are."""
    table = read_table(path, _SUSPENSIONS, may_be_empty=True)
    owner = owners_of(table, jobs, all_have_ended=False)
    table, owner = table[owner != NOBODY], owner[owner != NOBODY]
    blocks = blocks_in(path, table["allocated_resources"])
    rows = table.iloc[blocks["period"]].reset_index(drop=True)
    return blocks[["low", "high"]].assign(
        suspension=rows["suspension_index"],
        job=owner[blocks["period"]],
        start=rows["starting_time"] - origin,
        end=rows["finish_time"] - origin,
    )


def _check_rows(folder: Path, run: RunResults, rows: int) -> None:
    """A summary without checksums still tells how far the tables have to go."""
    ended = run.summary["jobs"] - run.summary.get("unfinished", 0)
    if rows != ended:
        raise cut_short(folder / "jobs.csv", f"it has {rows:,} jobs, and the summary {ended:,}")
    ids = run.jobs["job_id"]
    ends = set(zip(run.periods["job"], run.periods["end"], strict=True))
    has_end = np.array([job in ends for job in enumerate(run.jobs["end"])], bool)
    completed = (run.jobs.get("success") == 1) & (run.jobs["end"] > run.jobs["start"])
    if (lacking := completed & ~has_end).any():
        job = ids[lacking].iloc[0]
        raise cut_short(folder / "allocations.csv", f"it lacks the end of job {job}")
    if run.usage is not None and len(run.usage) > 1:
        before_last, last = run.usage["time"].tail(2)
        if last + 2 * (last - before_last) < run.end:
            raise cut_short(folder / "usage.csv", "its samples stop before the last job does")


def _read_summary(path: Path) -> dict[str, float]:
    if not path.exists():
        return {}
    try:
        summary = dict(json.loads(path.read_bytes()))
        if summary.get("format_version", 1) > _FORMAT_VERSION:
            raise ValueError(f"its format {summary['format_version']} is of a later release")
        if not summary.get("nodes", 1) >= 1:
            raise ValueError("it has no nodes")
    except (ValueError, TypeError) as error:
        raise BadInputError(f"{path}: expected the summary of a run: {error}") from None
    return {key: value for key, value in summary.items() if type(value) in (int, float)}


def _growth(periods: pd.DataFrame) -> "pd.Series[float]":
    ordered = periods.sort_values(["job", "start"], kind="stable")
    before = ordered.shift()
    goes_on = (before["job"] == ordered["job"]) & (before["end"] == ordered["start"])
    return (ordered["size"] - before["size"]).where(goes_on, 0)


def _with_measures(jobs: pd.DataFrame, periods: pd.DataFrame, origin: float) -> pd.DataFrame:
    start, end = (jobs[f"{event}_time"].astype(float) - origin for event in ("starting", "finish"))
    run_time = end - start - jobs.get("suspended_time", 0)
    held = periods["held"] * (periods["end"] - periods["start"])
    # The file knows of earlier attempts, and of the time that a flexible job's work would take.
    stated = jobs.reindex(columns=["waiting_time", "bounded_slowdown"])
    slowdown = (end - jobs["submitted"]) / run_time.clip(_SHORTEST_RUN_FOR_SLOWDOWN)
    return jobs.assign(
        start=start,
        end=end,
        wait=stated["waiting_time"].fillna(start - jobs["submitted"]),
        run_time=run_time,
        slowdown=stated["bounded_slowdown"].fillna(slowdown).clip(1),
        node_seconds=np.bincount(periods["job"], held, len(jobs)),
        resizes=np.bincount(periods["job"], periods["growth"] != 0, len(jobs)),
    )


def _summarize(listed: int, jobs: pd.DataFrame, blocks: pd.DataFrame) -> dict[str, Any]:
    """For results that come without a summary."""
    nodes = int(blocks["high"].to_numpy().max(initial=1))
    if not jobs["counts"].any():
        return {"jobs": listed, "nodes": nodes}
    makespan, node_seconds = float(jobs["end"].max()), jobs["node_seconds"].sum()
    jobs = jobs[jobs["counts"]]
    return {
        "jobs": listed,
        "nodes": nodes,
        **(
            {"mean_suspended_time": jobs["suspended_time"].mean()}
            if "suspended_time" in jobs
            else {}
        ),
        "makespan": makespan,
        "mean_waiting_time": jobs["wait"].mean(),
        "max_waiting_time": jobs["wait"].max(),
        "mean_turnaround_time": (jobs["end"] - jobs["submitted"]).mean(),
        "mean_bounded_slowdown": jobs["slowdown"].mean(),
        "utilization": node_seconds / nodes / (makespan or 1),
    }
