import base64
import html
import json
import random
import re
import warnings
from xml.etree import ElementTree

import pandas as pd
import pytest
from conftest import BATCHLOOP, ROOT, output_of, sleeper, swf
from runs import busy_log, rigid

from batchloop.lab.cli import main
from batchloop.lab.report import curves, gantt
from batchloop.lab.report.run_folder import read_run

EXAMPLE = ROOT / "examples/malleable"
NAMES = ["<script>document.title='run'</script>", "=1+1", r"$\bad$ & co", '"><img src=x>']


def simulate(out, *flags):
    output_of(BATCHLOOP, "run", *flags, "--out", out)
    return out


def malleable(out, policy="fcfs-grow", *flags):
    inputs = ["--platform", EXAMPLE / "platform.xml", "--workload", EXAMPLE / "jobs.json"]
    return simulate(out, *inputs, "--policy", policy, *flags)


def of_text(folder, text, nodes, *flags):
    (folder / "input").write_text(text)
    return simulate(folder / "run", "--workload", folder / "input", f"--nodes={nodes}", *flags)


def report(page, *arguments):
    assert main(["report", *map(str, arguments), "--out", str(page)]) == 0
    return page.read_text()


def figures_in(page):
    found = re.findall(r'<img alt="(.*?)" src="data:image/svg\+xml;base64,(.*?)">', page)
    return {
        title: [*ElementTree.fromstring(base64.b64decode(picture)).itertext()]
        for title, picture in found
    }


def test_a_report_has_each_figure_that_the_runs_have_data_for(tmp_path):
    runs = [malleable(tmp_path / p, p, "--sample-every=10") for p in ("fcfs", "fcfs-grow")]
    figures = figures_in(report(tmp_path / "page.html", *runs, "--figures=pdf"))
    assert list(figures) == [
        "Comparison",
        "Utilization and queue",
        "Wait and slowdown",
        "fcfs: Gantt chart",
        "fcfs: Why jobs waited",
        "fcfs: Network, file system and power",
        "fcfs-grow: Gantt chart",
        "fcfs-grow: Resizes",
        "fcfs-grow: Why jobs waited",
        "fcfs-grow: Network, file system and power",
    ]
    assert "A job grows" in figures["fcfs-grow: Gantt chart"]
    assert "A job grows" not in figures["fcfs: Gantt chart"]
    files = list((tmp_path / "page-figures").iterdir())
    assert [file.read_bytes()[:5] for file in files] == [b"%PDF-"] * len(figures)


def test_the_drawn_areas_equal_the_summary(tmp_path):
    run = read_run(malleable(tmp_path), "")
    used, queued = (axes.patches[0].get_data().values for axes in curves.load([run]).axes)
    assert used.mean() == pytest.approx(run.summary["utilization"])
    assert queued.mean() * run.end == pytest.approx(6 * run.summary["mean_waiting_time"])
    axes = gantt.gantt(run, (0, run.end))[0].axes[0]
    area = sum(path.get_extents().size.prod() for path in axes.collections[0].get_paths())
    assert area / 32 / axes.get_xlim()[1] == pytest.approx(run.summary["utilization"])
    assert run.jobs["resizes"].sum() == run.summary["reconfigurations"] > 0


def test_many_jobs_become_a_picture_with_a_close_up(tmp_path):
    log = re.sub(r"(?m)^(\d+ \d+) -1", r"\1 60", busy_log(5000, 64))
    folder = of_text(tmp_path, log, 64, "--policy=easy")
    figures = figures_in(report(tmp_path / "page.html", folder))
    assert {"Close-up", "Simulated and recorded waits"} < figures.keys()
    run = read_run(folder, "")
    picture = gantt.gantt(run, (0, run.end))[0].axes[0].images[0].get_array()
    assert 1 - picture.mask.mean() == pytest.approx(run.summary["utilization"], abs=0.02)


def test_the_error_of_the_waits_stands_beside_the_noise(tmp_path):
    jobs = [
        rigid(50 * at, 1 + at % 2, 100, recorded_wait=200, partition=NAMES[at % 4])
        for at in range(9)
    ]
    text = json.dumps({"jobs": jobs})
    plain = report(tmp_path / "plain.html", of_text(tmp_path, text, 2))
    # Each job runs alone, so they wait 0, 50, ... 400 s.
    assert "<td>Of the mean</td><td>0 s</td><td>0.0%</td></tr>" in plain
    assert "<td>Job by job</td><td>111.1 s</td><td>55.6%</td></tr>" in plain
    assert "--noise 5" in plain

    page = report(tmp_path / "noisy.html", of_text(tmp_path, text, 2, "--noise=3"))
    assert re.search(r"<td>55.6%</td><td>[\d.]+ s</td><td>[\d.]+%</td></tr>", page)
    assert "--noise 5" not in page
    assert NAMES[0] not in page
    figures = figures_in(page)
    assert {"Recorded", "Simulated", "Perturbed runs"} < set(figures["Waits over time"])
    assert {NAMES[2], "2-4", "Perturbed runs"} < set(figures["Waits by group"])

    unrecorded = of_text(tmp_path, busy_log(50, 16), 16, "--noise=3")
    figures = figures_in(report(tmp_path / "unrecorded.html", unrecorded))
    assert "Perturbed runs" in figures["Waits by group"]
    assert "Recorded" not in figures["Waits by group"]


def test_names_stay_text_in_the_figures_and_tables(tmp_path):
    jobs = [rigid(0, 2, 100, id=name, user=name) for name in NAMES]
    run = of_text(tmp_path, json.dumps({"jobs": jobs}), 4)
    page = report(tmp_path / "page.html", run)
    assert {"=1+1", NAMES[2]} < set(figures_in(page)["Gantt chart"])
    assert {*NAMES} < {html.unescape(cell) for cell in re.findall("<td>([^<]*)</td>", page)}
    assert pd.read_csv(run / "jobs.csv")["user"][1] == "'=1+1"


def test_a_table_of_jobs_alone_gives_the_same_figures_however_it_is_saved(tmp_path):
    folder = of_text(tmp_path, busy_log(30, 8), 8)
    table = pd.read_csv(folder / "jobs.csv").iloc[:, :15].rename(columns=str.upper)
    rows = table.to_csv(sep=";", decimal=",")
    (tmp_path / "saved.csv").write_text(f"Jobs\n\n{rows};Total;;123\n")
    whole, alone = read_run(folder, ""), read_run(tmp_path / "saved.csv", "")
    assert alone.summary == pytest.approx({key: whole.summary[key] for key in alone.summary})


def periods_under_one_id_and_under_many(folder, jobs, *flags):
    for name in ("one", "many"):
        named = [job | {"id": "7" if name == "one" else str(i)} for i, job in enumerate(jobs)]
        (folder / name).mkdir()
        run = of_text(folder / name, json.dumps({"jobs": named}), 16, *flags)
        output_of(BATCHLOOP, "check", run)
        yield read_run(run, "").periods


@pytest.mark.parametrize("policy", ["easy", "fcfs-grow", "equipartition"])
def test_jobs_that_share_an_id_each_get_their_own_allocations(tmp_path, policy):
    draw = random.Random(1)
    jobs = [
        rigid(time, draw.randint(1, 8), draw.choice([0, 10, 30]))
        if draw.random() < 0.5
        else sleeper("malleable", draw.randint(1, 3), 12, "10", draw.randint(1, 6), time)
        for time in sorted(10 * draw.randint(0, 40) for _ in range(80))
    ]
    one, many = periods_under_one_id_and_under_many(tmp_path, jobs, "--policy", policy)
    assert many["growth"].any() == (policy != "easy")
    pd.testing.assert_frame_equal(one, many)


def test_an_interrupted_attempt_goes_to_its_own_job_of_those_that_share_an_id(tmp_path):
    (tmp_path / "outages.csv").write_text("start,end,nodes,kind\n20,30,2-15,failure\n")
    jobs = [rigid(0, 2, 25), rigid(0, 5, 50), rigid(0, 2, 50), rigid(0, 3, 50)]
    flags = ["--outages", tmp_path / "outages.csv", "--policy", "sjf"]
    one, many = periods_under_one_id_and_under_many(tmp_path, jobs, *flags)
    assert list(many["job"].value_counts().sort_index()) == [1, 2, 2, 2]
    pd.testing.assert_frame_equal(one, many)


def test_a_run_in_which_no_job_ran_says_so(tmp_path):
    assert "No job has run" in report(tmp_path / "p.html", of_text(tmp_path, swf((0, 1, 9)), 2))


def test_bad_input_is_named_and_leaves_no_page(tmp_path, capsys):
    run = of_text(tmp_path, swf((0, 10, 2)), 2)

    def error(*arguments):
        assert main(["report", *map(str, arguments), "--out", str(tmp_path / "p.html")]) == 2
        assert not (tmp_path / "p.html").exists()
        return capsys.readouterr().err

    assert "expected the folder of a run" in error(tmp_path)
    assert "ends 10 s after" in error(run, "--from=1h")
    (run / "allocations.csv").write_text((run / "allocations.csv").read_text().replace("0-1", "a"))
    assert "line 2, allocated_resources: expected nodes" in error(run)
    (run / "summary.json").write_text('{"format_version": 2}')
    assert "of a later release" in error(run)


def test_evalys_loads_the_jobs(tmp_path):
    run = of_text(tmp_path, swf((0, 10, 3), (1, 20, 2), (2, 5, 99), (3, 5, 1)), 4)
    with warnings.catch_warnings(action="ignore"):
        from evalys.jobset import JobSet

        jobs = JobSet.from_csv(run / "jobs.csv")
        assert list(jobs.df["proc_alloc"]) == [3, 2, 0, 1]
        assert jobs.utilisation["area"].sum() == 3 * 10 + 2 * 20 + 5
