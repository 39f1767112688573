"""The real slurmctld is the reference of slurm-model."""

import re
from statistics import mean

import pytest
from conftest import BATCHLOOP, output_of
from random_site import RandomSite
from runs import Run, need_slurm, times

# The two take turns within a second in different orders.
LAG = 4


def need_slurm_that_plans_as_the_model():
    need_slurm()
    if int(re.search(r"Slurm (\d+)", output_of(BATCHLOOP, "slurm-setup"))[1]) >= 25:
        pytest.skip("from 25.05 on, Slurm expects a start by the jobs on the chosen nodes alone")


def share_of_equal_starts(jobs, reference):
    pairs = zip(times(jobs), times(reference), strict=True)
    return mean(abs(start - other) <= LAG for start, other in pairs)


@pytest.mark.parametrize(("with_accounts", "seeds"), [(False, range(6)), (True, range(6, 12))])
def test_most_jobs_start_when_slurm_starts_them(tmp_path, with_accounts, seeds):
    need_slurm_that_plans_as_the_model()
    shares = {"slurm-model": [], "easy": []}
    for seed in seeds:
        folder = tmp_path / str(seed)
        folder.mkdir()
        jobs, accounts = RandomSite(seed, with_accounts).write(folder)
        conf = folder / "slurm.conf"
        real = Run(folder, *jobs, *accounts, "--scheduler", f"slurm:{conf}").checked().jobs
        for policy, found in shares.items():
            flags = [*jobs, *(accounts if policy == "slurm-model" else []), "--platform", conf]
            run = Run(folder, *flags, "--policy", policy).checked()
            found.append(share_of_equal_starts(run.jobs, real))
    # One different choice of nodes can move all later jobs of a site, so it counts over all sites.
    assert mean(shares["slurm-model"]) > 0.8, shares
    assert mean(shares["easy"]) < 0.7, shares


def run_site(folder, is_real, conf, jobs, *flags):
    """Each job is its submission, its run time and sbatch's options."""
    (folder / "slurm.conf").write_text(conf)
    (folder / "jobs").write_text(
        "".join(
            f"-dt {time} -e submit_batch_job | -sim-walltime {seconds} --uid=ann {options}\n"
            for time, seconds, options in jobs
        )
    )
    if is_real:
        need_slurm()
    scheduler = "--scheduler=slurm:slurm.conf" if is_real else "--policy=slurm-model"
    run = Run(folder, "--workload=jobs", "--platform=slurm.conf", scheduler, *flags, cwd=folder)
    return run.checked().jobs


SIZED_SITE = """
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
GresTypes=gpu
DefMemPerCPU=1000
MaxMemPerCPU=4000
NodeName=DEFAULT Sockets=2 CoresPerSocket=8 RealMemory=64000
NodeName=p[1-9]
NodeName=g[1-4] Gres=gpu:4
NodeName=h[1-2] ThreadsPerCore=2
PartitionName=plain Nodes=p[1-9] Default=YES
PartitionName=capped Nodes=p[1-9] MaxMemPerNode=10000
PartitionName=gpu Nodes=g[1-4] DefCpuPerGPU=3 DefMemPerGPU=7000 MaxMemPerCPU=8000
PartitionName=threads Nodes=h[1-2]
"""
# sbatch's options, and the cores and megabytes that the job gets.
SIZES = {
    "-p threads -n 1": (2, 2000),
    "-p threads -n 3 -N 1 --mem-per-cpu=3000": (4, 12000),
    "-n 1 --mem=9000": (3, 9000),
    "-n 2 -N 2 --mem=9000": (6, 18000),
    "-n 2 --mem-per-cpu=9000": (6, 18000),
    "-n 8 --mem-per-cpu=9000": (24, 72000),
    "-N 2 --ntasks-per-node=2 --mem-per-cpu=5000": (8, 20000),
    "-n 1 --mem=0": (16, 64000),
    "-p capped -n 1 --mem=9000": (1, 9000),
    "-p capped -n 1 --mem=11000": (0, 0),
    "-p capped -n 4 -N 1 --mem-per-cpu=3000": (0, 0),
    "-p gpu --gres=gpu:2": (6, 14000),
    "-p gpu --gres=gpu:2 -c 2": (2, 14000),
    "-p gpu --gres=gpu:1 -n 2 -N 2 --mem=2000": (6, 4000),
}


@pytest.mark.parametrize("is_real", [True, False])
def test_a_job_gets_the_cores_and_the_memory_of_the_sites_rules(tmp_path, is_real):
    submitted = [(n, 100, f"-t 10 {options}") for n, options in enumerate(SIZES, 1)]
    jobs = run_site(tmp_path, is_real, SIZED_SITE, submitted)
    found = [
        (int(job["allocated_cores"] or 0), int(job["allocated_memory"] or 0) >> 20)
        for job in jobs.values()
    ]
    assert dict(zip(SIZES, found, strict=True)) == SIZES


@pytest.mark.parametrize("is_real", [True, False])
def test_a_dumps_limit_on_a_type_of_gpu_holds(tmp_path, is_real):
    conf = (
        "ClusterName=lab\nAccountingStorageType=accounting_storage/slurmdbd\n"
        "AccountingStorageEnforce=limits\nAccountingStorageTRES=gres/gpu,gres/gpu:a100\n"
        "GresTypes=gpu\nNodeName=a1 CPUs=4 Gres=gpu:a100:4\nNodeName=t1 CPUs=4 Gres=gpu:t4:4\n"
        "SelectTypeParameters=CR_Core\nPartitionName=all Nodes=ALL Default=YES\n"
    )
    (tmp_path / "dump").write_text(
        "Cluster - 'lab'\nParent - 'root'\n"
        "Account - 'bio':GrpTRES=gres/gpu:a100=1:Fairshare=1\n"
        "Parent - 'bio'\nUser - 'ann':DefaultAccount='bio'\n"
    )
    submitted = [(0, 300, f"-t 10 --gres=gpu:{kind}:1") for kind in ("a100", "a100", "t4", "t4")]
    jobs = run_site(tmp_path, is_real, conf, submitted, "--slurm-accounts=dump")
    assert times(jobs) == pytest.approx([0, 300, 0, 0], abs=2 * LAG)


GPU_SITE = """
SelectTypeParameters=CR_Core
GresTypes=gpu
NodeName=c1 CPUs=4
NodeName=g1 CPUs=4 Gres=gpu:v100:2
PartitionName=all Nodes=ALL Default=YES
"""


def starts_on_gpu_site(folder, is_real, jobs, more_conf=""):
    return times(run_site(folder, is_real, GPU_SITE + more_conf, jobs))


@pytest.mark.parametrize("is_real", [True, False])
def test_a_long_job_does_not_take_the_gpu_that_an_earlier_one_waits_for(tmp_path, is_real):
    jobs = [
        (0, 1000, "-t 20 --gres=gpu:1"),
        (100, 1000, "-t 20 --gres=gpu:2"),
        (200, 5000, "-t 200 --gres=gpu:1"),
    ]
    assert starts_on_gpu_site(tmp_path, is_real, jobs) == pytest.approx([0, 1000, 2000], abs=LAG)


@pytest.mark.parametrize("is_real", [True, False])
def test_a_job_is_preempted_for_its_gpus(tmp_path, is_real):
    conf = "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
    conf += "PartitionName=urgent Nodes=g1 PriorityTier=2\n"
    jobs = [(0, 1000, "-t 20 --gres=gpu:2"), (100, 100, "-t 20 -p urgent --gres=gpu:2")]
    assert starts_on_gpu_site(tmp_path, is_real, jobs, conf)[1] < 200


@pytest.mark.parametrize("is_real", [True, False])
def test_jobs_on_nodes_without_gpus_put_off_the_start_that_is_planned_on_gpus(tmp_path, is_real):
    if is_real:
        need_slurm_that_plans_as_the_model()
    # Slurm looks after batches of ends, so it expects the fourth job at 2,100 s and not at 1,500 s.
    jobs = [
        (0, 290, "-t 5 -w c1"),
        (0, 2000, "-t 35 -w c1"),
        (0, 1400, "-t 25 --gres=gpu:1"),
        (50, 100, "-t 20 --gres=gpu:2"),
        (100, 100, "-t 28 --gres=gpu:1"),
    ]
    assert starts_on_gpu_site(tmp_path, is_real, jobs)[4] < 200
