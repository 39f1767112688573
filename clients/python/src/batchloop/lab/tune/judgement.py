"""Whether a case does better than today on windows that had no part in the search."""

from collections.abc import Sequence
from dataclasses import dataclass

from batchloop.lab.sweep import paired
from batchloop.lab.sweep.paired import Difference
from batchloop.lab.tune.goals import Aim, Check, Constraint, Goals, by_window, metric_of
from batchloop.lab.tune.measuring import Measured

# How far a figure of slurm-model may be from Slurm's: a share of it, or the lag of Slurm's timers.
MODEL_TOLERANCE = 0.1
_LAG_SECONDS = 5


def difference(
    figure: str, today: Measured, case: Measured, independence: float = 1
) -> Difference | None:
    """None if a run has failed or lacks the figure: the rest may be just the easy windows."""
    if today.error or case.error or today.lacks([figure]) or case.lacks([figure]):
        return None
    before, after = by_window(figure, today.windows), by_window(figure, case.windows)
    return paired.compare(before, after, independence)


def adjusted(
    differences: Sequence[Difference | None], families: int = 1
) -> list[Difference | None]:
    found = iter(paired.adjusted([each for each in differences if each], families))
    return [each and next(found) for each in differences]


def verdict_on(aim: Aim, found: Difference | None) -> str:
    if found is None:
        return "not measured"
    if not found.is_finding:
        return found.verdict
    return "better" if aim.gain(found.baseline, found.mean) > 0 else "worse"


@dataclass(frozen=True)
class Judgement:
    error: str | None
    # One of each for each aim.
    differences: list[Difference | None]
    verdicts: list[str]
    checks: list[Check]
    # The study's constraints whose figure none of these windows has.
    unchecked: list[Constraint]
    # Those that today breaks, and that the case keeps by a margin beyond the noise.
    mended: list[Constraint]
    # Why a figure of the study is missing from a run that has not failed.
    lacking: str | None = None

    @property
    def broken(self) -> list[Check]:
        return [check for check in self.checks if not check.holds]

    @property
    def has_gain(self) -> bool:
        if self.lacking:
            return False
        return bool(self.mended) or ("better" in self.verdicts and "worse" not in self.verdicts)


def judge(
    goals: Goals, today: Measured, case: Measured, independence: float = 1, rivals: int = 1
) -> Judgement:
    """`rivals` counts the cases, with this one, that share the risk of a false finding."""
    found = adjusted([difference(a.figure, today, case, independence) for a in goals.aims], rivals)
    verdicts = [verdict_on(*pair) for pair in zip(goals.aims, found, strict=True)]
    if error := today.error or case.error:
        return Judgement(error, found, verdicts, [], [], [])
    checks = goals.checks(today.windows, case.windows)
    checked = [check.constraint for check in checks]
    unchecked = [each for each in goals.constraints if not each.is_guard and each not in checked]
    mended = [
        check.constraint
        for check in checks
        if check.holds
        and not check.holds_today
        and (margin := difference(check.constraint.figure, today, case, independence))
        and margin.is_finding
    ]
    lacking = today.lacks(goals.stated_figures) or case.lacks(goals.stated_figures)
    return Judgement(None, found, verdicts, checks, unchecked, mended, lacking)


def disagreements(goals: Goals, model: Judgement, slurm: Judgement) -> list[str]:
    """The figures in which the two differ. Equal verdicts are not enough: both may be "noise"."""
    figures = []
    for at, aim in enumerate(goals.aims):
        ours, theirs = model.differences[at], slurm.differences[at]
        slack = _LAG_SECONDS if metric_of(aim.figure).kind == "delay" else 0
        pairs = (
            [(ours.baseline, theirs.baseline), (ours.mean, theirs.mean)] if ours and theirs else []
        )
        if model.verdicts[at] != slurm.verdicts[at] or any(
            abs(one - other) > max(MODEL_TOLERANCE * abs(other), slack) for one, other in pairs
        ):
            figures.append(aim.figure)
    broken = [{check.constraint.figure for check in each.broken} for each in (model, slurm)]
    return [*dict.fromkeys(figures + sorted(broken[0] ^ broken[1]))]
