"""What a tuning has found, in the words that the terminal and the report share."""

import shlex
import statistics
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from batchloop.lab.report.changes import MINUS, rounded
from batchloop.lab.report.units import Unit, all_listed, printable, span
from batchloop.lab.sweep.paired import Difference
from batchloop.lab.sweep.recipe import with_parameters
from batchloop.lab.sweep.variants import line_changes
from batchloop.lab.tune.goals import (
    COUNTS,
    RELAXED_BY,
    Check,
    Constraint,
    by_window,
    in_one_unit,
    in_words,
    metric_of,
    shared_units,
)
from batchloop.lab.tune.judgement import MODEL_TOLERANCE, Judgement, disagreements
from batchloop.lab.tune.procedure import WHOLE_RUNS, Case, Result
from batchloop.lab.tune.search import excluded_gains
from batchloop.lab.tune.study import TODAY, TUNED

_VERDICTS = {"same": "no difference", "no interval": "too few differences for an interval"}


def title_of(figure: str) -> str:
    """For the middle of a sentence."""
    title = metric_of(figure).title
    return title if title[:2].isupper() else title[0].lower() + title[1:]


def percent(share: float) -> str:
    size = round(abs(100 * share), 2)
    return f"{_sign(share) * bool(size)}{rounded(size, 2)}%"


def _sign(value: float) -> str:
    return MINUS if value < 0 else "+" * (value > 0)


def change(figure: str, found: Difference, unit: Unit | None = None) -> str:
    """As a share of today's figure where that has one."""
    if found.relative is None or metric_of(figure).kind == "share":
        return _signed(figure, found.difference, unit)
    return percent(found.relative)


def change_with_interval(figure: str, found: Difference, unit: Unit) -> str:
    low, high = found.relative_low, found.relative_high
    if low is None or high is None or metric_of(figure).kind == "share":
        ends = interval(figure, found, unit)
    else:
        ends = f"{percent(low)} to {percent(high)}"
    return change(figure, found, unit) + (ends and f" ({ends})")


def interval(figure: str, found: Difference, unit: Unit | None = None) -> str:
    if found.low is None or found.high is None:
        return ""
    return f"{_signed(figure, found.low, unit)} to {_signed(figure, found.high, unit)}"


def _unit_of_changes(figure: str, differences: Iterable[Difference | None]) -> Unit:
    sizes = [(figure, found.difference) for found in differences if found]
    return shared_units(sizes or [(figure, 0)])[figure]


def _signed(figure: str, value: float, unit: Unit | None = None) -> str:
    words = in_words(figure, abs(value), unit).replace("%", " points")
    return _sign(value) * (words.partition(" ")[0] != "0") + words


def verdict_of(judgement: Judgement, aim: int) -> str:
    verdict = judgement.verdicts[aim]
    return _VERDICTS.get(verdict, verdict) + ", and breaks a constraint" * bool(judgement.broken)


def breach(check: Check) -> str:
    figure = check.constraint.figure
    value, limit = in_one_unit(figure, check.value, check.limit)
    return (
        f"the limit on {title_of(figure)}: {value}, against "
        f"{'at most' if check.constraint.at_most else 'at least'} {limit}"
    )


def objections(result: Result) -> list[str]:
    """Why today's setting should stay. Empty if the winner is to be recommended."""
    if TUNED not in result.cases:
        excluded = [*_on_excluded(result)]
        if result.winner.is_allowed:
            count = len(result.trials) - 1
            return [f"None of the {count} trials beats it within the constraints.", *excluded]
        broken = "; ".join(breach(check) for check in result.winner.checks if not check.holds)
        return [f"No trial keeps all constraints. Today's setting breaks {broken}.", *excluded]
    tuned = result.cases[TUNED]
    found = [*_on_held_out(tuned.judgement), *_on_whole_log(result, tuned)]
    if slurm := result.under_slurm.get(TUNED):
        if slurm.judgement.error:
            found.append("Real Slurm could not confirm the winner.")
        elif not found and [*_on_held_out(slurm.judgement)]:
            found.append("Under real Slurm the winner does not pass on the held-out windows.")
    return found


def _on_excluded(result: Result) -> Iterator[str]:
    """What stood in the way of a winner."""
    today, *trials = result.trials
    done = [trial for trial in trials if not trial.error]
    if done and all(trial.aims == today.aims for trial in done):
        yield "Each has exactly today's aims: on these windows, the parameters do not affect them."
    better = excluded_gains(result.trials, result.study.goals.aims)
    broken: dict[Constraint, list[Check]] = {}
    for check in (check for trial in better for check in trial.checks if not check.holds):
        broken.setdefault(check.constraint, []).append(check)
    if better:
        yield f"Trials that are better in the aims, but excluded: {len(better)}."
    for constraint, checks in sorted(broken.items(), key=lambda entry: -len(entry[1])):
        nearest = min(checks, key=lambda check: check.excess)
        value, limit = in_one_unit(constraint.figure, nearest.value, nearest.limit)
        yield (
            f"The {'built-in ' * constraint.is_guard}constraint {constraint.text} excludes "
            f"{len(checks)} of them. The nearest has {value}, against a limit of {limit}."
            + (_how_to_relax(constraint.figure) if constraint.is_guard else "")
        )


def _how_to_relax(guarded: str) -> str:
    kindred = f", or on {RELAXED_BY[guarded]}" if guarded in RELAXED_BY else ""
    example = "today + 10" if guarded in COUNTS else "today + 12h"
    return (
        f" To relax it, give the study its own limit on that figure{kindred}, as in "
        f'constraints = ["{guarded} <= {example}"].'
    )


def _on_held_out(judgement: Judgement) -> Iterator[str]:
    where = "On jobs that the search has not seen,"
    if judgement.error:
        yield f"{where} a run has failed: {judgement.error}"
        return
    if judgement.lacking:
        yield f"{where} {judgement.lacking}."
        return
    if not judgement.has_gain:
        if "worse" in judgement.verdicts:
            yield f"{where} its best setting is worse than today in an aim."
        elif "within the noise" in judgement.verdicts:
            yield f"{where} its best setting differs from today only within the noise."
        elif "no interval" in judgement.verdicts:
            yield f"{where} the differences give no interval, so a gain cannot be told from noise."
        else:
            yield f"{where} its best setting gains nothing."
    for check in judgement.broken:
        yield f"{where} the winner breaks {breach(check)}."
    for constraint in judgement.unchecked:
        yield f"{where} no job gives the figure to check {constraint.text}."


def _on_whole_log(result: Result, tuned: Case) -> Iterator[str]:
    """It has the searched jobs, so it can speak only against the winner.

    Windows end, and then a job that has been passed over gets its turn. Here it may not.
    """
    where, whole = "On the whole log,", tuned.whole_judgement
    assert whole
    if whole.error:
        yield f"{where} a run has failed: {whole.error}"
    for check in whole.broken:
        if not check.is_as_good_as_today:
            yield f"{where} the winner breaks {breach(check)}."
    gains = [
        aim.gain(found.baseline, found.mean)
        for aim, found in zip(result.study.goals.aims, whole.differences, strict=True)
        if found
    ]
    if gains and max(gains) <= 0 and min(gains) < 0 and not tuned.judgement.mended:
        yield f"{where} the winner is worse than today in the aims."


def headline(result: Result) -> str:
    if reasons := objections(result):
        return f"Keep today's setting. {reasons[0]}"
    mended = ", ".join(each.text for each in result.cases[TUNED].judgement.mended)
    gain = f"keeps {mended}, which today's breaks" if mended else "is better beyond the noise"
    return f"Change the setting. On jobs that the search has not seen, its best setting {gain}."


def on_aims(result: Result) -> Iterator[str]:
    if TUNED not in result.cases:
        return
    judgement = result.cases[TUNED].judgement
    for at, aim in enumerate(result.study.goals.aims):
        figure, found = aim.figure, judgement.differences[at]
        values = [trial.aims[at] for trial in (result.trials[0], result.winner)]
        values += [found.baseline, found.mean] if found else []
        unit = shared_units((figure, value) for value in values)[figure]
        words = [in_words(figure, value, unit) for value in values]
        searched, held_out = words[:2], words[2:]
        text = f"{metric_of(figure).title}, today and tuned: {' and '.join(searched)} in the search"
        if found:
            ends = interval(figure, found, unit)
            text += (
                f"; {' and '.join(held_out)} held out"
                f" ({change(figure, found, unit)}{ends and f', 95% interval {ends}'}): "
                + verdict_of(judgement, at)
            )
        yield text + "."


def on_machines(result: Result) -> Iterator[str]:
    """By the first aim."""
    figure = result.study.goals.aims[0].figure
    machines = [result.cases[name] for name in result.study.machines]
    if not machines:
        return
    unit = _unit_of_changes(figure, (case.judgement.differences[0] for case in machines))
    by_verdict: dict[str, list[str]] = {}
    for case in machines:
        if found := case.judgement.differences[0]:
            told = f"{change(figure, found, unit)} with {case.name}"
            by_verdict.setdefault(verdict_of(case.judgement, 0), []).append(told)
    helps = [
        case.name for case in machines if case.judgement.has_gain and not case.judgement.broken
    ]
    if helps:
        yield f"A change of the machine helps: {all_listed(helps)}."
    elif {case.judgement.verdicts[0] for case in machines} <= {"better", "worse", "same"}:
        yield "No change of the machine helps within the constraints."
    else:
        yield "The held-out windows cannot settle whether a change of the machine helps."
    for verdict, alike in by_verdict.items():
        yield f"The {title_of(figure)} changes by {all_listed(alike)}: {verdict}."


def on_whole_log(result: Result) -> Iterator[str]:
    """What each choice would have done for the first aim, with these very jobs."""
    figure = result.study.goals.aims[0].figure
    judged = (case.whole_judgement for case in result.cases.values() if case.name != TODAY)
    unit = _unit_of_changes(figure, (each.differences[0] for each in judged if each))
    whole = [
        f"{change_with_interval(figure, found, unit)} "
        + (f"if {TUNED}" if case.name == TUNED else f"with {case.name}")
        for case in result.cases.values()
        if case.name == TUNED or case.name in result.study.machines
        if case.whole_judgement and (found := case.whole_judgement.differences[0])
    ]
    if whole:
        yield f"For the whole log, the {title_of(figure)} changes by {all_listed(whole)}."
        yield (
            f"Those intervals are over {WHOLE_RUNS} runs with slightly different timing, so they "
            "hold for these jobs, and not for other months."
        )


def on_slurm(result: Result) -> Iterator[str]:
    if result.study.slurm_flags is None:
        return
    if not result.under_slurm:
        yield "Real Slurm was not run, since there is no change to confirm."
        return
    model, slurm = result.cases[TUNED].judgement, result.under_slurm[TUNED].judgement
    if slurm.error:
        yield f"Real Slurm has failed: {slurm.error}"
        return
    pairs = {
        aim.figure: (found.baseline, found.mean)
        for aim, found in zip(result.study.goals.aims, slurm.differences, strict=True)
        if found
    }
    units = shared_units((figure, value) for figure, pair in pairs.items() for value in pair)
    means = "; ".join(
        f"{title_of(figure)} {in_words(figure, today, units[figure])} today and "
        f"{in_words(figure, tuned, units[figure])} tuned"
        for figure, (today, tuned) in pairs.items()
    )
    if figures := disagreements(result.study.goals, model, slurm):
        names = ", ".join(map(title_of, figures))
        yield f"Real Slurm does not agree with the model on the {names}. It gives: {means}."
    else:
        yield (
            f"Real Slurm agrees with the model, in each verdict and within {MODEL_TOLERANCE:.0%} "
            f"in each aim: {means}."
        )


def on_failures(result: Result) -> Iterator[str]:
    errors = Counter(trial.error for trial in result.trials if trial.error)
    for error, count in errors.most_common(3):
        yield f"{count} of the trials failed: {error}"
    for case in result.cases.values():
        failure = case.held_out.error or (case.whole.error if case.whole else None)
        # Otherwise it is among the objections.
        if failure and (case.name not in (TODAY, TUNED) or TUNED not in result.cases):
            yield f"A run of {case.name} has failed: {failure}"
    lacking: dict[str, list[str]] = {}
    for case in result.cases.values():
        for where, runs in (("held-out windows", case.held_out), ("whole log", case.whole)):
            if runs and (why := runs.lacks(result.study.goals.stated_figures)):
                lacking.setdefault(f"On the {where}, {why}.", []).append(case.name)
    for text, names in lacking.items():
        yield f"{text} So that figure is not judged for {all_listed(names)}."
    for name in result.study.machines:
        judgements = filter(
            None, (result.cases[name].judgement, result.cases[name].whole_judgement)
        )
        lost = (c for each in judgements for c in each.broken if c.constraint.figure in COUNTS)
        if check := next(lost, None):
            yield f"The means of {name} cover other jobs than today's. It breaks {breach(check)}."


def what_was_run(result: Result) -> str:
    study = result.study
    names = [
        Path(study.today.scenario[key]).name
        for key in ("workload", "platform")
        if key in study.today.scenario
    ]
    count = len(study.space)
    runs = (runs for case in result.cases.values() for runs in (case.held_out, case.whole) if runs)
    suspends = any(each.has_suspensions for each in runs)
    judged = "Its winner, called tuned, was" if TUNED in result.cases else "Cases are"
    return (
        f"{len(result.trials) - 1} trials of {count} parameter{'s' * (count > 1)} of "
        f"{study.today.policy}, with {' and '.join(names)}. The search had {study.searched}. "
        f"{judged} judged on held-out jobs from later in the log: {study.held_out}."
        + " Waits include the time for which jobs are suspended."
        * suspends
    )


def on_load(result: Result) -> Iterator[str]:
    """Whether the held-out windows lack what the site suffers from."""
    today, key = result.cases[TODAY], "mean_waiting_time"
    waits = by_window(key, today.held_out.windows)
    whole = by_window(key, today.whole.windows) if today.whole else {}
    overall = statistics.fmean(whole.values() or [0])
    if waits and overall and (mean := statistics.fmean(waits.values())) < overall / 2:
        light, usual = in_one_unit(key, mean, overall)
        yield (
            f"The held-out windows are much lighter than the log: today's mean wait is "
            f"{light} in them, and {usual} in the whole log. They say little of a long backlog."
        )


def on_crowding(result: Result) -> Iterator[str]:
    part = result.study.held_out
    if part.crowding:
        yield part.crowding
    elif len(part.windows) * part.independence < 2:
        yield "The held-out windows overlap so much that they are too few for an interval."


def caveats(result: Result) -> Iterator[str]:
    """What these windows can and cannot show."""
    part, today = result.study.held_out, result.cases[TODAY]
    begins = "with the jobs that the log shows then" if part.is_warm else "on an empty machine"
    lead = f"{span(part.warm_up)} before its window, " if part.warm_up else ""
    yield f"Each run begins {lead}{begins}, and goes on until its last job has ended."
    waits = by_window("mean_waiting_time", today.held_out.windows)
    if calm := sum(wait < 60 for wait in waits.values()):
        yield (
            f"In {calm} of the {len(waits)} held-out windows, jobs wait less than a minute on "
            "average today, so there is hardly a wait to shorten."
        )
    if 2 <= (count := len(part.windows) * part.independence) < 8:
        overlap = "The windows overlap. " if part.independence < 1 and not part.crowding else ""
        yield (
            f'{overlap}An interval from {count:.2g} windows is wide. "Within the noise" '
            "means that an effect is not shown, and not that there is none."
        )


def changes(result: Result) -> str:
    """The lines of the configuration, or else the policy with its parameters."""
    study = result.study
    if not result.winner.setting:
        return ""
    tuned = study.recipe(result.winner.setting)
    blocks = []
    for file, number, old, new in line_changes(study.today, tuned, study.blobs):
        place = f"# {Path(file).name}, line {number}"
        blocks += [f"{place}, was: {old}" if old else f"{place}, is new", new or "# (remove it)"]
    if tuned.parameters != study.today.parameters:
        old, new = (_policy_in_words(r.policy, r.parameters) for r in (study.today, tuned))
        blocks += [f"# was: {old}", new]
    return "\n".join(blocks)


def _policy_in_words(policy: str, parameters: dict[str, object]) -> str:
    if ".py:" in policy:
        return f"{policy}({', '.join(f'{name}={value!r}' for name, value in parameters.items())})"
    return f"--policy {shlex.quote(with_parameters(policy, parameters.items()))}"


def lead_of_changes(result: Result) -> str:
    if objections(result):
        return "The winner of the search, which is not recommended"
    return "What to change"


def for_terminal(result: Result) -> str:
    paragraphs = [
        [what_was_run(result), *on_failures(result), *on_crowding(result)],
        [headline(result), *objections(result)[1:], *on_aims(result), *on_slurm(result)],
        [*on_machines(result), *on_whole_log(result)],
        [*on_load(result), *caveats(result)],
    ]
    blocks = [
        "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)
        for lines in paragraphs
        if lines
    ]
    if lines := changes(result):
        blocks.append(f"{lead_of_changes(result)}:\n{lines}")
    # A study's text must not steer the terminal.
    return printable("\n\n".join(blocks).replace(MINUS, "-"), keeping="\n\t") + "\n"
