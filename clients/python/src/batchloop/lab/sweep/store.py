"""The folder of a sweep. docs/sweeps.md describes it."""

import json
import os
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.sweep.recipe import Blobs, Outcome, Recipe, digest_of

FORMAT_VERSION = 1
_RECORD = "run.json"


def write_whole(path: Path, content: bytes) -> None:
    """An interruption leaves the file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)


def save_inputs(out: Path, blobs: Blobs) -> None:
    for digest, content in blobs.items():
        path = out / "inputs" / digest
        if not path.exists() or path.read_bytes() != content:
            write_whole(path, content)


def save_run(folder: Path, recipe: Recipe, outcome: Outcome) -> dict[str, Any]:
    files = outcome.results.files if outcome.results else {}
    record = {
        "format_version": FORMAT_VERSION,
        "version": outcome.version,
        "recipe": vars(recipe),
        "error": outcome.error,
        "summary": outcome.results and outcome.results.summary,
    }
    if "jobs.csv" in files:
        # jobs.csv marks the results as kept, so it comes last.
        for name in sorted(files, key="jobs.csv".__eq__):
            write_whole(folder / Path(name).name, files[name])
    write_whole(folder / _RECORD, json.dumps(record, indent=2).encode())
    return record


def finished_run(folder: Path, with_results: bool) -> dict[str, Any] | None:
    try:
        record = _read_record(folder)
    except (FileNotFoundError, BadInputError):
        return None
    whole = not with_results or (folder / "jobs.csv").exists()
    return record if whole and record["summary"] else None


def load_run(folder: Path) -> tuple[Recipe, Blobs, dict[str, Any]]:
    record = _read_record(folder)
    recipe = Recipe(**record["recipe"])
    inputs = folder.resolve().parent.parent / "inputs"
    blobs = {digest: (inputs / Path(digest).name).read_bytes() for digest in recipe.digests}
    for digest, content in blobs.items():
        if digest_of(content) != digest:
            raise BadInputError(f"{inputs / digest}: it has changed since the sweep")
    return recipe, blobs, record


def _read_record(folder: Path) -> dict[str, Any]:
    path = folder / _RECORD
    try:
        record = dict(json.loads(path.read_bytes()))
        if record["format_version"] > FORMAT_VERSION:
            raise ValueError(f"its format {record['format_version']} is of a later release")
        Recipe(**record["recipe"])
        return {key: record[key] for key in ("version", "recipe", "error", "summary")}
    except (ValueError, TypeError, KeyError) as error:
        raise BadInputError(f"{path}: expected the record of a run: {error}") from None
