"""Simulations in this process, through the native module that lies beside the command."""

import importlib.util
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol, TypeVar, cast

from google.protobuf.message import Message

from batchloop.errors import BatchloopError, UnavailableError, error_of_call
from batchloop.host import Host, Reply, Stream
from batchloop.leases import Leases
from batchloop.v1.simulator_pb2 import StepStreamRequest, StepStreamResponse

# From the folder that has bin/batchloop.
MODULE_PATH = "lib/batchloop/batchloop_native.abi3.so"
_Result = TypeVar("_Result")


class _Module(Protocol):
    """clients/python/native/module.cc. Requests and responses are the protocol's messages."""

    # Its arguments are gRPC's status code and the message.
    Error: type[Exception]

    def open(self, program: bytes, /) -> object: ...
    def call(self, server: object, method: str, requests: list[bytes], /) -> list[bytes]: ...
    def step(self, server: object, request: bytes, /) -> bytes: ...
    def open_stream(self, server: object, /) -> object: ...
    def play(self, stream: object, request: bytes, /) -> bytes: ...


def _load(path: Path) -> _Module:
    spec = importlib.util.spec_from_file_location("batchloop_native", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return cast(_Module, module)


def _with_typed_errors(
    module: _Module, function: Callable[..., _Result], *arguments: object
) -> _Result:
    try:
        return function(*arguments)
    except module.Error as failure:
        raise error_of_call(*failure.args) from None


class NativeHost(Host):
    """What needs SimGrid runs in worker processes of `program`, which end with this one."""

    address = "this process"
    is_own = True

    def __init__(self, program: Path) -> None:
        self._module = _load(program.parent.parent / MODULE_PATH)
        self._server = self._module.open(os.fsencode(program))
        self.leases = Leases(lambda method, sent: self._call(method, [sent])[0], renewing=False)

    def call(self, method: str, request: Message, reply: type[Reply]) -> Reply:
        return reply.FromString(self._call(method, [request])[0])

    def upload(self, method: str, requests: Iterator[Message], reply: type[Reply]) -> Reply:
        return reply.FromString(self._call(method, requests)[0])

    def download(self, method: str, request: Message, reply: type[Reply]) -> list[Reply]:
        return [reply.FromString(part) for part in self._call(method, [request])]

    def stream(self, method: str, reply: type[Reply]) -> Stream[Reply]:
        if method != "Play":
            raise BatchloopError(f"{method} needs a server")
        return _PlayStream(self._module, self._server, reply)

    def exchange_step(self, request: StepStreamRequest) -> StepStreamResponse:
        module, sent = self._module, request.SerializeToString()
        return StepStreamResponse.FromString(
            _with_typed_errors(module, module.step, self._server, sent)
        )

    def _call(self, method: str, requests: Iterator[Message] | list[Message]) -> list[bytes]:
        sent = [request.SerializeToString() for request in requests]
        return _with_typed_errors(self._module, self._module.call, self._server, method, sent)


class _PlayStream(Stream[Reply]):
    def __init__(self, module: _Module, server: object, reply: type[Reply]) -> None:
        self._module = module
        self._reply = reply
        self._episodes = _with_typed_errors(module, module.open_stream, server)

    def exchange(self, request: Message) -> Reply:
        if self.closed:
            raise UnavailableError("the stream has been closed")
        module, sent = self._module, request.SerializeToString()
        try:
            answer = _with_typed_errors(module, module.play, self._episodes, sent)
        except BaseException:
            self.close()
            raise
        return self._reply.FromString(answer)

    def close(self) -> None:
        self.closed, self._episodes = True, None
