"""Sets of nodes."""

import functools
import operator
from collections.abc import Iterable, Iterator

from batchloop.v1.model_pb2 import NodeRange


class NodeSet:
    """An immutable set of node ids, with `&`, `|`, `-`, `<=`, `in` and `len`."""

    __slots__ = ("_bits",)
    _bits: int

    def __init__(self, nodes: Iterable[int] = ()) -> None:
        if isinstance(nodes, NodeSet):
            self._bits = nodes._bits
        elif isinstance(nodes, range) and nodes.step == 1:
            self._bits = ((1 << len(nodes)) - 1) << nodes.start
        else:
            self._bits = 0
            for node in nodes:
                self._bits |= 1 << operator.index(node)

    @staticmethod
    def _of(bits: int) -> "NodeSet":
        nodes = NodeSet.__new__(NodeSet)
        nodes._bits = bits
        return nodes

    @staticmethod
    def from_wire(ranges: Iterable[NodeRange]) -> "NodeSet":
        bits = 0
        for part in ranges:
            bits |= ((1 << part.count) - 1) << part.first
        return NodeSet._of(bits)

    @staticmethod
    def from_bitmap(bitmap: bytes) -> "NodeSet":
        """Node 0 is the lowest bit of the first byte."""
        return NodeSet._of(int.from_bytes(bitmap, "little"))

    def to_wire(self) -> list[NodeRange]:
        return [NodeRange(first=part.start, count=len(part)) for part in self.ranges()]

    def ranges(self) -> Iterator[range]:
        """The runs of consecutive ids, in rising order."""
        bits = self._bits
        while bits:
            lowest = bits & -bits
            carried = bits + lowest
            yield range(lowest.bit_length() - 1, (carried & -carried).bit_length() - 1)
            bits &= carried

    def lowest(self, count: int) -> "NodeSet":
        """So many of the lowest ids, or all if there are fewer."""
        for part in self.ranges():
            if count <= len(part):
                return NodeSet._of(self._bits & ((1 << (part.start + max(0, count))) - 1))
            count -= len(part)
        return self

    def without(self, *others: "NodeSet") -> "NodeSet":
        """The same as a chain of `-`, but faster."""
        bits = self._bits
        for other in others:
            bits &= ~other._bits
        return NodeSet._of(bits)

    def __iter__(self) -> Iterator[int]:
        for part in self.ranges():
            yield from part

    def __len__(self) -> int:
        return self._bits.bit_count()

    def __contains__(self, node: int) -> bool:
        return node >= 0 and bool(self._bits >> operator.index(node) & 1)

    def __and__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet._of(self._bits & other._bits)

    def __or__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet._of(self._bits | other._bits)

    def __sub__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet._of(self._bits & ~other._bits)

    def __le__(self, other: "NodeSet") -> bool:
        return not self._bits & ~other._bits

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeSet) and self._bits == other._bits

    def __hash__(self) -> int:
        return hash(self._bits)

    def __str__(self) -> str:
        return " ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else f"{r[0]}" for r in self.ranges())

    def __repr__(self) -> str:
        return f"<NodeSet {self}>"


NO_NODES = NodeSet()


def union(parts: Iterable[NodeSet]) -> NodeSet:
    return functools.reduce(operator.or_, parts, NO_NODES)
