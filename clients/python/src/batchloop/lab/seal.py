"""A checksum inside a file, by which a file that stands alone is known as ours and unchanged.

It covers the file's name too, so a copy that a user keeps under another name is theirs.
"""

import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_SEAL = re.compile(rb"(batchloop [a-z]+ crc32=)[0-9a-f]{8}")
_PNG_SEAL = re.compile(rb"(tEXtSoftware\0batchloop [a-z]+ crc32=)[0-9a-f]{8}.{4}", re.DOTALL)


def blank_seal(kind: str) -> str:
    """The text to put into a file for `sealed`. `kind` is one word, such as "report"."""
    return f"batchloop {kind} crc32=00000000"


def sealed(path: Path, content: bytes) -> bytes:
    """`content` with its first seal filled in."""
    blank = _with_checksum(content, 0)
    return _with_checksum(blank, zlib.crc32(blank, zlib.crc32(bytes(Path(path.name)))))


def sealed_json(path: Path, kind: str, document: Mapping[str, Any]) -> bytes:
    text = json.dumps({"written_by": blank_seal(kind), **document}, indent=2)
    return sealed(path, f"{text}\n".encode())


def is_sealed(path: Path, kind: str) -> bool:
    """Whether we wrote it as a file of that kind, and it has not changed since."""
    try:
        content = path.read_bytes() if path.is_file() else b""
    except PermissionError:
        return False
    seal = _SEAL.search(content)
    return bool(seal and seal[0].split()[1] == kind.encode() and sealed(path, content) == content)


def _with_checksum(content: bytes, checksum: int) -> bytes:
    digits = b"%08x" % checksum
    if not content.startswith(b"\x89PNG"):
        return _SEAL.sub(lambda seal: seal[1] + digits, content, count=1)

    def chunk(seal: re.Match[bytes]) -> bytes:
        """Each chunk of a PNG ends in a checksum of its own."""
        return seal[1] + digits + zlib.crc32(seal[1] + digits).to_bytes(4)

    return _PNG_SEAL.sub(chunk, content, count=1)
