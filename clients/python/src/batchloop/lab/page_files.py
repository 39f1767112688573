"""Tells which pages and figures an earlier run wrote."""

import base64
import html
import re
from collections.abc import Iterator
from pathlib import Path

from batchloop.lab.seal import is_sealed
from batchloop.result_folder import begins_with

FIGURE_FORMATS = ("svg", "pdf", "png")
_UNSEALED_START = (
    b"<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
    b'content="width=device-width"><link rel=icon href="data:,"><title>'
)
_PICTURE = re.compile(r'<img alt="([^"]*)" src="data:[^,]*,([\w+/=]*)">', re.ASCII)


def figure_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-figures")


def figure_stem(number: int, title: str) -> str:
    return "-".join([f"{number:02}", *re.findall(r"[a-z0-9]+", title.lower()[-80:])])


def is_unsealed_page(page: Path) -> bool:
    """Whether release 0.1.0 wrote it, whose pages have no seal."""
    return begins_with(page, _UNSEALED_START) and page.read_bytes().endswith(b"\n</html>\n")


def is_our_page(page: Path, kind: str) -> bool:
    return is_sealed(page, kind) or is_unsealed_page(page)


def pictures_in(page: Path) -> dict[str, str]:
    """In base64, by the stems of their files."""
    found = _PICTURE.findall(page.read_text(encoding="utf-8", errors="replace"))
    return {
        figure_stem(number, html.unescape(title)): picture
        for number, (title, picture) in enumerate(found, 1)
    }


def files_of_report(page: Path) -> Iterator[Path]:
    """Those that are still as an earlier report wrote them."""
    if is_our_page(page, "report"):
        yield page
    unsealed = pictures_in(page) if is_unsealed_page(page) else {}
    for kind in FIGURE_FORMATS:
        for path in figure_folder(page).glob(f"[0-9][0-9]*.{kind}"):
            picture = unsealed.get(path.stem)
            if is_sealed(path, "figure") or (picture and _is_export_of(picture, path)):
                yield path


def _is_export_of(picture: str, path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    if path.suffix == ".svg":
        return base64.b64encode(content).decode() == picture
    return b"Matplotlib" in content
