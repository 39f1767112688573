"""batchloop-lab perfetto."""

import argparse
import sys
from pathlib import Path

from batchloop.errors import BadInputError
from batchloop.lab.completeness import caveats_of, check_not_only_partial
from batchloop.lab.perfetto.trace_file import SEAL_KIND, TraceFile
from batchloop.lab.perfetto.tracks import GROUPINGS, add_run
from batchloop.lab.report.run_folder import read_run
from batchloop.lab.seal import is_sealed, sealed
from batchloop.outputs import Outputs

_USUAL_NAME = "run.pftrace"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="the folder of a run, or a jobs.csv file")
    add(
        "--out",
        type=Path,
        default=Path(_USUAL_NAME),
        metavar="FILE",
        help="write the trace to this file, or into this folder; by default %(default)s",
    )
    add(
        "--by",
        type=str.lower,
        choices=GROUPINGS,
        default=GROUPINGS[0],
        help="give the jobs a track for each of these; by default %(default)s",
    )


def _check_is_run(folder: Path) -> None:
    check_not_only_partial(folder)
    if folder.is_file() or (folder / "jobs.csv").exists():
        return
    if (folder / "table.csv").exists():
        raise BadInputError(
            f"{folder}: this is a sweep, and a trace shows one run. Sweep with --keep-results, and "
            "give a folder that the column `run` of runs.csv names"
        )
    raise BadInputError(f"{folder}: expected the folder of a run, or a jobs.csv file")


def run(flags: argparse.Namespace) -> None:
    out = flags.out / _USUAL_NAME if flags.out.is_dir() else flags.out
    outputs = Outputs(lambda: [out] if is_sealed(out, SEAL_KIND) else [], [flags.folder])
    outputs.check([out])
    _check_is_run(flags.folder)
    results = read_run(flags.folder, flags.folder.resolve().name)
    trace = TraceFile()
    for caveat in (*caveats_of(flags.folder), *add_run(trace, results, flags.by)):
        print(f"batchloop-lab: warning: {flags.folder}: {caveat}", file=sys.stderr)
    outputs.write({out: sealed(out, trace.finish())})
    print(f"The trace is {out}. Open it at https://ui.perfetto.dev")
