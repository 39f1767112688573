"""A small site of unequal nodes, on which Slurm and OAR must do the same."""

from runs import rigid

NODES = """NodeName=DEFAULT CPUs=8 RealMemory=16384
    NodeName=plain[0-1] Feature=Old
    NodeName=big RealMemory=524288 Feature=New
    NodeName=volta Gres=gpu:v100:2 Feature=New
    NodeName=ampere Gres=gpu:a100:2 Feature=New,NVLink
    PartitionName=work Nodes=plain[0-1],big,volta,ampere Default=YES
    PartitionName=debug Nodes=plain1
"""
PLAIN, DEBUG, BIG, VOLTA, AMPERE = range(5)


def job(submit_time=0, nodes=1, cores=1, seconds=100, **more):
    more = {"memory_per_node": "1G", "walltime": 120} | more
    return rigid(submit_time, nodes, seconds, num_cores=cores, **more)


# Each is alone on the machine, and the nodes that suit it follow it.
CHOOSY = [
    (job(0, memory_per_node="500G"), {BIG}),
    (job(300, num_gpus_per_node=1, gpu_type="A100"), {AMPERE}),
    (job(600, features="new & nvlink"), {AMPERE}),
    (job(900, partition="debug"), {DEBUG}),
    (job(1200, nodes=2, cores=2, num_gpus_per_node=2), {VOLTA, AMPERE}),
]


def hosts_of(row, allocate, cores=8):
    ids = set()
    for span in row["allocated_resources"].split():
        ends = span.split("-")
        ids.update(range(int(ends[0]), int(ends[-1]) + 1))
    return {each // cores for each in ids} if allocate == "cores" else ids
