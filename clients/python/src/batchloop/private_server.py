"""A server for this process alone."""

import os
import shutil
import subprocess
import tempfile
import weakref

from batchloop.command import find_program
from batchloop.errors import UnavailableError


class PrivateServer:
    """It stops when its standard input closes, so it cannot outlive this process."""

    def __init__(self) -> None:
        program = find_program()
        folder = tempfile.mkdtemp(prefix="batchloop-")
        # In a group of its own, it survives a Ctrl-C that this process catches.
        self.process = subprocess.Popen(
            [program, "serve", "--attached", "--listen", f"unix:{folder}/socket"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        self.stop = weakref.finalize(self, _stop, self.process, folder, os.getpid())
        self.address = self.process.stdout.readline().strip() if self.process.stdout else ""
        if not self.address:
            self.stop()
            raise UnavailableError(f"{program} serve has failed; see its message above")


def _stop(process: subprocess.Popen[str], folder: str, owner: int) -> None:
    if os.getpid() == owner:
        process.kill()  # it keeps nothing, and its workers end with it
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)
