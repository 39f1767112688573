"""Forks the simulation to try each of a few queue orders, and follows the best for a while.

A fork knows the true run times and the coming jobs, so this shows what foresight is worth.
"""

from collections.abc import Callable

import batchloop
from batchloop import Cluster, Job, Scheduler, Simulation

SCENARIO: batchloop.Scenario = {"generate": "lublin", "jobs": 500, "nodes": 256}
PERIOD = 4 * 3600


def backfill_by(key: Callable[[Job], float]) -> Scheduler:
    """Starts jobs in this order, and behind a blocked one those that end before it can start."""

    def schedule(cluster: Cluster) -> None:
        shadow = float("inf")
        for job in sorted(cluster.queue, key=key):
            if cluster.fits(job):
                if cluster.now + job.estimate <= shadow:
                    cluster.start(job)
            elif shadow == float("inf"):
                free = len(cluster.free)
                for end, size in sorted(
                    (other.start_time + other.estimate, len(other.nodes))
                    for other in cluster.running
                ):
                    if free < job.num_nodes_min:
                        free, shadow = free + size, end

    return schedule


OPTIONS = [
    backfill_by(lambda job: job.submit_time),
    backfill_by(lambda job: job.estimate),
    backfill_by(lambda job: job.estimate * job.num_nodes_min),
]


def slowdown_under(option: Scheduler, simulation: Simulation) -> float:
    """Summed over the jobs that have ended or wait, three periods from now."""
    with simulation.fork() as future:
        future.run(option, until=simulation.cluster.now + 3 * PERIOD)
        now, summary = future.cluster.now, future.summary()
        return summary["mean_bounded_slowdown"] * summary["completed"] + sum(
            1 + (min(now, job.start_time) - job.submit_time) / max(10, job.estimate)
            for job in future.cluster.jobs.values()
        )


def look_ahead() -> float:
    with Simulation(**SCENARIO) as simulation:
        while not simulation.finished:
            best = min(OPTIONS, key=lambda option: slowdown_under(option, simulation))
            simulation.run(best, until=simulation.cluster.now + PERIOD)
        return simulation.summary()["mean_bounded_slowdown"]


def built_in(policy: str) -> float:
    with Simulation(**SCENARIO) as simulation:
        return simulation.baseline(policy)["mean_bounded_slowdown"]


if __name__ == "__main__":
    print(f"{'look-ahead':18}{look_ahead():8.2f} mean bounded slowdown")
    for name in ("easy", "sjf:backfill=yes"):
        print(f"{name:18}{built_in(name):8.2f}")
