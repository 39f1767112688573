"""Keeps a part of a run's results from passing for the whole."""

from collections.abc import Iterable
from pathlib import Path

from batchloop.errors import BadInputError
from batchloop.result_folder import (
    PARTIAL,
    SUMMARY,
    has_changed_summary,
    has_partial_folder,
    is_partial,
    matches,
    summary_in,
)


def cut_short(table: Path, sign: str) -> BadInputError:
    return BadInputError(
        f"{table}: it is cut short or has changed since the run: {sign}; make the run again, or "
        "name a table in place of the folder to read that alone"
    )


def check_tables(folder: Path, names: Iterable[str]) -> None:
    """Raises BadInputError if one of these is not as the folder's summary lists it."""
    summary = summary_in(folder)
    if summary is None:
        return
    if has_changed_summary(folder):
        raise cut_short(folder / SUMMARY, "its checksum does not match")
    for name in names:
        table = folder / name
        if name in summary.get("files", ()) and not matches(table, summary["files"][name]):
            sign = f"its size or checksum is not that in {SUMMARY}"
            raise cut_short(table, sign if table.exists() else "it is missing")
        if "files" not in summary and table.exists() and not _ends_a_line(table):
            raise cut_short(table, "it ends within a line")


def caveats_of(folder: Path) -> list[str]:
    """What a reader of its results has to know, as sentences."""
    summary = summary_in(folder) or {}
    caveats = []
    if is_partial(summary):
        caveats.append(
            f"These results are partial: {summary.get('unfinished', 'some')} of {summary['jobs']} "
            "jobs had not ended when the run stopped."
        )
    if (taken := summary.get("at_start")) and taken["running"] + taken["waiting"]:
        left_out = "the running ones" if taken["means_include_waiting"] else "them"
        caveats.append(
            f"The run began with {taken['running']} running and {taken['waiting']} waiting jobs. "
            f"Its means leave {left_out} out, while the figures of single jobs show all."
        )
    if taken and taken["after_window"]:
        caveats.append(
            f"{taken['after_window']} jobs come after the window, to compete with its last ones. "
            "The means leave them out."
        )
    if has_partial_folder(folder):
        caveats.append(
            f"A later run into this folder did not finish. Its results are in {PARTIAL}/, and are "
            "not those shown here."
        )
    return caveats


def check_not_only_partial(folder: Path) -> None:
    if has_partial_folder(folder) and not summary_in(folder):
        raise BadInputError(
            f"{folder}: its run did not finish; name {folder / PARTIAL} for the partial results"
        )


def without_place_of_partial_results(said: str) -> str:
    """For the message of a run in a temporary folder, whose partial results go with it."""
    return said.partition("\nPartial results, ")[0]


def _ends_a_line(table: Path) -> bool:
    with table.open("rb") as file:
        file.seek(max(0, table.stat().st_size - 1))
        return file.read() == b"\n"
