"""Runs the command under another program's scheduler, and reads what it writes."""

import csv
import json
import random
import re
import subprocess
import time
from pathlib import Path

import psutil
from conftest import BATCHLOOP, ROOT, lack, output_of, swf


def need_packaged(path):
    """Returns where the file is: installed, or unpacked by ./dev."""
    for root in (Path("/"), ROOT / ".tools/debian"):
        if (root / path).exists():
            return root / path
    return lack(path)


def need_slurm():
    """Returns the path of slurmctld."""
    return need_packaged("usr/sbin/slurmctld-wlm")


def need_zeromq():
    if "libzmq" not in output_of("ldd", BATCHLOOP):
        lack("ZeroMQ in this build")


def jobs_in(path):
    with path.open() as file:
        return {row["job_id"]: row for row in csv.DictReader(file)}


def times(jobs, column="starting_time"):
    return [float(job[column]) for job in jobs.values()]


def overtakers(jobs):
    starts = times(jobs)
    return sum(start < max(starts[:place], default=0) for place, start in enumerate(starts))


def busy_log(count, nodes, longest=3600):
    """Requests are whole minutes, and the offered load is about 1."""
    draw, now, jobs = random.Random(1), 1, []
    for _ in range(count):
        seconds = draw.randint(60, longest)
        size = draw.choice([1, 2, nodes // 8, nodes // 4, nodes // 2 + 1])
        jobs.append((now, seconds, size, (seconds // 60 + draw.randint(1, 10)) * 60))
        now += round(draw.expovariate(10 / longest))
    return swf(*jobs)


def rigid(submit_time, size, run_time, **more):
    job = {"type": "rigid", "submit_time": submit_time, "num_nodes": size, "run_time": run_time}
    return job | more


def without_provenance(files, keys=("scheduler", "options", "inputs")):
    """Results, less what their summary says of how they were made."""
    summary = json.loads(files["summary.json"])
    for key in ("crc32", *keys):
        del summary[key]
    return files | {"summary.json": summary}


class Run:
    def __init__(self, folder, *flags, **options):
        self.out = folder / f"out-{len(list(folder.glob('out-*')))}"
        self.process = subprocess.Popen(
            [BATCHLOOP, "run", *flags, "--out", self.out],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def end(self, status):
        try:
            printed = self.process.communicate(timeout=600)[1]
        finally:
            self.process.kill()
        # A slow machine adds these.
        self.messages = re.sub(r"batchloop: progress: .*\n", "", printed)
        assert self.process.returncode == status, self.messages
        return self

    def checked(self):
        self.end(0)
        output_of(BATCHLOOP, "check", self.out)
        self.jobs = jobs_in(self.out / "jobs.csv")
        return self

    def files(self):
        return {path.name: path.read_bytes() for path in self.out.iterdir()}

    def findings(self):
        return without_provenance(self.files())

    def children(self):
        """By name."""
        found = {}
        for child in children_of(self.process.pid):
            try:
                found[Path(f"/proc/{child}/comm").read_text().strip()] = child
            except OSError:
                continue
        return found


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def children_of(pid):
    """Those of all its threads. The lists in /proc are by thread, and shift when a thread ends."""
    return {child.pid for child in psutil.Process(pid).children()}


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].startswith("Z")
    except OSError:
        return True
