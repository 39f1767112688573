"""Uses what the packages hold, away from the checkout."""

import json
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, need_tool, output_of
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


def test_apt_can_install_the_packages(debs):
    assert [deb.name.partition("_")[0] for deb in debs] == ["batchloop-dev", "batchloop"]
    assert "libsimgrid" in output_of("dpkg-deb", "--field", debs[1], "Depends")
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


def test_another_project_builds_with_the_client_library(prefix, server, tmp_path):
    example = prefix / "share/doc/batchloop/examples/cpp"
    output_of("cmake", "-GNinja", "-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    (tmp_path / "log").write_text("; MaxProcs: 8\n" + busy_log(20, 8))
    printed = output_of(tmp_path / "remote_policy", server.address, tmp_path / "log")
    assert printed == "20 jobs have completed\n"
    protos = prefix / "share/batchloop/proto"
    output_of("protoc", "-I", protos, "-o", tmp_path / "set", "batchloop/v1/simulator.proto")
