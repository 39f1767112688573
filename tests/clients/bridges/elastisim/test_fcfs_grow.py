"""`fcfs-grow` against ElastiSim's example scheduler, where many events share an instant."""

import json
import random

import pytest
import zmq
from conftest import sleeper
from runs import Run, need_zeromq, rigid

from bench.elastisim_scheduler import fcfs_grow, serve


@pytest.mark.parametrize("seed", range(3))
def test_it_decides_as_the_example_scheduler_does(tmp_path_factory, seed):
    need_zeromq()
    folder, draw = tmp_path_factory.mktemp("g"), random.Random(seed)
    jobs = [
        rigid(time, draw.randint(1, 4), 10 * draw.randint(1, 4))
        if (kind := draw.choice(["rigid", "moldable", "malleable"])) == "rigid"
        else sleeper(kind, draw.randint(1, 3), draw.randint(4, 9), "10", draw.randint(1, 4), time)
        for time in sorted(10 * draw.randint(0, 30) for _ in range(60))
    ]
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    scenario, url = ["--workload", folder / "jobs.json", "--nodes=16"], f"ipc://{folder}/z"
    built_in = Run(folder, *scenario, "--policy=fcfs-grow").checked()
    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.rcvtimeo, socket.linger = 60_000, 1000
        example = Run(folder, *scenario, f"--scheduler=elastisim:{url}")
        socket.connect(url)
        assert list(serve(socket, fcfs_grow))
        assert example.checked().jobs == built_in.jobs
