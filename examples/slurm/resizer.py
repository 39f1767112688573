#!/usr/bin/env python3
"""Grows jobs into idle nodes while nothing waits, and shrinks them to let the oldest job start.

batchloop run --generate lublin --jobs 50 --nodes 32 --malleable 100% \\
    --scheduler slurm:examples/slurm/slurm.conf --slurm-resizer examples/slurm/resizer.py --out DIR
"""

import json
import sys
from typing import Any


def size_for(stop: dict[str, Any]) -> int:
    nodes: int = stop["nodes"]
    if stop["requested_nodes"] is not None:
        wanted = stop["requested_nodes"]
    elif stop["waiting"]:
        wanted = nodes - max(0, stop["waiting"][0]["min_nodes"] - stop["idle_nodes"])
    else:
        wanted = nodes + stop["idle_nodes"]
    return int(min(max(wanted, stop["min_nodes"]), stop["max_nodes"]))


if __name__ == "__main__":
    for line in sys.stdin:
        print(size_for(json.loads(line)), flush=True)
