"""How much of each node is free. A run of whole nodes needs none of this, nor NumPy."""

import copy
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from batchloop.nodes import NodeSet
from batchloop.reservations import Reservation
from batchloop.shares import Claim, NodeShare
from batchloop.v1.model_pb2 import JobRequest

# A row for each resource of a NodeShare, and a column for each node.
Amounts = NDArray[np.int64]


class _Unused(NamedTuple):
    """What the owner's jobs leave of a reservation of shares. Below 0 where they hold more."""

    reservation: Reservation
    nodes: NDArray[np.int64]  # In rising order.
    amounts: Amounts

    def add(self, claims: Iterable[Claim], sign: int) -> None:
        for nodes, share in claims:
            for part in (nodes & self.reservation.nodes).ranges():
                first = int(np.searchsorted(self.nodes, part.start))
                self.amounts[:, first : first + len(part)] += sign * _column(share)


class Ledger:
    """Counts what is promised to jobs. It knows nothing of outages or of sleep."""

    def __init__(self, num_nodes: int, capacities: Iterable[Claim]) -> None:
        self._capacity = np.zeros((len(NodeShare._fields), num_nodes), np.int64)
        _add(self._capacity, capacities, 1)
        self._free = self._capacity.copy()
        self._unused: dict[str, _Unused] = {}
        # The answers since the last change. A long queue has few distinct requests.
        self._covering: dict[tuple[object, ...], NodeSet] = {}

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._free, twin._covering = self._free.copy(), {}
        twin._unused = {
            name: unused._replace(amounts=unused.amounts.copy())
            for name, unused in self._unused.items()
        }
        return twin

    def take(self, request: JobRequest, claims: Sequence[Claim]) -> None:
        self._change(request, claims, -1)

    def release(self, request: JobRequest, claims: Sequence[Claim]) -> None:
        self._change(request, claims, 1)

    def reserve(self, reservation: Reservation, held_by_owner: Iterable[Claim]) -> None:
        """For a reservation of shares."""
        nodes = np.fromiter(reservation.nodes, np.int64)
        unused = _Unused(reservation, nodes, np.zeros_like(self._free[:, nodes]))
        unused.add(reservation.shares, 1)
        unused.add(held_by_owner, -1)
        self._unused[reservation.name] = unused
        self._covering.clear()

    def forget(self, name: str) -> None:
        self._unused.pop(name, None)

    def free_on(self, node: int) -> NodeShare:
        return NodeShare(*self._free[:, node].clip(0).tolist())

    def busy(self) -> NodeSet:
        """The nodes of which any core is promised."""
        return _nodes_where(self._free[0] < self._capacity[0])

    def covering(
        self,
        share: NodeShare,
        *,
        whole: bool = False,
        beyond: tuple[str, ...] = (),
        freed: Sequence[Claim] = (),
    ) -> NodeSet:
        """The nodes with room for the share and, if `whole`, for all their cores and GPUs.

        The room is what the reservations named in `beyond` leave, if `freed` were given back.
        """
        key = share, whole, beyond, *freed
        if (nodes := self._covering.get(key)) is None:
            room = self._room(beyond, freed)
            fits = (room >= _column(share)).all(axis=0)
            if whole:
                fits &= (room[:2] >= self._capacity[:2]).all(axis=0)
            nodes = self._covering[key] = _nodes_where(fits)
        return nodes

    def shortage(
        self,
        claims: Sequence[Claim],
        *,
        beyond: tuple[str, ...] = (),
        freed: Sequence[Claim] = (),
        taken: Sequence[Claim] = (),
    ) -> tuple[str, NodeSet] | None:
        """The first resource that is short for the claims, and where."""
        room = self._room(beyond, freed, taken)
        for nodes, share in claims:
            for name, amount, row in zip(share._fields, share, room, strict=True):
                if amount and (short := nodes & _nodes_where(row < amount)):
                    return name, short
        return None

    def _change(self, request: JobRequest, claims: Sequence[Claim], sign: int) -> None:
        if not claims:
            return
        _add(self._free, claims, sign)
        for unused in self._unused.values():
            if unused.reservation.is_owned_by(request):
                unused.add(claims, sign)
        self._covering.clear()

    def _room(
        self, beyond: tuple[str, ...], freed: Sequence[Claim], taken: Sequence[Claim] = ()
    ) -> Amounts:
        room = self._free.copy() if beyond or freed or taken else self._free
        _add(room, freed, 1)
        _add(room, taken, -1)
        for unused in map(self._unused.__getitem__, beyond):
            room[:, unused.nodes] -= unused.amounts.clip(0)
        # A job that wants none of a resource is not kept out by others who have too much of it.
        return room.clip(0)


def _column(share: NodeShare) -> Amounts:
    return np.array(share, np.int64)[:, None]


def _add(amounts: Amounts, claims: Iterable[Claim], sign: int) -> None:
    for nodes, share in claims:
        change = sign * _column(share)
        for part in nodes.ranges():
            amounts[:, part.start : part.stop] += change


def _nodes_where(flags: NDArray[np.bool_] | np.bool_) -> NodeSet:
    return NodeSet.from_bitmap(np.packbits(flags, bitorder="little").tobytes())
