"""What a sweep has run and found, in sentences for its report and for the terminal."""

from collections.abc import Iterator

from batchloop.lab.report.changes import ChangeScale, change_scale, is_better, rounded
from batchloop.lab.report.missing_figures import missing_in, warnings_of_missing
from batchloop.lab.report.sweep_folder import Comparison, SweepResults, factor_title, level_text
from batchloop.lab.report.units import METRIC_OF_KEY, Metric, counted, listed, number
from batchloop.lab.sweep.metrics import OF_SERIES, SUSPENDED
from batchloop.lab.sweep.paired import Difference
from batchloop.lab.sweep.replication import HOW_TO_REPLICATE

# Up to so many cases, each gets its sentences. Past that, each metric does.
_FEW_CASES = 4
_MOST_LEVELS = 8
MEAN_WAIT = METRIC_OF_KEY["mean_waiting_time"]


def what_was_run(sweep: SweepResults) -> list[str]:
    factors = []
    for factor, cells in sweep.levels.items():
        levels = [level_text(factor, cell) for cell in cells if cell]
        if factor in ("workload", "machine") and len(levels) == 1:
            levels = [levels[0].rpartition("/")[2]]
        factors.append(f"{factor_title(factor)} {listed(levels, _MOST_LEVELS, 'or')}")
    sentences = [f"{_count_of_runs(sweep)}{': ' * bool(factors)}{'; '.join(factors)}."]
    if sweep.comparisons:
        sentences[0] += f" {_baseline_in_words(sweep)}"
    if sizes := _sizes_in_words(sweep):
        sentences[0] += f" {sizes}"
    if _has_intervals(sweep):
        entries = sweep.study.get("replicates", [])
        for entry in entries:
            workloads = f"{listed(entry['workloads'])}: " if len(entries) > 1 else ""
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
    same = f", with the same {listed(kept, _MOST_LEVELS)}" if kept else ""
    return f"The baseline of each case is {listed(names, conjunction='or')}{same}."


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
    found += warnings_of_missing(sweep)
    if crowding := sweep.study.get("crowding"):
        found += crowding
    elif len(sweep.means) and not _has_intervals(sweep):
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
            f"The seeds change nothing in {listed(unvaried, separator='; ')}, so there the means "
            f"have no interval. To vary a log, give the study {HOW_TO_REPLICATE}."
        )
    if len(currencies := sweep.study.get("currencies", ())) > 1:
        found.append(f"The prices are in {listed(currencies)}, so the costs are not compared.")
    return [*found, *_other_work(sweep)]


def _other_work(sweep: SweepResults) -> Iterator[str]:
    if unequal := [one for one in sweep.comparisons if one.jobs_difference]:
        names = [
            f"{sweep.compared_name(one)} runs up to {abs(one.jobs_difference):,} "
            f"{'more' if one.jobs_difference > 0 else 'fewer'}"
            for one in unequal
        ]
        yield (
            "The cases marked with * do not run the same jobs as their baseline: "
            f"{listed(names, separator='; ')}. So their means do not compare: whichever side "
            "rejects its largest jobs looks better than it is."
        )
    if failing := [one for one in sweep.comparisons if one.more_failures]:
        names = [
            f"{sweep.compared_name(one)} ({rounded(one.more_failures)} more in a run)"
            for one in failing
        ]
        yield (
            "More jobs fail or are killed than in the baseline with "
            f"{listed(names, separator='; ')}. "
            "Their work is left undone, which shortens the waits and saves energy, so such a case "
            "looks better than it is. It is marked with *."
        )


def _unvaried_cases(sweep: SweepResults) -> list[str]:
    cases = sweep.means.groupby("case").agg(runs=("runs", "max"), margin=("margin", "max"))
    unvaried = cases.index[(cases["runs"] > 1) & ~(cases["margin"] > 0)]
    return [sweep.name_of(sweep.cases[case]) for case in unvaried]


def marked_name(sweep: SweepResults, comparison: Comparison) -> str:
    return sweep.compared_name(comparison) + " *" * comparison.does_other_work


def scale_in(sweep: SweepResults, metric: Metric) -> ChangeScale:
    found = (one.of_metric.get(metric.key) for one in sweep.comparisons)
    return change_scale(metric, sweep.units[metric], filter(None, found))


def what_was_found(sweep: SweepResults) -> list[str]:
    """The most important sentence comes first."""
    verdicts = {found.verdict for one in sweep.comparisons for found in one.of_metric.values()}
    if not verdicts:
        return []
    if verdicts == {"same"}:
        if reservation := _short_of_equal(sweep, sweep.comparisons):
            return [f"{reservation} The other figures are exactly those of the baseline."]
        return ["There is no difference: each case has exactly the figures of its baseline."]
    sentences = []
    if verdicts <= {"same", "within the noise"}:
        sentences.append(_without_finding(sweep))
    if len(sweep.comparisons) <= _FEW_CASES:
        sentences += [_of_case(sweep, one) for one in sweep.comparisons]
    elif not sentences:
        sentences += _of_metrics(sweep)
    else:
        sentences += [_of_metric(sweep, one) for one in _compared(sweep) if one.key in OF_SERIES]
    return [*sentences, *_groups_that_lose(sweep)]


def _short_of_equal(sweep: SweepResults, comparisons: list[Comparison]) -> str:
    """Why cases whose compared figures are the same may still differ."""
    missing = [*dict.fromkeys(title for one in comparisons for title in missing_in(sweep, one))]
    reasons = []
    if missing:
        titles = listed(missing, _MOST_LEVELS)
        reasons.append(f"Whether there is a difference in {titles} is not known: see the warning.")
    if any(one.does_other_work for one in comparisons):
        reasons.append("Not the same jobs complete: see the warning.")
    return " ".join(reasons)


def _compared(sweep: SweepResults) -> list[Metric]:
    return [one for one in sweep.metrics if _by_verdict(sweep, one)]


def _by_verdict(sweep: SweepResults, metric: Metric) -> dict[str, list[Comparison]]:
    by_verdict: dict[str, list[Comparison]] = {}
    for one in sweep.comparisons:
        if found := one.of_metric.get(metric.key):
            by_verdict.setdefault(found.verdict, []).append(one)
    return by_verdict


def _largest(sweep: SweepResults, metric: Metric, cases: list[Comparison]) -> Comparison:
    scale = scale_in(sweep, metric)
    return max(cases, key=lambda one: abs(scale.of(one.of_metric[metric.key]).value))


def _without_finding(sweep: SweepResults) -> str:
    tested = [d for one in sweep.comparisons for d in one.of_metric.values() if d.low is not None]
    metric = next(one for one in sweep.metrics if "within the noise" in _by_verdict(sweep, one))
    most = _largest(sweep, metric, _by_verdict(sweep, metric)["within the noise"])
    where = f" most with {marked_name(sweep, most)}," if len(sweep.comparisons) > 1 else ""
    text = (
        f"These {most.pairs:,} replicates cannot settle whether the cases differ: all changes lie "
        f"within the noise. The {metric.title.lower()} changes{where} by "
        f"{scale_in(sweep, metric).with_interval(most.of_metric[metric.key])}."
    )
    if near := sum(map(_misses_zero, tested)):
        return (
            f"{text} Of {len(tested)} intervals, {near} {'misses' if near == 1 else 'miss'} 0, but "
            "too narrowly for so many comparisons. More replicates could settle that."
        )
    return f"{text} More replicates would narrow the interval."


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
    changed = {metric.key for metric, difference in found if difference.is_finding}
    if any(key.endswith("utilization") for key in changed):
        hints.append(
            "A higher utilization is no gain in itself: the same jobs hold more of a machine if it "
            "is smaller, or if they use it less well."
        )
    if "user_fairness" in changed:
        hints.append("A higher fairness is no gain in itself: all users may be equally badly off.")
    keys = {metric.key for metric, _ in found}
    if SUSPENDED in keys:
        hints.append("The waits leave out the time suspended; the turnaround counts both.")
    if keys >= {"window_utilization", "energy_joules"}:
        hints.append("Energy and what follows from it cover each whole run, not only its window.")
    return " ".join(hints)


def _of_case(sweep: SweepResults, comparison: Comparison) -> str:
    name = marked_name(sweep, comparison)
    if all(found.verdict == "same" for found in comparison.of_metric.values()):
        reservation = _short_of_equal(sweep, [comparison])
        which = "figures that could be compared" if reservation else "figures"
        return f"With {name}, the {which} are exactly those of the baseline. {reservation}".strip()
    first, *others = (metric for metric in sweep.metrics if metric.key in comparison.of_metric)
    change = _change(sweep, first, comparison.of_metric[first.key])
    text = f"With {name}, the {first.title.lower()} {change}."
    if others and others[0].key == SUSPENDED:
        metric, suspended = others.pop(0), comparison.of_metric[SUSPENDED]
        if suspended.baseline or suspended.mean:
            text += f" The {metric.title.lower()} {_change(sweep, metric, suspended)}."
    if more := comparison.more_failures:
        text += f" But more jobs fail or are killed: {rounded(more)} more in a run."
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
        # A study that has these is about them.
        if metric.key in OF_SERIES and found.verdict != "same":
            amount = f" {scale.with_interval(found)}"
        parts.setdefault(heading, []).append(metric.title.lower() + amount)
    if list(parts) == ["Within the noise"] and not comparison.of_metric.keys() & OF_SERIES:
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
    told, unclear = {}, []
    for metric in _compared(sweep):
        is_clear = _by_verdict(sweep, metric).keys() - {"same", "within the noise"}
        if is_clear or metric.key in (SUSPENDED, *OF_SERIES):
            told[metric.key] = _of_metric(sweep, metric)
        else:
            unclear.append(metric.title.lower())
    # A policy can shorten the waits just by suspending jobs.
    if told.keys() >= {MEAN_WAIT.key, SUSPENDED}:
        told[MEAN_WAIT.key] += f" {told.pop(SUSPENDED)}"
    yield from told.values()
    if unclear:
        yield f"Unchanged or within the noise in all cases: {', '.join(unclear)}."


def _of_metric(sweep: SweepResults, metric: Metric) -> str:
    by_verdict = _by_verdict(sweep, metric)
    total = sum(map(len, by_verdict.values()))
    scale = scale_in(sweep, metric)

    def change_in(one: Comparison) -> float:
        return scale.of(one.of_metric[metric.key]).value

    parts: list[str] = []
    extremes: list[str] = []
    for verdict in ("lower", "higher", "no interval", "within the noise", "same"):
        if not (cases := by_verdict.get(verdict)):
            continue
        share = f"all {total}" if len(cases) == total else f"{len(cases)} of {total}"
        share = f"{len(cases)}" if parts else f"{share} cases"
        state = {"same": "unchanged", "no interval": "different"}.get(verdict, verdict)
        parts.append(f"{state} in {share}")
        if verdict == "same" or (verdict == "within the noise" and extremes):
            continue
        signed = verdict in ("no interval", "within the noise")
        amounts = sorted(map(change_in, cases), key=None if signed else abs)
        ends = dict.fromkeys(scale.amount(end, signed) for end in (amounts[0], amounts[-1]))
        parts[-1] += f", {'at' if verdict == 'within the noise' else 'by'} {' to '.join(ends)}"
        # A case that has done other work must not be named as the best.
        if comparable := [one for one in cases if not one.does_other_work]:
            most = _largest(sweep, metric, comparable)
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
        yield f"Some jobs wait longer all the same: {listed(named, separator='; ')}."


def group_name(by: str, group: str) -> str:
    by = "QOS" if by == "qos" else by
    return f"{by} {group}" if group else f"no {by}"
