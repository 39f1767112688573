"""A small machine of unequal nodes, and jobs for it."""

import json
import random

from conftest import sleeper

G = 1 << 30
SLURM_CONF = """
NodeName=c[0-2] CPUs=8 RealMemory=32768 Features=old
NodeName=m0 CPUs=16 RealMemory=262144 Features=big
NodeName=g[0-1] CPUs=16 RealMemory=65536 Gres=gpu:a100:4
PartitionName=all Nodes=ALL Default=YES
PartitionName=gpu Nodes=g[0-1]
"""


def on_site(*jobs, allocate="shares", **more):
    """Nodes 0-2 have 8 cores and 32G; 3 has 16 and 256G; 4-5 have 16, 64G and 4 GPUs."""
    files = {"slurm.conf": SLURM_CONF.encode(), "jobs": json.dumps(jobs).encode()}
    return {
        "platform": "slurm.conf",
        "workload": "jobs",
        "files": files,
        "allocate": allocate,
    } | more


def job(submit_time=0, run_time=100, num_nodes=1, **request):
    rigid = {"type": "rigid", "submit_time": submit_time, "num_nodes": num_nodes}
    return rigid | {"run_time": run_time, "walltime": run_time + 10} | request


def mixed_jobs(count, seed=1, malleable=0.0):
    """They keep a queue. Each fits the machine."""
    draw, jobs = random.Random(seed), []
    for number in range(count):
        size = draw.choice([1, 1, 2])
        request = draw.choice(
            [
                {"num_cores": draw.randint(size, 8 * size), "memory_per_node": "12G"},
                {"num_cores": 2 * size, "num_gpus_per_node": draw.randint(1, 3)},
                {"num_cores": 3 * size, "memory_per_node": "40G"},
                {"num_cores": 4 * size, "partition": "gpu"},
                {"num_cores": size, "memory_per_node": "20G", "exclusive": True},
                {"features": "old"},
            ]
        ) | {"user": draw.choice(["ada", "bob"])}
        if draw.random() < malleable:
            ranges = {
                "num_cores_per_node_min": 1,
                "num_cores_per_node_max": 8,
                "memory_per_core": "3G",
            }
            one = sleeper("malleable", 1, 3, draw.randint(5, 30), 4, 5 * number)
            jobs.append(one | ranges | {"walltime": 150, "user": request["user"]})
        else:
            jobs.append(job(5 * number, draw.randint(10, 120), size, **request))
    return jobs
