"""Simulates many futures of a snapshot, and sums up when each job starts in them."""

import csv
import getpass
import json
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from batchloop.cells import unguarded
from batchloop.errors import BadInputError
from batchloop.lab.forecast.history import DAY, WEEK, History
from batchloop.lab.forecast.program import call
from batchloop.lab.forecast.run_times import Floats, LiveJob, RunTimes

NEW_JOB = "new"
DEFAULT_POLICY = "slurm-model"  # A snapshot is of a Slurm machine.
_LONGEST_HORIZON = 4 * WEEK
# These would cut or change the submissions that are drawn from the history.
_REFUSED_FLAGS = (
    "--from",
    "--to",
    "--warm",
    "--generate",
    "--first-job",
    "--num-jobs",
    "--request",
    "--noise",
)


@dataclass(frozen=True)
class Question:
    snapshot: Sequence[str | Path]
    at: str | None = None
    new_job: str | None = None  # sbatch's options
    run_flags: Sequence[str] = ()
    draws: int = 100
    interval: float = 0.8
    arrivals: bool = True
    seed: int = 0
    workers: int = 1

    @property
    def scheduler(self) -> str | None:
        """What the flags name as the policy or the scheduler."""
        for flag, following in zip_longest(self.run_flags, self.run_flags[1:]):
            name, _, value = flag.partition("=")
            if name in ("--policy", "--scheduler"):
                return value or following
        return None


class Start(NamedTuple):
    """When a job starts. A time is infinite where it never does."""

    job_id: str
    user: str
    submission_time: float
    earliest: float
    median: float
    latest: float
    by_limits: float  # If every job runs to its limit, and none comes.


class Forecast(NamedTuple):
    now: float
    starts: list[Start]  # In the order of submission.


def forecast(
    question: Question,
    history: History,
    warn: Callable[[str], None] = lambda _: None,
    show_progress: Callable[[int], None] = lambda _: None,
) -> Forecast:
    for flag in question.run_flags:
        if flag.partition("=")[0] in _REFUSED_FLAGS:
            raise BadInputError(f"a forecast does not take {flag.partition('=')[0]}")
    if _rank_of_end(question) < 0:
        least = math.ceil(2 / (1 - question.interval) - 1 - 1e-9)
        raise BadInputError(f"that interval needs at least {least} draws, found {question.draws}")
    with tempfile.TemporaryDirectory(prefix="batchloop-") as name:
        futures = _Futures(question, Path(name))
        for warning in futures.plan_by_limits():
            warn(warning)
        if not futures.waiting:
            return Forecast(futures.now, [])
        known = history.before(futures.now)
        if question.arrivals and not futures.expect_arrivals(known):
            warn(f"{history.name} has too few days to draw submissions from, so none is expected")
        random = np.random.default_rng(question.seed)
        run_times = RunTimes(known).draw(futures.live, question.draws, random)
        starts = []
        pool = ThreadPoolExecutor(question.workers)
        try:
            for drawn in pool.map(futures.simulate, range(question.draws), run_times.T):
                starts.append(drawn)
                show_progress(len(starts))
        finally:
            pool.shutdown(cancel_futures=True)
    ordered, end = np.sort(starts, axis=0), _rank_of_end(question)
    median = (ordered[(question.draws - 1) // 2] + ordered[question.draws // 2]) / 2
    times = zip(ordered[end], median, ordered[-1 - end], strict=True)
    return Forecast(
        futures.now,
        [
            job._replace(earliest=float(first), median=float(middle), latest=float(last))
            for job, (first, middle, last) in zip(futures.waiting, times, strict=True)
        ],
    )


def _rank_of_end(question: Question) -> int:
    """Of n draws, the k-th lowest lies above one more future with a chance of k in n + 1."""
    return math.floor((1 - question.interval) / 2 * (question.draws + 1) + 1e-9) - 1


def _rows_from_start(results: Path) -> Iterator[dict[str, str]]:
    with (results / "jobs.csv").open(newline="", encoding="utf-8", errors="replace") as file:
        for row in csv.DictReader(file):
            if row["at_start"]:
                yield row | {key: unguarded(row[key]) for key in ("job_id", "user")}


def _start_in(row: dict[str, str]) -> float:
    return float(row["starting_time"] or math.inf)


class _Futures:
    """The runs of one forecast, in a folder of their own."""

    def __init__(self, question: Question, folder: Path) -> None:
        self._question, self._folder = question, folder
        self._flags = [*question.run_flags, *(f"--snapshot={file}" for file in question.snapshot)]
        if question.scheduler is None:
            self._flags.append(f"--policy={DEFAULT_POLICY}")
        self._arrivals: list[list[str]] = [[]]  # The flags for each choice of further submissions.
        self.now = 0.0
        self.live: list[LiveJob] = []
        self.waiting: list[Start] = []
        if question.new_job is not None:
            job = {
                "job_id": NEW_JOB,
                "job_state": "PENDING",
                "user_name": getpass.getuser(),
                "submit_line": f"sbatch {question.new_job.removeprefix('sbatch ')}",
            }
            (folder / "--job").write_text(json.dumps({"jobs": [job]}))
            self._flags.append(f"--snapshot={folder / '--job'}")

    def plan_by_limits(self) -> list[str]:
        """The first run, which also tells what the snapshot has. Returns its warnings."""
        out, at = self._folder / "plan", self._question.at
        try:
            warnings = call(
                ["run", *self._flags, *([f"--snapshot-at={at}"] if at else []), "--out", out]
            )
        except BadInputError as error:
            raise BadInputError(
                str(error).replace(f"{self._folder}/", "").replace("jobs[0]: ", "")
            ) from None
        self.now = json.loads((out / "summary.json").read_text())["at_start"]["time"]
        for row in _rows_from_start(out):
            limit, start = float(row["requested_time"]), _start_in(row)
            runs = row["at_start"] == "running"
            elapsed = max(0.0, self.now - start) if runs else 0.0
            self.live.append(
                LiveJob(row["job_id"], row["user"], limit if limit > 0 else math.inf, elapsed)
            )
            if not runs:
                submitted = float(row["submission_time"])
                self.waiting.append(Start(row["job_id"], row["user"], submitted, *[start] * 4))
        return [warning.replace(f"{self._folder}/", "") for warning in warnings]

    def expect_arrivals(self, history: History) -> bool:
        """Later jobs can overtake those that wait, so each future gets some. False if it cannot."""
        starts = [job.by_limits for job in self.waiting if job.by_limits < math.inf]
        horizon = min(_LONGEST_HORIZON, DAY + 2 * (max(starts, default=self.now) - self.now))
        choices = []
        for number, lag in enumerate(history.lags(self.now)):
            file = self._folder / f"arrivals{number}.json"
            is_any = file.write_text(history.arrivals(self.now, lag, horizon)) > 0
            choices.append([f"--workload={file}"] if is_any else [])
        self._arrivals = choices or [[]]
        return bool(choices)

    def simulate(self, draw: int, run_times: Floats) -> list[float]:
        """The start of each waiting job in one future."""
        table, out = self._folder / f"run-times{draw}.csv", self._folder / f"future{draw}"
        with table.open("w", newline="", encoding="utf-8") as file:
            rows = ((job.id, f"{time:.3f}") for job, time in zip(self.live, run_times, strict=True))
            csv.writer(file).writerows([("job_id", "run_time"), *rows])
        flags = [
            *self._flags,
            *self._arrivals[draw % len(self._arrivals)],
            f"--snapshot={table}",
            f"--snapshot-at={self.now:.0f}",
            f"--seed={self._question.seed + draw}",
        ]
        call(["run", *flags, "--out", out])
        starts = {}
        for row in _rows_from_start(out):
            starts[row["job_id"]] = _start_in(row)
            if len(starts) == len(self.live):
                break
        shutil.rmtree(out)
        table.unlink()
        return [starts[job.job_id] for job in self.waiting]
