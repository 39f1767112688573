"""batchloop-lab dynamics."""

import argparse
import json
from pathlib import Path

from batchloop.errors import BadInputError
from batchloop.lab.dynamics.analysis import analyse
from batchloop.lab.dynamics.figures import page_of
from batchloop.lab.dynamics.record import read_record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "record",
        type=Path,
        help="a results folder, or a table with rank, step, compute_start and compute_stop",
    )
    add(
        "--out",
        type=Path,
        default=Path("dynamics.html"),
        metavar="FILE",
        help="the page; the numbers go beside it, as .json",
    )
    add("--job", metavar="ID", help="if the record has several")
    add("--ranks-per-socket", type=int, metavar="N", help="if the record names no sockets")
    add("--json", action="store_true", help="print the numbers too")


def run(flags: argparse.Namespace) -> None:
    if flags.out.suffix.lower() not in (".html", ".htm"):
        flags.out /= "dynamics.html"
    if flags.ranks_per_socket is not None and not 0 < flags.ranks_per_socket <= 10**6:
        raise BadInputError("--ranks-per-socket: expected 1 to 1,000,000")
    record = read_record(flags.record, flags.job, flags.ranks_per_socket)
    analysis = analyse(record)
    page_of(record, analysis).save(flags.out)
    numbers = json.dumps(analysis.numbers, indent=2, allow_nan=False)
    flags.out.with_suffix(".json").write_text(numbers + "\n")
    print(numbers if flags.json else f"{analysis.numbers['summary']}\nThe page is {flags.out}")
