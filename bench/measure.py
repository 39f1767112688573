"""Runs the command, and states a figure beside its target."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BATCHLOOP = ROOT / "build" / "bin" / "batchloop"
# Other people's workloads are not in the repository.
DATA = Path(os.environ.get("BATCHLOOP_DATA", ROOT.parent / "shared"))

Arguments = list[str | Path]


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool = True


Benchmark = Callable[[], Iterator[Figure]]


@dataclass(frozen=True, order=True)
class Cost:
    cpu_seconds: float
    peak_megabytes: float


class MissingInputError(Exception):
    """A benchmark cannot run here."""


def at_most(what: str, found: float, limit: float | None, unit: str, digits: int = 1) -> Figure:
    measured = f"{found:,.{digits}f} {unit}"
    if limit is None:
        return Figure(what, measured)
    return Figure(what, measured, f"{limit:,.{digits}f} {unit}", found <= limit)


def cost_of(
    command: Arguments,
    folder: Path | None = None,
    meanwhile: Callable[[subprocess.Popen[bytes]], None] = lambda _: None,
) -> Cost:
    """The CPU time and the peak memory of a process, with the children that it reaps."""
    for argument in command:
        if isinstance(argument, Path) and not argument.exists():
            raise MissingInputError(argument)
    with tempfile.TemporaryFile() as log, tempfile.NamedTemporaryFile("r") as peak:
        # A child of Python would inherit the peak memory of Python.
        timed: Arguments = ["time", "--format=%M", "--output", peak.name, *command]
        with subprocess.Popen(
            timed, cwd=folder, stdin=subprocess.PIPE, stdout=log, stderr=log, process_group=0
        ) as process:
            try:
                meanwhile(process)
                _, status, usage = os.wait4(process.pid, 0)
            except BaseException:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
                raise
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            output = log.read()[-4000:].decode(errors="replace")
            raise RuntimeError(f"{command[0]} ended with status {process.returncode}:\n{output}")
        return Cost(usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / 1e6)


def run(arguments: Arguments) -> Cost:
    return cost_of([BATCHLOOP, *arguments])


def median_run(arguments: Arguments, repeats: int = 5) -> Cost:
    return sorted(run(arguments) for _ in range(repeats))[repeats // 2]
