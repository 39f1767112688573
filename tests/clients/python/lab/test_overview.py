"""What a report says in words and tables, and that it agrees with the summary."""

import html
import json
import re

import numpy as np
import pytest
from conftest import BATCHLOOP, output_of
from runs import busy_log, rigid

from batchloop.lab.page import Page
from batchloop.lab.report import comparison, curves, energy, overview, run_tables, units, waits
from batchloop.lab.report.run_folder import read_run
from batchloop.lab.report.wait_causes import reasons_to_hold


def run_of(folder, text, *flags, name="run"):
    (folder / "input").write_text(text)
    output_of(BATCHLOOP, "run", "--workload", folder / "input", *flags, "--out", folder / name)
    return read_run(folder / name, name)


def markup_of(folder, add, *arguments):
    page = Page("", "report")
    add(page, *arguments)
    return page.files(folder / "page.html")[folder / "page.html"].decode()


def sentences_in(markup):
    return [html.unescape(text) for text in re.findall(r"<(?:li|p class=lead)>([^<]*)", markup)]


def rows_in(markup):
    rows = re.findall(r"<tr>(.*?)</tr>", markup)
    return [[html.unescape(cell) for cell in re.findall(r"<t[dh]>([^<]*)", row)] for row in rows]


JOBS = json.dumps(
    {
        "jobs": [
            rigid(0, 2, 3600, user="ann", account="<i>a"),
            rigid(0, 2, 3600, user="bob", account="b"),
            rigid(0, 1, 36000, user="bob", account="b"),
        ]
    }
)


def test_the_first_screen_leads_with_the_window(tmp_path):
    run = run_of(tmp_path, JOBS, "--nodes=2", "--policy=fcfs", "--measure-to=2h")
    assert sentences_in(markup_of(tmp_path, overview.add_overview, [run])) == [
        "Workload: 3 jobs from input",
        "Machine: 2 nodes",
        "Scheduler: fcfs",
        "Options: measure to 2 h",
        f"Simulator: batchloop {run.made['version']}, fast engine, seed 0",
        "The machine was 100.0% in use in the 2 h that were measured. "
        "Jobs waited 60 min on average.",
        "Over the whole run of 12 h, in which the machine also fills up and drains, it was 58.3%.",
        "Half of the jobs waited at most 60 min, and 95% waited at most 2 h. "
        "The longest wait was 2 h.",
        "For 100.0% of the time that jobs waited, too few nodes were free.",
        "Fairness between the 2 users is 0.95, where 1 means that all are slowed equally. "
        "With their waits, a typical user's jobs took 1.3 times as long as their work, "
        "and the worst served user's 1.6 times.",
        "Jobs: 3 completed.",
    ]
    figures = rows_in(markup_of(tmp_path, comparison.add_summaries, [run]))
    assert [row for row in figures if "tilization" in row[0]] == [
        ["Utilization in the window (%)", "100"],
        ["Utilization over the whole run (%)", "58.33"],
    ]
    assert "Window of measurement" in [text.get_text() for text in curves.load([run]).axes[0].texts]

    groups = markup_of(tmp_path, run_tables.add_groups, run, "")
    assert "<i>" not in groups
    header, *accounts = (row[:3] for row in rows_in(groups)[:3])
    assert header == ["Account", "Jobs", "Mean wait (h)"]
    assert accounts == [["b", "2", "1.50"], ["<i>a", "1", "0.00"]]
    (listed,) = sentences_in(markup_of(tmp_path, run_tables.add_inputs, [run]))
    assert listed.endswith(run.made["inputs"][0]["sha256"])


def test_several_runs_are_told_by_what_differs(tmp_path):
    runs = [run_of(tmp_path, JOBS, f"--nodes={n}", "--policy=fcfs", name=f"n{n}") for n in (2, 5)]
    markup = markup_of(tmp_path, overview.add_overview, runs)
    assert rows_in(markup) == [["Run", "Machine"], ["n2", "2 nodes"], ["n5", "5 nodes"]]
    assert {"Scheduler: fcfs", "The mean wait ranges from 0 s in n5 to 60 min in n2."} < set(
        sentences_in(markup)
    )


def test_a_table_of_jobs_alone_gets_what_it_can_tell(tmp_path):
    run_of(tmp_path, JOBS, "--nodes=2")
    alone = read_run(tmp_path / "run/jobs.csv", "")
    assert sentences_in(markup_of(tmp_path, overview.add_overview, [alone]))[:3] == [
        "Workload: 3 jobs",
        "Machine: at least 2 nodes",
        "The machine was 58.3% in use over the run's 12 h. Jobs waited 60 min on average.",
    ]


@pytest.mark.parametrize(
    "flags",
    [
        ["--measure-from=2h", "--measure-to=9h", "--malleable=50%", "--policy=fcfs-grow"],
        ["--from=4h", "--to=12h", "--warm", "--launch-delay=20"],
    ],
)
def test_its_own_figures_agree_with_the_summary(tmp_path, flags):
    log = re.sub(r"(?m)^(\d+ \d+) -1", r"\1 600", busy_log(200, 16))
    run = run_of(tmp_path, log, "--nodes=16", "--mtbf=20h", "--mttr=10m", *flags)
    summary, measured = run.made, run.jobs[run.jobs["counts"]]
    assert 0 < len(measured) < len(run.jobs)
    assert measured["requeues"].any()
    assert measured["wait"].mean() == pytest.approx(summary["mean_waiting_time"])
    assert measured["slowdown"].mean() == pytest.approx(summary["mean_bounded_slowdown"])
    by_cause = waits.seconds_by_cause(run).mean()
    assert "unknown" not in by_cause
    assert by_cause.sum() == pytest.approx(summary["mean_waiting_time"])

    longest = curves.distributions([run]).axes[0].lines[0].get_xdata().max()
    assert longest == pytest.approx(summary["max_waiting_time"])
    header, row = rows_in(markup_of(tmp_path, run_tables.add_percentiles, [run]))
    unit = {"min": 60, "h": 3600}[re.search(r"\((\w+)\)", header[0])[1]]
    keys = [f"{rank}_waiting_time" for rank in ("p50", "p90", "p95", "p99", "max")]
    assert row[1:] == units.aligned(summary[key] / unit for key in keys)
    queue = curves.load([run]).axes[1].patches[0].get_data().values
    before_run = (-run.jobs["submitted"].clip(None, 0) + run.jobs["start"].clip(None, 0)).sum()
    assert queue.mean() * run.end == pytest.approx(run.jobs["wait"].sum() - before_run)


def test_the_draw_stands_beside_the_carbon_the_price_and_the_cap(tmp_path):
    series = {
        "carbon": ("g/kWh", 100, 300),
        "price": ("EUR/MWh", -50, 200),
        "power-cap": ("kW", 5, 4),
    }
    flags = ["--nodes=2", "--watts=idle=100,busy=500", "--policy=fcfs"]
    for name, (unit, early, late) in series.items():
        (tmp_path / name).write_text(
            f"time,value ({unit})\n0,{early}\n21600,{late}\n43200,{late}\n"
        )
        flags += [f"--{name}", tmp_path / name]
    run = run_of(tmp_path, JOBS, *flags)
    # 1 kW for 2 h, and then 600 W for 10 h, of which the last 6 h have the late values.
    assert next(energy.energy_findings(run)).startswith(
        "Over the whole run, the nodes used 8 kWh, 12.5% of it while idle. "
        "That emitted 1.52 kg of CO₂ and cost 0.5 EUR."
    )
    steps = [patch for axes in energy.figure_of(run).axes for patch in axes.patches]
    ends = [patch.get_data().values[[0, -1]] for patch in steps]
    assert np.ravel(ends) == pytest.approx([1000, 600, 5000, 4000, 100, 300, -50, 200])


def test_a_column_has_equally_many_decimals_and_shows_no_small_value_as_zero():
    assert units.aligned([0, 0.0001, 1.5, 250.75, np.nan]) == [
        "0.00",
        "< 0.01",
        "1.50",
        "250.75",
        "",
    ]
    assert units.aligned([3, 12000]) == ["3", "12,000"]


def test_the_time_suspended_stands_beside_the_wait(tmp_path):
    jobs = json.dumps({"jobs": [rigid(0, 1, 36000), rigid(18000, 1, 600)]})
    runs = [run_of(tmp_path, jobs, "--nodes=1", f"--policy={p}", name=p) for p in ("las", "fcfs")]
    alone, both = (markup_of(tmp_path, overview.add_overview, one) for one in (runs[:1], runs))
    assert (
        "never waited. Besides, they were suspended for 5 min on average, and for 10 min" in alone
    )
    assert "The mean time suspended ranges from 0 s in fcfs to 5 min in las." in both


def test_a_power_cap_is_named_where_the_scheduler_holds_jobs_back(tmp_path):
    jobs = json.dumps({"jobs": [rigid(0, 1, 600), rigid(0, 1, 600)]})
    flags = ("--nodes=2", "--watts=idle=100,busy=300", "--policy=easy:power-cap=450,cap-by=draw")
    markup = markup_of(tmp_path, overview.add_overview, [run_of(tmp_path, jobs, *flags)])
    assert "held them back, which it also does to keep within the power cap." in markup
    assert "defer" in reasons_to_hold({"scheduler": "easy:aim=cost,defer=6h"})
    assert not reasons_to_hold({"scheduler": "slurm:defer.conf"})
