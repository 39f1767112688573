"""Schedules one generated workload after another on a server, slowly enough to watch."""

import argparse
import itertools
import signal
import sys
import time
from pathlib import Path
from typing import Any

import batchloop

SCENARIO: Any = {
    "generate": "lublin",
    "jobs": 300,
    "malleable": 0.5,
    "nodes": 128,
    "cores": 16,
    "gpus": 4,
    "memory": "128G",
    "allocate": "shares",
}


def share_out(cluster: batchloop.Cluster) -> None:
    for job in cluster.stopped:
        if job.malleable:
            grown = min(job.num_nodes_max, len(job.nodes) + len(cluster.eligible(job)))
            if (size := job.num_nodes_min if cluster.queue else grown) != len(job.nodes):
                cluster.resize(job, size)
    for job in cluster.queue:
        if cluster.fits(job):
            cluster.start(job, job.num_nodes_min)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("secrets", type=Path, help="a folder with token and cert.pem")
    parser.add_argument("--speed", type=float, default=600, help="virtual seconds for a real one")
    parser.add_argument("--runs", type=int, help="by default it goes on for ever")
    flags = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that its simulation is deleted
    token = (flags.secrets / "token").read_text().strip()
    server = batchloop.Connection(flags.address, token=token, tls_ca=flags.secrets / "cert.pem")
    for seed in itertools.islice(itertools.count(), flags.runs):
        with batchloop.Simulation(server, temporary=True, seed=seed, **SCENARIO) as simulation:
            for hours in range(1, 65):  # The generated jobs ask for no GPUs.
                simulation.cluster.submit(
                    1, 3600 * hours, cores_per_node=4, gpus_per_node=1, memory_per_node="16G"
                )
            while not simulation.finished:
                before = simulation.cluster.now
                simulation.run(share_out, until=before + flags.speed / 4)
                time.sleep((simulation.cluster.now - before) / flags.speed)
            wait = simulation.summary()["mean_waiting_time"]
            print(f"Seed {seed}: a mean wait of {wait:.0f} s", flush=True)


if __name__ == "__main__":
    main()
