"""Finding a site's Slurm, building the adapter for it, and the self-test."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, output_of
from runs import Run, busy_log, need_packaged, need_slurm

CONF = ROOT / "examples/slurm/slurm.conf"


@pytest.fixture
def site(tmp_path):
    """The system's Slurm, laid out as `make install` does, under a name with a blank."""
    slurmctld, root = need_slurm(), tmp_path / "my slurm"
    (root / "sbin").mkdir(parents=True)
    shutil.copy(slurmctld, root / "sbin/slurmctld")
    shutil.copytree(next(Path("/usr/lib").glob("*/slurm-wlm")), root / "lib64/slurm")
    shutil.copytree("/usr/include/slurm", root / "include/slurm")
    return root


@pytest.fixture
def run(tmp_path):
    (tmp_path / "log").write_text(busy_log(10, 8))

    def start(*flags, conf=CONF, **variables):
        inputs = ["--workload", tmp_path / "log", "--nodes=8", f"--scheduler=slurm:{conf}"]
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")} | variables
        return Run(tmp_path, *inputs, *flags, env=environment)

    return start


def change_library(site, old, new):
    library = site / "lib64/slurm/libslurmfull.so"
    assert old.encode() in library.read_bytes() and len(old) == len(new)
    library.write_bytes(library.read_bytes().replace(old.encode(), new.encode()))


def pose_as_next_month(site, *, in_headers=True):
    """No release has that number, so it is untested, and yet it has the same interface."""
    real = output_of(site / "sbin/slurmctld", "-V").split()[-1]
    year, month, patch = map(int, real.split("."))
    posed = f"{year}.{month + 1:02}.{patch}"
    change_library(site, real, posed)
    if in_headers:
        header = site / "include/slurm/slurm_version.h"
        number = f"NUMBER 0x{year:02x}{month + 1:02x}{patch:02x}"
        header.write_text(re.sub(r"NUMBER 0x\w+", number, header.read_text()))
    return posed


def test_an_untested_version_runs_once_it_has_passed_the_self_test(site, run, tmp_path):
    usual = run().checked()
    version = pose_as_next_month(site)
    compiler, calls, log = tmp_path / "cc", tmp_path / "calls", tmp_path / "slurm.log"
    compiler.write_text(f'#!/bin/sh\necho "$@" >>{calls}\nexec cc "$@"\n')
    compiler.chmod(0o755)
    posed = run("--slurm-root", site, "--scheduler-log", log, CC=compiler).checked()
    assert f"Slurm {version} is not among the tested versions" in posed.messages
    assert posed.files() == usual.files()
    assert calls.read_text().count("agent.c") == 1
    # The self-test has only four jobs.
    assert "JobId=10 " in log.read_text()


def test_an_untested_version_that_the_bridge_misreads_is_refused(site, run, tmp_path):
    version = pose_as_next_month(site)
    # The bridge would then learn of a start only when something else has happened.
    change_library(site, "REQUEST_BATCH_JOB_LAUNCH", "REQUEST_BATCH_JOB_BEGINS")
    refused = run("--slurm-root", site, "--scheduler-log", tmp_path / "slurm.log").end(1)
    assert f"cannot run Slurm {version}, which has failed the bridge's self" in refused.messages
    assert not list(refused.out.glob("jobs.csv"))
    assert "JobId=1 " in (tmp_path / "slurm.log").read_text()


def test_a_build_without_mariadb_is_told_what_fair_share_needs(site, run, tmp_path):
    (site / "bin").mkdir()
    for program in ("sbin/slurmdbd", "bin/sacctmgr"):
        shutil.copy(need_packaged(f"usr/{program}"), site / program)
    conf = tmp_path / "slurm.conf"
    conf.write_text(CONF.read_text() + "AccountingStorageType=accounting_storage/slurmdbd\n")
    assert len(run("--slurm-root", site, conf=conf).checked().jobs) == 10
    (site / "lib64/slurm/accounting_storage_mysql.so").unlink()
    assert "libmariadb-dev" in run("--slurm-root", site, conf=conf).end(1).messages


def test_the_headers_of_another_release_are_refused(site, run):
    version = pose_as_next_month(site, in_headers=False)
    assert f"not those of Slurm {version}" in run("--slurm-root", site).end(1).messages


def test_after_the_set_up_a_run_needs_no_compiler_and_no_headers(site, run, tmp_path):
    assert "a C compiler" in run("--slurm-root", site, CC="nonexistent").end(1).messages
    cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    printed = output_of(BATCHLOOP, "slurm-setup", "--slurm-root", site, env=cache)
    assert f"{tmp_path}/cache/batchloop/slurm/" in printed
    shutil.rmtree(site / "include")
    assert len(run("--slurm-root", site, CC="nonexistent").checked().jobs) == 10
    elsewhere = run("--slurm-root", site, XDG_CACHE_HOME=str(tmp_path / "other")).end(1)
    assert "libslurm-dev" in elsewhere.messages


def test_a_root_without_slurm_is_bad_input(run, tmp_path):
    assert "expected sbin/slurmctld" in run("--slurm-root", tmp_path).end(2).messages


def test_without_slurm_it_says_how_to_get_it(tmp_path):
    if Path("/usr/sbin/slurmctld").exists():
        pytest.skip("this system has Slurm")
    (tmp_path / "bin").mkdir()
    away_from_the_clone = shutil.copy(BATCHLOOP, tmp_path / "bin")
    flags = ["--generate=lublin", "--nodes=8", f"--scheduler=slurm:{CONF}", "--out=out"]
    done = subprocess.run(
        [away_from_the_clone, "run", *flags], cwd=tmp_path, env={}, text=True, capture_output=True
    )
    assert done.returncode == 1
    assert "apt-get install slurmctld libslurm-dev gcc slurmdbd" in done.stderr
    assert "--slurm-root DIR" in done.stderr
