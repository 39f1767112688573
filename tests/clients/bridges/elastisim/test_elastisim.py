import json
import shutil

import pytest
import zmq
from conftest import ROOT
from runs import Run, jobs_in, need_zeromq, rigid, times

from bench.elastisim_scheduler import SCHEDULED, SUBMIT, fcfs_grow, order, serve

CASES = ROOT / "tests/data/elastisim"


def setup_module():
    need_zeromq()


@pytest.fixture
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("e")
    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.rcvtimeo, socket.linger = 60_000, 1000
        runs = []

        def start(case, *flags):
            config = shutil.copytree(CASES / case, folder / case) / "config.json"
            url = f"ipc://{folder}/z"
            config.write_text(json.dumps(json.loads(config.read_text()) | {"zmq_url": url}))
            runs.append(Run(folder, config, *flags))
            return runs[0], socket, url

        yield start
        runs[0].process.kill()
        runs[0].process.communicate()


@pytest.mark.parametrize(
    ("case", "remote"),
    [(case, False) for case in ("evolving", "gpus", "moldable", "periodic", "walltime")]
    + [("malleable", False), ("malleable", True)],
)
def test_a_scheduler_gets_elastisims_results(project, server, case, remote):
    run, socket, url = project(case, *["--server", server.address] * remote)
    socket.connect(url)
    assert list(serve(socket, fcfs_grow))
    jobs, expected = run.checked().jobs, jobs_in(CASES / case / "expected.csv")
    for column in ("starting_time", "finish_time"):
        assert times(jobs, column) == pytest.approx(times(expected, column), rel=1e-6, abs=1e-5)


def test_each_submission_has_its_call_and_a_job_can_be_killed(project):
    run, socket, url = project("malleable")
    socket.connect(url)
    calls = list(serve(socket, lambda call, *_: [{"id": call["job_id"], "kill_flag": True}]))
    jobs = run.checked().jobs
    submitted = [call["job_id"] for call in calls if call["invocation_type"] == SUBMIT]
    assert submitted == list(range(len(jobs)))
    assert {job["success"] for job in jobs.values()} == {"0"}


def test_an_absent_scheduler_is_awaited_and_a_dead_one_ends_the_run(project):
    run, socket, url = project("malleable")
    assert f"scheduler to connect to {url}" in run.process.stderr.readline()
    socket.connect(url)
    socket.recv_json()
    socket.close()
    assert "has disconnected" in run.end(1).messages


def test_a_bad_reply_is_named(project):
    run, socket, url = project("malleable")
    socket.connect(url)
    socket.send_json({"code": SCHEDULED, "jobs": [order(socket.recv_json()["jobs"][0], [9999])]})
    assert "there is no node 9999" in run.end(1).messages


def test_jobs_that_are_cancelled_while_they_wait_never_start(project, tmp_path):
    jobs = [rigid(0, 1, 100), rigid(0, 1, 100, cancel_after=10)]
    jobs.append(rigid(0, 1, 100, cancel_after=20, dependencies=["0"]))
    (tmp_path / "jobs").write_text(json.dumps({"jobs": jobs}))
    run, socket, url = project("moldable", "--nodes=1", "--workload", tmp_path / "jobs")
    socket.connect(url)
    assert list(serve(socket, fcfs_grow))
    assert [job["success"] for job in run.checked().jobs.values()] == ["1", "0", "0"]
