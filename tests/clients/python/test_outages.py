"""Nodes that leave for good."""

import pytest
from conftest import in_memory, swf

import batchloop
from batchloop import errors


def in_order(cluster):
    for job in list(cluster.queue):
        if not cluster.fits(job):
            break
        cluster.start(job)


def with_outages(rows):
    scenario = in_memory(2, swf((0, 100, 2), (1, 10, 2), (2, 10, 1), (500, 10, 2)))
    scenario["files"]["outages"] = f"start,end,nodes,kind\n{rows}".encode()
    return {**scenario, "outages": "outages"}


@pytest.mark.parametrize(
    ("rows", "rejected"),
    [
        ("30,,1,failure", 3),
        ("30,,1,maintenance", 3),
        ("30,,1,drain", 2),
        ("30,60,1,failure\n50,,1,failure", 3),
        ("30,9000,1,failure", 0),
    ],
)
def test_a_job_that_can_never_fit_again_is_rejected(rows, rejected):
    summary = batchloop.run(in_order, **with_outages(rows)).summary
    assert (summary["rejected"], summary["completed"]) == (rejected, 4 - rejected)


def test_a_refused_step_does_not_lose_the_rejections():
    with batchloop.Simulation(**with_outages("30,,1,failure")) as simulation:
        simulation.run(in_order, until=30)
        simulation.cluster.wake_at(-1)
        with pytest.raises(errors.RefusedError):
            simulation.step()
        assert list(simulation.cluster.gone) == [1]
        simulation.run(in_order)
        assert simulation.results().summary["rejected"] == 3
