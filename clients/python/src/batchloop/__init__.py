"""Write a scheduler for batchloop as a function of a `Cluster`, and `run` it."""

from batchloop.cluster import Cluster
from batchloop.connection import Connection
from batchloop.errors import (
    BadInputError,
    BadLinksError,
    BadNodesError,
    BatchloopError,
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
    SizeError,
    StalledError,
    UnavailableError,
    UnknownJobError,
)
from batchloop.jobs import Job, JobList
from batchloop.nodes import NodeSet
from batchloop.results import Results
from batchloop.scenario import Scenario
from batchloop.simulation import Scheduler, Simulation, run

__all__ = [
    "BadInputError",
    "BadLinksError",
    "BadNodesError",
    "BatchloopError",
    "BusyNodesError",
    "BusyPortsError",
    "Cluster",
    "Connection",
    "DependencyError",
    "FormulaError",
    "HardwareError",
    "Job",
    "JobList",
    "JobStateError",
    "JobTypeError",
    "LimitError",
    "LostError",
    "NodeSet",
    "OfflineNodesError",
    "RefusedError",
    "Results",
    "Scenario",
    "Scheduler",
    "Simulation",
    "SizeError",
    "StalledError",
    "UnavailableError",
    "UnknownJobError",
    "run",
]
