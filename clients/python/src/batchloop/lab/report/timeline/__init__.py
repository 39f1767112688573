"""The timeline that a reader can zoom, point at and filter. The folder `browser` has its script."""

import importlib.util
import re
from collections.abc import Sequence
from pathlib import Path

from batchloop.errors import UnavailableError
from batchloop.lab.page import Page
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.timeline.contents import contents_of
from batchloop.lab.report.timeline.excerpt import Excerpt, excerpt_of
from batchloop.lab.report.timeline.packing import pack
from batchloop.lab.report.units import span

_BROWSER = Path(__file__).with_name("browser")
# Each comes after those that it imports.
_MODULES = ("data", "text", "clock", "picture", "colours", "card", "plots", "timeline", "main")


def add_timeline(page: Page, runs: Sequence[RunResults], start: float = 0) -> None:
    """Of a run that is too large for the page, it shows a stretch from `start` on."""
    page.heading("Timeline")
    data = []
    for run in runs:
        excerpt = excerpt_of(run, start, share_of_page=1 / len(runs))
        if remark := _what_is_left_out(run, excerpt):
            page.text(f"{run.name}: {remark}" if len(runs) > 1 else remark)
        if excerpt.end > excerpt.start:
            data.append(pack(*contents_of(run, excerpt)))
    if data:
        markup, style = (_text_of(_BROWSER / f"timeline.{kind}") for kind in ("html", "css"))
        page.interactive(markup, style, [*_bokeh_scripts(), _own_script()], data)


def _what_is_left_out(run: RunResults, excerpt: Excerpt) -> str:
    if excerpt.end <= excerpt.start:
        return "More jobs are there at once than a page can hold, so this run has no timeline."
    remarks = []
    if not excerpt.is_whole:
        remarks.append(
            f"The run is too large for one page, so its timeline goes from {span(excerpt.start)} "
            f"to {span(excerpt.end)} after the first submission. --from chooses another start."
        )
    if unfinished := run.summary.get("unfinished"):
        remarks.append(
            f"It leaves out the present state of jobs that have not ended: {unfinished:,}."
        )
    return " ".join(remarks)


def _own_script() -> str:
    """Modules within a page cannot import each other, so they become one script."""
    code = "\n".join(_text_of(_BROWSER / f"{name}.js") for name in _MODULES)
    return '"use strict";\n' + re.sub(r"(?m)^import [^;]*;\n|^export ", "", code)


def _bokeh_scripts() -> list[str]:
    """Each begins with Bokeh's licence. Its Python is not needed, so it is not imported."""
    package = importlib.util.find_spec("bokeh")
    if package is None or package.origin is None:
        raise UnavailableError("a report needs the Python package bokeh")
    folder = Path(package.origin).parent / "server/static/js"
    return [_text_of(folder / f"{name}.min.js") for name in ("bokeh", "bokeh-api")]


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8")
