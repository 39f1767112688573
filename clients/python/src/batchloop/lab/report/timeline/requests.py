"""Puts what jobs have asked for into words."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from batchloop.lab.report.units import number

_AMOUNTS = {
    "requested_cores": ("core", ""),
    "requested_cores_per_node": ("core", " per node"),
    "requested_gpus": ("GPU", ""),
    "requested_gpus_per_node": ("GPU", " per node"),
}
_MEMORY = {"requested_memory_per_node": "node", "requested_memory_per_core": "core"}
_SIZES = ("requested_number_of_resources", "max_number_of_resources")
_COLUMNS = (*_SIZES, *_AMOUNTS, *_MEMORY, "job_type", "gpu_type", "features", "exclusive")


def requests_of(jobs: pd.DataFrame, unit: str) -> tuple[Any, list[str]]:
    """For each job its place in a list of texts, and that list. `unit` is what a size counts."""
    columns = jobs.reindex(columns=_COLUMNS)
    places = columns.groupby(list(_COLUMNS), dropna=False, sort=False).ngroup()
    distinct = columns[~places.duplicated()].to_dict("records")
    stated = ({str(key): cell for key, cell in row.items() if pd.notna(cell)} for row in distinct)
    return places.to_numpy(), [", ".join(_parts_of(request, unit)) for request in stated]


def _parts_of(request: Mapping[str, Any], unit: str) -> Iterator[str]:
    if request.get("job_type", "rigid") != "rigid":
        yield request["job_type"]
    least, most = (request.get(name, 0) for name in _SIZES)
    if least > 0:
        yield f"{number(least)} to {_count(most, unit)}" if most > least else _count(least, unit)
    for name, (noun, where) in _AMOUNTS.items():
        if request.get(name):
            yield _count(request[name], noun) + where
    if "gpu_type" in request:
        yield f"GPU type {request['gpu_type']}"
    for name, each in _MEMORY.items():
        if amount := request.get(name):
            size, prefix = (2**30, "G") if amount >= 2**30 else (2**20, "M")
            yield f"{number(amount / size)} {prefix}iB per {each}"
    if "features" in request:
        yield f"features {request['features']}"
    if request.get("exclusive"):
        yield "exclusive"


def _count(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"
