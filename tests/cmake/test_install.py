"""Uses what the packages hold, away from the checkout."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, need_tool, output_of, swf
from runs import busy_log, need_packaged

BUILD = Path(BATCHLOOP).parents[1]
pytestmark = pytest.mark.skipif(BUILD.name != "build", reason="packages are of the default preset")


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    need_tool("dpkg-shlibdeps")
    need_tool("file")
    folder = tmp_path_factory.mktemp("debs")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return sorted(folder.glob("*.deb"))


@pytest.fixture(scope="module", params=["deb", "cmake"])
def prefix(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    if request.param == "cmake":
        output_of("cmake", "--install", BUILD, "--prefix", root / "usr")
    else:
        for deb in request.getfixturevalue("debs"):
            output_of("dpkg-deb", "--extract", deb, root)
    (root / ".tools").symlink_to(ROOT / ".tools")  # Slurm and OAR, where they are not installed
    return root / "usr"


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    """The folder in which examples/cpp has been built against the installed libraries."""
    example, folder = prefix / "share/doc/batchloop/examples/cpp", tmp_path_factory.mktemp("cpp")
    output_of("cmake", "-GNinja", "-S", example, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", folder)
    return folder


def test_apt_can_install_the_packages(debs):
    assert [deb.name.partition("_")[0] for deb in debs] == ["batchloop-dev", "batchloop"]
    assert "libsimgrid" in output_of("dpkg-deb", "--field", debs[1], "Depends")
    assert "libsimgrid-dev" in output_of("dpkg-deb", "--field", debs[0], "Depends")
    assert "Inst batchloop-dev" in output_of("apt-get", "install", "--simulate", *debs)


def test_the_server_and_its_workers_run_the_installed_example(prefix, tmp_path):
    example = prefix / "share/doc/batchloop/examples/malleable"
    output_of(example / "run.sh", prefix / "bin/batchloop", tmp_path, cwd=tmp_path)
    assert json.loads((tmp_path / "fcfs-grow/summary.json").read_text())["reconfigurations"] > 0


@pytest.mark.parametrize(
    ("kind", "program"),
    [("slurm", "usr/sbin/slurmctld-wlm"), ("oar", "usr/lib/oar/oar_meta_sched")],
)
def test_the_bridges_find_their_helpers(kind, program, prefix, tmp_path):
    need_packaged(program)
    (tmp_path / "log").write_text(busy_log(3, 8))
    conf = prefix / f"share/doc/batchloop/examples/{kind}/{kind}.conf"
    flags = ["--workload=log", "--nodes=8", f"--scheduler={kind}:{conf}"]
    output_of(prefix / "bin/batchloop", "run", *flags, "--out=.", cwd=tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["completed"] == 3


def test_another_project_builds_with_the_client_library(prefix, programs, server, tmp_path):
    (tmp_path / "log").write_text("; MaxProcs: 8\n" + busy_log(20, 8))
    printed = output_of(programs / "remote_policy", server.address, tmp_path / "log")
    assert printed == "20 jobs have completed\n"
    protos = prefix / "share/batchloop/proto"
    output_of("protoc", "-I", protos, "-o", tmp_path / "set", "batchloop/v1/simulator.proto")


@pytest.mark.parametrize(
    ("platform", "end"), [([], 15), ([ROOT / "tests/data/platform.xml"], 10)], ids=["flat", "xml"]
)
def test_another_project_simulates_without_a_server(programs, platform, end, tmp_path):
    (tmp_path / "log").write_text("; MaxProcs: 4\n" + swf((0, 10, 3), (0, 5, 2), (0, 10, 1)))
    printed = output_of(programs / "local_policy", tmp_path / "log", *platform)
    assert printed == f"3 jobs have completed by time {end}\n"


@pytest.mark.parametrize(
    ("hosts", "status", "start"),
    [
        ("<host id='a' speed='1Gf'>", 1, "INVALID_ARGUMENT: "),  # from the program itself
        ("<host id='a' speed='1Gf' core='0'/>", 2, "batchloop: error: "),  # SimGrid aborts
    ],
    ids=["returned", "fatal"],
)
def test_a_bad_platform_is_an_error_or_ends_the_program(programs, hosts, status, start, tmp_path):
    (tmp_path / "log").write_text(swf((0, 10, 1)))
    xml = f"<platform version='4.1'><zone id='z' routing='Full'>{hosts}</zone></platform>"
    (tmp_path / "bad.xml").write_text(xml)
    command = [programs / "local_policy", "log", "bad.xml"]
    done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
    assert done.returncode == status
    assert done.stderr.startswith(start) and "bad.xml" in done.stderr
