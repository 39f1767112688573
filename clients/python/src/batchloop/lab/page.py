"""One HTML page that needs no other file. All text that goes in stays text."""

import base64
import html
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430 }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, p { overflow-wrap: anywhere }
td, th { overflow-wrap: break-word; max-width: 24rem }
h2 { margin-top: 2.5rem }
img { max-width: 100% }
.lead { font-size: 1.2rem; border-left: 4px solid #2a6fb0; padding-left: 1rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .7rem; border-bottom: 1px solid #d8dde3; text-align: right }
td:first-child, th:first-child { text-align: left }
"""


def new_figure(height: float = 4, width: float = 10) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def _render(figure: Figure, kind: str) -> bytes:
    """The same figure gives the same bytes, and its text can be edited."""
    picture = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0", "pdf.fonttype": 42}):
        figure.savefig(picture, format=kind, dpi=120, metadata=undated)
    figure.set_layout_engine("none")  # another format can keep this layout
    return picture.getvalue()


class Page:
    def __init__(self, title: str, *, vector: bool = False, export: str | None = None) -> None:
        """`export` is a format in which to keep the figures for `save_figures`."""
        self._format, self._export = "svg" if vector else "png", export
        self._figures: dict[str, bytes] = {}
        self._title = html.escape(title)
        self._parts: list[str] = []

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{html.escape(text)}</h2>")

    def text(self, text: str, *, lead: bool = False) -> None:
        self._parts.append(f"<p{' class=lead' if lead else ''}>{html.escape(text)}</p>")

    def table(self, rows: Iterable[Sequence[object]], header: Sequence[object] = ()) -> None:
        def row(tag: str, cells: Sequence[object]) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{html.escape(str(c))}</{tag}>" for c in cells) + "</tr>"
            )

        lines = [row("th", header)] if header else []
        lines += [row("td", cells) for cells in rows]
        self._parts.append(f"<div class=table><table>{''.join(lines)}</table></div>")

    def figure(self, title: str, caption: str, figure: Figure) -> None:
        picture = _render(figure, self._format)
        if self._export:
            words = re.findall(r"[a-z0-9]+", title.lower()[-80:])
            name = "-".join([f"{len(self._figures) + 1:02}", *words]) + f".{self._export}"
            same = self._export == self._format
            self._figures[name] = picture if same else _render(figure, self._export)
        self.heading(title)
        if caption:
            self.text(caption)
        source = f"data:{_MEDIA_TYPES[self._format]};base64,{base64.b64encode(picture).decode()}"
        self._parts.append(f'<img alt="{html.escape(title)}" src="{source}">')

    def save_figures(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self._figures.items():
            (folder / name).write_bytes(content)
        return folder

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            "<!doctype html>\n<html lang=en><meta charset=utf-8>"
            '<meta name=viewport content="width=device-width"><link rel=icon href="data:,">'
            f"<title>{self._title}</title><style>{_STYLE}</style>\n<h1>{self._title}</h1>\n"
            + "\n".join(self._parts)
            + "\n</html>\n",
            encoding="utf-8",
            errors="replace",
        )
