"""Reports and sweeps of runs whose jobs share nodes."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import BATCHLOOP, output_of
from runs import rigid

import batchloop
from batchloop.errors import BadInputError
from batchloop.lab.cli import main
from batchloop.lab.report import curves, gantt, shared_nodes
from batchloop.lab.report.run_folder import read_run
from batchloop.lab.sweep.table import means_of

MACHINE = ["--nodes=2", "--cores=8", "--gpus=2", "--memory=16G"]


def write_jobs(folder, count):
    """They all have one id, so only their indices tell them apart."""
    draw = np.random.default_rng(1).integers
    jobs = [
        rigid(10 * number, 1, int(draw(20, 90)), id="7", user="ann", num_cores=int(draw(1, 7)))
        | {"memory_per_node": f"{draw(1, 8)}G", "num_gpus_per_node": number % 2}
        | {"exclusive": number % 9 == 8, "priority": int(draw(3)), "qos": "007"}
        for number in range(count)
    ]
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    return folder / "jobs.json"


def simulate(out, workload, *flags):
    output_of(BATCHLOOP, "run", "--workload", workload, *flags, "--out", out)
    output_of(BATCHLOOP, "check", out)
    return out


@pytest.fixture(scope="module")
def preempted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shares")
    flags = [*MACHINE, "--allocate=shares", "--policy=fcfs:preempt=suspend"]
    return simulate(folder / "run", write_jobs(folder, 40), *flags)


def test_the_curves_and_slowdowns_agree_with_the_summary(preempted):
    run = read_run(preempted, "run")
    assert run.summary["suspensions"] > 0
    edges = np.linspace(0, run.summary["makespan"], 51)
    for name, key in {"cores": "core", "memory": "memory", "gpus": "gpu"}.items():
        levels = curves.resource_levels(run, name, edges)
        assert levels.mean() == pytest.approx(run.summary[f"{key}_utilization"])
    assert run.jobs["slowdown"].mean() == pytest.approx(run.summary["mean_bounded_slowdown"])
    image = shared_nodes.mean_occupancy(run.resources.shares, (0, edges[-1]), 2, (2, 7))
    assert image.mean() == pytest.approx(run.summary["utilization"])
    assert run.jobs["node_seconds"].sum() / 2 / edges[-1] == pytest.approx(image.mean())


def test_a_suspended_job_draws_no_power(tmp_path):
    kind = {"count": 1, "cores": 4, "watts": {"idle": 0, "busy": 400}}
    (tmp_path / "machine.json").write_text(json.dumps({"node_kinds": [kind]}))
    jobs = [rigid(0, 1, 20, num_cores=4), rigid(10, 1, 10, num_cores=1, priority=1)]
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    flags = ["--platform", tmp_path / "machine.json", "--policy=fcfs:preempt=suspend"]
    out = simulate(tmp_path / "run", tmp_path / "jobs.json", *flags, "--allocate=shares")
    watts = curves.usage(read_run(out, "run")).axes[-1].patches[0].get_data().values
    assert watts[[0, len(watts) // 2, -1]] == pytest.approx([400, 100, 400])


def test_jobs_on_a_shared_node_do_not_cover_each_other(preempted):
    run = read_run(preempted, "run")
    figure, caption = gantt.gantt(run, (0, run.end))
    assert "its part of the cores" in caption
    axes = figure.axes[0]
    boxes = np.array([path.get_extents().extents for path in axes.collections[-1].get_paths()])
    lows = np.maximum(boxes[:, None, :2], boxes[None, :, :2])
    highs = np.minimum(boxes[:, None, 2:], boxes[None, :, 2:])
    overlaps = (highs - lows).clip(0).prod(axis=2)
    assert overlaps.sum() == pytest.approx(overlaps.trace())
    whole_area = np.ptp(axes.get_xlim()) * 2
    assert overlaps.trace() / whole_area == pytest.approx(run.summary["utilization"])


def run_of(folder, jobs, *flags):
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    return read_run(simulate(folder / "run", folder / "jobs.json", *flags), "run")


def suspension_lines(run, window):
    """The start, end and height of each."""
    figure, caption = gantt.gantt(run, window)
    axes = figure.axes[0]
    assert ("suspended" in caption) == bool(axes.lines) == bool(axes.get_legend())
    triples = [triple for line in axes.lines for triple in line.get_xydata().reshape(-1, 3, 2)]
    return [(first[0], last[0], first[1]) for first, last, _ in triples]


@pytest.mark.parametrize(
    ("allocate", "size", "beside_its_block", "on_its_nodes"),
    [
        ("nodes", {}, 0.8, 0.8),
        ("shares", {"num_cores": 3}, 0.6, 0.8),
        ("cores", {"num_cores": 3}, 2.4, 2.4),
    ],
)
def test_the_gantt_chart_marks_a_suspension(
    tmp_path, allocate, size, beside_its_block, on_its_nodes
):
    jobs = [rigid(100, 1, 20, **size), rigid(110, 1, 30, priority=1, **size)]
    flags = ["--nodes=1", "--cores=4", f"--allocate={allocate}", "--policy=fcfs:preempt=suspend"]
    run = run_of(tmp_path, jobs, *flags)
    assert suspension_lines(run, (0, run.end)) == [(10, 40, pytest.approx(beside_its_block))]
    assert suspension_lines(run, (20, 30)) == [(10, 40, pytest.approx(on_its_nodes))]
    assert suspension_lines(run, (40, 50)) == []


def test_the_gantt_chart_marks_each_suspension_once_unless_they_are_too_many(
    preempted, monkeypatch
):
    run = read_run(preempted, "run")
    assert len(suspension_lines(run, (0, run.end))) == run.summary["suspensions"]
    monkeypatch.setattr(gantt, "_MOST_MARKS", 1)
    figure, caption = gantt.gantt(run, (0, run.end))
    assert "too many to mark" in caption
    assert not figure.axes[0].lines


def test_a_job_is_in_the_queue_until_it_is_cancelled(tmp_path):
    jobs = [rigid(5, 1, 100), rigid(5, 1, 10, cancel_after=50)]
    queue = curves.load([run_of(tmp_path, jobs, "--nodes=1")]).axes[1]
    assert queue.patches[0].get_data().values == pytest.approx([1] * 200 + [0] * 200)


def test_a_report_has_each_resource_and_says_cores_where_it_counts_cores(preempted, tmp_path):
    cores = tmp_path / "cores.json"
    cores.write_text(json.dumps({"jobs": [rigid(0, 3, 10, user="ann")]}))
    by_core = simulate(tmp_path / "by-core", cores, "--nodes=2", "--cores=8", "--allocate=cores")
    pages = {}
    for folder in (preempted, by_core):
        assert main(["report", str(folder), "--out", str(tmp_path / "page.html")]) == 0
        pages[folder] = (tmp_path / "page.html").read_text()
    for words in ("Cores, memory and GPUs", "GPUs in use (%)", "Suspensions", "Node-hours"):
        assert words in pages[preempted]
        assert words not in pages[by_core]
    assert "Core-hours" in pages[by_core]
    assert ">Nodes<" not in pages[by_core]
    assert gantt.gantt(read_run(by_core, ""), (0, 10))[0].axes[0].get_ylabel() == "Core"


def test_a_changed_table_of_shares_is_refused(preempted, tmp_path):
    for file in preempted.iterdir():
        (tmp_path / file.name).write_bytes(
            file.read_bytes()[: 200 if "shares" in file.name else None]
        )
    with pytest.raises(BadInputError, match=r"shares\.csv: it is cut short"):
        read_run(tmp_path, "run")


def test_results_give_the_tables_with_their_text_unchanged(preempted):
    results = batchloop.Results({file.name: file.read_bytes() for file in preempted.iterdir()})
    assert results.machine["memory"].tolist() == [16 << 30] * 2
    assert set(results.jobs["qos"]) == {"007"}
    assert len(results.shares) == len(results.allocations)
    assert len(results.suspensions) == results.summary["suspensions"]


def test_memory_and_the_unit_of_allocation_are_factors_of_a_sweep(tmp_path):
    write_jobs(tmp_path, 12)
    (tmp_path / "study.toml").write_text(
        'workloads = ["jobs.json"]\nmachines = [2]\n[parameters]\ncores = 8\ngpus = 2\n'
        'memory = ["8G", "64 GiB"]\nallocate = ["nodes", "shares"]\n'
    )
    out = tmp_path / "out"
    assert main(["sweep", str(tmp_path / "study.toml"), "--workers=1", "--out", str(out)]) == 0
    runs = pd.read_csv(out / "runs.csv").set_index(["allocate", "memory"])
    waits = runs["mean_waiting_time"]
    assert waits["shares", 64 << 30] < waits["shares", 8 << 30] < waits["nodes", 8 << 30]
    used = runs["memory_utilization"]["nodes"]
    assert used[8 << 30] == pytest.approx(8 * used[64 << 30])
    assert "Memory in use (%)" in (out / "report.html").read_text()


def test_a_seed_without_suspensions_counts_in_their_mean():
    rows = means_of([{"jobs": 5, "suspensions": 4}, {"jobs": 5}, {}])
    assert {row["metric"]: row["mean"] for row in rows} == {"jobs": 5, "suspensions": 2}
