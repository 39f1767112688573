"""What CMake says to somebody whose system cannot build batchloop."""

import os
import re
import subprocess

import pytest
from conftest import ROOT


def complaint(folder, *flags, **variables):
    command = ["cmake", "-GNinja", "-S", ROOT, "-B", folder, "-DBATCHLOOP_BUILD_TESTS=OFF", *flags]
    done = subprocess.run(command, text=True, capture_output=True, env=os.environ | variables)
    assert done.returncode != 0
    return done.stderr


def packages_in(message):
    return re.search(r"apt-get install (.*)", message)[1].split()


def test_it_names_all_missing_packages_at_once(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "pugixml")]
    message = complaint(tmp_path, *hidden, PKG_CONFIG_LIBDIR=str(tmp_path))
    assert {"libfmt-dev", "libpugixml-dev", "libsimgrid-dev"} <= set(packages_in(message))
    assert "libabsl-dev" not in message


def test_without_a_compiler_it_names_what_dev_installs(tmp_path):
    named = set(packages_in(complaint(tmp_path, CXX="/nonexistent")))
    installed = re.search(
        r"build_packages=\((.*?)\)", (ROOT / "tools/install.sh").read_text(), re.S
    )
    for_conda = {"ca-certificates"}
    for_tests = {"curl", "libgmock-dev", "libgtest-dev", "librapidcheck-dev", "python3", "tzdata"}
    from_pip = {"cmake", "ninja-build"}
    assert named == set(installed[1].split()) - for_conda - for_tests - from_pip


@pytest.mark.parametrize("version", ["3.31", "4.2"])
def test_it_names_a_simgrid_that_it_cannot_use(version, tmp_path):
    (tmp_path / "simgrid.pc").write_text(f"Name: SimGrid\nDescription: -\nVersion: {version}\n")
    message = complaint(tmp_path / "build", PKG_CONFIG_PATH=str(tmp_path))
    assert f"cannot use SimGrid {version}" in message
