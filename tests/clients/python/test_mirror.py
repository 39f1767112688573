"""Holds the Cluster to the stream that cluster_view_test.cc replays too, and to GetState."""

import contextlib
import json
import math
import random

import pytest
from conftest import ROOT, in_memory, sleeper, swf
from google.protobuf import text_format

import batchloop
from batchloop import Cluster, NodeSet, Simulation
from batchloop.v1 import model_pb2 as model
from batchloop.v1.simulator_pb2 import GetStateRequest, GetStateResponse, StepRequest, StepResponse

DATA = ROOT / "tests/data/mirror"
# The stream has such jobs on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:.*can never run on this machine")
STREAM = DATA / "stream.txt"
SCENARIO = {
    "platform": DATA / "platform.xml",
    "workload": DATA / "jobs.json",
    "outages": DATA / "outages.csv",
}


def merged(ranges):
    """Joins the ranges that follow each other, as C++ does."""
    joined = []
    for part in ranges:
        if joined and joined[-1].first + joined[-1].count == part.first:
            joined[-1].count += part.count
        else:
            joined.append(model.NodeRange(first=part.first, count=part.count))
    return joined


def spelled(*layout):
    ranges = merged(piece for part in layout for piece in part.to_wire())
    return ",".join(str(NodeSet.from_wire([part])) for part in ranges)


def nodes_in(text):
    bounds = [part.split("-") for part in text.split(",")]
    return [node for ends in bounds for node in range(int(ends[0]), int(ends[-1]) + 1)]


def picture(cluster):
    def placed(job):
        gpus = f"x{job.gpus_per_node}" if job.gpus_per_node else ""
        end = f"@{job.planned_end:g}" if job.planned_end < math.inf else ""
        return f"{job.index}:{spelled(*job.layout)}{gpus}{end}"

    jobs = sorted([*cluster.queue, *cluster.starting, *cluster.running], key=lambda job: job.index)
    parts = {
        "queue": " ".join(str(job.index) for job in cluster.queue),
        "fits": " ".join(str(job.index) for job in cluster.queue if cluster.fits(job)),
        "starting": " ".join(map(placed, cluster.starting)),
        "running": " ".join(map(placed, cluster.running)),
        "free": spelled(cluster.free),
        "leaving": spelled(cluster.leaving),
        "out": spelled(cluster.out_of_service),
        "gone": spelled(cluster.gone),
        "eligible": " ".join(f"{job.index}:{spelled(cluster.eligible(job))}" for job in jobs),
        "maintenance": " ".join(f"{spelled(w.nodes)}@{w.start:g}" for w in cluster.maintenance),
    }
    return " | ".join(f"{name} {text}" for name, text in parts.items() if text)


def act(cluster, action, subject, value=None):
    if action == "power":
        return cluster.set_power_state(nodes_in(subject), int(value))
    job = cluster.jobs[int(subject)]
    match action:
        case "start" | "resize":
            return getattr(cluster, action)(job, int(value))
        case "start_on":
            return cluster.start(job, nodes_in(value))
        case "start_with_gpus":
            return cluster.start(job, gpus_per_node=int(value))
        case "throttle":
            return cluster.throttle(job, float(value))
    return getattr(cluster, action)(job)


def decisions_of(cluster):
    request = StepRequest(decisions=cluster.decisions)
    for decision in request.decisions:
        kind = getattr(decision, decision.WhichOneof("kind"))
        if hasattr(kind, "nodes"):
            ranges = merged(kind.nodes)
            kind.ClearField("nodes")
            kind.nodes.extend(ranges)
    return request


def assert_agrees_with_server(simulation):
    """Call it after a step, before any action. Only the rejections are then still to be sent."""
    cluster = simulation.cluster
    request = GetStateRequest(simulation_id=simulation.id)
    state = simulation.connection.call("GetState", request, GetStateResponse)
    rejected = {decision.reject.job for decision in cluster.decisions}
    assert sorted(cluster.jobs) == [live.job for live in state.jobs]
    lists = {
        model.JOB_STATE_QUEUED: cluster.queue,
        model.JOB_STATE_STARTING: cluster.starting,
        model.JOB_STATE_RUNNING: cluster.running,
    }
    for job_state, jobs in lists.items():
        there = [live.job for live in state.jobs if live.state == job_state and not live.held]
        assert [job.index for job in jobs] == [index for index in there if index not in rejected]
    still_held = NodeSet()
    for live in state.jobs:
        job = cluster.jobs[live.job]
        promised = [NodeSet.from_wire([part]) for part in live.pending_nodes or live.nodes]
        assert spelled(*job.layout) == spelled(*promised)
        assert (job in cluster.stopped, job.requested_nodes) == (live.stopped, live.requested_nodes)
        if live.state == model.JOB_STATE_RUNNING:
            assert (job.start_time, job.gpus_per_node) == (live.start_time, live.gpus_per_node)
            still_held |= NodeSet.from_wire(live.nodes) - job.nodes
    assert still_held <= cluster.leaving
    not_computing = [r for part in state.power_states if part.state > 0 for r in part.nodes]
    idle = cluster.free - still_held - NodeSet.from_wire(not_computing)
    # With oversubscription, the server counts a node as free until a job holds it.
    promised = NodeSet.from_wire(part for live in state.jobs for part in live.pending_nodes)
    assert idle == NodeSet.from_wire(state.free_nodes) - promised
    assert cluster.out_of_service == NodeSet.from_wire([*state.down_nodes, *state.drained_nodes])
    assert cluster.gone == NodeSet.from_wire(state.gone_nodes)


def record(lines):
    """The stream with the lines that the server and the Cluster give for its actions and steps."""
    with Simulation(**SCENARIO) as simulation:
        cluster = simulation.cluster
        for line in lines:
            kind, *words = line.split() or [""]
            if kind not in ("decisions", "reply", "shows"):
                yield line
            if kind == "do":
                act(cluster, *words)
            elif kind == "step":
                sent = text_format.MessageToString(decisions_of(cluster), as_one_line=True)
                yield f"  decisions {sent}".rstrip()
                simulation.step(*map(float, words))
                assert_agrees_with_server(simulation)
                yield f"  reply {text_format.MessageToString(cluster.reply, as_one_line=True)}"
            if kind in ("do", "step"):
                yield f"  shows {picture(cluster)}"


def test_the_stream_is_what_the_simulator_gives():
    lines = STREAM.read_text().splitlines()
    assert list(record(lines)) == lines


def test_the_cluster_replays_the_stream():
    with Simulation(**SCENARIO) as simulation:
        cluster = Cluster(simulation.cluster.info)
    for number, line in enumerate(STREAM.read_text().splitlines(), 1):
        kind, _, rest = line.strip().partition(" ")
        if kind == "do":
            act(cluster, *rest.split())
        elif kind == "decisions":
            assert decisions_of(cluster) == text_format.Parse(rest, StepRequest()), number
        elif kind == "reply":
            cluster.follow(text_format.Parse(rest, StepResponse()))
        elif kind == "shows":
            assert picture(cluster) == rest, number
            cluster = cluster.copy()
    assert not cluster.jobs


def busy_scenario(draw):
    jobs = []
    for number in range(80):
        kind, least = draw.choice(["moldable", "malleable", "adaptive"]), draw.randint(1, 3)
        request = {"evolving_request": "4 + phase_iteration % 3"} if kind == "adaptive" else {}
        job = sleeper(kind, least, least + 7, draw.randint(5, 30), 4, 6 * number, **request)
        dependencies = [str(draw.randrange(number))] if number % 5 == 4 else []
        jobs.append({**job, "id": str(number), "walltime": 100, "dependencies": dependencies})
    scenario = in_memory(16, jobs)
    scenario["files"]["outages"] = (
        b"start,end,nodes,kind\n40,55,2-5,failure\n90,120,8-11,drain\n"
        b"150,170,0-7,maintenance\n450,,2-15,drain\n"
    )
    return {**scenario, "outages": "outages"}


@pytest.mark.parametrize("seed", range(4))
def test_the_cluster_agrees_with_the_server_under_kills_and_requeues(seed):
    draw = random.Random(seed)
    waited = 0
    with Simulation(**busy_scenario(draw), allow_oversubscription=seed == 0) as simulation:
        cluster = simulation.cluster
        for _ in range(300):
            jobs = [*cluster.queue, *cluster.starting, *cluster.running]
            for job in draw.sample(jobs, min(8, len(jobs))):
                action = draw.choices(["place", "kill", "requeue"], [30, 1, 2])[0]
                size = draw.randint(job.num_nodes_min, job.num_nodes_max)
                with contextlib.suppress(batchloop.RefusedError):
                    if action != "place":
                        getattr(cluster, action)(job)
                    elif job.nodes:
                        cluster.resize(job, job.requested_nodes or size)
                    else:
                        cluster.start(job, draw.choice([size, draw.sample(range(16), size)]))
            with contextlib.suppress(batchloop.RefusedError):
                simulation.step()
            assert_agrees_with_server(simulation)
            waited += len(cluster.starting)
        assert simulation.summary()["killed"] > 0
    assert (waited > 0) == (seed != 0)


def test_a_start_after_a_pending_shrink_takes_idle_nodes_first():
    jobs = [sleeper("malleable", 1, 4), sleeper("moldable", 2, 2, submit_time=5)]
    with Simulation(**in_memory(6, jobs)) as simulation:
        simulation.step()
        cluster = simulation.cluster
        cluster.subscribe(scheduling_points=False)
        cluster.start(cluster.queue[0], 4)
        simulation.step()
        cluster.resize(cluster.running[0], 1)
        cluster.start(late := cluster.queue[0], 2)
        simulation.step(until=6)
        assert_agrees_with_server(simulation)
        assert (late.nodes, late.start_time) == (NodeSet([4, 5]), 5)


def test_a_job_waits_until_the_maintenance_is_over():
    scenario = in_memory(2, swf((0, 100, 2, 100)))
    scenario["files"]["outages"] = b"start,end,nodes,kind\n50,60,1,maintenance\n"

    def first_fit(cluster):
        for job in filter(cluster.fits, cluster.queue):
            cluster.start(job)

    results = batchloop.run(first_fit, **scenario, outages="outages")
    assert results.jobs.waiting_time.tolist() == [60]
    assert len(results.allocations) == 1


def test_a_refused_step_leaves_waking_nodes_free():
    with Simulation(**SCENARIO) as simulation:
        cluster = simulation.cluster
        cluster.set_power_state([7], 1)
        while cluster.now < 2:
            simulation.step(until=2)
        cluster.set_power_state([7], 0)
        simulation.step(until=3)
        cluster.wake_at(-1)
        with pytest.raises(batchloop.RefusedError):
            simulation.step()
        assert (cluster.asleep, 7 in cluster.free) == (NodeSet(), True)


@pytest.mark.parametrize(("states", "asleep"), [((1, 0), []), ((1, 1, 1, 0, 1), [7])])
def test_a_refused_step_keeps_the_state_that_follows_a_transition(states, asleep):
    with Simulation(**SCENARIO) as simulation:
        cluster = simulation.cluster
        for time, state in enumerate(states, 1):
            cluster.set_power_state([7], state)
            while cluster.now < time * 0.9:
                simulation.step(until=time * 0.9)
        cluster.wake_at(-1)
        with pytest.raises(batchloop.RefusedError):
            simulation.step()
        assert cluster.asleep == NodeSet(asleep)


def test_a_start_after_a_delay_is_planned_for_then():
    scenario = in_memory(2, swf((0, 100, 1, 100), (200, 1, 1)))
    scenario["files"]["outages"] = b"start,end,nodes,kind\n130,140,0,maintenance\n"
    with Simulation(**scenario, outages="outages") as simulation:
        simulation.step()
        cluster = simulation.cluster
        cluster.take_time(60)
        cluster.start(job := cluster.queue[0])
        simulation.step(until=90)
        assert (job.nodes, job.start_time, job.planned_end) == (NodeSet([1]), 60, 160)
        assert not cluster.fits(job)
        assert_agrees_with_server(simulation)


def on_the_streams_platform(*jobs):
    files = {"p": SCENARIO["platform"].read_bytes(), "j": json.dumps(jobs).encode()}
    return Simulation(platform="p", workload="j", files=files)


def test_a_growth_onto_nodes_with_fewer_gpus_lowers_the_jobs():
    gpus = {"num_gpus_per_node_min": 1, "num_gpus_per_node_max": 4}
    with on_the_streams_platform(sleeper("malleable", 1, 4) | gpus) as simulation:
        simulation.step()
        cluster = simulation.cluster
        with pytest.raises(batchloop.SizeError, match="1 to 4 GPUs"):
            cluster.start(cluster.queue[0], gpus_per_node=9)
        cluster.start(job := cluster.queue[0], [6])
        simulation.step(until=5)
        assert job.gpus_per_node == 4
        cluster.resize(job, 3)
        simulation.step()
        assert (spelled(*job.layout), job.gpus_per_node) == ("6-7,4", 2)
        assert_agrees_with_server(simulation)


def test_a_job_that_moves_to_a_waking_node_holds_on_to_its_old_one():
    jobs = sleeper("malleable", 1, 2), sleeper("moldable", 1, 1)
    with on_the_streams_platform(*jobs) as simulation:
        simulation.step()
        cluster = simulation.cluster
        mover, follower = cluster.queue
        cluster.subscribe(scheduling_points=True)
        cluster.start(mover, [0])
        cluster.set_power_state([1], 1)
        while not cluster.stopped:
            simulation.step()
        cluster.set_power_state([1], 0)
        cluster.resize(mover, [1])
        cluster.start(follower, [0])
        simulation.step(until=12)
        assert (list(cluster.starting), cluster.leaving) == ([follower], NodeSet([0]))
        assert_agrees_with_server(simulation)


if __name__ == "__main__":
    STREAM.write_text("\n".join(record(STREAM.read_text().splitlines())) + "\n")
