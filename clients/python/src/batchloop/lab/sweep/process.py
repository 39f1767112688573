"""Runs the process of one run, and leaves nothing of it behind."""

import contextlib
import ctypes
import functools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from batchloop.errors import BatchloopError

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 5
_PR_SET_PDEATHSIG = 1


def run_process(
    command: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    timeout: float | None,
    is_wanted: Callable[[], bool],
    *,
    has_daemons: bool,
) -> tuple[int, str]:
    """Its exit status, and what it has printed on stderr."""
    # Slurm's and OAR's daemons end with the command, and this ends that with its worker.
    end_with_us = functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL))
    start = time.monotonic()
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=end_with_us if has_daemons else None,
    ) as process:
        try:
            while is_wanted():
                left = start + timeout - time.monotonic() if timeout else _POLL_SECONDS
                if left <= 0:
                    raise BatchloopError(f"it has run for longer than {timeout:g} s (--timeout)")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    said = process.communicate(timeout=min(left, _POLL_SECONDS))[1]
                    return process.returncode, said.decode(errors="replace")
            raise BatchloopError("it was cancelled")
        finally:
            if has_daemons and process.poll() is None:
                process.terminate()  # It stops them, and waits until they have gone.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=_GRACE_SECONDS)
            process.kill()
