"""Writes the tables of a sweep, and tells whether those in a folder are ours and whole."""

import csv
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.page_files import files_of_report
from batchloop.lab.seal import is_sealed, sealed_json
from batchloop.lab.sweep.store import FORMAT_VERSION
from batchloop.lab.sweep.table import STATISTICS, Tables, means_of
from batchloop.outputs import Outputs, check_folder
from batchloop.result_folder import entry_of, matches

LISTING = "sweep.json"
REPORT = "report.html"
DIFFERENCES = "differences.csv"
_TABLES = [
    f"{stem}.{end}" for end in ("csv", "parquet") for stem in ("runs", "table", "differences")
]
# A sweep of release 0.1.0 has no listing, so its tables are known by these parts of their headers.
_HEADERS = {
    "runs.csv": b'"seed","run","version","status","error"',
    "table.csv": b'"metric","runs","mean","ci_low","ci_high"\n',
}


def check_writable(out: Path) -> None:
    Outputs(lambda: _our_tables(out)).check(out / name for name in (*_TABLES, LISTING))
    check_folder(out / "inputs")
    check_folder(out / "runs")


def save_tables(out: Path, tables: Tables) -> None:
    """The report of other tables goes with them, so that it cannot pass for that of these."""
    entries = {name: entry_of(content) for name, content in tables.files.items()}
    listing = {"format_version": FORMAT_VERSION, "files": entries, "study": tables.study}
    files = {out / name: content for name, content in tables.files.items()}
    files[out / LISTING] = sealed_json(out / LISTING, "sweep", listing)
    drawn_from = [*_HEADERS, *([DIFFERENCES] if (out / DIFFERENCES).exists() else [])]
    same = all(matches(out / name, entries[name]) for name in drawn_from)
    outdated = [] if same else list(files_of_report(out / REPORT))
    Outputs(lambda: [*_our_tables(out), *outdated]).write(files)


def study_in(folder: Path) -> dict[str, Any]:
    """What the listing says of the study. It is empty for a sweep without differences."""
    return dict(_listing_in(folder).get("study", {}))


def check_whole(folder: Path) -> None:
    """Raises BadInputError if a table is not as the sweep wrote it."""
    way_out = "move the tables away, and start the sweep again to have them made from its runs"
    if entries := _listing_in(folder).get("files"):
        for name, entry in entries.items():
            if name.endswith(".csv") and not matches(folder / name, entry):
                raise BadInputError(
                    f"{folder / name}: it is missing, cut short or changed since the sweep; "
                    + way_out
                )
    elif (folder / LISTING).exists() and (folder / DIFFERENCES).exists():
        raise BadInputError(f"{folder / LISTING}: it has changed since the sweep; {way_out}")
    elif (folder / "runs.csv").exists() and not _tables_agree(folder):
        raise BadInputError(
            f"{folder}: table.csv does not have the means of runs.csv, so one of them is cut short "
            f"or changed; {way_out}"
        )


def _listing_in(folder: Path) -> dict[str, Any]:
    if not is_sealed(folder / LISTING, "sweep"):
        return {}
    return dict(json.loads((folder / LISTING).read_bytes()))


def _our_tables(out: Path) -> Iterator[Path]:
    if entries := _listing_in(out).get("files"):
        yield out / LISTING
        yield from (out / name for name in _TABLES if matches(out / name, entries.get(name)))
    elif any(out.glob("runs/*/run.json")):
        for name, header in _HEADERS.items():
            if (out / name).is_file():
                with (out / name).open("rb") as file:
                    if header in file.readline():
                        yield out / name


def _tables_agree(folder: Path) -> bool:
    """Without checksums, each table still vouches for the other."""
    try:
        columns, *runs = _rows_of(folder / "runs.csv")
        header, *means = _rows_of(folder / "table.csv")
        factors, first_metric = columns.index("seed"), columns.index("error") + 1
        groups: dict[tuple[Any, ...], list[dict[str, float]]] = {}
        for run in runs:
            cells = zip(columns[first_metric:], run[first_metric:], strict=True)
            metrics = {name.removeprefix("result_"): cell for name, cell in cells if cell != ""}
            if run[columns.index("status")] != ("done" if metrics else "failed"):
                return False
            groups.setdefault(tuple(run[:factors]), []).append(metrics)
        expected = {
            (*case, row["metric"]): [row.get(name, "") for name in STATISTICS]
            for case, group in groups.items()
            for row in means_of(group)
        }
        found = {tuple(row[: factors + 1]): row[factors + 1 :] for row in means}
        return (
            header == [*columns[:factors], "metric", *STATISTICS]
            and found.keys() == expected.keys()
            and all(
                one == other or math.isclose(one, other, abs_tol=1e-12)
                for key, row in found.items()
                for one, other in zip(row, expected[key], strict=True)
            )
        )
    except (ValueError, TypeError, IndexError, AttributeError, csv.Error):
        return False


def _rows_of(path: Path) -> list[list[Any]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC, strict=True))
