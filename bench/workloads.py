"""Whole runs in process, against the CPU times of the peers."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.accuracy import Check, summary_at_most, summary_matches, times_match
from bench.measure import DATA, ROOT, Arguments, Benchmark, Figure, at_most, median_run
from bench.peers import PeerRun, run_batsim, run_elastisim

_FOLDER = DATA / "benchmarks"
_UBHPC = DATA / "measured/slurm-ubhpc"


@dataclass(frozen=True)
class Peer:
    name: str
    recorded_seconds: float
    speedup: float  # the target
    run: Callable[[], PeerRun] | None

    def compare(self, seconds: float) -> Iterator[Figure]:
        if self.run:
            theirs = self.run()
            yield at_most(f"{self.name}, CPU time", theirs.cost.cpu_seconds, None, "s")
            yield at_most(f"{self.name}, peak memory", theirs.cost.peak_megabytes, None, "MB", 0)
            yield at_most(f"{self.name}, mean wait", theirs.mean_waiting_time, None, "s", 2)
            yield self._ratio(
                f"against {self.name}, measured now", theirs.cost.cpu_seconds / seconds
            )
        what = f"against {self.name}'s recorded {self.recorded_seconds} s"
        yield self._ratio(what, self.recorded_seconds / seconds, decides=not self.run)

    def _ratio(self, what: str, ratio: float, decides: bool = True) -> Figure:
        if not decides:
            return Figure(what, f"{ratio:,.0f}x")
        return Figure(what, f"{ratio:,.0f}x", f"{self.speedup:,}x", ratio >= self.speedup)


@dataclass(frozen=True)
class Workload:
    arguments: Arguments
    checks: list[Check]
    target_seconds: float | None = None
    peer: Peer | None = None

    def __call__(self) -> Iterator[Figure]:
        with tempfile.TemporaryDirectory() as out:
            cost = median_run(["run", *self.arguments, "--out", out])
            yield at_most("CPU time", cost.cpu_seconds, self.target_seconds, "s", 3)
            yield at_most("peak memory", cost.peak_megabytes, None, "MB", 0)
            yield from (check(Path(out)) for check in self.checks)
        if self.peer:
            yield from self.peer.compare(cost.cpu_seconds)


def elastisim_workloads(program: Path | None) -> dict[str, Benchmark]:
    def workload(
        project: Path, config: str, recorded: float, speedup: int, check: Check
    ) -> Workload:
        run = partial(run_elastisim, program, project / config, project) if program else None
        peer = Peer("ElastiSim", recorded, speedup, run)
        return Workload([project / config, "--policy=fcfs-grow"], [check], peer=peer)

    def exact(name: str, recorded: float, speedup: int) -> Workload:
        check = times_match(_FOLDER / name / "expected.csv", 1e-6)
        return workload(_FOLDER / name, "data/input/configuration.json", recorded, speedup, check)

    example, config = _FOLDER / "elastisim-example", "data/input/no-sensing.json"
    mean_wait = summary_matches("mean_waiting_time", 24588, 0.02)
    turnaround = summary_matches("mean_turnaround_time", 1054.9, 0.02)
    return {
        "elastisim-example": workload(example, config, 4.9, 60, mean_wait),
        # ElastiSim rounds this project's exponents, and the schedule is chaotic.
        "elastisim-example-rounded": Workload(
            [example / config, "--policy=fcfs-grow", "--round-arguments"],
            [times_match(example / "expected.csv", 1e-5, first_jobs=60), mean_wait],
        ),
        "fat-tree-1024": workload(ROOT / "bench/fat-tree-1024", "config.json", 37, 200, turnaround),
        "wagomu-malleable": exact("wagomu-malleable", 312, 2500),
        "cirrus": exact("cirrus", 1130, 3000),
    }


def batsim_workloads(program: Path | None) -> dict[str, Benchmark]:
    def workload(jobs: Path, policy: str, recorded: float, speedup: int, wait: float) -> Workload:
        platform = jobs.with_name("platform.xml")
        run = partial(run_batsim, program, platform, jobs, policy) if program else None
        return Workload(
            ["--platform", platform, "--workload", jobs, "--policy", policy],
            [summary_matches("mean_waiting_time", wait, 0.01)],
            peer=Peer("Batsim", recorded, speedup, run),
        )

    ptask = _FOLDER / "batsim-ptask-2k/workload.json"
    delay = _FOLDER / "batsim-delay-100k/workload.json.gz"
    return {
        "batsim-ptask-2k": workload(ptask, "fcfs", 7.8, 70, 212.54),
        "batsim-delay-100k": workload(delay, "easy", 9.1, 35, 1729.2),
    }


def _theta(machine: str, policy: str) -> Workload:
    """A year of 23,911 jobs, with a tenth of their time turned into all-to-all traffic."""
    return Workload(
        [
            *("--platform", ROOT / f"examples/grap/{machine}.json", "--policy", policy),
            *("--workload", DATA / "traces/theta_2022.swf.gz", "--communication=10%"),
        ],
        [summary_matches("completed", 23911, 0)],
        target_seconds=60,
    )


def _wagomu(kind: str) -> Path:
    return _FOLDER / f"wagomu-{kind}/data/input/configuration.json"


WITHOUT_PEER = {
    "wagomu-rigid-easy": Workload(
        [_wagomu("rigid"), "--policy=easy", "--estimates=exact"],
        [summary_matches("mean_turnaround_time", 47532, 1e-3)],
    ),
    "wagomu-malleable-pref": Workload(
        [_wagomu("malleable"), "--policy=malleable-pref"],
        [summary_at_most("mean_turnaround_time", 16579 * 1.05)],
    ),
    "curie": Workload(
        ["--workload", DATA / "traces/CEA-Curie-2011-2.1-cln.swf.gz", "--policy", "easy"],
        [summary_matches("mean_waiting_time", 1463.7741, 1e-5)],
        target_seconds=1,
    ),
    "ubhpc": Workload(
        [
            *("--platform", _UBHPC / "slurm.conf", "--allocate=shares", "--policy=easy"),
            *("--workload", _UBHPC / "workload_week.events.gz"),
        ],
        [summary_matches("jobs", 19579, 0), summary_matches("rejected", 0, 0)],
        target_seconds=1,
    ),
    "theta-grap": _theta("reconfigurable", "grap:mode=adaptive"),
    "theta-random": _theta("non-minimal", "easy:placement=random"),
}
