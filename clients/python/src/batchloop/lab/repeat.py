"""batchloop-lab repeat."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError, BatchloopError
from batchloop.lab.sweep.recipe import carry_out
from batchloop.lab.sweep.store import load_run
from batchloop.outputs import Outputs
from batchloop.result_folder import files_of_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "run_folder",
        type=Path,
        metavar="SWEEP/runs/KEY",
        help="the run's folder in a sweep; the column run of runs.csv has its KEY",
    )
    add(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="write the result files to this folder",
    )


def run(flags: argparse.Namespace) -> None:
    recipe, blobs, record = load_run(flags.run_folder)
    before = record["summary"] or {}
    if flags.out.resolve().parent == flags.run_folder.resolve().parent:
        raise BadInputError(
            f"{flags.out}: the sweep's own runs stay as it stored them; write elsewhere"
        )
    names = [*recipe.result_names, *before.get("files", ())]
    Outputs(lambda: files_of_run(flags.out)).check(flags.out / name for name in names)
    outcome = carry_out(recipe, blobs)
    if not outcome.results:
        raise BatchloopError(outcome.error)
    out = outcome.results.save(flags.out)
    same_build = outcome.version == record["version"]
    if differences := _differences(before, outcome.results.summary, same_build):
        cause = (
            f"Both ran version {outcome.version}, so the run depends on more than its inputs."
            if same_build
            else f"It ran version {record['version']}, and this is {outcome.version}, whose model "
            "may have been corrected."
        )
        raise BatchloopError(
            f"the results are in {out}, but differ from the sweep's in {', '.join(differences)}\n"
            + "".join(f"  {name}: {how}\n" for name, how in differences.items())
            + f"The sweep's figures stay as it stored them. {cause}"
        )
    print(f"The results are in {out}" + (", and agree with the sweep." if before else "."))


def _differences(
    before: Mapping[str, Any], now: Mapping[str, Any], same_build: bool
) -> dict[str, str]:
    """Another build may add keys and columns, which change no result."""
    differences = {
        name: f"{value} in the sweep, {now.get(name, 'absent')} now"
        for name, value in before.items()
        if name not in ("format_version", "files", "crc32") and now.get(name) != value
    }
    for name, entry in before.get("files", {}).items():
        if same_build and now.get("files", {}).get(name) != entry:
            differences[name] = "its content"
    return differences
