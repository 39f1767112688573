"""batchloop-lab forecast: when the jobs that wait on a live machine will start."""

import argparse
import os
import sys
from pathlib import Path

from batchloop.errors import BadInputError
from batchloop.lab.flags import above_zero
from batchloop.quantities import parse_share

# The command gives each flag that it does not know to `batchloop run`, as `flags.others`.
TAKES_OTHER_FLAGS = True


def _share(text: str) -> float:
    try:
        share = parse_share(text)
    except BadInputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if not 0 < share < 1:
        raise argparse.ArgumentTypeError(f"expected a share between 0 and 100%, found {text!r}")
    return share


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.epilog = (
        "Any other flag goes to `batchloop run`, such as --platform or --scheduler. "
        "The default of --policy is slurm-model."
    )
    add = parser.add_argument
    add(
        "--snapshot",
        action="append",
        required=True,
        metavar="FILE",
        help="read the machine's state from this file, as `batchloop run` does; once for each file",
    )
    add("--snapshot-at", metavar="DATE", help="take the snapshot to be of this moment")
    add(
        "--history",
        "--workload",
        required=True,
        metavar="LOG",
        help="draw run times and further submissions from this log of the site",
    )
    add("--columns", metavar="NAMES", help="say what the columns of that log mean")
    add(
        "--job",
        action="append",
        metavar="OPTIONS",
        help="answer for a job that is submitted now with these options of sbatch, "
        "as in --job='-N 4 -t 2:00:00'",
    )
    add(
        "--draws",
        type=above_zero(int, 100_000),
        default=100,
        metavar="N",
        help="simulate this many futures; by default 100",
    )
    add(
        "--interval",
        type=_share,
        default=0.8,
        metavar="SHARE",
        help="give the interval that holds this share of them; by default 80%%",
    )
    add("--no-arrivals", action="store_true", help="assume that no further job is submitted")
    add("--seed", type=int, default=0, metavar="N", help="seed the draws with this number")
    add(
        "--workers",
        type=above_zero(int, 4096),
        metavar="N",
        help="run this many simulations at once; by default one for each usable core",
    )
    add("--out", type=Path, metavar="FILE", help="also write the forecast to this file, as JSON")


def run(flags: argparse.Namespace) -> None:
    from batchloop.lab.forecast import table
    from batchloop.lab.forecast.futures import Question, forecast
    from batchloop.lab.forecast.history import read_history

    def warn(text: str) -> None:
        print(f"batchloop-lab: warning: {text}", file=sys.stderr)

    def show_progress(done: int) -> None:
        if sys.stderr.isatty():
            line = f"{done} of {flags.draws} futures" if done < flags.draws else ""
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)

    if not 0 <= flags.seed < 2**63:
        raise BadInputError(f"--seed: expected a whole number from 0, found {flags.seed}")
    if len(flags.job or ()) > 1:
        raise BadInputError("--job: expected one job; make a forecast for each")
    if flags.out:
        table.check_writable(flags.out)
    question = Question(
        snapshot=flags.snapshot,
        at=flags.snapshot_at,
        new_job=flags.job[0] if flags.job else None,
        run_flags=flags.others,
        draws=flags.draws,
        interval=flags.interval,
        arrivals=not flags.no_arrivals,
        seed=flags.seed,
        workers=flags.workers or len(os.sched_getaffinity(0)),
    )
    history = read_history(flags.history, flags.columns, warn)
    answer = forecast(question, history, warn, show_progress)
    print(table.as_text(answer, question))
    if flags.out:
        table.write(answer, question, flags.out)
