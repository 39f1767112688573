"""Tests that read other people's data skip only on a machine that has none."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, need_tool

IN_CPP = [
    Path(BATCHLOOP).with_name("batchloop_tests"),
    "--gtest_filter=Generators.LublinsModelResemblesItsAuthorsOwnTrace",
]
IN_PYTHON = [
    sys.executable,
    "-m",
    "pytest",
    ROOT / "tests/clients/python/test_gym.py",
    "-k",
    "rlscheduler",
]


@pytest.mark.parametrize("command", [IN_CPP, IN_PYTHON], ids=["cpp", "python"])
@pytest.mark.parametrize(("folder", "fails"), [("absent", False), (".", True)])
def test_a_missing_file_fails_in_ci_if_the_folder_is_there(tmp_path, command, folder, fails):
    need_tool(command[0])
    settings = {"BATCHLOOP_DATA": str(tmp_path / folder), "BATCHLOOP_REQUIRE_TOOLS": "1"}
    done = subprocess.run(command, env=os.environ | settings, text=True, capture_output=True)
    assert done.returncode == fails, done.stdout
    # CTest counts a test as skipped if it prints the first of these, whatever its exit status.
    assert ("[  SKIPPED ]" in done.stdout or "1 skipped" in done.stdout) != fails, done.stdout
