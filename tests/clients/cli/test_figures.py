"""The figures of a run: slowdown, attempts, the window, groups, and how the run was made."""

import gzip
import hashlib
import json
import random

import numpy as np
import pandas as pd
import pytest
from conftest import outside_data, sleeper, swf
from served import command

import batchloop


class Run:
    def __init__(self, out, *words):
        done = command("run", *words, "--out", out)
        assert done.returncode == 0, done.stderr
        checked = command("check", out)
        assert checked.returncode == 0, checked.stdout + checked.stderr
        self.printed, self.warnings = done.stdout, done.stderr
        self.summary = json.loads((out / "summary.json").read_text())
        self.jobs, self.allocations, self.groups = (
            pd.read_csv(out / f"{name}.csv", dtype={"group": str})
            for name in ("jobs", "allocations", "groups")
        )


@pytest.fixture
def run(tmp_path):
    def start(workload, *words, outages=None):
        text = workload if isinstance(workload, str) else json.dumps({"jobs": workload})
        (tmp_path / "jobs").write_text(text)
        if outages:
            (tmp_path / "outages.csv").write_text("kind,nodes,start,end\n" + outages)
            words += ("--outages", tmp_path / "outages.csv")
        return Run(tmp_path / "out", "--workload", tmp_path / "jobs", *map(str, words))

    return start


def fixed(submit_time, run_time, nodes=1, **more):
    return dict(type="rigid", submit_time=submit_time, run_time=run_time, num_nodes=nodes, **more)


@pytest.mark.parametrize("engine", ["fast", "simgrid"])
def test_running_a_flexible_job_slowly_does_not_improve_its_slowdown(run, engine):
    job = sleeper("moldable", 1, 8, "400 / num_nodes", 1) | {"num_nodes_pref": 4}
    on_one = run([job], "--nodes", 1, "--engine", engine)
    assert on_one.jobs["work_time"].tolist() == [400]  # The machine has no more.

    def smallest(cluster):
        for waiting in list(cluster.queue):
            cluster.start(waiting, 1)

    files = {"jobs": json.dumps({"jobs": [job]}).encode()}
    results = batchloop.run(smallest, nodes=8, workload="jobs", files=files, engine=engine)
    assert results.jobs.loc[0, ["execution_time", "work_time", "stretch"]].tolist() == [400, 100, 4]
    assert results.summary["mean_bounded_slowdown"] == 4
    assert results.summary["scheduler"].endswith("smallest")


def test_jobs_that_share_an_application_have_their_own_times_alone(run):
    model = sleeper("moldable", 1, 4, "work / num_nodes", 1)
    jobs = [
        model | {"arguments": {"work": work}, "num_nodes_pref": size}
        for work, size in [(400, 4), (800, 4), (400, 2), (400, 4)]
    ]
    without_preference = model | {"arguments": {"work": 1200}}
    found = run([*jobs, without_preference], "--nodes", 4).jobs["work_time"]
    assert found.tolist() == [100, 200, 200, 100, 300]


def test_a_flexible_job_of_a_log_is_measured_against_its_logged_time(run):
    log = swf((0, 1000, 4), (10, 500, 2))
    jobs = run(log, "--nodes", 16, "--malleable", "100%", "--policy", "malleable-min").jobs
    assert jobs["work_time"].tolist() == [1000, 500]
    assert (jobs["execution_time"] != jobs["work_time"]).all()


def idle_for(seconds, iterations, **phase):
    job = sleeper("rigid", 1, 1, str(seconds), iterations, **phase)
    return {key: job[key] for key in ("type", "submit_time", "application_model")} | {
        "num_nodes": 1
    }


@pytest.mark.parametrize(
    ("job", "every", "lost"),
    [
        (fixed(0, 10_000), 0, 9000),
        (fixed(0, 10_000), 2000, 1000),
        (idle_for(1250, 8), 0, 9000),
        (idle_for(1250, 8), 2000, 1500),  # The checkpoint at 8000 has six iterations.
        (idle_for(1250, 8, checkpoint=True), 0, 250),
    ],
)
def test_a_requeued_job_that_never_waited_has_lost_work_and_no_wait(run, job, every, lost):
    done = run([job], "--nodes", 2, "--checkpoint-every", every, outages="failure,0,9000,99999\n")
    row = done.jobs.iloc[0]
    assert (row["waiting_time"], row["earlier_attempts_time"]) == (0, 9000)
    assert (row["work_time"], row["lost_time"]) == pytest.approx((10_000, lost))
    assert row["bounded_slowdown"] == pytest.approx(1 + lost / 10_000)
    assert done.summary["lost_node_seconds"] == pytest.approx(lost)
    assert done.summary["useful_utilization"] == pytest.approx(10_000 / (10_000 + lost) / 2)
    assert "Lost work" in done.printed


def test_each_stay_in_the_queue_counts_as_waiting(run):
    jobs = [fixed(0, 100), fixed(10, 500)]
    done = run(jobs, "--nodes", 1, "--launch-delay", 5, outages="failure,0,300,340\n")
    assert done.jobs["waiting_time"].tolist() == [5, 95 + 5 + 40 + 5]
    assert done.summary["useful_utilization"] == pytest.approx(600 / 845)


def test_a_job_that_is_killed_has_done_no_useful_work_but_a_logged_failure_has(run):
    done = run([fixed(0, 500, walltime=100), fixed(0, 100, fails=True)], "--nodes", 2)
    assert done.jobs["lost_time"].tolist() == [100, 0]
    assert (done.summary["utilization"], done.summary["useful_utilization"]) == (1, 0.5)


def test_a_given_window_has_the_jobs_submitted_in_it_and_its_own_utilization(run):
    log = swf((0, 100, 2), (50, 100, 1), (60, 100, 2), (400, 100, 2))
    done = run(log, "--nodes", 2, "--measure-from", 50, "--measure-to", 250)
    assert len(done.jobs) == 4
    assert done.summary["mean_waiting_time"] == (50 + 140) / 2
    assert done.summary["window_utilization"] == (100 + 100 + 100) / 400
    assert done.summary["utilization"] == 700 / 1000
    assert "75.0% in the window of 3 min 20 s" in done.printed


def test_a_window_counts_as_from_does_and_follows_the_load(run):
    log = swf(*[(100 * n, 10, 1) for n in range(10)])
    done = run(log, "--nodes", 1, "--from", 200, "--measure-from", 400, "--load", 2)
    assert (done.summary["window"]["start"], done.summary["window"]["end"]) == (300, 550)


def test_a_window_that_reaches_far_past_the_log_gets_a_warning(run):
    log = swf(*[(100 * n, 100, 1) for n in range(11)])
    assert not run(log, "--nodes", 1, "--measure-to", 1050).warnings
    assert "covers only 25% of the window" in run(log, "--nodes", 1, "--measure-to", 4000).warnings


def test_the_time_suspended_stands_beside_the_wait(run):
    jobs = [fixed(0, 100), fixed(10, 30, priority=1)]
    done = run(jobs, "--nodes", 1, "--policy", "priority:preempt=suspend")
    assert (done.summary["mean_waiting_time"], done.summary["mean_suspended_time"]) == (0, 15)
    assert "Mean suspended    15 s" in done.printed


def test_a_window_without_jobs_is_refused(tmp_path):
    (tmp_path / "log").write_text(swf((0, 10, 1), (100, 10, 1)))
    words = ["--workload", tmp_path / "log", "--nodes=1", "--measure-from=1d"]
    done = command("run", *words, "--out", tmp_path / "out")
    assert done.returncode == 2
    assert "no job of the run is submitted between --measure-from" in done.stderr


def test_an_export_leads_with_the_days_that_it_covers(tmp_path):
    log = outside_data("sacct/epcc-cirrus-2024Q1.csv")
    done = Run(tmp_path, "--workload", log, "--nodes=13248", "--policy=easy")
    assert done.summary["utilization"] == pytest.approx(0.216, abs=0.001)
    assert done.summary["window_utilization"] == pytest.approx(0.784, abs=0.001)
    assert done.printed.index("that the workload covers") < done.printed.index("21.6%")


@pytest.mark.parametrize("seed", range(4))
def test_the_figures_are_what_the_tables_give(run, seed):
    draw = random.Random(seed)
    jobs = [
        fixed(20 * n, draw.uniform(5, 900), draw.choice([1, 2, 5]), user=f"u{draw.randrange(4)}")
        | {"account": f"={draw.randrange(70)}", "qos": draw.choice(["high", "low"])}
        for n in range(200)
    ]
    flags = ["--malleable=50%", "--mtbf=3h", "--mttr=5m", f"--checkpoint-every={300 * (seed % 2)}"]
    window = ["--measure-from=500", "--measure-to=3500", f"--launch-delay={seed // 2}"]
    done = run(jobs, "--nodes=64", "--policy=malleable-easy", "--seed", seed, *flags, *window)
    summary, every = done.summary, done.jobs
    assert summary["requeues"] > 0 and summary["reconfigurations"] > 0
    parts = every[["waiting_time", "earlier_attempts_time", "execution_time"]].sum(axis=1)
    assert parts.to_numpy() == pytest.approx(every["turnaround_time"].to_numpy())

    measured = every[every["submission_time"].between(500, 3499)]
    users = measured.groupby("user")["bounded_slowdown"].mean()
    assert summary["user_fairness"] == pytest.approx(users.sum() ** 2 / 4 / (users**2).sum())
    held = done.allocations
    seconds = held["finish_time"].clip(500, 3500) - held["starting_time"].clip(500, 3500)
    used = (seconds * held["number_of_resources"]).sum() / 3000 / 64
    assert summary["window_utilization"] == pytest.approx(used)
    assert summary["window_useful_utilization"] < used

    for by, column in [("qos", "qos"), ("kind", "job_type"), ("user", "user")]:
        groups = done.groups[done.groups["by"] == by].set_index("group")
        for name, waits in measured.groupby(column)["waiting_time"]:
            p95 = np.percentile(waits, 95, method="inverted_cdf")
            found = groups.loc[name, ["jobs", "mean_waiting_time", "p95_waiting_time"]]
            assert found.tolist() == pytest.approx([len(waits), waits.mean(), p95])
        for key in ("utilization", "window_useful_utilization", "lost_node_seconds"):
            assert groups[key].sum() == pytest.approx(summary[key])

    # A rigid job does its work once, however often it is requeued.
    rigid = every[(every["job_type"] == "rigid") & (every["success"] == 1)]
    given = np.array([jobs[index]["run_time"] for index in rigid["job_index"]])
    assert rigid["work_time"].to_numpy() == pytest.approx(given)
    kinds = done.groups[done.groups["by"] == "kind"].set_index("group")
    kept = kinds.loc["rigid", "useful_utilization"] * 64 * summary["makespan"]
    assert kept == pytest.approx((given * rigid["requested_number_of_resources"]).sum())

    accounts = done.groups[done.groups["by"] == "account"]
    assert len(accounts) > 50 and accounts["group"].str.startswith("'=").all()
    listed = summary["groups"]["account"]
    assert (len(listed), listed[-1]["group"]) == (50, None)
    assert sum(group["jobs"] for group in listed) == len(measured)


def test_a_partition_is_used_as_a_part_of_its_own_nodes(run, tmp_path):
    conf = "NodeName=n[1-4] CPUs=1\nPartitionName=a Nodes=n1 Default=YES\n"
    (tmp_path / "slurm.conf").write_text(conf + "PartitionName=b Nodes=n[2-4]\n")
    jobs = [fixed(0, 100, partition="a"), fixed(0, 100, partition="b")]
    groups = run(jobs, "--platform", tmp_path / "slurm.conf").summary["groups"]["partition"]
    assert {group["group"]: group["utilization"] for group in groups} == {"a": 1, "b": 1 / 3}


def test_the_summary_tells_how_it_was_made(tmp_path, server):
    log = tmp_path / "log.swf.gz"
    log.write_bytes(gzip.compress(swf((0, 10, 1)).encode()))
    words = ["--workload", log, "--nodes=2", "--load=2", "--policy=easy:placement=lowest"]
    summary = Run(tmp_path / "here", *words, "--decision-time=3").summary
    assert f"batchloop {summary['version']}\n" == command("--version").stdout
    assert summary["scheduler"] == "easy:placement=lowest"
    assert summary["options"] == {"nodes": 2, "workload": log.name, "load": 2, "decision_time": 3}
    digest = hashlib.sha256(log.read_bytes()).hexdigest()
    assert summary["inputs"] == [
        {"option": "workload", "name": log.name, "bytes": log.stat().st_size, "sha256": digest}
    ]
    there = Run(tmp_path / "there", *words, "--decision-time=3", "--server", server.address)
    assert there.summary == summary
