"""Puts a report together."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib

from batchloop.errors import BadInputError
from batchloop.lab.page import Page
from batchloop.lab.report import comparison, curves, gantt
from batchloop.lab.report.run_folder import RunResults, read_run
from batchloop.lab.report.units import as_typed, number, span

_MOST_DETAILED_RUNS = 10
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def write_report(
    paths: Sequence[Path], out: Path, figures: str = "svg", window: gantt.Window | None = None
) -> Path:
    """Returns the folder of the figures."""
    named = dict(zip(_names_of(paths), paths, strict=True))
    sweeps = {
        name: path
        for name, path in named.items()
        if (path / "table.csv").exists() and not (path / "jobs.csv").exists()
    }
    runs = [read_run(path, name) for name, path in named.items() if name not in sweeps]
    title = ", ".join(named) if len(named) < 4 else f"{len(named)} results"
    page = Page(title, vector=True, export=figures)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The page's figures have text, for which the browser finds a font.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for name, path in sweeps.items():
            comparison.add_sweep(page, path, f"{name}: " if len(named) > 1 else "")
        if runs:
            _add_runs(page, runs, window)
    page.save(out)
    return page.save_figures(out.with_name(f"{out.stem}-figures"))


def _names_of(paths: Sequence[Path]) -> list[str]:
    """As short as tells them apart."""
    whole = [path.absolute() if path.name not in ("", "..") else path.resolve() for path in paths]
    if len({path.name for path in whole}) == len(whole):
        return [path.name for path in whole]
    if len(set(whole)) < len(whole):
        raise BadInputError("expected each folder once")
    return [str(path.relative_to(os.path.commonpath(whole))) for path in whole]


def _add_runs(page: Page, runs: Sequence[RunResults], window: gantt.Window | None) -> None:
    comparison.add_summaries(page, runs)
    drawn = [run for run in runs if len(run.periods)][:_MOST_DETAILED_RUNS]
    if len(runs) > 1:
        page.figure("Comparison", "", comparison.bars_of_runs(runs))
    if not drawn:
        page.text("No job has run.", lead=True)
        return
    if len(drawn) < len(runs):
        page.text(f"What follows is of the first {len(drawn)} in which a job has run.")
    if len(runs) == 1:
        _add_schedule(page, drawn[0], "", window)
    caption = "Each of 400 steps is the exact mean over its time."
    page.figure("Utilization and queue", caption, curves.load(drawn))
    caption = "The further left a curve rises, the better."
    page.figure("Wait and slowdown", caption, curves.distributions(drawn))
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
    if figure := curves.usage(run):
        caption = "Means of the samples."
        if run.usage is None:
            caption = (
                "Each job's total is spread evenly over its run. With --sample-every, batchloop "
                "run records the load of links and of the file system, and the whole power."
            )
        page.figure(prefix + "Network, file system and power", caption, figure)
    if figure := curves.recorded_waits(run):
        caption = "A job on the diagonal waits as long as it did on the real machine."
        page.figure(prefix + "Simulated and recorded waits", caption, figure)

    jobs = run.jobs if "user" in run.jobs else run.jobs.assign(user=None)
    if jobs["user"].notna().any():
        users = jobs.groupby("user").agg(
            jobs=("wait", "size"), held=("node_seconds", "sum"), wait=("wait", "mean")
        )
        page.heading(prefix + "The largest users")
        page.table(
            (
                (as_typed(user), number(count), number(held / 3600), span(wait))
                for user, count, held, wait in users.nlargest(10, "held").itertuples()
            ),
            ["User", "Jobs", "Node-hours", "Mean wait"],
        )
    longest = jobs.nlargest(10, "wait")[["job_id", "user", "submitted", "wait", "start", "end"]]
    page.heading(prefix + "The longest waits")
    page.table(
        (
            (as_typed(job), as_typed(user), span(submitted), span(wait), span(end - start))
            for job, user, submitted, wait, start, end in longest.itertuples(index=False)
        ),
        ["Job", "User", "Submitted after", "Wait", "Run time"],
    )
