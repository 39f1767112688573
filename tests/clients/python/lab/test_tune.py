import json
import random
import re
import shutil

import dask
import pandas as pd
import pytest
from conftest import ROOT, outside_data
from distributed import Client
from runs import need_slurm

from batchloop.errors import BadInputError
from batchloop.lab.cli import main
from batchloop.lab.sweep.runner import Runner
from batchloop.lab.tune import findings
from batchloop.lab.tune.goals import read_goals
from batchloop.lab.tune.job_figures import examine
from batchloop.lab.tune.judgement import disagreements, judge
from batchloop.lab.tune.measuring import Measured, measure
from batchloop.lab.tune.procedure import tune
from batchloop.lab.tune.search import Trial, choose, pareto_front, search, trial_of
from batchloop.lab.tune.space import read_space
from batchloop.lab.tune.study import read_study

HOUR = 3600
CONF = """SelectType=select/cons_tres
SchedulerType=sched/backfill
SchedulerParameters=bf_interval=10,bf_window=120
PriorityType=priority/multifactor
PriorityWeightJobSize=1000
PriorityFavorSmall=NO
NodeName=n[1-4] CPUs=1
PartitionName=main Nodes=n[1-4] Default=YES
"""


def burst(hour, small_wins=True, jobs=8):
    """Behind a first job, a wide one and narrow ones wait. Either kind may be the long one."""
    chance = random.Random(hour)
    wide, narrow = (400, 40) if small_wins else (20, 400)
    sizes = [(4, 60), (4, wide + chance.randrange(9))]
    sizes += [(1, narrow + chance.randrange(9)) for _ in range(jobs if small_wins else 4)]
    return [(hour * HOUR + 5 * (at > 0), *job) for at, job in enumerate(sizes)]


def site(folder, lead, tables, held_out=None, recorded_wait=None):
    """It searches on hours 0 and 1, and judges on hours 2 to 4."""
    jobs = [
        *burst(0),
        *burst(1),
        *(held_out or [*burst(2), *burst(3), *burst(4)]),
        (5 * HOUR, 1, 1),
    ]
    rows = [
        {"submit_time": time, "num_nodes": nodes, "run_time": seconds, "walltime": 600}
        | ({"wait_time": recorded_wait(time)} if recorded_wait else {})
        for time, nodes, seconds in jobs
    ]
    pd.DataFrame(rows).assign(user="ann").to_csv(folder / "log.csv", index=False)
    (folder / "slurm.conf").write_text(CONF)
    windows = '[windows]\nsplit = "2h"\nsearch = 1\nheld_out = 3\nwarm_up = 0\n'
    (folder / "study.toml").write_text(
        f'{lead}\n[scenario]\nworkload = "log.csv"\nplatform = "slurm.conf"\n{tables}\n'
        + ("" if "[windows]" in tables else windows)
    )
    return folder / "study.toml"


MEAN_WAIT = 'aims = "mean_waiting_time"\ntrials = 4\n'
FAVOR_SMALL = '[search]\nPriorityFavorSmall = ["NO", "YES"]\n'


@pytest.fixture(scope="module")
def client():
    # Without a protocol and a host, it would serve its status on the machine's outer address.
    place = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    place |= {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        Client(processes=False, n_workers=1, threads_per_worker=2, **place) as connected,
    ):
        yield connected


def tuned(client, path, out=None, **flags):
    study = read_study(path, **flags)
    return tune(study, Runner(client, study.blobs, out, examine=examine))


def test_a_true_gain_is_recommended_and_slurm_agrees(client, tmp_path, capsys):
    need_slurm()
    name = "=<b>$x^$ more</b>"
    lead = MEAN_WAIT + 'title = "<script>x</script>"\n'
    lead += 'constraints = ["p95_waiting_time of partition main <= today"]'
    tables = FAVOR_SMALL + f'bf_window = [180]\n[machines]\n"{name}" = {{ add_nodes = 4 }}'
    out = tmp_path / "out"
    command = ["tune", str(site(tmp_path, lead, tables)), "--confirm", f"--out={out}"]
    command += ["--dask", client.scheduler.address]
    assert main(command) == 0
    said = capsys.readouterr().out
    assert "Change the setting." in said and "Real Slurm agrees" in said
    assert "# slurm.conf, line 6, was: PriorityFavorSmall=NO\nPriorityFavorSmall=YES\n" in said
    assert "\nSchedulerParameters=bf_interval=10,bf_window=180\n" in said
    outcome = json.loads((out / "tuning.json").read_text())
    assert outcome["recommended"] and outcome["slurm_agrees"]

    whole = pd.read_csv(out / "windows.csv").query("window == 'whole log' and case == 'today'")
    assert whole["mean_waiting_time"].nunique() == 5
    assert re.search(r"whole log, the mean wait changes by -\d+% \(-\d+% to -\d+%\)", said)

    windows = pd.read_csv(out / "windows.csv").query("window != 'whole log'")
    waits = windows.groupby(["policy", "case"])["mean_waiting_time"].mean()
    # Today all 8 narrow jobs wait for the wide one's 404 s. Tuned, it waits for their 90 s.
    assert waits["slurm", "today"] - waits["slurm", "tuned"] == pytest.approx(314, abs=10)
    assert {*waits["slurm-model"].index} == {"today", "tuned", f"'{name}", f"'{name}, tuned"}
    assert windows["from"].min() == 2 * HOUR and {*windows["jobs"]} == {10}
    page = (out / "report.html").read_text()
    assert "<script>x" not in page and "<b>" not in page and "&lt;b&gt;" in page

    for path in (out / "trials.csv", out / "report-figures/03-the-search.svg"):
        ours = path.read_bytes()
        path.write_bytes(ours + b"mine")
        assert main(command) == 2 and "Searching" not in capsys.readouterr().err
        assert path.read_bytes() == ours + b"mine"
        path.write_bytes(ours)


def test_a_gain_that_the_held_out_windows_lack_is_not_recommended(client, tmp_path):
    held_out = [*burst(2), *burst(3, small_wins=False), *burst(4, small_wins=False)]
    result = tuned(client, site(tmp_path, MEAN_WAIT, FAVOR_SMALL, held_out))
    assert result.winner.setting == {"PriorityFavorSmall": "YES"}
    assert findings.headline(result).startswith("Keep today's setting.")
    assert "only within the noise" in findings.headline(result)


def test_a_gain_in_windows_of_one_backlog_is_not_recommended(client, tmp_path):
    held_out = [job for hour in (2, 3, 4) for job in burst(hour)]
    # At this load the windows are 6 minutes apart, and their jobs stay for 7.
    path = site(tmp_path, MEAN_WAIT, "load = 10\n" + FAVOR_SMALL, held_out)
    result = tuned(client, path)
    assert result.cases["tuned"].judgement.verdicts == ["no interval"]
    assert findings.headline(result).startswith("Keep today's setting.")
    assert "3 windows begin 6 minutes apart" in findings.for_terminal(result)


def test_a_constraint_that_fails_only_when_held_out_stops_the_change(client, tmp_path):
    held_out = [job for hour in (2, 3, 4) for job in burst(hour, jobs=20)]
    lead = MEAN_WAIT + 'constraints = "max_waiting_time <= 200s"'
    result = tuned(client, site(tmp_path, lead, FAVOR_SMALL, held_out))
    assert result.cases["tuned"].judgement.verdicts == ["better"]
    assert "the winner breaks the limit on longest wait" in findings.objections(result)[0]


def test_starving_that_shows_only_in_the_whole_log_stops_the_change(client, tmp_path):
    between = [(3 * HOUR, 4, 60), (3 * HOUR + 5, 4, 20), *[(3 * HOUR + 5, 1, 590)] * 4]
    tables = '[windows]\nsplit = "2h"\nsearch = 1\nheld_out = 2\nlength = "1h"\nwarm_up = 0'
    held_out = [*burst(2), *between, *burst(4)]
    result = tuned(client, site(tmp_path, MEAN_WAIT, FAVOR_SMALL + tables, held_out))
    (objection,) = findings.objections(result)
    assert "whole log, the winner breaks the limit on longest time that any job" in objection


def test_rejecting_jobs_does_not_win(client, tmp_path):
    tables = "[search]\nPartitionName.main.MaxNodes = [1]\n[machines]\nless = { add_nodes = -1 }"
    result = tuned(client, site(tmp_path, MEAN_WAIT, tables))
    today, trial, *_ = result.trials
    assert trial.aims < today.aims and result.winner is today
    assert [*result.cases] == ["today", "less"] and not findings.changes(result)
    assert "less cover other jobs" in next(findings.on_failures(result))
    assert "No change of the machine helps" in next(findings.on_machines(result))
    assert "rejected" in [check.constraint.figure for check in trial.checks if not check.holds]


STARVING = """
def schedule(cluster, delay=0):
    for job in cluster.queue:
        turn = job.request.submit_time + delay * (job.request.submit_time == 0)
        if cluster.now < turn:
            cluster.wake_at(turn)
        elif cluster.fits(job):
            cluster.start(job)
"""


def test_a_python_policy_cannot_win_by_starving_a_job_outside_the_window(client, tmp_path):
    (tmp_path / "mine.py").write_text(STARVING)
    lead = 'policy = "mine.py:schedule"\naims = "mean_waiting_time"\ntrials = 1'
    tables = '[search]\ndelay = [5000]\n[windows]\nsplit = "2h"\nsearch = 1\nheld_out = 2\n'
    held_out = [(time, 1, 1) for time in range(2 * HOUR, 5 * HOUR, 600)]
    result = tuned(client, site(tmp_path, lead, tables + "warm_up = 3", held_out))
    today, trial = result.trials
    assert trial.aims < today.aims and result.winner is today
    broken = {check.constraint.figure for check in trial.checks if not check.holds}
    assert broken == {"max_time_not_running", "mean_waiting_time_outside_window"}
    said = " ".join(findings.objections(result))
    for figure in broken:
        assert f"built-in constraint {figure} <= today + 10% excludes 1" in said
        assert f'constraints = ["{figure} <= today + 12h"]' in said


@pytest.mark.parametrize(
    ("stated", "guarded"),
    [
        ("mean_waiting_time", "mean_waiting_time_outside_window"),
        ("max_waiting_time", "max_time_not_running"),
    ],
)
def test_a_limit_on_waits_relaxes_its_guard_but_never_tightens_it(stated, guarded):
    def limit(*texts):
        goals = read_goals("makespan", [f"{stated} {text}" for text in texts])
        (check,) = goals.checks([{guarded: 100}], [{guarded: 100}])
        return round(check.limit)

    assert limit("<= today + 1m") == limit("<= today + 1m", "<= 1h") == 160
    assert limit() == limit("<= today") == limit(">= 1h") == limit("of qos a <= 1h") == 110


def test_suspended_time_counts_as_waiting(client, tmp_path):
    lead = 'policy = "las"\naims = "mean_waiting_time"\ntrials = 1'
    study = read_study(site(tmp_path, lead, "[search]\nthreshold = [10]"))
    runner = Runner(client, study.blobs, tmp_path / "out", keep_results=True, examine=examine)
    (runs,) = measure(runner, [study.recipe({"threshold": 10})], study.searched.windows)
    jobs = pd.read_csv(tmp_path / "out" / runs.runs[0] / "jobs.csv")
    idle = jobs["turnaround_time"] - jobs["execution_time"]
    (figures,) = runs.windows
    assert runs.has_suspensions and idle.mean() > jobs["waiting_time"].mean()
    assert figures["mean_waiting_time"] == pytest.approx(idle.mean())
    assert figures["mean_waiting_time of partition main"] == pytest.approx(idle.mean())
    wide = idle[jobs["requested_number_of_resources"] == 4]
    assert figures["max_waiting_time of size 2-4"] == pytest.approx(wide.max())


def test_a_run_past_the_series_is_named_and_not_left_out():
    goals = read_goals("carbon_grams", [])
    today, case = measured(1, 1, 1, 1), measured(1, 1, 1, 1)
    for at in range(4):
        today.records[at]["summary"]["carbon_grams"] = 100
        late = {"seconds_past_series": 3 * HOUR}
        case.records[at]["summary"] |= {"carbon_grams": 50 + at} if at < 3 else late
    judgement = judge(goals, today, case)
    assert judgement.verdicts == ["not measured"] and not judgement.has_gain
    error = trial_of(1, {}, case, today.windows, goals).error
    assert "no carbon_grams, since 3 h of it lie outside the grid's series" in error


def test_a_sentence_has_one_unit():
    (constraint, *_) = read_goals("makespan", "mean_waiting_time <= 109m").constraints
    check = constraint.check([{"mean_waiting_time": 1}], [{"mean_waiting_time": 4 * HOUR}])
    assert findings.breach(check).endswith("4 h, against at most 1.82 h")


def test_a_search_goes_on_where_it_stopped_and_records_failures(client, tmp_path):
    lead = 'policy = "sjf"\naims = "mean_waiting_time"\nat_once = 4'
    tables = '[search]\nplacement = ["lowest", "nowhere"]\n'
    path = site(tmp_path, lead, tables + "backfill = [true, false]")
    first = tuned(client, path, tmp_path / "out", trials=5)
    done = {t.runs[0] for t in first.trials if not t.error}
    times = [(tmp_path / "out" / run / "run.json").stat().st_mtime_ns for run in done]
    second = tuned(client, path, tmp_path / "out", trials=6)
    assert second.trials[:6] == first.trials
    assert times == [(tmp_path / "out" / run / "run.json").stat().st_mtime_ns for run in done]
    failed = {trial.setting["placement"] for trial in second.trials if trial.error}
    assert failed == {"nowhere"} and "nowhere" in next(findings.on_failures(second))


def test_no_job_of_a_warm_search_is_held_out(client, tmp_path):
    """The log starts the jobs of hour 1 in hour 2, and a warm run takes in jobs until then."""
    tables = FAVOR_SMALL + '[windows]\nsplit = "2h"\nsearch = 1\nheld_out = 3\nwarm_up = 0'
    path = site(tmp_path, MEAN_WAIT, tables, None, lambda time: 4000 * (time // HOUR == 1))
    study = read_study(path, trials=1)
    runner = Runner(client, study.blobs, tmp_path / "out", keep_results=True, examine=examine)
    result = tune(study, runner)
    (run,) = result.trials[1].runs
    jobs = pd.read_csv(tmp_path / "out" / run / "jobs.csv")
    assert result.study.searched.is_warm and jobs["submission_time"].max() == HOUR + 5
    assert (jobs["submission_time"] >= HOUR).sum() == 10


def test_the_proposals_follow_the_seed_and_close_in_on_the_best():
    space = read_space(
        {"x": {"from": 1, "to": 100000, "log": True}, "t": {"from": "1h", "to": "9d"}}
    )
    aims = read_goals("makespan", []).aims

    def settings(seed, trials):
        def try_out(asked):
            return [Trial(n, s, [], None, [abs(s["x"] - 300)], []) for n, s in asked.items()]

        rounds = search(space, aims, try_out, trials=trials, at_once=5, seed=seed)
        return [trial.setting for ended in rounds for trial in ended]

    found = settings(1, 40)
    assert found[:12] == settings(1, 12) != settings(2, 12)
    assert sum(100 < each["x"] < 900 for each in found[20:]) >= 8  # by chance, 4
    assert {space["t"].spelt(each["t"])[-1] for each in found} == {"h", "d"}


def test_the_winner_loses_in_no_aim():
    aims = read_goals(["mean_waiting_time", "user_fairness"], []).aims
    values = [[100, 0.5], [10, 0.4], [90, 0.6], [60, 0.52], [95, 0.55]]
    trials = [Trial(at, {}, [], None, each, []) for at, each in enumerate(values)]
    assert [trial.number for trial in pareto_front(trials, aims)] == [1, 2, 3]
    assert choose(trials, aims).number == 3
    assert choose([trials[0], Trial(1, {"x": 1}, [], None, values[0], [])], aims).number == 0


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("today", 300),
        ("110% of Today", 330),
        ("1.5 * today", 450),
        ("today - 10%", 270),
        ("today+2m", 420),
        ("1:00:00", 3600),
    ],
)
def test_a_limit_on_the_longest_wait_is_over_all_windows(limit, expected):
    constraint = read_goals("makespan", f"Max_Waiting_Time <= {limit}").constraints[0]
    windows = [{"max_waiting_time": 100}, {"max_waiting_time": 300}]
    assert constraint.check(windows, windows).limit == pytest.approx(expected)


def measured(*waits):
    examined = {"figures": {}, "only_groups": {}}
    summaries = [{"mean_waiting_time": wait, "utilization": 1 - wait / 2000} for wait in waits]
    return Measured([], [{"error": None, "summary": s, "examined": examined} for s in summaries])


def test_a_gain_in_one_aim_does_not_excuse_a_loss_in_another():
    goals = read_goals(["mean_waiting_time", "minimize utilization"], [])
    judgement = judge(goals, measured(100, 200, 300), measured(50, 151, 252))
    assert judgement.verdicts == ["better", "worse"] and not judgement.has_gain


def test_slurm_disagrees_if_its_figures_are_far_off_even_with_the_same_verdict():
    goals = read_goals("mean_waiting_time", [])
    model, near, far = (
        judge(goals, measured(100 * k, 900 * k), measured(200 * k, 700 * k)) for k in (1, 1.05, 2)
    )
    assert model.verdicts == far.verdicts == ["within the noise"]
    assert disagreements(goals, model, near) == []
    assert disagreements(goals, model, far) == ["mean_waiting_time"]


@pytest.mark.parametrize(
    ("lead", "tables", "message"),
    [
        ("", FAVOR_SMALL, "aims: expected at least one"),
        (MEAN_WAIT, "", r"expected a table \[search\]"),
        (MEAN_WAIT, FAVOR_SMALL + "trials = 5", "above the first"),
        (MEAN_WAIT, "[search]\nPriorityWeightAg = [1]", "PriorityWeightAge"),
        (MEAN_WAIT, "[search]\nbf_window = { from = 9, to = 1 }", "from below to"),
        (MEAN_WAIT, "[search]\nbf_window = { from = 0, to = 9, log = true }", "above 0"),
        (MEAN_WAIT, "[search]\nbf_window = { from = 1, to = 999999 }", "bf_window"),
        (MEAN_WAIT + 'constraints = "max_waiting_time < 1h"', FAVOR_SMALL, "<= or >="),
        (MEAN_WAIT + 'constraints = "utilization >= 80"', FAVOR_SMALL, "a share such as"),
        (MEAN_WAIT, "first_job = 3\n" + FAVOR_SMALL, "decides which jobs count"),
        (MEAN_WAIT, FAVOR_SMALL + "[windows]\nsearch = 0", "windows from 1"),
        (MEAN_WAIT, FAVOR_SMALL + '[windows]\nsplit = "2d"', "split: expected"),
        (MEAN_WAIT + 'policy = "easy"\nconfirm = true', "[search]\na = [1]", "slurm-model"),
    ],
)
def test_a_wrong_study_is_refused_before_any_run(tmp_path, lead, tables, message):
    with pytest.raises(BadInputError, match=message):
        read_study(site(tmp_path, lead, tables))


@pytest.mark.parametrize(
    ("lead", "tables", "message"),
    [
        ('aims = "mean_wait_time"', FAVOR_SMALL, "nearest are 'mean_waiting_time'"),
        (MEAN_WAIT + 'policy = "easy"', "[search]\ndepht = [1]", "all 4 trials have failed"),
    ],
)
def test_what_only_a_run_can_tell_ends_the_search_early(client, tmp_path, lead, tables, message):
    with pytest.raises(BadInputError, match=message):
        tuned(client, site(tmp_path, lead, tables))


def test_the_shipped_study_says_where_to_get_its_data(tmp_path):
    (folder := tmp_path / "a/b/c").mkdir(parents=True)
    shutil.copy(ROOT / "examples/study/buy-or-retune.toml", folder)
    with pytest.raises(BadInputError, match=r"(?s)workload_week.*Get .*slurm_sim_tools"):
        read_study(folder / "buy-or-retune.toml")


def test_the_shipped_study_holds_out_the_last_four_days():
    outside_data("measured/slurm-ubhpc/slurm.conf")
    study = read_study(ROOT / "examples/study/buy-or-retune.toml")
    assert study.searched.spans[-1][1] == study.held_out.spans[0][0] == 72 * HOUR
    assert sum(study.searched.jobs) == 4235
