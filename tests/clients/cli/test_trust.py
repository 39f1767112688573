"""The error against recorded waits, and the noise of runs with perturbed timing."""

import csv
import json
import random
import statistics
import subprocess

import pytest
from conftest import BATCHLOOP, output_of, outside_data
from runs import busy_log, jobs_in, rigid


def simulate(folder, workload, *flags, out="out"):
    """Returns the summary, and what is printed."""
    text = workload if isinstance(workload, str) else json.dumps({"jobs": workload})
    (folder / "jobs").write_text(text)
    inputs = ["--workload", folder / "jobs", *flags]
    printed = output_of(BATCHLOOP, "run", *inputs, "--out", folder / out)
    output_of(BATCHLOOP, "check", folder / out)
    return json.loads((folder / out / "summary.json").read_text()), printed


def by_group(rows, *keys):
    return {row["group"]: [row[key] for key in keys] for row in rows}


def test_each_error_is_as_worked_out_on_paper(tmp_path):
    jobs = [  # They wait 0, 100, 0 and 200 s.
        rigid(0, 2, 100, recorded_wait=100, partition="a"),
        rigid(0, 1, 100, recorded_wait=0, partition="b"),
        rigid(1000, 2, 200, recorded_wait=40, partition="a"),
        rigid(1000, 1, 100, recorded_wait=360, partition="b"),
        rigid(2000, 1, 1),
        rigid(2000, 3, 1, recorded_wait=7),
    ]
    summary, printed = simulate(tmp_path, jobs, "--nodes=2")
    error = summary["wait_error"]
    assert [error[key] for key in ("jobs", "jobs_not_run")] == [4, 1]
    assert (error["recorded"], error["simulated"]) == (125, 75)
    assert error["gaps"] == {
        "mean": 50,
        "distribution": (0 + 40 + 0 + 160) / 4,
        "by_period": (0 + 100) / 2,
        "by_partition": (70 + 30) / 2,
        "by_size": (70 + 30) / 2,
        "by_job": (100 + 100 + 40 + 160) / 4,
    }
    assert by_group(error["by_size"], "recorded", "simulated") == {"1": [180, 150], "2-4": [70, 0]}
    assert by_group(error["by_period"], "jobs", "simulated") == {0: [2, 50], 960: [2, 100]}
    assert by_group(error["percentiles"], "recorded", "simulated")[75] == [100, 100]
    assert "-40.0%" in printed
    assert '"a": 0 s, recorded 1 min 10 s' in printed
    assert "--noise" in printed


@pytest.mark.parametrize("seed", range(3))
def test_errors_follow_from_the_table_and_vanish_for_a_perfect_twin(tmp_path, seed):
    draw = random.Random(seed)
    jobs = [
        rigid(
            60 * place,
            draw.randint(1, 20),
            draw.randint(1, 500),
            recorded_wait=draw.randint(0, 2000),
            partition=f"p{draw.randrange(70)}",
        )
        for place in range(300)
    ]
    error = simulate(tmp_path, jobs, "--nodes=32")[0]["wait_error"]
    waits = [float(row["waiting_time"]) for row in jobs_in(tmp_path / "out/jobs.csv").values()]
    recorded = [job["recorded_wait"] for job in jobs]
    pairs = zip(sorted(waits), sorted(recorded), strict=True)
    gaps = error["gaps"]
    assert gaps["distribution"] == pytest.approx(statistics.fmean(abs(a - b) for a, b in pairs))
    assert all(gaps["mean"] - 1e-9 <= gap <= gaps["by_job"] + 1e-9 for gap in gaps.values())
    assert (len(error["by_partition"]), error["by_partition"][-1]["group"]) == (50, None)
    for key in ("by_period", "by_partition", "by_qos", "by_size"):
        total = sum(row["jobs"] * row["simulated"] for row in error[key])
        assert total == pytest.approx(sum(waits))

    twin = [job | {"recorded_wait": wait} for job, wait in zip(jobs, waits, strict=True)]
    assert set(simulate(tmp_path, twin, "--nodes=32")[0]["wait_error"]["gaps"].values()) == {0}


def test_a_partition_whose_name_is_no_utf8_leaves_the_summary_readable(tmp_path):
    name = "x" * 199 + "é"  # The summary cuts it within that letter.
    summary, _ = simulate(tmp_path, [rigid(0, 1, 1, recorded_wait=0, partition=name)], "--nodes=1")
    assert summary["wait_error"]["by_partition"][0]["group"].startswith("x" * 199)


def test_noise_leaves_the_run_alone_and_repeats_itself_also_on_a_server(tmp_path, server):
    flags = [busy_log(200, 16), "--nodes=16", "--policy=easy", "--malleable=20%"]
    plain, printed = simulate(tmp_path, *flags, out="plain")
    assert "Noise" not in printed
    noisy, printed = simulate(tmp_path, *flags, "--noise=4")
    assert simulate(tmp_path, *flags, "--noise=4", "--server", server.address)[0] == noisy
    noise = noisy.pop("noise")
    assert noisy | {"crc32": ""} == plain | {"crc32": ""}
    assert (noise["runs"], noise["jitter_seconds"]) == (4, 5)
    spread = noise["mean_waiting_time"]
    assert spread["low"] < spread["mean"] < spread["high"]
    assert 0 < noise["gaps"]["mean"] <= spread["high"] - spread["low"]
    assert f"{spread['low']:.1f} to {spread['high']:.1f} s" in printed


def test_noise_changes_nothing_but_the_timing(tmp_path):
    # With another seed, other jobs would be moldable, and run for longer at their least size.
    jobs = [rigid(10_000 * place, 8, 50 * place + 10) for place in range(20)]
    summary, _ = simulate(tmp_path, jobs, "--nodes=8", "--moldable=50%", "--noise=3")
    spread = summary["noise"]["mean_turnaround_time"]
    assert [spread["low"], spread["high"]] == pytest.approx([summary["mean_turnaround_time"]] * 2)


def test_noise_shows_the_group_whose_wait_hangs_on_a_second(tmp_path):
    # The last job fits before the wide one only if it is delayed no more than the first.
    jobs = [
        rigid(0, 1, 100, walltime=100, partition="first"),
        rigid(10, 2, 1000, walltime=1000, partition="wide"),
        rigid(50, 1, 50, walltime=50, partition="last"),
    ]
    flags = ["--nodes=2", "--policy=easy", "--noise=12"]
    groups = by_group(simulate(tmp_path, jobs, *flags)[0]["noise"]["by_partition"], "low", "high")
    assert groups["first"] == [0, 0]
    assert groups["wide"] == pytest.approx([90, 90], abs=5)
    assert groups["last"] == pytest.approx([0, 1050], abs=5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--noise=1"], "--noise"),
        (["--noise=2", "--engine=simgrid"], "one simulation"),
        (["--noise=2", "--scheduler=batsim"], "serves one run"),
    ],
)
def test_noise_is_refused_where_it_cannot_be_measured(tmp_path, flags, message):
    command = [BATCHLOOP, "run", "--generate=lublin", "--nodes=8", *flags, "--out", tmp_path]
    done = subprocess.run(command, text=True, capture_output=True)
    assert (done.returncode, message in done.stderr) == (2, True)


@pytest.mark.parametrize("kind", ["delay", "msg"])
@pytest.mark.parametrize("seed", range(1, 7))
def test_mean_waits_are_near_those_of_a_real_machine(tmp_path, kind, seed):
    folder = outside_data("measured/oar-graphene")
    real = []
    for table in folder.glob(f"real-seed{seed}?.csv"):
        with table.open() as file:
            real += [int(job["start"]) - int(job["submit"]) for job in csv.DictReader(file)]
    flags = ["--workload", folder / f"workload-{kind}-seed{seed}.json.gz", "--nodes=32"]
    flags += ["--platform", folder / "graphene.xml", "--policy=conservative", "--launch-delay=2"]
    output_of(BATCHLOOP, "run", *flags, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["nodes"], summary["completed"]) == (32, 800)
    assert summary["mean_waiting_time"] == pytest.approx(statistics.fmean(real), rel=0.15)
