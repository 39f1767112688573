"""Text that a spreadsheet would run is guarded in our files, and comes back as it was given."""

import html
import json
import re

import pandas as pd
import pytest
from conftest import BATCHLOOP, output_of
from folders import lab
from runs import rigid

from batchloop.lab.dynamics.record import read_record
from batchloop.lab.report.run_folder import read_run
from batchloop.lab.sweep.dispatch import open_cluster, sweep
from batchloop.lab.sweep.study import read_study
from batchloop.results import Results

TEXTS = ["=1+1", "'=1+1", "''@a", "+a", "-a", "-5", "'-5", "'plain", "\tx", "\rx", "a='b"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    task = {"type": "idle", "delay": 1, "pattern": "uniform"}
    model = {"record_ranks": True, "phases": [{"iterations": 4, "tasks": [task]}]}
    jobs = [rigid(0, 2, 9, id=text, user=text) | {"application_model": model} for text in TEXTS]
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    output_of(BATCHLOOP, "run", "--workload=jobs.json", "--nodes=2", "--out=out", cwd=folder)
    return folder / "out"


def test_the_tables_of_results_have_the_users_text(folder):
    results = Results({path.name: path.read_bytes() for path in folder.iterdir()})
    assert list(results.jobs["job_id"]) == list(results.jobs["user"]) == TEXTS
    assert list(results.allocations["job_id"]) == TEXTS
    assert results.jobs["account"].isna().all()


def test_a_report_reads_the_users_text(folder):
    assert list(read_run(folder, "").jobs["job_id"]) == TEXTS


@pytest.mark.parametrize("text", TEXTS[:3])
def test_dynamics_finds_a_job_by_the_users_text(folder, text):
    assert read_record(folder, text).name == f"job {text}"


def test_a_sweep_guards_its_names_and_its_report_gives_them_back(tmp_path):
    names = ["=a", "'=a", "'b"]
    policies = "".join(f'"{name}" = "fcfs"\n' for name in names)
    (tmp_path / "study.toml").write_text(
        f"machines = [4]\nworkloads.w = {{ generate = 'lublin', jobs = 5 }}\n[policies]\n{policies}"
    )
    with open_cluster(None, 1) as client:
        sweep(read_study(tmp_path / "study.toml"), tmp_path, client)
    assert list(pd.read_csv(tmp_path / "runs.csv")["policy"]) == ["'=a", "''=a", "'b"]
    assert lab("report", tmp_path, "--out", tmp_path) == 0
    first_cells = re.findall("<tr><td>([^<]*)</td>", (tmp_path / "report.html").read_text())
    assert [html.unescape(cell) for cell in first_cells[:3]] == names
