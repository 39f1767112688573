"""Starts a server for a benchmark, and measures it with its workers."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving(command: list[str | Path], log: Path) -> Iterator[int]:
    """Gives the process id, from the moment that the server listens."""
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as server:
        try:
            while '"listening"' not in log.read_text():
                if server.poll() is not None:
                    raise RuntimeError(f"the server has ended:\n{log.read_text()}")
                time.sleep(0.01)
            yield server.pid
        finally:
            server.terminate()


def _status(pid: str) -> dict[str, str]:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:  # it has ended
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def resident_megabytes(server: int) -> float:
    """Of the server and its workers together."""
    statuses = (_status(entry.name) for entry in Path("/proc").glob("[0-9]*"))
    family = (s for s in statuses if str(server) in (s.get("Pid"), s.get("PPid")))
    return sum(int(s.get("VmRSS", "0").split()[0]) for s in family) * 1024 / 1e6
