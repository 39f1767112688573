"""A path in an input means the same file, from any working folder and by any way to run."""

import json
import subprocess
import warnings
from pathlib import Path

import pytest
from conftest import BATCHLOOP
from first_fit import first_fit

import batchloop
from batchloop.lab.sweep.recipe import carry_out
from batchloop.lab.sweep.study import read_study

CALLS = {"schedule_on_job_submit": True, "schedule_on_job_finalize": True}


def application(seconds):
    """That long on a node of full speed."""
    task = {"type": "busy_wait", "delay": seconds, "pattern": "uniform"}
    return {"phases": [{"tasks": [task]}]}


def job_list(*applications):
    job = {"type": "rigid", "submit_time": 0, "num_nodes": 1}
    return {"jobs": [job | {"application_model": path} for path in applications]}


def platform(trace=""):
    return f"""<platform version="4.1"><zone id="z" routing="Full">
        <host id="a" speed="1Gf" {trace and f'speed_file="{trace}"'}/></zone></platform>"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def by_command(scenario, *more):
    flags = [value if key == "config" else f"--{key}={value}" for key, value in scenario.items()]
    command = [BATCHLOOP, "run", *flags, *more, "--policy=fcfs", "--out=out"]
    done = subprocess.run(command, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    for line in done.stderr.splitlines():
        warnings.warn(line, stacklevel=1)
    return json.loads(Path("out/summary.json").read_text())["makespan"]


def by_sweep(scenario):
    options = ", ".join(f"{key} = {json.dumps(value)}" for key, value in scenario.items())
    Path("study.toml").write_text(f"[workloads]\nonly = {{ {options} }}\n")
    study = read_study(Path("study.toml"))
    outcome = carry_out(study.runs[0].recipe, study.blobs)
    assert outcome.results, outcome.error
    return outcome.results.summary["makespan"]


@pytest.fixture(params=["command", "server", "python", "sweep"])
def makespan(request, tmp_path, monkeypatch):
    """Runs a scenario from a working folder. Gives its makespan, and the warnings."""
    ways = {
        "command": by_command,
        "server": lambda it: by_command(it, "--server", request.getfixturevalue("server").address),
        "python": lambda it: batchloop.run(first_fit, **it).summary["makespan"],
        "sweep": by_sweep,
    }

    def run(working_folder, **scenario):
        (tmp_path / working_folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / working_folder)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            seconds = ways[request.param](scenario)
        return pytest.approx(seconds), "\n".join(str(warning.message) for warning in caught)

    return run


def test_the_working_folder_hides_no_application(tmp_path, makespan):
    write(
        tmp_path / "project", {"jobs.json": job_list("solver.json"), "solver.json": application(10)}
    )
    write(tmp_path / "here", {"solver.json": application(999)})
    seconds, said = makespan("here", workload="../project/jobs.json", nodes=1)
    assert seconds == 10
    assert f"{tmp_path}/project/solver.json, and not the file in the working folder" in said
    assert makespan("project", workload="jobs.json", nodes=1) == (10, "")


def test_the_working_folder_hides_no_file_of_a_configuration(tmp_path, makespan):
    config = CALLS | {"jobs_file": "jobs.json", "platform_file": "machine.xml"}
    write(tmp_path / "project", {"config.json": config, "machine.xml": platform("speed.txt")})
    write(tmp_path / "project", {"jobs.json": job_list("/solver.json"), "speed.txt": "0 0.5\n"})
    write(tmp_path, {"solver.json": application(10)})
    decoys = {"jobs.json": job_list(), "machine.xml": platform(), "speed.txt": "0 0.1\n"}
    write(tmp_path / "here", decoys)
    seconds, said = makespan("here", config="../project/config.json", engine="simgrid")
    assert seconds == 20
    assert all(f'"{name}" is taken to be' in said for name in decoys)


def test_a_file_that_only_the_working_folder_has_is_taken_with_a_warning(tmp_path, makespan):
    write(
        tmp_path, {"lists/jobs.json": job_list("solver.json"), "here/solver.json": application(7)}
    )
    seconds, said = makespan("here", workload="../lists/jobs.json", nodes=1)
    assert seconds == 7
    assert '"solver.json" is taken from the working folder' in said


def test_two_files_may_mean_different_files_by_one_path(tmp_path, makespan):
    write(tmp_path / "site", {"machine.xml": platform("data"), "data": "0 0.5\n"})
    write(tmp_path / "project", {"jobs.json": job_list("data"), "data": application(10)})
    scenario = {"platform": "site/machine.xml", "workload": "project/jobs.json"}
    assert makespan(".", engine="simgrid", **scenario) == (20, "")


def test_a_file_and_the_user_may_mean_different_files_by_one_path(tmp_path, makespan):
    """The trace is read before the user's job list, and the application after the platform."""
    write(tmp_path / "site", {"machine.xml": platform("jobs"), "jobs": "0 0.5\n"})
    write(tmp_path / "one", {"jobs": job_list("solver"), "solver": application(10)})
    assert (
        makespan("one", platform="../site/machine.xml", workload="jobs", engine="simgrid")[0] == 20
    )
    write(tmp_path / "project", {"jobs": job_list("model"), "model": application(7)})
    write(tmp_path / "other", {"model": platform()})
    assert makespan("other", platform="model", workload="../project/jobs")[0] == 7


def test_an_upload_of_the_first_release_keeps_its_meaning():
    """Its clients put each file under the path that names it, wherever they had found it."""
    files = {
        "project/jobs.json": job_list("solver.json", "project/solver.json"),
        "solver.json": application(1),
        "project/solver.json": application(10),
    }
    upload = {name: json.dumps(content).encode() for name, content in files.items()}
    results = batchloop.run(first_fit, workload="project/jobs.json", nodes=1, files=upload)
    first, second = results.jobs["execution_time"]
    assert second == pytest.approx(10 * first)
