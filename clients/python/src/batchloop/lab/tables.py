"""Reads a table of measurements as people save it."""

import csv
import gzip
import itertools
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pandas as pd

from batchloop.cells import GUARD, unguarded
from batchloop.errors import BadInputError

_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_TITLE_LINES = 100
_MOST_LINE_LENGTH = 100_000
# A mark that could stand between groups of three digits.
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "whole", "text"] = "number"
    required: bool = True
    other_names: Sequence[str] = ()
    gaps: bool = False  # cells may be empty, although it is required


def read_table(
    path: Path, columns: Sequence[Column], *, may_be_empty: bool = False, keep_others: bool = False
) -> pd.DataFrame:
    """Those of `columns` that the file has, by line number; with `keep_others`, the rest too.

    Text comes without the quote that keeps a spreadsheet from running it.
    """
    try:
        titles, separator, names, header = _find_header(path, columns)
        others = {
            name: unguarded(cell)
            for name, cell in zip(names, header, strict=True)
            if keep_others and name.startswith(" ") and cell
        }
        columns = [*(Column(name, "text") for name in others), *columns]
        found = [column for column in columns if column.name in names]
        numeric = [column for column in found if column.kind != "text"]
        texts = {column.name: str for column in found if column.kind == "text"}
        table = _read_rows(path, titles, separator, names, texts)
        if table.empty:
            table = table.astype({column.name: float for column in numeric})
        elif separator == ";" or any(table[c.name].dtype.kind not in "iuf" for c in numeric):
            table = _read_rows(path, titles, separator, names, str)
            _convert(table, numeric, separator)
        for column in numeric:
            _check(table[column.name], column)
        for name in texts:
            table[name] = table[name].str.replace(GUARD, "", regex=True)
    except (ValueError, csv.Error, EOFError, zlib.error, gzip.BadGzipFile, BadInputError) as error:
        raise BadInputError(f"{path}: {str(error).strip()}") from None
    if table.empty and not may_be_empty:
        raise BadInputError(f"{path}: expected rows below the header")
    return table[[column.name for column in found]].rename(columns=others)


def expect(path: Path, values: "pd.Series[Any]", holds: Any, what: str) -> None:
    if not holds.all():
        raise BadInputError(f"{path}: {_fault(values, holds, what)}")


def _fault(values: "pd.Series[Any]", holds: Any, what: str) -> str:
    line = values.index[~np.asarray(holds)][0]
    found = "nothing" if pd.isna(values[line]) else f'"{values[line]}"'
    return f"line {line}, {values.name}: expected {what}, found {found}"


def _open(path: Path) -> IO[str]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    if zipped:
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace", newline="")
    return path.open(encoding="utf-8-sig", errors="replace", newline="")


def _plain(name: str) -> str:
    """Without letter case, punctuation, or a unit of seconds."""
    return re.sub(r"[(\[]\s*s(ec(onds)?)?\s*[)\]]|[\W_]", "", name.lower())


def _find_header(path: Path, columns: Sequence[Column]) -> tuple[int, str, list[str], list[str]]:
    """The lines above it, its separator, our names for its cells, and those cells."""
    known = {_plain(other): column.name for column in columns for other in column.other_names}
    required = [column.name for column in columns if column.required]
    nearest = required
    with _open(path) as file:
        lines = iter(lambda: file.readline(_MOST_LINE_LENGTH), "")
        for number, line in enumerate(itertools.islice(lines, _MOST_TITLE_LINES)):
            for separator in _SEPARATORS:
                text = line.strip() if separator == " " else line
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                plain = [_plain(cell) for cell in cells]
                # A column's own name goes before its others.
                exact = {_plain(column.name): column.name for column in columns}
                taken = {exact[name] for name in plain if name in exact}
                others = {other: name for other, name in known.items() if name not in taken}
                names = [(others | exact).get(name, f" {at}") for at, name in enumerate(plain)]
                missing = [name for name in required if name not in names]
                if not missing:
                    if twice := [name for name in names if names.count(name) > 1]:
                        raise BadInputError(f"line {number + 1}: two columns give {twice[0]}")
                    return number, separator, names, cells
                nearest = min(nearest, missing, key=len)
    lack = f"; there is no {', '.join(nearest)}" if nearest != required else ", in UTF-8"
    raise BadInputError(f"expected a header with the columns {', '.join(required)}{lack}")


def _read_rows(
    path: Path, titles: int, separator: str, names: list[str], types: Any
) -> pd.DataFrame:
    with _open(path) as file:
        for _ in range(titles + 1):
            file.readline()
        table = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=[*names, ""],
            dtype=types,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    too_long = table[""].notna().to_numpy() | (not isinstance(table.index, pd.RangeIndex))
    table.index = pd.RangeIndex(titles + 2, titles + 2 + len(table))
    if too_long.any():
        raise BadInputError(
            f"line {table.index[too_long][0]}: expected {len(names)} cells, as in the header"
        )
    return table.dropna(how="all")


def _convert(table: pd.DataFrame, columns: Sequence[Column], separator: str) -> None:
    cells = {column.name: table[column.name].str.strip().replace("", None) for column in columns}
    comma = _has_decimal_comma(
        [cells[c.name].dropna() for c in columns if c.kind == "number"], separator
    )
    marks = r"\s'’" + ("." if comma else ",")
    for name, written in cells.items():
        text = written.str.removesuffix("%").str.rstrip()
        grouped = text.str.fullmatch(_GROUPED.format(marks) + r"(?:[.,]\d*)?", na=False)
        text = text.mask(grouped, text.str.replace(f"[{marks}]", "", regex=True))
        if comma:
            text = text.mask(text.str.contains(".", regex=False, na=False)).str.replace(",", ".")
        numbers = pd.to_numeric(text, errors="coerce")
        if not (holds := numbers.notna() | written.isna()).all():
            mark = "comma" if comma else "point"
            raise BadInputError(_fault(written, holds, f"a number with a decimal {mark}"))
        table[name] = numbers.mask(written.str.endswith("%", na=False), numbers / 100)


def _has_decimal_comma(columns: Sequence["pd.Series[str]"], separator: str) -> bool:
    for cells in columns:
        last_marks = cells.str.extract(r"([.,])[^.,]*$")[0]
        for mark in ",.":
            if ((last_marks == mark) & ~cells.str.fullmatch(_GROUPED.format(mark))).any():
                return mark == ","
    for cells in columns:
        if (doubtful := cells.str.contains(",")).any():
            if separator == ";":
                return True
            raise BadInputError(
                _fault(cells, ~doubtful, "a decimal point, as a comma could also part thousands")
            )
    for cells in columns if separator == ";" else ():
        if (doubtful := cells.str.contains(".", regex=False)).any():
            what = "decimal commas or no separators, as this point could also part thousands"
            raise BadInputError(_fault(cells, ~doubtful, what))
    return False


def _check(values: "pd.Series[Any]", column: Column) -> None:
    holds = np.isfinite(values)
    if column.kind == "whole":
        holds &= (values % 1 == 0) & (values.abs() < 2**53)
    if column.gaps or not column.required:
        holds |= values.isna()
    if not holds.all():
        raise BadInputError(
            _fault(values, holds, "a whole number" if column.kind == "whole" else "a number")
        )
