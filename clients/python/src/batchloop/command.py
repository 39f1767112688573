"""Finds the batchloop command."""

import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path

from batchloop.errors import UnavailableError


def find_program() -> str:
    """The one in BATCHLOOP_BIN, or else that of the wheel, or else the one on PATH."""
    if named := os.environ.get("BATCHLOOP_BIN"):
        if program := shutil.which(named):
            return program
        raise UnavailableError(f"BATCHLOOP_BIN: there is no program {named}")
    if (bundled := importlib.util.find_spec("batchloop_simulator")) and bundled.origin:
        return str(Path(bundled.origin).parent / "bin/batchloop")
    beside_python = shutil.which("batchloop", path=sysconfig.get_path("scripts"))
    if program := shutil.which("batchloop") or beside_python:
        return program
    raise UnavailableError(
        "expected batchloop on PATH or in BATCHLOOP_BIN, or a server's address. This is the Python "
        "package alone; to get the simulator with it, install the wheel, or run `pip install .` at "
        "the root of the clone"
    )
