"""What the service costs: steps, resets, forks and memory."""

import json
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from bench.measure import BATCHLOOP, ROOT, Figure
from bench.servers import resident_megabytes, serving

DRIVER = BATCHLOOP.with_name("service_bench")
PLATFORM = ROOT / "bench" / "fat-tree-1024" / "platform.xml"
APPLICATION = {
    "phases": [
        {
            "iterations": 10,
            "tasks": [
                {"type": "idle", "delay": "seconds / 10", "pattern": "all_ranks"},
                {"type": "pfs_write", "bytes": 1e9, "pattern": "uniform"},
            ],
        }
    ]
}


class Rig:
    """A scratch folder, and the programs that work in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = f"unix:{folder}/socket"

    def log(self, jobs: int) -> Path:
        """Jobs that keep 1,024 nodes busy."""
        draw = random.Random(1)
        path = self.folder / "log.swf"
        with path.open("w") as file:
            file.write("; MaxProcs: 1024\n")
            for job in range(jobs):
                seconds, size = draw.randint(10, 2000), 2 ** draw.randint(0, 6)
                file.write(f"{job} {job * 16} 0 {seconds} {size} -1 -1 {size} 2000{' -1' * 9}\n")
        return path

    def applications(self, jobs: int, *, at_once: bool = False) -> Path:
        """The same, but they contend for the file system."""
        draw = random.Random(1)
        (self.folder / "app.json").write_text(json.dumps(APPLICATION))
        entries = [
            {
                "type": "rigid",
                "submit_time": job / 1000 if at_once else job * 16,
                "num_nodes": 1 if at_once else 2 ** draw.randint(0, 6),
                "arguments": {"seconds": draw.randint(10, 2000)},
                "application_model": "app.json",
            }
            for job in range(jobs)
        ]
        path = self.folder / f"jobs-{at_once}.json"
        path.write_text(json.dumps({"jobs": entries}))
        return path

    def server(self, *flags: str | Path) -> AbstractContextManager[int]:
        return serving([BATCHLOOP, "serve", "--listen", self.address, *flags], self.folder / "log")

    def echo_server(self) -> AbstractContextManager[int]:
        return serving([DRIVER, "serve-echo", self.address, "0", "", ""], self.folder / "log")

    def drive(
        self, command: str, count: int = 0, platform: Path | str = "", workload: Path | str = ""
    ) -> list[float]:
        words: list[str | Path] = [DRIVER, command, self.address, str(count), platform, workload]
        return [float(word) for word in subprocess.check_output(words).split()]


@contextmanager
def scratch() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        yield Rig(Path(folder))


def step_cost() -> Iterator[Figure]:
    """Real time, since waiting is the cost. The kinds take turns, so that noise hits all alike."""
    echoes, plain, journaled = [], [], []
    with scratch() as rig:
        log = rig.log(10_000)
        for _ in range(7):
            with rig.echo_server():
                echoes.append(rig.drive("echoes", 20_000)[0])
            with rig.server():
                plain.append(rig.drive("steps", workload=log)[0])
            with rig.server("--state", rig.folder / "state"):
                journaled.append(rig.drive("steps", workload=log)[0])
    echo = statistics.median(echoes)
    yield Figure("bare gRPC echo", f"{echo * 1e6:.1f} us")
    for what, times in (("streamed step", plain), ("streamed step, with a journal", journaled)):
        step = statistics.median(times)
        yield Figure(what, f"{step * 1e6:.1f} us, {step / echo:.2f}x", "2x", step <= 2 * echo)


def fork_and_reset() -> Iterator[Figure]:
    with scratch() as rig:
        workloads = {
            "log": rig.log(5000),
            "applications": rig.applications(5000),
            "all running": rig.applications(5000, at_once=True),
        }
        for kind, workload in workloads.items():
            fork, reset = rig.drive("forks", workload=workload)
            for what, seconds in (("fork", fork), ("reset", reset)):
                label = f"{what}, 1,000 jobs, {kind}"
                yield Figure(label, f"{seconds * 1e3:.3f} ms", "under 1 ms", seconds < 1e-3)


def memory() -> Iterator[Figure]:
    with scratch() as rig:
        with rig.server() as server:
            rig.drive("populate", 1000, PLATFORM, rig.log(1000))
            used = resident_megabytes(server)
        yield Figure("1,000 simulations of 1,000 jobs", f"{used:.0f} MB", "1 GB", used <= 1000)
        with rig.server() as server:
            rig.drive("cycles", 1000, workload=rig.applications(10))
            warm = resident_megabytes(server)
            rig.drive("cycles", 10_000, workload=rig.applications(10))
            growth = resident_megabytes(server) - warm
        yield Figure("after 1,000 cycles", f"{warm:.1f} MB")
        yield Figure("growth over 10,000 more", f"{growth:.1f} MB", "under 2 MB", growth < 2)


SERVICE: dict[str, Callable[[], Iterator[Figure]]] = {
    "step": step_cost,
    "fork": fork_and_reset,
    "memory": memory,
}
