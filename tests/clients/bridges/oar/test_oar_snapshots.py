"""OAR takes over a machine that is in use."""

import json
from datetime import UTC, datetime

import pytest
from conftest import ROOT
from runs import Run, need_packaged, rigid

HOUR = 3600
NOW = datetime(2025, 3, 1, 1, tzinfo=UTC).timestamp()
HEADER = "JOBID|USER|ST|TIME|TIME_LIMIT|NODES|CPUS|MIN_MEMORY|RESERVATION|NODELIST(REASON)"


def queue(*rows):
    return "\n".join(["Sat Mar 01 01:00:00 2025", HEADER, *rows, ""])


def reservation(name, start, end, nodes):
    times = f"StartTime=2025-03-01T{start}:00:00 EndTime=2025-03-01T{end}:00:00"
    return f"ReservationName={name} {times}\n   Nodes={nodes} Flags=\n   Users=eve\n\n"


@pytest.fixture
def starts(tmp_path):
    """Each job's start, in hours after the snapshot."""
    need_packaged("usr/lib/oar/oar_meta_sched")

    def run(snapshots, *flags):
        named = []
        for text in snapshots:
            named += ["--snapshot", file := tmp_path / f"state{len(named)}"]
            file.write_text(text)
        scheduler = f"--scheduler=oar:{ROOT}/examples/oar/oar.conf"
        jobs = Run(tmp_path, *named, scheduler, *flags).checked().jobs
        return {name: (float(job["starting_time"]) - NOW) / HOUR for name, job in jobs.items()}

    return run


def test_running_jobs_keep_their_nodes_and_reservations_keep_others_out(starts):
    jobs = queue(
        "1|ann|R|1:00:00|4:00:00|1|1|0|(null)|n1",
        "2|bob|PD|0:00|2:00:00|1|1|0|(null)|(Priority)",
        "3|bob|PD|0:00|30:00|1|1|0|(null)|(Priority)",
        # Job 1 holds a node of the reservation until 04:00.
        "4|eve|PD|0:00|1:00:00|2|2|0|course|(Reservation)",
        "5|eve|PD|0:00|30:00|1|1|0|course|(Reservation)",
    )
    found = starts([jobs, reservation("course", "02", "09", "n[1-2]")], "--nodes=2")
    assert found == {"1": -1, "2": 8, "3": 0, "4": 3, "5": 1}


def test_a_node_whose_cores_cannot_carry_its_jobs_memory_is_not_overbooked(starts):
    jobs = queue(
        "1|ann|R|1:00:00|9:00:00|1|1|3G|(null)|n1",
        "2|ann|R|1:00:00|2:00:00|1|6|1G|(null)|n1",
        "3|ann|R|1:00:00|5:00:00|1|1|3G|(null)|n1",
        "4|bob|PD|0:00|1:00:00|1|1|4G|(null)|(Resources)",
        "5|bob|PD|0:00|1:00:00|1|2|2G|(null)|(Resources)",
    )
    found = starts([jobs], "--nodes=1", "--cores=8", "--memory=8G", "--allocate=shares")
    assert (found["4"], found["5"]) == (4, 1)


def test_past_usage_decides_who_goes_first(starts, tmp_path):
    later = [rigid(1, 1, HOUR, id=user, user=user) for user in ("ann", "bob")]
    (tmp_path / "later").write_text(json.dumps({"jobs": later}))
    usage = "Account|User|RawUsage\nphysics|ann|9000000\nphysics|bob|10\n"
    jobs = queue("1|eve|R|1:00:00|2:00:00|1|1|0|(null)|n1")
    found = starts([jobs, usage], "--nodes=1", "--workload", tmp_path / "later")
    assert (found["bob"], found["ann"]) == (1, 2)
