"""What a scheduler sees of the meters."""

import pytest
from conftest import in_memory, swf

import batchloop


@pytest.mark.filterwarnings("ignore:--watts")
def test_a_scheduler_that_subscribes_sees_what_the_machine_and_each_job_draw():
    seen = []

    def scheduler(cluster):
        if not cluster.subscriptions.power_draw:
            assert cluster.watts is None
            cluster.subscribe(power_draw=True)
        for job in cluster.queue:
            cluster.start(job)
        readings = [(job.watts, job.peak_watts) for job in cluster.running]
        seen.append((cluster.now, cluster.watts, readings))

    scenario = in_memory(4, swf((0, 100, 2), (10, 20, 1)))
    batchloop.run(scheduler, **scenario, watts="idle=10,busy=110")
    assert seen[1:3] == [(10, 240, [(200, 200), (None, None)]), (30, 340, [(200, 200)])]
