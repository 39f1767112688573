"""Puts a report together."""

import os
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib

from batchloop.errors import BadInputError
from batchloop.lab.completeness import caveats_of
from batchloop.lab.page import Page
from batchloop.lab.page_files import figure_folder, files_of_report, is_our_page, pictures_in
from batchloop.lab.report import (
    comparison,
    curves,
    energy,
    gantt,
    overview,
    run_tables,
    timeline,
    trust,
    wait_section,
)
from batchloop.lab.report.run_folder import RunResults, read_run
from batchloop.lab.report.sweep_folder import read_sweep
from batchloop.lab.report.sweep_page import add_sweep
from batchloop.lab.report.units import span
from batchloop.lab.sweep.table_files import LISTING, study_in
from batchloop.outputs import Outputs, check_folder
from batchloop.result_folder import entry_of, summary_in

_MOST_DETAILED_RUNS = 10
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def check_writable(out: Path, figures: str = "svg", inputs: Sequence[Path] = ()) -> None:
    """The names of the figures are known only once they are drawn, so it checks the likely ones."""
    folder = figure_folder(out)
    likely = list(folder.glob(f"[0-9][0-9]-*.{figures}"))
    if is_our_page(out, "report"):
        likely = [folder / f"{stem}.{figures}" for stem in pictures_in(out)]
    Outputs(lambda: files_of_report(out), inputs).check([out, *likely])
    check_folder(folder)


def write_report(
    paths: Sequence[Path], out: Path, figures: str = "svg", window: gantt.Window | None = None
) -> Path:
    """Returns the folder of the figures."""
    check_writable(out, figures, paths)
    named = dict(zip(_names_of(paths), paths, strict=True))
    sweeps = {name: path for name, path in named.items() if _is_sweep(path)}
    page = _page_of(named, sweeps, figures, window)
    Outputs(lambda: files_of_report(out), paths).write(page.files(out))
    return figure_folder(out)


def write_sweep_report(folder: Path, out: Path) -> None:
    """Of the sweep there, even if the folder holds a run too."""
    named = {_names_of([folder])[0]: folder}
    Outputs(lambda: files_of_report(out)).write(_page_of(named, named, "svg", None).files(out))


def _is_sweep(path: Path) -> bool:
    if (path / LISTING).exists() and (path / "table.csv").exists() and not summary_in(path):
        return True
    return (path / "table.csv").exists() and not (path / "jobs.csv").exists()


def _page_of(
    named: Mapping[str, Path],
    sweeps: Mapping[str, Path],
    figures: str,
    window: gantt.Window | None,
) -> Page:
    runs = [read_run(path, name) for name, path in named.items() if name not in sweeps]
    title = ", ".join(named) if len(named) < 4 else f"{len(named)} results"
    if len(named) == len(sweeps) == 1:
        title = study_in(*sweeps.values()).get("title") or title
    page = Page(title, "report", vector=True, export=figures)
    for name, path in named.items():
        for caveat in () if name in sweeps else caveats_of(path):
            page.warning(f"{name}: {caveat}" if len(named) > 1 else caveat)
            print(f"batchloop-lab: warning: {path}: {caveat}", file=sys.stderr)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The page's figures have text, for which the browser finds a font.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for name, path in sweeps.items():
            add_sweep(page, read_sweep(path), f"{name}: " if len(named) > 1 else "")
        if runs:
            _add_runs(page, runs, window)
    run_tables.add_inputs(page, runs)
    _add_sources(page, named, sweeps)
    return page


def _add_sources(page: Page, named: Mapping[str, Path], sweeps: Mapping[str, Path]) -> None:
    """A page outlives its results, so it says which ones it shows."""
    rows = []
    for name, path in named.items():
        table = path / ("table.csv" if name in sweeps else "jobs.csv") if path.is_dir() else path
        written = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(table.stat().st_mtime))
        shown = f"{name}/{table.name}" if path.is_dir() else name
        rows.append([shown, written, *entry_of(table.read_bytes()).values()])
    page.heading("Drawn from")
    page.text("If one of these files is newer now, this page shows earlier results.")
    page.table(rows, ["File", "Written", "Bytes", "CRC-32"])


def _names_of(paths: Sequence[Path]) -> list[str]:
    """As short as tells them apart."""
    whole = [path.absolute() if path.name not in ("", "..") else path.resolve() for path in paths]
    if len({path.name for path in whole}) == len(whole):
        return [path.name for path in whole]
    if len(set(whole)) < len(whole):
        raise BadInputError("expected each folder once")
    return [str(path.relative_to(os.path.commonpath(whole))) for path in whole]


def _add_runs(page: Page, runs: Sequence[RunResults], window: gantt.Window | None) -> None:
    overview.add_overview(page, runs)
    page.heading("The figures")
    comparison.add_summaries(page, runs)
    drawn = [run for run in runs if len(run.periods)][:_MOST_DETAILED_RUNS]
    if len(runs) > 1:
        page.figure("Comparison", "", comparison.bars_of_runs(runs))
    if not drawn:
        if len(runs) > 1:
            page.text("No job has run.", lead=True)
        return
    if len(drawn) < len(runs):
        page.text(f"What follows is of the first {len(drawn)} in which a job has run.")
    timeline.add_timeline(page, drawn, window[0] if window else 0)
    if len(runs) == 1:
        _add_schedule(page, drawn[0], "", window)
    caption = "Each of 400 steps is the exact mean over its time."
    if curves.common_window(drawn):
        caption += " The time outside the window of measurement is gray."
    page.figure("Utilization and queue", caption, curves.load(drawn))
    if figure := curves.resource_load(drawn):
        caption = (
            "On whole nodes, a job uses what it has asked for; all cores if it has named none."
        )
        page.figure("Cores, memory and GPUs", caption, figure)
    if figure := curves.distributions(drawn):
        page.figure("Wait and slowdown", "The further left a curve rises, the better.", figure)
        run_tables.add_percentiles(page, drawn)
    for run in drawn:
        prefix = f"{run.name}: " if len(runs) > 1 else ""
        if len(runs) > 1:
            _add_schedule(page, run, prefix, window)
        _add_details(page, run, prefix)


def _add_schedule(page: Page, run: RunResults, prefix: str, window: gantt.Window | None) -> None:
    windows = {"Gantt chart": (0.0, run.end)}
    if window and window[0] >= run.end:
        raise BadInputError(f"--from: {run.name} ends {span(run.end)} after its first submission")
    if window:
        windows["Close-up"] = (window[0], min(window[1], run.end))
    elif gantt.needs_close_up(run):
        windows["Close-up"] = gantt.eventful_window(run)
    for title, shown in windows.items():
        figure, caption = gantt.gantt(run, shown)
        hint = " --from and --to choose another time." if title == "Close-up" else ""
        page.figure(prefix + title, caption + hint, figure)
    if resized := int((run.jobs["resizes"] > 0).sum()):
        caption = f"The largest of the jobs that were resized: {resized:,} in all."
        page.figure(prefix + "Resizes", caption, gantt.sizes(run))


def _add_details(page: Page, run: RunResults, prefix: str) -> None:
    wait_section.add_waits(page, run, prefix)
    run_tables.add_longest_waits(page, run, prefix)
    run_tables.add_groups(page, run, prefix)
    run_tables.add_users(page, run, prefix)
    energy.add_grid(page, run, prefix)
    if figure := curves.usage(run):
        caption = "Means of the samples."
        if run.usage is None:
            caption = (
                "Each job's total is spread evenly over its run. With --sample-every, batchloop "
                "run records the load of links and of the file system, and the whole power."
            )
        page.figure(prefix + "Network, file system and power", caption, figure)
    trust.add_trust(page, run, prefix)
