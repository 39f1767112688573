"""Whole runs in process, against the recorded CPU times of the peers."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.accuracy import Check, summary_at_most, summary_matches, times_match
from bench.measure import DATA, ROOT, Figure, median_run


@dataclass(frozen=True)
class Workload:
    arguments: list[str | Path]
    checks: list[Check]
    target_seconds: float | None = None
    peer_seconds: float | None = None

    def __call__(self) -> Iterator[Figure]:
        with tempfile.TemporaryDirectory() as out:
            cost = median_run(["run", *self.arguments, "--out", out])
            seconds = cost.cpu_seconds
            yield Figure(
                "CPU time",
                f"{seconds:.3f} s",
                f"{self.target_seconds:.3f} s" if self.target_seconds else "",
                seconds <= (self.target_seconds or seconds),
            )
            if self.peer_seconds:
                ratio = self.peer_seconds / seconds
                yield Figure(f"against the recorded {self.peer_seconds} s", f"{ratio:,.0f}x")
            yield Figure("peak memory", f"{cost.peak_megabytes:.0f} MB")
            yield from (check(Path(out)) for check in self.checks)


def _elastisim(config: Path, peer_seconds: float, speedup: float, *checks: Check) -> Workload:
    arguments: list[str | Path] = [config, "--policy", "fcfs-grow"]
    return Workload(arguments, list(checks), peer_seconds / speedup, peer_seconds)


def _batsim(
    name: str, file: str, policy: str, peer_seconds: float, speedup: float, mean_wait: float
) -> Workload:
    folder = DATA / "benchmarks" / name
    return Workload(
        ["--platform", folder / "platform.xml", "--workload", folder / file, "--policy", policy],
        [summary_matches("mean_waiting_time", mean_wait, 0.01)],
        peer_seconds / speedup,
        peer_seconds,
    )


_WAGOMU_RIGID = DATA / "benchmarks/wagomu-rigid"
_EXAMPLE = DATA / "benchmarks/elastisim-example"
_WAGOMU = DATA / "benchmarks/wagomu-malleable"
_CIRRUS = DATA / "benchmarks/cirrus"


def _theta(machine: str, policy: str) -> Workload:
    """A year of 23,790 jobs, with a tenth of their time turned into all-to-all traffic."""
    return Workload(
        [
            *("--platform", ROOT / f"examples/grap/{machine}.json", "--policy", policy),
            *("--workload", DATA / "traces/theta_2022.swf.gz", "--communication=10%"),
        ],
        [summary_matches("completed", 23790, 0)],
        target_seconds=60,
    )


WORKLOADS = {
    "elastisim-example": _elastisim(
        _EXAMPLE / "data/input/no-sensing.json",
        4.9,
        25,
        summary_matches("mean_waiting_time", 24588, 0.02),
    ),
    # ElastiSim rounds this project's exponents, and the schedule is chaotic.
    "elastisim-example-rounded": Workload(
        [_EXAMPLE / "data/input/no-sensing.json", "--policy", "fcfs-grow", "--round-arguments"],
        [
            times_match(_EXAMPLE / "expected.csv", 1e-5, first_jobs=60),
            summary_matches("mean_waiting_time", 24588, 0.02),
        ],
        target_seconds=4.9 / 25,
    ),
    "fat-tree-1024": _elastisim(
        ROOT / "bench/fat-tree-1024/config.json",
        37,
        30,
        summary_matches("mean_turnaround_time", 1054.9, 0.02),
    ),
    "wagomu-malleable": _elastisim(
        _WAGOMU / "data/input/configuration.json",
        312,
        1000,
        times_match(_WAGOMU / "expected.csv", 1e-6),
    ),
    "cirrus": _elastisim(
        _CIRRUS / "data/input/configuration.json",
        1130,
        1000,
        times_match(_CIRRUS / "expected.csv", 1e-6),
    ),
    "batsim-ptask-2k": _batsim("batsim-ptask-2k", "workload.json", "fcfs", 7.8, 25, 212.54),
    "batsim-delay-100k": _batsim("batsim-delay-100k", "workload.json.gz", "easy", 9.1, 12, 1729.2),
    "wagomu-rigid-easy": Workload(
        [_WAGOMU_RIGID / "data/input/configuration.json", "--policy=easy", "--estimates=exact"],
        [summary_matches("mean_turnaround_time", 47532, 1e-3)],
    ),
    "wagomu-malleable-pref": Workload(
        [_WAGOMU / "data/input/configuration.json", "--policy=malleable-pref"],
        [summary_at_most("mean_turnaround_time", 16579 * 1.05)],
    ),
    "curie": Workload(
        ["--workload", DATA / "traces/CEA-Curie-2011-2.1-cln.swf.gz", "--policy", "easy"],
        [summary_matches("mean_waiting_time", 1488.9795, 1e-5)],
        target_seconds=3,
    ),
    "theta-grap": _theta("reconfigurable", "grap:mode=adaptive"),
    "theta-random": _theta("non-minimal", "easy:placement=random"),
}
