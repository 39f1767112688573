"""Shares nodes between jobs, and suspends long ones for a job that asks for little time."""

import json
import random

import batchloop

SHORT_SECONDS = 600


def first_fit(cluster: batchloop.Cluster) -> None:
    for job in cluster.suspended:
        if cluster.fits(job):
            cluster.resume(job)
    for job in cluster.queue:
        if cluster.fits(job):
            cluster.start(job)


def preempt(cluster: batchloop.Cluster) -> None:
    for job in (job for job in cluster.queue if job.walltime <= SHORT_SECONDS):
        for victim in cluster.running:
            if not cluster.fits(job) and victim.walltime > SHORT_SECONDS:
                cluster.suspend(victim)
        if cluster.fits(job):
            cluster.start(job)
    first_fit(cluster)


def slowdown(scheduler: batchloop.Scheduler) -> float:
    draw = random.Random(1)
    jobs = [
        {
            "type": "rigid",
            "submit_time": 200 * number,
            "num_nodes": 1,
            "num_cores": draw.choice([2, 8, 16]),
            "num_gpus_per_node": draw.choice([0, 1, 2]),
            "memory_per_node": draw.choice(["4G", "16G"]),
            "run_time": (seconds := draw.choice([120, 300, 7200])),
            "walltime": 2 * seconds,
        }
        for number in range(200)
    ]
    results = batchloop.run(
        scheduler,
        nodes=4,
        cores=32,
        gpus=4,
        memory="256G",
        allocate="shares",
        workload="jobs.json",
        files={"jobs.json": json.dumps(jobs).encode()},
    )
    return float(results.summary["mean_bounded_slowdown"])


if __name__ == "__main__":
    for scheduler in (first_fit, preempt):
        print(f"{scheduler.__name__}: a mean bounded slowdown of {slowdown(scheduler):.2f}")
