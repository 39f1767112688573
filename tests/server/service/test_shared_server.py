"""A server with several users, and clients that vanish or hang."""

import contextlib
import gc
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from conftest import BATCHLOOP, ROOT, in_memory, lack, output_of, sleeper, swf
from runs import children_of, eventually, is_gone
from served import call, command, connect, first_fit, listings, stored_files

import batchloop
from batchloop.v1 import simulator_pb2 as wire

LOG = in_memory(2, swf((0, 10, 1), (5, 10, 2)))
TOKENS = {name: name * 8 for name in ("alice", "bob", "boss")}


def endless():
    """Two writers that contend 10^12 times, so that no step can skip ahead."""
    tasks = [{"type": "pfs_write", "bytes": size, "pattern": "uniform"} for size in (1e9, 1.37e9)]
    jobs = [sleeper("moldable", 1, 1, iterations=1e12, tasks=[task]) for task in tasks]
    return in_memory(2, {"jobs": jobs})


def workers_of(server):
    return children_of(server.process.pid)


@pytest.fixture
def open_folder():
    """One that every user can enter, with a copy of the command."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        shutil.copy(BATCHLOOP, name)
        yield Path(name)


def as_another_user(*words):
    switch = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    if os.geteuid() != 0:
        switch = ["sudo", "-n", *switch]
    if not shutil.which(switch[0]) or subprocess.run([*switch, "true"]).returncode != 0:
        lack("way to become another user")
    return subprocess.run([*switch, *map(str, words)], text=True, capture_output=True, cwd="/")


@contextlib.contextmanager
def serving(*flags, umask=0):
    with subprocess.Popen(
        [BATCHLOOP, "serve", "--attached", *map(str, flags)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        umask=umask,
    ) as process:
        yield process.stdout.readline().strip()


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "localhost:0", "[::1]:0", "unix:{}/socket"])
def test_without_a_token_another_local_user_is_refused(listen, open_folder):
    (open_folder / "log").write_text(swf((0, 10, 1)))
    run = ["run", "--nodes=1", "--workload", open_folder / "log", "--out", open_folder / "out/a"]
    (open_folder / "out").mkdir()
    (open_folder / "out").chmod(0o777)
    state = open_folder / "state"
    with serving("--listen", listen.format(open_folder), "--state", state) as address:
        if not address and listen.startswith("["):
            pytest.skip("this machine has no IPv6")
        mine = batchloop.Simulation(address, **LOG)
        for words in (run, ["simulations", "list"], ["simulations", "delete", mine.id]):
            done = as_another_user(open_folder / "batchloop", *words, "--server", address)
            assert done.returncode == 1 and not done.stdout
            assert re.search("only the user who runs it|Permission denied", done.stderr)
        assert as_another_user("ls", state / "simulations" / mine.id).returncode != 0
        assert listings(mine.connection).keys() == {mine.id}
        assert command(*run, "--server", address).returncode == 0


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "unix:{}/socket"])
def test_a_token_or_insecure_lets_another_user_in(listen, open_folder):
    token = open_folder / "token"
    token.write_text("0123456789abcdef\n")
    for flags, shown in (["--insecure"], []), (["--token-file", token],) * 2:
        with serving(
            "--listen", listen.format(open_folder), *flags, umask=0o22 if shown else 0
        ) as address:
            words = ["simulations", "list", "--server", address, *shown]
            assert as_another_user(open_folder / "batchloop", *words).returncode == 0


@pytest.fixture
def site(serve, tmp_path):
    (tmp_path / "tokens").write_text(
        f"\ufeff# Our users\r\nalice {TOKENS['alice']}\r\n\r\n"
        f"bob\t{TOKENS['bob']} Max-Simulations=2 max-jobs=2  # a guest\r"
        f"boss {TOKENS['boss']} admin\r\n"
    )
    for name, token in TOKENS.items():
        (tmp_path / name).write_text(token)
    return serve("--token-file", tmp_path / "tokens", "--max-simulations=9")


def test_each_token_owns_its_simulations(site, tmp_path):
    alice, bob, boss = (connect(site, token=token) for token in TOKENS.values())
    hers = batchloop.Simulation(alice, **LOG)
    hers.run(first_fit)
    about, key = {"simulation_id": hers.id}, {"steering_key": hers._key}
    watch = wire.WatchSimulationRequest(**about)

    def play():
        twin = hers.fork()
        twin.connection, twin.id = bob, hers.id
        twin.baseline("easy")

    reads = [
        lambda: call(bob, "GetState", **about),
        lambda: stored_files(bob, hers.id),
        lambda: call(bob, "Fork", **about, fork_id="copy"),
        play,
    ]
    changes = [
        lambda: call(bob, "Step", **about, **key, step=9),
        lambda: bob.step(wire.StepRequest(**about, **key, step=9)),
        lambda: call(bob, "Reset", **about, **key),
        lambda: call(bob, "TakeOver", **about),
        lambda: call(bob, "Update", **about, shared=True),
        lambda: call(bob, "Delete", **about),
    ]
    for attempt in reads + changes:
        with pytest.raises(batchloop.LostError, match="there is no simulation"):
            attempt()
    with pytest.raises(batchloop.LostError):
        bob.download("WatchSimulation", watch, wire.WatchSimulationResponse)
    many = call(bob, "StepMany", requests=[wire.StepRequest(**about, **key, step=9)])
    assert many.results[0].error.reason == "not_found"
    assert not listings(bob)

    as_alice = ["--server", site.address, "--token-file", tmp_path / "alice"]
    assert command("simulations", "share", hers.id, *as_alice).returncode == 0
    site.kill()
    site.start()
    alice, bob, boss = (connect(site, token=token) for token in TOKENS.values())
    hers.connection = alice
    for attempt in reads:
        attempt()
    for attempt in changes:
        with pytest.raises(batchloop.BatchloopError, match="another's"):
            attempt()
    assert "copy" not in listings(alice)
    assert command("simulations", "unshare", hers.id, *as_alice).returncode == 0
    assert listings(bob).keys() == {"copy"}
    assert (listings(boss)["copy"].owner, listings(boss)[hers.id].owner) == ("bob", "alice")
    call(boss, "Delete", **about)


def test_each_token_has_its_limits(site):
    alice, bob, boss = (connect(site, token=token) for token in TOKENS.values())
    three_jobs = in_memory(2, swf(*[(0, 10, 1)] * 3))
    with pytest.raises(batchloop.LimitError, match="2 jobs"):
        batchloop.Simulation(bob, **three_jobs)
    for connection, most in (bob, 2), (alice, 3):
        made = [batchloop.Simulation(connection, **LOG) for _ in range(most)]
        with pytest.raises(batchloop.LimitError, match=f"{most} simulations .* token file"):
            made[0].fork()
        made[1].close()
        made[0].fork(temporary=False)
    batchloop.Simulation(boss, **three_jobs)


@pytest.mark.parametrize(
    ("limit", "scenario"),
    [("max-stored-bytes", LOG), ("max-workers", {**LOG, "engine": "simgrid"})],
)
def test_a_token_can_be_held_to_disk_and_workers(limit, scenario, serve, tmp_path):
    (tmp_path / "tokens").write_text(f"alice {TOKENS['alice']} {limit}=1\nbob {TOKENS['bob']}")
    server = serve("--token-file", tmp_path / "tokens")
    batchloop.Simulation(connect(server, token=TOKENS["alice"]), **scenario)
    with pytest.raises(batchloop.LimitError, match=limit):
        batchloop.Simulation(connect(server, token=TOKENS["alice"]), **scenario)
    batchloop.Simulation(connect(server, token=TOKENS["bob"]), **scenario)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a SECRET\nb SECRET", ":2: an earlier line"),
        ("a SECRET\na SECRET2", ":2: an earlier line"),
        ("SECRET\nSECRET2", ":1: expected a name"),
        ("SECRET alice", ":1: expected a name"),
        ("a SECRET SECRET2", "expected admin"),
        ("a SECRET max-jobs=1e3", "max-jobs: expected a whole number"),
        ("a SECRET max-simulations=10001", "server's own 10000"),
        ("# none yet", "expected a token"),
    ],
)
def test_a_bad_token_file_is_refused_without_showing_a_token(text, cause, tmp_path):
    (tmp_path / "tokens").write_text(text.replace("SECRET", "0123456789abcdef"))
    done = command("serve", f"--listen=unix:{tmp_path}/s", "--token-file", tmp_path / "tokens")
    assert done.returncode == 2 and cause in done.stderr and "0123456789" not in done.stderr


def test_the_systemd_unit_makes_a_token_and_demands_it(tmp_path):
    unit = (ROOT / "deploy/systemd/batchloop.service").read_text()
    # These two are all that systemd would put in.
    unit = unit.replace("${STATE_DIRECTORY}", str(tmp_path)).replace("$$", "$")
    prepare = re.search("ExecStartPre=(.*)", unit)[1]
    output_of("sh", "-c", prepare)
    token = (tmp_path / "token").read_text()
    output_of("sh", "-c", prepare)
    assert (tmp_path / "token").read_text() == token
    assert (tmp_path / "token").stat().st_mode & 0o777 == 0o600
    flags = re.search(r"ExecStart=batchloop serve (.*) \$OPTIONS", unit)[1].split()
    with serving(*flags, "--listen=127.0.0.1:0") as address:
        words = ["simulations", "list", "--server", address]
        assert "token" in command(*words).stderr
        assert command(*words, "--token-file", tmp_path / "token").returncode == 0


def test_the_command_lists_and_deletes(server):
    simulation = batchloop.Simulation(connect(server), **LOG)
    simulation.run(first_fit, until=12)
    fork = simulation.fork()
    table = command("simulations", "list", "--server", server.address).stdout
    user = output_of("id", "-un").strip()
    assert re.search(rf"{simulation.id} +{user} +\d+ s +running +1 of 2 jobs +[\d.]+ k?B\n", table)
    assert re.search(rf"{fork.id} .* in memory +temporary\n", table)
    done = command("simulations", "delete", "nope", simulation.id, "--server", server.address)
    assert done.returncode == 2 and "nope" in done.stderr
    assert listings(connect(server)).keys() == {fork.id}
    assert not list(server.simulations.iterdir())


@pytest.mark.parametrize("kept", ["baseline", "-1st"])
def test_the_command_that_a_run_suggests_can_be_pasted(kept, tmp_path):
    token = tmp_path / "bob's $HOME; token"
    token.write_text(TOKENS["bob"])
    with serving("--listen", f"unix:{tmp_path}/a(b)", "--token-file", token) as address:
        access = ["--server", address, "--token-file", token]
        scenario = ["--generate=lublin", "--nodes=8", "--jobs=5"]
        said = output_of(BATCHLOOP, "run", *scenario, *access, f"--keep={kept}", "--out", tmp_path)
        words = re.search("until `batchloop (.*)`", said)[1]
        assert output_of("sh", "-c", f'"$0" {words}', BATCHLOOP) == f"Deleted {kept}\n"


CLIENT = """
import sys, batchloop, batchloop.gym, gymnasium
scenario = {"server": sys.argv[1], "generate": "lublin", "nodes": 8, "jobs": 20}
simulation = batchloop.Simulation(**scenario)
forks = [simulation.fork(), simulation.fork(journal=True)]
env = gymnasium.make("batchloop/SelectJob-v0", **scenario)
print(simulation.id, flush=True)
sys.stdin.read()
"""


def test_temporary_simulations_go_with_their_clients_and_no_sooner(serve, tmp_path):
    server = serve("--max-abandoned-seconds=3")
    (tmp_path / "jobs").write_bytes(endless()["files"]["jobs"])
    run = [BATCHLOOP, "run", "--nodes=2", "--workload=jobs", "--server", server.address]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", CLIENT, server.address], **pipes) as python,
        subprocess.Popen([*run, "--out=a"], cwd=tmp_path) as temporary,
        subprocess.Popen([*run, "--out=b", "--keep=kept"], cwd=tmp_path) as keeping,
    ):
        try:
            kept = {"kept", python.stdout.readline().strip()}
            connection = connect(server)
            eventually(lambda: len(listings(connection)) == 6)
            everything = listings(connection).keys()
            # Nobody renews this one, so its end shows that a whole lease has passed.
            call(connection, "Fork", simulation_id=min(kept - {"kept"}), temporary=True)
            eventually(lambda: len(listings(connection)) <= 6)
            assert listings(connection).keys() == everything
        finally:
            for client in (python, temporary, keeping):
                client.kill()
    server.kill()
    server.start()
    connection = connect(server)
    eventually(lambda: listings(connection).keys() == kept)
    eventually(lambda: {path.name for path in server.simulations.iterdir()} == kept)


@pytest.mark.parametrize("private", [False, True])
def test_discarded_forks_do_not_pile_up(private, serve):
    connection = batchloop.Connection() if private else connect(serve("--max-simulations=3"))
    simulation = batchloop.Simulation(connection, **LOG)
    held = simulation.fork()
    for _ in range(20):
        simulation.fork().run(first_fit)
    gc.collect()
    assert len(listings(connection)) <= 3
    held.run(first_fit)
    connection.close()


def test_a_run_that_ends_early_hands_over_what_it_has():
    def only_the_first(cluster):
        if cluster.now == 0:
            first_fit(cluster)

    with pytest.raises(batchloop.StalledError) as stalled:
        batchloop.run(only_the_first, **LOG)
    results = stalled.value.partial_results
    assert results.summary["partial"] and list(results.jobs.job_id) == ["1"]


def test_clients_give_up_a_frozen_server_but_not_a_busy_or_an_idle_one(serve):
    frozen, healthy = serve(), serve()
    stuck, idle = (batchloop.Simulation(connect(s), **LOG) for s in (frozen, healthy))
    for simulation in (stuck, idle):
        simulation.step()
    # A call is silent for as long as its worker stands still.
    earlier = workers_of(healthy)
    busy = batchloop.Simulation(connect(healthy), **{**LOG, "engine": "simgrid"})
    (worker,) = workers_of(healthy) - earlier
    stopped = [frozen.process.pid, worker]
    with ThreadPoolExecutor() as threads:
        try:
            for pid in stopped:
                os.kill(pid, signal.SIGSTOP)
            waiting = threads.submit(busy.step)
            listing = threads.submit(command, "simulations", "list", "--server", frozen.address)
            with pytest.raises(batchloop.UnavailableError):
                threads.submit(stuck.step).result(timeout=120)
            assert listing.result(timeout=120).returncode == 1
            assert not waiting.done()
        finally:
            for pid in stopped:
                os.kill(pid, signal.SIGCONT)
    waiting.result()
    idle.run(first_fit)
    stuck.connection.retry_seconds = 60
    stuck.run(first_fit)


def test_a_client_may_ping_as_often_as_it_likes(server):
    simulation = batchloop.Simulation(connect(server), **endless())
    simulation.step()
    first_fit(simulation.cluster)
    options = [("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)]
    request = wire.StepRequest(
        simulation_id=simulation.id,
        steering_key=simulation._key,
        step=2,
        decisions=simulation.cluster.decisions,
    )
    with grpc.insecure_channel(server.address, options) as channel:
        step = channel.unary_unary("/batchloop.v1.SimulatorService/Step")
        with pytest.raises(grpc.RpcError) as end:
            step(request.SerializeToString(), timeout=5)
    assert end.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED


TORUS = b"""<?xml version='1.0'?><platform version="4.1"><cluster id="t" topology="TORUS"
 topo_parameters="20,20,25" prefix="n" radical="0-9999" suffix="" speed="1Gf" bw="1GBps" lat="1us"/>
</platform>"""


@pytest.mark.parametrize("bystander_has_journal", [True, False])
def test_deleting_does_not_wait_for_a_heavy_step(bystander_has_journal, serve):
    # So all three share one worker.
    server = serve("--max-workers=1")
    task = {"type": "cpu", "bytes": 1e12, "communication_pattern": "all_to_all"}
    job = {"type": "rigid", "submit_time": 0, "num_nodes": 10_000}
    jobs = {"jobs": [{**job, "application_model": {"phases": [{"tasks": [task]}]}}]}
    files = {"platform": TORUS, "jobs": json.dumps(jobs).encode()}
    scenario = {"platform": "platform", "workload": "jobs", "files": files}
    heavy, other, bystander = (
        batchloop.Simulation(connect(server), journal=journal, **scenario)
        for journal in (True, True, bystander_has_journal)
    )
    bystander.step()
    (worker,) = workers_of(server)

    def cpu_ticks():
        return int(Path(f"/proc/{worker}/stat").read_text().split()[13])

    before = cpu_ticks()
    with ThreadPoolExecutor() as threads:
        try:
            step = threads.submit(heavy.run, first_fit)
            eventually(lambda: cpu_ticks() > before + 50)
            for simulation in (other, heavy):
                threads.submit(simulation.close).result(timeout=20)
            assert listings(connect(server)).keys() == {bystander.id}
            if not bystander_has_journal:
                assert not is_gone(worker) and not step.done()
                bystander.close()
            assert isinstance(step.exception(timeout=20), batchloop.LostError)
            eventually(lambda: is_gone(worker))
            if bystander_has_journal:
                assert call(connect(server), "GetState", simulation_id=bystander.id).step == 1
        finally:
            server.kill()


def test_workers_are_sized_by_the_cores_that_the_server_may_use(serve):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        server = serve()
    finally:
        os.sched_setaffinity(0, cores)
    for _ in range(3):
        batchloop.Simulation(connect(server), **LOG)
    assert len(workers_of(server)) == 1
