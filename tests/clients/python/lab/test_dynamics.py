import gzip
import json
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, output_of
from runs import Run

import batchloop
from batchloop.lab import cli
from batchloop.lab.dynamics.analysis import analyse
from batchloop.lab.dynamics.record import read_record

WORK = {"type": "cpu", "flops": 1e12, "computation_pattern": "uniform"}


def workload(*tasks, ranks=60, steps=40, origin=25, noise=0.0, name="a"):
    application = {
        "record_ranks": True,
        "noise": {"strength": noise},
        "delays": [] if origin is None else [{"rank": origin, "step": 3, "seconds": 8}],
        "phases": [{"iterations": steps, "barrier": False, "tasks": [WORK, *tasks]}],
    }
    job = {"id": name, "type": "rigid", "submit_time": 0, "num_nodes": ranks}
    return {"num_nodes": ranks, "jobs": [job | {"application_model": application}]}


def simulate(folder, jobs, *flags):
    (folder / "jobs.json").write_text(json.dumps(jobs))
    return Run(folder, "--workload", folder / "jobs.json", *flags).checked()


def exchange(**more):
    return {"type": "exchange", "bytes": 8, **more}


def numbers_of(path, **options):
    return analyse(read_record(path, **options)).numbers


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(
    ("messages", "origin", "speed"),
    [
        (exchange(), 25, 1),
        (exchange(topology="ring"), 2, 1),
        (exchange(protocol="rendezvous"), 0, 2),
        (exchange(distances=[1, 2, 3]), 25, 3),
        (exchange(distances=[1, 2, 3], wait="each"), 25, 6),
    ],
)
def test_the_speed_of_a_wave_is_measured(tmp_path, messages, origin, speed, noise):
    numbers = numbers_of(simulate(tmp_path, workload(messages, origin=origin, noise=noise)).out)
    wave = numbers["idle_wave"]
    assert (numbers["verdict"], wave["origin_rank"], wave["origin_step"]) == (
        "travelling wave",
        origin,
        3,
    )
    assert wave["ranks_per_step"] == pytest.approx(speed)
    assert wave["ranks_per_second"] == pytest.approx(speed, rel=5 * noise + 1e-4)


def test_a_delay_that_an_allreduce_passes_on_is_no_wave(tmp_path):
    allreduce = {"type": "collective", "operation": "allreduce", "bytes": 8}
    numbers = numbers_of(simulate(tmp_path, workload(exchange(), allreduce)).out)
    wave = numbers["idle_wave"]
    assert (numbers["verdict"], wave["ranks_reached"], wave["steps"]) == ("in step", 59, 1)


def test_both_engines_and_a_server_give_the_same_record(tmp_path, server):
    jobs = workload(exchange(bytes=1e9, topology="ring"), ranks=8, steps=600, origin=2, noise=0.01)
    local = simulate(tmp_path, jobs)
    assert simulate(tmp_path, jobs, "--server", server.address).files() == local.files()
    fast, simgrid = (
        read_record(local.out),
        read_record(simulate(tmp_path, jobs, "--engine=simgrid").out),
    )
    # In SimGrid a message also takes its part of the receiver's link.
    assert simgrid.stop[:, -1] == pytest.approx(fast.stop[:, -1], rel=0.02)
    assert simgrid.stop - simgrid.start == pytest.approx(fast.stop - fast.start, abs=1e-6)


def test_the_example_shows_one_block_for_each_socket_and_a_control_without(tmp_path):
    output_of(sys.executable, ROOT / "examples/idle-wave/run.py", "--out", tmp_path)
    wave, memory, control = (
        numbers_of(tmp_path, job=job) for job in ("wave", "memory-bound", "compute-bound")
    )
    assert wave["verdict"] == "travelling wave"
    assert memory["verdict"] == "desynchronised"
    assert memory["correlation"]["blocks"] == [[0, 9], [10, 19], [20, 29], [30, 39]]
    assert memory["correlation"]["within_sockets"] > 0.7
    assert (control["verdict"], control["correlation"]["blocks"]) == ("in step", [])


def measured(ranks=6, steps=12):
    """As a real program would log it: on the epoch's clock, with rank r a tenth of r steps late."""
    rank, step = np.divmod(np.arange(ranks * steps), steps)
    start = 1.7e9 + step + rank / 10
    return pd.DataFrame(
        {"rank": rank, "step": step, "compute_start": start, "compute_stop": start + 0.75}
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv(index=False).encode(),
        lambda table: gzip.compress(table.sample(frac=1, random_state=1).to_csv().encode()),
        lambda table: table.to_csv(index=False, sep=";", decimal=",").encode("utf-8-sig"),
        lambda table: table.to_string(index=False, float_format="%.3f").encode(),
        lambda table: (
            b"Run 7\r\n\r\n"
            + table.rename(columns=lambda name: name.replace("_", " ").title())
            .to_csv(index=False, sep="\t", lineterminator="\r\n\r\n")
            .encode()
        ),
    ],
)
def test_a_real_runs_table_is_read_however_it_is_saved(tmp_path, save):
    (tmp_path / "run").write_bytes(save(measured()))
    numbers = numbers_of(tmp_path / "run")
    assert (numbers["verdict"], numbers["ranks"], numbers["steps"]) == ("desynchronised", 6, 11)
    assert numbers["mean_mpi_time"] == pytest.approx(0.25, rel=1e-5)


def test_a_killed_job_keeps_its_whole_steps(tmp_path):
    measured().query("step < 10 or rank < 3").to_csv(tmp_path / "run")
    assert "Only steps 0 to 9 count" in numbers_of(tmp_path / "run")["summary"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table.drop(columns="step"), "there is no step"),
        (lambda table: table.assign(compute_stop=0), "line 2, compute_stop"),
        (
            lambda table: table.astype(str).replace({"rank": {"1": "one"}}),
            'line 14, rank: expected a number with a decimal point, found "one"',
        ),
        (lambda table: table.assign(job_id=table["rank"] // 3), "--job with one of its jobs: 0, 1"),
        (lambda table: table.head(12), "two or more ranks"),
        (lambda table: table.head(0), "expected rows"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, capsys, spoil, cause):
    spoil(measured()).to_csv(tmp_path / "run", index=False)
    assert cli.main(["dynamics", str(tmp_path / "run"), f"--out={tmp_path}/page.html"]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "page.html").exists()


def test_the_page_of_identical_ranks_is_drawn_and_keeps_a_name_as_text(tmp_path):
    name = "=<script>$\\x$"
    out = simulate(
        tmp_path, workload(exchange(topology="ring"), ranks=4, origin=None, name=name)
    ).out
    assert cli.main(["dynamics", str(out), f"--job={name}", f"--out={tmp_path}/page.html"]) == 0
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 5
    assert "<script" not in page and "&lt;script&gt;" in page
    numbers = json.loads((tmp_path / "page.json").read_text())
    assert (numbers["verdict"], numbers["pca"]["clusters"], numbers["idle_wave"]) == (
        "in step",
        1,
        None,
    )


def test_a_python_scheduler_throttles():
    jobs = json.dumps(workload(exchange(bytes=12.5e9), ranks=2, steps=1, origin=None)).encode()

    def makespan(decide, **scenario):
        def scheduler(cluster):
            for job in cluster.queue:
                decide(cluster, job)
                cluster.start(job)

        return batchloop.run(scheduler, workload="w", files={"w": jobs}, **scenario).summary[
            "makespan"
        ]

    assert makespan(lambda cluster, job: cluster.throttle(job, 0.5)) == pytest.approx(3, rel=1e-5)
    assert makespan(lambda cluster, _: cluster.throttle("host", 0.25)) == pytest.approx(5, rel=1e-5)
    assert makespan(lambda *_: None, throttle=0.1) == pytest.approx(11, rel=1e-5)
    assert makespan(lambda *_: None, throttle={"global": 0.1}) == pytest.approx(2, rel=1e-5)


def test_a_later_run_leaves_no_record_of_an_earlier_one(tmp_path):
    run = simulate(
        tmp_path,
        workload(exchange(bytes=12.5e9), ranks=2, steps=1, origin=None),
        "--throttle",
        "Host=50%",
    )
    assert pd.read_csv(run.out / "ranks.csv")["mpi_time"].tolist() == pytest.approx(
        [2, 2], rel=1e-5
    )
    output_of(
        batchloop.command.find_program(),
        "run",
        "--generate=lublin",
        "--nodes=8",
        "--out",
        run.out,
    )
    assert not (run.out / "ranks.csv").exists()
