"""The report's timeline, in a real browser."""

import base64
import io
import json
import random
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from conftest import BATCHLOOP, ROOT, need_tool, output_of, sleeper
from matplotlib.image import imread
from runs import rigid

from batchloop.lab.cli import main
from batchloop.lab.page import Page
from batchloop.lab.report.run_folder import read_run
from batchloop.lab.report.timeline import add_timeline, excerpt
from batchloop.lab.report.timeline.packing import pack
from batchloop.lab.seal import is_sealed
from bench.browser import TimelineTab, open_browser

DAY = 86400
LATE = 300 * DAY
STORED = ROOT / "tests/data/stored/0.1.0"
NAMES = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "@{x} %{y} $&",
    r"$$\bad$$",
    "=1+1 <!--",
    "__proto__",
]


def simulate(folder, name, jobs, *flags, **beside):
    (folder / f"{name}.json").write_text(json.dumps({"jobs": jobs, **beside}))
    workload = ["--workload", folder / f"{name}.json"]
    output_of(BATCHLOOP, "run", *workload, *flags, "--out", folder / name)
    return folder / name


def year(folder):
    """It begins at midnight on 1 January 2024 in Paris."""
    jobs = [
        rigid(0, 4, 100 * DAY, id="long", user="ann", partition="big", account="physics"),
        rigid(50 * DAY, 2, 20 * DAY, id="patient", user="bob", partition="big", walltime=30 * DAY),
        rigid(51 * DAY, 4, DAY, id="gone", user="bob", cancel_after=DAY),
        rigid(52 * DAY, 5, DAY, id="huge", user="bob"),
        rigid(LATE, 1, 0.25, id="blink", user="bob", partition="small"),
        rigid(LATE + 0.25, 1, 0.25, id="blink", user="eve", partition="small"),
        rigid(364 * DAY, 1, DAY, id="last", user="ann", partition="small"),
    ]
    calendar = {"unix_start_time": 1704063600, "time_zone": "Europe/Paris"}
    return simulate(folder, "year", jobs, "--nodes=4", **calendar)


def crowd(folder):
    """Each job is a fifth of a pixel wide, and has a user of its own. None waits."""
    draw = random.Random(1)
    jobs = [rigid(100 * at, draw.randint(1, 8), 60, user=f"u{at}") for at in range(3000)]
    return simulate(folder, "crowd", jobs, "--nodes=8")


def shares(folder):
    jobs = [
        rigid(0, 1, 100, id="low", num_cores=6, memory_per_node="2G"),
        rigid(0, 1, 200, id="side", num_cores=2, priority=5),
        rigid(40, 1, 30, id="urgent", num_cores=4, priority=1),
    ]
    flags = ["--nodes=1", "--cores=8", "--memory=16G", "--allocate=shares"]
    return simulate(folder, "shares", jobs, *flags, "--policy=fcfs:preempt=suspend")


def requeued(folder):
    (folder / "outages.csv").write_text("nodes,start,end,kind\n0,50,80,failure\n")
    flags = ["--nodes=2", "--launch-delay=10", "--outages", folder / "outages.csv"]
    return simulate(folder, "requeued", [rigid(0, 2, 100, id="hit")], *flags)


def warm(folder):
    jobs = [rigid(0, 1, 100, id="early", recorded_wait=10), rigid(60, 1, 10, recorded_wait=0)]
    return simulate(folder, "warm", jobs, "--nodes=2", "--from=50", "--warm")


def resized(folder):
    jobs = [rigid(0, 3, 15), sleeper("malleable", 1, 4, iterations=4) | {"id": "grows"}]
    return simulate(folder, "resized", jobs, "--nodes=4", "--policy=fcfs-grow", "--resize-cost=0")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    makers = (year, crowd, shares, requeued, warm, resized)
    paths = {make.__name__: make(folder) for make in makers}
    paths["release"] = STORED / "results"
    paths["partial"] = STORED / "expected/swf-half"
    paths["batsim"] = ROOT / "tests/data/batsim/01_delay/out_jobs.csv"
    return {name: read_run(path, name) for name, path in paths.items()}


@pytest.fixture(scope="module")
def browser():
    need_tool("chromium")
    with open_browser() as opened:
        yield opened


@pytest.fixture(scope="module")
def tab_of_all_runs(browser, runs, tmp_path_factory):
    page, path = Page("runs", "report"), tmp_path_factory.mktemp("page") / "page.html"
    add_timeline(page, list(runs.values()))
    page.save(path)
    tab = TimelineTab(browser)
    tab.open(path)
    return tab


@pytest.fixture
def show(tab_of_all_runs):
    """Chooses a run, and shows all of it."""
    tab = tab_of_all_runs

    def chosen(name):
        for field in ("user", "partition"):
            if tab.part(field).input_value():
                tab.type_into(field, "")
        tab.part("reset").click()
        if tab.part("run").evaluate("select => select.selectedOptions[0].text") != name:
            tab.part("run").select_option(label=name)
        tab.wait()
        return tab

    yield chosen
    assert not tab.complaints


def card(tab, name="tip"):
    read = """card => [card.querySelector("strong")?.textContent,
        [...card.querySelectorAll("dt")].map(dt => [dt.textContent, dt.nextSibling.innerText])]"""
    title, rows = tab.part(name).evaluate(read)
    return {"title": title} | {name: re.sub(r"\n+", "; ", text) for name, text in rows}


def pointed(tab, *place):
    tab.point_at(*place)
    return card(tab)


def picture(tab, plot=TimelineTab.GANTT):
    """What is on the screen, within the plot's outline."""
    at = tab.frame(plot)
    clip = {"x": at["x"] + 2, "y": at["y"] + 2}
    clip |= {"width": at["width"] - 4, "height": at["height"] - 4}
    tab.page.mouse.move(0, 0)
    return imread(io.BytesIO(tab.page.screenshot(clip=clip)))[..., :3]


def test_pointing_at_a_job_tells_its_request_and_why_it_waited(show):
    tab = show("year")
    assert pointed(tab, 110 * DAY, 1) == {
        "title": "Job patient",
        "User": "bob",
        "Partition": "big",
        "Request": "2 nodes, time limit 30 d",
        "Submitted": "2024-02-20 00:00:00",
        "Waited": "50 d; Too few free nodes: 50 d",
        "Started": "2024-04-10 01:00:00",  # in summer time
        "Ran": "20 d",
        "Ended": "2024-04-30 01:00:00, completed",
        "Size": "2 nodes",
        "Here": "on nodes node0–node1",  # noqa: RUF001
    }
    assert pointed(tab, 20 * DAY, 3)["Account"] == "physics"
    assert pointed(tab, 110 * DAY, 3) == {"title": None}
    queue = pointed(tab, 51.5 * DAY, 0.5, tab.QUEUE)
    assert (queue["In use"], queue["Waiting"]) == ("100.0% of the machine, by 1 job", "2 jobs")


def test_it_zooms_from_a_year_to_a_second_and_back(show):
    tab = show("year")
    assert tab.part("status").inner_text() == "7 jobs · 365 d from 2024-01-01 00:00:00"
    # Half a second is a 70,000th of a pixel.
    assert pointed(tab, LATE, 0.5)["title"] == "Job blink"
    assert "1 other job at this point" in tab.part("tip").inner_text()
    for _ in range(20):
        shown = tab.frame()
        if (length := shown["end"] - shown["start"]) < 30:
            break
        tab.point_at(LATE - length / 40, 2)
        tab.page.mouse.down()
        tab.point_at(LATE + length / 40, 2)
        tab.page.mouse.up()
        tab.wait()
    tab.point_at(LATE + 0.25, 2)
    for _ in range(4):
        tab.turn_wheel(2)
    assert tab.part("status").inner_text().startswith("7 jobs · 1 s from 2024-10-27 00:59:59.")
    users = [pointed(tab, LATE + at, 0.5).get("User") for at in (-0.01, 0.24, 0.26, 0.51)]
    assert users == [None, "bob", "eve", None]
    assert (picture(tab).min(axis=2) < 0.9).mean() == pytest.approx(0.5 / 4, abs=0.005)
    tab.part("reset").click()
    tab.wait()
    assert "365 d from" in tab.part("status").inner_text()


def test_a_job_is_found_by_its_id_even_if_it_never_ran(show):
    tab = show("year")

    def found(job):
        tab.type_into("job", job)
        return card(tab, "chosen")

    assert [found("blink")["User"] for _ in range(3)] == ["bob", "eve", "bob"]
    assert tab.frame()["start"] < LATE < tab.frame()["end"] < LATE + 1
    gone = found("gone")
    assert (gone["Started"], gone["Ended"]) == ("never", "2024-02-22 00:00:00, killed")
    assert found("huge")["Ended"].endswith("rejected")
    found("other")
    assert tab.part("chosen").inner_text() == "There is no job other."


def test_filters_leave_only_the_jobs_of_a_user_and_a_partition(show):
    tab = show("year")
    tab.type_into("user", "ann")
    assert tab.part("status").inner_text().startswith("2 of 7 jobs")
    assert [pointed(tab, days * DAY, 1)["title"] for days in (20, 110)] == ["Job long", None]
    tab.type_into("partition", "small")
    assert tab.part("status").inner_text().startswith("1 of 7 jobs")
    tab.type_into("user", "")
    assert tab.part("status").inner_text().startswith("3 of 7 jobs")
    assert pointed(tab, 20 * DAY, 1)["title"] is None


def test_jobs_that_are_smaller_than_a_pixel_count_by_their_area(show, runs):
    tab = show("crowd")
    utilization = runs["crowd"].summary["utilization"]
    blue = int(tab.page.locator("#timeline-legend i").first.get_attribute("style")[-4:-2])
    assert (1 - picture(tab)[..., 2]).mean() / (1 - blue / 255) == pytest.approx(utilization, 0.02)
    red_of_curve = 0x2A / 255
    in_use = (1 - picture(tab, tab.USE)[..., 0]).mean() / (1 - red_of_curve)
    assert in_use == pytest.approx(utilization, abs=0.02)

    tab.type_into("user", "u1500")
    assert tab.part("status").inner_text().startswith("1 of 3,000 jobs")
    columns = np.flatnonzero((picture(tab)[..., 2] < 0.5).any(axis=0)) + 2
    assert columns / tab.frame()["width"] == pytest.approx([0.5, 0.5], abs=0.003)
    assert pointed(tab, 150_030, 0.5)["User"] == "u1500"
    tab.type_into("user", "U299")
    offered = tab.part("users").evaluate("list => [...list.options].map(option => option.value)")
    assert offered == ["u299", *(f"u299{digit}" for digit in range(10))]


def test_it_shows_shares_and_suspensions(show):
    tab = show("shares")
    low = pointed(tab, 20, 0.5)
    assert low["Request"] == "1 node, 6 cores, 2 GiB per node"
    assert (low["Size"], low["Ran"], low["Suspended"]) == ("6 cores", "1 min 40 s", "30 s")
    cores = [pointed(tab, 50, (core + 0.5) / 8)["title"] for core in range(8)]
    assert sorted(map(str, cores)) == 2 * ["Job side"] + 4 * ["Job urgent"] + 2 * ["None"]
    bottom = 0.25 if cores[0] == "Job side" else 0
    assert pointed(tab, 50, bottom + 0.8 * 0.75)["Here"] == "suspended; from 00:00:40, for 30 s"


def test_it_shows_launches_outages_and_earlier_attempts(show):
    tab = show("requeued")
    cards = [pointed(tab, time, 0.5) for time in (5, 30, 60, 85, 150)]
    assert [shown.get("Here", shown["title"]).split(";")[0] for shown in cards] == [
        "launching on 2 nodes",
        "2 nodes, in an attempt that was interrupted",
        "Down",
        "launching on 2 nodes",
        "2 nodes",
    ]
    assert cards[0]["Ran"] == "1 min 40 s; and 40 s before it was requeued"
    assert cards[0]["Waited"] == "50 s; Too few nodes in service: 30 s; Was being started: 20 s"


def test_a_job_from_before_the_run_has_its_whole_times(show):
    early = pointed(show("warm"), 30, 0.5)
    assert (early["Started"], early["Ran"]) == ("-00:00:40", "1 min 40 s")


def test_it_shows_sizes_over_time_and_keeps_the_zoom_for_another_run(show):
    tab = show("resized")
    tab.page.mouse.click(*tab.place_of(10, 3.5))
    grows = card(tab, "chosen")
    assert grows["Request"] == "malleable, 1 to 4 nodes"
    assert grows["Sizes"] == "1 → 4 nodes; 1 change, at most 4 nodes"
    assert pointed(tab, 30, 0.5)["Here"].startswith("4 nodes; from 00:00:20, for 20 s")

    tab.turn_wheel(1)
    zoomed = tab.frame()
    tab.part("run").select_option(label="requeued")
    tab.wait()
    assert zoomed["start"] > 0
    assert [tab.frame()[end] for end in ("start", "end")] == pytest.approx(
        [zoomed["start"], zoomed["end"]]
    )


@pytest.mark.parametrize("name", ["release", "partial", "batsim"])
def test_it_shows_older_partial_and_foreign_results(show, runs, name):
    run = runs[name]
    tab = show(run.name)
    longest = (run.periods["end"] - run.periods["start"]).idxmax()
    job, start, end = run.periods.loc[longest, ["job", "start", "end"]]
    node = run.blocks.loc[run.blocks["period"] == longest, "low"].iloc[0]
    found = pointed(tab, (start + end) / 2, node + 0.5)
    assert found["title"] == f"Job {run.jobs['job_id'][job]}"
    if name == "partial":
        assert f"have not ended: {run.summary['unfinished']}" in tab.page.inner_text("body")


def test_the_script_reads_what_python_has_packed(tab_of_all_runs):
    draw = np.random.default_rng(1)
    columns = {
        "empty": [],
        "zeros": [0, 0],
        "same": [7, 7, 7],
        "rising": np.sort(draw.integers(-(2**40), 2**40, 50)) / 4096,
        **{f"{bits} bits": draw.integers(-3, 2**bits, 50) for bits in (1, 8, 9, 33, 49)},
    }
    packed = pack({"text": "é\n\U0001f600"}, {"periods": {"blocks": []}, "table": columns})
    read = """async packed => { const { text, table } = await unpack(packed);
        return [text, Object.values(table).map(column => [...column])] }"""
    found = tab_of_all_runs.page.evaluate(read, base64.b64encode(packed).decode())
    assert found == ["é\n\U0001f600", [list(column) for column in columns.values()]]


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/St_Johns", "Fixed/UTC-08:00:00", "?"])
def test_at_each_scale_the_ticks_are_the_round_times_of_the_site(tab_of_all_runs, zone):
    unix_start, draw = 1704067217, random.Random(1)
    ours = ZoneInfo({"Fixed/UTC-08:00:00": "Etc/GMT+8", "?": "UTC"}.get(zone, zone))
    # Half of them hold the night in which the clocks of Paris go back.
    middles = [draw.choice([1729990800 - unix_start, draw.uniform(0, 3e7)]) for _ in range(90)]
    views = [(at - 1.25**power / 2, at + 1.25**power / 2) for power, at in enumerate(middles)]
    read = """([calendar, views]) => { const clock = new Clock({ calendar, end: 1e9 });
        return views.map(([start, end]) => [...clock.ticks(start, end, 9)]) }"""
    found = tab_of_all_runs.page.evaluate(read, [{"unixStart": unix_start, "zone": zone}, views])
    for (start, end), ticks in zip(views, found, strict=True):
        assert 2 <= len(ticks) <= 10
        for time, label in ticks:
            assert start <= time <= end
            date = datetime.fromtimestamp(round(unix_start + time, 3), ours)
            clock, day = f"{date:%H:%M:%S.%f}", f"{date:%Y-%m-%d}"
            shown_clock, shown_day = re.fullmatch(r"(\d\d:[\d:.]+)?\n?([\d-]*)", label).groups("")
            assert clock == shown_clock + "00:00:00.000000"[len(shown_clock) :]
            assert shown_day in ("", day, day.removesuffix("-01"))


def test_a_report_is_one_sealed_file_in_which_names_stay_text(browser, tmp_path):
    jobs = [rigid(0, 1, 100, id=name, user=name, partition=name) for name in NAMES]
    run = simulate(tmp_path, "<b>run", jobs, f"--nodes={len(NAMES)}")
    path = tmp_path / "report.html"
    assert main(["report", str(run), "--out", str(path)]) == 0
    assert is_sealed(path, "report")
    assert "Bokeh Contributors" in path.read_text()

    tab = TimelineTab(browser)
    tab.open(path)
    assert tab.page.title() == "<b>run"
    for node, name in enumerate(NAMES):
        found = pointed(tab, 50, node + 0.5)
        assert (found["title"], found["User"], found["Partition"]) == (f"Job {name}", name, name)
    tab.part("colour").select_option("user")
    tab.type_into("user", NAMES[0])
    assert tab.part("status").inner_text().startswith("1 of 6 jobs")
    assert tab.part("legend").locator("span").all_text_contents() == NAMES
    tab.type_into("job", NAMES[1] * 2)
    assert tab.part("chosen").inner_text() == f"There is no job {NAMES[1] * 2}."
    assert not tab.page.locator("b, img:not([src^='data:'])").count()
    assert not tab.complaints
    with pytest.raises(Exception, match="TrustedHTML"):
        tab.page.evaluate("document.body.innerHTML = '<b>markup</b>'")

    without_scripts = browser.new_page(java_script_enabled=False)
    without_scripts.goto(path.as_uri())
    assert "The timeline needs JavaScript" in without_scripts.inner_text("body")
    assert not without_scripts.locator("#timeline-controls").is_visible()
    chart = imread(io.BytesIO(without_scripts.get_by_alt_text("Gantt chart").screenshot()))
    assert (np.ptp(chart[..., :3], axis=2) > 0.3).mean() > 0.1


def text_of_timeline(runs, start=0):
    page = Page("runs", "report")
    add_timeline(page, runs, start)
    return next(iter(page.files(ROOT / "page.html").values())).decode()


def test_the_same_runs_give_the_same_page(runs):
    assert text_of_timeline([runs["shares"]]) == text_of_timeline([runs["shares"]])


@pytest.mark.parametrize("limit", ["MOST_ALLOCATIONS", "MOST_BLOCKS"])
def test_of_a_run_past_the_limit_it_holds_all_jobs_of_a_stretch(runs, monkeypatch, limit):
    monkeypatch.setattr(excerpt, limit, 1024)
    chosen = excerpt.excerpt_of(runs["crowd"], start=10_050, share_of_page=0.5)
    assert (chosen.start, chosen.end) == (10_050, 61_200)
    assert list(chosen.jobs.index) == list(range(100, 612))
    page = text_of_timeline([runs["crowd"], runs["shares"]], 10_050)
    assert "crowd: The run is too large for one page, so its timeline goes from" in page
    assert "shares:" not in page

    monkeypatch.setattr(excerpt, limit, 1)
    page = text_of_timeline([runs["shares"]])
    assert "this run has no timeline" in page and "<script" not in page
