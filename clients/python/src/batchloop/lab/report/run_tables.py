"""The tables of one run: its percentiles, groups, users, longest waits and inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from batchloop.lab.page import Page
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import Metric, Unit, aligned, text_of, units_of
from batchloop.lab.report.wait_causes import CAUSES
from batchloop.lab.report.waits import explain_waits

_GROUPINGS = {"partition": "Partition", "account": "Account", "qos": "QOS", "kind": "Kind of job"}
_JOBS = Metric("jobs", "Jobs")
_MEAN_WAIT = Metric("mean_waiting_time", "Mean wait", "delay")
_SLOWDOWN = Metric("mean_bounded_slowdown", "Mean slowdown")
_OF_GROUPS = (
    _JOBS,
    Metric("jobs_not_run", "Never ran"),
    _MEAN_WAIT,
    Metric("p95_waiting_time", "95% waited at most", "delay"),
    Metric("max_waiting_time", "Longest wait", "delay"),
    _SLOWDOWN,
    Metric("user_fairness", "Fairness"),
)
_MOST_ROWS = 10
_MOST_OF_ONE_USER = 2


def add_groups(page: Page, run: RunResults, prefix: str) -> None:
    titles = _GROUPINGS | {"size": f"Size in {run.unit.lower()}s"}
    groups = {
        title: rows for by, title in titles.items() if (rows := run.made.get("groups", {}).get(by))
    }
    if not groups:
        return
    window = "window_" if run.window else ""
    page.heading(prefix + "Who waited, and who used the machine")
    page.text(
        "Slowdown is the time from submission to end over the time of the work, which counts as at "
        "least 10 s. Utilization is a group's part of the machine, and for a partition of its own "
        f"nodes{', in the window' if window else ''}. groups.csv has all groups and more figures."
    )
    every = pd.DataFrame([row for rows in groups.values() for row in rows])
    metrics = [*_OF_GROUPS, Metric(f"{window}utilization", "Utilization", "share")]
    useful = Metric(f"{window}useful_utilization", "Useful", "share")
    if useful.key in every and not np.allclose(
        every[useful.key], every[metrics[-1].key], atol=1e-3
    ):
        metrics.append(useful)
    metrics = [m for m in metrics if m.key in every and (m == _MEAN_WAIT or every[m.key].any())]
    units = units_of({metric: every[metric.key] for metric in metrics})
    for title, rows in groups.items():
        shown = pd.DataFrame(rows if title == titles["size"] else rows[:_MOST_ROWS])
        names = [
            "(all others)" if row["group"] is None else row["group"] or "(none)"
            for row in rows[: len(shown)]
        ]
        if len(shown) < len(rows):
            title += f": the {len(shown)} with most jobs"
        _add_table(page, {title: names}, shown, units)


def _add_table(
    page: Page,
    texts: Mapping[str, Sequence[str]],
    table: pd.DataFrame,
    units: Mapping[Metric, Unit],
    last: Mapping[str, Sequence[str]] | None = None,
) -> None:
    table = table.reindex(columns=[metric.key for metric in units])
    numbers = {unit.after(m.title): aligned(table[m.key] / unit.size) for m, unit in units.items()}
    columns = {**texts, **numbers, **(last or {})}
    page.table(zip(*columns.values(), strict=True), list(columns))


def add_users(page: Page, run: RunResults, prefix: str) -> None:
    if "user" not in run.jobs or run.jobs["user"].isna().all():
        return
    measured = run.jobs[run.jobs["counts"]].groupby("user")
    users = measured.agg(
        jobs=("wait", "size"),
        mean_waiting_time=("wait", "mean"),
        mean_bounded_slowdown=("slowdown", "mean"),
        held=("node_seconds", "sum"),
    )
    users["held"] /= 3600
    metrics = (_JOBS, Metric("held", f"{run.unit}-hours"), _MEAN_WAIT, _SLOWDOWN)
    orders = {"The largest users": "held"}
    if len(users) > _MOST_ROWS:
        orders["The users whom the queue slowed most"] = _SLOWDOWN.key
    tables = {title: users.nlargest(_MOST_ROWS, key) for title, key in orders.items()}
    shown = pd.concat(tables.values())
    units = units_of({metric: shown[metric.key] for metric in metrics})
    for title, table in tables.items():
        page.heading(prefix + title)
        _add_table(page, {"User": list(table.index)}, table, units)


def add_longest_waits(page: Page, run: RunResults, prefix: str) -> None:
    longest = run.jobs[run.jobs["counts"]].sort_values("wait", ascending=False, kind="stable")
    # Otherwise the tasks of one array may be all that it shows.
    has_users = "user" in longest and longest["user"].nunique() > _MOST_ROWS
    if has_users:
        longest = longest.groupby("user", dropna=False).head(_MOST_OF_ONE_USER)
    longest = longest.head(_MOST_ROWS)
    if longest.empty:
        return
    metrics = (
        Metric("submitted", "Submitted after", "time"),
        Metric("wait", "Wait", "delay"),
        Metric("run_time", "Run time", "delay"),
    )
    units = units_of({metric: longest[metric.key] for metric in metrics})
    texts = {"Job": [text_of(name) for name in longest["job_id"]]}
    if "user" in longest and longest["user"].notna().any():
        texts["User"] = [text_of(name) for name in longest["user"]]
    seconds = explain_waits(run).seconds.loc[longest.index]
    causes = {"Main cause": [_main_cause(row) for _, row in seconds.iterrows()]}
    is_told = seconds.drop(columns="unknown", errors="ignore").to_numpy().any()
    page.heading(prefix + "The longest waits")
    if has_users:
        page.text(f"At most {_MOST_OF_ONE_USER} jobs of each user.")
    _add_table(page, texts, longest, units, causes if is_told else None)


def _main_cause(seconds: "pd.Series[Any]") -> str:
    if not seconds.any():
        return ""
    return f"{CAUSES[str(seconds.idxmax())].label} ({seconds.max() / seconds.sum():.0%})"


def add_percentiles(page: Page, runs: Sequence[RunResults]) -> None:
    """Of the jobs in the means, by the summary's rule, which older results can be held to too."""
    ranks = {"50%": 0.5, "90%": 0.9, "95%": 0.95, "99%": 0.99, "All": 1}
    waits = {run.name: run.jobs["wait"][run.jobs["counts"]] for run in runs}
    table = {
        name: np.quantile(values, list(ranks.values()), method="inverted_cdf")
        for name, values in waits.items()
        if len(values)
    }
    metric = Metric("", "Waited at most", "delay")
    every = np.ravel(list(table.values()))
    unit = units_of({metric: every})[metric]
    cells = np.reshape(aligned(every / unit.size), (len(table), len(ranks)))
    rows = [[name, *row] for name, row in zip(table, cells, strict=True)]
    page.table(rows, [unit.after("This part of the jobs waited at most"), *ranks])


def add_inputs(page: Page, runs: Sequence[RunResults]) -> None:
    read_by: dict[tuple[Any, ...], list[str]] = {}
    for run in runs:
        for file in run.made.get("inputs", ()):
            read_by.setdefault((file["name"], file["bytes"], file["sha256"]), []).append(run.name)
    if not read_by:
        return
    is_common = all(len(set(names)) == len(runs) for names in read_by.values())
    page.heading("Inputs")
    lines = []
    for (name, size, digest), names in read_by.items():
        of_runs = "" if is_common else f" ({', '.join(names)})"
        lines.append(f"{name}{of_runs}: {size:,} bytes, SHA-256 {digest}")
    page.bullets(lines)
