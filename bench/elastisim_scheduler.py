"""`fcfs-grow` in ElastiSim's protocol, for the real ElastiSim here and the bridge in tests."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import zmq

INVOKE, SCHEDULED = 0xFFEC4400, 0xFFEC4401
SUBMIT, SCHEDULING_POINT, EVOLVING_REQUEST = 1, 4, 5
PENDING, FREE = 1, 0

Message = dict[str, Any]
Scheduler = Callable[[Message, dict[int, Message], list[int]], Iterable[Message]]


def order(job: Message, nodes: list[int]) -> Message:
    return {
        "id": job["id"],
        "assigned_node_ids": nodes,
        "assigned_num_gpus_per_node": job["assigned_num_gpus_per_node"],
        "kill_flag": False,
        "modified_runtime_args": False,
    }


def fcfs_grow(call: Message, jobs: dict[int, Message], free: list[int]) -> Iterator[Message]:
    if call["invocation_type"] in (SCHEDULING_POINT, EVOLVING_REQUEST):
        job = jobs[call["job_id"]]
        offer = job["assigned_nodes"] + free
        size: int = call.get("evolving_request") or min(len(offer), job["num_nodes_max"])
        if size <= len(offer):
            yield order(job, offer[:size])
        return
    for job in (job for job in jobs.values() if job["state"] == PENDING):
        if len(free) < (job.get("num_nodes_min") or job["num_nodes"]):
            return
        size = job.get("num_nodes_max") or job["num_nodes"]
        yield order(job, free[:size])
        free = free[size:]


def serve(socket: zmq.Socket[bytes], decide: Scheduler) -> Iterator[Message]:
    """Yields each call once it is answered."""
    jobs: dict[int, Message] = {}
    states: dict[int, int] = {}
    while (call := json.loads(socket.recv()))["code"] == INVOKE:
        jobs |= {job["id"]: job for job in call["jobs"]}
        states |= {node["id"]: node["state"] for node in call["nodes"]}
        free = [node for node, state in states.items() if state == FREE]
        socket.send_json({"code": SCHEDULED, "jobs": list(decide(call, jobs, free))})
        yield call
