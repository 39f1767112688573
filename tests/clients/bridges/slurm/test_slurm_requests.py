"""sbatch's options under the real Slurm."""

import csv
import json
import random

import pytest
from runs import Run, need_slurm, rigid, times

SITE = """SelectType=select/cons_tres
    SelectTypeParameters=CR_Core_Memory
    SchedulerParameters=batch_sched_delay=0,bf_interval=5
    GresTypes=fpga
    Licenses=matlab:2
    NodeName=n[1-3] CPUs=4 RealMemory=8000
    NodeName=n4 CPUs=4 RealMemory=8000 Gres=fpga:1 TmpDisk=5000
    PartitionName=DEFAULT DefMemPerCPU=100
    PartitionName=all Nodes=ALL Default=YES
    PartitionName=left Nodes=n[1-2]
    PartitionName=right Nodes=n[3-4]
"""
LAG = 12


def events(*jobs):
    """Each is its time of submission, its run time and sbatch's options. The ids count from 1."""
    return "".join(
        f"-dt {submit} -e submit_batch_job | -sim-walltime {seconds} -t 10 {options} job.sh\n"
        for submit, seconds, options in jobs
    )


@pytest.fixture
def slurm(tmp_path):
    need_slurm()

    def start(workload, more="", *flags):
        text = workload if isinstance(workload, str) else json.dumps({"jobs": workload})
        (tmp_path / "jobs").write_text(text)
        (tmp_path / "slurm.conf").write_text(SITE + more)
        scheduler = f"--scheduler=slurm:{tmp_path}/slurm.conf"
        return Run(tmp_path, "--workload", tmp_path / "jobs", scheduler, *flags).checked()

    return start


def column(run, name):
    return [row[name] for row in run.jobs.values()]


def test_options_choose_the_nodes(slurm):
    places = {
        "-w n3": "2",
        "-w n[2-3]": "1-2",
        "-x n[1-2],n4,gone": "2",
        "--gres=fpga:1": "3",
        "--tmp=4G": "3",
        "-N 2-3": "0-2",
        "-N 2-3 --exclusive": "0-2",
        "-N 2-4 -n 8 -p right": "2-3",
        "-n 4 -c 3": "0-3",
        "-N 2 --contiguous -x n2": "2-3",
    }
    run = slurm(events(*((20 * place, 5, options) for place, options in enumerate(places))))
    assert column(run, "allocated_resources") == list(places.values())
    assert run.messages == ""


def test_a_job_runs_in_whichever_of_its_partitions_has_room(slurm):
    run = slurm(events((0, 100, "-N 2 --exclusive -p left"), (5, 10, "-N 2 -p left,right")))
    assert column(run, "allocated_resources") == ["0-1", "2-3"]


def test_options_keep_jobs_apart(slurm):
    pairs = [
        ("-L matlab:2", "-L matlab", True),
        ("-w n1 --mem=0", "-w n1", True),
        ("-w n1 --exclusive=user --uid=ann", "-w n1 --uid=bob", True),
        ("-w n1 --exclusive=user --uid=ann", "-w n1 --uid=ann", False),
        ("-J a", "-J a -d singleton", True),
        ("-J a", "-J b -d singleton", False),
    ]
    jobs = []
    for place, (first, second, _) in enumerate(pairs):
        jobs += [(100 * place, 50, first), (100 * place + 5, 5, second)]
    run = slurm(events(*jobs))
    assert [wait > 40 for wait in times(run.jobs, "waiting_time")[1::2]] == [
        waits for *_, waits in pairs
    ]
    assert run.messages == ""


def test_a_job_lists_attributes_are_options_too(slurm):
    jobs = [rigid(0, 4, 50), rigid(5, 4, 50, attributes={"nice": "500"}), rigid(6, 4, 50)]
    jobs += [rigid(200, 1, 1, attributes={"licenses": "ansys", "nice": "very"})]
    run = slurm(jobs, "PriorityType=priority/multifactor\nPriorityWeightPartition=1000")
    assert times(run.jobs) == pytest.approx([0, 100, 50, 200], abs=LAG)
    assert 'without the licenses "ansys", which Slurm does not know' in run.messages
    assert 'without --nice, whose value "very" is unreadable' in run.messages


def test_an_old_sbatch_names_no_nodes_for_a_job_that_has_only_tasks(slurm):
    jobs = [
        (0, 50, "-N 4 --exclusive"),
        (1, 50, "-n 16 --ntasks-per-node=4"),
        (2, 50, "-N 3 -n 12"),
    ]
    more = "FastSchedule=1\nPriorityType=priority/multifactor\nPriorityWeightJobSize=1000"
    # One of four nodes and all CPUs count for less than three quarters of both.
    assert times(slurm(events(*jobs), more).jobs) == pytest.approx([0, 100, 50], abs=LAG)


def test_a_least_time_lets_a_job_into_a_gap(slurm):
    jobs = [(0, 280, "-N 3 --exclusive -t 5"), (1, 10, "-N 4 --exclusive"), (2, 30, "")]
    run = slurm(events(*jobs, (3, 30, "--time-min=2")))
    assert [start < 60 for start in times(run.jobs)] == [True, False, False, True]


def test_a_job_waits_for_one_switch_as_long_as_it_has_asked(slurm, tmp_path):
    (tmp_path / "topology.conf").write_text(
        "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=c Switches=a,b"
    )
    jobs = [(0, 400, "-w n1,n3 --exclusive"), (10, 10, "-N 2 --switches=1@2:00")]
    run = slurm(events(*jobs), "TopologyPlugin=topology/tree")
    assert 130 <= times(run.jobs)[1] <= 195


def test_slurms_whole_allocation_comes_back(slurm):
    more = "NodeName=smt CoresPerSocket=2 ThreadsPerCore=2 RealMemory=8000"
    run = slurm(events((0, 10, "-w smt -n 1"), (0, 10, "-w n1 --mem=0")), more)
    with (run.out / "shares.csv").open() as file:
        held = {row["job_id"]: (row["cores"], row["memory"]) for row in csv.DictReader(file)}
    assert held == {"1": ("2", str(200 << 20)), "2": ("1", str(8000 << 20))}


def test_an_array_keeps_to_its_throttle_and_another_follows_it_task_by_task(slurm):
    run = slurm(events((0, 50, "--array=1-5%2"), (1, 5, "-a 1-5 -d aftercorr:1")))
    starts = dict(zip(run.jobs, times(run.jobs), strict=True))
    first = [starts[f"1_{task}"] for task in range(1, 6)]
    assert first == pytest.approx([0, 0, 50, 50, 100], abs=LAG)
    second = [starts[f"2_{task}"] for task in range(1, 6)]
    assert second == pytest.approx([start + 50 for start in first], abs=LAG)
    assert run.messages == ""


def test_a_task_can_be_cancelled_by_itself(slurm):
    tasks = [rigid(0, 4, 50, id=f"7_{task}") for task in range(3)]
    tasks[0]["cancel_after"], tasks[1]["cancel_after"] = 30, 20
    run = slurm(tasks)
    assert column(run, "success") == ["0", "0", "1"]
    assert float(run.jobs["7_2"]["starting_time"]) == pytest.approx(30, abs=LAG)


def test_parts_that_never_fit_together_take_no_other_job_with_them(slurm):
    run = slurm(events((0, 5, "-N 3 --exclusive : -N 3 --exclusive"), (9, 5, "-N 4")))
    assert column(run, "success") == ["0", "0", "1"]


def test_the_parts_of_a_heterogeneous_job_start_together(slurm):
    jobs = [(0, 100, "--gres=fpga:1"), (5, 30, "-p left -N 2 --exclusive : --gres=fpga:1")]
    run = slurm(events(*jobs, (20, 5, "-d afterok:2")))
    assert list(run.jobs) == ["1", "2+0", "2+1", "3"]
    assert column(run, "allocated_resources")[1:3] == ["0-1", "3"]
    _, first, second, follower = times(run.jobs)
    assert 100 <= first == second <= 100 + LAG
    assert follower == pytest.approx(first + 30, abs=LAG)


def test_dependencies_mind_how_a_job_has_ended(slurm):
    fails, succeeds = (0, 99, "-t 1"), (0, 30, "")
    followers = ["afterok:1", "afternotok:1", "afterok:2", "afternotok:2", "after:2+2"]
    followers += ["afterok:1?afterok:2"]
    # The later ones come when Slurm has forgotten both.
    jobs = [(at, 5, f"-d {each}") for at in (10, 400) for each in followers]
    run = slurm(events(fails, succeeds, *jobs), "DependencyParameters=kill_invalid_depend")
    starts = [
        None
        if row["final_state"] == "REJECTED"
        else pytest.approx(float(row["starting_time"]), abs=32)
        for row in run.jobs.values()
    ]
    assert starts[2:8] == [None, 60, 30, None, 150, 30]
    assert starts[8:] == [None, 400, 400, None, 400, 400]
    assert "4 jobs rejected, since a dependency can never be satisfied" in run.messages


def test_a_launch_delay_costs_a_job_none_of_its_time(slurm):
    run = slurm(
        [rigid(0, 1, 60, walltime=60), rigid(0, 1, 99, walltime=60)], "", "--launch-delay=100"
    )
    assert times(run.jobs, "execution_time") == [60, 60]
    assert column(run, "final_state") == ["COMPLETED_SUCCESSFULLY", "COMPLETED_WALLTIME_REACHED"]


def test_only_short_jobs_start_before_maintenance(slurm, tmp_path):
    (tmp_path / "outages").write_text("start,end,nodes,kind\n300,400,all,maintenance\n")
    jobs = [rigid(0, 1, 500, walltime=600), rigid(0, 1, 100, walltime=120)]
    run = slurm(jobs, "", "--outages", tmp_path / "outages")
    assert times(run.jobs) == pytest.approx([400, 0], abs=LAG)


def random_options(draw, earlier):
    options = [draw.choice(["-n 1", "-n 3", "-N 2", "-N 1-3", "-N 2-4 -n 6", "-n 2 -c 2", "-w n2"])]
    if earlier > 0 and draw.random() < 0.4:
        kind = draw.choice(["after", "afterany", "afterok", "afternotok", "aftercorr"])
        options.append(f"-d {kind}:{draw.randint(max(1, earlier - 4), earlier)}")
    options.append(draw.choice(["", "", "--exclusive", "--exclusive=user", "--mem=0", "-L matlab"]))
    options.append(draw.choice(["", "", "", "-p urgent", "-p all,left", "-t 1"]))
    # A part with a range of nodes would leave none to the next.
    several = ["-a 1-3%2"] if "-N" in options[0] else ["-a 1-3%2", ": -n 2"]
    options.append(draw.choice(["", "", "", *several]))
    return f"--uid={draw.choice(['ann', 'bob'])} " + " ".join(options)


@pytest.mark.parametrize("seed", range(3))
def test_all_at_once_passes_the_audit(slurm, tmp_path, seed):
    draw = random.Random(seed)
    more = f"""PreemptType=preempt/partition_prio
        PreemptMode={draw.choice(["REQUEUE", "CANCEL"])}
        PartitionName=urgent Nodes=ALL PriorityTier=2
        SuspendProgram=/sbin/off
        ResumeProgram=/sbin/on
        SuspendTime=20"""
    outages = "start,end,nodes,kind\n300,500,0,failure\n450,700,3,drain\n1200,1300,1-2,maintenance"
    (tmp_path / "outages").write_text(outages)
    jobs = [(30 * n, draw.randint(1, 100), random_options(draw, n)) for n in range(30)]
    flags = ["--allocate", ["shares", "nodes", "cores"][seed % 3], "--launch-delay=7"]
    run = slurm(events(*jobs), more, *flags, "--outages", tmp_path / "outages")
    assert column(run, "success").count("1") > len(run.jobs) / 2, run.messages


@pytest.mark.parametrize("flag", ["--jitter=5", "--malleable=50%"])
def test_an_array_keeps_its_throttle_when_its_tasks_are_changed(slurm, flag):
    run = slurm(events((0, 100, "-n 1 --array=1-4%1")), "", flag)
    ends = sorted(times(run.jobs, "finish_time"))
    assert all(start >= end for start, end in zip(sorted(times(run.jobs))[1:], ends, strict=False))


GPU_NODE = """NodeName=g1 CPUs=32 RealMemory=8000 Gres=gpu:a100:1,gpu:t4:3
    PartitionName=gpu Nodes=g1 DefCpuPerGPU=16
"""


def test_a_logged_job_keeps_its_cpus_whatever_the_default_for_gpus_is(slurm):
    log = "JobID|Partition|Submit|Start|End|Timelimit|AllocTRES\n"
    log += "1|gpu|1740000000|1740000000|1740000060|00:10:00|cpu=4,gres/gpu=1,mem=1G,node=1\n"
    assert slurm(log, GPU_NODE).jobs["1"]["allocated_cores"] == "4"


def test_a_node_has_each_of_its_types_of_gpus_so_many_times(slurm):
    jobs = [(0, 100, f"-p gpu -c 2 --gres=gpu:{kind}:1") for kind in ("t4", "a100", "a100")]
    assert times(slurm(events(*jobs), GPU_NODE).jobs) == pytest.approx([0, 0, 100], abs=LAG)
