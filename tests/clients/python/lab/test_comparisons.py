"""A study's replicates and baseline, and what its tables and its report say of them."""

import html
import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from conftest import ROOT

from batchloop.errors import BadInputError
from batchloop.lab.cli import main
from batchloop.lab.report import findings
from batchloop.lab.report.difference_figure import Panel, difference_figure
from batchloop.lab.report.sweep_folder import read_sweep
from batchloop.lab.sweep.recipe import carry_out
from batchloop.lab.sweep.study import read_study
from batchloop.lab.sweep.table import make_tables
from batchloop.lab.sweep.table_files import save_tables

DAY = 86400
LOG = 'workloads = ["log.json"]\n'
MACHINES = '[machines]\ntoday = 8\n"plus <i>half" = 12\n'


@pytest.fixture
def study(tmp_path):
    """Reads a study, beside a log of six weeks that keeps 8 nodes busy."""
    draw = np.random.default_rng(0)
    jobs = [
        {
            "type": "rigid",
            "submit_time": int(time),
            "num_nodes": int(draw.integers(1, 9)),
            "run_time": int(draw.integers(600, 16000)),
            "user": f"user{draw.integers(8)}",
            "account": ["small", "=large"][draw.integers(2)],
            "recorded_wait": 0,
        }
        for time in np.sort(draw.uniform(0, 42 * DAY, 500))
    ]
    (tmp_path / "log.json").write_text(json.dumps({"jobs": jobs}))

    def read(text):
        (tmp_path / "study.toml").write_text(text)
        return read_study(tmp_path / "study.toml")

    return read


def sweep(study, out, failing=()):
    """Without Dask, which takes longer to start than these take to run."""
    records = {}
    for at, run in enumerate(study.runs):
        outcome = carry_out(run.recipe, study.blobs, keep_results=False)
        assert outcome.error is None
        error = "it has failed" if at in failing else None
        summary = None if error else outcome.results.summary
        records[str(at)] = {"version": outcome.version, "error": error, "summary": summary}
    save_tables(out, make_tables(study, list(records), records))
    return read_sweep(out)


def overall(out, metric="mean_waiting_time"):
    table = pd.read_csv(out / "differences.csv")
    return table[table["by"].isna() & (table["metric"] == metric)]


@pytest.mark.parametrize("way", ["windows", "weeks", "jitter"])
def test_a_study_of_identical_cases_reports_no_difference(study, tmp_path, way):
    text = f'{LOG}replicates = "{way}"\nseeds = 2\nmachines = {{ one = 8, other = 8 }}'
    results = sweep(study(text), tmp_path)
    assert pd.read_csv(tmp_path / "runs.csv")["mean_waiting_time"].nunique() == 2
    assert set(pd.read_csv(tmp_path / "differences.csv")["verdict"]) == {"same"}
    assert findings.what_was_found(results) == [
        "There is no difference: each case has exactly the figures of its baseline."
    ]
    assert findings.caveats(results) == []


def test_cases_that_differ_only_by_chance_are_within_the_noise(study, tmp_path):
    text = f'{LOG}machines = [8]\nreplicates = "weeks"\nseeds = 4\n'
    results = sweep(study(text + "parameters.jitter = [600, 601, 602]"), tmp_path)
    assert set(overall(tmp_path)["verdict"]) == {"within the noise"}
    assert findings.what_was_found(results)[0].startswith("These 4 replicates cannot settle")


def test_seeds_that_change_nothing_give_no_interval(study, tmp_path):
    results = sweep(study(f"{LOG}seeds = 2\n{MACHINES}"), tmp_path)
    assert pd.read_csv(tmp_path / "table.csv")["ci_low"].isna().all()
    assert list(overall(tmp_path)["verdict"]) == ["no interval"]
    assert 'replicates = "windows"' in findings.caveats(results)[0]


def test_a_failed_run_drops_its_pair_and_the_report_tells_what_was_found(study, tmp_path):
    text = f'{LOG}title = "<b>Buy?"\nreplicates = "weeks"\nseeds = 6\n{MACHINES}'
    results = sweep(study(text), tmp_path, failing=[1, 9])
    runs = pd.read_csv(tmp_path / "runs.csv")
    waits = runs.pivot_table("mean_waiting_time", "seed", "machine").dropna()
    assert list(waits.index) == [0, 2, 4, 5]
    expected = scipy.stats.ttest_rel(waits["plus <i>half"], waits["today"]).confidence_interval()
    (row,) = overall(tmp_path).itertuples()
    assert (row.baseline_machine, row.pairs, row.verdict) == ("today", 4, "lower")
    assert (row.ci_low, row.ci_high) == pytest.approx(expected)
    assert list(results.of_groups["account"]) in (["small", "=large"], ["=large", "small"])

    assert main(["report", str(tmp_path), "--out", str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page and "<i>" not in page
    for words in (
        "<h1><b>Buy?</h1>",
        "2 have failed",
        "The baseline of each case is today.",
        "With plus <i>half, the mean wait falls from",
        "<th>Mean wait (h)</th><th>Mean turnaround (h)</th>",
        "<h2>Mean wait by account</h2>",
    ):
        assert words in html.unescape(page)

    for name in ("runs", "table", "differences"):
        written = pd.read_csv(tmp_path / f"{name}.csv")
        typed = pd.read_parquet(tmp_path / f"{name}.parquet")
        assert list(typed) == list(written)
        numbers = written.select_dtypes("number")
        pd.testing.assert_frame_equal(typed[list(numbers)], numbers)
    assert "=large" in set(typed["group"])


def test_a_case_that_rejects_jobs_is_flagged(study, tmp_path):
    results = sweep(study(f"{LOG}machines = [8, 6]"), tmp_path)
    rejected = pd.read_csv(tmp_path / "runs.csv")["rejected"][1]
    assert rejected > 0 and list(overall(tmp_path)["jobs_difference"]) == [-rejected]
    assert f"6 nodes runs up to {rejected} fewer" in findings.caveats(results)[-1]
    assert findings.what_was_found(results)[0].startswith("With 6 nodes *,")


@pytest.mark.parametrize("other", ["EUR", "USD"])
def test_costs_are_compared_only_in_one_currency(study, tmp_path, other):
    for name, currency, price in (("a", "EUR", 100), ("b", other, 50)):
        rows = f"time,price ({currency}/MWh)\n0,{price}\n{50 * DAY},{price}\n"
        (tmp_path / f"{name}.csv").write_text(rows)
    options = 'parameters = { nodes = 8, watts = "idle=100,busy=300", price = ["a.csv", "b.csv"] }'
    results = sweep(study(LOG + options), tmp_path)
    titles = [unit.after(metric.title) for metric, unit in results.units.items()]
    assert ("Cost of energy (EUR)" in titles) == (other == "EUR")
    assert ("cost of energy" in findings.what_was_found(results)[0]) == (other == "EUR")
    assert ("in EUR and USD" in findings.caveats(results)[-1]) == (other == "USD")


def test_figures_of_differences_share_their_axes(study, tmp_path):
    results = sweep(study(f"{LOG}machines = [8, 9, 16]"), tmp_path)
    waits = [one.of_metric["mean_waiting_time"] for one in results.comparisons]
    panels = [Panel(findings.MEAN_WAIT, waits)]
    figures = [difference_figure("ab", panels, slice(row, row + 1)) for row in (0, 1)]
    assert len({figure.axes[0].get_xlim() for figure in figures}) == 1
    drawn = [figure.axes[0].lines[-1].get_xdata()[0] for figure in figures]
    assert drawn == pytest.approx([100 * wait.relative for wait in waits])


def test_each_case_gets_the_same_windows(study):
    runs = study(f'{LOG}replicates = {{ by = "windows", length = "3d" }}\n{MACHINES}').runs
    spans = [
        (run.recipe.scenario["measure_from"], run.recipe.scenario["measure_to"]) for run in runs
    ]
    assert spans[:10] == spans[10:] and len(set(spans)) == 10
    assert {end - start for start, end in spans} == {3 * DAY}


FACTORS = """
[workloads]
lublin = { generate = "lublin", load = [1, 2] }
[policies]
fcfs = {}
easy = { placement = ["lowest", "contiguous"] }
[parameters]
nodes = 8
malleable = ["0%", "50%"]
"""


@pytest.mark.parametrize(
    ("baseline", "case", "expected"),
    [
        ("", (2, "easy", "contiguous", 0.5), (2, "fcfs", 0)),
        ("", (2, "fcfs", 0), None),
        ('baseline = "fcfs"', (2, "easy", "contiguous", 0.5), (2, "fcfs", 0.5)),
        ('baseline = "easy"', (1, "fcfs", 0.5), (1, "easy", "lowest", 0.5)),
        ('baseline.Malleable = "0%"', (2, "easy", "contiguous", 0.5), (2, "easy", "contiguous", 0)),
        ("baseline.malleable = 0", (1, "fcfs", 0.5), (1, "fcfs", 0)),
        ('baseline.placement = "lowest"', (1, "fcfs", 0), None),
        ('baseline = { policy = "fcfs", load = 2 }', (1, "fcfs", 0.5), (2, "fcfs", 0.5)),
    ],
)
def test_a_case_keeps_each_factor_that_the_baseline_does_not_name(study, baseline, case, expected):
    def cells(case):
        return tuple(cell for _, cell in case[1:])

    baselines = study(baseline + FACTORS).baselines
    assert {cells(one): cells(its) for one, its in baselines.items()}.get(case) == expected


@pytest.mark.parametrize(
    ("levels", "plainest"),
    [
        ('add_nodes = ["-25%", 0, "+25%"]', 0),
        ('add_nodes = [2, "+0%"]', "+0%"),
        ("add_nodes = [2, 4]", 2),
        ('load = [1.3, "1", 0.5]', 1),
        ('malleable = ["50%", "0%"]', 0),
    ],
)
def test_the_default_baseline_is_the_case_that_changes_nothing(study, levels, plainest):
    read = study(f"{LOG}[parameters]\nnodes = 8\n{levels}")
    assert {its[-1][1] for its in read.baselines.values()} == {plainest}
    assert list(read.baselines) == [case for case in read.replicates if case[-1][1] != plainest]


def made_up(study, out, figures, cases=2):
    """A sweep of four seeds. `figures` gives what a summary has, from its case and its seed."""
    read = study(f"{LOG}seeds = 4\nmachines = {list(range(8, 8 + cases))}")
    usual = {"jobs": 1000, "rejected": 0, "unfinished": 0, "failed": 0, "killed": 0}
    records = {}
    for at in range(len(read.runs)):
        case, seed = divmod(at, 4)
        summary = usual | {"mean_waiting_time": 100 + seed} | figures(case, seed)
        records[str(at)] = {"version": "1", "error": None, "summary": summary}
    save_tables(out, make_tables(read, list(records), records))
    results = read_sweep(out)
    found = [text.replace("\xa0", " ") for text in findings.what_was_found(results)]
    return " ".join(findings.caveats(results)), found, findings.how_to_read(results)


@pytest.mark.parametrize(("covered", "pairs"), [(0, "none"), (3, "3")])
def test_totals_that_a_series_does_not_give_are_missed_aloud(study, tmp_path, covered, pairs):
    def figures(case, seed):
        totals = {"carbon_grams": 5, "energy_cost": 2}
        past = {"seconds_past_series": 36000}
        return {"options": {"carbon": "c", "price": "p"}} | (totals if seed < covered else past)

    warnings, found, _ = made_up(study, tmp_path, figures)
    assert f"Carbon and cost of energy are missing from {8 - 2 * covered} of 8 runs" in warnings
    assert all(words in warnings for words in (f"{pairs} of 4 pairs", "10 h", "grid_repeat"))
    assert found[0].startswith("Whether there is a difference in carbon and cost of energy is not")


def test_a_figure_that_only_one_case_has_is_missed_aloud(study, tmp_path):
    warnings, found, _ = made_up(
        study, tmp_path, lambda case, _: {"energy_joules": 9} if case else {}
    )
    assert "Energy is missing from 4 of 8 runs" in warnings and "watts" in warnings
    assert "There is no difference" not in found[0]


@pytest.mark.parametrize(
    ("failed", "killed", "more"),
    [
        ([2, 3, 2, 3], [0] * 4, "2.5"),
        ([0] * 4, [0, 0, 0, 200], "50"),  # within the noise, but many
        ([0, 0, 0, 2], [0] * 4, None),
        ([5] * 4, [-5] * 4, None),
    ],
)
def test_a_case_in_which_more_jobs_fail_is_flagged(study, tmp_path, failed, killed, more):
    def figures(case, seed):
        counts = {"failed": 10 + case * failed[seed], "killed": 10 + case * killed[seed]}
        return counts | {"mean_waiting_time": (100 + seed) / (1 + case)}

    warnings, found, _ = made_up(study, tmp_path, figures)
    assert found[0].startswith("With 9 nodes *," if more else "With 9 nodes,")
    assert f"9 nodes ({more} more in a run)" in warnings if more else not warnings


@pytest.mark.parametrize("cases", [2, 6])
def test_a_shorter_wait_does_not_lead_without_the_time_suspended(study, tmp_path, cases):
    def figures(case, seed):
        return {"mean_waiting_time": 1, "mean_suspended_time": 150 + seed} if case else {}

    warnings, found, _ = made_up(study, tmp_path, figures, cases)
    assert "wait" in found[0] and "time suspended" in found[0] and "rises from 0" in found[0]
    assert not warnings
    assert set(overall(tmp_path, "mean_suspended_time")["difference"]) == {151.5}


@pytest.mark.parametrize("cases", [2, 6])
def test_changes_within_the_noise_are_given_with_their_intervals(study, tmp_path, cases):
    def figures(case, seed):
        value = 100 + bool(case) * [-50, 250, 0, 280][seed]
        return {"mean_waiting_time": value, "carbon_grams": value}

    _, found, _ = made_up(study, tmp_path, figures, cases)
    change = "+120% (\N{MINUS SIGN}100 to +389)"
    assert found[0].startswith("These 4 replicates cannot settle") and change in found[0]
    assert "carbon" in found[1].lower() and found[1].endswith((f"{change}.", "within the noise."))
    assert change in found[1].lower().partition("carbon")[2]


def test_fairness_is_no_gain_in_itself(study, tmp_path):
    def figures(case, seed):
        return {"user_fairness": 0.2 + case * (0.5 + seed / 100)}

    _, found, hints = made_up(study, tmp_path, figures)
    assert "Changed: fairness" in found[0] and "fairness is no gain" in hints


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('baseline = "tomorrow"' + FACTORS, "expected one of lublin, fcfs, easy"),
        ("baseline.colour = 1" + FACTORS, "expected one of the factors"),
        ("baseline.malleable = 0.3" + FACTORS, "0.0, 0.5 for malleable"),
        ("baseline.malleable = [0]" + FACTORS, "0.0, 0.5 for malleable"),
        ('baseline = { policy = "fcfs", placement = "lowest" }' + FACTORS, "no case has"),
        ('baseline = "lublin"' + FACTORS, "no other case"),
        (f'{LOG}baseline = "fcfs"\nmachines.fcfs = 8', "both a machine and a policy"),
        (f'{LOG}replicates = "months"', 'expected replicates = "windows"'),
        (f"{LOG}replicates = 5", 'expected replicates = "windows"'),
        (f'{LOG}replicates = {{ by = "weeks", length = 1 }}', "found 'length'"),
        (f'{LOG}replicates = {{ by = "windows", length = "long" }}', "length: "),
        (f'{LOG}replicates = {{ by = "windows", length = "1000d" }}', "too short"),
        (f'{LOG}replicates = "jitter"\nparameters.jitter = 5', "the option jitter or"),
        (f"{LOG}title = 5", "title: expected a text"),
    ],
)
def test_a_bad_comparison_is_refused_before_any_run(study, text, words):
    with pytest.raises(BadInputError, match=words):
        study(text)


@pytest.mark.parametrize("way", ["weeks", "windows"])
def test_the_shipped_study_says_where_to_get_its_log(study, way):
    text = (ROOT / "examples/study/malleability-kth.toml").read_text()
    with pytest.raises(BadInputError, match="Parallel Workloads Archive"):
        study(text.replace("../../../shared", "absent").replace('"windows"', f'"{way}"'))


def test_windows_of_one_backlog_give_no_finding(study, tmp_path):
    jobs = [{"submit_time": 60 * at, "num_nodes": 4, "run_time": 3000 + at} for at in range(60)]
    pd.DataFrame(jobs).to_csv(tmp_path / "rush.csv", index=False)
    text = 'workloads = ["rush.csv"]\npolicies = ["easy"]\nreplicates = "windows"\nseeds = 4\n'
    results = sweep(study(text + "machines = [4, 8]"), tmp_path / "out")
    assert [*overall(tmp_path / "out")["verdict"]] == ["no interval"]
    (caveat,) = findings.caveats(results)
    assert "same backlog" in caveat and "too few for an interval" in caveat
