"""batchloop-lab sweep. A worker imports this too, so what only the command needs comes late."""

import argparse
import shutil
import sys
import textwrap
from pathlib import Path

from batchloop.lab.flags import above_zero, duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    purpose = "a TOML file of workloads, machines, policies and seeds"
    parser.add_argument("study", type=Path, help=purpose)
    add_cluster_arguments(parser)


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="write the results into this folder; by default NAME-results for the study NAME.toml",
    )
    where = parser.add_mutually_exclusive_group().add_argument
    where(
        "--dask",
        metavar="ADDRESS",
        help="run on the cluster of the Dask scheduler at this address, and not on a local one",
    )
    where(
        "--workers",
        type=above_zero(int, 4096),
        metavar="N",
        help="start this many local workers; by default one for each usable core",
    )
    add("--timeout", type=duration, metavar="TIME", help="fail a run that takes longer than this")
    add(
        "--keep-results",
        action="store_true",
        help="keep all result files of each run, and not only its figures",
    )


def run(flags: argparse.Namespace) -> int:
    from batchloop.lab.report import pages
    from batchloop.lab.sweep import table_files
    from batchloop.lab.sweep.dispatch import open_cluster, sweep
    from batchloop.lab.sweep.study import read_study

    study = read_study(flags.study)
    out = flags.out or Path(f"{flags.study.stem}-results")
    table_files.check_writable(out)
    pages.check_writable(out / table_files.REPORT)
    with open_cluster(flags.dask, flags.workers) as client:
        runs = sweep(study, out, client, timeout=flags.timeout, keep_results=flags.keep_results)
    pages.write_sweep_report(out, out / table_files.REPORT)
    failed = runs[runs["status"] == "failed"]
    for error, count in failed["error"].value_counts().head(5).items():
        print(f"batchloop-lab: {count} failed: {error}", file=sys.stderr)
    print(f"{len(runs) - len(failed)} of {len(runs)} runs are done.")
    _print_findings(out)
    print(
        f"In {out}: report.html has the figures, differences.csv the differences, table.csv the "
        "means, and runs.csv each run."
    )
    return 1 if len(failed) else 0


def _print_findings(out: Path) -> None:
    from batchloop.lab.report import findings
    from batchloop.lab.report.changes import MINUS
    from batchloop.lab.report.sweep_folder import read_sweep
    from batchloop.lab.report.units import printable

    sweep = read_sweep(out)
    width = min(100, shutil.get_terminal_size().columns)
    paragraphs = (
        *findings.what_was_run(sweep),
        *(f"Warning: {caveat}" for caveat in findings.caveats(sweep)),
        *findings.what_was_found(sweep),
        findings.how_to_read(sweep),
    )
    print()
    for text in filter(None, paragraphs):
        text = printable(text)
        # Not every terminal has the typographic minus.
        print(textwrap.fill(text.replace(MINUS, "-"), width, break_on_hyphens=False), end="\n\n")
