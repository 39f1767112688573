"""batchloop-lab report."""

import argparse
from pathlib import Path

from batchloop.errors import BadInputError
from batchloop.lab.flags import duration
from batchloop.lab.page_files import FIGURE_FORMATS
from batchloop.lab.report.pages import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folders",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="what to draw: the folders of runs or sweeps, or jobs.csv files",
    )
    add(
        "--out",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="write the page to this file, or into this folder; by default %(default)s",
    )
    add(
        "--figures",
        type=str.lower,
        choices=FIGURE_FORMATS,
        default="svg",
        help="write the figures to NAME-figures in this format; by default %(default)s",
    )
    for flag, name in (("--from", "start"), ("--to", "end")):
        purpose = f"{name} the Gantt chart's close-up this long after the first submission"
        add(flag, dest=name, type=duration, metavar="TIME", help=purpose)


def run(flags: argparse.Namespace) -> None:
    if flags.out.suffix.lower() not in (".html", ".htm"):
        flags.out /= "report.html"
    window = None
    if flags.start is not None or flags.end is not None:
        window = (flags.start or 0, float("inf") if flags.end is None else flags.end)
        if window[0] >= window[1]:
            raise BadInputError("expected --from before --to")
    figures = write_report(flags.folders, flags.out, flags.figures, window)
    where = f", and its figures are in {figures}" if figures.exists() else ""
    print(f"The page is {flags.out}{where}")
