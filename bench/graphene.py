"""Mean waits against those of real MPI jobs under a real OAR, on 32 nodes of Grid'5000."""

import csv
import json
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.measure import DATA, ROOT, Arguments, Figure, run

FOLDER = DATA / "measured/oar-graphene"
TOLERANCE = 0.15
SEEDS = range(1, 7)
BUSY_SEED = 6


def real_mean_wait(seed: int) -> float:
    """Over all real runs of the workload."""
    waits = []
    for table in FOLDER.glob(f"real-seed{seed}?.csv"):
        with table.open(newline="") as file:
            waits += [float(job["start"]) - float(job["submit"]) for job in csv.DictReader(file)]
    return statistics.fmean(waits)


def compare(what: str, kind: str, seed: int, flags: Arguments) -> Figure:
    workload = FOLDER / f"workload-{kind}-seed{seed}.json.gz"
    with tempfile.TemporaryDirectory() as out:
        run(["run", "--workload", workload, "--nodes=32", "--launch-delay=2", *flags, "--out", out])
        summary = json.loads(Path(out, "summary.json").read_text())
    wait, real = summary["mean_waiting_time"], real_mean_wait(seed)
    return Figure(
        f"mean wait, {what}, seed {seed}",
        f"{wait:.1f} s, {wait / real - 1:+.1%}",
        f"{real:.1f} s ± {TOLERANCE:.0%}",
        abs(wait / real - 1) <= TOLERANCE and summary["completed"] == summary["jobs"],
    )


def graphene() -> Iterator[Figure]:
    for seed in SEEDS:
        yield compare("measured run times", "delay", seed, ["--policy=conservative"])
    on_platform: Arguments = ["--policy=conservative", "--platform", FOLDER / "graphene.xml"]
    for seed in SEEDS:
        yield compare("communication", "msg", seed, on_platform)


def graphene_oar() -> Iterator[Figure]:
    for conf in ("kamelot.conf", "oar.conf"):
        yield compare(conf, "delay", BUSY_SEED, [f"--scheduler=oar:{ROOT}/examples/oar/{conf}"])
