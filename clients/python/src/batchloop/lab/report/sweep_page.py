"""The part of a report that shows a sweep."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from matplotlib.figure import Figure

from batchloop.lab.page import Page
from batchloop.lab.report import findings
from batchloop.lab.report.changes import rounded
from batchloop.lab.report.difference_figure import Panel, difference_figure
from batchloop.lab.report.mean_figures import MOST_BARS, figures_of_means
from batchloop.lab.report.sweep_folder import Comparison, SweepResults, factor_title, level_text
from batchloop.lab.report.units import Metric, text_of

_MOST_FIGURES = 4
_MOST_GROUPS = 8
_MOST_COLUMNS = 5
_MOST_ROWS = 500
_INTERVALS = (
    "Each line is a 95% interval of the difference from the baseline on the same replicates."
)
_MANY_COMPARISONS = (
    "Among many comparisons, some intervals miss 0 by chance, so a difference must also hold after "
    "Holm's correction for their number. Otherwise it is within the noise: it may be real, but "
    "these replicates do not show it."
)


def add_sweep(page: Page, sweep: SweepResults, prefix: str) -> None:
    _add_first_screen(page, sweep)
    if not sweep.metrics:
        return
    for title, caption, figure in _figures(sweep):
        page.figure(prefix + title, caption, figure)
    if len(sweep.cases) > _MOST_FIGURES * MOST_BARS:
        page.text(f"No more than {_MOST_FIGURES * MOST_BARS} cases get a row in the figures.")
    page.heading(prefix + "Table of means")
    for metrics in _in_tables(sweep.metrics):
        _add_means(page, sweep, metrics)
    if sweep.comparisons:
        page.heading(prefix + "Table of differences")
        for metrics in _in_tables(_compared_metrics(sweep)):
            _add_differences(page, sweep, metrics)
    if len(sweep.cases) > _MOST_ROWS:
        page.text(f"No more than {_MOST_ROWS} rows are shown; the sweep's own tables have all.")


def _add_first_screen(page: Page, sweep: SweepResults) -> None:
    for sentence in findings.what_was_run(sweep):
        page.text(sentence)
    if source := sweep.study.get("source"):
        page.text(f"Source: {source}")
    for caveat in findings.caveats(sweep):
        page.warning(caveat)
    if found := findings.what_was_found(sweep):
        page.heading("What was found")
        page.text(found[0], lead=True)
        page.bullets(found[1:])
        if hints := findings.how_to_read(sweep):
            page.text(hints)
    if sweep.runs is not None and "error" in sweep.runs:
        errors = sweep.runs["error"][sweep.runs["status"] == "failed"].value_counts().head(10)
        if len(errors):
            page.table(((text_of(error), n) for error, n in errors.items()), ["Error", "Runs"])


def _compared_metrics(sweep: SweepResults) -> list[Metric]:
    """A baseline may lack one, as rigid jobs have no cost of resizing."""
    keys = {key for one in sweep.comparisons for key in one.of_metric}
    return [metric for metric in sweep.metrics if metric.key in keys]


def _figures(sweep: SweepResults) -> Iterator[tuple[str, str, Figure]]:
    names = [findings.marked_name(sweep, one) for one in sweep.comparisons]
    panels = [
        Panel(metric, [one.of_metric.get(metric.key) for one in sweep.comparisons], unit=unit)
        for metric, unit in sweep.units.items()
        if metric in _compared_metrics(sweep)
    ]
    for first in range(0, len(names), MOST_BARS)[:_MOST_FIGURES]:
        caption = "" if first else f"{_INTERVALS} {_MANY_COMPARISONS}"
        figure = difference_figure(names, panels, slice(first, first + MOST_BARS))
        yield "Differences from the baseline", caption, figure
    caption = (
        "The mean of each case, with its 95% interval if the replicates vary. Two of these "
        "intervals can overlap although the cases clearly differ on each replicate."
    )
    for figure in itertools.islice(figures_of_means(sweep), _MOST_FIGURES):
        yield "Comparison", caption, figure
    yield from _figures_of_groups(sweep)


def _figures_of_groups(sweep: SweepResults) -> Iterator[tuple[str, str, Figure]]:
    wait, shown = findings.MEAN_WAIT, sweep.comparisons[:MOST_BARS]
    for by, groups in sweep.of_groups.items():
        panels = []
        for group in _groups_to_draw(groups):
            # A group with other jobs than in the baseline does not compare.
            waits = {
                tuple(one.case.values()): one.of_metric.get(wait.key)
                for one in groups[group]
                if not one.jobs_difference
            }
            if any(found := [waits.get(tuple(one.case.values())) for one in shown]):
                panels.append(Panel(wait, found, findings.group_name(by, group), sweep.units[wait]))
        if not panels:
            continue
        caption = "A case is left out where the group has not as many jobs as in the baseline. "
        caption *= not all(all(panel.differences) for panel in panels)
        if len(groups) > _MOST_GROUPS:
            caption += f"Of {len(groups)} groups, these are the worst off that clearly differ. "
        caption += "differences.csv has all groups and cases, and more metrics."
        names = [findings.marked_name(sweep, one) for one in shown]
        title = f"Mean wait by {'QOS' if by == 'qos' else by}"
        yield title, f"The change from the baseline. {caption}", difference_figure(names, panels)


def _groups_to_draw(groups: Mapping[str, Sequence[Comparison]]) -> list[str]:
    """All of a few. Of many, only those with a finding, and first those that wait longer."""
    if len(groups) <= _MOST_GROUPS:
        return list(groups)
    worst = {}
    for group, comparisons in groups.items():
        waits = (one.of_metric.get(findings.MEAN_WAIT.key) for one in comparisons)
        if changes := [wait.difference for wait in waits if wait and wait.is_finding]:
            worst[group] = max(changes)
    return sorted(worst, key=lambda group: -worst[group])[:_MOST_GROUPS]


def _in_tables(metrics: Sequence[Metric]) -> list[Sequence[Metric]]:
    """No more fit the width of the page."""
    return [metrics[at : at + _MOST_COLUMNS] for at in range(0, len(metrics), _MOST_COLUMNS)]


def _add_means(page: Page, sweep: SweepResults, metrics: Sequence[Metric]) -> None:
    units = {metric: sweep.units[metric] for metric in metrics}
    factors = sweep.varied or list(sweep.levels)
    rows = []
    for case, (_, means) in zip(
        sweep.cases[:_MOST_ROWS], sweep.means.groupby("case"), strict=False
    ):
        found = {key: cells for key, *cells in means[["metric", "mean", "margin"]].to_numpy()}
        row: list[object] = [level_text(factor, case[factor]) for factor in factors]
        row.append(int(means["runs"].max()))
        for metric, unit in units.items():
            if metric.key not in found:
                row.append("")
                continue
            mean, margin = (value / unit.size for value in found[metric.key])
            both = (rounded(value, 2, margin) for value in (mean, margin))
            row.append("\xa0±\xa0".join(both) if margin > 0 else rounded(mean, 4))
        rows.append(row)
    titles = [unit.after(metric.title) for metric, unit in units.items()]
    page.table(rows, [*map(factor_title, factors), "Runs", *titles])


def _add_differences(page: Page, sweep: SweepResults, metrics: Sequence[Metric]) -> None:
    scales = {metric: findings.scale_in(sweep, metric) for metric in metrics}
    rows = []
    for one in sweep.comparisons[:_MOST_ROWS]:
        row: list[object] = [findings.marked_name(sweep, one)]
        row.append(one.pairs)
        for metric, scale in scales.items():
            if not (found := one.of_metric.get(metric.key)):
                row.append("")
            elif found.verdict == "same":
                row.append("the same")
            else:
                # The interval stays on one line.
                change, *interval = scale.with_interval(found).replace(" ", "\xa0").split("\xa0(")
                verdict = "" if found.is_finding else f", {found.verdict}"
                row.append(" (".join([change, *interval]) + verdict)
        rows.append(row)
    page.table(rows, ["Case", "Pairs", *(metric.title for metric in scales)])
