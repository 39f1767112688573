"""batchloop-lab repeat."""

import argparse
from pathlib import Path

from batchloop.errors import BatchloopError
from batchloop.lab.sweep.recipe import carry_out
from batchloop.lab.sweep.store import load_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_folder", type=Path, metavar="SWEEP/runs/KEY", help="as runs.csv names it")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")


def run(flags: argparse.Namespace) -> None:
    recipe, blobs, record = load_run(flags.run_folder)
    outcome = carry_out(recipe, blobs)
    if not outcome.results:
        raise BatchloopError(outcome.error)
    outcome.results.save(flags.out)
    now, before = outcome.results.summary, record["summary"] or {}
    if changed := [name for name, value in before.items() if now.get(name) != value]:
        raise BatchloopError(
            f"the results are in {flags.out}, but differ from the sweep's in {', '.join(changed)}; "
            f"it ran version {record['version']}, and this is {outcome.version}"
        )
    print(f"The results are in {flags.out}" + (", and agree with the sweep." if before else "."))
