"""Starts every waiting job that fits."""

import batchloop


def first_fit(cluster: batchloop.Cluster) -> None:
    for job in cluster.queue:
        if cluster.fits(job):
            cluster.start(job)


if __name__ == "__main__":
    results = batchloop.run(first_fit, generate="lublin", jobs=1000, nodes=256)
    print(
        f"{results.summary['completed']} jobs waited {results.summary['mean_waiting_time']:.0f} s"
    )
