import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from conftest import BATCHLOOP, output_of
from folders import lab
from runs import rigid

from batchloop.results import Results

# The last looks like the checksum by which a file is known as ours.
NAMES = ["007", "=1+1", "NA", "batchloop parquet crc32=00000000"]


@pytest.fixture
def folder(tmp_path):
    sizes = zip(NAMES, [1, 2, 2, 9], strict=True)
    jobs = [rigid(0, nodes, 10, id=name, user=name, num_cores=nodes) for name, nodes in sizes]
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    output_of(BATCHLOOP, "run", "--workload=jobs.json", "--nodes=2", "--out=out", cwd=tmp_path)
    return tmp_path / "out"


def test_the_tables_of_a_run_keep_their_values_and_get_their_types(folder):
    assert lab("parquet", folder) == 0
    results = Results({path.name: path.read_bytes() for path in folder.glob("*.csv")})
    for name in ("jobs", "allocations"):
        expected = results.table(f"{name}.csv")
        found = pd.read_parquet(folder / f"{name}.parquet").astype(expected.dtypes)
        pd.testing.assert_frame_equal(found, expected)
    jobs = pq.read_table(folder / "jobs.parquet")
    assert jobs["job_id"].to_pylist() == NAMES
    assert jobs["allocated_cores"].to_pylist() == [1, 2, 2, None]
    types = {
        "submission_time": "double",
        "recorded_waiting_time": "double",
        "allocated_cores": "int64",
        "success": "bool",
        "account": "string",
        "allocated_resources": "string",
    }
    assert {name: str(jobs[name].type) for name in types} == types


def test_it_replaces_only_its_own_files_and_refuses_damaged_results(folder, capsys):
    assert lab("parquet", folder) == 0
    output_of(BATCHLOOP, "run", "--workload=../jobs.json", "--nodes=9", "--out=.", cwd=folder)
    assert lab("parquet", folder) == 0
    jobs = pq.read_table(folder / "jobs.parquet")
    assert jobs["success"].to_pylist() == [True] * 4

    pq.write_table(jobs.slice(1), folder / "jobs.parquet")
    assert lab("parquet", folder) == 2
    assert "move it away" in capsys.readouterr().err
    (folder / "jobs.csv").write_bytes((folder / "jobs.csv").read_bytes()[:-9])
    assert lab("parquet", folder, "--out", folder / "other") == 2
    assert "cut short" in capsys.readouterr().err
