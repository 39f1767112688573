"""What can keep a job waiting. Where several things do, the first of these counts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cause:
    label: str
    color: str


CAUSES = {
    "before_run": Cause("Waited before the run began", "#d5d9de"),
    "dependency": Cause("A job that it depends on had not ended", "#8c6d31"),
    "starting": Cause("Was being started", "#9edae5"),
    "unsuitable_machine": Cause("Too few nodes suit it", "#000000"),
    "offline_nodes": Cause("Too few nodes in service", "#c0392b"),
    "nodes": Cause("Too few free nodes", "#1f77b4"),
    "cores": Cause("Too few free cores", "#6baed6"),
    "gpus": Cause("Too few free GPUs", "#2ca02c"),
    "memory": Cause("Too little free memory", "#9467bd"),
    "reservation": Cause("The room was reserved for others", "#e377c2"),
    "scheduler": Cause("There was room, but the scheduler held it back", "#ff9f1c"),
    "unknown": Cause("The results do not tell", "#8a929c"),
}
CODES = {name: code for code, name in enumerate(CAUSES)}
