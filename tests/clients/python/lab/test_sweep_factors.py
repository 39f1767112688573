"""Real Slurm and OAR as policies of a study."""

import argparse
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile

import pandas as pd
import psutil
import pytest
from distributed import Client
from runs import eventually, is_gone, need_packaged, need_slurm, rigid

from batchloop.lab import repeat
from batchloop.lab.sweep.dispatch import sweep
from batchloop.lab.sweep.recipe import carry_out
from batchloop.lab.sweep.runner import Runner
from batchloop.lab.sweep.study import read_study
from batchloop.lab.sweep.variants import with_keys

# The second job waits for all GPU nodes of today. Only backfilling lets the third start before it.
JOBS = [
    rigid(0, 1, 1000, walltime=1200, num_gpus_per_node=2, partition="gpu"),
    rigid(10, 2, 100, walltime=120, num_gpus_per_node=2, partition="gpu"),
    rigid(20, 1, 100, walltime=120, num_gpus_per_node=2, partition="gpu"),
]
FILES = {
    "jobs.json": json.dumps({"jobs": JOBS}),
    "site/slurm.conf": "ClusterName=tiny\nTopologyPlugin=topology/tree\nGresTypes=gpu\n"
    # Of two lines the later counts, and of two items the first.
    "SchedulerParameters=bf_interval=-1\n"
    "SchedulerParameters=bf_interval=30,sched_interval=60,bf_interval=-1\n"
    "Include parts/nodes.conf\n",
    "site/parts/nodes.conf": "NodeName=DEFAULT CPUs=2 RealMemory=100\n"
    "NodeName=g[1-2] Gres=gpu:2\nNodeName=c1\n"
    "PartitionName=gpu Nodes=g[1-2] Default=YES DefMemPerCPU=1\nPartitionName=cpu Nodes=c1\n",
    "site/gres.conf": "NodeName=g[1-2] Name=gpu Type=a100 Count=2\n",
    "site/topology.conf": "SwitchName=a Nodes=g[1-2]\nSwitchName=b Nodes=c1\n"
    "SwitchName=top Switches=a,b\n",
}


def study_of(folder, text, files=None):
    for name, content in (FILES | (files or {}) | {"study.toml": text}).items():
        (folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "in" / name).write_text(content)
    study = read_study(folder / "in/study.toml")
    shutil.rmtree(folder / "in")  # A worker has none of these files.
    return study


@pytest.fixture(scope="module")
def client():
    """Its two workers are threads of this process, which start much faster."""
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, host="127.0.0.1", protocol="tcp://", **options) as client:
        yield client


def test_slurm_and_its_model_follow_the_same_keys_and_nodes(tmp_path, client, capsys):
    need_slurm()
    text = """
    workloads = "jobs.json"
    machines.site = { platform = "site/slurm.conf", add_nodes = [0, 2], like = "a100" }
    policies.slurm.SchedulerParameters.bf_interval = [30, -1]
    policies.slurm-model.SchedulerParameters.bf_interval = [30, -1]
    """
    sweep(study_of(tmp_path, text), tmp_path, client)
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert list(runs["status"]) == ["done"] * 8
    factors = ["policy", "add_nodes", "policy_SchedulerParameters.bf_interval"]
    waits = runs.set_index(factors)["mean_waiting_time"].sort_index()
    for policy in ("slurm", "slurm-model"):
        assert waits[policy, 0, 30] == pytest.approx(990 / 3, abs=15)
        assert waits[policy, 0, -1] == pytest.approx((990 + 1080) / 3, abs=15)
        assert waits[policy, 2].max() < 5
    real = runs[runs["policy"] == "slurm"].iloc[-1]
    assert real["nodes"] == 5
    assert real["version"].split()[1] == "slurm"

    repeat.run(argparse.Namespace(run_folder=tmp_path / real["run"], out=tmp_path / "again"))
    assert "agree with the sweep" in capsys.readouterr().out


def test_slurms_file_is_the_machine_if_there_is_no_other_and_brings_its_script(tmp_path):
    need_slurm()
    script = """
    function slurm_job_submit(job) return job.time_limit > 5 and slurm.ERROR or slurm.SUCCESS end
    function slurm_job_modify() return slurm.SUCCESS end
    """
    text = """
    workloads = "jobs.json"
    policies.real = { scheduler = "slurm:site/slurm.conf", JobSubmitPlugins = "lua" }
    """
    study = study_of(tmp_path, text, {"site/job_submit.lua": script})
    recipe = study.runs[0].recipe
    outcome = carry_out(recipe, study.blobs)
    assert (outcome.results.summary["nodes"], outcome.results.summary["rejected"]) == (3, 1)
    if outcome.version.split()[-1] < "25.11":
        later = with_keys(recipe, study.blobs, {"requeue_delay": 1})
        assert "needs Slurm 25.11" in carry_out(later, study.blobs).error


def test_oar_follows_a_key(tmp_path, client):
    need_packaged("usr/lib/oar/oar_meta_sched")
    text = """
    workloads = "jobs.json"
    machines = 2
    policies.oar.SCHEDULER_RESOURCE_ORDER = ["resource_id ASC", "resource_id DESC"]
    """
    study = study_of(tmp_path, text, {"jobs.json": json.dumps({"jobs": [rigid(0, 1, 9)]})})
    sweep(study, tmp_path, client, keep_results=True)
    runs = pd.read_csv(tmp_path / "runs.csv")
    jobs = [pd.read_csv(tmp_path / run / "jobs.csv") for run in runs["run"]]
    assert [table["allocated_resources"].item() for table in jobs] == [0, 1]


def slow_study(folder):
    """Slurm takes a pass each virtual second of ten years."""
    need_slurm()
    jobs = [rigid(0, 2, 3e8), rigid(1, 2, 1)]
    text = "workloads = 'jobs.json'\nmachines = 'site/slurm.conf'\npolicies.slurm.bf_interval = 1"
    return study_of(folder, text, {"jobs.json": json.dumps({"jobs": jobs})})


def processes_of_run():
    """Those of the first run below this process, once its slurmctld is there."""
    for child in psutil.Process().children(recursive=True):
        try:
            if child.name() == "slurmctld" and "-V" not in child.cmdline():
                return [child.parent(), *child.parent().children(recursive=True)]
        except psutil.Error:
            continue
    return []


def test_a_timeout_leaves_no_daemon(tmp_path):
    study, seen = slow_study(tmp_path), []

    def wait_for_slurm():
        seen.extend(eventually(processes_of_run))
        return True

    outcome = carry_out(study.runs[0].recipe, study.blobs, timeout=0.01, is_wanted=wait_for_slurm)
    assert "longer than 0.01 s" in outcome.error
    assert all(is_gone(process.pid) for process in seen)


def test_a_client_that_goes_leaves_no_daemon(tmp_path, client):
    study = slow_study(tmp_path)
    with Client(client.cluster, set_as_default=False) as other:
        runner = Runner(other, study.blobs, None)
        runner.submit(study.runs[0].recipe)
        processes = eventually(processes_of_run)
    eventually(lambda: all(is_gone(process.pid) for process in processes))


def test_a_worker_that_dies_leaves_no_daemon(tmp_path):
    study = slow_study(tmp_path)
    (tmp_path / "task").write_bytes(pickle.dumps((carry_out, study.runs[0].recipe, study.blobs)))
    program = "import pickle; call, *rest = pickle.load(open('task', 'rb')); call(*rest)"
    environment = os.environ | {"TMPDIR": tempfile.mkdtemp()}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=environment) as worker:
        try:
            processes = eventually(processes_of_run)
        finally:
            worker.kill()
    eventually(lambda: all(is_gone(process.pid) for process in processes))
    shutil.rmtree(environment["TMPDIR"], ignore_errors=True)
