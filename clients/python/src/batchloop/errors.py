"""What can go wrong, as exceptions."""

import grpc


class BatchloopError(Exception):
    """The base of all the others."""


class BadInputError(BatchloopError, ValueError):
    """A fault in a file or an option."""


class LimitError(BatchloopError):
    """Something is past a limit of the server, or its disk is full."""


class UnavailableError(BatchloopError):
    """The server cannot be started or reached."""


class LostError(BatchloopError):
    """The simulation has been deleted, or has not survived a crash."""


class StalledError(BatchloopError):
    """Jobs remain, nothing can happen, and the scheduler decides nothing."""


class RefusedError(BatchloopError):
    """A decision breaks a rule. The simulation can go on."""


class UnknownJobError(RefusedError):
    """No such job has been submitted."""


class JobStateError(RefusedError):
    """Such as a start of a job that runs."""


class JobTypeError(RefusedError):
    """Such as a resize of a rigid job."""


class SizeError(RefusedError):
    """The number of nodes, cores or GPUs is outside the job's range."""


class BadNodesError(RefusedError):
    """The machine has no such nodes."""


class BusyNodesError(RefusedError):
    """The nodes are not free, or too few are."""


class BusyCoresError(BusyNodesError):
    """Too few cores are free for a share."""


class BusyGpusError(BusyNodesError):
    """Too few GPUs are free for a share."""


class BusyMemoryError(BusyNodesError):
    """Too little memory is free."""


class ReservedError(BusyNodesError):
    """What is free is kept for the owner of a reservation."""


class BadSharesError(RefusedError):
    """The shares are not what the job asks for, or it must have whole nodes."""


class BadReservationError(RefusedError):
    """Such as a name that is in use or unknown, or an end that has passed."""


class BadLinksError(RefusedError):
    """A layout of global links needs too many ports, or does not join the job's groups."""


class BusyPortsError(RefusedError):
    """Another job has the global ports of one of the groups."""


class OfflineNodesError(RefusedError):
    """The nodes are down, drained or asleep."""


class DependencyError(RefusedError):
    """A job that it depends on has not ended."""


class HardwareError(RefusedError):
    """The nodes lack something that the job uses."""


class FormulaError(RefusedError):
    """A formula of the job gives no usable number at that size."""


# By what is short.
BUSY: dict[str, type[BusyNodesError]] = {
    "nodes": BusyNodesError,
    "cores": BusyCoresError,
    "gpus": BusyGpusError,
    "memory": BusyMemoryError,
    "unreserved resources": ReservedError,
}
_BY_REASON: dict[str, type[BatchloopError]] = {
    "unknown_job": UnknownJobError,
    "job_state": JobStateError,
    "job_type": JobTypeError,
    "size": SizeError,
    "bad_nodes": BadNodesError,
    "busy_nodes": BusyNodesError,
    "busy_cores": BusyCoresError,
    "busy_gpus": BusyGpusError,
    "busy_memory": BusyMemoryError,
    "reserved": ReservedError,
    "bad_shares": BadSharesError,
    "bad_reservation": BadReservationError,
    "bad_links": BadLinksError,
    "busy_ports": BusyPortsError,
    "offline_nodes": OfflineNodesError,
    "dependency": DependencyError,
    "hardware": HardwareError,
    "formula": FormulaError,
}
_BY_CODE: dict[int, type[BatchloopError]] = {
    grpc.StatusCode.INVALID_ARGUMENT.value[0]: BadInputError,
    grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]: LimitError,
    grpc.StatusCode.UNAVAILABLE.value[0]: UnavailableError,
    grpc.StatusCode.CANCELLED.value[0]: UnavailableError,
    grpc.StatusCode.NOT_FOUND.value[0]: LostError,
    grpc.StatusCode.DATA_LOSS.value[0]: LostError,
}


def error_of_step(code: int, reason: str, message: str) -> BatchloopError:
    kind = _BY_REASON.get(reason) or _BY_CODE.get(code, BatchloopError)
    return (RefusedError if kind is BadInputError else kind)(message)


def error_of_call(code: int, message: str | None) -> BatchloopError:
    if code == grpc.StatusCode.UNIMPLEMENTED.value[0]:
        return BatchloopError("the server is of a release that cannot do this; upgrade it")
    return _BY_CODE.get(code, BatchloopError)(message)
