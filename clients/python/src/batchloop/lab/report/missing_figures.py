"""The main figures that some runs of a sweep lack, and so its comparisons too."""

from collections.abc import Iterator

from batchloop.lab.report.sweep_folder import Comparison, SweepResults
from batchloop.lab.report.units import METRIC_OF_KEY, about, counted, listed
from batchloop.lab.sweep.metrics import UTILIZATIONS

# A run has these only if its jobs resize, or share nodes. Without them, no result is missing.
_OPTIONAL = ("resize_share", *UTILIZATIONS[2:])
_NEEDS = {
    "user_fairness": "two users",
    "energy_joules": "the watts of its nodes",
    "carbon_grams": "`carbon`",
    "energy_cost": "`price`",
}


def missing_in(sweep: SweepResults, comparison: Comparison) -> list[str]:
    """The titles of the figures that it lacks in some pairs, or in all."""
    return [
        METRIC_OF_KEY[key].title.lower()
        for key in sweep.lacking_runs
        if _counts(key) and _pairs_with(key, comparison) < comparison.pairs
    ]


def warnings_of_missing(sweep: SweepResults) -> Iterator[str]:
    """One for all the figures that are missing alike."""
    alike: dict[str, list[str]] = {}
    for key in filter(_counts, sweep.lacking_runs):
        alike.setdefault(_extent(sweep, key) + _cause(sweep, key), []).append(key)
    for text, keys in alike.items():
        titles = listed([METRIC_OF_KEY[key].title.lower() for key in keys], len(keys))
        yield f"{titles.capitalize()} {'is' if len(keys) == 1 else 'are'} missing from {text}"


def _counts(key: str) -> bool:
    return key.removeprefix("window_") not in _OPTIONAL


def _pairs_with(key: str, comparison: Comparison) -> int:
    return int(comparison.of_metric[key].pairs) if key in comparison.of_metric else 0


def _extent(sweep: SweepResults, key: str) -> str:
    text = f"{sweep.lacking_runs[key]:,} of {counted(sweep.finished_runs, 'run')}"
    if not sweep.comparisons:
        return f"{text}."
    pairs = sum(_pairs_with(key, one) for one in sweep.comparisons)
    total = counted(sum(one.pairs for one in sweep.comparisons), "pair")
    return f"{text}, which leaves {pairs or 'none'} of {total} to compare."


def _cause(sweep: SweepResults, key: str) -> str:
    if key not in sweep.study.get("runs_past_series", {}):
        return f" A run needs {_NEEDS.get(key, 'a measured job that has ended')} for that."
    amount = ""
    if sweep.runs is not None and "seconds_past_series" in sweep.runs:
        amount = f", by up to {about(sweep.runs['seconds_past_series'].astype(float).max())}"
    return (
        f" A run that reaches outside a time series gets no total from it, and these do{amount}. "
        "Give the study `grid_repeat = true`, a longer series, another `grid_start`, or an "
        "earlier `to`."
    )
