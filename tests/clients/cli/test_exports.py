"""The manual's commands that export, on a real Slurm."""

import csv
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, output_of
from runs import Run, eventually, jobs_in, need_packaged, rigid

CONF = f"""Include {ROOT}/examples/slurm/slurm.conf
AccountingStorageType=accounting_storage/slurmdbd
NodeName=n[1-2] Feature=old,fast
PartitionName=work Nodes=ALL Default=YES
"""
# Ten minutes before Central Europe's clocks go forward in 2024.
START = 1711846200


def lines_of(page, heading):
    """The commands of a page that export, in the part with that heading."""
    part = (ROOT / "docs" / page).read_text().split(heading)[1].split("```")[1]
    lines = [line.removeprefix("$ ") for line in part.splitlines()]
    return [
        line for line in lines if re.search(r"\b(export|s(acct|queue|info|control|share))", line)
    ]


def export(lines, slurm, into):
    """Runs them in the private folder of a Slurm that is under way."""
    environment = {
        "PATH": f"{ROOT}/.tools/debian/usr/bin:/usr/bin:/bin",
        "SLURM_CONF": str(slurm / "slurm.conf"),
        "LD_PRELOAD": "./libslurm_site.so",  # Its ports are unix sockets there.
        "TZ": "CET-1CEST,M3.5.0,M10.5.0/3",
    }
    script = re.sub(r"(> |file=)(\w+\.txt)", rf"\1{into}/\2", "\n".join(lines))
    return subprocess.run(["sh", "-ec", script], cwd=slurm, env=environment).returncode == 0


@contextmanager
def live_slurm(folder, *flags):
    """Yields the run and Slurm's private folder. The last job must keep Slurm up."""
    need_packaged("usr/sbin/slurmdbd")
    need_packaged("usr/bin/sacct")
    with tempfile.TemporaryDirectory() as private:  # A socket needs a short path.
        site = Run(
            folder,
            *("--workload", "jobs.json", "--scheduler", "slurm:slurm.conf", *flags),
            *("--scheduler-log", "slurmctld.log"),  # Only then does slurmdbd record jobs.
            cwd=folder,
            env=os.environ | {"TMPDIR": private},
        )
        try:
            eventually(lambda: list(Path(private).glob("*/slurm_agent.log")))
            (slurm,) = Path(private).glob("batchloop-*")
            yield site, slurm
        finally:
            site.process.send_signal(signal.SIGINT)
            site.process.communicate()


def test_the_manuals_export_replays_what_slurm_ran(tmp_path):
    attributes = {"qos": "normal", "constraint": "old|fast"}
    jobs = [
        rigid(START, 1, 1200, walltime=1800, user="ann", attributes=attributes),
        rigid(START + 10, 1, 100, fails=True),
        rigid(START + 2000, 2, 500, walltime=600),  # An outage requeues it.
        rigid(START + 5000, 1, 1e9),  # It keeps Slurm up for the export.
    ]
    (tmp_path / "jobs.json").write_text(json.dumps(jobs))
    (tmp_path / "slurm.conf").write_text(CONF)
    outage = f"start,end,nodes,kind\n{START + 2200},{START + 2300},0,failure\n"
    (tmp_path / "outages.csv").write_text(outage)
    manual = (ROOT / "docs/logs.md").read_text().splitlines()
    lines = [line for line in manual if " sacct -" in line and line.endswith("> jobs.txt")]
    with live_slurm(tmp_path, "--nodes", "2", "--outages", "outages.csv") as (site, slurm):
        log = tmp_path / "jobs.txt"
        eventually(
            lambda: export(lines, slurm, tmp_path) and f"|{START + 5000}|" in log.read_text()
        )

    replay = Run(tmp_path, "--workload", tmp_path / "jobs.txt", "--nodes", "2").checked()
    (warning,) = replay.messages.splitlines()
    assert warning.endswith("does not state them: memory (4 jobs), features (1 job)")
    with (replay.out / "jobs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["final_state"], row["requested_time"]) for row in rows] == [
        ("COMPLETED_SUCCESSFULLY", "1800"),
        ("COMPLETED_FAILED", "-1"),
        ("COMPLETED_FAILED", "600"),
        ("COMPLETED_SUCCESSFULLY", "600"),
    ]
    with (site.out / "partial/allocations.csv").open() as file:
        ran = [
            float(row["finish_time"]) - float(row["starting_time"]) for row in csv.DictReader(file)
        ]
    assert [float(row["execution_time"]) for row in rows] == pytest.approx(ran[:4], abs=1)
    output_of(BATCHLOOP, "workload", "convert", log, "--out", tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["jobs"][0]["attributes"] == attributes


SITE = """ClusterName=lab
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=limits
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
PriorityType=priority/multifactor
GresTypes=gpu
NodeName=n[1-3] CPUs=8 RealMemory=8000
NodeName=g1 CPUs=8 RealMemory=8000 Gres=gpu:2
PartitionName=work Nodes=ALL Default=YES DefMemPerCPU=100
"""
DAY = 86400


def on_cores(submit_time, cores, days, **more):
    return rigid(submit_time, 1, days * DAY - 1, walltime=days * DAY, num_cores=cores, **more)


def test_the_manuals_snapshot_goes_on_where_slurm_is(tmp_path):
    # Slurm's tools take the time from the real clock, so the jobs begin shortly before it.
    start = int(time.time()) - 3600
    jobs = [
        on_cores(start, 8, 200, user="ann", num_gpus_per_node=2),
        on_cores(start, 6, 300, user="bob"),
        on_cores(start + 60, 8, 400, user="bob"),
        on_cores(start + 120, 8, 10, user="eve"),
    ]
    (tmp_path / "jobs.json").write_text(json.dumps(jobs))
    (tmp_path / "slurm.conf").write_text(SITE)
    window = f"{start + 500 * DAY},{start + 501 * DAY}"
    (tmp_path / "outages.csv").write_text(
        f"start,end,nodes,kind\n{start},{start + 900 * DAY},n3,failure\n{window},n1,maintenance\n"
    )
    lines = [line for line in lines_of("snapshots.md", "# Snapshots") if "batchloop" not in line]
    with live_slurm(tmp_path, "--outages", "outages.csv") as (_, slurm):
        queue = tmp_path / "queue.txt"
        eventually(
            lambda: (
                export(lines, slurm, tmp_path)
                and "PENDING" in queue.read_text()
                and "eve" in queue.read_text()
            )
        )
    files = ("queue.txt", "nodes.txt", "reservations.txt", "usage.txt")
    snapshot = [f"--snapshot={tmp_path / name}" for name in files]
    for flags in (
        ["--policy=easy"],
        ["--policy=slurm-model", "--platform", tmp_path / "slurm.conf"],
    ):
        rows = sorted(
            Run(tmp_path, *snapshot, *flags).checked().jobs.values(), key=lambda row: row["job_id"]
        )
        assert [row["at_start"] for row in rows] == ["running"] * 3 + ["waiting"]
        assert [row["allocated_cores"] for row in rows] == ["8", "6", "8", "8"]
        assert rows[0]["allocated_gpus"] == "2"
        # The first node to come free is g1, as n3 stays down.
        assert float(rows[3]["starting_time"]) == pytest.approx(start + 200 * DAY, abs=90)
        assert rows[3]["allocated_resources"] == rows[0]["allocated_resources"]


def test_the_walk_through_replays_what_slurm_ran(tmp_path):
    start = 1706745600 - 1000  # shortly before 1 February 2024
    jobs = [
        rigid(start + 300 * n, 3, 1500, walltime=1800, num_cores=24, user=user)
        for n, user in enumerate(["ann", "bob", "ann", "ann", "bob", "ann"])
    ]
    (tmp_path / "jobs.json").write_text(json.dumps([*jobs, on_cores(start + 20000, 1, 900)]))
    (tmp_path / "slurm.conf").write_text(SITE)
    (tmp_path / "site.txt").write_text("add account bio\nadd user ann,bob account=bio MaxJobs=1\n")
    (tmp_path / "outages.csv").write_text(
        f"start,end,nodes,kind\n{start + 5000},{start + 6000},n[1-2],maintenance\n"
    )
    lines = [line.replace("CLUSTER", "lab") for line in lines_of("twin.md", "## 1.")]
    flags = ("--slurm-accounts", "site.txt", "--outages", "outages.csv")
    with live_slurm(tmp_path, *flags) as (_, slurm):
        log = tmp_path / "jobs.txt"
        eventually(
            lambda: export(lines, slurm, tmp_path) and f"|{start + 20000}|" in log.read_text()
        )
    replay = (ROOT / "docs/twin.md").read_text().split("## 2.")[1].split("```")[1]
    script = replay.removeprefix("console").replace("$ ", "").replace("batchloop", str(BATCHLOOP))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    rows = [
        row
        for row in jobs_in(tmp_path / "as-it-was/jobs.csv").values()
        if row["user"] in ("ann", "bob")
    ]
    assert len(rows) == len(jobs)
    recorded = [float(row["recorded_waiting_time"]) for row in rows]
    assert max(recorded) > 7000  # The maintenance has held up the last jobs.
    assert [float(row["waiting_time"]) for row in rows] == pytest.approx(recorded, abs=90)
