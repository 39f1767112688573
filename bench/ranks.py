"""Noisy, memory-bound ranks that exchange messages, with their record."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Cost, Figure, median_run

MACHINE = {
    "topology": "fat_tree",
    "nodes": 200,
    "nodes_per_switch": 16,
    "oversubscription": 2,
    "cores": 20,
    "sockets": 2,
    "memory_bandwidth": "42GBps",
    "core_memory_bandwidth": "7GBps",
}


def cost(count: int, steps: int) -> Cost:
    tasks = [
        {"type": "cpu", "memory_bytes": 1e8, "computation_pattern": "uniform"},
        {"type": "exchange", "bytes": 1e6},
    ]
    application = {
        "ranks_per_node": 20,
        "record_ranks": True,
        "noise": {"strength": 0.01},
        "phases": [{"iterations": steps, "barrier": False, "tasks": tasks}],
    }
    job = {
        "type": "rigid",
        "submit_time": 0,
        "num_nodes": count // 20,
        "application_model": application,
    }
    with tempfile.TemporaryDirectory() as folder:
        machine, jobs = Path(folder, "machine.json"), Path(folder, "jobs.json")
        machine.write_text(json.dumps(MACHINE))
        jobs.write_text(json.dumps({"jobs": [job]}))
        return median_run(["run", "--platform", machine, "--workload", jobs, "--out", folder], 3)


def ranks() -> Iterator[Figure]:
    full = cost(400, 10_000)
    yield Figure(
        "400 ranks, 10,000 steps", f"{full.cpu_seconds:.2f} s", "20 s", full.cpu_seconds < 20
    )
    yield Figure(
        "peak memory", f"{full.peak_megabytes:.0f} MB", "500 MB", full.peak_megabytes < 500
    )
    base = cost(400, 1000).cpu_seconds
    for what, larger in (("steps", full), ("ranks", cost(4000, 1000))):
        ratio = larger.cpu_seconds / base
        yield Figure(f"time for ten times the {what}", f"{ratio:.1f} times", "12", ratio <= 12)
