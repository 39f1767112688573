"""Writes tracks, slices and counters as Perfetto's TrackEvent packets."""

import zlib
from collections.abc import Iterable

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackDescriptor, TrackEvent

from batchloop.lab.seal import blank_seal

SEAL_KIND = "perfetto"
Arguments = Iterable[tuple[str, str | float]]
# Perfetto asks for compressed packets of less than 512 kB.
_PACKETS_IN_BLOCK = 2000
_SEQUENCE = 1


class TraceFile:
    """Times are whole nanoseconds. Events of one track and one time keep their order.

    The slices of a track must nest. Tracks with the same parent and name are shown as one, in which
    slices can therefore overlap.
    """

    def __init__(self) -> None:
        self._blocks: list[bytes] = []
        self._trace = Trace()
        self._tracks = 0

    def root(self, name: str, description: str) -> int:
        """The first track. Its description has the seal, so it is not compressed."""
        track = self._add_track(name.replace("crc32=", "crc32 "))  # only the seal may look like one
        track.child_ordering = TrackDescriptor.EXPLICIT
        track.description = f"{blank_seal(SEAL_KIND)}\n{description}"
        self._blocks.append(self._trace.SerializeToString())
        self._trace = Trace()
        return track.uuid

    def track(
        self, name: str, parent: int, rank: int, *, unit: str | None = None, is_group: bool = False
    ) -> int:
        """With a `unit`, which may be empty, it is a counter's."""
        track = self._add_track(name)
        track.parent_uuid, track.sibling_order_rank = parent, rank
        if is_group:
            track.child_ordering = TrackDescriptor.EXPLICIT
        if unit is not None:
            track.counter.unit_name = unit
        return track.uuid

    def begin(self, track: int, time: int, name: str, arguments: Arguments = ()) -> None:
        event = self._add_event(track, time, TrackEvent.TYPE_SLICE_BEGIN)
        event.name = name
        for key, value in arguments:
            if isinstance(value, str):
                event.debug_annotations.add(name=key, string_value=value)
            else:
                event.debug_annotations.add(name=key, double_value=value)

    def end(self, track: int, time: int) -> None:
        self._add_event(track, time, TrackEvent.TYPE_SLICE_END)

    def count(self, track: int, time: int, value: float) -> None:
        self._add_event(track, time, TrackEvent.TYPE_COUNTER).double_counter_value = value

    def finish(self) -> bytes:
        self._compress()
        return b"".join(self._blocks)

    def _add_track(self, name: str) -> TrackDescriptor:
        self._tracks += 1
        track = self._trace.packet.add(trusted_packet_sequence_id=_SEQUENCE).track_descriptor
        track.uuid, track.name = self._tracks, name
        return track

    def _add_event(self, track: int, time: int, kind: "TrackEvent.Type") -> TrackEvent:
        if len(self._trace.packet) >= _PACKETS_IN_BLOCK:
            self._compress()
        packet = self._trace.packet.add()
        packet.timestamp, packet.trusted_packet_sequence_id = time, _SEQUENCE
        event = packet.track_event
        event.type, event.track_uuid = kind, track
        return event

    def _compress(self) -> None:
        block = Trace()
        block.packet.add().compressed_packets = zlib.compress(self._trace.SerializeToString(), 3)
        self._blocks.append(block.SerializeToString())
        self._trace = Trace()
