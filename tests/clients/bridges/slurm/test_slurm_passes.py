"""A run that keeps Slurm's log has whole backfill passes, so it is the reference for short ones."""

import json
import random
import subprocess

import pytest
from runs import Run, need_packaged, overtakers, rigid

SHARED = """SelectType=select/cons_tres
    SelectTypeParameters=CR_Core_Memory
    AccountingStorageType=accounting_storage/slurmdbd
    AccountingStorageEnforce=limits
    PriorityType=priority/multifactor
    PriorityWeightAge=1000
    PriorityMaxAge=20
    PriorityWeightFairshare=1000
    PriorityWeightJobSize=500
    SchedulerParameters=bf_window=60,bf_max_job_user=20
    PreemptType=preempt/partition_prio
    PreemptMode=REQUEUE
    PartitionName=low Nodes=ALL Default=YES PriorityTier=1
    PartitionName=urgent Nodes=ALL PriorityTier=2"""
LIMITS = "modify user a set GrpTRES=node=130\nmodify user b set MaxJobs=3\n"
WHOLE = """SelectType=select/linear
    SchedulerParameters=bf_interval=20,bf_max_job_test=60
    PartitionName=low Nodes=ALL Default=YES
    PartitionName=urgent Nodes=ALL PriorityTier=2"""

# Notes each copy that slurmctld makes of itself to try out the rest of a pass.
COUNTER = """
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
const char plugin_name[] = "counter", plugin_type[] = "job_submit/counter";
#include <slurm/slurm_version.h>
const unsigned plugin_version = SLURM_VERSION_NUMBER;
static void Note(void) { int f = open(FORKS, O_WRONLY | O_APPEND); write(f, ".", 1); close(f); }
int init(void) { return pthread_atfork(Note, 0, 0); }
int fini(void) { return 0; }
int job_submit(void) { return 0; }
int job_modify(void) { return 0; }
"""


def crowded_jobs(seed, nodes, shared):
    draw, now, jobs = random.Random(seed), 0, []
    for _ in range(80):
        seconds = draw.randint(20, 400)
        more = {"user": draw.choice("abc"), "walltime": 60 * (seconds // 60 + draw.randint(1, 15))}
        if shared:
            more |= {"num_cores_per_node": draw.choice([1, 3, 4, 4]), "memory_per_node": "1G"}
        more["partition"] = draw.choices(["low", "urgent", "low,urgent"], [20, 1, 1])[0]
        jobs.append(rigid(now, draw.choice([1, 25, nodes // 4, nodes // 2 + 1]), seconds, **more))
        now += draw.choice([0, 0, 0, 3, 20])
    return jobs


def compare(folder, seed, shared):
    need_packaged("usr/sbin/slurmdbd")
    forks = folder / "forks"
    build = ["cc", "-xc", "-", "-shared", "-fPIC", f'-DFORKS="{forks}"', "-o"]
    subprocess.run([*build, folder / "job_submit_counter.so"], input=COUNTER.encode(), check=True)
    plugin = "\nPluginDir=.\nJobSubmitPlugins=counter\n"
    (folder / "slurm.conf").write_text((SHARED if shared else WHOLE) + plugin)
    (folder / "jobs").write_text(json.dumps({"jobs": crowded_jobs(seed, 160, shared)}))
    (folder / "outages").write_text("start,end,nodes,kind\n500,900,3-9,failure\n")
    flags = ["--workload=jobs", "--nodes=160", "--outages=outages", "--scheduler=slurm:slurm.conf"]
    if shared:
        (folder / "accounts").write_text(LIMITS)
        flags += ["--slurm-accounts=accounts", "--cores=4", "--memory=8G", "--allocate=shares"]

    def run(*more):
        forks.write_text("")
        return Run(folder, *flags, *more, cwd=folder).checked(), len(forks.read_text())

    (short, with_trials), (whole, without) = run(), run("--scheduler-log=log")
    assert short.files() == whole.files()
    assert with_trials > without + 10
    assert overtakers(whole.jobs) > 20


@pytest.mark.parametrize("shared", [False, True])
def test_short_passes_give_the_schedule_of_whole_ones(tmp_path, shared):
    compare(tmp_path, 1, shared)
