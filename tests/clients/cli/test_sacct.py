"""The manual's sacct command, on what a real slurmdbd has recorded."""

import csv
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import ROOT
from runs import Run, eventually, need_packaged, rigid
from served import command

CONF = f"""Include {ROOT}/examples/slurm/slurm.conf
AccountingStorageType=accounting_storage/slurmdbd
NodeName=n[1-2] Feature=old,fast
PartitionName=work Nodes=ALL Default=YES
"""
# Ten minutes before Central Europe's clocks go forward in 2024.
START = 1711846200


def export(folder):
    """Runs the command in the private folder of a Slurm that is under way."""
    manual = (ROOT / "docs/logs.md").read_text().splitlines()
    (line,) = [line for line in manual if " sacct -" in line and line.endswith("> jobs.txt")]
    environment = {
        "PATH": f"{ROOT}/.tools/debian/usr/bin:/usr/bin:/bin",
        "SLURM_CONF": str(folder / "slurm.conf"),
        "LD_PRELOAD": "./libslurm_site.so",  # Its ports are unix sockets there.
        "TZ": "CET-1CEST,M3.5.0,M10.5.0/3",
    }
    words = ["sh", "-c", line.removesuffix("> jobs.txt")]
    return subprocess.run(words, cwd=folder, env=environment, text=True, capture_output=True).stdout


def test_the_manuals_export_replays_what_slurm_ran(tmp_path):
    need_packaged("usr/sbin/slurmdbd")
    need_packaged("usr/bin/sacct")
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
    with tempfile.TemporaryDirectory() as private:  # A socket needs a short path.
        site = Run(
            tmp_path,
            *("--workload", "jobs.json", "--nodes", "2", "--outages", "outages.csv"),
            *("--scheduler", "slurm:slurm.conf"),
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": private},
        )
        try:
            eventually(lambda: list(Path(private).glob("*/slurm_agent.log")))
            (folder,) = Path(private).glob("batchloop-*")
            eventually(lambda: f"|{START + 5000}|" in export(folder))
            (tmp_path / "jobs.txt").write_text(export(folder))
        finally:
            site.process.send_signal(signal.SIGINT)
            site.process.communicate()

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
    done = command("workload", "convert", "jobs.txt", "--out", "again.json", cwd=tmp_path)
    assert done.returncode == 0
    assert json.loads((tmp_path / "again.json").read_text())["jobs"][0]["attributes"] == attributes
