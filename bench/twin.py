"""The real Slurm and slurm-model, on the files of two sites."""

import csv
import gzip
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from bench.measure import DATA, Arguments, Benchmark, Figure, MissingInputError, run

MICRO = DATA / "measured/slurm-micro"
UBHPC = DATA / "measured/slurm-ubhpc"
# Slurm and the model take turns within a second in different orders.
SAME_START_SECONDS = 4

Rows = list[dict[str, str]]


def replay(conf: Path, jobs: Path, accounts: Path, *, real: bool) -> tuple[Rows, float]:
    """The rows of jobs.csv, and the CPU seconds of the run with all its processes."""
    if not conf.exists():
        raise MissingInputError(conf)
    scheduler: Arguments = (
        [f"--scheduler=slurm:{conf}"] if real else ["--platform", conf, "--policy=slurm-model"]
    )
    with tempfile.TemporaryDirectory() as out:
        inputs: Arguments = ["--workload", jobs, "--slurm-accounts", accounts]
        cost = run(["run", *inputs, *scheduler, "--out", out])
        with Path(out, "jobs.csv").open() as file:
            return list(csv.DictReader(file)), cost.cpu_seconds


def submissions(events: Path) -> dict[str, str]:
    """The lines of a file of events, by the ids of their jobs."""
    data = gzip.decompress(events.read_bytes()) if events.suffix == ".gz" else events.read_bytes()
    found = (re.search(r"(?:-jid +|jobid_0*)(\d+)", line) for line in data.decode().splitlines())
    return {match[1]: match.string for match in found if match}


def mean_wait(rows: Rows) -> float:
    return mean(float(row["waiting_time"]) for row in rows if row["waiting_time"])


def makespan(rows: Rows) -> float:
    first = min(float(row["submission_time"]) for row in rows)
    return max(float(row["finish_time"]) for row in rows if row["finish_time"]) - first


def within(what: str, found: float, least: float, most: float, digits: int = 0) -> Figure:
    target = f"{least:,.{digits}f} to {most:,.{digits}f}"
    return Figure(what, f"{found:,.{digits}f}", target, least <= found <= most)


def micro() -> Iterator[Figure]:
    events = MICRO / "jobs500.events"
    for conf in ("slurm.conf", "slurm-2021-01.conf"):
        for real in (True, False):
            rows, _ = replay(MICRO / conf, events, MICRO / "sacctmgr.txt", real=real)
            lines = submissions(events)
            needs = re.compile("--constraint|--mem|--gres")
            plain = [row for row in rows if not needs.search(lines[row["job_id"]])]
            with_feature = [row for row in rows if "--constraint" in lines[row["job_id"]]]
            ratio = mean_wait(plain) / mean_wait(with_feature)
            name = f"{conf}, {'Slurm' if real else 'model'}"
            yield within(f"{name}: makespan", makespan(rows), 46_000, 53_000)
            yield within(f"{name}: mean wait", mean_wait(rows), 8_500, 13_500)
            yield within(f"{name}: ratio", ratio, 0.45, 0.8, digits=2)


def waits_by_qos(rows: Rows, lines: dict[str, str]) -> dict[str, float]:
    groups: dict[str, Rows] = defaultdict(list)
    for row in rows:
        words = lines[row["job_id"]].split()
        groups[words[words.index("-q") + 1]].append(row)
    return {qos: mean_wait(group) for qos, group in sorted(groups.items())}


def count_equal_starts(rows: Rows, others: Rows) -> int:
    starts = {row["job_id"]: float(row["starting_time"] or "nan") for row in rows}
    return sum(
        abs(float(row["starting_time"] or "nan") - starts[row["job_id"]]) <= SAME_START_SECONDS
        for row in others
    )


def ubhpc() -> Iterator[Figure]:
    events = UBHPC / "workload_week.events.gz"
    files = (UBHPC / "slurm.conf", events, UBHPC / "sacctmgr.script")
    rows, seconds = replay(*files, real=True)
    model_rows, model_seconds = replay(*files, real=False)
    lines = submissions(events)
    model = waits_by_qos(model_rows, lines)
    for qos, wait in waits_by_qos(rows, lines).items():
        yield Figure(f"{qos}: Slurm's mean wait", f"{wait:,.1f}")
        yield within("  the model's", model[qos], 0.9 * wait, 1.1 * wait, digits=1)
    yield Figure(f"equal starts, of {len(rows):,}", f"{count_equal_starts(rows, model_rows):,}")
    speed = makespan(rows) / seconds
    yield Figure("Slurm, times real time", f"{speed:,.0f}", "2,000", speed >= 2000)
    gain = seconds / model_seconds
    yield Figure("the model, times as fast as Slurm", f"{gain:,.0f}", "100", gain >= 100)


TWINS: dict[str, Benchmark] = {"slurm-micro": micro, "slurm-ubhpc": ubhpc}
