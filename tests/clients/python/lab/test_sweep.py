import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import scipy.stats
from conftest import BATCHLOOP, ROOT, output_of, swf
from distributed import Client
from runs import eventually

from batchloop.errors import BadInputError, LimitError
from batchloop.lab.sweep.study import read_study

SCRIPTS = Path(sys.executable).parent
GENERATED = """
policies = ["fcfs", "easy"]
machines = [16]
seeds = 3
[workloads]
lublin = { generate = "lublin", jobs = 50 }
"""


def lab(folder, *arguments, status=0):
    command = [SCRIPTS / "batchloop-lab", *arguments]
    done = subprocess.run(command, cwd=folder, text=True, capture_output=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "study.toml"


@pytest.mark.parametrize("policy", ["fcfs", "mine.py:first_fit"])
def test_a_warning_about_an_input_is_printed_once(tmp_path, policy):
    files = {
        "study.toml": f'workloads = ["log.csv"]\nmachines = [2, 4]\npolicies = ["{policy}"]',
        "log.csv": "submit_time,run_time,num_nodes\n0,5,1\n",
        "mine.py": "def first_fit(cluster):\n    for job in cluster.queue: cluster.start(job)",
    }
    said = lab(tmp_path, "sweep", write(tmp_path, files), "--workers=1")
    assert said.count("batchloop: warning: log.csv: it has no time limits") == 1


class DaskCluster:
    """Its processes see none of a study's files by their names."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.file = folder / "scheduler.json"
        self.start("scheduler", "--port=0")
        self.address = json.loads(eventually(lambda: self.file.exists() and self.file.read_text()))[
            "address"
        ]

    def start(self, role, *flags):
        loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [SCRIPTS / "dask", role, f"--scheduler-file={self.file}", *loopback, *flags]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def add_workers(self, count):
        with Client(self.address) as client:
            before = len(client.nthreads())
            workers = [self.start("worker", "--nthreads=1", "--no-nanny") for _ in range(count)]
            client.wait_for_workers(before + count, timeout=120)
        return workers

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture
def dask(tmp_path_factory):
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.stop()


def test_a_sweep_gives_the_means_of_single_runs_and_skips_what_has_finished(tmp_path):
    write(tmp_path, {"study.toml": GENERATED})
    assert "6 runs, of which 0 have" in lab(tmp_path, "sweep", "study.toml")
    waits = []
    for seed in range(3):
        flags = ["--generate=lublin", "--jobs=50", "--nodes=16", "--policy=easy", f"--seed={seed}"]
        output_of(BATCHLOOP, "run", *flags, "--out", tmp_path / "one")
        waits.append(json.loads((tmp_path / "one/summary.json").read_text())["mean_waiting_time"])
    out = tmp_path / "study-results"
    row = pd.read_csv(out / "table.csv").set_index(["policy", "metric"]).T["easy"]
    interval = scipy.stats.ttest_1samp(waits, 0).confidence_interval(0.95)
    assert list(row["mean_waiting_time"][["runs", "mean", "ci_low", "ci_high"]]) == pytest.approx(
        [3, sum(waits) / 3, *interval]
    )
    assert list((out / "report-figures").glob("*.svg"))

    write(tmp_path, {"study.toml": GENERATED.replace("seeds = 3", "seeds = 4")})
    assert "8 runs, of which 6 have" in lab(tmp_path, "sweep", "study.toml", "--workers=1")


def test_a_lost_worker_changes_nothing_in_the_table(dask, tmp_path):
    # Its first run tells which worker has it, and waits to be killed.
    policy = f"""
import os, time
from pathlib import Path
from helper import first_fit

def slow(cluster):
    trap = Path({str(tmp_path / "trap")!r})
    try:
        trap.rename(trap.with_name(f"caught-{{os.getppid()}}"))
    except FileNotFoundError:
        return first_fit(cluster)
    worker = os.getppid()
    while os.getppid() == worker:
        time.sleep(0.05)
    os._exit(1)
"""
    helper = """
def first_fit(cluster):
    for job in cluster.queue:
        if cluster.fits(job):
            cluster.start(job)
"""
    study = """
workloads = ["inputs/jobs.json"]
machines = ["inputs/platform.xml"]
policies = ["fcfs", "fcfs-grow", "mine.py:slow"]
seeds = 3
"""
    shutil.copytree(ROOT / "examples/malleable", tmp_path / "inputs")
    write(tmp_path, {"study.toml": study, "mine.py": policy, "helper.py": helper})
    workers = dask.add_workers(2)
    sweep = ["sweep", "study.toml", "--dask", dask.address, "--out"]
    lab(tmp_path, *sweep, "calm")

    (tmp_path / "trap").touch()
    with subprocess.Popen([SCRIPTS / "batchloop-lab", *sweep, "rough"], cwd=tmp_path) as command:
        try:
            (caught,) = eventually(lambda: list(tmp_path.glob("caught-*")))
            next(worker for worker in workers if caught.name == f"caught-{worker.pid}").kill()
            assert command.wait(300) == 0
        finally:
            command.kill()
    for name in ("table.csv", "runs.csv"):
        assert (tmp_path / "rough" / name).read_text() == (tmp_path / "calm" / name).read_text()
    assert set(pd.read_csv(tmp_path / "rough/table.csv")["runs"]) == {3}


def test_failed_runs_are_recorded_and_the_others_can_be_repeated(tmp_path):
    policies = """
import time

class Late:
    def __init__(self, by):
        self.by = by

    def __call__(self, cluster):
        for job in cluster.queue:
            if cluster.now >= job.submit_time + self.by:
                cluster.start(job)
            else:
                cluster.wake_at(job.submit_time + self.by)

def broken(cluster):
    raise KeyError("oops")

def stuck(cluster):
    time.sleep(1000)
"""
    study = """
workloads = ["log.swf"]
machines = [4]
[policies]
"=late" = { policy = "own.py:Late", by = [7, 9] }
broken = "own.py:broken"
stuck = "own.py:stuck"
best = "best"
"""
    source = tmp_path / "source"
    write(source, {"study.toml": study, "own.py": policies, "log.swf": swf((0, 10, 2))})
    flags = ["source/study.toml", "--out=out", "--timeout=20", "--keep-results"]
    assert "1 failed: own.py, line 16: KeyError: 'oops'" in lab(tmp_path, "sweep", *flags, status=1)
    runs = pd.read_csv(tmp_path / "out/runs.csv")
    assert list(runs["policy"]) == ["'=late", "'=late", "broken", "stuck", "best"]
    assert list(runs["mean_waiting_time"].dropna()) == [7, 9]
    assert "longer than 20 s" in runs["error"][3]
    assert "expected one of" in runs["error"][4]
    assert "3 have failed" in (tmp_path / "out/report.html").read_text()

    shutil.rmtree(source)
    run = tmp_path / "out" / runs["run"][1]
    lab(tmp_path, "repeat", run, "--out=again")
    assert (tmp_path / "again/jobs.csv").read_text() == (run / "jobs.csv").read_text()
    record = json.loads((run / "run.json").read_text())
    record["summary"]["makespan"] += 1
    (run / "run.json").write_text(json.dumps(record))
    assert "changed since the sweep" in lab(tmp_path, "repeat", run, "--out=x", status=2)
    del record["written_by"]
    (run / "run.json").write_text(json.dumps(record))
    assert "differ from the sweep's in makespan" in lab(
        tmp_path, "repeat", run, "--out=x", status=1
    )


def test_by_default_there_is_a_private_worker_for_each_core_that_the_process_may_use(tmp_path):
    program = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from batchloop.lab.sweep.dispatch import open_cluster
with open_cluster(None) as client:
    print(len(client.nthreads()))
    def web_server(dask_worker):
        return dask_worker.http_server.address, "distributed.dashboard.worker" in sys.modules
    print(*client.run(web_server).values(), "distributed.dashboard.scheduler" in sys.modules)
"""
    found = output_of(sys.executable, "-c", program, cwd=tmp_path)
    assert found == "1\n('127.0.0.1', False) False\n"


def test_a_run_is_known_by_the_content_of_its_inputs_and_the_version(tmp_path):
    def key(name, log, version="1"):
        study = write(tmp_path, {"study.toml": f"workloads = '{name}'\nmachines = 2", name: log})
        return read_study(study).runs[0].recipe.key(version)

    one, other = swf((0, 1, 1)), swf((0, 2, 1))
    assert key("a.swf", one) == key("moved/b.swf", one)
    assert len({key("a.swf", one), key("a.swf", other), key("a.swf", one, "2")}) == 3


def test_a_study_may_spell_options_as_the_command_does(tmp_path):
    def recipes(text):
        return [run.recipe for run in read_study(write(tmp_path, {"study.toml": text})).runs]

    clean = recipes(GENERATED + "[parameters]\nmalleable = [0.25, 0.5]\ncheckpoint_every = 7200.0")
    typed = "[Parameters]\r\n\r\nMalleable = ['25%', '50%']\r\ncheckpoint-every = '2h'"
    assert len(clean) == 12
    assert recipes("\ufeff" + GENERATED + typed) == clean


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("policies = [", "study.toml: "),
        ("polices = ['easy']", "found 'polices'"),
        ("machines = [4]", "expected workloads"),
        ("workloads = ['absent.swf']", "absent.swf: cannot read it"),
        (GENERATED + "[parameters]\nseeds = 3", "above the first"),
        (GENERATED + "[parameters]\nnodes = 3", "found it in two"),
        (GENERATED + "[parameters]\nload = []", "at least one value"),
        (GENERATED + "[parameters]\nload = 'high'", "cannot use 'high'"),
        (GENERATED.replace('"easy"', '"absent.py:f"'), "absent.py: cannot read it"),
        (GENERATED.replace("seeds = 3", "seeds = 0"), "seeds: expected"),
        (GENERATED.replace("seeds = 3", "seeds = 1000000000000"), "past the limit"),
    ],
)
def test_a_bad_study_is_refused_before_any_run(text, words, tmp_path):
    with pytest.raises((BadInputError, LimitError), match=words):
        read_study(write(tmp_path, {"study.toml": text}))
