"""Shrinks jobs while others wait, and grows them when none does."""

import batchloop


def give_way(cluster: batchloop.Cluster) -> None:
    lacking = sum(job.num_nodes_min for job in cluster.queue[:8]) - len(cluster.free)
    for job in cluster.stopped:
        if job.malleable and (spare := min(lacking, len(job.nodes) - job.num_nodes_min)) > 0:
            cluster.resize(job, len(job.nodes) - spare)
            lacking -= spare
    for job in cluster.queue:
        if cluster.fits(job):
            cluster.start(job, min(job.num_nodes_pref, len(cluster.eligible(job))))
    for job in cluster.stopped:
        size = min(job.num_nodes_max, len(job.nodes) + len(cluster.eligible(job)))
        if job.malleable and not cluster.queue and size > len(job.nodes):
            cluster.resize(job, size)


def turnaround(share: float) -> float:
    results = batchloop.run(give_way, generate="lublin", jobs=200, nodes=64, malleable=share)
    return float(results.summary["mean_turnaround_time"])


if __name__ == "__main__":
    for share in (0, 0.5, 1):
        print(f"{share:4.0%} malleable: a mean turnaround of {turnaround(share):6.0f} s")
