"""The report's timeline with 300,000 jobs, in Chromium without a graphics card."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from batchloop.lab.page import Page
from batchloop.lab.report.run_folder import read_run
from batchloop.lab.report.timeline import add_timeline
from batchloop.lab.report.waits import explain_waits
from bench.browser import TimelineTab, open_browser
from bench.measure import DATA, Arguments, Benchmark, Figure, at_most, run

_CURIE: Arguments = ["--workload", DATA / "traces/CEA-Curie-2011-2.1-cln.swf.gz"]
_MALLEABLE: Arguments = ["--generate=lublin", "--jobs=300000", "--nodes=1024", "--malleable=20%"]


def _measure(arguments: Arguments) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as out:
        run(["run", *arguments, "--out", out])
        results, path = read_run(Path(out), "run"), Path(out, "timeline.html")
        explain_waits(results)  # the rest of a report needs that too
        began = time.process_time()
        page = Page("run", "report")
        add_timeline(page, [results])
        page.save(path)
        yield Figure("allocations, blocks", f"{len(results.periods):,}, {len(results.blocks):,}")
        yield at_most("writing the timeline", time.process_time() - began, None, "s")
        yield at_most("its part of the page", path.stat().st_size / 1e6, None, "MB")
        users = results.jobs["user"].value_counts().index[:5]
        yield from in_browser(path, list(users))


def in_browser(path: Path, users: list[str]) -> Iterator[Figure]:
    """The CPU time of the page's thread, from an action until the finished picture."""
    with open_browser() as browser:
        tab = TimelineTab(browser)
        tools = tab.page.context.new_cdp_session(tab.page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_milliseconds() -> float:
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(1000.0 * float(m["value"]) for m in metrics if m["name"] == "TaskDuration")

        def cost(action: Callable[[], object]) -> float:
            before = busy_milliseconds()
            action()
            tab.wait()
            return busy_milliseconds() - before

        began = time.monotonic()
        tab.open(path)
        yield at_most("first drawing, in real time", time.monotonic() - began, 5, "s")
        yield at_most("first drawing", busy_milliseconds() / 1000, None, "s")
        whole = tab.frame()
        spots = [(whole["end"] * at / 20, whole["high"] * at / 40) for at in range(1, 20)]
        hovers = [cost(partial(tab.point_at, *spot)) for spot in spots]
        yield at_most("pointing, median", statistics.median(hovers), 100, "ms", 0)
        if users:
            filters = [cost(partial(tab.type_into, "user", user)) for user in [*users, ""]]
            yield at_most(
                "filtering the whole run, median", statistics.median(filters), 500, "ms", 0
            )
        tab.point_at(*spots[12])
        zooms = []
        while (shown := tab.frame())["end"] - shown["start"] > 1.01:
            zooms.append(cost(partial(tab.turn_wheel, 1)))
        what = f"each of {len(zooms)} zooms down to 1 s"
        yield at_most(f"{what}, median", statistics.median(zooms), 100, "ms", 0)
        yield at_most(f"{what}, slowest", max(zooms), 500, "ms", 0)
        yield Figure("errors and requests", str(len(tab.complaints)), "0", not tab.complaints)


TIMELINES: dict[str, Benchmark] = {
    "timeline": partial(_measure, [*_CURIE, "--policy=easy"]),
    "timeline-malleable": partial(_measure, [*_MALLEABLE, "--policy=malleable-pref"]),
}
