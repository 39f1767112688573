"""Finds the files that a scenario needs, to upload them."""

import contextlib
import gzip
import io
import json
import os
import re
import warnings
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import unescape

from batchloop.errors import BadInputError
from batchloop.scenario import FILE_KEYS

_JSON_NAME = re.compile(
    rb'"(jobs_file|platform_file|application_model)"\s*:\s*("(?:[^"\\]|\\.)*")', re.I
)
_XML_NAME = re.compile(rb"""[\s_]file\s*=\s*(["'])(.*?)\1""")
_MOST_BYTES = 2_000_000_000  # no server takes more
# The options that stand in for a key of a configuration.
_REPLACED_BY = {b"jobs_file": ("workload", "generate"), b"platform_file": ("platform", "nodes")}


class _File(NamedTuple):
    path: str  # as it is written
    place: Path  # where it was found


def gather_files(scenario: Mapping[str, Any]) -> dict[str, bytes]:
    """The scenario's files, and those that they name. The server tells of any that is missing.

    Each is under the path that refers to it. Where one path means different files, those that
    another file names are under "PATH (named in REFERRER)".
    """
    if scenario.get("files") is not None:
        return dict(scenario["files"])
    own = {key: os.fspath(scenario[key]) for key in FILE_KEYS if scenario.get(key)}
    files = {path: _read(path, Path(path)) for path in own.values()}
    replaced = {key for key, options in _REPLACED_BY.items() if any(map(scenario.get, options))}
    followed: set[tuple[str, str]] = set()

    def add_files_named_in(file: _File, content: bytes, referrer: _File) -> None:
        text = _unzipped(file.path, content)
        is_xml = b"<platform" in text[:10_000]
        # The job list of a configuration names its applications as the configuration would.
        referrer = file if is_xml else referrer
        for path in _xml_names(text) if is_xml else _json_names(text, replaced):
            if (referrer.path, path) in followed:
                continue
            followed.add((referrer.path, path))
            if place := _find(path, referrer):
                found = _read(path, place)
                if files.setdefault(path, found) != found:
                    files[f"{path} (named in {referrer.path})"] = found
                add_files_named_in(_File(path, place), found, referrer)

    for path in own.values():
        file = _File(path, Path(path))
        add_files_named_in(file, files[path], file)
    return files


def _find(path: str, referrer: _File) -> Path | None:
    """By the rule of the command. The working folder comes last, so it hides no project's file."""
    is_there_as_given = _is_file(Path(path))
    if is_there_as_given and Path(path).is_absolute():
        return Path(path)
    folder = _without_dots(referrer.place.absolute()).parent
    places = (_without_dots(above / path.lstrip("/")) for above in (folder, *folder.parents))
    found = next(filter(_is_file, places), None)
    if not is_there_as_given:
        return found
    if found is None:
        taken = f"from the working folder, as it is not under {folder} or a folder above it"
    elif not _have_same_content(found, Path(path)):
        taken = f"to be {found}, and not the file in the working folder"
    else:
        return found
    warnings.warn(f'{referrer.path}: "{path}" is taken {taken}', stacklevel=2)
    return found or Path(path)


def _without_dots(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _is_file(path: Path) -> bool:
    """Also for a name that is too long, on which Path.is_file raises."""
    return os.path.isfile(path)  # noqa: PTH113


def _have_same_content(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other) or one.read_bytes() == other.read_bytes()
    except OSError:
        return False


def _read(path: str, place: Path) -> bytes:
    try:
        return place.read_bytes()
    except OSError as error:
        raise BadInputError(f"{path}: cannot read it: {error}") from None


def _unzipped(path: str, content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            return file.read(_MOST_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInputError(f"{path}: cannot read it: {error}") from None


def _xml_names(text: bytes) -> Iterator[str]:
    for _, name in _XML_NAME.findall(text):
        yield unescape(name.decode(errors="replace"))


def _json_names(text: bytes, replaced_keys: set[bytes]) -> Iterator[str]:
    for key, quoted in dict.fromkeys(_JSON_NAME.findall(text)):
        if key.lower() not in replaced_keys:
            with contextlib.suppress(ValueError):
                yield json.loads(quoted)
