import json
import subprocess
import sys
from pathlib import Path

import pytest
import zmq
from conftest import ROOT, sleeper
from runs import Run, busy_log, jobs_in, need_zeromq, overtakers, rigid, times
from unequal_site import NODES

CASES = ROOT / "tests/data/batsim"


def setup_module():
    need_zeromq()


class Scheduler:
    """The scheduler's end of the protocol, for a test to speak."""

    def __init__(self, folder, socket):
        self.folder, self.socket, self.url = folder, socket, f"ipc://{folder}/z"
        socket.rcvtimeo, socket.linger = 60_000, 1000
        socket.bind(self.url)

    def start(self, *flags):
        self.run = Run(self.folder, *flags, f"--scheduler=batsim:{self.url}")

    def begin(self, workload, *flags):
        (self.folder / "jobs").write_text(json.dumps(workload))
        self.start("--workload", self.folder / "jobs", "--nodes=4", *flags)
        assert self.hear() == ["SIMULATION_BEGINS"]
        return self.reply()

    def hear(self):
        message = self.socket.recv_json()
        self.now, self.data = message["now"], [event["data"] for event in message["events"]]
        return [event["type"] for event in message["events"]]

    def send(self, *events, taking=0):
        now = self.now + taking
        listed = [{"timestamp": now, "type": kind, "data": data} for kind, data in events]
        self.socket.send_json({"now": now, "events": listed})

    def reply(self, *events, taking=0):
        """Returns the types of the next news, other than notices."""
        self.send(*events, taking=taking)
        heard = self.hear()
        return self.reply() if heard == ["NOTIFY"] else heard

    def finish(self, *events):
        while self.reply(*events) != ["SIMULATION_ENDS"]:
            events = ()
        self.send()
        return self.run.checked().jobs


@pytest.fixture
def scheduler(tmp_path_factory):
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        made = Scheduler(tmp_path_factory.mktemp("b"), socket)
        yield made
        made.run.process.kill()
        made.run.process.communicate()


def delays(*submissions):
    jobs = [{"id": n, "subtime": at, "res": 2, "profile": "p"} for n, at in enumerate(submissions)]
    return {"nb_res": 4, "jobs": jobs, "profiles": {"p": {"type": "delay", "delay": 100}}}


def execute(job, nodes):
    return "EXECUTE_JOB", {"job_id": job, "alloc": nodes}


def inputs_of(case):
    return "--platform", CASES / case / "platform.xml", "--workload", CASES / case / "workload.json"


def assert_as_batsim(jobs, case):
    expected = dict(sorted(jobs_in(CASES / case / "out_jobs.csv").items()))
    jobs = dict(sorted(jobs.items()))
    for column in ("starting_time", "finish_time", "consumed_energy"):
        assert times(jobs, column) == pytest.approx(times(expected, column), rel=1e-6, abs=1e-4)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("case", ["07_pfs", "08_data_staging", "11_energy_dvfs_sleep"])
def test_a_recorded_scheduler_hears_what_batsim_said(scheduler, server, case, remote):
    scheduler.start(*inputs_of(case), *["--server", server.address] * remote)
    lines = list(map(json.loads, (CASES / case / "protocol.jsonl").read_text().splitlines()))
    for call, reply in zip(lines[::2], lines[1::2], strict=True):
        events = call["batsim"]["events"]
        assert scheduler.hear() == [event["type"] for event in events]
        assert scheduler.now == pytest.approx(call["batsim"]["now"], abs=1e-4)
        for data, event in zip(scheduler.data, events, strict=True):
            for key in event["data"].keys() - {"workloads", "config"}:
                assert data[key] == event["data"][key]
        scheduler.socket.send_json(reply["scheduler"])
    assert_as_batsim(scheduler.run.checked().jobs, case)


@pytest.mark.parametrize("name", ["fillerSched", "easyBackfill", "schedFcfs"])
def test_pybatsim_runs_unchanged(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("p")
    (folder / "log").write_text(busy_log(60, 16))
    url = f"ipc://{folder}/z"
    run = Run(folder, "--workload", folder / "log", "--nodes=16", f"--scheduler=batsim:{url}")
    pybatsim = [Path(sys.executable).parent / "pybatsim", name, "-s", url, "-t", "20000"]
    done = subprocess.run(pybatsim, cwd=folder, capture_output=True, text=True, timeout=120)
    jobs = run.checked().jobs
    assert done.returncode == 0, done.stderr
    assert [job["success"] for job in jobs.values()] == ["1"] * 60
    assert (overtakers(jobs) == 0) == (name == "schedFcfs")


def test_timers_kills_and_rejections(scheduler):
    assert scheduler.begin(delays(0, 0)) == ["JOB_SUBMITTED"] * 2
    later, reject = ("CALL_ME_LATER", {"timestamp": 25}), ("REJECT_JOB", {"job_id": "w0!1"})
    assert scheduler.reply(execute("w0!0", "1-2"), later, reject) == ["REQUESTED_CALL"]
    assert scheduler.reply(("KILL_JOB", {"job_ids": ["w0!0"]})) == ["JOB_COMPLETED", "JOB_KILLED"]
    assert scheduler.data[1]["job_progress"]["w0!0"]["progress"] == 0.25
    assert scheduler.reply(("CALL_ME_LATER", {"timestamp": 90})) == ["REQUESTED_CALL"]
    assert scheduler.now == 90
    jobs = scheduler.finish()
    assert [job["final_state"] for job in jobs.values()] == ["COMPLETED_KILLED", "REJECTED"]


def test_news_wait_while_the_scheduler_takes_time(scheduler):
    scheduler.begin(delays(0, 3))
    assert scheduler.reply(execute("w0!0", "0 1"), taking=7) == ["JOB_SUBMITTED"]
    assert scheduler.now == 7
    assert times(scheduler.finish(execute("w0!1", "2-3"))) == [7, 7]


def test_energy_is_answered(scheduler):
    scheduler.start(*inputs_of("11_energy_dvfs_sleep"))
    scheduler.hear()
    watts = scheduler.data[0]["compute_resources"][0]["properties"]["wattage_per_state"]
    scheduler.reply()
    assert scheduler.reply() == ["JOB_SUBMITTED"]
    assert scheduler.reply(("QUERY", {"requests": {"consumed_energy": {}}})) == ["ANSWER"]
    assert scheduler.data == [{"consumed_energy": 4 * float(watts.split(":")[0]) * scheduler.now}]
    assert scheduler.now == 1


def test_dynamic_jobs_come_after_the_last_static_one(scheduler):
    scheduler.begin(delays(0), "--enable-dynamic-jobs", "--acknowledge-dynamic-jobs")
    assert scheduler.reply(execute("w0!0", "0-1")) == ["JOB_COMPLETED"]
    profile = {"workload_name": "d", "profile_name": "q", "profile": {"type": "delay", "delay": 5}}
    job = {"job_id": "d!1", "job": {"id": "d!1", "res": 3, "profile": "q", "subtime": 100}}
    heard = scheduler.reply(("REGISTER_PROFILE", profile), ("REGISTER_JOB", job))
    assert heard == ["JOB_SUBMITTED"]
    jobs = scheduler.finish(execute("d!1", "0-2"), ("NOTIFY", {"type": "registration_finished"}))
    assert times(jobs, "finish_time") == [100, 105]


def test_a_malleable_job_looks_rigid_at_its_preferred_size(scheduler):
    scheduler.begin({"jobs": [sleeper("malleable", 1, 4) | {"num_nodes_pref": 3}]})
    assert scheduler.data[0]["job"]["res"] == 3
    assert times(scheduler.finish(execute("w0!0", "0-2")), "finish_time") == [30]


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (("TO_JOB_MSG", {}), "TO_JOB_MSG: batchloop does not support"),
        (("REGISTER_JOB", {}), "--enable-dynamic-jobs"),
        (("EXECUTE_JOB", {"job_id": "w0!0"}), "alloc"),
        (execute("w0!7", "0-1"), 'no job "w0!7"'),
        (execute("w0!0", "3-4"), "from 0 to 3"),
        (execute("w0!0", "0"), "expected 2 nodes"),
    ],
)
def test_a_bad_reply_is_named(scheduler, event, message):
    scheduler.begin(delays(0))
    scheduler.send(event)
    assert message in scheduler.run.end(1).messages


def test_an_absent_scheduler_is_awaited_and_a_dead_one_ends_the_run(scheduler):
    scheduler.socket.unbind(scheduler.url)
    scheduler.start(*inputs_of("01_delay"))
    assert any("waiting for a Batsim scheduler" in line for line in scheduler.run.process.stderr)
    scheduler.socket.bind(scheduler.url)
    scheduler.hear()
    scheduler.socket.close()
    assert "has disconnected" in scheduler.run.end(1).messages


def test_a_job_on_nodes_that_do_not_suit_it_is_explained(scheduler):
    folder = scheduler.folder
    (folder / "slurm.conf").write_text(NODES)
    (folder / "jobs").write_text(json.dumps({"jobs": [rigid(0, 1, 9, memory_per_node="500G")]}))
    flags = [f"--platform={folder}/slurm.conf", f"--workload={folder}/jobs", "--allocate=shares"]
    scheduler.start(*flags)
    scheduler.hear()
    scheduler.reply()
    scheduler.send(execute("w0!0", "0"))
    messages = scheduler.run.end(1).messages
    assert "each job gets whole nodes" in messages
    assert "has 16G of memory, not 500G" in messages
    assert "Use a machine whose nodes suit every job" in messages


def test_a_job_that_is_cancelled_in_the_queue_ends_when_the_scheduler_starts_it(scheduler):
    jobs = [rigid(0, 4, 100), rigid(0, 4, 100, cancel_after=10), rigid(0, 4, 100)]
    scheduler.begin({"jobs": jobs})
    assert (scheduler.reply(execute("w0!0", "0-3")), scheduler.now) == (["JOB_COMPLETED"], 100)
    assert (scheduler.reply(execute("w0!1", "0-3")), scheduler.now) == (["JOB_COMPLETED"], 100)
    assert scheduler.data[0]["job_state"] == "COMPLETED_KILLED"
    jobs = scheduler.finish(execute("w0!2", "0-3"))
    assert [job["success"] for job in jobs.values()] == ["1", "0", "1"]
