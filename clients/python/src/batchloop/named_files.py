"""Asks a server's readers which files an input names, and checks the answer."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from typing import Any

from batchloop.errors import BatchloopError
from batchloop.host import Host
from batchloop.hosts import host_for
from batchloop.slurm_files import included_paths, names_beside
from batchloop.v1 import simulator_pb2 as wire

_CHUNK_BYTES = 1 << 20
_HEAD_BYTES = 1 << 12
_MAX_BYTES = 2_000_000_000  # no server takes more
_MARKUP_STARTS = ("{", "[", "/", "<", "")
# Our JSON may have comments, and Python's may not. A string is matched so that it is left alone.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ACTION_OF_A_RANK = re.compile(r"\d+[ \t]+\w+\s")
# In an application. An escape could spell either key.
_KEY_OF_A_FILE = re.compile(r"trace|speed_table|\\u", re.IGNORECASE)
_REPLAY_TYPE = re.compile("smpi|trace", re.IGNORECASE)
# HTML would expand more than XML does, such as the "&copy" in "a&copy.txt".
_NO_XML_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


def list_named_files(
    path: str, content: bytes, kind: wire.InputKind, server: Host | None
) -> Sequence[wire.NamedFile]:
    """The files that the input at `path` names, each once. An unreadable input names none."""
    if not _may_name_files(content, kind):
        return []
    connection = host_for(server)
    parts = _in_parts(content, kind)
    named = connection.upload("ListNamedFiles", parts, wire.ListNamedFilesResponse).files
    if named and not connection.is_own:
        text = _text_of(content, _MAX_BYTES)
        indexes: set[str] = set()
        if kind == wire.INPUT_KIND_MPI_TRACE:
            allowed = {line.strip() for line in text.split("\n")}
        elif text[:1] in _MARKUP_STARTS or kind != wire.INPUT_KIND_PLATFORM:
            allowed, indexes = _possible_paths(text)
        else:
            allowed = included_paths(text)
            allowed |= names_beside(allowed)
        for file in named:
            # Each line of an index is a path, so the server may call no other file one.
            if file.path not in (indexes if file.kind == wire.INPUT_KIND_MPI_TRACE else allowed):
                raise BatchloopError(
                    f"the server at {connection.address} asks for the file {file.path!r}, which "
                    f"{path} does not name"
                )
    return named


def included_in(content: bytes) -> set[str]:
    """The paths that a slurm.conf, plain or gzipped, includes."""
    return included_paths(_text_of(content, _MAX_BYTES))


def without_comments(json_text: str) -> str:
    return _STRING_OR_COMMENT.sub(r"\1", json_text)


def _may_name_files(content: bytes, kind: wire.InputKind) -> bool:
    """This saves sending a huge log or trace twice, and a call for each of many applications."""
    if kind == wire.INPUT_KIND_APPLICATION:
        return bool(_KEY_OF_A_FILE.search(_text_of(content, _MAX_BYTES)))
    head = _text_of(content, _HEAD_BYTES)
    if kind == wire.INPUT_KIND_MPI_TRACE:
        return not _ACTION_OF_A_RANK.match(head)
    return head[:1] in _MARKUP_STARTS or kind == wire.INPUT_KIND_PLATFORM


def _in_parts(content: bytes, kind: wire.InputKind) -> Iterator[wire.ListNamedFilesRequest]:
    for start in range(0, max(1, len(content)), _CHUNK_BYTES):
        yield wire.ListNamedFilesRequest(kind=kind, data=content[start : start + _CHUNK_BYTES])


def _text_of(content: bytes, max_bytes: int) -> str:
    """Unzipped, and without a byte-order mark or leading blanks. Empty if the gzip is damaged."""
    if content.startswith(b"\x1f\x8b"):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
                content = file.read(max_bytes)
        except (OSError, EOFError, zlib.error):
            return ""
    return content[:max_bytes].decode("utf-8-sig", errors="replace").lstrip()


def _possible_paths(text: str) -> tuple[set[str], set[str]]:
    """The values of all keys and attributes that may name a file, and those that may name a trace.

    The first are called `file`, `*_file`, `*_model` or `speed_table`. The second are called
    `trace`, or stand in an object whose `type` is that of a Batsim profile with a trace.

    This keeps a server that somebody else runs from getting any other file of ours. It knows no
    format, and so allows more than the readers use.
    """
    paths: set[str] = set()
    indexes: set[str] = set()

    def note(members: Sequence[tuple[str, Any]]) -> None:
        texts = [(key.lower(), value) for key, value in members if isinstance(value, str)]
        replays = any(key == "type" and _REPLAY_TYPE.search(value) for key, value in texts)
        for key, value in texts:
            if f"_{key}".endswith(("_file", "_model", "_speed_table")):
                paths.add(value)
            if key == "trace" or (replays and key in ("filename", "trace_file")):
                indexes.add(value)

    class Tags(HTMLParser):  # Python's XML parsers refuse some platforms that our reader takes.
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            note(attrs)

    if text.startswith("<"):
        Tags().feed(_NO_XML_ENTITY.sub("&amp;", text))
        return paths, indexes
    try:
        json.loads(without_comments(text), object_pairs_hook=note)
    except (ValueError, RecursionError):
        return set(), set()
    return paths, indexes
