"""Compares a folder of results with what a peer gives."""

import csv
import json
from collections.abc import Callable
from pathlib import Path

from bench.measure import Figure

Check = Callable[[Path], Figure]


def _times(table: Path) -> dict[str, tuple[float, float]]:
    with table.open(newline="") as file:
        return {
            row["job_id"]: (float(row["starting_time"]), float(row["finish_time"]))
            for row in csv.DictReader(file)
        }


def times_match(expected: Path, tolerance: float, first_jobs: int | None = None) -> Check:
    """Each start and finish is within `tolerance`, relative to the expected time."""

    def check(results: Path) -> Figure:
        ours = _times(results / "jobs.csv")
        theirs = list(_times(expected).items())[:first_jobs]
        error = max(
            abs(found - wanted) / max(wanted, 1)
            for job, times in theirs
            for found, wanted in zip(ours[job], times, strict=True)
        )
        return Figure(
            f"largest error, {len(theirs)} jobs",
            f"{error:.1e}",
            f"{tolerance:.0e}",
            error <= tolerance,
        )

    return check


def summary_matches(key: str, expected: float, tolerance: float) -> Check:
    def check(results: Path) -> Figure:
        found = json.loads((results / "summary.json").read_text())[key]
        met = abs(found - expected) <= tolerance * expected
        return Figure(key, f"{found:.4f}", f"{expected} ± {tolerance:.3%}", met)

    return check


def summary_at_most(key: str, most: float) -> Check:
    def check(results: Path) -> Figure:
        found = json.loads((results / "summary.json").read_text())[key]
        return Figure(key, f"{found:.4f}", f"at most {most:.0f}", found <= most)

    return check
