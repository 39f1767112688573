"""Write a scheduler for batchloop as a function of a `Cluster`, and `run` it."""

from batchloop.cluster import Cluster
from batchloop.connection import Connection
from batchloop.errors import (
    BadInputError,
    BadLinksError,
    BadNodesError,
    BadReservationError,
    BadSharesError,
    BatchloopError,
    BusyCoresError,
    BusyGpusError,
    BusyMemoryError,
    BusyNodesError,
    BusyPortsError,
    DependencyError,
    FormulaError,
    HardwareError,
    JobStateError,
    JobTypeError,
    LimitError,
    LostError,
    OfflineNodesError,
    RefusedError,
    ReservedError,
    SizeError,
    StalledError,
    UnavailableError,
    UnknownJobError,
)
from batchloop.jobs import Job, JobList, WaitReason
from batchloop.nodes import NodeSet
from batchloop.reservations import Reservation
from batchloop.results import Results
from batchloop.scenario import Scenario
from batchloop.shares import Eligibility, NodeShare
from batchloop.simulation import Scheduler, Simulation, run
from batchloop.time_series import TimeSeries

__all__ = [
    "BadInputError",
    "BadLinksError",
    "BadNodesError",
    "BadReservationError",
    "BadSharesError",
    "BatchloopError",
    "BusyCoresError",
    "BusyGpusError",
    "BusyMemoryError",
    "BusyNodesError",
    "BusyPortsError",
    "Cluster",
    "Connection",
    "DependencyError",
    "Eligibility",
    "FormulaError",
    "HardwareError",
    "Job",
    "JobList",
    "JobStateError",
    "JobTypeError",
    "LimitError",
    "LostError",
    "NodeSet",
    "NodeShare",
    "OfflineNodesError",
    "RefusedError",
    "Reservation",
    "ReservedError",
    "Results",
    "Scenario",
    "Scheduler",
    "Simulation",
    "SizeError",
    "StalledError",
    "TimeSeries",
    "UnavailableError",
    "UnknownJobError",
    "WaitReason",
    "run",
]
