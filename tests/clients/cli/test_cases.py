"""Small logs and flags that once gave a wrong number in silence, each with its right value."""

import csv
import json
import shlex

import pandas as pd
import pytest
from conftest import ROOT, outside_data
from served import command

CASES = ROOT / "tests/data/cases"
TEN_DAYS = "time-flag-trailing-text/ten_days.swf"


class Outcome:
    def __init__(self, out, words):
        done = command("run", "--workload", *shlex.split(words), "--out", out, cwd=CASES)
        assert done.returncode == 0, done.stderr
        assert command("check", out).returncode == 0
        self.out = out
        self.warnings = done.stderr
        self.summary = json.loads((out / "summary.json").read_text())
        self.skipped = {rows["reason"]: rows["count"] for rows in self.summary["skipped_rows"]}

    def column(self, name, table="jobs.csv"):
        with (self.out / table).open() as file:
            return " ".join(row[name] for row in csv.DictReader(file))


@pytest.fixture
def run(tmp_path):
    return lambda words: Outcome(tmp_path / "out", words)


SIZE = "requested_number_of_resources"
RIGHT_COLUMNS = {
    "logs/table_steps.txt --nodes 8": {"job_id": "41000000_100 41000000_101"},
    "logs/table_cut.txt --nodes 8": {"requested_time": "7200 7200 1209600"},
    "logs/table_long.txt --nodes 128": {SIZE: "128", "execution_time": "1036800"},
    "logs/eligible.txt --nodes 2": {
        "starting_time": "1706781600 1706817600",
        "recorded_waiting_time": "0 0",
    },
    "logs/unlimited.txt --nodes 2 --policy easy": {"waiting_time": "0 3599 7198"},
    "logs/states.txt --nodes 5": {
        "final_state": "COMPLETED_FAILED COMPLETED_WALLTIME_REACHED COMPLETED_FAILED "
        "COMPLETED_FAILED COMPLETED_KILLED"
    },
    "logs/window.txt --nodes 1 --from 2024-01-01 --to '2024-01-01 03:00'": {"job_id": "2 3 4"},
    "logs/partial.swf": {"job_id": "1", "execution_time": "300"},
    "logs/parts_only.swf": {"job_id": "1", "execution_time": "300"},
    "logs/cancelled.swf --policy easy": {"job_id": "1 3", "waiting_time": "0 0"},
    "logs/deps.swf": {"starting_time": "0 40060", "dependencies": " 1"},
    "foreign-table-read-as-swf/lsb.acct --nodes 2000": {
        "job_id": "501",
        SIZE: "4",
        "execution_time": "3600",
    },
    "foreign-table-read-as-swf/table.csv --nodes 400": {
        "submission_time": "1590998400 1590999000",
        "execution_time": "3600 600",
        "requested_time": "7200 3600",
    },
    "foreign-table-read-as-swf/reordered.csv --nodes 8": {
        "job_id": "1 2",
        "submission_time": "0 5000",
        SIZE: "4 4",
    },
    "job-table-other-names/eagle_like.csv --nodes 200": {
        "execution_time": "3600",
        "requested_time": "7200",
        SIZE: "72",
    },
    "job-table-other-names/eagle_like.csv --nodes 200 --columns JobID,User,Account,Partition,QOS,"
    "x,NNodes,NCPUS,y,z,Submit,Start,End,ElapsedRaw,State": {"execution_time": "3600"},
    "job-table-other-names/gpu_trace.csv --nodes 200": {
        "success": "1 0",
        "recorded_waiting_time": "0 60",
        "partition": " ",
    },
    "job-table-other-names/alcf_like.csv --nodes 200": {SIZE: "128", "requested_time": "7200"},
    "job-table-other-names/five_columns.csv --nodes 200": {SIZE: "2", "requested_time": "7200"},
    "outages-outside-the-run/log.swf --outages outages-outside-the-run/dates.csv": {
        "starting_time": "64800"
    },
    "pbs-accounting-log/20240502 --nodes 4": {SIZE: "4", "execution_time": "3600"},
    "sacct-allocgres-total/total.txt --nodes 4 --cores 16 --gpus 4": {"success": "1 1"},
    "sacct-array-tasks-share-an-id/jobs.csv --nodes 4": {"execution_time": "3600 7200 10800"},
    "sacct-cancelled-before-start/jobs.txt --nodes 8": {
        "waiting_time": "0 0",
        "recorded_waiting_time": "0 0",
    },
    "sacct-cut-off-job-ids/with_steps.txt --nodes 8": {"job_id": "12345678_100 12345678_101"},
    "sacct-cut-off-job-ids/allocations.txt --nodes 12": {SIZE: "4 4 4"},
    "sacct-daylight-saving/jobs.txt --nodes 4": {"execution_time": "3600 1800 1800"},
    "sacct-json/sacct.json --nodes 4": {SIZE: "4", "execution_time": "3600"},
    "sacct-replay-fidelity/held.txt --nodes 4": {"recorded_waiting_time": "0 0"},
    "sacct-replay-fidelity/het.txt --nodes 4 --policy easy": {
        "job_id": "79 80",
        SIZE: "2 4",
        "starting_time": "1714635000 1714638600",
    },
    "sacct-replay-fidelity/states.txt --nodes 2000": {
        "success": "0 0 0 1",
        "requested_time": "3600 3620 3600 -1",
    },
    "sacct-saved-by-a-spreadsheet/serial_dates.csv --nodes 4": {
        "submission_time": "1714629600 1714716000",
        "waiting_time": "0 0",
    },
    "sacct-saved-by-a-spreadsheet/thousands_points.csv --nodes 2000": {
        SIZE: "1024",
        "execution_time": "3600",
    },
    "sacct-saved-by-a-spreadsheet/float_ids.csv --nodes 4": {"job_id": "1", SIZE: "4"},
    "sacct-saved-by-a-spreadsheet/timedelta.csv --nodes 4": {
        "execution_time": "3600",
        "requested_time": "172800",
    },
    "small-refusals/jobs.txt --nodes 4 --outages small-refusals/outages.csv": {
        "waiting_time": "3600 0"
    },
    "swf-preceding-job/chain.swf": {"starting_time": "0 100 170"},
}


@pytest.mark.parametrize("words", RIGHT_COLUMNS)
def test_the_jobs_are_right(run, words):
    outcome = run(words)
    assert {name: outcome.column(name) for name in RIGHT_COLUMNS[words]} == RIGHT_COLUMNS[words]


@pytest.mark.parametrize(
    ("words", "jobs", "skipped"),
    [
        ("logs/table_array.txt --nodes 8", 50, {}),
        ("sacct-cut-off-job-ids/with_steps.txt --nodes 8", 2, {"a step of a job": 4}),
        ("sacct-cancelled-before-start/jobs.txt --nodes 8", 2, {"it never started": 1}),
        ("swf-cancelled-in-queue/log.swf", 2, {"cancelled before it started": 1}),
        (f"{TEN_DAYS} --from 2024-01-04", 14, {}),
        (f"{TEN_DAYS} --to 1w", 14, {}),
        (f"{TEN_DAYS} --from 1704326400 --to 1e12 --load 150%", 14, {}),
        (f"{TEN_DAYS} --to 1000000000", 20, {}),
        (f"{TEN_DAYS} --to 2days", 4, {}),
        (f"{TEN_DAYS} --to 36:00:00", 3, {}),
        (f"{TEN_DAYS} --to 1d12h", 3, {}),
    ],
)
def test_the_count_is_right(run, words, jobs, skipped):
    outcome = run(words)
    assert (outcome.summary["jobs"], outcome.skipped) == (jobs, skipped)


@pytest.mark.parametrize(
    ("words", "parts"),
    [
        ("logs/table_cut.txt --nodes 8", ['"User"', '"Timelimit"', '"AllocTRES"', "sacct -P"]),
        ("logs/window.txt --nodes 1", ['job "1"', "--from 2024-01-01T00:00:00"]),
        ("sacct-daylight-saving/jobs.txt --nodes 4", ["SLURM_TIME_FORMAT=%s"]),
        (
            "outages-outside-the-run/jobs.txt --nodes 4 --outages "
            "outages-outside-the-run/seconds.csv",
            ["every outage ends before the first submission", "1970-01-01"],
        ),
        ("logs/cancelled.swf --outages logs/dated_outage.csv", ["every outage", "has no dates"]),
    ],
)
def test_what_cannot_be_mended_is_named(run, words, parts):
    warnings = run(words).warnings
    assert [part for part in parts if part not in warnings] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"{TEN_DAYS} --to 1x", "or a date such as"),
        (f"{TEN_DAYS} --to 20240104", "a date or seconds"),
        (f"{TEN_DAYS} --to 10:00", "hours or with minutes"),
        (f"{TEN_DAYS} --malleable 0.5x", "expected a share"),
        (f"{TEN_DAYS} --mtbf 2024-01-04", "expected a time"),
        (f"{TEN_DAYS} --max-input-bytes 1K", "past the limit of 1024 bytes"),
        ("logs/cancelled.swf --from 2024-01-04", "clock has none"),
    ],
)
def test_a_flag_that_cannot_be_read_whole_is_refused(tmp_path, words, message):
    done = command("run", "--workload", *words.split(), "--out", tmp_path, cwd=CASES)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_decimal_comma_is_a_share(run):
    assert run(f"{TEN_DAYS} --malleable 0,5").column("job_type").count("malleable") == 10


def test_a_dated_outage_hits_by_the_logs_start_time(run):
    outcome = run("logs/deps.swf --outages logs/dated_outage.csv")
    assert outcome.column("finish_time", "allocations.csv").split()[0] == "28800"
    (warning,) = outcome.warnings.splitlines()  # None is about the outage.
    assert warning.endswith("does not state them: memory (2 jobs)")


def test_old_columns_for_gpus_count_for_the_job_or_for_each_node(run):
    for name, expected in (("total", "4 4"), ("per_node", "2")):
        outcome = run(f"sacct-allocgres-total/{name}.txt --nodes 4 --cores 16 --gpus 4")
        assert outcome.column("gpus_per_node", "allocations.csv") == expected


def converted(log, folder, ending):
    done = command("workload", "convert", log, "--out", folder / f"converted.{ending}")
    assert done.returncode == 0, done.stderr
    return folder / f"converted.{ending}"


@pytest.mark.parametrize("ending", ["json", "swf"])
def test_cpus_stay_cpus_through_a_conversion(run, tmp_path, ending):
    log = CASES / "logs/cpus.txt"
    for path in (log, converted(log, tmp_path, ending)):
        outcome = run(f"{path} --nodes 100 --cores 36")
        assert (outcome.column("job_id"), outcome.column(SIZE)) == ("3 7_1 2", "2 1 4")


@pytest.mark.parametrize("ending", ["json", "swf"])
def test_a_real_export_gives_the_same_run_through_a_conversion(run, tmp_path, ending):
    log = outside_data("sacct/epcc-cirrus-2024Q1.csv")
    tables = [
        (run(f"{path} --nodes 368 --cores 36 --policy easy").out / "jobs.csv").read_text()
        for path in (log, converted(log, tmp_path, ending))
    ]
    assert tables[0] == tables[1]


@pytest.mark.parametrize(
    ("name", "sizes", "run_times"),
    [
        ("lsf-accounting.log", "128 128", "40368 40368"),
        ("sge-accounting.log", "1", "60"),
        ("uge-accounting.log", "1 16", "60 12837.318"),
        (
            "pbs-accounting.log",
            "32 32 4 65 12 28 28 28 48",
            "2197 2197 9350 156 156 8407 100000 100000 36072",
        ),
        ("sacct-21.08.json", "4 4", "86307 20615"),
        ("slurmrestd-24.11/slurmdb-job-completed.json", "32", "61"),
        ("slurmrestd-25.11/slurmdb-job-completed.json", "4", "30"),
    ],
)
def test_real_accounting_files(run, name, sizes, run_times):
    outcome = run(f"{outside_data('measured/formats') / name} --nodes 1000")
    assert outcome.column(SIZE) == sizes
    found = [round(float(seconds), 3) for seconds in outcome.column("execution_time").split()]
    assert found == [float(seconds) for seconds in run_times.split()]


@pytest.mark.parametrize(
    ("name", "machine", "size"),
    [("mira", "--nodes 49152 --cores 16", "node_num"), ("philly", "--nodes 2490", "gpu_num")],
)
def test_public_tables_of_jobs(run, name, machine, size):
    path = outside_data(f"measured/logs/{name}.csv.gz")
    table = pd.read_csv(path).sort_values("submit_time", kind="stable")
    jobs = pd.read_csv(run(f"{path} {machine} --policy easy").out / "jobs.csv")
    for ours, theirs in (
        (SIZE, size),
        ("execution_time", "run_time"),
        ("recorded_waiting_time", "wait_time"),
    ):
        assert list(jobs[ours]) == list(table[theirs])
