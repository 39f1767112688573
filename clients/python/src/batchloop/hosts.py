"""Chooses the host of a simulation."""

import os
import threading
import warnings
from pathlib import Path

from batchloop.command import find_program
from batchloop.connection import Connection
from batchloop.host import Host
from batchloop.native import MODULE_PATH, NativeHost

# By process id, since a forked process cannot use its parent's.
_own_hosts: dict[int, Host] = {}
_choosing = threading.Lock()
os.register_at_fork(
    before=_choosing.acquire, after_in_parent=_choosing.release, after_in_child=_choosing.release
)


def host_for(server: str | Host | None) -> Host:
    """Without a server, all simulations of a process share one host of its own."""
    if server is not None:
        return server if isinstance(server, Host) else Connection(server)
    with _choosing:
        known = _own_hosts.get(os.getpid())
        private_server = known.private_server if isinstance(known, Connection) else None
        if not known or (private_server and private_server.process.poll() is not None):
            known = _own_hosts[os.getpid()] = _new_own_host()
        return known


def _new_own_host() -> Host:
    """This process, or a private server if the command was built without its module."""
    program = Path(find_program()).resolve()
    if (program.parent.parent / MODULE_PATH).exists():
        try:
            return NativeHost(program)
        except ImportError as error:  # such as when this Python brings an older C++ library
            warnings.warn(f"simulating on a private server, since {error}", stacklevel=4)
    return Connection()
