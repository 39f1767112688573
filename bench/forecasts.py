"""Forecasts from moments of replayed logs, beside what the replay then did.

Each forecast sees what a site would: the jobs that run and wait, with their limits, and the jobs
that have ended. docs/validation.md has the method.
"""

import csv
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from batchloop.lab.forecast.futures import Question, Start, forecast
from batchloop.lab.forecast.history import History, read_history
from bench.measure import DATA, Figure, run

MOMENTS = 150
# With so many, the interval's ends are the 2nd lowest and the 2nd highest, and hold exactly 80%.
DRAWS = 19
# The part of a log that serves only as history.
LEAD_IN = 0.2


@dataclass(frozen=True)
class Site:
    name: str
    log: Path
    policy: str = "easy"


SITES = (
    Site("KTH SP2", DATA / "traces/KTH-SP2-1996-2.1-cln.swf.gz"),
    Site("Theta", DATA / "traces/theta_2022.swf.gz"),
    Site("Curie", DATA / "traces/CEA-Curie-2011-2.1-cln.swf.gz"),
    # Here later jobs overtake all the time.
    Site("Theta, WFP3", DATA / "traces/theta_2022.swf.gz", "wfp3:backfill=yes"),
)


class Replay:
    """A log under a policy. It stands for the real machine."""

    def __init__(self, site: Site, folder: Path) -> None:
        out = folder / "replay"
        policy = f"--policy={site.policy}"
        run(["run", "--workload", site.log, "--kill-at-request", policy, f"--out={out}"])
        with (out / "jobs.csv").open(newline="") as file:
            self.jobs = [row for row in csv.DictReader(file) if row["starting_time"]]
        self.submitted, self.started, self.ended = (
            np.array([float(job[column]) for job in self.jobs])
            for column in ("submission_time", "starting_time", "finish_time")
        )
        nodes = json.loads((out / "summary.json").read_text())["nodes"]
        self.flags = [f"--nodes={nodes}", policy]
        self.history: History = read_history(out / "jobs.csv", None, lambda _: None)
        self._snapshot = folder / "squeue.txt"

    def moments(self, count: int) -> list[float]:
        """Evenly spaced, from the end of the lead-in to the last submission."""
        first, last = self.submitted[0], self.submitted[-1]
        return list(
            np.linspace(first + LEAD_IN * (last - first), last, count, endpoint=False).round()
        )

    def forecast_at(self, now: float, draws: int) -> list[tuple[Start, float]]:
        """For each job that waits then: its forecast, and its true start."""
        lines, starts = ["JOBID|USER|ST|SUBMIT_TIME|START_TIME|TIME_LIMIT|NODES"], {}
        for place in np.flatnonzero((self.submitted <= now) & (self.ended > now)):
            job, runs = self.jobs[place], self.started[place] <= now
            cells = [job["job_id"], job["user"], "R" if runs else "PD", job["submission_time"]]
            cells += [job["starting_time"] if runs else "N/A", f"{job['requested_time']}s"]
            lines.append("|".join([*cells, job["requested_number_of_resources"]]))
            if not runs:
                starts[job["job_id"]] = self.started[place]
        if not starts:
            return []
        self._snapshot.write_text("\n".join(lines) + "\n")
        question = Question([self._snapshot], f"{now:.0f}", None, self.flags, draws, seed=int(now))
        return [(one, starts[one.job_id]) for one in forecast(question, self.history).starts]


def figures_of(site: Site, moments: int = MOMENTS, draws: int = DRAWS) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        replay = Replay(site, Path(folder))
        by_moment = [
            pairs for now in replay.moments(moments) if (pairs := replay.forecast_at(now, draws))
        ]
    pairs = [pair for some in by_moment for pair in some]

    def held(some: list[tuple[Start, float]]) -> float:
        return float(np.mean([one.earliest <= true <= one.latest for one, true in some]))

    error = np.median([abs(one.median - true) for one, true in pairs]) / 3600
    by_limits = np.median([abs(one.by_limits - true) for one, true in pairs]) / 3600
    yield Figure(f"{site.name}: waiting jobs at {len(by_moment)} moments", f"{len(pairs):,}")
    yield Figure(
        "  within the 80% interval", f"{held(pairs):.1%}", "70 to 90%", 0.7 <= held(pairs) <= 0.9
    )
    yield Figure(
        "  the same, as a mean over the moments", f"{np.mean([*map(held, by_moment)]):.1%}"
    )
    yield Figure(
        "  later than the interval", f"{np.mean([true > one.latest for one, true in pairs]):.1%}"
    )
    yield Figure("  median error by limits", f"{by_limits:.2f} h")
    yield Figure(
        "  median error of the forecast", f"{error:.2f} h", "less", bool(error < by_limits)
    )


def forecasts() -> Iterator[Figure]:
    for site in SITES:
        yield from figures_of(site)
