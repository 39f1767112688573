"""Watts without an XML file, and the grams and the cost of what the nodes draw."""

import datetime
import json
import math
import random

import numpy as np
import pandas as pd
import pytest
from conftest import swf
from support.runs import Run, busy_log, need_slurm, rigid

import batchloop

SLURM_CONF = """
NodeName=n[1-3] CPUs=4 Features=old
NodeName=g1 CPUs=4 Gres=gpu:a100:2 Features=new
PartitionName=main Nodes=ALL Default=YES
PartitionName=new Nodes=n3,g1
"""
STEP = 700
DRAW = random.Random(5)
CARBON = [DRAW.randint(20, 600) for _ in range(40)]
PRICES = [DRAW.randint(-50, 200) for _ in range(40)]


def table(unit, values):
    return f"time,{unit}\n" + "".join(f"{STEP * i},{value}\n" for i, value in enumerate(values))


def flags_of(folder, **files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return [word for name in files for word in (f"--{name}", folder / name)]


def priced(folder, *flags, **files):
    files |= {"carbon": table("g/kWh", CARBON), "price": table("EUR/MWh", PRICES)}
    run = Run(folder, *flags_of(folder, **files), "--grid-repeat", *flags).checked()
    run.summary = json.loads((run.out / "summary.json").read_text())
    return run


def by_second(values, seconds):
    return np.array(values)[np.arange(seconds) // STEP % len(values)]


@pytest.mark.parametrize("days", [10, 365, 387])
def test_a_repeated_series_keeps_the_weekday_and_the_season(days):
    first, day = pd.Timestamp("2019-12-20", tz="UTC"), pd.Timedelta(days=1)
    rows = "".join(f"{(first + n * day).isoformat()},{100 + n}\n" for n in range(days))
    begin = first - 400 * day
    log = f"; UnixStartTime: {begin.timestamp():.0f}\n" + swf((0, 1, 1), (2000 * 86400, 1, 1))
    files = {"log": log.encode(), "carbon": f"time,g/kWh\n{rows}".encode()}
    options = {"watts": "idle=1,busy=2", "carbon": "carbon", "grid_repeat": True}
    with batchloop.Simulation(nodes=1, workload="log", files=files, **options) as simulation:
        taken = [int(simulation.cluster.carbon.at((n + 0.5) * 86400)) - 100 for n in range(2000)]
    assert taken[400 : 400 + days] == [*range(days)]
    shifts = np.array(taken) + 400 - np.arange(2000)
    assert not (shifts % 7).any()
    if days >= 365:
        assert np.abs((shifts + 182) % 365.2425 - 182).max() < 11


def test_a_constant_cap_takes_a_unit(tmp_path):
    (tmp_path / "log").write_text(swf(*[(0, 10, 1)] * 4))
    flags = ["--workload", tmp_path / "log", "--nodes=4", "--watts=idle=0,busy=1kW"]
    run = Run(tmp_path, *flags, "--policy=easy:power-cap=2.5kW").checked()
    assert json.loads((run.out / "summary.json").read_text())["peak_watts"] == 2000


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--engine", "simgrid"],
        ["--allocate", "shares", "--policy", "easy:preempt=suspend"],
        ["--allocate", "cores"],
        ["--policy", "easy:idle-shutdown=100"],
        ["--mtbf", "1d", "--mttr", "10m"],
    ],
    ids=" ".join,
)
def test_grams_and_cost_are_the_integral_of_the_draw(tmp_path, flags):
    """Whole seconds are exact, except where nodes fail at random or wait a millisecond to sleep."""
    watts = "idle=100,busy=340,off=5,sleep=10,sleep_time=20,wake_time=50"
    machine = ["--nodes", "8", "--cores", "2", "--watts", watts, "--pue", "1.25"]
    jobs = [
        rigid(500 * i, 1 + 3 * i % 7, 300 + 211 * (i % 9), priority=i % 3, id=str(i))
        for i in range(60)
    ]
    run = priced(
        tmp_path, *machine, "--sample-every", "1", *flags, workload=json.dumps({"jobs": jobs})
    )
    summary, seconds = run.summary, math.ceil(run.summary["makespan"])
    drawn = pd.read_csv(run.out / "usage.csv")["watts"].to_numpy()[:seconds] * 1.25 / 3.6e6
    close = {"rel": 1e-3 if "--mtbf" in flags or "shutdown" in "".join(flags) else 1e-9}
    assert summary["facility_energy_joules"] == pytest.approx(1.25 * summary["energy_joules"])
    rows = pd.read_csv(run.out / "jobs.csv")
    for key, values, unit in (("carbon_grams", CARBON, 1), ("energy_cost", PRICES, 1e-3)):
        assert summary[key] == pytest.approx(unit * drawn @ by_second(values, seconds), **close)
        assert rows[key].sum() + summary[f"idle_{key}"] == pytest.approx(summary[key])
    if "--mtbf" in flags or "shares" in flags:
        assert summary["requeues"] or summary["suspensions"]


def test_a_job_pays_for_the_hours_of_all_its_attempts(tmp_path):
    run = priced(
        tmp_path,
        *("--nodes", "1", "--watts", "idle=100,busy=3600"),
        workload=swf((0, 1000, 1)),
        outages="start,end,nodes,kind\n800,1400,0,failure",
    )
    grams = by_second(CARBON, 2400) / 1000
    assert float(run.jobs["1"]["carbon_grams"]) == pytest.approx(
        grams[:800].sum() + grams[1400:].sum()
    )


def test_an_application_is_priced_alike_on_both_engines(tmp_path):
    tasks = [{"type": "cpu", "flops": 45e13, "computation_pattern": "uniform"}]
    tasks += [{"type": "idle", "delay": 250, "pattern": "uniform"}]
    application = {"phases": [{"iterations": 3, "tasks": tasks}]}
    job = {"type": "rigid", "submit_time": 0, "num_nodes": 1, "application_model": application}
    machine = ["--nodes", "2", "--watts", "idle=0,busy=3600"]
    for engine in ("fast", "simgrid"):
        run = priced(tmp_path, *machine, "--engine", engine, workload=json.dumps({"jobs": [job]}))
        assert run.summary["carbon_grams"] == pytest.approx(0.45 * sum(CARBON[:3]))


@pytest.mark.parametrize(
    ("watts", "idle"),
    [
        ("idle=100, busy=350", 400),
        ("g1:idle=200; idle=100,busy=350", 500),
        ("idle=100,busy=350; a100:gpu_idle=30,gpu_busy=300", 460),
        ("old:idle=10,busy=20; feature new:idle=0.5kW,busy=600W", 530),
        ("idle=100,busy=350; partition new:idle=50; n[1,3]:idle=1", 152),
    ],
)
def test_watts_go_to_the_nodes_that_they_name(tmp_path, watts, idle):
    files = {"platform": SLURM_CONF, "workload": swf((0, 1, 1), (10, 1, 1))}
    run = priced(tmp_path, "--watts", watts, "--sample-every", "5", **files)
    assert pd.read_csv(run.out / "usage.csv")["watts"][1] == idle


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--pue", "1.2"], "give such as --watts idle=100,busy=350"),
        (["--watts", "350"], "expected KEY=VALUE"),
        (["--watts", "idle=100"], "expected both idle= and busy="),
        (["--watts", "idle=100,busy=50"], "at least idle="),
        (["--watts", "old:idle=1,busy=2"], 'node "g1": expected both'),
        (["--watts", "idle=1,busy=2;new:busy=3"], '"feature new" or "partition new"'),
        (["--watts", "idle=1,busy=2;n9:busy=3"], 'GPU type or host "n9"'),
        (["--watts", "idle=1,busy=2,sleep=1"], "wake_time="),
        (["--watts", "idle=1,busy=2", "--pue", "0.3"], "from 1 to 10"),
        (["--grid-start", "2024-01-01"], "--grid-start needs --carbon"),
    ],
)
def test_bad_options_are_refused(tmp_path, flags, message):
    files = flags_of(tmp_path, platform=SLURM_CONF, workload=swf((0, 1, 1)))
    assert message in Run(tmp_path, *files, *flags).end(2).messages


@pytest.mark.parametrize("policy", ["easy", "conservative", "slurm-model"])
def test_unequal_watts_change_no_schedule(tmp_path, policy):
    conf = "NodeName=n[1-16]\nPartitionName=main Nodes=ALL Default=YES"
    files = {"platform": conf, "workload": busy_log(150, 16)}
    plain = Run(tmp_path, *flags_of(tmp_path, **files), "--policy", policy).checked()
    run = priced(tmp_path, "--policy", policy, "--watts", "idle=1,busy=2;n[3-9]:busy=5", **files)
    assert run.files()["allocations.csv"] == plain.files()["allocations.csv"]


def test_real_slurm_takes_watts_for_the_nodes_of_its_own_file(tmp_path):
    need_slurm()
    (tmp_path / "slurm.conf").write_text("NodeName=n[1-2]\nPartitionName=p Nodes=ALL Default=YES\n")
    scheduler = ["--scheduler", f"slurm:{tmp_path / 'slurm.conf'}"]
    run = priced(tmp_path, *scheduler, "--watts", "idle=0,busy=3600", workload=swf((0, 100, 2)))
    assert run.summary["carbon_grams"] == pytest.approx(0.2 * CARBON[0])


def test_a_scheduler_sees_the_series_and_a_restart_keeps_them(serve):
    files = {"jobs": swf((0, 600, 1)), "c": table("g/kWh", CARBON), "cap": "t,kW\n1h,2.5"}
    scenario = {"nodes": 2, "workload": "jobs", "carbon": "c", "power_cap": "cap", "pue": 1.5}
    scenario |= {"watts": "idle=0,busy=3600", "files": {k: v.encode() for k, v in files.items()}}
    server = serve()
    with batchloop.Simulation(server.address, **scenario) as simulation:
        simulation.step()
        cluster = simulation.cluster
        assert cluster.price is None and cluster.carbon.values == tuple(CARBON)
        assert [cluster.power_cap.at(time) for time in (0, 3600, 1e9)] == [math.inf, 2500, 2500]
        simulation.step(until=min(cluster.carbon.times, key=cluster.carbon.at))
        cluster.start(next(iter(cluster.queue)))
        simulation.step(until=cluster.now + 100)
        server.stop()
        server.start()
        simulation.run(lambda _: None)
        assert simulation.summary()["carbon_grams"] == pytest.approx(1.5 * 0.6 * min(CARBON))
        assert list(simulation.results().jobs["carbon_grams"]) == pytest.approx([0.9 * min(CARBON)])


def test_python_takes_a_date_for_the_start(server):
    files = {"jobs": swf((0, 3600, 1)).encode(), "c": b"t (UTC),co2\n2024-01-01,5\n2024-01-02,7"}
    scenario = {"nodes": 1, "workload": "jobs", "carbon": "c", "watts": "idle=0,busy=1kW"}
    scenario |= {"grid_start": datetime.date(2024, 1, 2), "files": files}
    with batchloop.Simulation(server.address, **scenario) as simulation:
        assert simulation.baseline("fcfs")["carbon_grams"] == pytest.approx(7)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_series_in_python_is_its_steps(repeats):
    series = batchloop.TimeSeries((10, 13, 20), (5, -1, 2), end=25, repeats=repeats)
    places = np.arange(-40, 90)
    within = (places - 10) % 15 + 10 if repeats else places
    values = np.select([within < 13, within < 20], [5, -1], 2)
    assert [series.at(time) for time in places] == list(values)
    for start, end in ((0, 1), (3, 57), (52, 65), (41, 129)):
        assert series.mean(places[start], places[end]) == pytest.approx(values[start:end].mean())
    assert series.next_change(20) == (25 if repeats else math.inf)
