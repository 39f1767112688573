"""Runs that begin from a live machine's state, or warm within a log."""

import json
import math
from datetime import UTC, datetime

import pytest
from conftest import BATCHLOOP, output_of, outside_data
from runs import Run

import batchloop
from batchloop.lab.report.run_folder import read_run

HOUR = 3600
MIDNIGHT = datetime(2025, 3, 1, tzinfo=UTC).timestamp()

SACCT = """\
JobID|User|Partition|Submit|Start|End|Elapsed|Timelimit|State|NCPUS|NNodes
101|ann|cpu|2025-03-01T00:00:00|2025-03-01T00:00:00|Unknown|01:00:00|04:00:00|RUNNING|2|2
102|bob|cpu|2025-03-01T00:30:00|Unknown|Unknown|00:00:00|02:00:00|PENDING|2|2
"""
SQUEUE = """\
Sat Mar 01 01:00:00 2025
   JOBID PARTITION     NAME     USER    STATE       TIME TIME_LIMI  NODES NODELIST(REASON)
     102       cpu  my test      bob  PENDING       0:00   2:00:00      2 (Nodes are DOWN)
     101       cpu    solve      ann  RUNNING    1:00:00   4:00:00      2 n[1-2]
"""
SQUEUE_WITH_GAPS = """\
JOBID     STATE     NODELIST  NODES     START_TIME          TIME      TIME_LEFT
102       PENDING             2         2025-03-01T09:00:00 0:00      2:00:00
101       RUNNING   n[1-2]    2         2025-03-01T00:00:00 1:00:00   3:00:00
"""
SCONTROL = """\
JobId=101 JobName=solve it
   UserId=ann(1000) JobState=RUNNING Reason=None Dependency=(null)
   RunTime=01:00:00 TimeLimit=04:00:00 SubmitTime=2025-03-01T00:00:00
   StartTime=2025-03-01T00:00:00 EndTime=2025-03-01T04:00:00 NodeList=n[1-2]
   NumNodes=2 NumCPUs=2

JobId=102 JobName=next
   UserId=bob(1001) JobState=PENDING Reason=Resources Dependency=(null)
   RunTime=00:00:00 TimeLimit=02:00:00 SubmitTime=2025-03-01T00:30:00
   StartTime=Unknown EndTime=Unknown NodeList=(null)
   NumNodes=2-2 NumCPUs=2
"""


def number(value):
    return {"set": True, "infinite": False, "number": int(value)}


def squeue_json(wrap):
    common = {"cpus": wrap(2), "node_count": wrap(2), "submit_time": wrap(MIDNIGHT)}
    running = {"job_state": "RUNNING", "start_time": wrap(MIDNIGHT), "nodes": "n[1-2]"}
    waiting = {"job_state": ["PENDING"], "start_time": wrap(0), "nodes": ""}
    jobs = [
        common | running | {"job_id": 101, "time_limit": wrap(240)},
        common | waiting | {"job_id": 102, "time_limit": wrap(120)},
    ]
    return json.dumps({"jobs": jobs, "last_update": wrap(MIDNIGHT + HOUR)})


def queue(*rows, header="JOBID|USER|ST|TIME|TIME_LIMIT|NODES|NODELIST(REASON)"):
    """As of 01:00."""
    return "\n".join(["Sat Mar 01 01:00:00 2025", header, *rows, ""])


def reservation(start, end, nodes, flags="", more=""):
    return (
        f"ReservationName=course StartTime=2025-03-01T{start}:00 EndTime=2025-03-01T{end}:00\n"
        f"   Nodes={nodes} Features=(null) Flags={flags}\n{more}   Users=eve Accounts=(null)\n"
    )


@pytest.fixture
def start(tmp_path):
    def run(snapshots, *flags, workload=None):
        named = []
        for text in snapshots:
            named += ["--snapshot", file := tmp_path / f"state{len(named)}"]
            file.write_text(text)
        if workload:
            named += ["--workload", file := tmp_path / "workload"]
            file.write_text(workload)
        return Run(tmp_path, *named, *flags)

    return run


def hours(run, column="starting_time"):
    return {
        name: (float(job[column]) - MIDNIGHT) / HOUR if job[column] else None
        for name, job in run.jobs.items()
    }


def summary_of(run):
    return json.loads((run.out / "summary.json").read_text())


@pytest.mark.parametrize(
    "text",
    [
        SACCT,
        SACCT.replace("|", ";").lower(),
        SQUEUE,
        SQUEUE_WITH_GAPS,
        SCONTROL,
        squeue_json(int),
        squeue_json(number),
    ],
    ids=["sacct", "spreadsheet", "squeue", "gaps", "scontrol", "old-json", "json"],
)
def test_each_format_gives_the_same_state(start, text):
    run = start([text], "--nodes", "2", "--policy", "easy").checked()
    assert hours(run) == {"101": 0, "102": 4}
    assert hours(run, "finish_time") == {"101": 4, "102": 6}
    assert {name: job["at_start"] for name, job in run.jobs.items()} == {
        "101": "running",
        "102": "waiting",
    }
    assert summary_of(run)["at_start"]["time"] == MIDNIGHT + HOUR


def test_the_means_leave_out_the_running_jobs_and_the_use_counts_from_the_snapshot(start):
    summary = summary_of(start([SACCT], "--nodes", "4", "--launch-delay", "60").checked())
    assert summary["mean_waiting_time"] == 31 * 60
    assert summary["makespan"] == 3 * HOUR
    assert summary["utilization"] == pytest.approx((3 * HOUR + 2 * HOUR + 60) * 2 / (12 * HOUR))


def test_a_report_begins_with_the_run_and_has_the_launches(start):
    run = read_run(start([SACCT], "--nodes=2", "--launch-delay=60").checked().out, "now")
    assert run.periods[["job", "start"]].to_numpy().tolist() == [
        [0, 0],
        [1, 3 * HOUR],
        [1, 3 * HOUR + 60],
    ]
    assert run.jobs["wait"].tolist() == [0, 3.5 * HOUR + 60]


def test_as_a_workload_it_is_an_error_that_names_the_flag(start):
    assert "--snapshot" in start([], "--nodes", "2", workload=SACCT).end(2).messages


def test_a_later_log_tells_run_times_and_a_job_list_counts_from_the_snapshot(start):
    log = """JobID|Submit|Start|End|Timelimit|NCPUS
100|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T00:10:00|01:00:00|1
101|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T02:00:00|04:00:00|2
103|2025-03-01T03:00:00|2025-03-01T05:00:00|2025-03-01T06:00:00|01:00:00|1
"""
    assert hours(start([SACCT], "--nodes", "2", workload=log).checked()) == {
        "101": 0,
        "102": 2,
        "103": 4,
    }
    listed = json.dumps(
        {"jobs": [{"id": "x", "type": "rigid", "submit_time": 1800, "num_nodes": 1, "run_time": 9}]}
    )
    run = start([SACCT, "job_id,run_time\n101,5400\n"], "--nodes", "2", workload=listed).checked()
    assert hours(run, "submission_time")["x"] == 1.5
    assert hours(run) == {"101": 0, "102": 1.5, "x": 3.5}


def test_sinfo_gives_the_machine_and_its_nodes_that_are_out(start):
    sinfo = """\
PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST
cpu*         up    5:00:00      1  down* n1
cpu*         up    5:00:00      1   drng n2
cpu*         up    5:00:00      2  idle~ n[9-10]
"""
    rows = [
        "1|ann|R|1:00:00|2:00:00|1|n2",
        "2|ann|PD|0:00|UNLIMITED|2|(None)",
        "3|ann|PD|0:00|10:00|1|(Priority)",
        "4|ann|PD|0:00|10:00|3|(Priority)",
    ]
    run = start([queue(*rows), sinfo]).checked()
    assert hours(run) == {"1": 0, "2": 1, "3": 6, "4": None}
    assert [job["allocated_resources"] for job in run.jobs.values()] == ["1", "2-3", "2", ""]


def test_a_machine_from_sinfo_shares_its_nodes_if_a_running_job_has_a_part_of_one(start):
    rows = ["1|R|1:00:00|3:00:00|1|2|n1", "2|PD|0:00|1:00:00|1|6|"]
    jobs = queue(*rows, header="JOBID|ST|TIME|TIME_LIMIT|NODES|CPUS|NODELIST")
    assert hours(start([jobs, "NODELIST|STATE|CPUS\nn1|mixed|8\n"]).checked()) == {"1": 0, "2": 1}


def test_arrays_dependencies_holds_and_begin_times(start):
    header = "JOBID|ST|TIME|TIME_LIMIT|NODES|DEPENDENCY|ELIGIBLE_TIME|REASON"
    rows = [
        "5_1|R|1:00:00|2:00:00|1|(null)|N/A|None",
        "5_[2-4%2]|PD|0:00|2:00:00|1|(null)|N/A|JobArrayTaskLimit",
        "6|PD|0:00|1:00:00|1|afterany:5_*(unfulfilled)|N/A|Dependency",
        "7|PD|0:00|1:00:00|1|(null)|N/A|JobHeldUser",
        "8|PD|0:00|1:00:00|1|afterok:7(unfulfilled)|N/A|Dependency",
        "9|PD|0:00|1:00:00|1|(null)|2025-03-01T08:00:00|BeginTime",
        "10|CG|5:00|1:00:00|1|(null)|N/A|None",
    ]
    run = start([queue(*rows, header=header)], "--nodes", "8").checked()
    assert hours(run) == {"5_1": 0, "5_2": 1, "5_3": 2, "5_4": 3, "6": 5, "9": 8}
    assert "skipped 2: it is held" in run.messages


def test_jobs_that_share_nodes_keep_them_whatever_their_split(start):
    header = "JOBID|ST|TIME|TIME_LIMIT|NODES|CPUS|NODELIST"
    rows = [
        "1|R|1:00:00|3:00:00|2|8|n[1-2]",
        "2|R|1:00:00|2:00:00|1|7|n1",
        "3|PD|0:00|1:00:00|1|1|",
        "4|PD|0:00|1:00:00|1|7|",
    ]
    run = start([queue(*rows, header=header)], "--nodes", "2", "--cores", "8").checked()
    assert "--allocate shares" in run.messages
    assert hours(run) == {"1": 0, "2": 0, "3": 1, "4": 2}
    run = start(
        [queue(*rows, header=header)], "--nodes", "2", "--cores", "8", "--allocate", "cores"
    )
    assert [run.checked().jobs[name]["allocated_resources"] for name in "12"] == ["7-14", "0-6"]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_a_reservation_keeps_its_nodes_for_the_jobs_that_name_it(start, policy):
    header = "JOBID|USER|ST|TIME_LIMIT|NODES|RESERVATION"
    rows = ["1|ann|PD|1:00:00|2|", "2|ann|PD|3:00:00|2|", "3|eve|PD|1:00:00|1|course"]
    course = reservation("03:00", "05:00", "n2")
    run = start(
        [queue(*rows, header=header), course, "NODELIST STATE\nn[1-2] idle\n"], "--policy", policy
    ).checked()
    assert hours(run) == {"1": 1, "2": 5, "3": 3}
    assert run.jobs["3"]["allocated_resources"] == "1"


def test_reservations_hold_in_a_plain_replay(start):
    log = """JobID|User|Submit|ElapsedRaw|Timelimit|NCPUS|Reservation
1|ann|2025-03-01T02:00:00|60|02:00:00|2|
2|eve|2025-03-02T03:00:00|60|01:00:00|2|course
3|ann|2025-03-02T03:30:00|60|01:00:00|1|
"""
    listed = """Name|TimeStart|TimeEnd|NodeName|Flags
course|2025-03-01T03:00:00|2025-03-01T05:00:00|n[1-2]|DAILY
course|2025-03-02T03:00:00|2025-03-02T05:00:00|n[1-2]|DAILY
"""
    for text in (listed, reservation("03:00", "05:00", "n[1-2]", "DAILY")):
        run = start([text], "--nodes", "2", workload=log).checked()
        assert hours(run) == {"1": 5, "2": 27, "3": 29}
        assert "at_start" not in summary_of(run)


SSHARE = """\
Account                    User  RawShares  NormShares    RawUsage  EffectvUsage  FairShare
-------------------- ---------- ---------- ----------- ----------- ------------- ----------
root                                          0.000000       90000      1.000000
 science                                 1    1.000000       90000      1.000000
  physics                                1    0.500000       70000      0.777777
   physics                  ann          1    1.000000       50000      1.000000   0.500000
  biology                                1    0.500000       20000      0.222222
   biology                  bob          1    1.000000       20000      1.000000   1.000000
"""
SHARES = json.dumps(
    {
        "shares": {
            "shares": [
                {"name": "physics", "parent": "root", "usage": 70000, "type": ["ASSOCIATION"]},
                {"name": "ann", "parent": "physics", "usage": 50000, "type": ["USER"]},
                {"name": "bob", "parent": "biology", "usage": 20000, "type": ["USER"]},
            ]
        }
    }
)
PAST_JOBS = """JobID|User|Submit|Start|End|State|NCPUS
7|ann|2025-02-28T00:00:00|2025-02-28T00:00:00|2025-02-28T09:00:00|COMPLETED|1
7.batch||2025-02-28T00:00:00|2025-02-28T00:00:00|2025-02-28T09:00:00|COMPLETED|1
8|bob|2025-01-01T00:00:00|2025-01-01T00:00:00|2025-01-03T00:00:00|COMPLETED|1
"""
RIVALS = queue("1|ann|PD|0:00|1:00:00|1|(None)", "2|bob|PD|0:00|1:00:00|1|(None)")


@pytest.mark.parametrize("usage", [SSHARE, SHARES, PAST_JOBS], ids=["text", "json", "sacct"])
def test_fair_share_begins_with_the_past_usage(start, usage):
    assert hours(start([RIVALS, usage], "--nodes=1", "--policy=fair-share").checked()) == {
        "1": 2,
        "2": 1,
    }


def test_a_python_scheduler_sees_all_that_is_taken_over(tmp_path):
    files = {
        "jobs": SQUEUE,
        "usage": SSHARE,
        "course": reservation("04:30", "05:00", "n2", "MAINT"),
    }
    seen = []

    def schedule(cluster):
        if not seen:
            seen.extend(
                (job.id, str(job.nodes), job.start_time, job.planned_end) for job in cluster.running
            )
            usage = {(one.user, one.account): one.cpu_seconds for one in cluster.info.past_usage}
            assert usage == {
                ("ann", "physics"): 50000,
                ("", "physics"): 20000,
                ("bob", "biology"): 20000,
            }
            assert cluster.reservations["course"].users == ("eve",)
        for job in cluster.queue:
            if len(cluster.eligible(job)) >= job.num_nodes_min:
                cluster.start(job)
                seen.append((job.id, job.start_time, job.planned_end))

    named = {name: text.encode() for name, text in files.items()}
    batchloop.run(schedule, nodes=2, snapshot=list(files), launch_delay=5, files=named).save(
        tmp_path
    )
    output_of(BATCHLOOP, "check", tmp_path)
    assert seen == [
        ("101", "0-1", MIDNIGHT, MIDNIGHT + 4 * HOUR),
        ("102", MIDNIGHT + 5 * HOUR + 5, MIDNIGHT + 7 * HOUR + 5),
    ]


def test_a_server_gives_the_same_results_also_after_a_restart(start, server, tmp_path):
    files = [SQUEUE, SSHARE, reservation("04:30", "05:00", "n2", "MAINT")]
    flags = ["--nodes=2", "--policy=fair-share", "--launch-delay=5"]
    here = start(files, *flags).checked()
    assert start(files, *flags, "--server", server.address).checked().files() == here.files()
    names = sorted(tmp_path.glob("state*"))
    simulation = batchloop.Simulation(
        server=server.address, nodes=2, snapshot=names, launch_delay=5
    )
    simulation.step()
    server.kill()
    server.start()
    with simulation:
        simulation.run(lambda cluster: [cluster.start(j) for j in cluster.queue if cluster.fits(j)])
        assert simulation.results().files["jobs.csv"] == here.files()["jobs.csv"]


@pytest.mark.parametrize("program", ["batsim", "elastisim"])
def test_a_protocol_without_running_jobs_is_refused(start, tmp_path, program):
    run = start([SACCT], "--nodes=2", f"--scheduler={program}:ipc://{tmp_path}/socket").end(2)
    assert "cannot tell of jobs that run already" in run.messages


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("hello", "expected the output of squeue"),
        ('{"qos": []}', "a list of jobs, nodes"),
        ("JOBID ST TIME NODES\n1 R 1:00 1", "expected the jobs' time limits"),
        (queue("1|ann|XX|0:00|1:00|1|"), "state0:3: expected one of Slurm's states"),
        (queue("1|ann|R|soon|1:00|1|n1"), "state0:3: expected a duration"),
        (queue("1_[1-9|ann|PD|0:00|1:00|1|"), "SLURM_BITSTR_LEN"),
        (queue("1_[1-999999999]|ann|PD|0:00|1:00|1|"), "--max-jobs"),
        (queue("1|ann|R|0:10|1:00|3|n[1-3]"), "names 3 nodes"),
        (queue("1|ann|R"), "does not fit the header"),
        ("JOBID|ST|SUBMIT_TIME|TIME_LIMIT|NODES\n1|PD|45717.0069444|1:00|1", "spreadsheet"),
        (queue("1|ann|PD|0:00|1:00|1|", "Total|||||1|"), "expected a job with a state"),
        (SSHARE, "found no job that runs or waits"),
        ("Name|TimeStart|TimeEnd\nr|2025-03-01|2025-03-02", "NodeName"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(start, text, complaint):
    assert complaint in start([text], "--nodes=2").end(2).messages


@pytest.mark.parametrize(("version", "running", "waiting"), [("24.11", 7, 2), ("25.11", 4, 1)])
def test_the_answers_of_slurmrestd(tmp_path, version, running, waiting):
    folder = outside_data(f"measured/formats/slurmrestd-{version}")
    files = [f"--snapshot={folder}/slurm-{name}.json" for name in ("jobs", "nodes", "reservations")]
    run = Run(tmp_path, *files, "--policy=easy").checked()
    assert summary_of(run)["at_start"].items() >= {"running": running, "waiting": waiting}.items()
    assert "running job" not in run.messages


def test_a_warm_window_has_the_jobs_of_the_cold_one_in_its_means(start):
    log = """JobID|Submit|Start|End|Timelimit|NCPUS
1|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T00:30:00|01:00:00|1
2|2025-03-01T00:10:00|2025-03-01T00:30:00|2025-03-01T02:00:00|04:00:00|1
3|2025-03-01T00:20:00|2025-03-01T02:00:00|2025-03-01T03:00:00|04:00:00|1
4|2025-03-01T01:30:00|2025-03-01T03:00:00|2025-03-01T04:00:00|04:00:00|1
"""
    run = start([], "--nodes=1", "--from=2025-03-01 01:00", "--warm", workload=log).checked()
    assert hours(run) == {"2": 0.5, "3": 2, "4": 3}
    summary = summary_of(run)
    assert summary["mean_waiting_time"] == summary["mean_recorded_waiting_time"] == 1.5 * HOUR
    assert math.isclose(summary["utilization"], 1)
    assert hours(
        start([log], "--nodes=1", "--snapshot-at=2025-03-01 01:00", workload=log).checked()
    ) == hours(run)
    assert "--from" in start([], "--nodes=1", "--warm", workload=log).end(2).messages


def test_later_jobs_overtake_those_of_a_warm_window_and_do_not_count(start):
    log = """JobID|Submit|Start|End|Timelimit|NCPUS
1|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T03:00:00|03:00:00|1
2|2025-03-01T01:30:00|2025-03-01T04:00:00|2025-03-01T06:00:00|02:00:00|1
3|2025-03-01T02:30:00|2025-03-01T03:00:00|2025-03-01T04:00:00|01:00:00|1
4|2025-03-01T05:00:00|2025-03-01T06:00:00|2025-03-01T07:00:00|01:00:00|1
"""
    window = ["--from=2025-03-01 01:00", "--to=2025-03-01 02:00", "--warm"]
    run = start([], "--nodes=1", "--policy=sjf", *window, "--noise=2", workload=log).checked()
    assert hours(run) == {"1": 0, "2": 4, "3": 3}
    assert run.jobs["3"]["at_start"] == "after_window"
    summary = summary_of(run)
    assert summary["mean_waiting_time"] == summary["mean_recorded_waiting_time"] == 2.5 * HOUR
    assert summary["wait_error"]["jobs"] == 1
    assert summary["noise"]["mean_waiting_time"]["mean"] == pytest.approx(2.5 * HOUR, abs=5)


@pytest.fixture
def site(tmp_path):
    conf = tmp_path / "slurm.conf"
    conf.write_text(
        "GresTypes=gpu\nNodeName=n[1-3] CPUs=8 RealMemory=8000 Gres=gpu:2\n"
        "PartitionName=all Nodes=ALL Default=YES DefMemPerCPU=100 MaxTime=2:00:00\n"
    )
    return ["--platform", conf, "--policy=slurm-model"]


def test_a_warm_window_keeps_the_logged_nodes_and_a_job_that_has_overrun(start, site):
    log = """JobID|Submit|Start|End|State|NCPUS|NNodes|NodeList
1|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T05:00:00|COMPLETED|8|1|n3
2|2025-03-01T01:30:00|2025-03-01T01:30:00|2025-03-01T03:30:25|TIMEOUT|8|1|n2
3|2025-03-01T01:30:00|2025-03-01T01:30:00|2025-03-01T04:30:00|COMPLETED|8|1|n1
"""
    run = start([], *site, "--from=2025-03-01 01:00", "--warm", workload=log).checked()
    assert [job["allocated_resources"] for job in run.jobs.values()] == ["2", "0", ""]
    assert "1 job can never run" in run.messages


def test_the_model_counts_the_running_tasks_of_an_array(start, site):
    rows = [
        "5_1|ann|R|0:00|2:00:00|1|n1",
        "5_2|ann|R|1:00:00|1:30:00|1|n2",
        "5_[3-4%2]|ann|PD|0:00|30:00|1|(JobArrayTaskLimit)",
    ]
    starts = hours(start([queue(*rows)], *site).checked())
    assert starts == pytest.approx({"5_1": 1, "5_2": 0, "5_3": 1.5, "5_4": 2}, abs=0.01)


def test_slurms_reasons_tell_what_holds_a_job(start):
    rows = [
        "1|PD|2025-03-01T08:00:00|1:00|1|(BeginTime)",
        "2|PD|2025-03-01T09:00:00|1:00|1|(QOSMaxJobsPerUserLimit)",
        *(
            f"{job}|PD|N/A|1:00|1|({reason})"
            for job, reason in enumerate(
                ["BadConstraints", "InvalidAccount", "QOSMaxCpuPerJobLimit"], 3
            )
        ),
    ]
    header = "JOBID|ST|START_TIME|TIME_LIMIT|NODES|NODELIST(REASON)"
    run = start([queue(*rows, header=header)], "--nodes=2").checked()
    assert hours(run) == {"1": 8, "2": 1}
    assert "skipped 3: it is held, cannot run as it is" in run.messages
    assert "needs --slurm-accounts" in run.messages


def test_gpus_for_each_task_count(start, site):
    job = "JobId=1 JobState=PENDING TimeLimit=01:00:00 NumNodes=1 NumCPUs=2"
    job += " NumTasks=2 TresPerTask=gres:gpu:1"
    assert start([job], *site).checked().jobs["1"]["allocated_gpus"] == "2"


def test_what_a_snapshot_leaves_open_gets_a_warning(start):
    header = "JOBID|ST|TIME_LIMIT|NODES|CPUS|MIN_MEMORY"
    files = [
        queue("1|PD|1:00|1|4|2G", "2|PD|1:00|2|2|2G", header=header),
        "NODELIST|STATE|CPUS|MEMORY\nn1|idle|4|9000\nn2|down|4|9000\n",
    ]
    messages = start(files, "--jitter=5").checked().messages
    assert "MIN_MEMORY counts for each node" in messages
    assert 'down or drained (1 job, first "2")' in messages
    assert "--jitter is not used" in messages
    assert "none comes after the snapshot" in start(files, "--noise=2").end(2).messages
