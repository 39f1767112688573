"""Runs the command, and states a figure beside its target."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BATCHLOOP = ROOT / "build" / "bin" / "batchloop"
# Other people's workloads are not in the repository.
DATA = Path(os.environ.get("BATCHLOOP_DATA", ROOT.parent / "shared"))


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool = True


@dataclass(frozen=True, order=True)
class Cost:
    cpu_seconds: float
    peak_megabytes: float


class MissingInputError(Exception):
    """A benchmark cannot run here."""


def run(arguments: list[str | Path]) -> Cost:
    """The user and system time of one whole `batchloop` process."""
    for argument in arguments:
        if isinstance(argument, Path) and not argument.exists():
            raise MissingInputError(argument)
    with subprocess.Popen(
        [BATCHLOOP, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise RuntimeError(f"batchloop ended with status {process.returncode}:\n{output}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median_run(arguments: list[str | Path], repeats: int = 5) -> Cost:
    return sorted(run(arguments) for _ in range(repeats))[repeats // 2]
