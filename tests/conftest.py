import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BATCHLOOP = os.environ.setdefault("BATCHLOOP_BIN", str(ROOT / "build/bin/batchloop"))


def outside_data(name):
    """A machine may be without other people's data. One that has it must have all of it."""
    folder = Path(os.environ.get("BATCHLOOP_DATA", ROOT.parent / "shared"))
    if not folder.exists():
        pytest.skip(f"there is no {folder}")
    if not (folder / name).exists():
        lack(folder / name)
    return folder / name


def lack(what):
    (pytest.fail if os.environ.get("BATCHLOOP_REQUIRE_TOOLS") else pytest.skip)(f"no {what}")


def need_tool(name):
    if not shutil.which(name):
        lack(name)


def output_of(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def swf(*jobs):
    """Each job is (submission, run time, size), and optionally its request."""
    return "".join(
        f"{number} {job[0]} -1 {job[1]} {job[2]} -1 -1 -1 {(*job, -1)[3]}{' -1' * 9}\n"
        for number, job in enumerate(jobs, 1)
    )


def in_memory(nodes, workload):
    text = workload if isinstance(workload, str) else json.dumps(workload)
    return {"nodes": nodes, "workload": "jobs", "files": {"jobs": text.encode()}}


def sleeper(kind, least, most, seconds="10", iterations=3, submit_time=0, **phase):
    task = {"type": "idle", "delay": seconds, "pattern": "uniform"}
    return {
        "type": kind,
        "submit_time": submit_time,
        "num_nodes_min": least,
        "num_nodes_max": most,
        "application_model": {"phases": [{"iterations": iterations, "tasks": [task], **phase}]},
    }


class Server:
    def __init__(self, folder, *flags):
        self.folder = folder
        self.flags = flags
        self.simulations = folder / "state/simulations"
        self.address = f"unix:{folder}/socket"
        self.start()

    def start(self):
        flags = ["--attached", "--listen", self.address, "--state", self.folder / "state"]
        self.process = subprocess.Popen(
            [BATCHLOOP, "serve", *flags, *self.flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.process.stdout.readline()

    def stop(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a server with a state folder and these flags."""
    servers = []

    def start(*flags):
        servers.append(Server(tmp_path_factory.mktemp("s"), *flags))
        return servers[-1]

    yield start
    for started in servers:
        if started.process.returncode is None:
            started.kill()


@pytest.fixture
def server(serve):
    return serve()
