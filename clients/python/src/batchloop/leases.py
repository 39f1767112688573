"""The lives of temporary simulations."""

import atexit
import collections
import contextlib
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable

from google.protobuf.message import Message

from batchloop.errors import BatchloopError, LostError
from batchloop.v1 import simulator_pb2 as wire

_RENEWALS_IN_A_LEASE = 4
_LONGEST_PAUSE_SECONDS = 30.0


class Lease:
    """Its simulation lives as long as this object does."""


class Leases:
    """Renews the temporary simulations of a connection, and deletes those that are discarded.

    `call` makes a unary call that has a deadline. Without `renewing` there is no thread, and
    discarded simulations wait for the next `tidy()`.
    """

    def __init__(self, call: Callable[[str, Message], bytes], *, renewing: bool) -> None:
        self.renewing = renewing
        self._call = call
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._held: dict[str, object] = {}
        self._running = False
        # The garbage collector adds to these two at any moment, so they must need no lock.
        self._discarded: collections.deque[str] = collections.deque()
        self._wake_ups: queue.SimpleQueue[None] = queue.SimpleQueue()
        _EVERY.add(self)

    def hold(self, simulation_id: str) -> Lease:
        lease = Lease()
        with self._lock:
            self._held[simulation_id] = weakref.ref(lease, lambda _: self._discard(simulation_id))
            if self.renewing and not self._running:
                self._running = True
                threading.Thread(target=self._run, name="batchloop leases", daemon=True).start()
        return lease

    def forget(self, simulation_id: str) -> None:
        """For one that has been deleted."""
        with self._lock:
            self._held.pop(simulation_id, None)

    def tidy(self) -> None:
        """Deletes those that have been discarded. If the server is away, their leases run out."""
        with self._lock:
            reachable = True
            while self._discarded:
                simulation_id = self._discarded.popleft()
                if self._held.pop(simulation_id, None) and reachable:
                    reachable = self._delete(simulation_id)

    def close(self) -> None:
        # A forked process has a copy of this object, but the simulations are its parent's.
        if self.renewing and os.getpid() == self._process:
            self._discarded.extend(list(self._held))
            self.tidy()

    def _discard(self, simulation_id: str) -> None:
        if os.getpid() == self._process:
            self._discarded.append(simulation_id)
            if self.renewing:
                self._wake_ups.put(None)

    def _delete(self, simulation_id: str) -> bool:
        try:
            self._call(
                "DeleteSimulation", wire.DeleteSimulationRequest(simulation_id=simulation_id)
            )
        except BatchloopError as failure:
            return isinstance(failure, LostError)
        return True

    def _run(self) -> None:
        pause = 1 / _RENEWALS_IN_A_LEASE  # of the shortest lease, until the server has told its own
        due = time.monotonic() + pause
        while True:
            with contextlib.suppress(queue.Empty):
                self._wake_ups.get(timeout=max(0, due - time.monotonic()))
            self.tidy()
            with self._lock:
                request = wire.RenewSimulationsRequest(simulation_ids=self._held)
                self._running = bool(self._held)
            if not request.simulation_ids:
                return
            if time.monotonic() < due:
                continue
            # A channel that has just been closed raises ValueError.
            with contextlib.suppress(BatchloopError, ValueError):
                reply = wire.RenewSimulationsResponse.FromString(
                    self._call("RenewSimulations", request)
                )
                pause = min(_LONGEST_PAUSE_SECONDS, reply.lease_seconds / _RENEWALS_IN_A_LEASE)
            due = time.monotonic() + pause


_EVERY: weakref.WeakSet[Leases] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for leases in list(_EVERY):
        leases.close()
