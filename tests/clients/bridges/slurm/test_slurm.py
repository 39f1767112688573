import csv
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path
from statistics import mean

import pytest
from conftest import BATCHLOOP, ROOT, output_of, sleeper, swf
from runs import (
    Run,
    busy_log,
    eventually,
    is_gone,
    jobs_in,
    need_packaged,
    need_slurm,
    overtakers,
    rigid,
    times,
)

EXAMPLES = ROOT / "examples/slurm"
BASE = f"Include {EXAMPLES}/slurm.conf\n"
# Slurm's main loop wakes once a second, and tries no more often than every few.
LAG = 4


@pytest.fixture
def slurm(tmp_path):
    need_packaged("usr/sbin/slurmctld-wlm")

    def start(workload, nodes, conf=BASE, *flags, **options):
        text = workload if isinstance(workload, str) else json.dumps({"jobs": workload})
        (tmp_path / "jobs").write_text(text)
        if isinstance(conf, str):
            (tmp_path / "slurm.conf").write_text(conf)
            conf = tmp_path / "slurm.conf"
        inputs = ["--workload", tmp_path / "jobs", "--nodes", str(nodes)]
        return Run(tmp_path, *inputs, "--scheduler", f"slurm:{conf}", *flags, **options)

    return start


def test_backfill_overtakes_and_repeats_itself_also_on_a_server(slurm, server):
    log, conf = busy_log(200, 64), EXAMPLES / "slurm.conf"
    first = slurm(log, 64, conf).checked()
    assert {job["final_state"] for job in first.jobs.values()} == {"COMPLETED_SUCCESSFULLY"}
    assert len(first.jobs) == 200
    assert overtakers(first.jobs) > 20
    assert first.messages == ""
    assert slurm(log, 64, conf, "--server", server.address).checked().files() == first.files()


def test_builtin_keeps_the_order_until_the_plugin_puts_short_jobs_first(slurm, tmp_path):
    log = busy_log(200, 64)
    plain = slurm(log, 64, BASE + "SchedulerType=sched/builtin").checked().jobs
    assert overtakers(plain) == 0

    plugin = shutil.copytree(EXAMPLES, tmp_path / "example") / "plugin"
    name = "job_submit_short_first"
    output_of("cc", "-shared", "-fPIC", "-o", f"{name}.so", f"{name}.c", cwd=plugin)
    with (plugin / "slurm.conf").open("a") as conf:
        conf.write("SchedulerType=sched/builtin\n")
    jobs = slurm(log, 64, plugin / "slurm.conf").checked().jobs
    short = {key: job for key, job in jobs.items() if float(job["requested_time"]) <= 1800}
    long = {key: job for key, job in jobs.items() if key not in short}
    assert overtakers(jobs) > 20
    assert overtakers(short) == overtakers(long) == 0
    waits = list(zip(times(short, "submission_time"), times(short), strict=True))
    assert not any(since < start < until for start in times(long) for since, until in waits)


def test_run_times_depend_on_where_slurm_puts_the_jobs(slurm, tmp_path):
    output_of(EXAMPLES / "fat-tree/run.sh", BATCHLOOP, tmp_path)
    flat, tree = (jobs_in(tmp_path / name / "jobs.csv") for name in ("flat", "tree"))
    assert mean(times(tree, "execution_time")) < 0.9 * mean(times(flat, "execution_time"))


def test_a_partition_limits_time_and_size(slurm):
    conf = "EnforcePartLimits=ALL\nPartitionName=p Nodes=ALL Default=YES MaxTime=10 MaxNodes=2"
    run = slurm([rigid(0, 1, 5000), rigid(0, 3, 10), rigid(0, 1, 100)], 4, conf).checked()
    states = [job["final_state"] for job in run.jobs.values()]
    assert states == ["COMPLETED_KILLED", "REJECTED", "COMPLETED_SUCCESSFULLY"]
    assert 600 <= float(run.jobs["0"]["execution_time"]) <= 635
    assert 'job "0" ended by Slurm as TIMEOUT' in run.messages
    assert 'job "1" refused by Slurm: Node count specification invalid' in run.messages


def test_a_job_that_slurm_never_starts_is_rejected_with_the_reason(slurm):
    conf = "PartitionName=p Nodes=ALL Default=YES MaxTime=10"
    run = slurm([rigid(0, 1, 10, walltime=7200), rigid(5, 1, 0)], 2, conf).checked()
    assert [job["final_state"] for job in run.jobs.values()] == [
        "REJECTED",
        "COMPLETED_SUCCESSFULLY",
    ]
    assert "PartitionTimeLimit" in run.messages


@pytest.mark.parametrize("mode", ["REQUEUE", "CANCEL"])
def test_an_urgent_job_preempts(slurm, mode):
    conf = f"""PreemptType=preempt/partition_prio
        PreemptMode={mode}
        PartitionName=low Nodes=ALL Default=YES PriorityTier=1
        PartitionName=urgent Nodes=ALL PriorityTier=2"""
    jobs = (
        slurm([rigid(0, 2, 1000), rigid(300, 2, 500, partition="urgent")], 2, conf).checked().jobs
    )
    assert 300 <= float(jobs["1"]["starting_time"]) <= 365
    if mode == "REQUEUE":
        assert (jobs["0"]["requeues"], jobs["0"]["success"]) == ("1", "1")
        assert float(jobs["0"]["starting_time"]) >= float(jobs["1"]["finish_time"])
    else:
        assert jobs["0"]["final_state"] == "COMPLETED_KILLED"


def test_a_failed_node_requeues_its_job_and_stays_down_until_repaired(slurm, tmp_path):
    (tmp_path / "outages").write_text("start,end,nodes,kind\n100,2000,0,failure\n")
    jobs = [rigid(0, 1, 500), rigid(1000, 2, 10)]
    jobs = slurm(jobs, 2, BASE, "--outages", tmp_path / "outages").checked().jobs
    assert (jobs["0"]["requeues"], jobs["0"]["allocated_resources"]) == ("1", "1")
    assert 2000 <= float(jobs["1"]["starting_time"]) <= 2060


def test_a_job_that_shrinks_makes_room(slurm):
    evolving = sleeper("evolving", 1, 4, "300", evolving_request="phase_iteration ? 1 : 4")
    run = slurm([evolving, rigid(10, 3, 50)], 4).checked()
    with (run.out / "allocations.csv").open() as file:
        sizes = [row["number_of_resources"] for row in csv.DictReader(file) if row["job_id"] == "0"]
    assert sizes == ["4", "1"]
    assert 300 <= float(run.jobs["1"]["starting_time"]) <= 365


# Slurm 22.05 waits for a database to give the job a new index.
@pytest.mark.parametrize("storage", ["none", "slurmdbd"])
def test_a_second_shrink_does_not_hang(slurm, storage):
    need_packaged("usr/sbin/slurmdbd")
    evolving = sleeper("evolving", 1, 3, "300", evolving_request="3 - phase_iteration")
    run = slurm(
        [evolving], 3, f"{BASE}AccountingStorageType=accounting_storage/{storage}"
    ).checked()
    assert run.jobs["0"]["reconfigurations"] == "2"


def test_a_job_larger_than_the_machine_is_rejected_at_once(slurm):
    run = slurm(
        [rigid(0, 3, 10), rigid(0, 1, 10)],
        2,
        BASE + "PartitionName=p\u00a0Nodes=ALL\u00a0Default=YES",
    ).checked()
    assert [job["success"] for job in run.jobs.values()] == ["0", "1"]
    assert "larger than the machine" in run.messages


def test_a_logs_qos_and_constraint_reach_slurm_if_it_knows_them(slurm):
    need_packaged("usr/sbin/slurmdbd")
    log = """JobID|QOS|Constraints|Submit|ElapsedRaw|Timelimit|NCPUS
        1|normal|big|1700000000|10|05:00|1
        2|gold|fast|1700000000|10|05:00|1"""
    conf = f"""{BASE}AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageEnforce=qos
        NodeName=n1
        NodeName=n2 Feature=big"""
    run = slurm(log, 2, conf).checked()
    assert [job["allocated_resources"] for job in run.jobs.values()] == ["1", "0"]
    assert 'job "2" submitted without the qos "gold"' in run.messages
    assert 'job "2" submitted without the constraint "fast"' in run.messages


def test_jobs_share_a_node_by_cores(slurm):
    flags = ["--cores", "8", "--allocate", "cores"]
    jobs = (
        slurm(swf(*[(0, 100, size, 120) for size in (3, 5, 8, 12)]), 2, BASE, *flags).checked().jobs
    )
    assert times(jobs) == pytest.approx([0, 0, 0, 100], abs=2 * LAG)


def test_a_job_gets_its_gpus(slurm):
    run = slurm([rigid(0, 2, 100, num_gpus_per_node=2)], 2, BASE, "--gpus", "2").checked()
    assert run.jobs["0"]["success"] == "1"


def test_fair_share_favours_the_light_user_and_limits_apply(slurm, tmp_path):
    need_packaged("usr/sbin/slurmdbd")
    jobs = [rigid(0, 2, 900, user="heavy", walltime=960) for _ in range(6)]
    jobs += [rigid(1000, 2, 100, user="light", walltime=120), rigid(1000, 2, 9, user="small")]
    assert overtakers(slurm(jobs, 2).checked().jobs) == 0

    conf = f"""{BASE}AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageEnforce=limits
        PriorityType=priority/multifactor
        PriorityWeightFairshare=100000"""
    (tmp_path / "accounts").write_text("modify user small set MaxTRES=node=1 # a limit\n")
    fair = slurm(jobs, 2, conf, "--slurm-accounts", tmp_path / "accounts").checked().jobs
    assert fair["7"]["final_state"] == "REJECTED"
    assert float(fair["6"]["starting_time"]) < float(fair["2"]["starting_time"])


def test_a_sites_own_file_keeps_its_policy_and_loses_its_plumbing(slurm, tmp_path):
    conf = f"""ClusterName=Real
        SlurmctldHost=head1
        AuthType=auth/munge
        PrologSlurmctld={tmp_path}/prolog
        StateSaveLocation={tmp_path}/state
        NodeName=slow[1-2] CPUs=128 Weight=10
        NodeName=fast[01-02] CPUs=128 Weight=1
        PartitionName=work Nodes=slow[1-2],fast[01-02] Default=YES"""
    run = slurm([rigid(0, 2, 10)], 4, conf).checked()
    assert run.jobs["0"]["allocated_resources"] == "2-3"
    for key in ("SlurmctldHost", "AuthType", "PrologSlurmctld", "StateSaveLocation", "CPUs"):
        assert key in run.messages
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ("SchedulerType=sched/psychic", "sched/psychic"),
        ("Colour=blue", "Colour"),
        ("ClusterName=a\nnonsense", "slurm.conf:2: expected KEY=VALUE"),
    ],
)
def test_a_bad_file_is_explained(slurm, conf, message):
    assert message in slurm([rigid(0, 1, 1)], 1, conf).end(2).messages


def start_long_run(slurm, tmp_path, *flags):
    (tmp_path / "tmp").mkdir()
    run = slurm(
        [rigid(0, 1, 1e9)], 1, BASE, *flags, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    )
    eventually(lambda: "slurm_agent" in run.children())
    children = run.children()
    return run, children, children["slurmctld"]


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 1), (signal.SIGKILL, -9)])
def test_it_opens_no_port_and_leaves_nothing_behind(slurm, tmp_path, sent, status):
    run, children, controller = start_long_run(slurm, tmp_path)
    tables = "".join(Path(f"/proc/net/{name}").read_text() for name in ("tcp", "udp"))
    sockets = []
    for descriptor in Path(f"/proc/{controller}/fd").iterdir():
        if descriptor.is_socket():
            sockets.append(str(descriptor.stat().st_ino))
    assert sockets
    assert not set(sockets) & set(tables.split())

    run.process.send_signal(sent)
    run.end(status)
    eventually(lambda: all(map(is_gone, children.values())))
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("sent", "message"), [(signal.SIGSTOP, "(--watchdog)"), (signal.SIGKILL, "has ended")]
)
def test_a_hung_or_dead_controller_ends_the_run_with_its_log(slurm, tmp_path, sent, message):
    run, _, controller = start_long_run(slurm, tmp_path, "--watchdog", "5")
    os.kill(controller, sent)
    assert message in run.end(1).messages
    assert "The log of slurmctld ends with" in run.messages
    assert is_gone(controller)


def test_a_plugin_that_crashes_the_controller_is_not_taken_for_a_refusal(slurm, tmp_path):
    plugin = shutil.copytree(EXAMPLES, tmp_path / "example") / "plugin"
    source = plugin / "job_submit_short_first.c"
    source.write_text(source.read_text().replace("(void)user, (void)message;", "__builtin_trap();"))
    output_of("cc", "-shared", "-fPIC", "-o", source.with_suffix(".so"), source)
    run = slurm([rigid(0, 1, 10)], 1, plugin / "slurm.conf").end(1)
    assert "slurmctld has ended" in run.messages
    assert "refused" not in run.messages


def test_it_needs_no_root(slurm):
    if os.geteuid() != 0:
        pytest.skip("the other tests show it")
    # The checkout may be closed to others.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = Path(name)
        shutil.chown(home, "nobody")
        shutil.copytree(Path(BATCHLOOP).parent.parent / "lib/batchloop", home / "lib/batchloop")
        (home / "bin").mkdir()
        for program in (BATCHLOOP, need_slurm()):
            shutil.copy(program, home / "bin")
        shutil.copy(EXAMPLES / "slurm.conf", home)
        (home / "log").write_text(swf((0, 100, 1)))
        flags = ["--workload=log", "--nodes=1", "--scheduler=slurm:slurm.conf", "--out=out"]
        environment = {"PATH": f"{home}/bin:/usr/bin"}
        output_of(home / "bin/batchloop", "run", *flags, cwd=home, user="nobody", env=environment)
        assert jobs_in(home / "out/jobs.csv")["1"]["success"] == "1"
