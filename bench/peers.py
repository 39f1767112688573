"""Runs ElastiSim or Batsim on a benchmark's inputs, if the command line says where they are."""

import csv
import gzip
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import zmq

from bench.elastisim_scheduler import fcfs_grow, serve
from bench.measure import Arguments, Cost, cost_of

_BATSIM_5_PROFILES = {
    "delay": "DelayProfile",
    "parallel_homogeneous": "ParallelTaskHomogeneousProfile",
    "composed": "SequentialCompositionProfile",
}


@dataclass(frozen=True)
class PeerRun:
    cost: Cost
    mean_waiting_time: float


def _mean(table: Path, column: str) -> float:
    with table.open(newline="") as file:
        return fmean(float(row[column]) for row in csv.DictReader(file))


def run_elastisim(program: Path, config: Path, project: Path) -> PeerRun:
    """Its scheduler runs here, and is not counted."""
    with tempfile.TemporaryDirectory() as name, zmq.Context() as context:
        folder = Path(name)
        # Some projects name their files as a container sees them, from /data.
        for source in project.rglob("*"):
            if source.is_file():
                copy = folder / source.relative_to(project)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(source.read_bytes().replace(b'"/data/', b'"data/'))
        (folder / "data/output").mkdir(parents=True, exist_ok=True)
        config = folder / config.relative_to(project)
        settings = json.loads(config.read_text()) | {"zmq_url": f"ipc://{folder}/socket"}
        config.write_text(json.dumps(settings))

        def schedule(process: subprocess.Popen[bytes]) -> None:
            ended = os.pidfd_open(process.pid)
            with context.socket(zmq.PAIR) as socket:
                socket.linger = 0
                socket.connect(settings["zmq_url"])
                calls = serve(socket, fcfs_grow)
                while socket in zmq.select([socket, ended], [], [])[0] and next(calls, None):
                    pass
            os.close(ended)

        cost = cost_of([program, config, "--log=root.thresh:warning"], folder, schedule)
        return PeerRun(cost, _mean(folder / settings["job_statistics"], "Wait Time"))


def run_batsim(program: Path, platform: Path, workload: Path, policy: str) -> PeerRun:
    """In process, with the scheduler from Batsim's tests: libPOLICY.so beside the program."""
    data = workload.read_bytes()
    content = json.loads(gzip.decompress(data) if workload.suffix == ".gz" else data)
    for profile in content["profiles"].values():
        profile["type"] = _BATSIM_5_PROFILES[profile["type"]]
    # Before 5.0.0-rc2, a flag after the library chose between binary and JSON.
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=True).stdout
    binary = ["0"] if "json-format-bool" in usage else []
    with tempfile.TemporaryDirectory() as name:
        jobs = Path(name, "workload.json")
        jobs.write_text(json.dumps(content))
        inputs: Arguments = ["-p", platform, "-w", jobs, "-e", name + os.sep]
        scheduler: Arguments = ["-l", program.with_name(f"lib{policy}.so"), *binary, ""]
        cost = cost_of([program, "-q", *inputs, *scheduler])
        return PeerRun(cost, _mean(Path(name, "jobs.csv"), "waiting_time"))
