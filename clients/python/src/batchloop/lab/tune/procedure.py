"""The steps of a tuning: the search, the held-out windows, the whole log, and real Slurm."""

import dataclasses
import functools
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from batchloop.errors import BadInputError, BatchloopError
from batchloop.lab.sweep import replicates
from batchloop.lab.sweep.paired import Difference
from batchloop.lab.sweep.recipe import Recipe
from batchloop.lab.sweep.runner import Runner
from batchloop.lab.sweep.variants import under_slurm
from batchloop.lab.tune import periods
from batchloop.lab.tune.judgement import Judgement, adjusted, difference, judge
from batchloop.lab.tune.measuring import Measured, measure
from batchloop.lab.tune.search import Trial, choose, search, trial_of
from batchloop.lab.tune.space import Setting
from batchloop.lab.tune.study import TODAY, TUNED, Study

# The whole log runs as it is, and with perturbed timing, to tell a change from chance.
WHOLE_RUNS = 5
_USUAL_FIGURES = (
    "mean_waiting_time",
    "mean_bounded_slowdown",
    "p95_waiting_time",
    "max_waiting_time",
)


@dataclass(frozen=True)
class Case:
    name: str
    held_out: Measured
    # Against today under the same scheduler.
    judgement: Judgement
    # The runs of the whole log, and the same for those. Real Slurm has neither.
    whole: Measured | None = None
    whole_judgement: Judgement | None = None


@dataclass(frozen=True)
class Result:
    study: Study
    trials: list[Trial]
    winner: Trial
    # By name, with today first. There is no tuned one if today has won.
    cases: dict[str, Case]
    under_slurm: dict[str, Case]

    @functools.cached_property
    def shown_figures(self) -> list[str]:
        """The study's own, and a few that any reader will ask for."""
        known = {name for figures in self.cases[TODAY].held_out.windows for name in figures}
        usual = [name for name in _USUAL_FIGURES if name in known]
        return [*dict.fromkeys([*self.study.goals.stated_figures, *usual])]

    @functools.cached_property
    def differences(self) -> dict[tuple[str, str], Difference | None]:
        """From today on the held-out windows, by case and figure."""
        aims = [aim.figure for aim in self.study.goals.aims]
        others = [figure for figure in self.shown_figures if figure not in aims]
        today, independence = self.cases[TODAY].held_out, self.study.held_out.independence
        found: dict[tuple[str, str], Difference | None] = {}
        for name, case in self.cases.items():
            rest = adjusted([difference(f, today, case.held_out, independence) for f in others])
            pairs = zip(aims + others, case.judgement.differences + rest, strict=True)
            found |= {(name, figure): each for figure, each in pairs}
        return found

    @property
    def errors(self) -> list[str]:
        """Of the runs after the search. A trial that fails is only a bad setting."""
        cases = [*self.cases.values(), *self.under_slurm.values()]
        runs = [runs for case in cases for runs in (case.held_out, case.whole) if runs]
        return [*dict.fromkeys(each.error for each in runs if each.error)]


def tune(study: Study, runner: Runner) -> Result:
    if study.slurm_flags is not None:
        # It finds out now if the workers have no Slurm.
        runner.version_for(under_slurm(study.today, study.blobs, **study.slurm_flags))
    today = _today_in_search(study, runner)
    if study.searched.is_warm:
        load = study.today.scenario.get("load", 1)
        runs = [(r["summary"]["jobs"], r["examined"]["reach"] * load) for r in today.records]
        study = dataclasses.replace(study, searched=periods.cut_at_split(study.searched, runs))
        today = _today_in_search(study, runner)
    study.goals.check_known(today.windows)
    trials = _search(study, runner, today)
    winner = choose(trials, study.goals.aims)
    _say(f"Judging on {study.held_out}, and on the whole log")
    (today,) = measure(runner, [study.today], study.held_out.windows)
    study = dataclasses.replace(study, held_out=study.held_out.as_run(study.today.scenario, today))
    cases = _compare(study, runner, winner.setting)
    confirms = study.slurm_flags is not None and TUNED in cases
    return Result(
        study, trials, winner, cases, _confirm(study, runner, winner.setting) if confirms else {}
    )


def _today_in_search(study: Study, runner: Runner) -> Measured:
    (today,) = measure(runner, [study.today], study.searched.windows)
    if error := today.error or today.lacks(study.goals.stated_figures):
        raise BadInputError(f"today's setting fails on a searched window: {error}")
    return today


def _search(study: Study, runner: Runner, today: Measured) -> list[Trial]:
    def try_out(settings: dict[int, Setting]) -> list[Trial]:
        recipes: dict[int, Recipe] = {}
        trials = {}
        for number, setting in settings.items():
            try:
                recipes[number] = study.recipe(setting)
            except BadInputError as error:  # such as two values that do not go together
                trials[number] = Trial(number, setting, [], str(error), [], [])
        measured = measure(runner, [*recipes.values()], study.searched.windows)
        for number, case in zip(recipes, measured, strict=True):
            trials[number] = trial_of(number, settings[number], case, today.windows, study.goals)
        return [trials[number] for number in settings]

    _say(f"Searching on {study.searched}")
    start = time.monotonic()
    trials = [trial_of(0, {}, today, today.windows, study.goals)]
    sizes = {"trials": study.trials, "at_once": study.at_once, "seed": study.seed}
    for ended in search(study.space, study.goals.aims, try_out, **sizes):
        trials += ended
        _check_not_hopeless(trials[1:], study.trials)
        failed = sum(trial.error is not None for trial in trials)
        seconds = time.monotonic() - start
        _say(f"{len(trials) - 1} of {study.trials} trials, {failed} failed, after {seconds:.0f} s")
    return trials


def _check_not_hopeless(trials: Sequence[Trial], planned: int) -> None:
    """A misspelt parameter of a policy shows only when it runs."""
    if len(trials) >= min(planned, 10) and all(trial.error for trial in trials):
        kind = BadInputError if len({trial.error for trial in trials}) == 1 else BatchloopError
        raise kind(f"all {len(trials)} trials have failed, the first with: {trials[0].error}")


def _compare(study: Study, runner: Runner, setting: Setting) -> dict[str, Case]:
    recipes = {TODAY: study.today} | ({TUNED: study.recipe(setting)} if setting else {})
    for machine in study.machines:
        recipes[machine] = study.recipe({}, machine)
        if setting:
            recipes[f"{machine}, {TUNED}"] = study.recipe(setting, machine)
    held_out = measure(runner, [*recipes.values()], study.held_out.windows)
    is_warm = study.held_out.is_warm and bool(study.today.scenario.get("from_seconds"))
    jitter = study.today.scenario.get("jitter") or replicates.DEFAULT_JITTER
    timings = [{}, *[{"jitter": jitter}] * (WHOLE_RUNS - 1)]
    whole = measure(
        runner,
        [*recipes.values()],
        [{"seed": study.seed + at, "warm": is_warm, **own} for at, own in enumerate(timings)],
    )
    goals, independence = study.goals, study.held_out.independence
    # The winner was chosen beforehand, while a reader will pick the best of the machines.
    rivals = max(1, len(recipes.keys() - {TODAY, TUNED}))
    return {
        name: Case(
            name,
            own,
            judge(goals, held_out[0], own, independence, 1 if name == TUNED else rivals),
            all_of_it,
            judge(goals, whole[0], all_of_it),
        )
        for name, own, all_of_it in zip(recipes, held_out, whole, strict=True)
    }


def _confirm(study: Study, runner: Runner, setting: Setting) -> dict[str, Case]:
    _say("Confirming under real Slurm, which takes hundreds of times as long for a window")
    recipes = [
        under_slurm(recipe, study.blobs, **(study.slurm_flags or {}))
        for recipe in (study.today, study.recipe(setting))
    ]
    measured = measure(runner, recipes, study.held_out.windows)
    return {
        name: Case(name, own, judge(study.goals, measured[0], own, study.held_out.independence))
        for name, own in zip((TODAY, TUNED), measured, strict=True)
    }


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
