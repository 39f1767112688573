"""--nodes together with a SimGrid platform."""

import json

import pytest
from conftest import sleeper
from runs import Run, times

PLATFORM = """<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-{last}" speed="1Gf" core="2" bw="1GBps" lat="0s"/>
</platform>"""


def run_on(folder, hosts, *flags):
    job = sleeper("moldable", 2, 2)
    traffic = {"type": "cpu", "bytes": 4e9, "communication_pattern": "all_to_all"}
    job["application_model"]["phases"][0]["tasks"].append(traffic)
    (folder / "jobs.json").write_text(json.dumps({"num_nodes": 3, "jobs": [job] * 4}))
    (folder / "platform.xml").write_text(PLATFORM.format(last=hosts - 1))
    inputs = ["--workload", folder / "jobs.json", "--platform", folder / "platform.xml"]
    return Run(folder, *inputs, *flags)


@pytest.mark.parametrize("flag", ["--engine=fast", "--engine=simgrid", "--allocate=cores"])
def test_the_first_nodes_run_as_a_platform_of_that_size(tmp_path, server, flag):
    small = run_on(tmp_path, 3, flag).checked()
    assert max(times(small.jobs, "waiting_time")) > 0
    for where in ([], ["--server", server.address]):
        part = run_on(tmp_path, 8, flag, "--nodes=3", *where).checked()
        assert (part.findings(), part.messages) == (small.findings(), small.messages)


def test_a_platform_of_another_size_than_is_asked_for_gets_a_message(tmp_path):
    assert "--nodes 3 takes only the first" in run_on(tmp_path, 8).checked().messages
    assert "--nodes: expected at most 8" in run_on(tmp_path, 8, "--nodes=9").end(2).messages
