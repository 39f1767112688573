"""The tables of a sweep: its runs, their means over the seeds, and their differences."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from batchloop.cells import guarded
from batchloop.lab.parquet import parquet_of
from batchloop.lab.sweep import backlog, differences
from batchloop.lab.sweep.baseline import Case, case_of
from batchloop.lab.sweep.metrics import (
    SUSPENDED,
    currencies_in,
    main_metrics,
    metrics_of,
    runs_past_series,
)
from batchloop.lab.sweep.study import Study

STATISTICS = ("runs", "mean", "ci_low", "ci_high")
_TEXT_COLUMNS = ("error", "by", "group", "metric", "verdict")


@dataclass(frozen=True)
class Tables:
    runs: pd.DataFrame
    files: dict[str, bytes]
    # What a report has to know of the study besides the tables.
    study: dict[str, Any]


def make_tables(
    study: Study, keys: Sequence[str], records: Mapping[str, Mapping[str, Any]]
) -> Tables:
    """`keys` has that of each of the study's runs."""
    runs = study.runs
    factors = [*dict.fromkeys(name for run in runs for name in run.factors if name != "seed")]
    summaries = [summary for key in keys if (summary := records[key]["summary"])]
    main = main_metrics(summaries)
    rows: list[dict[str, Any]] = []
    seeds_of: dict[Case, list[dict[str, float]]] = {}
    results: dict[Case, differences.CaseResults] = {}
    replicates = backlog.replicates_as_run(study, [records[key]["summary"] for key in keys])
    for run, key in zip(runs, keys, strict=True):
        record, case = records[key], case_of(run.factors)
        cells = {name: run.factors.get(name) for name in (*factors, "seed")}
        summary = record["summary"] or {}
        if summary and SUSPENDED in main:
            summary = summary | {SUSPENDED: summary.get(SUSPENDED, 0.0)}
        metrics = metrics_of(summary)
        seeds_of.setdefault(case, []).append(metrics)
        results.setdefault(case, differences.CaseResults(replicates[case].independence))
        if metrics:
            results[case].add(run.factors["seed"], summary)
        state = {"status": "failed" if record["error"] else "done", "error": record["error"]}
        figures = {f"result_{n}" if n in cells else n: value for n, value in metrics.items()}
        rows.append(cells | {"run": f"runs/{key}", "version": record["version"]} | state | figures)
    means = [
        dict(case) | row
        for case, seeds in seeds_of.items()
        for row in _means_of_case(seeds, results[case].independence)
    ]
    of_baseline = [differences.BASELINE_PREFIX + name for name in factors]
    tables = {
        "runs": ([*dict.fromkeys(name for row in rows for name in row)], rows),
        "table": ([*factors, "metric", *STATISTICS], means),
        "differences": (
            [*factors, *of_baseline, *differences.COLUMNS],
            differences.differences_of(results, study.baselines, main),
        ),
    }
    files = {f"{name}.csv": as_csv(*table) for name, table in tables.items()}
    files |= {f"{name}.parquet": parquet_of(*t, _TEXT_COLUMNS) for name, t in tables.items()}
    description = _description_of(study, main, summaries)
    description["crowding"] = backlog.warnings_of(replicates.values())
    return Tables(pd.DataFrame(rows), files, description)


def _description_of(study: Study, metrics: list[str], summaries: list[Any]) -> dict[str, Any]:
    workloads: dict[str, dict[str, None]] = {}
    for case, replicates in study.replicates.items():
        workloads.setdefault(replicates.meaning, {})[dict(case).get("workload", "")] = None
    replication = [{"workloads": list(names), "meaning": text} for text, names in workloads.items()]
    return study.texts | {
        "replicates": replication,
        "metrics": metrics,
        "currencies": currencies_in(summaries),
        "runs_past_series": runs_past_series(summaries),
    }


def _means_of_case(
    seeds: Sequence[Mapping[str, float]], independence: float
) -> Iterator[dict[str, Any]]:
    """If the seeds have changed nothing, there is one sample, however often it has run."""
    done = [metrics for metrics in seeds if metrics]
    return means_of(done, independence if any(one != done[0] for one in done) else 0)


def means_of(
    group: Sequence[Mapping[str, float]], independence: float = 1
) -> Iterator[dict[str, Any]]:
    """With 95% confidence intervals by Student's t. Each run is worth `independence` samples."""
    if any("suspensions" in metrics for metrics in group):
        # The summary of a run on whole nodes has that key only if there are any.
        group = [
            {**metrics, "suspensions": metrics.get("suspensions", 0)}
            for metrics in group
            if metrics
        ]
    for metric in dict.fromkeys(name for metrics in group for name in metrics):
        values = np.array([metrics[metric] for metrics in group if metric in metrics], float)
        equal = np.ptp(values) == 0
        mean = float(values[0] if equal else values.mean())
        row = {"metric": metric, "runs": len(values), "mean": mean}
        if (samples := len(values) * independence) >= 2:
            spread = 0 if equal else values.std(ddof=1) / samples**0.5
            margin = float(stdtrit(samples - 1, 0.975) * spread)
            row |= {"ci_low": mean - margin, "ci_high": mean + margin}
        yield row


def as_csv(columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    # All text is in quotes, since a spreadsheet may split a line at a semicolon.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode(errors="replace")


def _inert(cell: Any) -> Any:
    """A spreadsheet does not run it."""
    return guarded(cell) if isinstance(cell, str) else cell
