"""slurm-model is the same policy in the command, on a server, in a sweep and as a baseline."""

import csv
import json
import sys
from pathlib import Path

import gymnasium
import pytest
from conftest import output_of, outside_data
from random_site import RandomSite
from runs import Run

import batchloop.gym  # noqa: F401

STUDY = """
workloads = ["jobs.json"]
machines = ["slurm.conf"]
[policies]
slurm-model = { bf_interval = [30, -1] }
[parameters]
slurm_accounts = "accounts"
"""


def summary_of(run):
    return json.loads((run.out / "summary.json").read_text())


def test_each_way_gives_the_same_waits(tmp_path, server):
    _, accounts = RandomSite(7, with_accounts=True, backfill_interval=30).write(tmp_path)
    files = {"workload": tmp_path / "jobs.json", "platform": tmp_path / "slurm.conf"}
    flags = [*(f"--{key}={path}" for key, path in files.items()), "--policy=slurm-model"]
    run = Run(tmp_path, *flags, *accounts).checked()
    wait = summary_of(run)["mean_waiting_time"]
    assert summary_of(Run(tmp_path, *flags).checked())["mean_waiting_time"] != wait
    assert Run(tmp_path, *flags, *accounts, "--server", server.address).checked().jobs == run.jobs

    (tmp_path / "study.toml").write_text(STUDY)
    lab = Path(sys.executable).parent / "batchloop-lab"
    output_of(lab, "sweep", tmp_path / "study.toml", "--workers=1", "--out", tmp_path / "sweep")
    with (tmp_path / "sweep/runs.csv").open() as file:
        waits = [float(row["mean_waiting_time"]) for row in csv.DictReader(file)]
    assert waits[0] == pytest.approx(wait)
    assert waits[1] > wait

    options = files | {"slurm_accounts": accounts[1], "allocate": "shares", "episode_jobs": 40}
    with pytest.warns(UserWarning, match="leaves out these settings"):  # The agent is no Slurm.
        env = gymnasium.make("batchloop/SelectJob-v0", **options)
    with env:
        env.reset(seed=0)
        assert env.unwrapped.baseline("slurm-model")["mean_waiting_time"] == pytest.approx(wait)


@pytest.mark.parametrize("conf", ["slurm.conf", "slurm-2021-01.conf"])
def test_a_real_site_is_within_the_range_of_its_real_runs(tmp_path, conf):
    site = outside_data("measured/slurm-micro")
    flags = ["--platform", site / conf, "--workload", site / "jobs500.events"]
    accounts = ["--slurm-accounts", site / "sacctmgr.txt"]
    run = Run(tmp_path, *flags, *accounts, "--policy=slurm-model").checked()
    assert run.messages == ""
    assert 46_000 <= summary_of(run)["makespan"] <= 53_000
    assert 8_500 <= summary_of(run)["mean_waiting_time"] <= 13_500
