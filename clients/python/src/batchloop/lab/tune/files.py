"""Writes the tables and the report of a tuning. docs/tuning.md describes them."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from batchloop.lab.page_files import figure_folder, figure_stem
from batchloop.lab.seal import is_sealed, sealed_json
from batchloop.lab.sweep.table import as_csv
from batchloop.lab.tune import findings
from batchloop.lab.tune.judgement import disagreements
from batchloop.lab.tune.measuring import Measured
from batchloop.lab.tune.procedure import WHOLE_RUNS, Result
from batchloop.lab.tune.report import FIGURES, page_of
from batchloop.lab.tune.search import pareto_front
from batchloop.lab.tune.study import TUNED
from batchloop.outputs import Outputs, check_folder
from batchloop.result_folder import entry_of, matches

FORMAT_VERSION = 1
_LISTING, _REPORT = "tuning.json", "report.html"
_TABLES = ("trials.csv", "windows.csv", "differences.csv")
Row = dict[str, Any]


def check_writable(out: Path) -> None:
    figures = figure_folder(out / _REPORT)
    # Their numbers are known only at the end.
    likely = [
        path for title in FIGURES for path in figures.glob(f"0?{figure_stem(0, title)[2:]}.svg")
    ]
    paths = [out / name for name in (*_TABLES, _REPORT, _LISTING)]
    Outputs(lambda: _our_files(out)).check([*paths, *likely])
    for folder in (out / "inputs", out / "runs", figures):
        check_folder(folder)


def save(out: Path, result: Result) -> None:
    tables = (_trials(result), _windows(result), _differences(result))
    files = {out / name: _table([*rows]) for name, rows in zip(_TABLES, tables, strict=True)}
    files |= page_of(result).files(out / _REPORT)
    entries = {path.relative_to(out).as_posix(): entry_of(text) for path, text in files.items()}
    listing = {"format_version": FORMAT_VERSION, **_outcome(result), "files": entries}
    files[out / _LISTING] = sealed_json(out / _LISTING, "tune", listing)
    Outputs(lambda: _our_files(out)).write(files)


def _entries_in(out: Path) -> dict[str, Any]:
    if not is_sealed(out / _LISTING, "tune"):
        return {}
    entries = json.loads((out / _LISTING).read_bytes())["files"]
    return {n: e for n, e in entries.items() if not n.startswith("/") and ".." not in n.split("/")}


def _our_files(out: Path) -> Iterator[Path]:
    if entries := _entries_in(out):
        yield out / _LISTING
        yield from (out / name for name, entry in entries.items() if matches(out / name, entry))


def _table(rows: list[Row]) -> bytes:
    return as_csv([*dict.fromkeys(name for row in rows for name in row)], rows)


def _outcome(result: Result) -> Row:
    objections = findings.objections(result)
    agrees = None
    if (slurm := result.under_slurm.get(TUNED)) and not slurm.judgement.error:
        model = result.cases[TUNED].judgement
        agrees = not disagreements(result.study.goals, model, slurm.judgement)
    return {
        "recommended": not objections,
        "objections": objections,
        "winner": result.winner.number,
        "setting": result.study.spelt(result.winner.setting),
        "changes": findings.changes(result),
        "slurm_agrees": agrees,
        "seed": result.study.seed,
    }


def _trials(result: Result) -> Iterator[Row]:
    study = result.study
    front = {trial.number for trial in pareto_front(result.trials, study.goals.aims)}
    for trial in result.trials:
        setting = study.spelt(trial.setting)
        figures = {check.constraint.figure: check.value for check in trial.checks}
        aims = dict(zip((aim.figure for aim in study.goals.aims), trial.aims, strict=False))
        yield {
            "trial": trial.number,
            "status": "failed" if trial.error else "allowed" if trial.is_allowed else "excluded",
            "pareto": int(trial.number in front),
            "winner": int(trial is result.winner),
            **{f"policy_{name}": _cell(setting.get(name)) for name in study.space},
            **aims,
            **{
                f"constrained {name}": value
                for name, value in figures.items()
                if not math.isnan(value)
            },
            "broken": "; ".join(check.constraint.text for check in trial.checks if not check.holds),
            "error": trial.error,
            "runs": " ".join(trial.runs),
        }


def _cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool) else value


def _windows(result: Result) -> Iterator[Row]:
    def rows(case: str, policy: str, measured: Measured, spans: list[Any]) -> Iterator[Row]:
        for at, (window, start, end) in enumerate(spans):
            figures = measured.windows[at]
            shown = [n for n in figures if " of " not in n or n in result.shown_figures]
            yield {
                **{"case": case, "policy": policy, "window": window, "from": start, "to": end},
                **{"run": measured.runs[at], "error": measured.records[at]["error"]},
                **{name: figures[name] for name in shown},
            }

    policy = result.study.today.policy
    spans = [(at, *span) for at, span in enumerate(result.study.held_out.spans, 1)]
    for case in result.cases.values():
        yield from rows(case.name, policy, case.held_out, spans)
        if case.whole:
            yield from rows(case.name, policy, case.whole, [("whole log", None, None)] * WHOLE_RUNS)
    for case in result.under_slurm.values():
        yield from rows(case.name, "slurm", case.held_out, spans)


def _differences(result: Result) -> Iterator[Row]:
    for (case, figure), found in result.differences.items():
        yield {"case": case, "metric": figure, **(vars(found) if found else {})}
