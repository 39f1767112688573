"""A run under another program's scheduler that does not come to its end."""

import json
import signal

import pytest
from runs import jobs_in, need_zeromq
from test_batsim import delays, execute
from test_batsim import scheduler as scheduler


def setup_module():
    need_zeromq()


def assert_partial(run, cause):
    run.end(1)
    assert cause in run.messages
    assert f"are in {run.out / 'partial'}" in run.messages
    assert [path.name for path in run.out.iterdir()] == ["partial"]
    assert json.loads((run.out / "partial/summary.json").read_text())["partial"] is True
    assert len(jobs_in(run.out / "partial/jobs.csv")) == 1


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("cause", ["stalled", "interrupted"])
def test_it_leaves_the_jobs_that_have_ended(scheduler, server, remote, cause):
    scheduler.begin(delays(0, 0), *["--server", server.address] * remote)
    assert scheduler.reply(execute("w0!0", "0-1")) == ["JOB_COMPLETED"]
    if cause == "stalled":
        scheduler.send()
    else:
        scheduler.run.process.send_signal(signal.SIGINT)
    assert_partial(scheduler.run, cause)
