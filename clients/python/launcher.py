"""The wheel's batchloop_simulator package, which holds the command and its libraries.

It is apart from batchloop, and imports almost nothing, so that the command starts quickly.
"""

import os
import signal
import sys

# It finds its libraries and helpers from its own place, which the scripts folder does not tell.
COMMAND = __file__.removesuffix("__init__.py") + "bin/batchloop"


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(COMMAND, ["batchloop", *sys.argv[1:]])
