import json
from pathlib import Path

import pytest
from conftest import ROOT, sleeper
from runs import Run, busy_log, eventually, is_gone, need_packaged, overtakers, rigid, times
from unequal_site import AMPERE, BIG, CHOOSY, DEBUG, NODES, VOLTA, hosts_of, job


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


def moldable(submit_time, least, most, kind="moldable", **more):
    return sleeper(kind, least, most, "400 / num_nodes", 1, submit_time) | {"walltime": 500} | more


def test_oar_chooses_the_size_that_ends_first(oar):
    stated = {"attributes": {"walltimes": "1=450, 2=4m, 4=2 min"}}
    jobs = [moldable(0, 1, 4, **stated)]
    # Waiting 30 s for all four nodes is quicker than starting on two. Waiting 1000 s is not.
    jobs += [rigid(1000, 2, 30, walltime=30), moldable(1001, 1, 4, **stated)]
    jobs += [rigid(2000, 2, 1000, walltime=1000), moldable(2001, 1, 4, **stated)]
    jobs += [
        moldable(4000, 1, 9, "malleable"),
        sleeper("evolving", 2, 4, submit_time=5000, evolving_request="4"),
    ]
    jobs += [moldable(6000, 1, 4, attributes={"walltimes": "1=100"})]
    run = oar(jobs, 4).checked()
    sizes = [len(hosts_of(row, "nodes")) for row in run.jobs.values()]
    assert sizes == [4, 2, 4, 2, 2, 4, 2, 1]
    assert times(run.jobs, "execution_time")[-1] == 100  # the walltime of its size
    assert "run as moldable, though malleable" in run.messages
    assert "denied a change of size" in run.messages


@pytest.mark.parametrize("allocate", ["nodes", "cores"])
def test_a_logs_moldable_jobs_keep_within_the_walltime_of_their_size(oar, allocate):
    jobs = [sleeper("moldable", 9, 9, "5000", 1)]
    jobs += [rigid(time, 4, 600, walltime=600) for time in (1, 10000)]
    run = oar(jobs, 10, "--moldable=100%", "--allocate", allocate).checked()
    assert [row["success"] for row in run.jobs.values()] == ["1"] * 3
    assert [len(hosts_of(row, "nodes")) for row in run.jobs.values()] == [9, 1, 10]


@pytest.mark.parametrize("text", ["2", "9=10", "2=1h", "two=10", ""])
def test_bad_walltimes_of_sizes_are_refused_before_the_run(oar, text):
    run = oar([moldable(0, 1, 4, attributes={"walltimes": text})], 4).end(2)
    assert 'job "0": attributes: walltimes: expected' in run.messages


def test_a_launch_delay_is_no_part_of_the_walltime(oar):
    jobs = [rigid(0, 1, 100, walltime=100), rigid(0, 1, 7200), rigid(0, 2, 10, walltime=10)]
    run = oar(jobs, 2, "--launch-delay=90.5").checked()
    assert [row["success"] for row in run.jobs.values()] == ["1"] * 3
    assert times(run.jobs) == [90.5, 90.5, 7381]


def test_a_job_states_properties_but_no_other_sql(oar, tmp_path):
    texts = [
        "memory > 100000000000",
        "host = 'plain1'",
        "gpus >= 2 and NOT (features like '%,Old,%' or gpu_type in ('v100'))",
        "host = 'nowhere'",
        "cores = 8); DELETE FROM resources; --",
        "cores = 8) OR (cores = 8",
        "cores = (SELECT 8)",
        "cores = = 8",
        "",
    ]
    run = oar([job(200 * at, attributes={"properties": t}) for at, t in enumerate(texts)], None)
    rows = list(run.checked().jobs.values())
    assert [hosts_of(row, "nodes") for row in rows[:3]] == [{BIG}, {DEBUG}, {AMPERE}]
    assert [row["success"] for row in rows[3:]] == ["0"] * 5 + ["1"]
    assert "expected comparisons of properties, found SELECT" in run.messages


def test_admission_rules_see_a_level_of_gpus(oar, tmp_path):
    (tmp_path / "rules").write_text(
        "my @levels = @{ $ref_resource_list->[0][0][0]{resources} };"
        'die(join("", map { "/$_->{resource}=$_->{value}" } @levels) . "\\n");'
    )
    jobs = [job(num_gpus_per_node=1), job(cores=5, num_gpus_per_node=1)]
    run = oar(jobs, None, "--allocate=shares", "--oar-rules", tmp_path / "rules").checked()
    assert 'job "0" refused by OAR: /network_address=1/gpu=1' in run.messages
    assert 'job "1" refused by OAR: /network_address=1/gpu=2' in run.messages


def test_an_advance_reservation_starts_on_time_or_is_refused(oar):
    at = {"attributes": {"start_at": "3h"}, "walltime": 600}
    jobs = [rigid(0, 2, 500, **at), rigid(1, 1, 10, **at), rigid(2, 1, 100, walltime=200)]
    run = oar([*jobs, rigid(3, 1, 100, walltime=20000)], 2).checked()
    assert run.jobs.pop("1")["final_state"] == "REJECTED"
    assert times(run.jobs) == [10800, 2, 11300]
    assert "cannot reserve the resources for start_at" in run.messages


def test_jobs_wait_for_maintenance_and_are_not_hit(oar, tmp_path):
    (tmp_path / "outages").write_text(
        "start,end,nodes,kind,every\n1000,9000,all,maintenance,1d\n500,1200,0,maintenance,\n"
    )
    jobs = [rigid(0, 1, 800, walltime=900), rigid(0, 1, 1500, walltime=2000)]
    jobs += [rigid(40 * 86400, 1, 1500, walltime=2000)]
    run = oar(jobs, 2, "--outages", tmp_path / "outages").checked()
    assert times(run.jobs) == [0, 9000, 40 * 86400 + 9000]
    assert [row["requeues"] for row in run.jobs.values()] == ["0"] * 3


def test_noise_is_measured_under_oar_and_its_warnings_come_once(oar):
    jobs = [rigid(0, 1, 100, walltime=100, qos="gold"), rigid(50, 1, 10, walltime=10)]
    run = oar(jobs, 1, "--noise=2").checked()
    spread = json.loads((run.out / "summary.json").read_text())["noise"]["mean_waiting_time"]
    assert 22.5 < spread["low"] < spread["high"] < 27.5
    assert run.messages.count("without the qos") == 1
