"""Finds the batchloop command."""

import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path

from batchloop.errors import UnavailableError


def find_program() -> str:
    """The one in BATCHLOOP_BIN, or else that of the wheel, or else the one on PATH."""
    wheel = importlib.util.find_spec("batchloop_simulator")
    bundled = wheel and wheel.origin and str(Path(wheel.origin).parent / "bin/batchloop")
    beside_python = shutil.which("batchloop", path=sysconfig.get_path("scripts"))
    if named := os.environ.get("BATCHLOOP_BIN"):
        if not (program := shutil.which(named)):
            raise UnavailableError(f"BATCHLOOP_BIN: there is no program {named}")
        # What the wheel puts on PATH only starts its command.
        if not (bundled and beside_python and Path(program).samefile(beside_python)):
            return program
    if bundled:
        return bundled
    if program := shutil.which("batchloop") or beside_python:
        return program
    raise UnavailableError(
        "expected batchloop on PATH or in BATCHLOOP_BIN, or a server's address. This is the Python "
        "package alone; to get the simulator with it, install the wheel, or run `pip install .` at "
        "the root of the clone"
    )
