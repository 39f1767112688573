"""What can keep a job waiting. Where several things do, the first of these counts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Cause:
    label: str
    color: str
    clause: str  # for a sentence about the time that jobs have waited


CAUSES = {
    "before_run": Cause("Waited before the run began", "#d5d9de", "the run had not begun"),
    "dependency": Cause(
        "A job that it depends on had not ended", "#8c6d31", "they depended on other jobs"
    ),
    "starting": Cause("Was being started", "#9edae5", "they were being started"),
    "unsuitable_machine": Cause("Too few nodes suit it", "#000000", "too few nodes suited them"),
    "offline_nodes": Cause("Too few nodes in service", "#c0392b", "too few nodes were in service"),
    "nodes": Cause("Too few free nodes", "#1f77b4", "too few nodes were free"),
    "cores": Cause("Too few free cores", "#6baed6", "too few cores were free"),
    "gpus": Cause("Too few free GPUs", "#2ca02c", "too few GPUs were free"),
    "memory": Cause("Too little free memory", "#9467bd", "too little memory was free"),
    "reservation": Cause(
        "The room was reserved for others", "#e377c2", "the room was reserved for others"
    ),
    "scheduler": Cause(
        "There was room, but the scheduler held it back",
        "#ff9f1c",
        "there was room, but the scheduler held them back",
    ),
    "unknown": Cause("The results do not tell", "#8a929c", "the results do not tell why"),
}
CODES = {name: code for code, name in enumerate(CAUSES)}


def reasons_to_hold(summary: Mapping[str, Any]) -> str:
    """Those that a run was given. Its results do not tell which of them held a job back."""
    keys = re.findall(r"([\w-]+)\s*=", (summary.get("scheduler") or "").lower().replace("_", "-"))
    reasons = ["to defer work to cleaner or cheaper hours"] if "defer" in keys else []
    if "power-cap" in keys or "power_cap" in summary.get("options", {}):
        reasons.append("to keep within the power cap")
    return " or ".join(reasons)
