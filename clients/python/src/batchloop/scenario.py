"""What to simulate."""

import datetime
import math
import os
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal, TypedDict

from batchloop.errors import BadInputError
from batchloop.quantities import parse_duration, parse_factor, parse_share
from batchloop.v1 import scenario_pb2 as wire

FileName = str | os.PathLike[str]
# Seconds, or text as the command takes it, such as "2 days".
Time = float | str | datetime.timedelta
# From 0 to 1, or such as "25%".
Share = float | str


class Scenario(TypedDict, total=False):
    """The flags of `batchloop run`, as keywords."""

    config: FileName
    workload: FileName
    platform: FileName
    nodes: int
    cores: int
    gpus: int
    allocate: Literal["nodes", "cores"]
    # By class of links, or one share for all links between nodes.
    throttle: Share | Mapping[str, Share]
    engine: Literal["fast", "simgrid"]
    seed: int
    first_job: int
    num_jobs: int
    kill_at_request: bool
    round_arguments: bool
    allow_oversubscription: bool
    runtime_arguments: Sequence[str]
    columns: str
    generate: Literal["lublin", "deep-learning"]
    jobs: int
    # Since the first submission, or a date on the log's calendar.
    from_seconds: Time | datetime.date
    to_seconds: Time | datetime.date
    load: float | str
    moldable: Share
    malleable: Share
    evolving: Share
    communication: Share
    traffic: Literal["all_to_all", "ring"]
    estimates: Literal["given", "exact"]
    outages: FileName
    mtbf: Time
    mttr: Time
    max_requeues: int
    checkpoint_every: Time
    sample_every: Time
    # By name. If given, nothing is read from disk.
    files: Mapping[str, bytes]


FILE_KEYS = ("config", "workload", "platform", "outages")
# Each keyword is the field of the same name, in the scenario or in one of these parts.
_PART_OF = {
    field.name: part
    for part in ("window", "machine", "failures", "shaping")
    for field in getattr(wire.Scenario(), part).DESCRIPTOR.fields
}
_WORDS: dict[str, dict[str, int]] = {
    "allocate": {"nodes": wire.ALLOCATE_NODES, "cores": wire.ALLOCATE_CORES},
    "engine": {"fast": wire.ENGINE_FAST, "simgrid": wire.ENGINE_SIMGRID},
    "estimates": {"given": wire.ESTIMATES_GIVEN, "exact": wire.ESTIMATES_EXACT},
    "traffic": {"all_to_all": wire.TRAFFIC_ALL_TO_ALL, "ring": wire.TRAFFIC_RING},
    "generate": {"lublin": wire.GENERATOR_LUBLIN, "deep-learning": wire.GENERATOR_DEEP_LEARNING},
}
_DATE_KEYS = {"from_seconds": "from_date", "to_seconds": "to_date"}
_PARSERS = {
    **dict.fromkeys(
        (*_DATE_KEYS, "mtbf", "mttr", "checkpoint_every", "sample_every"), parse_duration
    ),
    **dict.fromkeys(
        ("moldable", "malleable", "evolving", "communication", "throttle"), parse_share
    ),
    "load": parse_factor,
}
# From 16 years on, a count of seconds may be a Unix time. The server tells, as for a date.
_LEAST_UNIX_TIME = 5e8
# Three parts, of which the month may be a word. The server reads it, since it has the calendar.
_DATE = re.compile(r"\s*[^\W_]+[-./ ]+[^\W_]+[-./, ]+\d\d")
LINK_CLASSES = {name: f"{name}_links" for name in ("host", "switch", "global", "file_system")}


def choose(key: str, word: object, words: Mapping[str, Any]) -> Any:
    if str(word).lower() not in words:
        raise BadInputError(f"{key}: expected one of {', '.join(words)}, found {word!r}")
    return words[str(word).lower()]


def plain_value(key: str, value: Any) -> Any:
    """Times and shares become numbers, and dates text. Any other value stays as it is."""
    if key not in _PARSERS:
        return value
    if isinstance(value, Mapping):
        return {name: plain_value(key, share) for name, share in value.items()}
    if (kind := getattr(getattr(value, "dtype", None), "kind", "")) in ("M", "m"):
        value = value.astype(f"{kind}8[us]").item()  # NumPy's times would pass for plain numbers.
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.date | datetime.time):
        value = value.isoformat()
    try:
        return _PARSERS[key](value) if isinstance(value, str) else value
    except BadInputError as error:
        if key in _DATE_KEYS and _DATE.match(value):
            return value
        expected = str(error).partition(", found ")[0]
        raise BadInputError(f"{key}: cannot use {value!r}: {expected}") from None


def to_wire(scenario: Mapping[str, Any]) -> wire.Scenario:
    message = wire.Scenario()
    for key, value in scenario.items():
        if key not in Scenario.__annotations__:
            known = ", ".join(Scenario.__annotations__)
            raise BadInputError(f"expected one of the options {known}, found {key!r}")
        if value is None or key == "files":
            continue
        value = plain_value(key, value)
        if key in _DATE_KEYS and (
            isinstance(value, str)
            or (isinstance(value, Real) and _LEAST_UNIX_TIME <= float(value) < math.inf)
        ):
            key, value = _DATE_KEYS[key], str(value)
        if key in _WORDS:
            value = choose(key, value, _WORDS[key])
        if key == "throttle":
            between_nodes = dict.fromkeys(("host", "switch", "global"), value)
            shares = value if isinstance(value, Mapping) else between_nodes
            value = {choose(key, name, LINK_CLASSES): share for name, share in shares.items()}
        part = _PART_OF.get(key)
        try:
            fields = {key: os.fspath(value) if key in FILE_KEYS else value}
            message.MergeFrom(wire.Scenario(**({part: fields} if part else fields)))
        except (TypeError, ValueError) as error:
            raise BadInputError(f"{key}: cannot use {value!r}: {error}") from None
    return message
