"""The page of a tuning."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

import matplotlib

from batchloop.lab.page import Page
from batchloop.lab.report.units import Unit, units_of
from batchloop.lab.site.slurm_settings import is_meant_for_slurm
from batchloop.lab.sweep.paired import Difference
from batchloop.lab.sweep.schedulers import kind_of
from batchloop.lab.sweep.variants import value_of
from batchloop.lab.tune import figures, findings
from batchloop.lab.tune.goals import COUNTS, by_window, in_words, metric_of, shared_units
from batchloop.lab.tune.measuring import Measured
from batchloop.lab.tune.procedure import WHOLE_RUNS, Case, Result
from batchloop.lab.tune.search import RULE, pareto_front
from batchloop.lab.tune.study import TODAY, TUNED, Study

_MOST_ROWS = 20
FIGURES = _CHANGES, _WINDOWS, _SEARCH = "Changes from today", "Window by window", "The search"


# Otherwise a name with two dollar signs would be read as a formula.
@matplotlib.rc_context({"text.parse_math": False})
def page_of(result: Result) -> Page:
    page = Page(result.study.title, "tune", export="svg")
    page.text(findings.headline(result), lead=True)
    if machines := " ".join(findings.on_machines(result)):
        page.text(machines, lead=True)
    if whole := " ".join(findings.on_whole_log(result)):
        page.text(whole, lead=bool(machines))
    for text in (*findings.on_failures(result), *findings.on_crowding(result)):
        page.warning(text)
    page.bullets(
        [
            findings.what_was_run(result),
            *findings.objections(result)[1:],
            *findings.on_slurm(result),
            *findings.on_load(result),
        ]
    )
    _add_cases(page, result)
    page.heading("What these windows can show")
    page.bullets(findings.caveats(result))
    _add_held_out(page, result)
    _add_winner(page, result)
    _add_slurm(page, result)
    _add_search(page, result)
    if result.study.source:
        page.heading("The data")
        page.text(result.study.source)
    return page


def _add_cases(page: Page, result: Result) -> None:
    """A table for each aim."""
    unit = (
        "Cores" if str(result.study.today.scenario.get("allocate")).lower() == "cores" else "Nodes"
    )
    for at, aim in enumerate(result.study.goals.aims):
        rows = []
        shared = _unit_for(
            aim.figure,
            [case.held_out for case in result.cases.values()],
            [case.whole for case in result.cases.values()],
        )
        for case in result.cases.values():
            assert case.whole_judgement
            found, whole = case.judgement.differences[at], case.whole_judgement.differences[at]
            cells = [_with_change(aim.figure, each, case, shared) for each in (found, whole)]
            if case.name == TODAY or not found:
                rows.append([case.name, _size(case), cells[0], "", "", cells[1]])
            else:
                verdict = findings.verdict_of(case.judgement, at)
                rows.append(
                    [
                        case.name,
                        _size(case),
                        cells[0],
                        findings.interval(aim.figure, found, shared),
                        verdict,
                        cells[1],
                    ]
                )
        header = [unit, "Held out", "Change, 95% interval", "Verdict", "Whole log"]
        page.table(_unbroken(rows), [metric_of(aim.figure).title, *header])
    page.text(
        f"The whole log's figure is the mean of {WHOLE_RUNS} runs. It includes the searched jobs, "
        "which flatters a tuned setting."
        + " A job's slowdown is its time from submission to end, over the time of its work."
        * any("slowdown" in aim.figure for aim in result.study.goals.aims)
    )


def _unit_for(figure: str, *runs: Iterable[Measured | None]) -> Unit:
    """One for a whole table."""
    metric = metric_of(figure)
    values = [
        value
        for measured in itertools.chain(*runs)
        if measured
        for value in by_window(figure, measured.windows).values()
    ]
    return units_of({metric: values})[metric]


def _size(case: Case) -> str:
    summary = case.held_out.records[0]["summary"]
    return f"{summary['nodes']:,}" if summary else ""


def _unbroken(rows: list[list[str]]) -> list[list[str]]:
    """A number stays on one line with its unit. Only names and verdicts may wrap."""
    return [
        [name, *(c.replace(" ", "\N{NO-BREAK SPACE}") if re.search(r"\d", c) else c for c in cells)]
        for name, *cells in rows
    ]


def _with_change(figure: str, found: Difference | None, case: Case, unit: Unit) -> str:
    if not found:
        return "not measured"
    value = in_words(figure, found.mean, unit)
    return value if case.name == TODAY else f"{value} ({findings.change(figure, found, unit)})"


def _add_held_out(page: Page, result: Result) -> None:
    if len(result.cases) == 1 or not any(result.differences.values()):
        return
    moved = {
        key for (_, key), found in result.differences.items() if found and found.verdict != "same"
    }
    still = [findings.title_of(key) for key in result.shown_figures if key not in moved]
    if moved:
        page.figure(
            _CHANGES,
            "Means over the held-out windows, each paired with today's run of the same jobs, with "
            "95% intervals." + f" No case changes: {'; '.join(still)}." * bool(still),
            figures.differences(result, [key for key in result.shown_figures if key in moved]),
        )
    more = len(result.study.held_out.windows) > figures.MOST_WINDOWS
    page.figure(
        _WINDOWS,
        "Times count from the log's first submission."
        + f" These are the first {figures.MOST_WINDOWS} windows; windows.csv has all." * more,
        figures.window_by_window(result),
    )


def _add_winner(page: Page, result: Result) -> None:
    if TUNED not in result.cases:
        return
    study, tuned = result.study, result.cases[TUNED]
    page.heading(findings.lead_of_changes(result))
    page.bullets(findings.on_aims(result))
    page.code(findings.changes(result))
    page.heading("Constraints")
    page.text(
        "The winner's figure, with its limit in brackets. "
        "Every search also keeps a setting from starving or losing jobs."
    )
    assert tuned.whole_judgement
    columns = {
        "Searched windows": result.winner.checks,
        "Held-out windows": tuned.judgement.checks,
        "Whole log": tuned.whole_judgement.checks,
    }
    if result.under_slurm:
        columns["Held out, real Slurm"] = result.under_slurm[TUNED].judgement.checks
    units = shared_units(
        (check.constraint.figure, value)
        for checks in columns.values()
        for check in checks
        for value in (check.value, check.limit)
    )
    cells = {
        (check.constraint, column): (
            f"{in_words(figure, check.value, units[figure])} "
            f"({in_words(figure, check.limit, units[figure])}){', broken' * (not check.holds)}"
        )
        for column, checks in columns.items()
        for check in checks
        for figure in [check.constraint.figure]
    }
    counts = [each for each in study.goals.constraints if each.is_guard and each.figure in COUNTS]
    rows = [
        [constraint.text, *(cells.get((constraint, column), "") for column in columns)]
        for constraint in study.goals.constraints
        if constraint not in counts
    ]
    lost = [
        [
            check.constraint.figure
            for check in checks
            if check.constraint in counts and not check.holds
        ]
        for checks in columns.values()
    ]
    verdicts = [
        f"broken: {', '.join(names)}" if names else "kept" * bool(checks)
        for names, checks in zip(lost, columns.values(), strict=True)
    ]
    rows.append(["No more jobs rejected, killed or failed than today", *verdicts])
    page.table(_unbroken([row for row in rows if any(row[1:])]), ["", *columns])


def _add_slurm(page: Page, result: Result) -> None:
    if not result.under_slurm or result.under_slurm[TUNED].judgement.error:
        return
    page.heading("Under real Slurm")
    page.text("The same held-out windows and the same files, under slurmctld on a virtual clock.")
    sides = {"model": result.cases, "Slurm": result.under_slurm}
    cases = {f"{n.capitalize()}, {s}": sides[s][n] for n in (TODAY, TUNED) for s in sides}
    for figure in result.study.goals.stated_figures:
        values = [by_window(figure, case.held_out.windows) for case in cases.values()]
        unit = _unit_for(figure, [case.held_out for case in cases.values()])
        rows = [
            [name, *(in_words(figure, own[at], unit) if at in own else "" for own in values)]
            for at, name in enumerate(result.study.held_out.names[:_MOST_ROWS])
        ]
        page.table(rows, [metric_of(figure).title, *cases])


def _add_search(page: Page, result: Result) -> None:
    study, trials = result.study, result.trials[1:]
    broken = Counter(c.constraint.text for trial in trials for c in trial.checks if not c.holds)
    caption = (
        f"Means over the searched windows. {sum(t.is_allowed for t in trials)} of {len(trials)} "
        "trials keep all constraints"
        + "".join(f"; {count} break {text}" for text, count in broken.most_common())
        + f". {RULE} The best of many trials is partly luck, so its gain here is no forecast."
    )
    page.figure(_SEARCH, caption, figures.trials(result))
    winner = study.spelt(result.winner.setting)
    rows = [
        [name, str(parameter), _today(study, name), winner.get(name, "as today")]
        for name, parameter in study.space.items()
    ]
    page.table(rows, ["Parameter", "Searched", "Today", "Winner"])
    if len(aims := study.goals.aims) > 1:
        front = sorted(pareto_front(result.trials, aims), key=lambda trial: trial.aims)
        page.text(
            "The Pareto front: no other trial beats these in one aim without losing in another. "
            "trials.csv has their settings."
        )
        keys = [aim.figure for aim in aims]
        units = shared_units(pair for t in front for pair in zip(keys, t.aims, strict=True))
        rows = [
            [
                f"{trial.number or TODAY}{', the winner' * (trial is result.winner)}",
                *(in_words(k, value, units[k]) for k, value in zip(keys, trial.aims, strict=True)),
            ]
            for trial in front[:_MOST_ROWS]
        ]
        page.table(rows, ["Trial", *(metric_of(aim.figure).title for aim in aims)])


def _today(study: Study, name: str) -> object:
    if name in study.today.parameters:
        return study.today.parameters[name]
    is_in_conf = kind_of(study.today.policy).startswith("slurm") and is_meant_for_slurm(name)
    return (is_in_conf and value_of(study.today, study.blobs, name)) or "the default"
