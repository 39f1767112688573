"""One HTML page that needs no other file. All text that goes in stays text."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430 }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, p, td, th { overflow-wrap: anywhere }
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


class Page:
    def __init__(self, title: str) -> None:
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
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=120)
        data = base64.b64encode(picture.getvalue()).decode()
        self.heading(title)
        self.text(caption)
        self._parts.append(f'<img alt="{html.escape(title)}" src="data:image/png;base64,{data}">')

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
