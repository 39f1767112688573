"""The real Slurm on a site's own files."""

import json
import shlex

import pytest
from conftest import ROOT, output_of
from runs import Run, need_packaged, need_slurm, rigid, times

CASES = ROOT / "tests/data/cases/slurm"
LAG = 8
SUCCESS = "COMPLETED_SUCCESSFULLY"


@pytest.fixture
def case(tmp_path):
    need_slurm()

    def start(words, status=0):
        workload, conf, *flags = shlex.split(words)
        run = Run(tmp_path, "--workload", workload, f"--scheduler=slurm:{conf}", *flags, cwd=CASES)
        return run.end(status) if status else run.checked()

    return start


@pytest.fixture
def site(tmp_path):
    need_slurm()

    def start(jobs, conf, *flags, status=0, **beside):
        for name, text in {"slurm": conf, **beside}.items():
            (tmp_path / f"{name}.conf").write_text(text)
        (tmp_path / "jobs").write_text(json.dumps({"jobs": jobs}))
        scheduler = f"--scheduler=slurm:{tmp_path}/slurm.conf"
        run = Run(tmp_path, "--workload", tmp_path / "jobs", scheduler, *flags)
        return run.end(status) if status else run.checked()

    return start


def places(run):
    return [row["allocated_resources"] for row in run.jobs.values()]


WAITS = {
    "gpu.txt one.conf --nodes 1 --cores 8 --gpus 1 --allocate shares": [0, 600],
    "mem.txt one.conf --nodes 1 --cores 8 --allocate cores": [0, 600],
    "small.txt one-nodef.conf --nodes 1 --cores 8 --allocate shares": [0] * 3,
    "eight.txt memory.conf": [0] * 8,
    "eight.txt include.conf": [0] * 8,
    "m.txt one.conf --outages maint.csv": [1200],
}


@pytest.mark.parametrize("words", WAITS)
def test_jobs_wait_only_for_what_they_lack(case, words):
    run = case(words)
    assert times(run.jobs, "waiting_time") == pytest.approx(WAITS[words], abs=62)
    assert {(row["success"], row.get("requeues", "0")) for row in run.jobs.values()} == {("1", "0")}


def test_a_file_has_the_defaults_of_the_slurm_that_it_was_written_for(case, tmp_path):
    today = case("eight.txt default_select.conf")
    assert max(times(today.jobs, "waiting_time")) < LAG
    assert "select/cons_tres, the default of Slurm 23.11 and later" in today.messages

    old = tmp_path / "old.conf"
    old.write_text("FastSchedule=1\n" + (CASES / "default_select.conf").read_text())
    earlier = case(f"eight.txt {old}")
    assert sum(wait < LAG for wait in times(earlier.jobs, "waiting_time")) == 2
    assert "select/linear, the default of Slurm before 23.11" in earlier.messages


def test_the_user_may_still_ask_for_whole_nodes(case):
    run = case("eight.txt memory.conf --allocate nodes")
    assert sum(wait < LAG for wait in times(run.jobs, "waiting_time")) == 2


def test_a_key_of_a_later_slurm_is_translated(site):
    conf = (CASES / "newer.conf").read_text().replace("Default=YES", "Default=YES PriorityTier=1")
    conf += """PreemptType=preempt/partition_prio
        PreemptMode=CANCEL
        PartitionName=urgent Nodes=ALL PriorityTier=2"""
    jobs = [rigid(0, 1, 300), rigid(50, 1, 300), rigid(100, 1, 10, partition="urgent")]
    assert [row["success"] for row in site(jobs, conf).jobs.values()] == ["1", "0", "1"]


def test_dropped_keys_that_can_change_the_schedule_are_named_apart(site):
    conf = """SlurmctldHost=head
        CacheGroups=0
        Epilog=/bin/clean
        PriorityWeightMoon=5
        NodeName=n1 CPUs=4 RestrictedMoons=1
        PartitionName=p Nodes=ALL Default=YES AllowGroups=staff MaxMoons=2"""
    lines = site([rigid(0, 1, 1)], conf, gres="Name=gpu Cores=0-1").messages.splitlines()
    (weighty,) = (line for line in lines if "which can change the schedule" in line)
    (harmless,) = (line for line in lines if "no bearing on the schedule" in line)
    assert harmless.endswith(": CacheGroups, SlurmctldHost")
    for key in ("Epilog", "PriorityWeightMoon", "RestrictedMoons", "AllowGroups", "MaxMoons"):
        assert key in weighty
    assert "Cores in gres.conf" in weighty
    assert not any("leaves out these settings" in line for line in lines)


def test_a_misspelt_key_is_not_taken_for_one_of_another_version(site):
    run = site([rigid(0, 1, 1)], "PriorityWeigthAge=5\nNodeName=n1", status=2)
    assert "PriorityWeigthAge" in run.messages


def test_added_nodes_need_a_partition(case, tmp_path):
    assert "add node3 and the rest" in case("four.txt two.conf --nodes 5", status=2).messages
    conf = tmp_path / "five.conf"
    conf.write_text((CASES / "two.conf").read_text().replace("elm[1-2] D", "elm[1-2],node[3-4] D"))
    assert places(case(f"four.txt {conf} --nodes 5")) == ["0", "1", "3", "4"]


def test_hosts_are_matched_by_name(case):
    run = case("het.txt het.conf --platform het.xml")
    assert [row["success"] for row in run.jobs.values()] == ["1", "1"]
    assert "the machine has its own" not in run.messages


def test_a_job_gets_its_logged_number_of_nodes(case):
    assert places(case("spread.txt plain.conf --nodes 4 --cores 8 --allocate shares")) == ["0-3"]


def test_the_sites_topology_holds(case):
    assert case("topo/j.json topo/slurm.conf").jobs["0"]["final_state"] == "REJECTED"


def test_a_job_that_ran_past_the_partitions_limit_runs_as_long_again(case, tmp_path):
    # The case's day takes Slurm some seconds, so here it is ten minutes.
    log, conf = tmp_path / "log", tmp_path / "slurm.conf"
    text = (CASES / "timeout.txt").read_text().replace("1-00:00:00", "00:10:00")
    log.write_text(text.replace("02T10:00:17", "01T10:11:17").replace("T11:00", "T10:05"))
    conf.write_text((CASES / "maxtime.conf").read_text().replace("1-00:00:00", "10"))
    run = case(f"{log} {conf}")
    assert times(run.jobs, "execution_time") == [677, 300]
    assert run.jobs["1"]["final_state"] == "COMPLETED_WALLTIME_REACHED"


def test_a_job_with_the_partitions_limit_gets_that(case, tmp_path):
    conf = tmp_path / "slurm.conf"
    conf.write_text("NodeName=n1\nPartitionName=all Nodes=ALL Default=YES MaxTime=30")
    assert case(f"pl.txt {conf}").jobs["1"]["requested_time"] == "1800"


def test_a_qos_suspends_another(site, tmp_path):
    need_packaged("usr/sbin/slurmdbd")
    # Slurm suspends a job for a QOS only in a partition that allows this.
    conf = (
        (CASES / "susp.conf")
        .read_text()
        .replace("Default=YES", "Default=YES OverSubscribe=FORCE:1 QOS=lost")
    )
    conf += "AccountingStorageType=accounting_storage/slurmdbd"
    (tmp_path / "accounts").write_text(
        "add qos high Preempt=normal Priority=10\nmodify account root set qos+=high"
    )
    jobs = [rigid(0, 1, 300, num_cores=1), rigid(100, 1, 50, num_cores=1, qos="high")]
    run = site(jobs, conf, "--slurm-accounts", tmp_path / "accounts")
    first, second = times(run.jobs, "finish_time")
    assert first == pytest.approx(350, abs=LAG)
    assert second < 300
    assert "so they have no limits: lost" in run.messages


def test_jobs_take_turns_on_the_same_cores(site):
    conf = """PreemptMode=GANG
        SchedulerTimeSlice=30
        NodeName=n1 CPUs=4 RealMemory=8000
        PartitionName=p Nodes=ALL Default=YES OverSubscribe=FORCE:2"""
    run = site([rigid(0, 1, 300, num_cores=4, memory_per_node="1G")] * 2, conf)
    assert times(run.jobs, "finish_time") == pytest.approx([585, 585], abs=20)
    assert json.loads((run.out / "summary.json").read_text())["suspensions"] > 15


def test_sockets_threads_and_weights_are_the_files(site):
    conf = """SelectType=select/cons_tres
        SelectTypeParameters=CR_Socket_Memory
        NodeName=DEFAULT Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=8000
        NodeName=dear Weight=9
        NodeName=cheap Weight=1
        PartitionName=p Nodes=ALL Default=YES DefMemPerCPU=100"""
    run = site([rigid(0, 1, 100, num_cores=1)] * 5, conf)
    assert places(run)[:4] == ["1", "1", "0", "0"]
    assert [start >= 100 for start in times(run.jobs)] == [False] * 4 + [True]


def test_a_file_that_wants_slurmdbd_does_not_run_without_it(site, tmp_path):
    slurmctld, root = need_slurm(), tmp_path / "root"
    for folder in ("sbin", "lib", "include"):
        (root / folder).mkdir(parents=True)
    (root / "sbin/slurmctld").symlink_to(slurmctld)
    plugins = output_of("sh", "-c", "echo /usr/lib/*/slurm-wlm").strip()
    (root / "lib/slurm").symlink_to(plugins)
    (root / "include/slurm").symlink_to("/usr/include/slurm")
    conf = "AccountingStorageType=accounting_storage/slurmdbd\nNodeName=n1"
    run = site([rigid(0, 1, 1)], conf, "--slurm-root", root, status=1)
    assert "slurmdbd, sacctmgr or MariaDB is missing" in run.messages


POWER = """SuspendProgram=/sbin/off
    ResumeProgram=/sbin/on
    SuspendTime=100
    ResumeTimeout=600
"""


def test_a_job_waits_for_nodes_that_are_powered_down_and_avoids_them(site):
    conf = POWER + "SuspendExcNodes=n3\nNodeName=n[1-3]"
    jobs = [rigid(0, 1, 1), rigid(200, 1, 10), rigid(300, 3, 60, walltime=60), rigid(500, 3, 1)]
    run = site(jobs, conf, "--slurm-resume-time=90")
    assert times(run.jobs, "waiting_time") == pytest.approx([0, 0, 90, 0], abs=LAG)
    assert places(run)[1] == "2"
    assert run.jobs["2"]["final_state"] == SUCCESS


def test_nodes_sleep_as_the_machine_can(site, tmp_path):
    (tmp_path / "machine.xml").write_text(
        """<?xml version="1.0"?><platform version="4.1"><zone id="z" routing="Full">
        <host id="n1" speed="1Gf,1e-9f,0.1f,0.02f"><prop id="sleep_pstates" value="1:2:3"/>
        <prop id="wattage_per_state" value="100:100,0:0,0:0,0:0"/></host></zone></platform>"""
    )
    jobs = [rigid(0, 1, 10), rigid(1000, 1, 10)]
    run = site(jobs, POWER + "NodeName=n1", "--platform", tmp_path / "machine.xml")
    assert times(run.jobs, "waiting_time") == pytest.approx([0, 50], abs=LAG)
    energy = json.loads((run.out / "summary.json").read_text())["energy_joules"]
    assert energy == pytest.approx(100 * (10 + 100 + 10), abs=100 * LAG)
