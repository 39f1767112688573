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
    # The jobs of this user and of this account own it, and so do the jobs that name it.
    user: str = ""
    account: str = ""
    # Those who may name it, as a site's file lists them. A name after "-" is of one who may not.
    users: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    # Slurm's words. With MAGNETIC, the jobs of those who are listed need not name it.
    flags: tuple[str, ...] = ()

    @classmethod
    def from_wire(cls, told: model.Reservation) -> Self:
        layout = [NodeSet.from_wire([part]) for part in told.nodes]
        shares = merged(split(layout, runs_from_wire(told.shares))) if told.shares else ()
        nodes = NodeSet.from_wire(told.nodes)
        lists = tuple(told.users), tuple(told.accounts), tuple(told.flags)
        return cls(told.name, told.start, told.end, nodes, shares, told.user, told.account, *lists)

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
            users=self.users,
            accounts=self.accounts,
            flags=self.flags,
        )

    def is_owned_by(self, request: model.JobRequest) -> bool:
        if "" != self.user == request.user or "" != self.account == request.account:
            return True
        if any((one.name, one.value) == ("reservation", self.name) for one in request.attributes):
            return True
        return (
            "MAGNETIC" in self.flags
            and bool(self.users or self.accounts)
            and _admits(self.users, request.user)
            and _admits(self.accounts, request.account)
        )


def _admits(names: tuple[str, ...], name: str) -> bool:
    """A list names either those who may, or those who may not."""
    return not names or (f"-{name}" not in names if names[0].startswith("-") else name in names)
