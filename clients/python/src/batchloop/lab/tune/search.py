"""Lets Optuna propose settings, and chooses one of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import optuna
from optuna.trial import TrialState

from batchloop.lab.tune.goals import Aim, Check, Figures, Goals, by_window
from batchloop.lab.tune.measuring import Measured
from batchloop.lab.tune.space import Parameter, Setting


@dataclass(frozen=True)
class Trial:
    number: int  # today's is 0
    setting: Setting  # what differs from today
    runs: list[str]
    error: str | None
    # Both are empty if it has failed.
    aims: list[float]
    checks: list[Check]

    @property
    def is_allowed(self) -> bool:
        return not self.error and all(check.holds for check in self.checks)


def trial_of(
    number: int, setting: Setting, case: Measured, today: Sequence[Figures], goals: Goals
) -> Trial:
    lacking = (
        f"a window that has {aim.figure} today has none under this setting"
        for aim in goals.aims
        if by_window(aim.figure, case.windows).keys() != by_window(aim.figure, today).keys()
    )
    if error := case.error or case.lacks(goals.stated_figures) or next(lacking, None):
        return Trial(number, setting, case.runs, error, [], [])
    aims = [aim.value(case.windows) for aim in goals.aims]
    return Trial(number, setting, case.runs, None, aims, goals.checks(today, case.windows))


def search(
    space: Mapping[str, Parameter],
    aims: Sequence[Aim],
    try_out: Callable[[dict[int, Setting]], list[Trial]],
    *,
    trials: int,
    at_once: int,
    seed: int,
) -> Iterator[list[Trial]]:
    """Gives the trials of each round. `try_out` gets the round's settings by their numbers.

    Optuna hears of a round's trials only when all have ended, and in their order. So its proposals
    do not depend on the workers, and a search that starts again asks for the same runs.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        directions=["maximize" if aim.maximize else "minimize" for aim in aims],
        sampler=optuna.samplers.TPESampler(seed=seed),
    )
    scales = {name: parameter.distribution for name, parameter in space.items()}
    for first in range(1, trials + 1, at_once):
        asked = {n: study.ask(scales) for n in range(first, min(first + at_once, trials + 1))}
        ended = try_out(
            {
                number: {name: space[name].tidy(proposal.params[name]) for name in space}
                for number, proposal in asked.items()
            }
        )
        for proposal, trial in zip(asked.values(), ended, strict=True):
            for check in trial.checks:
                proposal.set_constraint(check.constraint.text, check.excess)
            # Optuna forgets a failed trial, but keeps away from a pruned one.
            state = TrialState.PRUNED if trial.error else TrialState.COMPLETE
            study.tell(proposal, trial.aims or None, state)
        yield ended


def pareto_front(trials: Sequence[Trial], aims: Sequence[Aim]) -> list[Trial]:
    """The allowed trials that no other one beats in one aim without losing in another.

    Of several with the same figures, it has the first.
    """
    front: list[Trial] = []
    for trial in trials:
        if trial.is_allowed and not any(_is_as_good(other, trial, aims) for other in front):
            front = [other for other in front if not _is_as_good(trial, other, aims)] + [trial]
    return front


def _gains(before: Trial, after: Trial, aims: Sequence[Aim]) -> list[float]:
    return [aim.gain(*pair) for aim, *pair in zip(aims, before.aims, after.aims, strict=True)]


def _is_as_good(one: Trial, other: Trial, aims: Sequence[Aim]) -> bool:
    return min(_gains(other, one, aims)) >= 0


def excluded_gains(trials: Sequence[Trial], aims: Sequence[Aim]) -> list[Trial]:
    """Those that beat today, which is the first, in the aims, but break a constraint."""
    return [
        trial
        for trial in trials
        if not trial.error and not trial.is_allowed
        if _is_as_good(trial, trials[0], aims) and not _is_as_good(trials[0], trial, aims)
    ]


RULE = (
    "Of the trials that keep all constraints and are no worse than today in any aim, the winner "
    "has the largest sum of gains, each as a share of today's figure."
)


def choose(trials: Sequence[Trial], aims: Sequence[Aim]) -> Trial:
    """By RULE. A tie goes to the earlier trial, and so to today, which is the first.

    If today breaks a constraint, a trial may have to be worse in an aim. If all do, it gives today.
    """
    today, front = trials[0], pareto_front(trials, aims)
    scales = [
        abs(value) or max((abs(trial.aims[at]) for trial in front), default=0) or 1
        for at, value in enumerate(today.aims)
    ]

    def merit(trial: Trial) -> tuple[bool, float]:
        gains = _gains(today, trial, aims)
        return min(gains) >= 0, sum(gain / scale for gain, scale in zip(gains, scales, strict=True))

    return max(front, key=merit, default=today)
