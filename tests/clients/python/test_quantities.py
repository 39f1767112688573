"""Times, dates, shares and sizes mean the same in Python, in sweeps and to the command."""

import csv
import datetime
import json
import random

import numpy as np
import pytest
from conftest import ROOT
from runs import rigid
from served import command, first_fit

import batchloop
from batchloop.lab.sweep.study import read_study
from batchloop.quantities import parse_duration, parse_share, parse_size

CASES = ROOT / "tests/data/cases"
TEN_DAYS = CASES / "time-flag-trailing-text/ten_days.swf"


def value_of(parse, text):
    try:
        return parse(text)
    except batchloop.BadInputError:
        return None


def test_the_table_of_spellings_holds():
    parsers = {"time": parse_duration, "share": parse_share, "size": parse_size}
    with (ROOT / "tests/data/spellings.csv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter=";") if row["kind"] in parsers]
    found = {row["text"]: value_of(parsers[row["kind"]], row["text"]) for row in rows}
    assert found == {row["text"]: float(row["value"]) if row["value"] else None for row in rows}


def test_the_command_reads_random_texts_as_python_does(tmp_path):
    def by_command(text):
        (tmp_path / "in.json").write_text(json.dumps([rigid(0, 1, text)]))
        done = command("workload", "convert", "in.json", "--out", "out.json", cwd=tmp_path)
        assert done.returncode in (0, 2)
        if done.returncode == 2:
            return None
        return json.loads((tmp_path / "out.json").read_text())["jobs"][0]["run_time"]

    draw = random.Random(1)
    numbers = 4 * ["1", "07", "23"] + ["61", "1.5", "2,5", "1,500", "1e2", ".5", "2024", "100"]
    joints = ["", ":", ":", ":", "-", " ", "d", "h ", " days, ", "m", " sec", "w", "x", ","]
    texts = {
        "".join(draw.choice(numbers) + draw.choice(joints) for _ in range(draw.randint(0, 3)))
        + draw.choice([*numbers[:3], ""])
        for _ in range(600)
    }
    ours = {text: value_of(parse_duration, text) for text in texts}
    assert sum(value is not None for value in ours.values()) > 30
    assert {text: by_command(text) for text in texts} == ours


@pytest.mark.parametrize(
    ("options", "jobs"),
    [
        ({"to_seconds": "1w"}, 14),
        ({"to_seconds": datetime.timedelta(hours=36)}, 3),
        ({"to_seconds": np.timedelta64(36 * 3600 * 10**9, "ns")}, 3),
        ({"from_seconds": np.datetime64("2024-01-04", "ns"), "load": "1,5"}, 14),
        ({"from_seconds": 1704326400}, 14),
        ({"from_seconds": "4 Jan 2024"}, 14),
        ({"from_seconds": datetime.date(2024, 1, 4), "to_seconds": "2024-01-05 12:00"}, 3),
    ],
)
def test_keywords_take_times_and_dates(options, jobs):
    results = batchloop.run(first_fit, workload=TEN_DAYS, malleable="0,5", **options)
    assert results.summary["jobs"] == jobs


def test_a_study_takes_them_too(tmp_path):
    (tmp_path / "study.toml").write_text(
        f"""workloads = ["{TEN_DAYS}"]
        [parameters]
        from = 2024-01-04
        to = "1w"
        malleable = "12,5 %"
        """
    )
    (run,) = read_study(tmp_path / "study.toml").runs
    options = [run.recipe.scenario[key] for key in ("from_seconds", "to_seconds", "malleable")]
    assert options == ["2024-01-04", 604800, 0.125]


def test_a_study_reads_a_quoted_count_of_seeds_and_names_a_bad_share():
    assert len(read_study(CASES / "small-refusals/seeds.toml").runs) == 2
    with pytest.raises(batchloop.BadInputError, match="malleable: cannot use '': expected a share"):
        read_study(CASES / "small-refusals/empty.toml")
