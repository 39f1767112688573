"""The real slurmctld on the virtual clock."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import ROOT, Figure, MissingInputError, run

AGENT = ROOT / "build/lib/batchloop/slurm_agent"
TARGET = 5000


def slurm() -> Iterator[Figure]:
    if not AGENT.exists():
        raise MissingInputError(AGENT)
    jobs = ["--generate=lublin", "--jobs=200", "--nodes=64", "--load=2"]
    with tempfile.TemporaryDirectory() as out:
        start = time.monotonic()
        run(["run", *jobs, f"--scheduler=slurm:{ROOT}/examples/slurm/slurm.conf", "--out", out])
        seconds = time.monotonic() - start
        summary = json.loads(Path(out, "summary.json").read_text())
    yield Figure("jobs completed", str(summary["completed"]), "200", summary["completed"] == 200)
    yield Figure("utilization", f"{summary['utilization']:.0%}")
    yield Figure("real time, with the start of Slurm", f"{seconds:.1f} s")
    speed = summary["makespan"] / seconds
    yield Figure("times real time", f"{speed:,.0f}", f"{TARGET:,}", speed >= TARGET)
