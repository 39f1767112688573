"""A server's stored runs, through upgrades, damage and a full disk."""

import json
import re
import resource
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, in_memory, swf
from damage import damages
from pandas.testing import assert_series_equal
from runs import eventually, without_provenance
from served import call, command, connect, first_fit, listings, stored_files

import batchloop

STORED = ROOT / "tests/data/stored"
INPUTS = STORED / "0.1.0/inputs"
FLAGS = {
    line.split()[0]: line.split()[1:]
    for line in (STORED / "0.1.0/runs.txt").read_text().splitlines()
}
EXACTLY = {"check_exact": True, "check_dtype": False}
FORMATS = sorted(path.parent for path in STORED.glob("*/state"))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same_results(found, expected):
    """Later releases may add columns and keys. Release 0.1.0 had the slowdowns of flexible and
    requeued jobs wrong, and the waits of requeued ones."""
    found, expected = batchloop.Results(found), batchloop.Results(expected)
    assert found.allocations[expected.allocations.columns].equals(expected.allocations)
    old, new = expected.jobs, found.jobs
    requeued = old["requeues"] > 0
    either = requeued | (old["job_type"] != "rigid")
    corrected = {"waiting_time": requeued, "bounded_slowdown": either, "stretch": either}
    for column in old:
        kept = ~corrected[column] if column in corrected else old.index
        assert_series_equal(new.loc[kept, column], old.loc[kept, column], **EXACTLY)
    changed = [f"mean_{column}" for column, rows in corrected.items() if rows.any()]
    for key, value in expected.summary.items():
        assert key in ("crc32", "files", *changed) or found.summary[key] == value, key


def as_stored(files):
    """Only a client knows the name of its scheduler."""
    return without_provenance(files, ["scheduler"])


def restart_with(server, folders):
    server.stop()
    for name, folder in folders.items():
        shutil.copytree(folder, server.simulations / name)
    server.start()


def run_on(server, out, *flags):
    return command("run", *flags, "--server", server.address, "--out", out, cwd=INPUTS)


def limit_files(server, size):
    """A write past it fails part way, as on a full disk."""
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def take_steps(server, steps, run_time=50):
    jobs = swf(*((number * 10, run_time, 1 + number % 3) for number in range(steps)))
    simulation = batchloop.Simulation(connect(server), **in_memory(4, jobs))
    for _ in range(steps):
        first_fit(simulation.cluster)
        simulation.step()
    return simulation


@pytest.mark.parametrize("release", FORMATS, ids=lambda path: path.name)
def test_what_a_release_stored_opens_whole(release, server, tmp_path):
    folders = {path.name: path for path in (release / "state/simulations").iterdir()}
    restart_with(server, folders)
    for name, folder in folders.items():
        expected = files_in(next(STORED.glob(f"*/expected/{name}")))
        assert_same_results(stored_files(connect(server), name), expected)
        if name.endswith("-finished"):
            assert stored_files(connect(server), name)["jobs.csv"] == expected["jobs.csv"]
        replay = command("replay", folder, "--out", tmp_path / name)
        assert "matches all" in replay.stdout, replay.stderr
        assert_same_results(files_in(tmp_path / name), expected)
    assert not any(told.HasField("problem") for told in listings(connect(server)).values())


@pytest.mark.parametrize("name", FLAGS)
def test_a_half_run_of_format_1_is_migrated_and_goes_on(name, server, tmp_path):
    old = STORED / f"0.1.0/state/simulations/{name}-half"
    restart_with(server, {"half": old})
    call(connect(server), "GetState", simulation_id="half")
    server.stop()
    folder = server.simulations / "half"
    assert (folder / "inputs").read_bytes().startswith(b"batchloop inputs 2\n")
    assert (folder / "inputs-format-1").read_bytes() == (old / "inputs").read_bytes()
    (folder / "inputs-format-1").unlink()
    server.start()
    done = run_on(server, tmp_path / "out", *FLAGS[name], "--resume", "half")
    assert done.returncode == 0, done.stderr
    assert_same_results(
        files_in(tmp_path / "out"), files_in(STORED / f"0.1.0/expected/{name}-finished")
    )


def test_a_run_of_format_1_keeps_a_node_that_is_now_batsims_master(server):
    restart_with(server, {"old": STORED / "0.1.0-batsim/state/simulations/batsim"})
    state = call(connect(server), "GetState", simulation_id="old")
    assert state.info.machine.num_nodes == 3


def test_the_replay_of_half_a_run_spares_whole_results(tmp_path):
    for name in ("swf-finished", "swf-half"):
        folder = STORED / "0.1.0/state/simulations" / name
        assert command("replay", folder, "--out", tmp_path).returncode == 0
    assert json.loads((tmp_path / "summary.json").read_text())["unfinished"] == 0
    assert json.loads((tmp_path / "partial/summary.json").read_text())["partial"]


def test_every_kind_of_scenario_comes_back_from_its_resolved_form(server, tmp_path):
    data, examples = ROOT / "tests/data", ROOT / "examples"
    latin_1 = tmp_path / "log.txt"
    latin_1.write_bytes(b"JobID|User|Submit|Elapsed|NCPUS\n1|Ren\xe9|2024-01-01T00:00:00|01:00|1\n")
    scenarios = [[path, "--policy=fcfs-grow"] for path in data.glob("elastisim/*/config.json")]
    scenarios += [
        ["--platform", folder / "platform.xml", "--workload", folder / "workload.json"]
        for folder in data.glob("batsim/*")
    ]
    wave, lublin = examples / "idle-wave", ["--generate=lublin", "--jobs=9", "--communication=0.3"]
    (tmp_path / "wave").write_text((wave / "jobs.json").read_text().replace("20000", "20"))
    scenarios += [
        ["--platform", wave / "machine.json", "--workload", tmp_path / "wave"],
        ["--platform", examples / "sharp/frontera.json", *lublin],
        ["--platform", examples / "grap/reconfigurable.json", *lublin, "--policy=grap"],
        ["--generate=deep-learning", "--nodes=8", "--throttle=0.5", "--sample-every=1h"],
        ["--workload", latin_1, "--nodes=1"],
    ]
    for number, flags in enumerate(scenarios):
        out = tmp_path / str(number)
        done = run_on(server, out / "live", *flags, "--keep", number)
        assert done.returncode == 0, done.stderr
        replay = command("replay", server.simulations / str(number), "--out", out / "again")
        assert "matches all" in replay.stdout, (flags, replay.stderr)
        assert as_stored(files_in(out / "again")) == as_stored(files_in(out / "live")), flags


def test_a_stored_run_holds_nothing_that_a_reader_would_see_again(server):
    log = swf((0, 10, 1))
    simulation = batchloop.Simulation(connect(server), **in_memory(1, log))
    for content in files_in(server.simulations / simulation.id).values():
        assert log.strip().encode() not in content


def change_the_model(server, simulation):
    """Its jobs get other run times, which is all that a corrected model looks like to a journal."""
    other = take_steps(server, 40, run_time=51)
    server.kill()
    shutil.copy(server.simulations / other.id / "inputs", server.simulations / simulation.id)
    server.start()


def test_under_a_corrected_model_a_finished_run_gives_its_stored_results(server, tmp_path):
    simulation = take_steps(server, 40)
    simulation.run(first_fit)
    told = as_stored(simulation.results().files)
    change_the_model(server, simulation)
    assert as_stored(stored_files(connect(server), simulation.id)) == told
    replay = command("replay", server.simulations / simulation.id, "--out", tmp_path / "out")
    assert replay.returncode == 0 and "stored results" in replay.stderr
    assert as_stored(files_in(tmp_path / "out")) == told


@pytest.mark.parametrize("end", ["a stop", "a crash after a rest"])
def test_under_a_corrected_model_an_unfinished_run_keeps_its_history(end, server):
    simulation = take_steps(server, 40)
    folder = server.simulations / simulation.id
    results = simulation.results().files
    state = call(connect(server), "GetState", simulation_id=simulation.id)
    if end == "a stop":
        restart_with(server, {})
    else:
        eventually((folder / "results").exists)
    change_the_model(server, simulation)
    before, connection = files_in(folder), connect(server)
    assert as_stored(stored_files(connection, simulation.id)) == as_stored(results)
    assert call(connection, "GetState", simulation_id=simulation.id) == state
    simulation.connection = connection
    with pytest.raises(batchloop.BatchloopError, match="computes the run differently"):
        simulation.step()
    assert listings(connection)[simulation.id].problem.reason == "other_model"
    assert files_in(folder) == before
    simulation.reset()
    simulation.run(first_fit)


def cut_in_half(content):
    return content[: len(content) // 2]


def zero_the_end(content):
    return content[: -len(content) // 4].ljust(len(content), b"\0")


@pytest.mark.parametrize("damage", [cut_in_half, zero_the_end, lambda content: b""])
@pytest.mark.parametrize("release", [STORED / "0.1.0", STORED / "format-2"], ids=lambda p: p.name)
def test_a_damaged_journal_is_told_left_alone_and_hides_no_results(
    release, damage, server, tmp_path
):
    shutil.copytree(release / "state/simulations/swf-finished", tmp_path / "a")
    (tmp_path / "a/journal").write_bytes(damage((tmp_path / "a/journal").read_bytes()))
    restart_with(server, {"a": tmp_path / "a"})
    connection, expected = connect(server), files_in(STORED / "0.1.0/expected/swf-finished")
    assert "journal" in listings(connection)["a"].problem.message
    assert "damaged" in command("simulations", "list", "--server", server.address).stdout
    assert_same_results(stored_files(connection, "a"), expected)
    with pytest.raises(batchloop.LostError):
        call(connection, "GetState", simulation_id="a")
    replay = command("replay", tmp_path / "a", "--out", tmp_path / "out")
    assert replay.returncode == 1 and "journal" in replay.stderr
    assert_same_results(files_in(tmp_path / "out"), expected)
    assert "simulations results a" in run_on(server, tmp_path / "new", "--resume=a").stderr
    command("simulations", "results", "a", "--server", server.address, "--out", tmp_path / "got")
    assert files_in(tmp_path / "got") == files_in(tmp_path / "out")
    assert files_in(server.simulations / "a") == files_in(tmp_path / "a")

    key = call(connection, "TakeOver", simulation_id="a").steering_key
    call(connection, "Reset", simulation_id="a", steering_key=key)
    restart_with(server, {})
    assert run_on(server, tmp_path / "new", *FLAGS["swf"], "--resume=a").returncode == 0
    assert_same_results(files_in(tmp_path / "new"), expected)


@pytest.mark.parametrize("kind", ["finished", "half", "crashed", "finished-1", "half-1"])
def test_random_damage_gives_the_whole_or_an_error(kind, server, tmp_path):
    if kind.endswith("-1"):
        whole = STORED / f"0.1.0/state/simulations/malleable-{kind[:-2]}"
    else:
        simulation = take_steps(server, 40)
        if kind == "finished":
            simulation.run(first_fit)
        server.kill() if kind == "crashed" else server.stop()
        whole = shutil.move(server.simulations / simulation.id, tmp_path / "whole")
        server.start()
    copies = {"whole": files_in(whole)}
    for name, content in files_in(whole).items():
        for number, damaged in enumerate(damages(content)):
            # In format 1, nothing tells how long the journal of an unfinished run was.
            if (kind, name) != ("half-1", "journal") or len(damaged) == len(content):
                copies[f"{name}-{number}"] = {**copies["whole"], name: damaged}
    server.stop()
    for copy, files in copies.items():
        (server.simulations / copy).mkdir()
        for name, content in files.items():
            (server.simulations / copy / name).write_bytes(content)
    server.start()
    connection = connect(server)

    refused = set()
    results = stored_files(connection, "whole")
    state = call(connection, "GetState", simulation_id="whole")
    for copy in copies:
        try:
            found = stored_files(connection, copy)
            if found != results:  # then a replay has made them, with what this release adds
                assert_same_results(found, results)
        except batchloop.BatchloopError:
            assert not kind.startswith("finished"), copy
            refused.add(copy)
        try:
            assert call(connection, "GetState", simulation_id=copy) == state, copy
        except batchloop.BatchloopError:
            refused.add(copy)
    assert len(refused) > 50
    told = listings(connection)
    for copy in refused:
        assert told[copy].problem.message, copy
        assert (
            files_in(server.simulations / copy).items()
            >= {name: content for name, content in copies[copy].items() if name != "status"}.items()
        ), copy


def test_starting_reads_no_more_of_long_journals_than_of_short_ones(serve):
    def bytes_read_at_start(steps):
        server = serve()
        simulation = take_steps(server, steps)
        for _ in range(20):
            simulation.fork(journal=True, temporary=False)
        server.kill()
        server.start()
        counters = Path(f"/proc/{server.process.pid}/io").read_text()
        assert [told.step for told in listings(connect(server)).values()] == [steps] * 21
        return int(re.search(r"rchar: (\d+)", counters)[1])

    assert bytes_read_at_start(2000) < bytes_read_at_start(5) + 20_000


def test_a_run_outlives_a_full_disk_and_goes_on(serve, tmp_path):
    server = serve("--max-abandoned-seconds=1")
    flags = [*FLAGS["swf"][:2], "--policy=fair-share", "--malleable=0.3"]
    assert run_on(server, tmp_path / "whole", *flags, "--keep=whole").returncode == 0
    limit_files(server, (server.simulations / "whole/journal").stat().st_size - 1000)
    stopped = run_on(server, tmp_path / "out", *flags)
    assert stopped.returncode == 1
    kept = re.search(r"--resume (\w+)", stopped.stderr)[1]
    limit_files(server, resource.RLIM_INFINITY)
    restart_with(server, {})
    assert not listings(connect(server))[kept].temporary

    other = run_on(server, tmp_path / "out", *flags, "--seed=9", "--resume", kept)
    assert other.returncode == 2 and "flags" in other.stderr
    other = run_on(server, tmp_path / "out", "--policy=fcfs", "--resume", kept)
    assert other.returncode == 2 and "does not repeat" in other.stderr
    assert run_on(server, tmp_path / "out", *flags, "--resume", kept).returncode == 0
    assert files_in(tmp_path / "out") == files_in(tmp_path / "whole")
    assert listings(connect(server)).keys() == {"whole", kept}
