"""Uses a report's timeline in Chromium, with a real mouse and keyboard. The tests do so too."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, ConsoleMessage, Locator, sync_playwright

from bench.measure import MissingInputError

_UNTIL_DRAWN = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  await frame();
  const until = performance.now() + 60000;
  while (document.getElementById("timeline-plots").ariaBusy === "true") {
    if (performance.now() > until) throw Error(document.getElementById("timeline-status").value);
    await frame();
  }
  await frame();
}"""
_FRAME = """(plot) => {
  const { el, frame } = Bokeh.index.roots[plot];
  const { left, top } = el.getBoundingClientRect();
  const { x_range: times, y_range: nodes, bbox } = frame;
  const { width, height } = bbox;
  return { x: left + bbox.left, y: top + bbox.top, width, height,
           start: times.start, end: times.end, low: nodes.start, high: nodes.end };
}"""


@contextlib.contextmanager
def open_browser() -> Iterator[Browser]:
    if not (program := shutil.which("chromium")):
        raise MissingInputError("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


class TimelineTab:
    GANTT, USE, QUEUE = range(3)

    def __init__(self, browser: Browser) -> None:
        self.page = browser.new_page(viewport={"width": 1100, "height": 1000})
        self.complaints: list[str] = []  # errors, warnings, dialogs and requests for other files
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.complaints.append(str(error.stack)))
        self.page.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        self.page.on("request", lambda request: self._note_request(request.url))
        self._address = ""

    def _note(self, message: ConsoleMessage) -> None:
        if message.type in ("error", "warning"):
            self.complaints.append(message.text)

    def _note_request(self, address: str) -> None:
        if address != self._address and not address.startswith("data:"):
            self.complaints.append(f"a request for {address}")

    def open(self, report: Path) -> None:
        self._address = report.as_uri()
        self.page.goto(self._address)
        self.part("controls").evaluate("controls => controls.scrollIntoView()")
        self.wait()

    def wait(self) -> None:
        self.page.evaluate(_UNTIL_DRAWN)

    def part(self, name: str) -> Locator:
        return self.page.locator(f"#timeline-{name}")

    def frame(self, plot: int = GANTT) -> dict[str, float]:
        """Where a plot is in the window, and the ends of its axes."""
        return dict(self.page.evaluate(_FRAME, plot))

    def place_of(self, time: float, height: float, plot: int = GANTT) -> tuple[float, float]:
        at = self.frame(plot)
        across = (time - at["start"]) / (at["end"] - at["start"])
        down = (at["high"] - height) / (at["high"] - at["low"])
        return at["x"] + across * at["width"], at["y"] + down * at["height"]

    def point_at(self, time: float, height: float, plot: int = GANTT) -> None:
        self.page.mouse.move(*self.place_of(time, height, plot))

    def turn_wheel(self, notches: int) -> None:
        """A positive number zooms in."""
        self.page.mouse.wheel(0, -100 * notches)
        self.wait()

    def type_into(self, field: str, text: str) -> None:
        self.part(field).fill(text)
        if field == "job":
            self.part(field).press("Enter")
        self.wait()
