"""A streaming call that runs on the caller's thread.

grpcio's public streams pass each message through two more threads, which costs more than a step
does. So this uses the layer below them, whose interface is the same from grpcio 1.60 to 1.86.
"""

import contextlib
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import Message
from grpc._cython import cygrpc  # type: ignore[attr-defined]

from batchloop.errors import UnavailableError, error_of_call

Reply = TypeVar("Reply", bound=Message)
Metadata = tuple[tuple[str, str], ...] | None


class Stream(Generic[Reply]):
    """One response for each request. After any exception it is closed."""

    def __init__(
        self, channel: grpc.Channel, method: str, metadata: Metadata, reply: type[Reply]
    ) -> None:
        self.closed = True
        self._reply = reply
        self._status = cygrpc.ReceiveStatusOnClientOperation(0)
        opening = (
            cygrpc.SendInitialMetadataOperation(metadata, 0),
            cygrpc.ReceiveInitialMetadataOperation(0),
            self._status,
        )
        core: Any = channel._channel  # type: ignore[attr-defined]
        batches = tuple(((operation,), operation) for operation in opening)
        self._call = core.segregated_call(0, method.encode(), None, None, metadata, None, batches)
        self._due = set(opening)
        self.closed = False

    def exchange(self, request: Message) -> Reply:
        # As two batches, the second is set up while the server works on the first.
        answer = cygrpc.ReceiveMessageOperation(0)
        if self._start(cygrpc.SendMessageOperation(request.SerializeToString(), 0)):
            self._start(answer)
            while self._due - {self._status}:
                self._wait()
            if (message := answer.message()) is not None:
                return self._reply.FromString(message)
        self._drain()
        if self._status.code() == cygrpc.StatusCode.ok:
            raise UnavailableError("the server has closed the stream")
        raise error_of_call(self._status.code(), self._status.details())

    def close(self) -> None:
        if not self.closed:
            self._call.cancel(cygrpc.StatusCode.cancelled, "the client has closed the stream")
            self._drain()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # The interpreter may be half gone.
            self.close()

    def _start(self, operation: object) -> bool:
        started = bool(self._due and self._call.operate((operation,), operation))
        if started:
            self._due.add(operation)
        return started

    def _drain(self) -> None:
        self.closed = True
        while self._due:
            self._wait()

    def _wait(self) -> None:
        try:
            self._due.remove(self._call.next_event().tag)
        except BaseException:  # such as Ctrl-C, on which grpcio drops the call
            self.closed, self._due = True, set()
            raise
