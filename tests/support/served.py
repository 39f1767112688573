"""Calls to a server by the protocol's own messages, and the command as a user runs it."""

import subprocess

from conftest import BATCHLOOP

import batchloop
from batchloop.v1 import simulator_pb2 as wire


def command(*words, **options):
    return subprocess.run([BATCHLOOP, *map(str, words)], text=True, capture_output=True, **options)


def call(connection, method, **fields):
    name = method if hasattr(wire, f"{method}Request") else f"{method}Simulation"
    return connection.call(
        name, getattr(wire, f"{name}Request")(**fields), getattr(wire, f"{name}Response")
    )


def listings(connection):
    told = call(connection, "ListSimulations").simulations
    return {listing.simulation_id: listing for listing in told}


def stored_files(connection, simulation_id):
    request = wire.GetResultsRequest(simulation_id=simulation_id)
    files = {}
    for part in connection.download("GetResults", request, wire.GetResultsResponse)[:-1]:
        files[part.file.name] = files.get(part.file.name, b"") + part.file.data
    return files


def connect(server, **options):
    return batchloop.Connection(server.address, retry_seconds=0, **options)


def first_fit(cluster):
    for job in cluster.queue:
        if cluster.fits(job):
            cluster.start(job)
