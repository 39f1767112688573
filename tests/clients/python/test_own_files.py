"""The package replaces or removes only what an earlier run of it wrote."""

import errno
import json
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pandas as pd
import pytest
from conftest import BATCHLOOP, ROOT, in_memory, output_of, sleeper, swf
from folders import RELEASED, contents, lab, refusal, released
from matplotlib.image import imread
from runs import rigid
from served import command

import batchloop
from batchloop.errors import BadInputError

MINE = "my,own\n1,2\n"
LUBLIN = {"generate": "lublin", "jobs": 20, "nodes": 8}
LUBLIN_FLAGS = [f"--{key}={value}" for key, value in LUBLIN.items()]
STUDY = 'machines = [8]\n[workloads]\nlublin = { generate = "lublin", jobs = 10 }\n'
TIMES = "nodes,bandwidth_share,seconds\n4,1,9\n8,1,5\n16,1,3\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def first_fit(cluster):
    for job in cluster.queue:
        if cluster.fits(job):
            cluster.start(job)


def results_of(**more):
    return batchloop.run(first_fit, **LUBLIN | more)


def partial_results():
    with batchloop.Simulation(**in_memory(1, swf((0, 10, 1), (0, 10, 1), (0, 10, 1)))) as run:
        run.run(first_fit, until=15)
        return run.results()


def put(name, text=MINE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def ranks_table():
    rows = (f"{r},{step},{step},{step + 0.5}\n" for r in range(3) for step in range(6))
    return "rank,step,compute_start,compute_stop\n" + "".join(rows)


@pytest.mark.parametrize("name", ["jobs.csv", "allocations.csv", "summary.json"])
def test_save_refuses_to_replace_a_users_file(here, name):
    put(name)
    with pytest.raises(BadInputError, match=f"{name}: .* move it away"):
        results_of().save(".")
    assert contents(here) == {name: MINE.encode()}


def test_save_refuses_to_replace_a_table_that_the_user_has_changed(here):
    results_of().save(".")
    put("jobs.csv", Path("jobs.csv").read_text() + "my remark\n")
    before = contents(here)
    with pytest.raises(BadInputError, match=r"jobs\.csv"):
        results_of(seed=1).save(".")
    assert contents(here) == before


def test_save_does_not_write_through_a_link(here):
    results_of().save("kept")
    shutil.copytree("kept", "out")
    Path("out/jobs.csv").unlink()
    Path("out/jobs.csv").symlink_to("../kept/jobs.csv")
    before = contents(here)
    with pytest.raises(BadInputError, match=r"jobs\.csv"):
        results_of(seed=1).save("out")
    assert contents(here) == before


@pytest.mark.parametrize("earlier", ["package", "command", "release"])
def test_save_removes_the_stale_files_of_an_earlier_run_and_no_others(here, earlier):
    if earlier == "package":
        results_of(sample_every=1000).save("results")
    elif earlier == "command":
        output_of(BATCHLOOP, "run", *LUBLIN_FLAGS, "--sample-every=1000", "--out=results")
    else:
        released("results", here)
    put("results/links.csv")
    results = results_of(seed=1)
    results.save("results")
    assert contents(here / "results") == results.files | {"links.csv": MINE.encode()}


def test_the_command_replaces_what_save_wrote():
    results_of(sample_every=1000).save("out")
    partial_results().save("out")
    assert {"usage.csv", "partial"} < set(names_in("out"))
    output_of(BATCHLOOP, "run", *LUBLIN_FLAGS, "--seed=1", "--out=out")
    assert names_in("out") == ["allocations.csv", "groups.csv", "jobs.csv", "summary.json"]


def test_an_edited_summary_is_the_users(here):
    results_of().save("out")
    text = Path("out/summary.json").read_text()
    put("out/summary.json", text.replace('"seed"', '"note": "mine", "seed"'))
    before = contents(here)
    with pytest.raises(batchloop.BadInputError, match="summary"):
        results_of().save("out")
    assert command("run", "--generate=lublin", "--nodes=8", "--out=out").returncode == 2
    assert "summary.json is not as the run wrote it" in command("check", "out").stdout
    assert contents(here) == before


def test_a_summary_cannot_claim_a_file_outside_its_folder():
    put("mine.csv")
    results = results_of(sample_every=1000)
    results.save("out")
    entry = {"bytes": len(MINE), "crc32": zlib.crc32(MINE.encode())}
    summary = results.summary
    summary["files"]["../mine.csv"] = entry
    opening, rest = json.dumps(summary, indent=2).split(summary["crc32"], 1)
    put("out/summary.json", f"{opening}{zlib.crc32(rest.encode()):08x}{rest}")
    results_of().save("out")
    assert (Path("mine.csv").read_text(), Path("out/usage.csv").exists()) == (MINE, False)


def test_partial_results_never_replace_whole_ones(here):
    whole, partial = results_of(), partial_results()
    assert partial.save("out") == Path("out")
    assert whole.save("out") == Path("out")
    assert partial.save("out") == Path("out/partial")
    assert contents(here / "out/partial") == partial.files
    assert Path("out/jobs.csv").read_bytes() == whole.files["jobs.csv"]
    whole.save("out")
    assert contents(here / "out") == whole.files


def test_whole_results_in_a_folder_called_partial_are_spared(here):
    whole = results_of()
    for results, folder in ((whole, "out/partial"), (whole, "out"), (partial_results(), "out")):
        results.save(folder)
        assert contents(here / "out/partial").items() >= whole.files.items()


@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(errno.ENOSPC, "disk full")])
@pytest.mark.parametrize("folder", ["earlier", "new/folder"])
def test_a_save_that_breaks_off_leaves_all_as_it_was(here, monkeypatch, mishap, folder):
    results_of(sample_every=1000).save("earlier")
    results, before = results_of(seed=1), contents(here)
    write, written = Path.write_bytes, []

    def second_breaks_off(path, content):
        written.append(write(path, content[: len(content) // 2] if written else content))
        if len(written) == 2:
            raise mishap

    monkeypatch.setattr(Path, "write_bytes", second_breaks_off)
    with pytest.raises(type(mishap)):
        results.save(folder)
    assert contents(here) == before


def test_a_report_replaces_its_own_files_and_leaves_the_users(here):
    results_of().save("one")
    results_of(seed=1).save("two")
    assert lab("report", "one", "two", "--figures=png") == 0
    assert imread("report-figures/01-comparison.png").size
    shutil.copy("report-figures/01-comparison.png", "report-figures/01-comparison-kept.png")
    put("report-figures/notes.txt")
    for kind in ("pdf", "svg"):
        assert lab("report", "one", f"--figures={kind}") == 0
        assert names_in("report-figures") == [
            "01-comparison-kept.png",
            f"01-gantt-chart.{kind}",
            f"02-utilization-and-queue.{kind}",
            f"03-wait-and-slowdown.{kind}",
            f"04-why-jobs-waited.{kind}",
            "notes.txt",
        ]


@pytest.mark.parametrize("name", ["report.html", "report-figures/01-gantt-chart.svg"])
def test_a_report_refuses_to_replace_what_the_user_has_edited(here, capsys, name):
    assert lab("report", RELEASED / "results") == 0
    put(name, Path(name).read_text().replace("Gantt", "My").replace("Node", "Host"))
    assert name in refusal(capsys, here, "report", RELEASED / "results")


@pytest.mark.parametrize(
    "name",
    [
        *("table.csv", "runs.csv", "sweep.json", "inputs", "runs"),
        *("differences.csv", "runs.parquet"),
        *("report.html", "report-figures", "report-figures/01-comparison.svg"),
    ],
)
def test_a_sweep_refuses_before_any_run_to_replace_a_users_file(here, capsys, name):
    put("study.toml", STUDY)
    put(name)
    assert f"{name}: " in refusal(capsys, here, "sweep", "study.toml", "--out=.", "--workers=1")


def test_a_sweep_shares_a_folder_with_the_users_files(here):
    put("study.toml", 'machines = [8]\nworkloads = ["inputs/log.swf"]')
    put("inputs/log.swf", swf((0, 10, 2)))
    for name in ("runs/monday/run.json", "jobs.csv"):
        put(name)
    before = contents(here)
    output_of(Path(sys.executable).with_name("batchloop-lab"), "sweep", "study.toml", "--out=.")
    assert contents(here).items() > before.items()
    assert lab("report", ".", "--out=again.html") == 0
    assert "1 run of 1 case" in Path("again.html").read_text()


def test_repeat_refuses_to_replace_a_users_file_or_the_stored_run(here, capsys):
    run = next(released("sweep", here).glob("runs/*"))
    put("jobs.csv")
    assert "jobs.csv: " in refusal(capsys, here, "repeat", run, "--out=.")
    assert "stay as it stored them" in refusal(capsys, here, "repeat", run, "--out", run)


@pytest.mark.parametrize("name", ["wave.html", "wave.json"])
def test_dynamics_replaces_only_its_own_page_and_numbers(here, capsys, name):
    for table in (ranks_table(), ranks_table().replace(".5", ".25")):
        put("ranks", table)
        assert lab("dynamics", "ranks", "--out=wave.html") == 0
    put(name, Path(name).read_text().replace("In step", "My words"))
    assert name in refusal(capsys, here, "dynamics", "ranks", "--out=wave.html")


def test_dynamics_spares_its_input_and_the_summary_of_a_run(here, capsys):
    put("ranks.json", ranks_table())
    assert "an input" in refusal(capsys, here, "dynamics", "ranks.json", "--out=ranks.html")
    released("results", here)
    flags = ["ranks.json", "--out=results/summary.html"]
    assert "summary.json: " in refusal(capsys, here, "dynamics", *flags)


def test_measure_replaces_its_own_table_but_no_real_measurements(here, capsys):
    shutil.copy(ROOT / "examples/scalability/bfs.json", here)
    measure = ["scalability", "measure", "bfs.json", "--argument=scale=20", "--shares=1"]
    for nodes in ("4,9", "4,16"):
        assert lab(*measure, f"--nodes={nodes}", "--out=runs.csv") == 0
    assert list(pd.read_csv("runs.csv")["nodes"]) == [4, 16]
    assert lab("scalability", "fit", "runs.csv", "--json") == 0
    put("runs.csv", TIMES)
    assert "runs.csv: " in refusal(capsys, here, *measure, "--out=runs.csv")
    assert "an input" in refusal(capsys, here, *measure, "--out=bfs.json")


@pytest.mark.parametrize("name", ["times-fit.png", "model.json"])
def test_fit_replaces_only_its_own_figure_and_model(here, capsys, name):
    fit = ["scalability", "fit", "times.csv", "--application=model.json"]
    for table in (TIMES, TIMES + "32,1,2.5\n"):
        put("times.csv", table)
        assert lab(*fit) == 0
    put(name)
    assert name in refusal(capsys, here, *fit)
    assert "one file for" in refusal(capsys, here, *fit, "--figure=a.svg", "--application=a.svg")


@pytest.mark.parametrize("name", ["sharp", "idle-wave"])
def test_an_example_spares_a_users_picture(here, name):
    put(f"{name}.png")
    with pytest.raises(AssertionError, match="move it away"):
        output_of(sys.executable, ROOT / "examples" / name / "run.py", "--out=.")
    assert contents(here) == {f"{name}.png": MINE.encode()}


def test_a_report_says_that_a_run_is_partial(here, capsys):
    partial_results().save("stopped")
    assert lab("report", "stopped", RELEASED / "results") == 0
    assert "partial: 2 of 3 jobs" in capsys.readouterr().err
    page = Path("report.html").read_text()
    assert "stopped: These results are partial" in page and "<th>stopped (partial)" in page


def test_a_report_tells_of_a_later_run_that_did_not_finish(here, capsys):
    results_of().save("out")
    partial_results().save("out")
    assert lab("report", "out") == 0
    assert "A later run into this folder did not finish" in Path("report.html").read_text()
    partial_results().save("only/partial")
    assert "name only/partial" in refusal(capsys, here, "report", "only")


def put_failing_workload():
    """Its second job has a formula that fails only when it is reached."""
    failing = sleeper("evolving", 1, 4, submit_time=5, evolving_request="sqrt(1 - phase_iteration)")
    put("jobs.json", json.dumps({"jobs": [rigid(0, 1, 1), failing]}))


def test_the_package_knows_the_partial_results_of_the_command(here, capsys):
    put_failing_workload()
    whole = results_of()
    whole.save("out")
    command = [BATCHLOOP, "run", "--workload=jobs.json", "--nodes=4", "--out=out"]
    assert subprocess.run(command, capture_output=True).returncode != 0
    assert lab("report", "out/partial") == 0
    assert "partial: 1 of 2 jobs" in capsys.readouterr().err
    whole.save("out")
    assert contents(here / "out") == whole.files


def test_a_sweep_names_no_partial_results_that_it_has_not_kept():
    put_failing_workload()
    put("study.toml", "machines = 4\nworkloads = 'jobs.json'")
    assert lab("sweep", "study.toml", "--workers=1") == 1
    (error,) = pd.read_csv("study-results/runs.csv")["error"]
    assert "evolving_request" in error and "partial" not in error.lower()


def test_a_report_says_which_results_it_shows():
    results = results_of()
    results.save("out")
    assert lab("report", "out") == 0
    assert f"<td>{zlib.crc32(results.files['jobs.csv'])}</td>" in Path("report.html").read_text()


@pytest.mark.parametrize("name", ["jobs.csv", "allocations.csv", "usage.csv"])
@pytest.mark.parametrize("writer", ["package", "release"])
def test_a_report_refuses_a_table_that_is_cut_short(here, capsys, writer, name):
    if writer == "package":
        results_of(sample_every=100).save("results")
    else:
        released("results", here)
    table = Path("results", name)
    lines = table.read_text().splitlines(keepends=True)
    for text in ("".join(lines[:4]), "".join(lines)[:-1]):
        table.write_text(text)
        assert f"{table}: it is cut short" in refusal(capsys, here, "report", "results")


def test_a_report_does_not_take_a_users_table_for_the_runs():
    results_of().save("out")
    put("out/usage.csv")
    assert lab("report", "out") == 0


def test_dynamics_refuses_a_record_that_is_cut_short(here, capsys):
    task = {"type": "idle", "delay": 1, "pattern": "uniform"}
    application = {"record_ranks": True, "phases": [{"iterations": 9, "tasks": [task]}]}
    job = rigid(0, 2, 1) | {"application_model": application}
    batchloop.run(first_fit, **in_memory(2, {"jobs": [job]})).save("out")
    put("out/ranks.csv", "".join(Path("out/ranks.csv").read_text().splitlines(True)[:-4]))
    assert "ranks.csv: it is cut short" in refusal(capsys, here, "dynamics", "out")
