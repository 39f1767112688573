"""Generated runs at sizes that no peer reaches, and how the cost grows with the size."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.accuracy import summary_matches
from bench.generated import checkpointing_jobs, jobs_that_share_nodes, malleable_days, rigid_log
from bench.measure import BATCHLOOP, Arguments, Benchmark, Cost, Figure, at_most, cost_of, run

Inputs = Callable[[Path], Arguments]


@dataclass(frozen=True)
class Large:
    inputs: Inputs
    policy: str
    jobs: int
    target_seconds: float
    target_megabytes: float | None = None

    def __call__(self) -> Iterator[Figure]:
        with tempfile.TemporaryDirectory() as name:
            out = Path(name, "out")
            cost = run(["run", *self.inputs(Path(name)), "--policy", self.policy, f"--out={out}"])
            yield at_most("CPU time", cost.cpu_seconds, self.target_seconds, "s")
            yield at_most("peak memory", cost.peak_megabytes, self.target_megabytes, "MB", 0)
            written = sum(file.stat().st_size for file in out.iterdir())
            yield at_most("results", written / 1e6, None, "MB", 0)
            yield summary_matches("completed", self.jobs, 0)(out)


def _remote_run(arguments: Arguments, folder: Path) -> Cost:
    """Of the client, the server and its worker. The peak is the client's plus the larger other."""
    socket = folder / "socket"
    client: list[Cost] = []

    def use(server: subprocess.Popen[bytes]) -> None:
        while not socket.exists():
            if server.poll() is not None:
                raise RuntimeError("the server has ended")
            time.sleep(0.01)
        client.append(run([*arguments, f"--server=unix:{socket}"]))
        if server.stdin:
            server.stdin.close()  # which ends an attached server

    server = cost_of([BATCHLOOP, "serve", "--attached", f"--listen=unix:{socket}"], meanwhile=use)
    return Cost(
        server.cpu_seconds + client[0].cpu_seconds, server.peak_megabytes + client[0].peak_megabytes
    )


def _median_cost(inputs: Inputs, policy: str, remote: bool) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arguments: Arguments = ["run", *inputs(folder), "--policy", policy, "--out", name]
        costs = (_remote_run(arguments, folder) if remote else run(arguments) for _ in range(3))
        return sorted(costs)[1]


def _tenfold(
    what: str, small: Inputs, large: Inputs, policy: str, remote: bool = False
) -> Iterator[Figure]:
    before, after = (_median_cost(inputs, policy, remote) for inputs in (small, large))
    yield Figure(what, f"{before.cpu_seconds:.2f} to {after.cpu_seconds:.2f} s")
    yield at_most("  time", after.cpu_seconds / before.cpu_seconds, 12, "times")
    yield at_most("  memory", after.peak_megabytes / before.peak_megabytes, 12, "times")


def _log(jobs: int, nodes: int, at_once: bool = False) -> Inputs:
    return partial(rigid_log, jobs=jobs, nodes=nodes, at_once=at_once)


def growth() -> Iterator[Figure]:
    base = _log(100_000, 10_000)
    yield from _tenfold("100,000 to 1,000,000 jobs", base, _log(1_000_000, 10_000), "easy")
    yield from _tenfold("10,000 to 100,000 nodes", base, _log(100_000, 100_000), "easy")
    queues = _log(10_000, 10_000, at_once=True), _log(100_000, 10_000, at_once=True)
    for policy in ("fcfs", "easy"):
        yield from _tenfold(f"10,000 to 100,000 waiting, {policy}", *queues, policy)
    yield from _tenfold("10,000 to 100,000 waiting, easy, remote", *queues, "easy", remote=True)


SCALE: dict[str, Benchmark] = {
    "malleable-40k": Large(
        partial(malleable_days, jobs=40_000, nodes=9688, days=6), "malleable-pref", 40_000, 10
    ),
    "million": Large(_log(1_000_000, 100_000), "easy", 1_000_000, 10, 1000),
    "million-shared": Large(
        partial(jobs_that_share_nodes, jobs=1_000_000, nodes=10_000), "easy", 1_000_000, 20, 1500
    ),
    "checkpoints": Large(partial(checkpointing_jobs, jobs=5000, nodes=10_000), "easy", 5000, 30),
    "growth": growth,
}
