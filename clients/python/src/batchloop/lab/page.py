"""One HTML page that needs no other file. All text that goes in stays text."""

import base64
import hashlib
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from batchloop.lab.page_files import figure_folder, figure_stem, is_our_page
from batchloop.lab.seal import blank_seal, is_sealed, sealed
from batchloop.outputs import Outputs

_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430 }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, p, li { overflow-wrap: anywhere }
td, th { overflow-wrap: break-word; max-width: 24rem }
h2 { margin-top: 2.5rem }
pre { background: #f3f5f7; padding: .7rem 1rem; white-space: pre-wrap; word-break: break-all }
img { max-width: 100% }
.lead { font-size: 1.2rem; border-left: 4px solid #2a6fb0; padding-left: 1rem }
.warning { font-size: 1.2rem; border-left: 4px solid #b3261e; padding: .5rem 1rem }
.warning { background: #fdeceb }
.table { overflow-x: auto }
.table + .table { margin-top: 1.5rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .7rem; border-bottom: 1px solid #d8dde3; text-align: right }
td:first-child, th:first-child { text-align: left }
"""


def new_figure(height: float = 4, width: float = 10) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def render(figure: Figure, kind: str, dpi: float = 120) -> bytes:
    """The same figure gives the same bytes, and its text can be edited. It has a blank seal."""
    picture = io.BytesIO()
    seal = blank_seal("figure")
    metadata: dict[str, dict[str, str | None]] = {
        "svg": {"Creator": seal, "Date": None},
        "pdf": {"Creator": seal, "CreationDate": None},
        "png": {"Software": seal},
    }
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0", "pdf.fonttype": 42}):
        figure.savefig(picture, format=kind, dpi=dpi, metadata=metadata[kind])
    figure.set_layout_engine("none")  # another format can keep this layout
    return picture.getvalue()


def figure_file(figure: Figure, path: Path) -> bytes:
    """In the format that the name ends in."""
    return sealed(path, render(figure, path.suffix[1:].lower(), figure.dpi))


def figure_outputs(path: Path) -> Outputs:
    """For a figure that stands alone."""
    return Outputs(lambda: [path] if is_sealed(path, "figure") else [])


def _hash_of(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _security_policy(style: str, scripts: Sequence[str]) -> str:
    """The browser fetches nothing, and runs only these scripts."""
    rules = ["default-src 'none'", "img-src data:", "base-uri 'none'", "form-action 'none'"]
    if not scripts:
        return "; ".join([*rules, f"style-src {_hash_of(style)}"])
    rules += [
        f"script-src {' '.join(map(_hash_of, scripts))}",
        "require-trusted-types-for 'script'",  # no script can turn text into markup
        "style-src 'unsafe-inline'",  # Bokeh makes styles as it draws, so they have no fixed hash
    ]
    return "; ".join(rules)


class Page:
    def __init__(
        self, title: str, kind: str, *, vector: bool = False, export: str | None = None
    ) -> None:
        """`kind` is the command that makes it. `export` is a format for files of its figures."""
        self._format, self._export = "svg" if vector else "png", export
        self._figures: dict[str, bytes] = {}
        self._title, self._kind = html.escape(title), kind
        self._parts: list[str] = []
        self._style = _STYLE
        self._scripts: list[str] = []

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{html.escape(text)}</h2>")

    def bullets(self, items: Iterable[str]) -> None:
        self._parts.append(f"<ul>{''.join(f'<li>{html.escape(item)}</li>' for item in items)}</ul>")

    def text(self, text: str, *, lead: bool = False) -> None:
        self._parts.append(f"<p{' class=lead' if lead else ''}>{html.escape(text)}</p>")

    def code(self, text: str) -> None:
        self._parts.append(f"<pre>{html.escape(text)}</pre>")

    def warning(self, text: str) -> None:
        self._parts.append(f"<p class=warning>{html.escape(text)}</p>")

    def table(self, rows: Iterable[Sequence[object]], header: Sequence[object] = ()) -> None:
        def row(tag: str, cells: Sequence[object]) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{html.escape(str(c))}</{tag}>" for c in cells) + "</tr>"
            )

        lines = [row("th", header)] if header else []
        lines += [row("td", cells) for cells in rows]
        self._parts.append(f"<div class=table><table>{''.join(lines)}</table></div>")

    def figure(self, title: str, caption: str, figure: Figure) -> None:
        picture = render(figure, self._format)
        if self._export:
            name = f"{figure_stem(len(self._figures) + 1, title)}.{self._export}"
            same = self._export == self._format
            self._figures[name] = picture if same else render(figure, self._export)
        self.heading(title)
        if caption:
            self.text(caption)
        source = f"data:{_MEDIA_TYPES[self._format]};base64,{base64.b64encode(picture).decode()}"
        self._parts.append(f'<img alt="{html.escape(title)}" src="{source}">')

    def interactive(
        self, markup: str, style: str, scripts: Sequence[str], data: Iterable[bytes]
    ) -> None:
        """The first three go in as they are, so a user's text may only be in `data`.

        The scripts run once the page is there. They find each piece of data, in base64, in an
        element `script.data`.
        """
        self._style += style
        self._scripts += scripts
        self._parts.append(markup)
        self._parts += (
            f"<script class=data type=text/plain>{base64.b64encode(piece).decode()}</script>"
            for piece in data
        )

    def files(self, path: Path) -> dict[Path, bytes]:
        """Any exported figures, and the page at `path`."""
        policy = _security_policy(self._style, self._scripts)
        text = (
            "<!doctype html>\n<html lang=en><meta charset=utf-8>"
            f'<meta name=generator content="{blank_seal(self._kind)}">'
            f'<meta http-equiv=Content-Security-Policy content="{policy}">'
            '<meta name=viewport content="width=device-width"><link rel=icon href="data:,">'
            f"<title>{self._title}</title><style>{self._style}</style>\n<h1>{self._title}</h1>\n"
            + "\n".join([*self._parts, *(f"<script>{code}</script>" for code in self._scripts)])
            + "\n</html>\n"
        )
        files = {figure_folder(path) / name: content for name, content in self._figures.items()}
        files[path] = text.encode(errors="replace")
        return {file: sealed(file, content) for file, content in files.items()}

    def save(self, path: Path) -> None:
        """For a page that stands alone."""
        Outputs(lambda: [path] if is_our_page(path, self._kind) else []).write(self.files(path))
