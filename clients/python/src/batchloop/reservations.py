"""Resources that are kept for an owner. decisions.proto has the rules."""

from typing import NamedTuple, Self

from batchloop.nodes import NodeSet
from batchloop.shares import Claim, merged, runs_from_wire, runs_to_wire, split
from batchloop.v1 import model_pb2 as model


class Reservation(NamedTuple):
    """From `start` up to `end`, which may be infinite."""

    name: str
    start: float
    end: float
    nodes: NodeSet
    shares: tuple[Claim, ...] = ()  # None for whole nodes.
    # The owner. With neither, no job may use the resources.
    user: str = ""
    account: str = ""

    @classmethod
    def from_wire(cls, told: model.Reservation) -> Self:
        layout = [NodeSet.from_wire([part]) for part in told.nodes]
        shares = merged(split(layout, runs_from_wire(told.shares))) if told.shares else ()
        nodes = NodeSet.from_wire(told.nodes)
        return cls(told.name, told.start, told.end, nodes, shares, told.user, told.account)

    def to_wire(self) -> model.Reservation:
        layout = [nodes for nodes, _ in self.shares] or [self.nodes]
        return model.Reservation(
            name=self.name,
            start=self.start,
            end=self.end,
            nodes=[piece for part in layout for piece in part.to_wire()],
            shares=runs_to_wire(self.shares),
            user=self.user,
            account=self.account,
        )

    def is_owned_by(self, request: model.JobRequest) -> bool:
        return "" != self.user == request.user or "" != self.account == request.account
