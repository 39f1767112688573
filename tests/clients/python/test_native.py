"""Simulations in the Python process."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import BATCHLOOP, ROOT, in_memory, swf
from runs import children_of, eventually, is_gone
from served import first_fit, listings

import batchloop
import batchloop.gym
from batchloop.native import MODULE_PATH

pytestmark = pytest.mark.skipif(
    Path(BATCHLOOP).parents[1].name != "build"
    and not (Path(BATCHLOOP).parents[1] / MODULE_PATH).exists(),
    reason="this preset has no native module",
)
LUBLIN = {"generate": "lublin", "jobs": 200, "nodes": 32}
XML = {"config": str(ROOT / "tests/data/elastisim/malleable/config.json")}
SCENARIOS = {
    "flat": {**LUBLIN, "malleable": 0.3, "mtbf": 1e6, "seed": 3},
    "shares": {**LUBLIN, "cores": 8, "memory": "64G", "allocate": "shares"},
    "generated": {
        "generate": "lublin",
        "jobs": 50,
        "platform": str(ROOT / "examples/grap/minimal.json"),
    },
    "xml": XML,
    "simgrid": {**XML, "engine": "simgrid"},
}


def writer(size):
    task = {"type": "pfs_write", "bytes": size, "pattern": "uniform"}
    phases = [{"iterations": 1e12, "tasks": [task]}]
    return {
        "type": "rigid",
        "submit_time": 0,
        "num_nodes": 1,
        "application_model": {"phases": phases},
    }


# The two jobs meet on the file system, so no step can skip ahead.
ENDLESS = in_memory(2, [writer(1e9), writer(1.37e9)])


def start_python(body, **options):
    """Runs `body` in a new interpreter, in which nothing else has simulated."""
    head = f"import batchloop, os, sys\nfrom served import first_fit\nENDLESS = {ENDLESS!r}\n"
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/support"}
    return subprocess.Popen(
        [sys.executable, "-c", head + textwrap.dedent(body)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        **options,
    )


def printed_by(body):
    with start_python(body) as child:
        printed, errors = child.communicate(timeout=120)
    assert (child.returncode, errors) == (0, "")
    return printed


@pytest.mark.parametrize("name", SCENARIOS)
def test_it_gives_the_bytes_that_a_server_gives(name, server):
    def story(where):
        with batchloop.Simulation(where, **SCENARIOS[name]) as simulation:
            for _ in range(5):
                first_fit(simulation.cluster)
                simulation.step()
            with simulation.fork() as future:
                future.run(first_fit)
                told = [simulation.results(), future.results()]
            simulation.reset(seed=7)
            simulation.run(first_fit)
            return [*told, simulation.results()]

    assert story(None) == story(server.address)


def test_environments_give_the_arrays_that_a_server_gives(server):
    def frames(where):
        envs = gymnasium.make_vec(
            "batchloop/SelectJob-v0", 3, server=where, episode_jobs=20, **LUBLIN
        )
        told = [envs.reset(seed=1)[0]]
        told += [envs.step(envs.action_masks().argmax(axis=-1))[:4] for _ in range(60)]
        envs.close()
        return told

    np.testing.assert_equal(frames(None), frames(server.address))


def test_only_simgrid_needs_another_process_and_stays_out_of_this_one():
    printed = printed_by(f"""
        import json, re
        from pathlib import Path
        from runs import children_of
        def state():
            children = children_of(os.getpid())
            status = Path("/proc/self/status").read_text()
            # The C library keeps the signals from 32 on for its threads.
            return len(children), re.findall(r"Sig(?:Cgt|Ign|Blk).*(.{{7}})", status)
        told = [state()]
        for scenario in {list(SCENARIOS.values())!r}:
            batchloop.run(first_fit, **scenario)
            told.append(state())
        assert "simgrid" not in Path("/proc/self/maps").read_text()
        print(json.dumps(told))""")
    children, signals = zip(*json.loads(printed), strict=True)
    assert children == (0, 0, 0, 0, 1, 1)
    assert all(handled == signals[0] for handled in signals)


def test_a_platform_on_which_simgrid_aborts_is_an_exception():
    host = "<host id='a' speed='1Gf' core='0'/>"
    xml = f"<platform version='4.1'><zone id='z' routing='Full'>{host}</zone></platform>"
    files = {"bad.xml": xml.encode(), "log": swf((0, 10, 1)).encode()}
    with pytest.raises(batchloop.BadInputError, match=r"bad\.xml"):
        batchloop.Simulation(platform="bad.xml", workload="log", files=files)
    assert batchloop.run(first_fit, **XML).summary["completed"] > 0


@pytest.fixture
def alarm():
    """Has `handler` called on this thread in a fifth of a second, as Python does on Ctrl-C."""
    usual = signal.getsignal(signal.SIGALRM)

    def set_for(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)

    yield set_for
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("engine", ["fast", "simgrid"])
def test_ctrl_c_stops_a_step_whose_handler_may_use_the_simulation(engine, alarm):
    times = []

    def look_and_stop(*_):
        times.append(listings(simulation.connection)[simulation.id].time)
        assert simulation.results().partial
        raise KeyboardInterrupt

    with batchloop.Simulation(**ENDLESS, engine=engine) as simulation:
        simulation.step()
        for _ in range(2):
            alarm(look_and_stop)
            with pytest.raises(KeyboardInterrupt):
                simulation.run(first_fit)
    assert 0 < times[0] < times[1]


@pytest.mark.parametrize("took_effect", [False, True])
def test_a_reset_that_ctrl_c_has_met_is_finished_by_the_next_call(took_effect, monkeypatch):
    with batchloop.Simulation(**LUBLIN) as simulation:
        simulation.run(first_fit, until=simulation.cluster.now + 1e4)
        call = simulation.connection.call

        def interrupted(*arguments):
            if took_effect:
                call(*arguments)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(simulation.connection, "call", interrupted)
            simulation.reset(first_job=50, num_jobs=20)
        simulation.run(first_fit)
        assert simulation.results() == batchloop.run(first_fit, **LUBLIN, first_job=50, num_jobs=20)


def test_ctrl_c_stops_a_baseline(alarm):
    with batchloop.Simulation(**ENDLESS) as simulation:
        alarm(signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            simulation.baseline("fcfs")


def test_a_long_baseline_is_not_disturbed_by_its_pauses(server):
    scenario = {"generate": "lublin", "jobs": 40_000, "nodes": 256}
    with (
        batchloop.Simulation(**scenario) as here,
        batchloop.Simulation(server.address, **scenario) as there,
    ):
        assert here.baseline("easy") == there.baseline("easy")


def test_ctrl_c_stops_the_loading_and_the_program_can_end_meanwhile():
    assert "stopped" in printed_by("""
        import signal
        first = batchloop.Simulation(generate="lublin", nodes=4)
        earlier_threads = set(os.listdir("/proc/self/task"))
        def stop_if_loading(_, frame):
            is_loading = set(os.listdir("/proc/self/task")) - earlier_threads
            if is_loading and frame.f_code.co_filename.endswith("native.py"):
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, stop_if_loading)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        try:
            batchloop.Simulation(generate="lublin", jobs=5_000_000, nodes=256, malleable=0.5)
        except KeyboardInterrupt:
            print("stopped")""")


def test_other_threads_run_during_a_step_and_can_end_it():
    simulation = batchloop.Simulation(**ENDLESS)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(simulation.run, first_fit)
        eventually(lambda: listings(simulation.connection)[simulation.id].time > 0)
        simulation.close()
        with pytest.raises(batchloop.LostError):
            running.result()


def test_threads_get_the_results_that_one_thread_gets():
    def result(seed):
        return batchloop.run(first_fit, **SCENARIOS["flat"] | {"seed": seed, "communication": 0.2})

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(result, range(12))) == list(map(result, range(12)))


def test_a_program_ends_while_a_daemon_thread_steps():
    assert "bye" in printed_by("""
        import threading, time
        simulation = batchloop.Simulation(**ENDLESS)
        threading.Thread(target=simulation.run, args=[first_fit], daemon=True).start()
        time.sleep(0.3)
        print("bye")""")


def test_a_forked_process_makes_its_own_simulations_and_spares_its_parents():
    assert "done" in printed_by(f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        expected = batchloop.run(first_fit, **{XML!r})
        simulation = batchloop.Simulation(**{XML!r})
        if os.fork() == 0:
            try:
                simulation.step()
            except batchloop.UnavailableError:
                simulation.close()
                sys.exit(batchloop.run(first_fit, **{XML!r}) != expected)
            sys.exit(1)
        assert os.wait()[1] == 0
        simulation.run(first_fit)
        assert simulation.results() == expected
        print("done")""")


def test_its_workers_end_with_the_program():
    with start_python(
        f"""
        simulation = batchloop.Simulation(**{XML!r})
        print("loaded", flush=True)
        input()""",
        stdin=subprocess.PIPE,
    ) as child:
        assert child.stdout.readline() == "loaded\n", child.stderr.read()
        (worker,) = children_of(child.pid)
        child.kill()
    eventually(lambda: is_gone(worker))


def test_a_lack_of_memory_is_an_exception():
    assert "out of memory" in printed_by("""
        import resource
        small = dict(generate="lublin", jobs=10, nodes=4)
        expected = batchloop.run(first_fit, **small)
        mapped = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (200 << 20), -1))
        try:
            batchloop.Simulation(generate="lublin", jobs=5_000_000, nodes=256)
        except batchloop.LimitError as error:
            print(error)
        assert batchloop.run(first_fit, **small) == expected""")


def test_a_command_without_its_module_serves_privately(tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(BATCHLOOP, tmp_path / "bin")
    printed = printed_by(f"""
        os.environ["BATCHLOOP_BIN"] = {str(tmp_path / "bin/batchloop")!r}
        with batchloop.Simulation(**{LUBLIN!r}) as simulation:
            simulation.run(first_fit)
            print(simulation.connection.address, simulation.summary()["makespan"])""")
    address, makespan = printed.split()
    assert address.startswith("unix:")
    assert float(makespan) == batchloop.run(first_fit, **LUBLIN).summary["makespan"]
