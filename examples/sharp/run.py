"""Draws what in-network reduction gains on Frontera, and what is left when tree slots run short."""

import argparse
import csv
import json
import os
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from batchloop.lab.page import figure_file, figure_outputs

BATCHLOOP = os.environ.get("BATCHLOOP_BIN", Path(__file__).parents[2] / "build/bin/batchloop")
FRONTERA = json.loads((Path(__file__).parent / "frontera.json").read_text())
OPERATIONS = ("barrier", "reduce", "allreduce")
SIZES = (*(2**power for power in range(1, 13)), 7861)
SLOTS = (0, 1, 2, 4, 8, 16, 63)


def simulate(machine: dict[str, Any], jobs: list[dict[str, Any]], folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as inputs:
        Path(inputs, "machine.json").write_text(json.dumps(machine))
        Path(inputs, "jobs.json").write_text(json.dumps({"jobs": jobs}))
        flags = [f"--platform={inputs}/machine.json", f"--workload={inputs}/jobs.json"]
        subprocess.run(
            [BATCHLOOP, "run", *flags, "--out", folder], check=True, stdout=subprocess.DEVNULL
        )
    return folder


def job(submit_time: float, nodes: int, iterations: int, *tasks: dict[str, Any]) -> dict[str, Any]:
    phases = [{"iterations": iterations, "tasks": tasks}]
    return {
        "type": "rigid",
        "submit_time": submit_time,
        "num_nodes": nodes,
        "application_model": {"phases": phases},
    }


def collective(operation: str, algorithm: str) -> dict[str, Any]:
    return {"type": "collective", "operation": operation, "algorithm": algorithm, "bytes": 8}


def draw_latencies(panels: Any, out: Path) -> None:
    cases = [
        (operation, algorithm, size)
        for operation in OPERATIONS
        for algorithm in ("auto", "offload")
        for size in SIZES
    ]
    jobs = [
        job(at, size, 1, collective(operation, algorithm))
        for at, (operation, algorithm, size) in enumerate(cases)
    ]
    with (simulate(FRONTERA, jobs, out / "latency") / "jobs.csv").open() as file:
        rows = csv.DictReader(file)
        micros = {
            case: 1e6 * float(row["communication_time"])
            for case, row in zip(cases, rows, strict=True)
        }
    print(f"8 bytes on {SIZES[-1]:,} nodes\n{'':10}{'host':>10}{'offloaded':>12}{'gain':>7}")
    for operation, panel in zip(OPERATIONS, panels, strict=True):
        for algorithm, label in (("auto", "on the hosts"), ("offload", "offloaded")):
            panel.plot(
                SIZES, [micros[operation, algorithm, size] for size in SIZES], "o-", label=label
            )
        panel.set(
            title=operation,
            xlabel="Nodes",
            ylabel="Latency (µs)",
            xscale="log",
            ylim=(0, 1.05 * max(micros.values())),
        )
        panel.legend()
        host, offloaded = (
            micros[operation, algorithm, SIZES[-1]] for algorithm in ("auto", "offload")
        )
        print(f"{operation:10}{host:7.1f} µs{offloaded:9.1f} µs{host / offloaded:7.1f}")


def solvers() -> list[dict[str, Any]]:
    """Each step computes for 30 µs and takes two dot products."""
    draw = random.Random(1)
    step = [
        {"type": "idle", "delay": 30e-6, "pattern": "uniform"},
        collective("allreduce", "offload") | {"iterations": 2},
    ]
    return [
        job(12 * at, 2 ** draw.randint(4, 9), draw.randint(10**7, 3 * 10**7), *step)
        for at in range(300)
    ]


def draw_shortage(panel: Any, out: Path) -> None:
    print(f"\n300 solvers\n{'trees':>5}{'fallbacks':>11}{'communication':>15}{'turnaround':>12}")
    turnarounds = []
    for slots in SLOTS:
        folder = simulate(
            FRONTERA | {"offload": {"trees": slots}}, solvers(), out / f"trees-{slots}"
        )
        summary = json.loads((folder / "summary.json").read_text())
        share = summary["offload_fallbacks"] / (
            summary["offload_fallbacks"] + summary["offloaded_operations"]
        )
        turnarounds.append(summary["mean_turnaround_time"])
        print(
            f"{slots:5}{share:11.0%}{summary['mean_communication_time']:13.0f} s"
            f"{turnarounds[-1]:10.0f} s"
        )
    panel.bar([str(slots) for slots in SLOTS], turnarounds, color="gray")
    panel.set(title="300 solvers", xlabel="Tree slots on each switch", ylabel="Mean turnaround (s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/sharp"))
    out = parser.parse_args().out
    picture = out / "sharp.png"
    figure_outputs(picture).check([picture])
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplots(2, 2).flatten()
    draw_latencies(panels[:3], out)
    draw_shortage(panels[3], out)
    figure.suptitle("Collectives of 8 bytes on a model of Frontera")
    figure_outputs(picture).write({picture: figure_file(figure, picture)})
    print(f"\nThe figure is {picture}")


if __name__ == "__main__":
    main()
