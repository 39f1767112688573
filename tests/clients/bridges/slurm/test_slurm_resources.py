"""The real Slurm on unequal nodes."""

import json
import random

import pytest
from conftest import outside_data, sleeper, swf
from runs import Run, need_packaged, rigid, times
from unequal_site import AMPERE, BIG, CHOOSY, NODES, VOLTA, hosts_of, job

SELECT = "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core\n"
SITE = SELECT + NODES
LAG = 8


@pytest.fixture
def slurm(tmp_path):
    need_packaged("usr/sbin/slurmctld-wlm")

    def start(workload, conf, *flags, status=0):
        text = workload if isinstance(workload, str) else json.dumps({"jobs": workload})
        (tmp_path / "jobs").write_text(text)
        (tmp_path / "slurm.conf").write_text(conf)
        scheduler = f"--scheduler=slurm:{tmp_path}/slurm.conf"
        run = Run(tmp_path, "--workload", tmp_path / "jobs", scheduler, *flags)
        return run.end(status) if status else run.checked()

    return start


@pytest.mark.parametrize("allocate", ["nodes", "cores", "shares"])
def test_each_job_runs_on_nodes_that_suit_it(slurm, allocate):
    jobs = [each for each, _ in CHOOSY] + [job(1500, memory_per_node="1T")]
    run = slurm(jobs, SITE, "--allocate", allocate)
    *ran, too_large = run.jobs.values()
    assert [hosts_of(row, allocate) for row in ran] == [hosts for _, hosts in CHOOSY]
    assert too_large["final_state"] == "REJECTED"
    assert "1T of memory" in run.messages


@pytest.mark.parametrize("allocate", ["cores", "shares"])
def test_jobs_share_a_node_until_one_resource_runs_out(slurm, allocate):
    jobs = [job(num_gpus_per_node=1, gpu_type="v100") for _ in range(3)]
    jobs += [job(memory_per_node="200G") for _ in range(3)]
    jobs += [job(features="NVLink", exclusive=True), job(features="NVLink")]
    run = slurm(jobs, SITE, "--allocate", allocate)
    rows = list(run.jobs.values())
    assert [hosts_of(row, allocate) for row in rows] == [{VOLTA}] * 3 + [{BIG}] * 3 + [{AMPERE}] * 2
    assert [start >= 100 for start in times(run.jobs)] == [False, False, True] * 2 + [False, True]
    assert "CR_Core becomes CR_Core_Memory" in run.messages


def test_cores_spread_over_what_is_free_also_on_a_server(slurm, server):
    jobs = [job(cores=6), job(cores=6), job(cores=6), job(1, cores=4)]
    del jobs[3]["num_nodes"]
    conf = SELECT + "NodeName=n[1-3] CPUs=8 RealMemory=16384"
    run = slurm(jobs, conf, "--allocate=shares")
    assert max(times(run.jobs)) < LAG
    assert len(hosts_of(run.jobs["3"], "shares")) == 2
    remote = slurm(jobs, conf, "--allocate=shares", "--server", server.address)
    assert remote.files() == run.files()


def test_it_knows_whether_this_slurm_shares_nodes_by_default(slurm):
    jobs = [job(cores=2, memory_per_node="1G")] * 2
    run = slurm(jobs, "NodeName=n1 CPUs=8 RealMemory=16384", "--allocate=shares")
    assert ("jobs share no nodes" in run.messages) == (max(times(run.jobs)) >= 100)


def test_the_machines_partitions_and_odd_names_reach_a_file_without_them(slurm, tmp_path):
    odd = NODES.replace("NVLink", "nv:link/2").replace("=debug", "=de/bug")
    (tmp_path / "machine.conf").write_text(odd)
    jobs = [job(features="nv:link/2"), job(partition="de/bug"), job(qos="gold")]
    run = slurm(jobs, SELECT, "--platform", tmp_path / "machine.conf", "--allocate=nodes")
    assert [row["allocated_resources"] for row in run.jobs.values()][:2] == ["4", "1"]
    assert run.messages.count("warning") == 1
    assert 'job "2" run without the qos "gold", which needs slurmdbd' in run.messages


def test_a_log_that_states_its_machine_keeps_it(slurm):
    run = slurm("; MaxNodes: 7\n" + swf((0, 10, 7)), SITE)
    assert run.jobs["1"]["allocated_resources"] == "0-6"
    assert "add --platform" in run.messages


def test_a_cancelled_job_leaves_slurms_queue_and_nodes(slurm):
    jobs = [rigid(0, 2, 1000, cancel_after=300), rigid(1, 2, 1000, cancel_after=100)]
    run = slurm([*jobs, rigid(2, 2, 10)], SELECT, "--nodes=2")
    assert [row["success"] for row in run.jobs.values()] == ["0", "0", "1"]
    assert float(run.jobs["2"]["starting_time"]) == pytest.approx(300, abs=LAG)
    assert run.messages == ""


def test_a_shutdown_drains(slurm, tmp_path):
    (tmp_path / "outages").write_text("start,end,nodes,kind\n100,2000,0-1,shutdown\n")
    jobs = [rigid(0, 1, 500), rigid(200, 1, 10)]
    run = slurm(jobs, SELECT, "--nodes=2", "--outages", tmp_path / "outages")
    assert float(run.jobs["0"]["finish_time"]) == pytest.approx(500, abs=LAG)
    assert 2000 <= float(run.jobs["1"]["starting_time"]) <= 2060


@pytest.mark.parametrize("allocate", ["nodes", "cores", "shares"])
def test_an_urgent_job_suspends_another_which_loses_no_work(slurm, allocate):
    conf = f"""{SELECT}PreemptType=preempt/partition_prio
        PreemptMode=SUSPEND,GANG
        NodeName=n1 CPUs=8 RealMemory=16384
        PartitionName=low Nodes=ALL Default=YES PriorityTier=1 OverSubscribe=FORCE:1
        PartitionName=urgent Nodes=ALL PriorityTier=2 OverSubscribe=FORCE:1"""
    jobs = [job(0, cores=8, seconds=1000, walltime=1020), job(300, cores=8, partition="urgent")]
    run = slurm(jobs, conf, "--allocate", allocate)
    assert [row["success"] for row in run.jobs.values()] == ["1", "1"]
    assert times(run.jobs, "finish_time") == pytest.approx([1100, 400], abs=LAG)
    assert json.loads((run.out / "summary.json").read_text())["suspensions"] == 1


def test_two_jobs_on_the_same_cores_at_once_are_explained(slurm):
    conf = f"{SITE}PreemptType=preempt/partition_prio\nPreemptMode=SUSPEND,GANG"
    jobs = [job(0, cores=8, partition="debug"), job(5, nodes=5, cores=40)]
    messages = slurm(jobs, conf, "--allocate=shares", status=1).messages
    assert "is short of cores" in messages
    assert "give them different tiers" in messages


def random_job(draw, submit_time):
    nodes = draw.randint(1, 2)
    made = rigid(submit_time, nodes, draw.randint(10, 300), num_cores=draw.randint(2, 7 * nodes))
    if draw.random() < 0.3:
        del made["num_nodes"]
    elif draw.random() < 0.2:
        made = sleeper("evolving", 1, 2, "30", submit_time=submit_time, evolving_request="1")
        made["num_cores"] = 2
    for wishes in (
        [{"memory_per_node": "7G"}, {"memory_per_core": "1G"}, {}],
        [{"num_gpus_per_node": 1}, {"num_gpus": 2}, {"features": "[old|new]"}, {}, {}, {}],
        [{"exclusive": True}, {"cancel_after": draw.randint(0, 200)}, {}, {}, {}],
    ):
        made |= draw.choice(wishes)
    return made | {"partition": draw.choice(["urgent", "urgent,work", "work", "work", "work"])}


@pytest.mark.parametrize("allocate", ["nodes", "cores", "shares"])
def test_all_at_once_passes_the_audit(slurm, tmp_path, allocate):
    conf = f"""{SITE}PreemptType=preempt/partition_prio
        PreemptMode=SUSPEND,GANG
        PartitionName=urgent Nodes=ALL PriorityTier=2"""
    outages = "start,end,nodes,kind\n300,600,0,failure\n500,900,3,drain\n800,1100,1-2,shutdown\n"
    (tmp_path / "outages").write_text(outages)
    draw = random.Random(1)
    jobs = [random_job(draw, 15 * number) for number in range(80)]
    run = slurm(jobs, conf, "--allocate", allocate, "--outages", tmp_path / "outages")
    stay = [str(number) for number, each in enumerate(jobs) if "cancel_after" not in each]
    assert {run.jobs[each]["success"] for each in stay} == {"1"}, run.messages
    assert json.loads((run.out / "summary.json").read_text())["suspensions"] > 0


@pytest.mark.parametrize("allocate", ["cores", "shares"])
def test_a_real_sites_jobs_get_their_gpus_and_memory(slurm, allocate):
    need_packaged("usr/sbin/slurmdbd")
    site = outside_data("measured/slurm-micro")
    lines = (site / "jobs500.events").read_text().splitlines()[:50]
    conf = f"Include {site}/slurm.conf\nSlurmctldDebug=info\nDebugFlags=Backfill"
    run = slurm("\n".join(lines), conf, "--allocate", allocate)
    for word, host in (("--gres=gpu", 8), ("--mem=500000", 9)):
        ids = [line.split("-jid")[1].split()[0] for line in lines if word in line]
        ran_on = [hosts_of(run.jobs[each], allocate, cores=12) for each in ids]
        assert ids
        assert ran_on == [{host}] * len(ids)
