import json
from pathlib import Path

import pytest
from conftest import ROOT
from runs import Run, busy_log, eventually, is_gone, need_packaged, overtakers, rigid, times
from unequal_site import BIG, CHOOSY, NODES, VOLTA, hosts_of, job


@pytest.fixture
def oar(tmp_path):
    need_packaged("usr/lib/oar/oar_meta_sched")

    def start(workload, nodes, *flags):
        text = workload if isinstance(workload, str) else json.dumps({"jobs": workload})
        (tmp_path / "jobs").write_text(text)
        (tmp_path / "slurm.conf").write_text(NODES)
        machine = f"--nodes={nodes}" if nodes else f"--platform={tmp_path}/slurm.conf"
        inputs = ["--workload", tmp_path / "jobs", machine]
        return Run(tmp_path, *inputs, f"--scheduler=oar:{ROOT}/examples/oar/oar.conf", *flags)

    return start


def test_it_backfills_and_repeats_itself_also_on_a_server(oar, server):
    log = busy_log(30, 16)
    first = oar(log, 16).checked()
    assert [row["success"] for row in first.jobs.values()] == ["1"] * 30
    assert overtakers(first.jobs) > 0
    assert first.messages == ""
    assert oar(log, 16, "--server", server.address).checked().files() == first.files()


def test_admission_rules_refuse_and_set_walltimes(oar, tmp_path):
    (tmp_path / "rules").write_text('die("[RULE] no guests\\n") if $user eq "guest";')
    jobs = [rigid(0, 1, 10000), rigid(0, 1, 10, user="guest"), rigid(0, 1, 10, user="o'; --")]
    flags = [
        "--oar-rules",
        tmp_path / "rules",
        "--oar-scheduler",
        "oar_sched_gantt_with_timesharing",
    ]
    run = oar(jobs, 2, *flags, "--scheduler-log", tmp_path / "log").checked()
    states = [row["final_state"] for row in run.jobs.values()]
    assert states == ["COMPLETED_KILLED", "REJECTED", "COMPLETED_SUCCESSFULLY"]
    assert float(run.jobs["0"]["execution_time"]) == 7200  # OAR's default
    assert "no guests" in run.messages


def test_a_failed_node_is_avoided_until_repaired(oar, tmp_path):
    (tmp_path / "outages").write_text("start,end,nodes,kind\n100,2000,0,failure\n")
    jobs = [rigid(0, 1, 500, walltime=600), rigid(1000, 2, 10, walltime=60)]
    jobs = oar(jobs, 2, "--outages", tmp_path / "outages").checked().jobs
    assert (jobs["0"]["requeues"], jobs["0"]["allocated_resources"]) == ("1", "1")
    assert times(jobs) == [100, 2000]


@pytest.mark.parametrize("allocate", ["nodes", "cores", "shares"])
def test_jobs_get_nodes_that_suit_them_and_share_them_as_far_as_they_can(oar, allocate):
    jobs = [each for each, _ in CHOOSY]
    jobs += [job(2000, num_gpus_per_node=1, gpu_type="v100") for _ in range(3)]
    jobs += [job(2000, memory_per_node="200G", qos="gold") for _ in range(3)]
    run = oar(jobs, None, "--allocate", allocate).checked()
    expected = [hosts for _, hosts in CHOOSY] + [{VOLTA}] * 3 + [{BIG}] * 3
    assert [hosts_of(row, allocate) for row in run.jobs.values()] == expected
    at_once = [start == 2000 for start in times(run.jobs)[len(CHOOSY) :]]
    assert at_once == [True, allocate != "nodes", False] * 2
    assert '3 jobs submitted without the qos "gold"' in run.messages
    assert ("given idle cores too" in run.messages) == (allocate != "nodes")


def test_a_cancelled_job_leaves_oars_queue_and_nodes(oar):
    jobs = [rigid(0, 2, 1000, cancel_after=300), rigid(1, 2, 1000, cancel_after=100)]
    run = oar([*jobs, rigid(2, 2, 10)], 2).checked()
    assert [row["success"] for row in run.jobs.values()] == ["0", "0", "1"]
    assert float(run.jobs["2"]["starting_time"]) == 300


def test_a_queue_scheduler_that_fails_is_reported(oar, tmp_path):
    (tmp_path / "mine").write_text("#!/bin/sh\necho my own last words >&2\nexit 3\n")
    (tmp_path / "mine").chmod(0o755)
    run = oar([rigid(0, 1, 10)], 1, "--oar-scheduler", tmp_path / "mine").end(1)
    assert "my own last words" in run.messages


def test_a_lost_database_is_not_taken_for_a_refusal(oar, tmp_path):
    (tmp_path / "rules").write_text('$dbh->do("SELECT pg_terminate_backend(pg_backend_pid())");')
    run = oar([rigid(0, 1, 10)], 1, "--oar-rules", tmp_path / "rules").end(1)
    assert "the connection to the database is lost" in run.messages
    assert "refused" not in run.messages


def test_a_kill_leaves_nothing_behind(oar):
    run = oar(busy_log(300, 16), 16)
    eventually(lambda: {"perl", "postgres"} <= set(run.children()))
    children = run.children()
    folder = Path(f"/proc/{children['perl']}/cwd").resolve()
    assert (folder / "database").is_dir()
    run.process.kill()
    run.end(-9)
    eventually(lambda: all(map(is_gone, children.values())) and not folder.exists())
