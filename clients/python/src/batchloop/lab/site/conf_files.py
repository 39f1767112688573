"""Slurm's configuration files, as lines that can be changed one by one.

It reads them as simcore/formats/platforms/slurm_conf.cc does. A line that is not changed keeps its
text, and every line keeps its number, so that messages and differences point into the user's file.
"""

import functools
import gzip
import io
import posixpath
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from batchloop.errors import BadInputError, LimitError

# The contents of files, by the names that gather_files gives them.
Files = Mapping[str, bytes]

_MOST_BYTES = 1 << 26
_MOST_INCLUDES = 1000
_MOST_LEVELS = 64
_RECORDS = ("nodename", "partitionname", "nodeset", "downnodes", "frontendname")
_COMMENT = re.compile(r"(?<!\\)#")
_INCLUDE = re.compile(r"[ \t]*include[ \t]+(.*)", re.IGNORECASE)
_ENTRY = re.compile(r'[ \t]*([^ \t=]+)[ \t]*=[ \t]*(?:"([^"]*)"|([^ \t]*))')
_TELLING_LINE = re.compile(
    r"^[ \t]*(?:include[ \t]|(?:(?:node|partition|cluster)name|slurmctldhost|controlmachine)\s*=)",
    re.IGNORECASE | re.MULTILINE,
)
# Slurm 23.11 does not start with a key that begins so.
_RETIRED_KEY = re.compile(
    "accountingstorageloc|accountingstorejobcomment|cachegroups|checkpointtype|defaultstorage|"
    "fastschedule|jobcheckpointdir|memlimitenforce|msgaggregationparams|sallocdefaultcommand|"
    "schedulerport|schedulerrootfilter"
)


def text_of(name: str, content: bytes) -> str:
    """Unzipped, with plain blanks and ends of lines. bytes_of undoes the decoding."""
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise BadInputError(f"{name}: expected whole gzip data: {error}") from None
        if len(content) > _MOST_BYTES:
            raise LimitError(f"{name}: unzipped, it is past the limit of {_MOST_BYTES:,} bytes")
    text = content.decode("utf-8-sig", errors="surrogateescape")
    return text.replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")


def bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def is_slurm_conf(text: str) -> bool:
    return not text.lstrip().startswith(("<", "{")) and bool(_TELLING_LINE.search(text))


@dataclass
class Line:
    """A line, together with those that continue it."""

    file: str
    number: int
    written: list[str]
    code: str  # joined, and without comments
    comment: str = ""
    included: str | None = None  # the file that it includes

    @functools.cached_property
    def entries(self) -> dict[str, str]:
        """By keys in small letters. Of two with one key, the later counts."""
        return {match[1].lower(): match[2] or match[3] or "" for match in self._matches()}

    @property
    def kind(self) -> str:
        """Its first key, in small letters."""
        return next(iter(self.entries), "")

    def set(self, key: str, value: str) -> None:
        if self.entries.get(key.lower()) == value:
            return
        word = value if value and not re.search(r"[ \t]", value) else f'"{value}"'
        if found := self._matches(key):
            last = found[-1]
            self.rewrite(f"{self.code[: last.end(1)]}={word}{self.code[last.end() :]}")
        else:
            self.rewrite(f"{self.code} {key}={word}".lstrip())

    def remove(self, key: str) -> None:
        for match in reversed(self._matches(key)):
            self.rewrite((self.code[: match.start()] + self.code[match.end() :]).lstrip())

    def rewrite(self, code: str) -> None:
        self.code = code
        vars(self).pop("entries", None)
        self.written = [f"{code} {self.comment}".strip(), *[""] * (len(self.written) - 1)]

    def _matches(self, key: str | None = None) -> list[re.Match[str]]:
        matches, place = [], 0
        while self.included is None and place < len(self.code):
            if not (match := _ENTRY.match(self.code, place)):
                rest = self.code[place:].strip()
                raise BadInputError(
                    f"{self.file}:{self.number}: expected KEY=VALUE, found {rest!r:.60}"
                )
            matches.append(match)
            place = match.end()
        return [match for match in matches if key is None or match[1].lower() == key.lower()]


def _lines_of(name: str, text: str) -> Iterator[Line]:
    line = Line(name, 1, [], "")
    # The last line is empty, so that none which is added later continues another.
    for number, written in enumerate((text.removesuffix("\n") + "\n").split("\n"), 1):
        code, *comment = _COMMENT.split(written, maxsplit=1)
        line.written.append(written)
        line.code += code.rstrip(" \t")
        line.comment = " ".join([line.comment, *(f"#{part}" for part in comment)]).strip()
        if line.code.endswith("\\"):
            line.code = line.code[:-1]
        else:
            line.code = line.code.rstrip(" \t")
            yield line
            line = Line(name, number + 1, [], "")


class Conf:
    """One of Slurm's files, with those that it includes."""

    def __init__(self, files: Files, name: str) -> None:
        self.name = name
        self.lines: list[Line] = []  # in the order in which Slurm reads them
        self._files = files
        self._lines_by_file: dict[str, list[Line]] = {}
        self._cluster = ""
        self._includes = 0
        self._read(name, 0)
        self._texts_as_read = self._texts()

    def beside(self, name: str) -> "Conf | None":
        found = self._find(name, self.name)
        return Conf(self._files, found) if found else None

    def records(self, kind: str) -> list[tuple[Line, dict[str, str]]]:
        """The nodes or the partitions, each with what the DEFAULT lines above it add."""
        defaults: dict[str, str] = {}
        records = []
        for line in self.lines:
            if line.kind != kind:
                continue
            if line.entries[kind].upper() == "DEFAULT":
                defaults |= line.entries
            else:
                records.append((line, defaults | line.entries))
        return records

    def settings(self) -> dict[str, str]:
        """Those of the whole cluster, by keys in small letters."""
        return {key: value for line in self._setting_lines() for key, value in line.entries.items()}

    def set(self, key: str, value: str) -> None:
        """Where the key stands last, which is where it counts. An empty value removes the key."""
        lines = [line for line in self._setting_lines() if key.lower() in line.entries]
        if value:
            (lines[-1] if lines else self.append("")).set(key, value)
        for line in () if value else lines:
            line.remove(key)

    def append(self, code: str) -> Line:
        own = self._lines_by_file[self.name]
        line = Line(self.name, own[-1].number + len(own[-1].written), [code], code)
        own.append(line)
        self.lines.append(line)
        return line

    def is_for_old_slurm(self) -> bool:
        """Before 23.11, Slurm's defaults were select/linear and priority/basic."""
        settings = self.settings()
        has_cons_res = "cons_res" in settings.get("selecttype", "").lower()
        return has_cons_res or any(map(_RETIRED_KEY.match, settings))

    def shares_nodes(self) -> bool:
        selection = self.settings().get("selecttype")
        return "cons_" in selection.lower() if selection else not self.is_for_old_slurm()

    def changed_files(self) -> dict[str, bytes]:
        texts = self._texts().items()
        return {name: bytes_of(text) for name, text in texts if text != self._texts_as_read[name]}

    def in_one_folder(self, own_name: str) -> dict[str, bytes]:
        """Its files, under names that lead nowhere else. It must not be changed after this."""
        names = {self.name: own_name}
        for name in self._lines_by_file:
            plain = re.sub(r"[^\w.-]", "_", PurePosixPath(name.partition(" (named in ")[0]).name)
            names.setdefault(name, f"{own_name}.{len(names)}.{plain[-100:]}")
        for line in self.lines:
            if line.included:
                line.rewrite(f"Include {names[line.included]}")
        return {names[name]: bytes_of(text) for name, text in self._texts().items()}

    def _texts(self) -> dict[str, str]:
        return {
            name: "\n".join(text for line in lines for text in line.written).removesuffix("\n")
            + "\n"
            for name, lines in self._lines_by_file.items()
        }

    def _setting_lines(self) -> list[Line]:
        return [line for line in self.lines if line.code and line.kind not in _RECORDS]

    def _read(self, name: str, level: int) -> None:
        if name not in self._lines_by_file:
            self._lines_by_file[name] = [*_lines_of(name, text_of(name, self._files[name]))]
        for line in self._lines_by_file[name]:
            self.lines.append(line)
            if not (include := _INCLUDE.fullmatch(line.code)):
                self._cluster = line.entries.get("clustername", self._cluster).lower()
                continue
            path = include[1].replace("%c", self._cluster)
            # A copy of a cluster's configuration has /etc/slurm/nodes.conf beside it.
            copy = posixpath.basename(path) if path.startswith("/") else path
            line.included = self._find(path, name) or self._find(copy, name)
            self._includes += 1
            if line.included is None:
                raise BadInputError(f"{name}:{line.number}: expected a file {path!r}")
            if self._includes > _MOST_INCLUDES or level >= _MOST_LEVELS:
                raise LimitError(
                    f"{name}:{line.number}: it includes itself, or Include is past the limit of "
                    f"{_MOST_INCLUDES} files or {_MOST_LEVELS} levels"
                )
            self._read(line.included, level + 1)

    def _find(self, path: str, referrer: str) -> str | None:
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(referrer), path))
        names = (f"{path} (named in {referrer})", path, beside)
        return next((name for name in names if name in self._files), None)
