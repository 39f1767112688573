"""A streaming call over gRPC."""

import os
import queue
import weakref
from typing import Any

import grpc
from google.protobuf.message import Message

from batchloop.errors import UnavailableError, error_of_call
from batchloop.host import Reply, Stream

Metadata = tuple[tuple[str, str], ...] | None


class GrpcStream(Stream[Reply]):
    """It is also closed when it is discarded, since it holds a thread here and on the server."""

    def __init__(
        self, channel: grpc.Channel, method: str, metadata: Metadata, reply: type[Reply]
    ) -> None:
        self._reply = reply
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        start: Any = channel.stream_stream(method)
        self._call = start(iter(self._requests.get, None), metadata=metadata)
        self._end = weakref.finalize(self, _end, self._call, self._requests, os.getpid())

    def exchange(self, request: Message) -> Reply:
        try:
            self._requests.put(request.SerializeToString())
            return self._reply.FromString(next(self._call))
        except BaseException as failure:  # After Ctrl-C too, a response would come out of turn.
            self.close()
            if isinstance(failure, StopIteration):
                raise UnavailableError("the server has closed the stream") from None
            if isinstance(failure, grpc.RpcError):
                raise error_of_call(failure.code().value[0], failure.details()) from None
            raise

    def close(self) -> None:
        self.closed = True
        self._end()


def _end(call: Any, requests: queue.SimpleQueue[bytes | None], owner: int) -> None:
    if os.getpid() == owner:
        call.cancel()
        requests.put(None)
