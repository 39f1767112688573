"""The folder of a sweep. docs/sweeps.md describes it."""

import json
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.seal import is_sealed, sealed_json
from batchloop.lab.sweep.recipe import Blobs, Outcome, Recipe, digest_of
from batchloop.outputs import Outputs
from batchloop.result_folder import files_of_run, has_changed_summary, matches, summary_in

FORMAT_VERSION = 1
_RECORD = "run.json"
_RECORD_KEYS = ("version", "recipe", "error", "summary")


def save_inputs(out: Path, blobs: Blobs) -> None:
    """A file with a digest of ours for its name is ours, so a damaged one is written again."""
    files = {out / "inputs" / digest: content for digest, content in blobs.items()}
    Outputs(lambda: files).write(files)


def check_writable(folder: Path, recipe: Recipe, with_results: bool) -> None:
    names = [_RECORD, *(recipe.result_names if with_results else ())]
    _outputs(folder, with_results).check(folder / name for name in names)


def _outputs(folder: Path, with_results: bool) -> Outputs:
    """The folder's name is a digest of ours, so its record is ours even if it is damaged."""
    return Outputs(lambda: [folder / _RECORD, *(files_of_run(folder) if with_results else ())])


def record_of(recipe: Recipe, outcome: Outcome) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "version": outcome.version,
        "recipe": vars(recipe),
        "error": outcome.error,
        "summary": outcome.results and outcome.results.summary,
        **({} if outcome.examined is None else {"examined": outcome.examined}),
    }


def save_run(folder: Path, recipe: Recipe, outcome: Outcome) -> dict[str, Any]:
    record = record_of(recipe, outcome)
    results = outcome.results
    files = results.paths_in(folder) if results and "jobs.csv" in results.files else {}
    with_results = bool(files)
    files[folder / _RECORD] = sealed_json(folder / _RECORD, "run", record)
    _outputs(folder, with_results).write(files)
    return record


def finished_run(folder: Path, with_results: bool) -> dict[str, Any] | None:
    try:
        record = _read_record(folder)
    except (FileNotFoundError, NotADirectoryError, BadInputError):
        return None
    if not record["summary"] or (with_results and not _has_results(folder, record["summary"])):
        return None
    return record


def _has_results(folder: Path, summary: dict[str, Any]) -> bool:
    return (
        summary_in(folder) == summary
        and not has_changed_summary(folder)
        and (
            all(matches(folder / name, entry) for name, entry in summary["files"].items())
            if "files" in summary
            else (folder / "jobs.csv").exists()
        )
    )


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
        # A record of release 0.1.0 has just these keys, and no seal.
        if record.keys() != {"format_version", *_RECORD_KEYS} and not is_sealed(path, "run"):
            raise ValueError("it is damaged, or has changed since the sweep")
        Recipe(**record["recipe"])
        return {key: record[key] for key in (*_RECORD_KEYS, *record.keys() & {"examined"})}
    except (ValueError, TypeError, KeyError) as error:
        raise BadInputError(f"{path}: expected the record of a run: {error}") from None
