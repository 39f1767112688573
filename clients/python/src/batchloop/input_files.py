"""Finds the files that a scenario needs, to upload them."""

import contextlib
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape

from batchloop.errors import BadInputError
from batchloop.scenario import FILE_KEYS

_JSON_NAME = re.compile(
    rb'"(?:jobs_file|platform_file|application_model)"\s*:\s*("(?:[^"\\]|\\.)*")', re.I
)
_XML_NAME = re.compile(rb"""[\s_]file\s*=\s*(["'])(.*?)\1""")
_MOST_BYTES = 2_000_000_000  # no server takes more


def gather_files(scenario: Mapping[str, Any]) -> dict[str, bytes]:
    """The scenario's files, and those that they name. The server tells of any that is missing."""
    if scenario.get("files") is not None:
        return dict(scenario["files"])
    files: dict[str, bytes] = {}

    def add(name: str, path: Path, folder: Path) -> None:
        try:
            files[name] = path.read_bytes()
            text = _unzipped(files[name])
        except (OSError, EOFError, zlib.error) as error:
            raise BadInputError(f"{name}: cannot read it: {error}") from None
        is_xml = b"<platform" in text[:10_000]
        base = path.absolute().parent if is_xml else folder
        for other in dict.fromkeys(_names_in(text, is_xml)):
            places = [Path(other), *(f / other.lstrip("/") for f in (base, *base.parents))]
            found = next((place for place in places if os.path.isfile(place)), None)  # noqa: PTH113
            if found and other not in files:
                add(other, found, base)

    for key in FILE_KEYS:
        if scenario.get(key):
            path = Path(scenario[key])
            add(os.fspath(scenario[key]), path, path.absolute().parent)
    return files


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
        return file.read(_MOST_BYTES)


def _names_in(text: bytes, is_xml: bool) -> Iterator[str]:
    if is_xml:
        for _, name in _XML_NAME.findall(text):
            yield unescape(name.decode(errors="replace"))
        return
    for quoted in dict.fromkeys(_JSON_NAME.findall(text)):
        with contextlib.suppress(ValueError):
            yield json.loads(quoted)
