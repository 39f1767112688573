"""Calls the batchloop command."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from batchloop.command import find_program
from batchloop.errors import BadInputError, BatchloopError

_WARNING = "batchloop: warning: "
_ERROR = "batchloop: error: "


def call(arguments: Sequence[str | Path]) -> list[str]:
    """Returns its warnings."""
    done = subprocess.run(
        [find_program(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        # What follows the first line is about results that are not kept.
        error = said.partition(_ERROR)[2].partition("\n")[0] or said
        kind = BadInputError if done.returncode == 2 else BatchloopError
        raise kind(error or f"batchloop has ended with status {done.returncode}")
    return [line.removeprefix(_WARNING) for line in said.splitlines() if line.startswith(_WARNING)]
