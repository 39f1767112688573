"""What a release has stored opens whole, and damage to a sweep's folder never passes unseen."""

import json
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import output_of
from damage import damages
from folders import RELEASED, contents, lab, released

from batchloop.errors import BadInputError
from batchloop.lab.report.run_folder import read_run
from batchloop.lab.sweep import dispatch
from batchloop.lab.sweep.runner import Runner
from batchloop.lab.sweep.study import read_study

STUDY = RELEASED / "inputs/study.toml"
RUN = "runs/f02b7e91d6a1f970cc85"
STORED_VERSION = json.loads((RELEASED / "sweep" / RUN / "run.json").read_text())["version"]


@pytest.fixture(scope="module")
def client():
    with dispatch.open_cluster(None, 1) as client:
        yield client


@pytest.fixture(scope="module")
def new_sweep(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "sweep"
    dispatch.sweep(read_study(STUDY), folder, client, keep_results=True)
    return folder


def figures_in(page):
    """All of a page that comes before the list of its sources."""
    return page.read_text().partition("</h1>")[2].partition("Drawn from")[0]


@pytest.mark.parametrize(
    "folder", [RELEASED / "results", *sorted(RELEASED.glob("expected/*"))], ids=lambda f: f.name
)
def test_stored_results_are_read_whole(folder):
    summary = json.loads((folder / "summary.json").read_text())
    assert read_run(folder, "").jobs["wait"].mean() == pytest.approx(summary["mean_waiting_time"])


def test_stored_results_are_reported(tmp_path):
    assert lab("report", RELEASED / "results", "--out", tmp_path) == 0
    page = (tmp_path / "report.html").read_text()
    assert "<td>Jobs</td><td>61</td>" in page and "class=warning" not in page


def test_a_stored_sweep_is_reported_in_place_of_its_stored_report(tmp_path):
    folder = released("sweep", tmp_path)
    assert lab("report", folder, "--out", folder, "--figures=pdf") == 0
    page = (folder / "report.html").read_text().replace("\xa0", " ")
    assert "4 runs of 2 cases" in page
    # The stored page has "84.82 ± 39" minutes for the first, and the same slowdowns.
    assert "<td>fcfs</td><td>2</td><td>1.41 ± 0.64</td>" in page and "<td>67 ± 72</td>" in page
    assert [*contents(folder / "report-figures")] == ["01-comparison.pdf"]


def test_the_build_that_stored_a_sweep_resumes_it(client, tmp_path, monkeypatch, capsys):
    folder = released("sweep", tmp_path)
    monkeypatch.setattr(Runner, "version_for", lambda *_: STORED_VERSION)
    dispatch.sweep(read_study(STUDY), folder, client)
    assert "4 runs, of which 4 have finished" in capsys.readouterr().err
    assert contents(folder).items() >= contents(RELEASED / "sweep").items()


def test_a_stored_sweep_runs_again_in_its_folder_and_keeps_its_runs(tmp_path):
    folder = released("sweep", tmp_path)
    command = Path(sys.executable).with_name("batchloop-lab")
    output_of(command, "sweep", STUDY, "--out", folder, "--workers=1")
    assert (
        list(pd.read_csv(folder / "runs.csv")["completed"]) == [35] * 4
    )  # by the corrected reader
    assert contents(folder / "runs").items() >= contents(RELEASED / "sweep/runs").items()


def test_new_tables_take_the_report_of_the_old_ones_away(client, tmp_path):
    folder = released("sweep", tmp_path)
    study = read_study(STUDY)
    del study.runs[2:]
    dispatch.sweep(study, folder, client)
    assert not list(folder.glob("report*"))


def test_a_stored_run_is_repeated_and_shows_what_a_corrected_reader_changes(tmp_path, capsys):
    assert lab("repeat", RELEASED / "sweep" / RUN, "--out", tmp_path) == 1
    assert "jobs: 61 in the sweep, 54 now" in capsys.readouterr().err
    assert len(pd.read_csv(tmp_path / "jobs.csv")) == 54


def test_repeat_shows_both_figures_when_another_release_gave_others(tmp_path, capsys):
    folder = released("sweep", tmp_path)
    record = json.loads((folder / RUN / "run.json").read_text())
    record["version"], record["summary"]["makespan"] = "0.0.9+0", 12345.0
    (folder / RUN / "run.json").write_text(json.dumps(record))
    before = contents(folder)
    assert lab("repeat", folder / RUN, "--out", tmp_path / "again") == 1
    said = capsys.readouterr().err
    assert re.search(r"makespan: 12345.0 in the sweep, [\d.]+ now", said)
    assert "may have been corrected" in said
    assert contents(folder) == before


@pytest.mark.parametrize(
    "pattern",
    ["runs/*/run.json", "inputs/*", "runs/*/jobs.csv", "runs/*/summary.json", "table.csv"],
)
def test_a_damaged_sweep_is_made_whole_again_or_refused(client, new_sweep, tmp_path, pattern):
    study, whole = read_study(STUDY), contents(new_sweep)
    folder = shutil.copytree(new_sweep, tmp_path / "sweep")
    file = min(folder.glob(pattern))
    intact = file.read_bytes()
    for damaged in damages(intact):
        file.write_bytes(damaged)
        try:
            dispatch.sweep(study, folder, client, keep_results=True)
        except BadInputError as error:
            assert str(file.parent) in str(error)
            assert file.read_bytes() == damaged
            file.write_bytes(intact)
        assert contents(folder) == whole


@pytest.mark.parametrize("pattern", ["runs/*/run.json", "inputs/*"])
@pytest.mark.parametrize("writer", ["package", "release"])
def test_a_damaged_run_is_repeated_whole_or_refused(new_sweep, tmp_path, writer, pattern):
    source = new_sweep if writer == "package" else RELEASED / "sweep"
    folder = shutil.copytree(source, tmp_path / "sweep")
    run, file = min(folder.glob("runs/*")), min(folder.glob(pattern))
    # The release's own figures differ from today's, since its log is now read right.
    assert lab("repeat", run, "--out", tmp_path / "whole") == (writer == "release")
    whole = (tmp_path / "whole/jobs.csv").read_bytes()
    for damaged in damages(file.read_bytes()):
        file.write_bytes(damaged)
        lab("repeat", run, "--out", tmp_path / "again")
        if (tmp_path / "again/jobs.csv").exists():
            assert (tmp_path / "again/jobs.csv").read_bytes() == whole


@pytest.mark.parametrize(
    ("writer", "name"),
    [
        *(("package", name) for name in ("table.csv", "runs.csv", "differences.csv", "sweep.json")),
        *(("release", name) for name in ("table.csv", "runs.csv")),
    ],
)
def test_a_damaged_table_is_reported_whole_or_refused(
    new_sweep, tmp_path, monkeypatch, writer, name
):
    # The figures show the same means as the page's table, and take long to draw.
    monkeypatch.setattr("batchloop.lab.report.sweep_page._figures", lambda *_: ())
    source = new_sweep if writer == "package" else RELEASED / "sweep"
    folder, page = shutil.copytree(source, tmp_path / "sweep"), tmp_path / "page.html"
    assert lab("report", folder, "--out", page) == 0
    whole = figures_in(page)
    for damaged in damages((folder / name).read_bytes()):
        (folder / name).write_bytes(damaged)
        assert lab("report", folder, "--out", page) in (0, 2)
        assert figures_in(page) == whole
