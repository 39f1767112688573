"""What holds simulations: a server, or this process."""

import abc
import time
from collections.abc import Callable, Iterator
from typing import Generic, NoReturn, TypeVar

from google.protobuf.message import Message

from batchloop.errors import UnavailableError, error_of_step
from batchloop.leases import Leases
from batchloop.v1.simulator_pb2 import (
    StepRequest,
    StepResponse,
    StepStreamRequest,
    StepStreamResponse,
)

Reply = TypeVar("Reply", bound=Message)
Result = TypeVar("Result")


class Stream(abc.ABC, Generic[Reply]):
    """One response for each request. After any exception it is closed."""

    closed = False

    @abc.abstractmethod
    def exchange(self, request: Message) -> Reply: ...

    @abc.abstractmethod
    def close(self) -> None: ...


class Host(abc.ABC):
    """The calls of the protocol, by their names, with typed errors. Thread-safe."""

    address: str
    # Whether it is this process or was started by it, and so may ask for any of the user's files.
    is_own: bool
    leases: Leases
    retry_seconds: float = 0

    @abc.abstractmethod
    def call(self, method: str, request: Message, reply: type[Reply]) -> Reply: ...

    @abc.abstractmethod
    def upload(self, method: str, requests: Iterator[Message], reply: type[Reply]) -> Reply: ...

    @abc.abstractmethod
    def download(self, method: str, request: Message, reply: type[Reply]) -> list[Reply]: ...

    @abc.abstractmethod
    def stream(self, method: str, reply: type[Reply]) -> Stream[Reply]: ...

    @abc.abstractmethod
    def exchange_step(self, request: StepStreamRequest) -> StepStreamResponse: ...

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a simulation, its cluster or its environment cannot be pickled or deeply copied. "
            "Simulation.fork() makes a copy, and another process makes its own"
        )

    def step(self, request: StepRequest) -> StepResponse:
        result = self.exchange_step(StepStreamRequest(request=request))
        if result.HasField("error"):
            raise error_of_step(result.error.code, result.error.reason, result.error.message)
        return result.response

    def persist(self, attempt: Callable[[], Result]) -> Result:
        """Repeats a call while the server is away."""
        end = None
        while True:
            try:
                return attempt()
            except UnavailableError:
                end = end or time.monotonic() + self.retry_seconds
                if time.monotonic() >= end:
                    raise
            time.sleep(0.05)
