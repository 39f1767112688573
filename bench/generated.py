"""Seeded inputs of any size. Each function writes into a folder, and returns the flags for it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.measure import Arguments

Numbers = NDArray[np.float64]


def _log_uniform(random: np.random.Generator, low: float, high: float, count: int) -> Numbers:
    return np.exp(random.uniform(np.log(low), np.log(high), count))


def _arrivals(random: np.random.Generator, span: float, count: int) -> Numbers:
    return np.sort(random.uniform(0, span, count)).round()


def _job_list(folder: Path, jobs: list[dict[str, Any]], application: dict[str, Any]) -> Arguments:
    listed = [job | {"application_model": "solver"} for job in jobs]
    file = folder / "jobs.json"
    file.write_text(json.dumps({"jobs": listed, "applications": {"solver": application}}))
    return ["--workload", file]


def rigid_log(folder: Path, jobs: int, nodes: int, at_once: bool = False) -> Arguments:
    """1 to 1,024 nodes for a minute to 12 hours, at an offered load of 0.95 or all at time 0."""
    random = np.random.default_rng(1)
    sizes = _log_uniform(random, 1, 1024, jobs).round()
    seconds = _log_uniform(random, 60, 12 * 3600, jobs).round()
    span = 0 if at_once else float(sizes @ seconds) / nodes / 0.95
    rows = np.full((jobs, 18), -1)
    rows[:, 0] = np.arange(1, jobs + 1)
    rows[:, 1] = _arrivals(random, span, jobs)
    rows[:, 3], rows[:, 4] = seconds, sizes
    rows[:, 8] = seconds * random.uniform(1, 3, jobs)
    file = folder / "jobs.swf"
    np.savetxt(file, rows, fmt="%d")
    return ["--workload", file, f"--nodes={nodes}"]


def malleable_days(folder: Path, jobs: int, nodes: int, days: float) -> Arguments:
    """Jobs prefer 2 to 256 nodes, and run on a quarter to four times that, by Amdahl's law.

    An iteration takes a second at the preferred size, with an efficiency of 0.8. The offered load
    is 0.9.
    """
    random = np.random.default_rng(1)
    sizes = _log_uniform(random, 2, 256, jobs).round()
    seconds = _log_uniform(random, 1, 100, jobs)
    seconds *= 0.9 * nodes * days * 86400 / float(sizes @ seconds)
    listed = [
        {
            "type": "malleable",
            "submit_time": submission,
            "num_nodes_min": max(1, size // 4),
            "num_nodes_pref": size,
            "num_nodes_max": size * 4,
            "arguments": {"steps": round(steps), "size": size},
        }
        for submission, size, steps in zip(
            _arrivals(random, days * 86400, jobs), map(int, sizes), seconds, strict=True
        )
    ]
    task = {"type": "busy_wait", "delay": "0.2 + 0.8 * size / num_nodes", "pattern": "uniform"}
    application = {"phases": [{"iterations": "steps", "tasks": [task]}]}
    return [*_job_list(folder, listed, application), f"--nodes={nodes}"]


def checkpointing_jobs(folder: Path, jobs: int, nodes: int) -> Arguments:
    """On a 4:1 fat tree, 2 to 512 nodes compute and exchange ten times between checkpoints."""
    random = np.random.default_rng(1)
    sizes = _log_uniform(random, 2, 512, jobs).round()
    epochs = random.integers(2, 21, jobs)
    span = float(sizes @ epochs) * 350 / nodes / 0.9  # an epoch takes about 350 s
    listed = [
        {"type": "rigid", "submit_time": time, "num_nodes": size, "arguments": {"epochs": count}}
        for time, size, count in zip(
            _arrivals(random, span, jobs), map(int, sizes), map(int, epochs), strict=True
        )
    ]
    step = [
        {"type": "cpu", "flops": 3e13, "computation_pattern": "uniform"},
        {"type": "cpu", "bytes": "1e10 * num_nodes", "communication_pattern": "all_to_all"},
    ]
    epoch = [
        {"type": "sequence", "iterations": 10, "tasks": step},
        {"type": "pfs_write", "bytes": 4e9, "pattern": "uniform"},
    ]
    application = {"phases": [{"iterations": "epochs", "checkpoint": True, "tasks": epoch}]}
    machine = folder / "machine.json"
    tree = {"topology": "fat_tree", "nodes": nodes, "nodes_per_switch": 32, "oversubscription": 4}
    machine.write_text(json.dumps(tree))
    return [*_job_list(folder, listed, application), "--platform", machine]


def jobs_that_share_nodes(folder: Path, jobs: int, nodes: int) -> Arguments:
    """Four kinds of node, and jobs of a minute to 12 hours that ask for cores, memory and GPUs.

    Of the jobs, 78% take 1 to 64 cores of one node, 8% take 64 cores on each of 2 to 256 nodes, 2%
    need much memory, and 12% take 1 to 4 GPUs on each of 1 to 16 nodes. Each job counts with its
    largest share of a node of 64 cores, and each partition's offered load is then 0.95.
    """
    random = np.random.default_rng(1)
    kind = random.choice(["small", "wide", "memory", "gpu"], jobs, p=[0.78, 0.08, 0.02, 0.12])
    gpus = np.where(kind == "gpu", 2 ** random.integers(0, 3, jobs), 0)
    cores = np.select(
        [kind == "wide", kind == "gpu"], [64, 8 * gpus], 2 ** random.integers(0, 7, jobs)
    )
    gigabytes = np.where(
        kind == "memory",
        100 * random.integers(6, 16, jobs),
        np.minimum(256, cores * random.integers(1, 7, jobs)),
    )
    sizes = np.select(
        [kind == "wide", gpus == 4],
        [_log_uniform(random, 2, 256, jobs).round(), _log_uniform(random, 1, 16, jobs).round()],
        1,
    )
    seconds = _log_uniform(random, 60, 12 * 3600, jobs).round()
    used = sizes * np.maximum.reduce(
        [cores / 64, gpus / 4, np.minimum(1, gigabytes / 256) * (gpus == 0)]
    )
    on_gpus = gpus > 0
    span = float(used[~on_gpus] @ seconds[~on_gpus]) / (1.15 * nodes) / 0.95
    seconds[on_gpus] *= 0.95 * 0.1 * nodes * span / float(used[on_gpus] @ seconds[on_gpus])
    columns = {
        "submit_time": _arrivals(random, span, jobs),
        "run_time": seconds,
        "walltime": seconds * random.uniform(1, 3, jobs),
        "num_nodes": sizes,
        "num_cores_per_node": cores,
        "num_gpus_per_node": gpus,
        "memory_per_node": gigabytes * 2**30,
    }
    listed = [
        dict(zip(columns, row, strict=True), type="rigid", partition="gpu" if row[5] else "cpu")
        for row in np.column_stack(list(columns.values())).astype(np.int64).tolist()
    ]
    workload, machine = folder / "jobs.json", folder / "machine.json"
    workload.write_text(json.dumps({"jobs": listed}))
    kinds = [
        {"count": nodes * 60 // 100, "cores": 64, "memory": "256G", "partitions": ["cpu"]},
        {"count": nodes * 25 // 100, "cores": 128, "memory": "512G", "partitions": ["cpu"]},
        {"count": nodes * 5 // 100, "cores": 64, "memory": "2T", "partitions": ["cpu"]},
        {"count": nodes // 10, "cores": 64, "memory": "512G", "gpus": 4, "partitions": ["gpu"]},
    ]
    machine.write_text(json.dumps({"node_kinds": kinds}))
    return ["--workload", workload, "--platform", machine, "--allocate=shares"]
