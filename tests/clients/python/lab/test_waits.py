"""Why jobs waited, as worked out from the results."""

import json
import random
import shutil
from collections import Counter

import numpy as np
import pytest
from conftest import BATCHLOOP, ROOT, output_of
from runs import rigid

import batchloop
from batchloop import errors
from batchloop.lab.report import waits
from batchloop.lab.report.run_folder import read_run
from batchloop.shares import NodeShare

MACHINE = {
    "node_kinds": [
        {"count": 3, "cores": 4, "memory": "8G", "partitions": ["cpu", "all"], "features": ["a"]},
        {"count": 1, "cores": 8, "memory": "32G", "partitions": ["cpu", "all"]},
        {"count": 2, "cores": 8, "memory": "16G", "gpus": 4, "partitions": ["gpu", "all"]},
    ],
    "partitions": {"all": {"default": True}},
}
USERS = ["ann", "bob", "cy"]


def random_job(draw, number, allocate):
    seconds = draw.randint(5, 60)
    job = rigid(1000 + 4 * number, draw.choice([1, 1, 2, 3]), seconds, id=str(number))
    job |= {"user": draw.choice(USERS), "walltime": seconds + draw.randint(0, 40)}
    extras = [
        {"partition": draw.choice(["cpu", "gpu"]), "num_nodes": draw.randint(1, 2)},
        {"dependencies": [str(draw.randrange(number))]} if number else {},
        {"cancel_after": draw.randint(10, 200)},
    ]
    for extra in extras:
        job |= extra if draw.random() < 0.25 else {}
    if allocate == "cores":
        return job | {"num_nodes": 7 * job["num_nodes"]}
    has_gpus = job.get("partition") != "cpu" and draw.random() < 0.5
    if draw.random() < 0.4:
        del job["num_nodes"]
        job["num_cores"] = draw.randint(1, 10)
        job |= {"num_gpus": draw.randint(1, 5)} if has_gpus else {}
    elif has_gpus:
        job |= {"num_nodes": draw.randint(1, 2), "num_gpus_per_node": draw.randint(1, 4)}
    elif draw.random() < 0.8:
        job["num_cores_per_node"] = draw.randint(1, 4)
        job |= {"features": "a"} if "partition" not in job and draw.random() < 0.3 else {}
    memory = [{}, {"memory_per_node": f"{draw.randint(1, 8)}G"}, {"memory_per_core": "2G"}]
    return job | draw.choice(memory) | {"exclusive": draw.random() < 0.1}


def random_scenario(draw, allocate):
    outages = "start,end,nodes,kind\n"
    for kind in ("failure", "drain", "drain", "maintenance"):
        start, first = draw.randint(990, 1250), draw.randint(0, 4)
        outages += f"{start},{start + draw.randint(5, 80)},{first}-{first + 1},{kind}\n"
    jobs = [random_job(draw, number, allocate) for number in range(30)]
    texts = {"jobs": json.dumps({"jobs": jobs}), "machine.json": json.dumps(MACHINE)}
    return {
        "workload": "jobs",
        "platform": "machine.json",
        "outages": "outages",
        "allocate": allocate,
        "launch_delay": draw.choice([0, 0, 2]),
        "files": {name: text.encode() for name, text in (texts | {"outages": outages}).items()},
    }


def decide_at_random(cluster, draw):
    for job in list(cluster.suspended):
        if cluster.fits(job) and draw.random() < 0.5:
            cluster.resume(job)
    if cluster.running and draw.random() < 0.12:
        draw.choice([cluster.suspend, cluster.suspend, cluster.requeue])(
            draw.choice(list(cluster.running))
        )
    if draw.random() < 0.08:
        nodes = draw.sample(list(cluster.nodes), 2)
        if cluster.info.allocates_shares and draw.random() < 0.5:
            nodes = dict.fromkeys(nodes, NodeShare(cores=2, memory=1 << 30))
        start = cluster.now + draw.uniform(0, 90)
        owner = draw.choice([*USERS, "nobody", "nobody"])
        cluster.reserve(f"r{draw.random()}", nodes, start, start + 30, user=owner)
    if cluster.reservations and draw.random() < 0.02:
        cluster.cancel_reservation(next(iter(cluster.reservations)))
    for job in list(cluster.queue):
        if cluster.fits(job) and draw.random() < 0.6:
            cluster.start(job)


def watch(simulation, draw):
    """Runs it to its end. Returns what it said of each waiting job, just after each step."""
    cluster, answers = simulation.cluster, []
    while not simulation.finished:
        try:
            decide_at_random(cluster, draw)
            simulation.step(until=cluster.now)
        except errors.RefusedError:
            continue
        now, busy = cluster.now, {*cluster.running, *cluster.suspended}
        said = [
            (job.id, now, cluster.why_waiting(job).cause)
            for job in cluster.jobs.values()
            if job not in busy
        ]
        has_decided = bool(cluster.decisions)
        simulation.step(until=now + draw.randint(3, 15))
        answers += said if cluster.now > now and not has_decided else []
    return answers


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("allocate", "seeds", "causes"),
    [
        ("shares", range(3), {"cores", "gpus", "memory", "nodes"}),
        ("nodes", range(2), {"nodes", "memory"}),
        ("cores", range(1), {"cores"}),
    ],
)
def test_the_results_name_the_causes_that_the_live_simulation_names(
    tmp_path, monkeypatch, allocate, seeds, causes
):
    met = Counter()
    for seed in seeds:
        draw = random.Random(seed)
        with batchloop.Simulation(**random_scenario(draw, allocate)) as simulation:
            answers = watch(simulation, draw)
            folder = simulation.results().save(tmp_path)
        run = read_run(folder, "run")
        monkeypatch.setattr(waits, "MOST_CHANGES_OF_CAUSE", 1)
        brief = waits.explain_waits(run)
        monkeypatch.setattr(waits, "MOST_CHANGES_OF_CAUSE", 10**6)
        run.derived.clear()
        spans = waits.explain_waits(run).spans

        jobs = run.queued_jobs
        of_job = dict(list(spans.groupby(jobs["job_id"].to_numpy()[spans["job"]])))
        for job, time, live in answers:
            if job not in set(jobs["job_id"]):
                continue  # It was rejected.
            own, moment = of_job[job], time - run.origin + 1e-5
            (found,) = own["cause"][(own["start"] < moment) & (moment < own["end"])]
            expected = "cores" if (live, allocate) == ("nodes", "cores") else live
            # How much of a reserved share its owner has used is not worked out.
            is_open = found == "unknown" and live in ("reservation", "scheduler")
            assert found == expected or (is_open and allocate == "shares"), (seed, job, time)
            met[found] += 1

        assert brief.seconds.sum(axis="columns").to_numpy() == pytest.approx(jobs["wait"])
        lengths = (spans["end"] - spans["start"]).groupby([spans["job"], spans["cause"]]).sum()
        for (job, cause), seconds in lengths[lengths > 0].items():
            assert brief.seconds[cause][job] == pytest.approx(seconds)
    assert met.keys() >= causes | {"scheduler", "dependency", "reservation"}
    assert met["unknown"] < 0.02 * met.total()


def run_of(folder, jobs, *flags):
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    output_of(BATCHLOOP, "run", "--workload", folder / "jobs.json", *flags, "--out", folder / "run")
    output_of(BATCHLOOP, "check", folder / "run")
    return read_run(folder / "run", "run")


def story_of(run, job):
    spans = waits.explain_waits(run).spans
    return spans[spans["job"] == job][["start", "end", "cause"]].to_numpy().tolist()


def test_a_wait_can_have_one_cause_after_another(tmp_path):
    jobs = [
        rigid(0, 1, 100, num_cores=1, num_gpus=1),
        rigid(0, 1, 300, num_cores=1),
        rigid(0, 1, 50, num_cores=4),
        rigid(0, 1, 10, num_cores=1, num_gpus=1),
    ]
    flags = ["--nodes=1", "--cores=4", "--gpus=1", "--allocate=shares", "--policy=fcfs"]
    run = run_of(tmp_path, jobs, *flags)
    assert story_of(run, 3) == [[0, 100, "gpus"], [100, 300, "scheduler"], [300, 350, "cores"]]


def test_a_requeued_job_waits_only_between_its_attempts(tmp_path):
    (tmp_path / "outages.csv").write_text("start,end,nodes,kind\n40,70,1,failure\n")
    flags = ["--nodes=2", "--outages", tmp_path / "outages.csv", "--launch-delay=5"]
    run = run_of(tmp_path, [rigid(0, 2, 100)], *flags)
    assert story_of(run, 0) == [[0, 5, "starting"], [40, 70, "offline_nodes"], [70, 75, "starting"]]
    assert run.summary["mean_waiting_time"] == 40


def test_an_attempt_that_lasts_as_long_as_a_launch_is_no_wait(tmp_path):
    (tmp_path / "outages.csv").write_text("start,end,nodes,kind\n10,70,0,failure\n")
    flags = ["--nodes=2", "--outages", tmp_path / "outages.csv", "--launch-delay=5"]
    run = run_of(tmp_path, [rigid(0, 1, 100)], *flags)
    assert story_of(run, 0) == [[0, 5, "starting"], [10, 15, "starting"]]


def test_a_job_whose_nodes_must_wake_is_being_started(tmp_path):
    flags = [
        "--platform",
        ROOT / "tests/data/mirror/platform.xml",
        "--policy=fcfs:idle-shutdown=10",
    ]
    run = run_of(tmp_path, [rigid(0, 1, 5), rigid(100, 2, 5)], *flags)
    assert story_of(run, 1) == [[100, 104, "starting"]]
    assert set(run.offline["state"]) == {"off"}


def test_a_cause_that_changes_often_is_one_span_with_exact_totals(tmp_path):
    jobs = [rigid(0, 1, 1000), rigid(0, 1, 1)]
    jobs += [rigid(100 * at + 1, 1, 30) for at in range(10)]
    lazy = rigid(0, 1, 1, id="lazy")

    def all_but_one(cluster):
        for job in list(cluster.queue):
            if cluster.fits(job) and (job.id != "lazy" or cluster.now >= 1000):
                cluster.start(job)

    files = {"jobs": json.dumps({"jobs": [lazy, *jobs]}).encode()}
    results = batchloop.run(all_but_one, nodes=2, workload="jobs", files=files)
    explained = waits.explain_waits(read_run(results.save(tmp_path), "run"))
    assert explained.spans.iloc[0].tolist() == [0, 0, 1000, "scheduler", True]
    assert explained.seconds.loc[0].to_dict() == {"nodes": 301, "scheduler": 699}


@pytest.fixture
def blocked(tmp_path):
    """The last job has room for 100 s, and then none for 10 s."""
    jobs = [rigid(0, 1, 100), rigid(0, 2, 10), rigid(0, 1, 500)]
    return run_of(tmp_path, jobs, "--nodes=2", "--policy=fcfs")


def test_results_that_may_lack_an_obstacle_never_blame_the_scheduler(blocked, tmp_path):
    assert story_of(blocked, 2) == [[0, 100, "scheduler"], [100, 110, "nodes"]]
    cautious = [[0, 100, "unknown"], [100, 110, "nodes"]]
    partial = read_run(tmp_path / "run", "run")
    partial.made["partial"] = True
    assert story_of(partial, 2) == cautious

    released = shutil.copytree(tmp_path / "run", tmp_path / "released")
    keys = ("format_version", "engine", "seed", "nodes", "jobs")
    (released / "summary.json").write_text(json.dumps({key: blocked.made[key] for key in keys}))
    assert story_of(read_run(released, "run"), 2) == cautious
    assert story_of(read_run(released / "jobs.csv", "run"), 2) == [[0, 110, "unknown"]]


def test_past_a_limit_the_cause_is_unknown(blocked, monkeypatch):
    monkeypatch.setattr(waits, "_MOST_WORK", 0)
    explained = waits.explain_waits(blocked)
    assert explained.passed_limit
    assert np.array_equal(explained.seconds.sum(axis="columns"), [0, 100, 110])
    assert explained.seconds["unknown"].sum() == 100
