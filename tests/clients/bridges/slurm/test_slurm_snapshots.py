"""The real Slurm takes over a machine that is at work."""

import pytest
from runs import Run, need_slurm, times

SITE = """SelectType=select/cons_tres
    SelectTypeParameters=CR_Core_Memory
    SchedulerParameters=bf_interval=5
    NodeName=n[1-3] CPUs=4 RealMemory=8000
    PartitionName=p Nodes=ALL Default=YES DefMemPerCPU=100 MaxTime=30
"""
NOON = 1_740_830_400  # of 1 March 2025
LAG = 8
QUEUE = (
    "JOBID|USER|PARTITION|STATE|SUBMIT_TIME|START_TIME|TIME_LIMIT|NODES|CPUS|DEPENDENCY|"
    "RESERVATION|NODELIST(REASON)"
)


def running(job, since, minutes, nodes, count, cpus, partition="p"):
    when = f"2025-03-01T09:00:00|2025-03-01T{since}:00|{minutes}:00"
    return f"{job}|ann|{partition}|RUNNING|{when}|{count}|{cpus}|||{nodes}"


def waiting(job, since, count, cpus, dependency="", reservation="", minutes=1):
    when = f"2025-03-01T{since}:00|N/A|{minutes}:00"
    return f"{job}|bob|p|PENDING|{when}|{count}|{cpus}|{dependency}|{reservation}|(Resources)"


@pytest.fixture
def slurm(tmp_path):
    need_slurm()

    def start(jobs, *flags, more="", **snapshots):
        (tmp_path / "slurm.conf").write_text(SITE + more)
        for name, text in {"queue": "\n".join([QUEUE, *jobs]), **snapshots}.items():
            (tmp_path / name).write_text(text)
            flags += ("--snapshot", tmp_path / name)
        scheduler = f"--scheduler=slurm:{tmp_path}/slurm.conf"
        return Run(tmp_path, scheduler, "--snapshot-at=2025-03-01T12:00:00", *flags).checked()

    return start


def starts(run, *ids):
    return [float(run.jobs[str(job)]["starting_time"]) - NOON for job in ids]


@pytest.mark.parametrize("allocate", ["nodes", "cores", "shares"])
def test_running_jobs_keep_their_nodes_for_the_time_that_they_have_left(slurm, allocate):
    # An administrator has given the first more than the partition's limit.
    jobs = [running(1, "11:10", 55, "n[1-2]", 2, 7), running(2, "11:59", 3, "n3", 1, 4)]
    jobs += [waiting(3, "11:00", 3, 12), waiting(4, "11:30", 1, 4, minutes=2)]
    jobs += [waiting(5, "11:40", 1, 4, minutes=20)]
    run = slurm(jobs, "--allocate", allocate)
    assert [end - NOON for end in times(run.jobs, "finish_time")[:2]] == [300, 120]
    assert starts(run, 3, 4, 5) == pytest.approx([300, 120, 360], abs=LAG)
    assert "a reservation keeps" not in run.messages


def test_the_queue_keeps_its_age(slurm):
    weights = """PriorityType=priority/multifactor
        AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageEnforce=limits
        PriorityWeightAge=10000
        PriorityMaxAge=10:00:00
        PriorityWeightJobSize=1000"""
    jobs = [running(1, "11:59", 2, "n[1-3]", 3, 12), waiting(2, "06:00", 2, 8)]
    run = slurm([*jobs, waiting(3, "11:50", 3, 12)], more=weights)
    assert starts(run, 2, 3) == pytest.approx([60, 120], abs=LAG)


def test_nodes_that_are_down_reservations_and_dependencies_hold(slurm):
    nodes = "NODELIST|STATE\nn1|mixed\nn2|down\nn3|idle\n"
    reserved = (
        "ReservationName=course StartTime=2025-03-01T11:00:00 EndTime=2025-03-01T12:10:00 "
        "Nodes=n3 Users=bob Accounts=(null) Flags=SPEC_NODES\n"
    )
    jobs = [running(1, "11:59", 4, "n1", 1, 2), waiting(2, "11:00", 1, 1, "afterok:1")]
    jobs += [waiting(3, "11:01", 2, 8), waiting(4, "11:02", 1, 4, reservation="course")]
    run = slurm(jobs, nodes=nodes, reserved=reserved)
    assert starts(run, 2, 3, 4) == pytest.approx([180, 600, 0], abs=LAG)
    assert [run.jobs[job]["allocated_resources"] for job in "34"] == ["0 2", "2"]


def test_a_running_job_that_slurm_would_not_start_still_holds_its_node(slurm):
    limits = "PartitionName=closed Nodes=ALL AllowAccounts=nobody MinNodes=2"
    jobs = [running(1, "11:59", 4, "n2", 1, 4, "closed"), waiting(2, "11:00", 3, 12)]
    run = slurm(jobs, more=limits)
    assert starts(run, 2) == pytest.approx([180], abs=LAG)
    assert "a reservation keeps other jobs off the nodes" in run.messages


def test_a_running_job_whose_node_fails_starts_anew_elsewhere(slurm, tmp_path):
    (tmp_path / "outages").write_text(f"start,end,nodes,kind\n{NOON + 30},,n1,failure\n")
    run = slurm([running(1, "11:59", 4, "n[1-2]", 2, 5)], "--outages", tmp_path / "outages")
    assert (run.jobs["1"]["requeues"], run.jobs["1"]["allocated_resources"]) == ("1", "1-2")


def test_an_array_keeps_its_throttle_and_its_followers(slurm):
    jobs = [
        running("5_1", "11:52", 10, "n1", 1, 1),
        waiting("5_[2-3%1]", "11:00", 1, 1),
        waiting(6, "11:30", 1, 1, dependency="afterok:5_*(unfulfilled)"),
    ]
    assert starts(slurm(jobs), "5_2", "5_3", 6) == pytest.approx([120, 180, 240], abs=3 * LAG)
