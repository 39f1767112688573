"""The real slurmctld is the reference of slurm-model."""

from statistics import mean

import pytest
from random_site import RandomSite
from runs import Run, need_slurm, times

# The two take turns within a second in different orders.
LAG = 4


def share_of_equal_starts(jobs, reference):
    pairs = zip(times(jobs), times(reference), strict=True)
    return mean(abs(start - other) <= LAG for start, other in pairs)


@pytest.mark.parametrize(("with_accounts", "seeds"), [(False, range(6)), (True, range(6, 9))])
def test_most_jobs_start_when_slurm_starts_them(tmp_path, with_accounts, seeds):
    need_slurm()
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
