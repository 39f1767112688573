import json
import math

import numpy as np
import pytest
from runs import need_slurm

from batchloop.lab.cli import main
from batchloop.lab.forecast.history import DAY, WEEK, History, PastJob
from batchloop.lab.forecast.run_times import LiveJob, RunTimes

NOW = 1_740_000_000
HOUR = 3600
QUEUE = f"""JOBID|USER|ST|SUBMIT_TIME|START_TIME|TIME|TIME_LIMIT|NODES
1|ann|R|{NOW - HOUR}|{NOW - HOUR}|1:00:00|10:00:00|1
2|bob|PD|{NOW - 60}|N/A|0:00|5:00:00|1
"""


def log_of(jobs):
    """Each job is (user, submission, run time, limit in hours)."""
    rows = (
        f"{number}|{user}|{time}|{time}|{time + seconds}|{limit}:00:00|1"
        for number, (user, time, seconds, limit) in enumerate(jobs, 1)
    )
    return "\n".join(["JobID|User|Submit|Start|End|Timelimit|NCPUS", *rows, ""])


# Ann's jobs have always taken three hours of their ten.
STEADY = [("ann", NOW - 40 * DAY + number * 6 * HOUR, 3 * HOUR, 10) for number in range(150)]


@pytest.fixture
def forecast(tmp_path):
    def run(history, *flags, status=0, machine="--nodes=1"):
        (tmp_path / "queue").write_text(QUEUE)
        (tmp_path / "log").write_text(log_of(history))
        files = ["--snapshot", f"{tmp_path}/queue", "--history", f"{tmp_path}/log"]
        out = tmp_path / "forecast.json"
        assert main(["forecast", *files, machine, "--draws=9", *flags, f"--out={out}"]) == status
        jobs = json.loads(out.read_text())["jobs"] if status == 0 else []
        keys = ("earliest", "median", "latest", "by_limits")
        return {
            job["job_id"]: [job[key] and (job[key] - NOW) / HOUR for key in keys] for job in jobs
        }

    return run


def test_it_goes_by_run_times_and_not_by_limits_or_by_what_came_later(forecast, capsys):
    later = [("ann", NOW - 2 * HOUR + number, 9 * HOUR, 10) for number in range(50)]
    assert forecast(STEADY + later, "--policy=easy") == {"2": [2, 2, 2, 9]}
    assert capsys.readouterr().out.split()[-5:] == [
        "2025-02-19T23:20:00",
        *["2:00:00"] * 3,
        "9:00:00",
    ]


def test_jobs_that_are_still_to_come_can_overtake(forecast):
    weekly = [("cat", NOW + HOUR - weeks * WEEK, HOUR, 1) for weeks in range(1, 6)]
    history = sorted(STEADY + weekly, key=lambda job: job[1])
    assert forecast(history, "--policy", "sjf")["2"] == [3, 3, 3, 9]
    assert forecast(history, "--policy", "sjf", "--no-arrivals")["2"] == [2, 2, 2, 9]


def test_it_answers_for_a_job_that_is_not_yet_submitted(forecast, capsys):
    assert forecast(STEADY, "--job=-N 1 -t 30", "--policy=sjf")["new"] == [2, 2, 2, 9]
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:]] == ["new"]
    assert forecast(STEADY, "--job=-N 2 -t 30")["new"] == [None] * 4


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--policy=best"], "--policy"),
        (["--job=-t soon"], "--job"),
        (["--interval=95%"], "at least 39 draws"),
        (["--job=-N 1", "--job=-N 2"], "expected one job"),
        (["--from=1d"], "does not take --from"),
    ],
)
def test_bad_flags_are_refused(forecast, capsys, flags, complaint):
    forecast(STEADY, *flags, status=2)
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("scheduler", ["--policy=slurm-model", "--scheduler=slurm:{}"])
def test_it_follows_a_sites_own_rules(forecast, tmp_path, scheduler):
    if "scheduler" in scheduler:
        need_slurm()
    conf = tmp_path / "slurm.conf"
    conf.write_text("NodeName=n1 CPUs=1\nPartitionName=all Nodes=n1 Default=YES\n")
    flags = [scheduler.format(conf), "--draws=3", "--interval=50%", "--no-arrivals"]
    starts = forecast(STEADY, *flags, machine=f"--platform={conf}")
    assert starts["2"] == pytest.approx([2, 2, 2, 9], abs=0.02)


@pytest.mark.parametrize("job", ["-N 3", "-N 1 -c 5", "-c 5"])
def test_by_default_it_follows_slurm_and_gives_a_job_no_other_shape(
    forecast, tmp_path, capsys, job
):
    conf = tmp_path / "slurm.conf"
    conf.write_text("NodeName=n[1-2] CPUs=4\nPartitionName=all Nodes=ALL Default=YES\n")
    assert forecast(STEADY, f"--job={job} -t 5", machine=f"--platform={conf}")["new"] == [None] * 4
    assert "under slurm-model" in capsys.readouterr().out


def test_a_running_job_is_like_those_that_ran_for_longer():
    past = [PastJob(end, end, 10 if end % 4 else 80, 100, "ann", {}) for end in range(400)]
    jobs = [
        LiveJob("waits", "ann", 100, 0),
        LiveJob("runs", "ann", 100, 20),
        LiveJob("outlasts all", "ann", 100, 90),
        LiveJob("of a new user", "bob", 200, 0),
        LiveJob("unlimited", "ann", math.inf, 500),
    ]
    drawn = RunTimes(History("log", past, True)).draw(jobs, 1000, np.random.default_rng(0))
    assert np.median(drawn, axis=1).tolist() == [10, 80, 100, 20, 1000]
    assert np.mean(drawn[0] == 80) == pytest.approx(0.25, abs=0.05)
    assert drawn[1].min() == 80
