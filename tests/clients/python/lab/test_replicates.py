import itertools

import numpy as np
import pytest

from batchloop.errors import BadInputError
from batchloop.lab.sweep.backlog import counted_apart
from batchloop.lab.sweep.replicates import Log, survey, windows

DAY = 86400


def hourly(days, tells_starts=True):
    return Log("log", np.arange(0, days * DAY + 1, 3600.0), 0, days * DAY, tells_starts)


@pytest.mark.parametrize("days", [2, 30, 333, 2000])
@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_windows_lie_apart_with_jobs_before_and_after_each(days, count):
    found = windows(hourly(days), count)
    assert len(found.options) == count and found.independence == 1
    for one in found.options:
        assert 0 <= one["from_seconds"] < one["measure_from"] < one["measure_to"]
        assert one["measure_to"] < one["to_seconds"] <= days * DAY
        assert one["warm"] == (one["from_seconds"] > 0)
    for one, later in itertools.pairwise(found.options):
        assert one["measure_to"] <= later["measure_from"]


def test_windows_are_whole_weeks_where_the_log_allows():
    assert "10 windows of 4 weeks" in windows(hourly(333), 10).meaning


def test_windows_that_must_overlap_say_so_and_count_as_fewer():
    found = windows(hourly(30), 8, length=7 * DAY, warm_up=DAY)
    assert found.independence == 0.5
    assert "they overlap, and count as 4.0" in found.meaning


@pytest.mark.parametrize(
    ("turnaround", "load", "count"),
    [(0.2, 1, 10), (0.5, 1, 10), (1, 1, 5.5), (0.5, 2, 5.5), (9, 1, 1.5)],
)
def test_windows_closer_than_two_turnarounds_count_as_fewer(turnaround, load, count):
    daily = windows(hourly(10), 10, warm_up=0)
    runs = [{"mean_turnaround_time": turnaround * DAY}, None]
    found = counted_apart(daily, {"load": load}, runs)
    assert 10 * found.independence == pytest.approx(count)
    assert (f"count as {count}" in found.crowding) == (count < 10)


def test_a_log_without_starts_warms_up_from_an_empty_machine():
    found = windows(hourly(30, tells_starts=False), 3)
    assert not any(one["warm"] for one in found.options) and "empty machine" in found.meaning


def test_a_window_that_cannot_be_filled_is_refused():
    with pytest.raises(BadInputError, match="over 3 days, which is too short"):
        windows(hourly(3), 2, length=7 * DAY)
    with pytest.raises(BadInputError, match="no job is submitted in the window"):
        windows(Log("log", np.array([0, 5 * DAY, 99 * DAY]), 0, 99 * DAY, True), 5)


def test_the_span_of_an_export_leaves_out_jobs_from_long_before_it(tmp_path):
    rows = ["2024-01-01T00:00:00,2024-02-01T00:00:00,2024-02-01T12:00:00"]
    rows += [",".join(f"2024-02-{day:02}T0{hour}:00:00" for hour in (0, 1, 2)) for day in (1, 5, 9)]
    log = tmp_path / "log.csv"
    log.write_text("Submit,Start,End,NNodes\n" + "".join(f"{row},1\n" for row in rows))
    found = survey({"workload": log})
    assert (found.begin, found.end, found.tells_starts) == (31 * DAY + 7200, 39 * DAY, True)
    found = survey({"workload": log, "from_seconds": "2024-02-03", "to_seconds": "50d"})
    assert (found.begin, found.end) == (35 * DAY, 39 * DAY)
