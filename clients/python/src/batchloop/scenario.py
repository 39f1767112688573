"""What to simulate."""

import datetime
import math
import os
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

from batchloop.errors import BadInputError
from batchloop.quantities import parse_duration, parse_factor, parse_share, parse_size
from batchloop.v1 import scenario_pb2 as wire
from batchloop.v1.options import FORMS, WORDS, DeclaredOptions
from batchloop.v1.options import FileName as FileName
from batchloop.v1.options import Share as Share
from batchloop.v1.options import Time as Time


class Scenario(DeclaredOptions, total=False):
    """The flags of `batchloop run`, as keywords. `batchloop run --help` says what each does."""

    seed: int
    first_job: int
    num_jobs: int
    # By name. If given, nothing is read from disk.
    files: Mapping[str, bytes]


def _keys_of(form: str) -> list[str]:
    return [key for key in FORMS if FORMS[key] == form]


# Files are gathered in this order, which decides their names where two have the same path.
FILE_KEYS = tuple(dict.fromkeys(["config", "workload", *_keys_of("File"), *_keys_of("Files")]))
# The keywords whose one value is a list.
LIST_KEYS = (*_keys_of("Names"), *_keys_of("Files"))
# Each keyword is the field of the same name, in the scenario or in one of these parts.
_PART_OF = {
    field.name: part
    for part in ("window", "machine", "failures", "shaping")
    for field in getattr(wire.Scenario(), part).DESCRIPTOR.fields
}
_DATE_KEYS = {key: key.removesuffix("_seconds") + "_date" for key in _keys_of("TimeOrDate")}
_PARSERS = {
    **dict.fromkeys(_keys_of("Time") + _keys_of("TimeOrDate"), parse_duration),
    **dict.fromkeys(_keys_of("Share") + _keys_of("LinkShare"), parse_share),
    **dict.fromkeys(_keys_of("Factor"), parse_factor),
    **dict.fromkeys(_keys_of("Size"), parse_size),
}
# From 16 years on, a count of seconds may be a Unix time. The server tells, as for a date.
_LEAST_UNIX_TIME = 5e8
# Three parts, of which the month may be a word. The server reads it, since it has the calendar.
_DATE = re.compile(r"\s*[^\W_]+[-./ ]+[^\W_]+[-./, ]+\d\d")
LINK_CLASSES = {name: f"{name}_links" for name in ("host", "switch", "global", "file_system")}


def file_names(key: str, value: Any) -> list[str]:
    """Of one of the FILE_KEYS. One that takes several files also takes one without a list."""
    several = FORMS[key] == "Files" and not isinstance(value, str | os.PathLike)
    return [os.fspath(name) for name in (value if several else [value])]


def choose(key: str, word: object, words: Mapping[str, Any]) -> Any:
    if str(word).lower() not in words:
        raise BadInputError(f"{key}: expected one of {', '.join(words)}, found {word!r}")
    return words[str(word).lower()]


def plain_value(key: str, value: Any) -> Any:
    """Times, shares and sizes become numbers, and dates text. Any other value stays as it is."""
    if FORMS.get(key) == "Text" and isinstance(value, datetime.date):
        return value.isoformat()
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


def _numbers_of_words(key: str) -> dict[str, int]:
    """The protocol spells each word in capitals: "deep-learning" is GENERATOR_DEEP_LEARNING."""
    message: Any = getattr(wire.Scenario(), _PART_OF[key]) if key in _PART_OF else wire.Scenario()
    enum = message.DESCRIPTOR.fields_by_name[key].enum_type
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {
        word: enum.values_by_name[prefix + word.upper().replace("-", "_")].number
        for word in WORDS[key]
    }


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
        if key in WORDS:
            value = choose(key, value, _numbers_of_words(key))
        if key == "throttle":
            between_nodes = dict.fromkeys(("host", "switch", "global"), value)
            shares = value if isinstance(value, Mapping) else between_nodes
            value = {choose(key, name, LINK_CLASSES): share for name, share in shares.items()}
        part = _PART_OF.get(key)
        try:
            if key in FILE_KEYS:
                value = file_names(key, value) if key in LIST_KEYS else os.fspath(value)
            fields = {key: value}
            message.MergeFrom(wire.Scenario(**({part: fields} if part else fields)))
        except (TypeError, ValueError) as error:
            raise BadInputError(f"{key}: cannot use {value!r}: {error}") from None
    return message
