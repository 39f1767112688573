import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, in_memory, output_of, sleeper, swf
from runs import without_provenance

import batchloop
from batchloop import NodeSet, Simulation
from batchloop.scenario import Scenario
from batchloop.v1 import scenario_pb2
from batchloop.v1.simulator_pb2 import GetStateRequest, GetStateResponse

LUBLIN = {"generate": "lublin", "jobs": 100, "nodes": 32}


def fcfs(cluster):
    while cluster.queue and cluster.fits(head := cluster.queue[0]):
        cluster.start(head, min(head.num_nodes_max, len(cluster.free)))


def test_a_function_gives_the_same_files_as_the_built_in_policy(tmp_path):
    config = ROOT / "tests/data/elastisim/malleable/config.json"
    output_of(BATCHLOOP, "run", config, "--policy=fcfs", "--out", tmp_path / "built-in")
    results = batchloop.run(fcfs, config=config)
    built_in = {file.name: file.read_bytes() for file in (tmp_path / "built-in").iterdir()}
    assert without_provenance(results.files) == without_provenance(built_in)
    assert results.summary["inputs"] == json.loads(built_in["summary.json"])["inputs"]
    assert results.summary["scheduler"] == "python:fcfs"
    output_of(BATCHLOOP, "check", results.save(tmp_path / "python"))


def test_results_are_data_frames():
    with pytest.warns(match="1 job can never run"):
        jobs = batchloop.run(fcfs, **in_memory(2, swf((0, 10, 2), (1, 5, 1), (1, 1, 3)))).jobs
    assert jobs.job_id.tolist() == ["1", "2", "3"]
    assert jobs.waiting_time.tolist()[:2] == [0, 9]
    assert jobs.final_state[2] == "REJECTED"


def picture(cluster):
    return (
        cluster.free,
        [job.index for job in cluster.queue],
        [(job.index, [node for part in job.layout for node in part]) for job in cluster.running],
        [(job.index, job.requested_nodes) for job in cluster.stopped],
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_mirror_equals_the_servers_state_under_random_decisions(seed):
    draw = random.Random(seed)
    shares = {"malleable": 0.4, "evolving": 0.3}
    with Simulation(**LUBLIN, **shares, mtbf=1e5, seed=seed) as simulation:
        cluster = simulation.cluster
        for _ in range(400):
            for job in draw.sample(list(cluster.jobs.values()), min(3, len(cluster.jobs))):
                action = draw.choices(["start", "resize", "kill", "requeue"], [20, 20, 1, 1])[0]
                size = [draw.randint(job.num_nodes_min, job.num_nodes_max)] * (
                    action in ("start", "resize")
                )
                with contextlib.suppress(batchloop.RefusedError):
                    getattr(cluster, action)(job, *size)
            with contextlib.suppress(batchloop.RefusedError):
                simulation.step()
            request = GetStateRequest(simulation_id=simulation.id)
            truth = batchloop.Cluster(cluster.info)
            truth.restore(simulation.connection.call("GetState", request, GetStateResponse))
            if not cluster.decisions:
                assert picture(cluster) == picture(truth)
        assert simulation.summary()["reconfigurations"] > 0


def test_refusals_are_typed_and_change_nothing():
    jobs = [sleeper("moldable", 1, 3, seconds="9 / (num_nodes - 1)"), sleeper("moldable", 3, 3)]
    with Simulation(**in_memory(4, jobs)) as simulation:
        simulation.step()
        cluster = simulation.cluster
        first, second = cluster.queue
        with pytest.raises(batchloop.SizeError):
            cluster.start(first, 4)
        with pytest.raises(batchloop.BadNodesError):
            cluster.start(first, [9])
        cluster.start(first, 1)
        with pytest.raises(batchloop.FormulaError, match="gives inf"):
            simulation.step()
        assert (list(cluster.queue), cluster.free) == ([first, second], NodeSet(range(4)))
        cluster.start(first, [1, 3])
        with pytest.raises(batchloop.BusyNodesError):
            cluster.start(second)
        with pytest.raises(batchloop.JobTypeError):
            cluster.resize(first, 3)
        simulation.run(fcfs)
        assert (first.outcome, first.finish_time, second.finish_time) == ("completed", 27, 57)


def test_bad_input_names_its_cause(tmp_path):
    with pytest.raises(batchloop.BadInputError, match="absent"):
        Simulation(workload=tmp_path / "absent")
    with pytest.raises(batchloop.BadInputError, match="found 'node'"):
        Simulation(node=4)
    with pytest.raises(batchloop.BadInputError, match="nodes: cannot use -1"):
        Simulation(nodes=-1)
    with pytest.raises(batchloop.UnavailableError):
        Simulation(f"unix:{tmp_path}/none", **LUBLIN)


def test_a_scheduler_that_decides_nothing_is_told():
    with pytest.raises(batchloop.StalledError, match="100 jobs wait"):
        batchloop.run(lambda cluster: None, **LUBLIN)


def test_jobs_can_be_submitted_and_requests_answered():
    def grant(cluster):
        fcfs(cluster)
        for job in cluster.stopped:
            cluster.resize(job, job.requested_nodes)

    with Simulation(**in_memory(4, swf((0, 1, 1)))) as simulation:
        simulation.run(grant)
        work = sleeper("evolving", 1, 4, evolving_request="phase_iteration")["application_model"]
        simulation.cluster.submit(1, work, type="evolving", num_nodes_max=4, id="late")
        simulation.run(grant)
        assert simulation.results().allocations.number_of_resources.tolist() == [1, 4, 1, 2]


def test_a_fork_is_independent_and_a_reset_starts_again():
    with Simulation(**LUBLIN) as simulation:
        simulation.run(fcfs, until=simulation.cluster.now + 20000)
        with simulation.fork() as same, simulation.fork() as other:
            other.cluster.kill(simulation.cluster.running[0])
            for each in (other, same, simulation):
                each.run(fcfs)
            whole = simulation.results()
            assert same.results() == whole
            assert other.summary()["killed"] == 1
        simulation.reset(first_job=90)
        simulation.run(fcfs)
        assert simulation.results().jobs.job_id.tolist() == whole.jobs.job_id.tolist()[90:]


def test_a_run_outlasts_a_crash_of_its_server(server):
    with Simulation(server.address, **LUBLIN) as simulation:
        simulation.run(fcfs, until=simulation.cluster.now + 20000)
        server.kill()
        revival = threading.Timer(0.3, server.start)
        revival.start()
        simulation.run(fcfs)
        revival.join()
        assert simulation.results() == batchloop.run(fcfs, **LUBLIN)


@pytest.mark.parametrize("remote", [False, True])
def test_a_run_goes_on_after_ctrl_c_wherever_that_has_met_it(remote, server, monkeypatch):
    expected = batchloop.run(fcfs, **LUBLIN)
    draw, armed, interrupts = random.Random(1), [], 0

    def press_ctrl_c(*_):
        if armed and armed.pop():
            raise KeyboardInterrupt

    # Python drops a Ctrl-C that meets any object's finalizer, and pytest would fail for that.
    def report_others(dropped, report=sys.unraisablehook):
        if dropped.exc_type is not KeyboardInterrupt:
            report(dropped)

    monkeypatch.setattr(sys, "unraisablehook", report_others)
    usual = signal.signal(signal.SIGALRM, press_ctrl_c)
    try:
        while interrupts < 100:
            with Simulation(server.address if remote else None, **LUBLIN) as simulation:
                while not simulation.finished:
                    try:
                        armed.append(interrupts < 100)
                        signal.setitimer(signal.ITIMER_REAL, draw.uniform(0.001, 0.01))
                        simulation.run(fcfs)
                        armed.clear()
                    except KeyboardInterrupt:
                        interrupts += 1
                assert simulation.results() == expected
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_private_server_ends_with_its_program(ending, tmp_path_factory):
    program = """import batchloop, time
simulation = batchloop.Simulation(batchloop.Connection(), generate="lublin", nodes=4)
print(simulation.connection.private_server.process.pid, flush=True)
time.sleep(60)"""
    folder = tmp_path_factory.mktemp("t")
    with subprocess.Popen(
        [sys.executable, "-c", program],
        stdout=subprocess.PIPE,
        env={**os.environ, "TMPDIR": folder},
    ) as child:
        status = Path(f"/proc/{int(child.stdout.readline())}/status")
        child.send_signal(ending)
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for _ in range(300):
            if "zombie" in status.read_text():
                break
            time.sleep(0.1)
        else:
            pytest.fail("the server is still there")
    assert ending == signal.SIGKILL or not list(folder.iterdir())


def test_each_keyword_is_a_flag_and_a_field_of_the_same_name():
    flags = set(re.findall(r"--([a-z-]+)", output_of(BATCHLOOP, "run", "--help"))) | {"config"}
    messages = scenario_pb2.DESCRIPTOR.message_types_by_name
    parts = ("Scenario", "Window", "MachineOptions", "FailureOptions", "WorkloadOptions")
    fields = {field.name for part in parts for field in messages[part].fields}
    keywords = set(Scenario.__annotations__) - {"files"}
    parts_of_scenario = {"window", "machine", "failures", "shaping"}
    without_keywords = {"from_date", "to_date", "start_at_zero", "for_slurm"}
    without_keywords |= {"measure_from_date", "measure_to_date"}
    without_keywords |= {"scheduler_maps_storage", "scheduler_limits_resources"}
    assert keywords == fields - parts_of_scenario - without_keywords
    # "from" cannot be a keyword in Python.
    assert {word.removesuffix("_seconds").replace("_", "-") for word in keywords} <= flags
