"""What a sweep has run and found, in sentences for its report and for the terminal."""

from collections.abc import Iterator, Sequence

from batchloop.lab.report.changes import ChangeScale, change_scale, is_better, rounded
from batchloop.lab.report.sweep_folder import Comparison, SweepResults, factor_title, level_text
from batchloop.lab.report.units import METRIC_OF_KEY, Metric, counted, number
from batchloop.lab.sweep.paired import Difference
from batchloop.lab.sweep.replication import HOW_TO_REPLICATE

# Up to so many cases, each gets its sentences. Past that, each metric does.
_FEW_CASES = 4
_MOST_NAMED = 3
_MOST_LEVELS = 8
MEAN_WAIT = METRIC_OF_KEY["mean_waiting_time"]


def what_was_run(sweep: SweepResults) -> list[str]:
    factors = []
    for factor, cells in sweep.levels.items():
        levels = [level_text(factor, cell) for cell in cells if cell]
        if factor in ("workload", "machine") and len(levels) == 1:
            levels = [levels[0].rpartition("/")[2]]
        factors.append(f"{factor_title(factor)} {_listed(levels, _MOST_LEVELS, 'or')}")
    sentences = [f"{_count_of_runs(sweep)}{': ' * bool(factors)}{'; '.join(factors)}."]
    if sweep.comparisons:
        sentences[0] += f" {_baseline_in_words(sweep)}"
    if sizes := _sizes_in_words(sweep):
        sentences[0] += f" {sizes}"
    if _has_intervals(sweep):
        entries = sweep.study.get("replicates", [])
        for entry in entries:
            workloads = f"{_listed(entry['workloads'])}: " if len(entries) > 1 else ""
            sentences.append(workloads + entry["meaning"])
    return sentences


def _count_of_runs(sweep: SweepResults) -> str:
    if sweep.runs is None:
        return counted(len(sweep.cases), "case")
    cases = len(sweep.runs[list(sweep.levels)].drop_duplicates()) or 1
    return f"{counted(len(sweep.runs), 'run')} of {counted(cases, 'case')}"


def _sizes_in_words(sweep: SweepResults) -> str:
    jobs = sweep.means["mean"][sweep.means["metric"] == "jobs"].round()
    ends = dict.fromkeys(map(number, (jobs.min(), jobs.max())))
    return f"On average, a run has {' to '.join(ends)} jobs." if len(jobs) else ""


def _baseline_in_words(sweep: SweepResults) -> str:
    def is_kept(factor: str) -> bool:
        return all(one.baseline[factor] in ("", one.case[factor]) for one in sweep.comparisons)

    fixed = [factor for factor in sweep.varied if not is_kept(factor)]
    kept = [
        factor_title(factor)
        for factor in sweep.varied
        if factor not in fixed and any(one.baseline[factor] for one in sweep.comparisons)
    ]
    names = [*dict.fromkeys(sweep.name_of(one.baseline, fixed) for one in sweep.comparisons)]
    same = f", with the same {_listed(kept, _MOST_LEVELS)}" if kept else ""
    return f"The baseline of each case is {_listed(names, conjunction='or')}{same}."


def _has_intervals(sweep: SweepResults) -> bool:
    return bool((sweep.means["margin"] > 0).any())


def caveats(sweep: SweepResults) -> list[str]:
    """What a reader has to know before trusting the findings."""
    found = []
    if sweep.runs is not None and (failed := int((sweep.runs["status"] == "failed").sum())):
        found.append(
            f"Of {counted(len(sweep.runs), 'run')}, {failed:,} have failed. They are in no mean, "
            "and each difference is over the replicates that both of its cases have finished."
        )
    if len(sweep.means) and not _has_intervals(sweep):
        if sweep.means["runs"].max() > 1:
            found.append(
                "The seeds have given no independent runs, so there is no interval, and any "
                f"difference may be chance. To vary a log, give the study {HOW_TO_REPLICATE}."
            )
        elif sweep.comparisons:
            found.append(
                "Each case has run once, so there is no interval, and any difference may be "
                f"chance. Give the study several seeds and, for a log, {HOW_TO_REPLICATE}."
            )
    elif unvaried := _unvaried_cases(sweep):
        found.append(
            f"The seeds change nothing in {_listed(unvaried, separator='; ')}, so there the means "
            f"have no interval. To vary a log, give the study {HOW_TO_REPLICATE}."
        )
    if len(currencies := sweep.study.get("currencies", ())) > 1:
        found.append(f"The prices are in {_listed(currencies)}, so the costs are not compared.")
    if unequal := [one for one in sweep.comparisons if one.jobs_difference]:
        names = [
            f"{sweep.compared_name(one)} (up to {abs(one.jobs_difference):,} "
            f"{'more' if one.jobs_difference > 0 else 'fewer'})"
            for one in unequal
        ]
        found.append(
            f"Not as many jobs have run as in the baseline with {_listed(names, separator='; ')}. "
            "Those means are over other jobs, so they do not compare: a case that rejects its "
            "largest jobs looks better than it is. They are marked with *."
        )
    return found


def _unvaried_cases(sweep: SweepResults) -> list[str]:
    cases = sweep.means.groupby("case").agg(runs=("runs", "max"), margin=("margin", "max"))
    unvaried = cases.index[(cases["runs"] > 1) & ~(cases["margin"] > 0)]
    return [sweep.name_of(sweep.cases[case]) for case in unvaried]


def marked_name(sweep: SweepResults, comparison: Comparison) -> str:
    return sweep.compared_name(comparison) + " *" * bool(comparison.jobs_difference)


def scale_in(sweep: SweepResults, metric: Metric) -> ChangeScale:
    found = (one.of_metric.get(metric.key) for one in sweep.comparisons)
    return change_scale(metric, sweep.units[metric], filter(None, found))


def what_was_found(sweep: SweepResults) -> list[str]:
    """The most important sentence comes first."""
    verdicts = {found.verdict for one in sweep.comparisons for found in one.of_metric.values()}
    if not verdicts:
        return []
    if verdicts == {"same"}:
        return ["There is no difference: each case has exactly the figures of its baseline."]
    sentences = []
    if verdicts <= {"same", "within the noise"}:
        sentences.append(_without_finding(sweep))
    if len(sweep.comparisons) <= _FEW_CASES:
        sentences += [_of_case(sweep, one) for one in sweep.comparisons]
    elif not sentences:
        sentences += _of_metrics(sweep)
    return [*sentences, *_groups_that_lose(sweep)]


def _without_finding(sweep: SweepResults) -> str:
    tested = [d for one in sweep.comparisons for d in one.of_metric.values() if d.low is not None]
    text = "No difference was found: all lie within the noise."
    if near := sum(map(_misses_zero, tested)):
        return (
            f"{text} Of {len(tested)} intervals, {near} {'misses' if near == 1 else 'miss'} 0, but "
            "too narrowly for so many comparisons. More replicates could settle that."
        )
    return f"{text} The intervals tell how large one could still be."


def _misses_zero(found: Difference) -> bool:
    return (found.low or 0) * (found.high or 0) > 0


def how_to_read(sweep: SweepResults) -> str:
    """What a reader of the findings might misread."""
    found = [
        (METRIC_OF_KEY[key], d) for one in sweep.comparisons for key, d in one.of_metric.items()
    ]
    hints = []
    if any(difference.low is not None for _, difference in found):
        hints.append("A range in brackets is the 95% interval of the change before it.")
    if any(d.is_finding and is_better(metric, d) is None for metric, d in found):
        hints.append(
            "A higher utilization is no gain in itself: the same jobs hold more of a machine if it "
            "is smaller, or if they use it less well."
        )
    keys = {metric.key for metric, _ in found}
    if keys >= {"window_utilization", "energy_joules"}:
        hints.append("Energy and what follows from it cover each whole run, not only its window.")
    return " ".join(hints)


def _of_case(sweep: SweepResults, comparison: Comparison) -> str:
    name = marked_name(sweep, comparison)
    if all(found.verdict == "same" for found in comparison.of_metric.values()):
        return f"With {name}, the figures are exactly those of the baseline."
    first, *others = (metric for metric in sweep.metrics if metric.key in comparison.of_metric)
    change = _change(sweep, first, comparison.of_metric[first.key])
    text = f"With {name}, the {first.title.lower()} {change}."
    parts: dict[str, list[str]] = {}
    for metric in others:
        found, scale = comparison.of_metric[metric.key], scale_in(sweep, metric)
        amount = f" {scale.amount(scale.of(found).value, sign=True)}"
        if found.is_finding:
            heading = {True: "Better", False: "Worse", None: "Changed"}[is_better(metric, found)]
        elif found.verdict == "no interval":
            heading = "Without an interval"
        else:
            heading, amount = "Unchanged" if found.verdict == "same" else "Within the noise", ""
        parts.setdefault(heading, []).append(metric.title.lower() + amount)
    if list(parts) == ["Within the noise"]:
        return f"{text} All other figures are within the noise."
    return " ".join([text, *(f"{heading}: {', '.join(parts[heading])}." for heading in parts)])


def _change(sweep: SweepResults, metric: Metric, found: Difference) -> str:
    """Such as "rises from 2 h to 3 h: +50% (+40 to +60)"."""
    unit = sweep.units[metric]
    blank = "\xa0" * (unit.name not in ("", "%"))
    values = [value / unit.size for value in (found.baseline, found.mean)]
    before, after = (rounded(value, 3, max(values)) + blank + unit.name for value in values)
    if found.verdict == "same":
        return f"stays {before}"
    change = scale_in(sweep, metric).with_interval(found)
    if found.verdict == "within the noise":
        among = " of this many comparisons" * _misses_zero(found)
        return f"is {after} against {before}: {change}, which is within the noise{among}"
    if found.verdict == "no interval":
        return f"is {after} against {before}: {change}, with no interval"
    return f"{'falls' if found.verdict == 'lower' else 'rises'} from {before} to {after}: {change}"


def _of_metrics(sweep: SweepResults) -> Iterator[str]:
    unclear = []
    for metric in sweep.metrics:
        by_verdict: dict[str, list[Comparison]] = {}
        for one in sweep.comparisons:
            if found := one.of_metric.get(metric.key):
                by_verdict.setdefault(found.verdict, []).append(one)
        if by_verdict.keys() - {"same", "within the noise"}:
            yield _of_metric(sweep, metric, by_verdict)
        elif by_verdict:
            unclear.append(metric.title.lower())
    if unclear:
        yield f"Unchanged or within the noise in all cases: {', '.join(unclear)}."


def _of_metric(sweep: SweepResults, metric: Metric, by_verdict: dict[str, list[Comparison]]) -> str:
    total = sum(map(len, by_verdict.values()))
    scale = scale_in(sweep, metric)

    def change_in(one: Comparison) -> float:
        return scale.of(one.of_metric[metric.key]).value

    parts: list[str] = []
    extremes = []
    for verdict in ("lower", "higher", "no interval", "within the noise", "same"):
        if not (cases := by_verdict.get(verdict)):
            continue
        share = f"all {total}" if len(cases) == total else f"{len(cases)} of {total}"
        share = f"{len(cases)}" if parts else f"{share} cases"
        state = {"same": "unchanged", "no interval": "different"}.get(verdict, verdict)
        parts.append(f"{state} in {share}")
        if verdict in ("within the noise", "same"):
            continue
        signed = verdict == "no interval"
        amounts = sorted(map(change_in, cases), key=None if signed else abs)
        ends = dict.fromkeys(scale.amount(end, signed) for end in (amounts[0], amounts[-1]))
        parts[-1] += f", by {' to '.join(ends)}"
        # A case that has run other jobs must not be named as the best.
        if comparable := [one for one in cases if not one.jobs_difference]:
            most = max(comparable, key=lambda one: abs(change_in(one)))
            change = _change(sweep, metric, most.of_metric[metric.key])
            extremes.append(f"It changes most with {sweep.compared_name(most)}, where it {change}.")
    return " ".join([f"{metric.title} is {'; '.join(parts)}.", *extremes])


def _groups_that_lose(sweep: SweepResults) -> Iterator[str]:
    """The mean over all jobs can hide them."""
    worse_for_all = [
        one.case
        for one in sweep.comparisons
        if MEAN_WAIT.key in one.of_metric and one.of_metric[MEAN_WAIT.key].verdict == "higher"
    ]
    losers = [
        (found, f"{group_name(by, group)} with {sweep.compared_name(one)}")
        for by, groups in sweep.of_groups.items()
        for group, comparisons in groups.items()
        for one in comparisons
        if (found := one.of_metric.get(MEAN_WAIT.key)) and found.verdict == "higher"
        if not one.jobs_difference and one.case not in worse_for_all
    ]
    if losers:
        losers.sort(key=lambda loser: -loser[0].difference)
        scale = change_scale(MEAN_WAIT, sweep.units[MEAN_WAIT], (found for found, _ in losers))
        named = [f"{who}, {scale.with_interval(found)}" for found, who in losers]
        yield f"Some jobs wait longer all the same: {_listed(named, separator='; ')}."


def group_name(by: str, group: str) -> str:
    by = "QOS" if by == "qos" else by
    return f"{by} {group}" if group else f"no {by}"


def _listed(
    names: Sequence[str], most: int = _MOST_NAMED, conjunction: str = "and", separator: str = ", "
) -> str:
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if len(names) < 2:
        return "".join(names)
    last_separator = " " if separator == ", " else separator
    return f"{separator.join(names[:-1])}{last_separator}{conjunction} {names[-1]}"
