"""Shows a forecast to people, and writes it for programs."""

import datetime
import math
from pathlib import Path

from batchloop.lab.forecast.futures import DEFAULT_POLICY, NEW_JOB, Forecast, Question, Start
from batchloop.lab.forecast.history import EARLIEST_UNIX_TIME
from batchloop.lab.seal import is_sealed, sealed_json
from batchloop.outputs import Outputs

_KIND = "forecast"


def _span(seconds: float) -> str:
    """As Slurm writes a duration."""
    if seconds == math.inf:
        return "never"
    days, rest = divmod(round(seconds), 86400)
    clock = f"{rest // 3600}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"{days}-{clock:0>8}" if days else clock


def _date(time: float) -> str:
    if time == math.inf:
        return "never"
    if not EARLIEST_UNIX_TIME <= time < 1e11:
        return f"{time:.0f} s"
    return f"{datetime.datetime.fromtimestamp(round(time), datetime.UTC):%Y-%m-%dT%H:%M:%S}"


def _row(start: Start, now: float) -> list[str]:
    names = ("".join(filter(str.isprintable, name)) for name in (start.job_id, start.user))
    times = (start.median, start.earliest, start.latest, start.by_limits)
    return [*names, _date(start.median), *(_span(max(0, time - now)) for time in times)]


def as_text(answer: Forecast, question: Question) -> str:
    """With a new job, only that one is shown."""
    shown = [one for one in answer.starts if question.new_job is None or one.job_id == NEW_JOB]
    if not shown:
        return f"No job waits at {_date(answer.now)}."
    header = ["Job", "User", "Median start", "In", "Earliest", "Latest", "By limits"]
    rows = [header, *(_row(start, answer.now) for start in shown)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if place < 3 else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    title = (
        f"From {_date(answer.now)}, under {question.scheduler or DEFAULT_POLICY}. "
        f"In {100 * question.interval:g}% of {question.draws} futures, "
        "a job starts between its earliest and its latest."
    )
    return "\n".join([title, *lines])


def _outputs(path: Path) -> Outputs:
    return Outputs(lambda: [path] if is_sealed(path, _KIND) else [])


def check_writable(path: Path) -> None:
    _outputs(path).check([path])


def write(answer: Forecast, question: Question, path: Path) -> None:
    jobs = [
        {key: None if value == math.inf else value for key, value in start._asdict().items()}
        for start in answer.starts
    ]
    document = {"time": answer.now, "draws": question.draws, "interval": question.interval}
    _outputs(path).write({path: sealed_json(path, _KIND, document | {"jobs": jobs})})
