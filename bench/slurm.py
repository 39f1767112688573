"""The real slurmctld on the virtual clock."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.measure import ROOT, Arguments, Figure, MissingInputError, run
from bench.twin import MICRO

EXAMPLE = f"--scheduler=slurm:{ROOT}/examples/slurm/slurm.conf"


def _speed(what: str, arguments: Arguments, target: int | None = None) -> Iterator[Figure]:
    """Against the CPU time of the command, Slurm and its database together."""
    with tempfile.TemporaryDirectory() as out:
        try:
            seconds = run(["run", *arguments, "--out", out]).cpu_seconds
        except RuntimeError as error:
            if "expected Slurm" in str(error):
                raise MissingInputError("slurmctld") from error
            raise
        summary = json.loads(Path(out, "summary.json").read_text())
    yield Figure(f"{what}: CPU time for {summary['jobs']:,} jobs", f"{seconds:.1f} s")
    speed = summary["makespan"] / seconds
    goal = f"{target:,}" if target else ""
    yield Figure(f"{what}: times real time", f"{speed:,.0f}", goal, speed >= (target or 0))


def slurm() -> Iterator[Figure]:
    jobs: Arguments = ["--generate=lublin", "--jobs=200", "--nodes=64", "--load=2"]
    yield from _speed("generated", [*jobs, EXAMPLE], 5000)
    site = [f"--scheduler=slurm:{MICRO}/slurm.conf", f"--slurm-accounts={MICRO}/sacctmgr.txt"]
    yield from _speed("micro", ["--workload", MICRO / "jobs500.events", "--allocate=shares", *site])
