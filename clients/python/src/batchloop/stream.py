"""A streaming call over gRPC."""

import queue
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import grpc
from google.protobuf.message import Message

from batchloop.errors import BatchloopError, UnavailableError, error_of_call
from batchloop.host import Reply, Stream

Metadata = tuple[tuple[str, str], ...] | None


class GrpcStream(Stream[Reply]):
    """It is also closed when it is discarded, since it holds threads here and on the server.

    The caller touches only two queues. If Ctrl-C met it inside grpcio, a lock would stay held.
    """

    def __init__(
        self, channel: grpc.Channel, method: str, metadata: Metadata, reply: type[Reply]
    ) -> None:
        self._reply = reply
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._responses: queue.SimpleQueue[bytes | BatchloopError] = queue.SimpleQueue()
        self._end = weakref.finalize(self, self._requests.put, None)
        arguments = (channel, method, metadata, self._requests, self._responses)
        threading.Thread(target=_run, args=arguments, name="batchloop stream", daemon=True).start()

    def exchange(self, request: Message) -> Reply:
        if self.closed:
            raise UnavailableError("the stream has been closed")
        try:
            self._requests.put(request.SerializeToString())
            if isinstance(response := self._responses.get(), BatchloopError):
                raise response
            return self._reply.FromString(response)
        except BaseException:  # After Ctrl-C too, since a response would come out of turn.
            self.close()
            raise

    def close(self) -> None:
        self.closed = True
        self._end()


def _run(
    channel: grpc.Channel,
    method: str,
    metadata: Metadata,
    requests: queue.SimpleQueue[bytes | None],
    responses: queue.SimpleQueue[bytes | BatchloopError],
) -> None:
    """Makes the call. None among the requests cancels it, and an error ends the responses."""
    started = threading.Event()

    def send() -> Iterator[bytes]:
        yield from iter(requests.get, None)
        started.wait()
        call.cancel()

    end: BatchloopError = UnavailableError("the stream has been closed")
    try:
        start: Any = channel.stream_stream(method)
        call = start(send(), metadata=metadata)
        started.set()
        for response in call:
            responses.put(response)
    except grpc.RpcError as failure:
        end = error_of_call(failure.code().value[0], failure.details())
    except ValueError:  # The channel has been closed.
        pass
    finally:
        responses.put(end)
