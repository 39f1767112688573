"""batchloop-lab, in real time: users wait for it, and a sweep has many processes."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import ROOT, Figure, MissingInputError, run


def _within(limit: float, what: str, *arguments: str | Path) -> Figure:
    start = time.monotonic()
    lab = Path(sys.executable).with_name("batchloop-lab")
    subprocess.run([lab, *arguments], check=True, capture_output=True)
    seconds = time.monotonic() - start
    return Figure(what, f"{seconds:.1f} s", f"{limit} s", seconds < limit)


def sweep() -> Iterator[Figure]:
    study = ROOT / "examples/study/malleability.toml"
    with tempfile.TemporaryDirectory() as out:
        yield _within(120, "250 runs, two workers", "sweep", study, "--workers=2", "--out", out)


def tune() -> Iterator[Figure]:
    if not (log := ROOT.parent / "shared/measured/slurm-ubhpc").exists():
        raise MissingInputError(log)
    study = ROOT / "examples/study/buy-or-retune.toml"
    with tempfile.TemporaryDirectory() as out:
        flags = ["--trials=200", "--no-confirm", "--workers=2", "--out", out]
        yield _within(600, "200 trials on slurm-ubhpc, two workers", "tune", study, *flags)


def report() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as out:
        workload = ["--generate=lublin", "--jobs=300000", "--nodes=1024", "--malleable=20%"]
        run(["run", *workload, "--policy=malleable-pref", "--out", out])
        yield _within(10, "300,000 jobs, a fifth malleable", "report", out, "--out", out)
        yield Figure("the page", f"{Path(out, 'report.html').stat().st_size / 1e6:.1f} MB")
