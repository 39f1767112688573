"""How a case differs from its baseline, where both have run on the same replicates."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

Verdict = Literal["lower", "higher", "within the noise", "same", "no interval"]
# The accepted chance of calling a difference real that is not. Intervals cover the other 95%.
RISK = 0.05
# Sums of the same numbers in another order differ by less than this part.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Difference:
    pairs: int
    # The means over those pairs, and the second minus the first.
    baseline: float
    mean: float
    difference: float
    # The difference as a part of the baseline's mean. None unless that is above 0.
    relative: float | None
    verdict: Verdict
    # All None if the difference is the same in each pair: that tells nothing of the noise.
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    # Also None if the baseline's mean is so uncertain that it could be 0.
    relative_low: float | None = None
    relative_high: float | None = None
    # Of the same test on the logarithms, if all values are above 0.
    p_value_of_ratios: float | None = None

    @property
    def is_finding(self) -> bool:
        return self.verdict in ("lower", "higher")


def compare(
    baseline: Mapping[Any, float], case: Mapping[Any, float], independent: float = 1
) -> Difference | None:
    """By Student's t on the differences. A replicate that only one of them has is left out.

    Replicates that overlap count as fewer: `independent` is the part of one that each is worth.
    Returns None if there is no pair.
    """
    pairs = [(baseline[key], case[key]) for key in baseline if key in case]
    pairs = [pair for pair in pairs if math.isfinite(pair[0]) and math.isfinite(pair[1])]
    if not pairs:
        return None
    before, after = np.array(pairs, float).T
    rounding = _ROUNDING * np.abs(pairs).max()
    changes = np.where(np.abs(after - before) <= rounding, 0, after - before)
    base, change = float(before.mean()), float(changes.mean())
    found = Difference(
        pairs=len(pairs),
        baseline=base,
        mean=float(after.mean()),
        difference=change,
        relative=change / base if base > 0 else None,
        verdict="no interval" if changes.any() else "same",
    )
    count = len(pairs) * independent
    if count < 2 or np.ptp(changes) <= rounding:
        return found
    error = float(changes.std(ddof=1)) / math.sqrt(count)
    quantile = float(stdtrit(count - 1, 1 - RISK / 2))
    relative_low, relative_high = _ratio_interval(changes, before, quantile**2 / count)
    if relative_low is not None and after.min() >= 0:
        relative_low = max(relative_low, -1)
    found = dataclasses.replace(
        found,
        low=change - quantile * error,
        high=change + quantile * error,
        relative_low=relative_low,
        relative_high=relative_high,
    )
    if np.min(pairs) > 0:
        ratios = np.log(after / before)
        p_value = _p_value(ratios, count) if ratios.mean() * change > 0 else 1
        found = dataclasses.replace(found, p_value_of_ratios=p_value)
    return _judged(found, _p_value(changes, count))


def adjusted(differences: Sequence[Difference], families: int = 1) -> list[Difference]:
    """By Holm's method, so that RISK is the chance of any false finding among them all.

    It changes the p-values and the verdicts. Each interval stays that of one comparison, and a
    finding still needs one without 0. The ratios may show it in place of the differences: waits
    vary so much between replicates that the differences often cannot bear the correction, even if
    each replicate falls by 90%. Having two tests doubles the p-value.

    With `families`, RISK is shared equally among so many such lists.
    """
    tested = sorted(
        (p if one.p_value_of_ratios is None else 2 * min(p, one.p_value_of_ratios), p, at)
        for at, one in enumerate(differences)
        if (p := one.p_value) is not None
    )
    result, largest = list(differences), 0.0
    for rank, (p_value, at_least, at) in enumerate(tested):
        largest = min(1, max(largest, families * (len(tested) - rank) * p_value))
        result[at] = _judged(result[at], max(largest, at_least))
    return result


def _p_value(changes: NDArray[np.float64], count: float) -> float:
    error = float(changes.std(ddof=1)) / math.sqrt(count)
    return 2 * float(stdtr(count - 1, -abs(changes.mean()) / error)) if error else 0


def _judged(found: Difference, p_value: float) -> Difference:
    direction: Verdict = "lower" if found.difference < 0 else "higher"
    verdict = direction if p_value < RISK else "within the noise"
    return dataclasses.replace(found, p_value=p_value, verdict=verdict)


def _ratio_interval(
    top: NDArray[np.float64], bottom: NDArray[np.float64], scale: float
) -> tuple[float, float] | tuple[None, None]:
    """Fieller's: all r for which the t interval of `top - r * bottom` holds 0.

    So it allows for the noise of the baseline too, and holds 0 just if the difference's does.
    """
    means = np.array([top.mean(), bottom.mean()])
    (of_top, of_both), (_, of_bottom) = np.outer(means, means) - scale * np.cov(top, bottom)
    if means[1] <= 0 or of_bottom <= 0:
        return None, None
    root = math.sqrt(max(0, of_both**2 - of_top * of_bottom))
    return float((of_both - root) / of_bottom), float((of_both + root) / of_bottom)
