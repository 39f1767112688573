"""The calls of the protocol over gRPC, with typed errors and retries."""

import contextlib
import functools
import ipaddress
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message

from batchloop.errors import BadInputError, error_of_call
from batchloop.host import Host, Reply, Stream
from batchloop.leases import Leases
from batchloop.private_server import PrivateServer
from batchloop.scenario import FileName
from batchloop.stream import GrpcStream, Metadata
from batchloop.v1.simulator_pb2 import StepStreamRequest, StepStreamResponse

_SERVICE = "/batchloop.v1.SimulatorService/"
# As in proto/wire/keepalive.h.
_PING_MS = 10_000
_PING_TIMEOUT_MS = 20_000
_BRIEF_CALL_SECONDS = 5


class Connection(Host):
    """To a server at "unix:PATH" or "HOST:PORT", or by default to a private one. Thread-safe."""

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: FileName | None = None,
        retry_seconds: float = 60,
    ) -> None:
        self.private_server = PrivateServer() if address is None else None
        self.address = self.private_server.address if self.private_server else str(address)
        self.is_own = self.private_server is not None
        self.retry_seconds = 0 if self.private_server else retry_seconds
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._threads = threading.local()
        local = _is_local(self.address)
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            # Otherwise a new connection inherits the wait of an older one that has just failed.
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.enable_http_proxy", int(not local)),
            # A server that is frozen or cut off must not block a call for ever.
            ("grpc.keepalive_time_ms", _PING_MS),
            ("grpc.keepalive_timeout_ms", _PING_TIMEOUT_MS),
            ("grpc.http2.ping_timeout_ms", _PING_TIMEOUT_MS),
            ("grpc.http2.max_pings_without_data", 0),  # a step can be silent for hours
            # Each of these costs time in every message. Numbered steps are retried by persist().
            ("grpc.enable_retries", 0),
            ("grpc.enable_channelz", 0),
            ("grpc.minimal_stack", 1),
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 1 << 24),
        ]
        if tls or tls_ca:
            trust = grpc.ssl_channel_credentials(Path(tls_ca).read_bytes() if tls_ca else None)
            self._channel = grpc.secure_channel(self.address, trust, options)
        elif token and not local:
            raise BadInputError(f"the token would go to {address} in the clear; expected tls")
        else:
            self._channel = grpc.insecure_channel(self.address, options)
        # A private server ends with this process, and so needs no sign of life.
        self.leases = Leases(
            functools.partial(_call_briefly, self._channel, self._metadata),
            renewing=not self.private_server,
        )

    def call(self, method: str, request: Message, reply: type[Reply]) -> Reply:
        with _typed_errors():
            call: Any = self._channel.unary_unary(_SERVICE + method)
            return reply.FromString(call(request.SerializeToString(), metadata=self._metadata))

    def upload(self, method: str, requests: Iterator[Message], reply: type[Reply]) -> Reply:
        with _typed_errors():
            call: Any = self._channel.stream_unary(_SERVICE + method)
            parts = (request.SerializeToString() for request in requests)
            return reply.FromString(call(parts, metadata=self._metadata))

    def download(self, method: str, request: Message, reply: type[Reply]) -> list[Reply]:
        with _typed_errors():
            call: Any = self._channel.unary_stream(_SERVICE + method, None, reply.FromString)
            return list(call(request.SerializeToString(), metadata=self._metadata))

    def stream(self, method: str, reply: type[Reply]) -> Stream[Reply]:
        return GrpcStream(self._channel, _SERVICE + method, self._metadata, reply)

    def exchange_step(self, request: StepStreamRequest) -> StepStreamResponse:
        steps: Stream[StepStreamResponse] | None = getattr(self._threads, "steps", None)
        if steps is None or steps.closed:
            steps = self._threads.steps = self.stream("StepStream", StepStreamResponse)
        return steps.exchange(request)

    def close(self) -> None:
        self.leases.close()
        self._channel.close()
        if self.private_server:
            self.private_server.stop()


@contextlib.contextmanager
def _typed_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as failure:
        raise error_of_call(failure.code().value[0], failure.details()) from None


def _call_briefly(
    channel: grpc.Channel, metadata: Metadata, method: str, request: Message
) -> bytes:
    with _typed_errors():
        call: Any = channel.unary_unary(_SERVICE + method)
        sent = request.SerializeToString()
        return bytes(call(sent, metadata=metadata, timeout=_BRIEF_CALL_SECONDS))


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return address.startswith("unix:") or host == "localhost"
