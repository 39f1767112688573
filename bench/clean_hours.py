"""What deferring and shrinking save on real logs and real grids, and what a power cap costs.

docs/energy.md has the method.
"""

import csv
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.measure import DATA, Arguments, Figure, at_most, run

LOGS = {
    "NASA iPSC": DATA / "traces/NASA-iPSC-1993-3.1-cln.swf.gz",
    "KTH SP2": DATA / "traces/KTH-SP2-1996-2.1-cln.swf.gz",
}
LARGE_LOG = DATA / "traces/CEA-Curie-2011-2.1-cln.swf.gz"
WATTS = "--watts=idle=100,busy=350"
GRID: Arguments = [
    *("--carbon", DATA / "measured/grid/DE-LU-2023-carbon.csv.gz"),
    *("--price", DATA / "measured/grid/DE-LU-2023-price.csv.gz"),
    "--grid-start=2023-01-01",
    "--grid-repeat",
    WATTS,
]
FIGURE_OF_AIM = {"carbon": "carbon_grams", "price": "energy_cost"}
HOUR = 3600


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, float]
    waits: NDArray[np.float64]
    cpu_seconds: float


def simulate(log: Path, policy: str, flags: Arguments) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "results")
        cost = run(["run", "--workload", log, f"--policy={policy}", *flags, f"--out={out}"])
        with (out / "jobs.csv").open(newline="") as file:
            waits = [float(row["waiting_time"] or 0) for row in csv.DictReader(file)]
        summary = json.loads((out / "summary.json").read_text())
    return Outcome(summary, np.array(waits), cost.cpu_seconds)


def saving(plain: Outcome, other: Outcome, aim: str) -> str:
    key = FIGURE_OF_AIM[aim]
    return f"{1 - other.summary[key] / plain.summary[key]:.1%} saved"


def added_hours(plain: Outcome, other: Outcome, key: str) -> str:
    return f"{(other.summary[key] - plain.summary[key]) / HOUR:+.1f} h"


def deferring(name: str, log: Path) -> Iterator[Figure]:
    plain = simulate(log, "easy", GRID)
    yield Figure(f"{name}, utilization", f"{plain.summary['utilization']:.0%}")
    for hours in (6, 24, 72):
        for aim in FIGURE_OF_AIM:
            other = simulate(log, f"easy:defer={hours}h,aim={aim}", GRID)
            late = np.mean(other.waits - plain.waits > hours * HOUR)
            yield Figure(
                f"{name}, defer={hours}h,aim={aim}",
                f"{saving(plain, other, aim)}, wait "
                f"{added_hours(plain, other, 'mean_waiting_time')}, {late:.1%} past the bound",
            )


def shrinking(name: str, log: Path) -> Iterator[Figure]:
    flags: Arguments = [*GRID, "--malleable=100%"]
    plain = simulate(log, "malleable-easy", flags)
    for aim in FIGURE_OF_AIM:
        other = simulate(log, f"malleable-easy:shrink=6h,aim={aim}", flags)
        yield Figure(
            f"{name}, shrink=6h,aim={aim}",
            f"{saving(plain, other, aim)}, turnaround "
            f"{added_hours(plain, other, 'mean_turnaround_time')}",
        )


def evening_cap(folder: Path, nodes: float) -> Arguments:
    """For four hours of each day, there is power for half of the nodes."""
    table = folder / "cap.csv"
    table.write_text(f"start,end,watts\n17:00,21:00,{nodes * 225}\n")
    return ["--power-cap", table, WATTS]


def capping(name: str, log: Path) -> Iterator[Figure]:
    plain = simulate(log, "easy", [WATTS])
    with tempfile.TemporaryDirectory() as folder:
        capped = simulate(log, "easy", evening_cap(Path(folder), plain.summary["nodes"]))
    yield Figure(
        f"{name}, evening cap",
        f"wait {added_hours(plain, capped, 'mean_waiting_time')}, "
        f"{capped.summary.get('suspensions', 0)} suspensions, {capped.cpu_seconds:.1f} s of CPU",
    )
    yield at_most(f"{name}, time over it", capped.summary["seconds_over_power_cap"], 0, "s")


def clean_hours() -> Iterator[Figure]:
    for name, log in LOGS.items():
        for part in (deferring, shrinking, capping):
            yield from part(name, log)
    for policy in ("easy", "easy:defer=24h"):
        seconds = simulate(LARGE_LOG, policy, GRID).cpu_seconds
        yield at_most(f"Curie, {policy}, CPU", seconds, None, "s")
    yield from capping("Curie", LARGE_LOG)
