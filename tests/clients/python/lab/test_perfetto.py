"""The export for Perfetto, read back with Perfetto's own messages."""

import json
import zlib
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pytest
from conftest import BATCHLOOP, output_of, sleeper
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from runs import rigid

from batchloop.lab.cli import main
from batchloop.lab.perfetto import tracks

ODD = '"}, <b>\\ batchloop perfetto crc32=00000000 é'


@dataclass
class Slice:
    name: str
    start: float
    arguments: dict
    end: float = np.nan
    inner: list = field(default_factory=list)

    def told(self):
        return self.name, self.start, self.end


def read_trace(path):
    """By the names of a track and its parent: its outermost slices, or its times and values.

    As Perfetto does, it sorts the events by time, and an end closes its track's latest slice.
    """
    packets = []
    for packet in Trace.FromString(path.read_bytes()).packet:
        packed = packet.compressed_packets
        packets += Trace.FromString(zlib.decompress(packed)).packet if packed else [packet]
    known, events = {}, []
    for packet in packets:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in known
            assert track.parent_uuid in known or not known
            known[track.uuid] = track
        else:
            assert packet.track_event.track_uuid in known
            events.append(packet)
    found, stacks = defaultdict(list), defaultdict(list)
    for packet in sorted(events, key=lambda packet: packet.timestamp):
        event, time = packet.track_event, packet.timestamp / 1e9
        track, stack = known[event.track_uuid], stacks[event.track_uuid]
        outermost = found[known[track.parent_uuid].name, track.name]
        assert track.HasField("counter") == (event.type == TrackEvent.TYPE_COUNTER)
        if event.type == TrackEvent.TYPE_COUNTER:
            outermost.append((time, event.double_counter_value))
        elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
            notes = {a.name: a.string_value or a.double_value for a in event.debug_annotations}
            (stack[-1].inner if stack else outermost).append(new := Slice(event.name, time, notes))
            stack.append(new)
        else:
            stack.pop().end = time
    assert not any(stacks.values())
    return dict(found)


def simulate(folder, jobs, *flags):
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    output_of(BATCHLOOP, "run", "--workload", folder / "jobs.json", *flags, "--out", folder / "run")
    return json.loads((folder / "run/summary.json").read_text())


def export(folder, *flags):
    assert main(["perfetto", str(folder / "run"), "--out", str(folder), *flags]) == 0
    return read_trace(folder / "run.pftrace")


def area(steps):
    times, values = np.array(steps).T
    return (np.diff(times) * values[:-1]).sum()


def test_a_job_shows_its_waits_its_sizes_and_its_attempts(tmp_path):
    (tmp_path / "outages.csv").write_text("start,end,nodes,kind\n110,120,0-3,failure\n")
    jobs = [
        rigid(0, 2, 15, id="first"),
        sleeper("malleable", 2, 4) | {"id": "grows"},
        rigid(100, 4, 30, id=ODD, user=ODD),
    ]
    flags = ["--nodes=4", "--policy=fcfs-grow", "--resize-cost=0"]
    simulate(tmp_path, jobs, *flags, "--outages", tmp_path / "outages.csv")
    trace = export(tmp_path)
    first, grows = trace["Jobs", "(no user)"]
    assert first.told() == ("first", 0, 15)
    assert [phase.told() for phase in grows.inner] == [
        ("Runs on 2 nodes", 0, 20),
        ("Grown to 4 nodes", 20, 30),
    ]
    (odd,) = trace["Jobs", ODD]
    assert (odd.name, odd.arguments["user"]) == (ODD, ODD)
    assert odd.arguments["seconds_waited_offline_nodes"] == 10
    assert [phase.told() for phase in odd.inner] == [
        ("Runs on 4 nodes, and is requeued later", 100, 110),
        ("Waits: Too few nodes in service", 110, 120),
        ("Runs on 4 nodes", 120, 150),
    ]
    assert [held.name for held in trace["Nodes", "Node 0"]] == [
        "first",
        "grows",
        ODD,
        "Node is down",
        ODD,
    ]


def test_jobs_that_share_nodes_overlap_and_the_counters_agree_with_the_summary(tmp_path):
    draw = np.random.default_rng(1).integers
    jobs = [
        rigid(0.1 * int(draw(3000)), 1, 0.7 * int(draw(90)), num_cores=int(draw(1, 7)))
        | {"priority": int(draw(3)), "account": "ab"[number % 2], "id": str(number)}
        for number in range(60)
    ]
    kind = {"count": 2, "cores": 8, "watts": {"idle": 0, "busy": 400}}
    (tmp_path / "machine.json").write_text(json.dumps({"node_kinds": [kind]}))
    flags = ["--allocate=shares", "--policy=fcfs:preempt=suspend"]
    summary = simulate(tmp_path, jobs, "--platform", tmp_path / "machine.json", *flags)
    trace = export(tmp_path, "--by=account")

    shown = trace["Jobs", "a"] + trace["Jobs", "b"]
    assert sorted(int(job.name) for job in shown) == list(range(60))
    phases = [phase for job in shown for phase in job.inner]
    assert not any(phase.inner for phase in phases)
    assert sum(phase.name == "Suspended" for phase in phases) == summary["suspensions"] > 0
    for job in shown:
        assert sum(p.end - p.start for p in job.inner) == pytest.approx(job.end - job.start)
    on_node = trace["Nodes", "node0"]
    assert not any(held.inner for held in on_node)
    assert sum(held.end - held.start for held in on_node) > 1.2 * summary["makespan"]

    expected = {
        "Waiting jobs": 60 * summary["mean_waiting_time"],
        "Utilization": 100 * summary["utilization"] * summary["makespan"],
        "Power of the jobs, each at its mean": summary["energy_joules"],
    }
    assert {name: area(trace["Load", name]) for name in expected} == pytest.approx(expected)


def test_it_replaces_only_its_own_trace_and_says_what_it_leaves_out(tmp_path, capsys, monkeypatch):
    simulate(tmp_path, [rigid(0, 2, 10, user=ODD)], "--nodes=2")
    assert ("Nodes", "Node 1") in export(tmp_path)
    monkeypatch.setattr(tracks, "MOST_NODE_SLICES", 1)
    assert ("Nodes", "Node 1") not in export(tmp_path)
    assert "no tracks of nodes" in capsys.readouterr().err

    changed = (tmp_path / "run.pftrace").read_bytes() + b"\n\0"
    (tmp_path / "run.pftrace").write_bytes(changed)
    for out in (tmp_path / "run.pftrace", tmp_path / "run/jobs.csv"):
        assert main(["perfetto", str(tmp_path / "run"), "--out", str(out)]) == 2
        assert "it would be replaced" in capsys.readouterr().err
    assert (tmp_path / "run.pftrace").read_bytes() == changed


def test_the_folder_of_a_sweep_is_refused_with_the_way_to_its_runs(tmp_path, capsys):
    (tmp_path / "sweep").mkdir()
    (tmp_path / "sweep/table.csv").touch()
    assert main(["perfetto", str(tmp_path / "sweep"), "--out", str(tmp_path)]) == 2
    assert "this is a sweep, and a trace shows one run" in capsys.readouterr().err
