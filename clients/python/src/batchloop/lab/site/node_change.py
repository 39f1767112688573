"""Which nodes a machine gains or loses."""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from batchloop.errors import BadInputError, LimitError
from batchloop.lab.site.host_lists import MOST_HOSTS

_AMOUNT = re.compile(r"([+-]?) *(?:(\d{1,10})|([\d.,]+) *%)", re.ASCII)


@dataclass(frozen=True)
class NodeGroup:
    """Nodes that have the same hardware and the same partitions."""

    label: str  # for messages
    size: int
    hardware: Hashable
    partitions: frozenset[str]
    words: frozenset[str]  # in small letters: features, types of GPU, and "gpu" if they have any
    has_features: bool = False


@dataclass(frozen=True)
class NodeChange:
    amount: Fraction  # below 0 to remove nodes
    is_share: bool
    like: str | None
    partitions: tuple[str, ...]

    @staticmethod
    def read(add_nodes: Any, like: Any = None, partition: Any = None) -> "NodeChange":
        parts = _AMOUNT.fullmatch(str(add_nodes).strip())
        if not parts:
            raise BadInputError(
                f'add_nodes: expected a number or a share, such as 20, -4 or "+10%", found '
                f"{add_nodes!r:.60}"
            )
        for key, value in (("like", like), ("partition", partition)):
            if value is not None and not (type(value) in (str, int) and str(value).strip(" ,")):
                raise BadInputError(f"{key}: expected a name, found {value!r:.60}")
        try:
            size = Fraction(parts[2]) if parts[2] else Fraction(parts[3].replace(",", ".")) / 100
        except ValueError:
            raise BadInputError(
                f'add_nodes: expected such as "2.5%", found {add_nodes!r}'
            ) from None
        names = () if partition is None else str(partition).split(",")
        return NodeChange(
            -size if parts[1] == "-" else size,
            is_share=not parts[2],
            like=None if like is None else str(like).strip(),
            partitions=tuple(dict.fromkeys(name.strip() for name in names if name.strip())),
        )

    def counts(
        self, groups: Sequence[NodeGroup], partitions: Sequence[str], named: int | None = None
    ) -> list[int]:
        """What each group gains or loses. `named` is the group of the node that `like` names."""
        if unknown := [name for name in self.partitions if name not in partitions]:
            raise BadInputError(
                f"partition: expected one of the machine's ({', '.join(partitions) or 'none'}), "
                f"found {unknown[0]!r}"
            )
        chosen = self._choose(groups, named)
        total = sum(groups[at].size for at in chosen)
        exact = abs(self.amount) * (total if self.is_share else 1)
        count = math.floor(exact + Fraction(1, 2))
        if exact and not count:
            raise BadInputError(f"add_nodes: that share of {total} nodes is less than half a node")
        if count > MOST_HOSTS:
            raise LimitError(f"add_nodes: {count:,} nodes are past the limit of {MOST_HOSTS:,}")
        if self.amount < 0 and (count > total or count == sum(group.size for group in groups)):
            raise BadInputError(
                f"add_nodes: cannot remove {count} of {total} such nodes, and keep a machine"
            )
        if not self.is_share and count and len({groups[at].hardware for at in chosen}) > 1:
            labels = [groups[at].label for at in chosen]
            raise BadInputError(
                "add_nodes: the nodes are of several kinds, so give a share, or name a node with "
                f"`like`. They are {'; '.join(labels[:10])}{'; ...' * (len(labels) > 10)}"
            )
        if named is not None and named in chosen and self.amount > 0:
            chosen, total = [named], groups[named].size
        # Each group gets its part, and those with the largest remainders get what is left.
        parts = {at: divmod(count * groups[at].size, total) for at in chosen}
        left = count - sum(whole for whole, _ in parts.values())
        lucky = sorted(chosen, key=lambda at: -parts[at][1])[:left]
        sign = -1 if self.amount < 0 else 1
        counts = [
            sign * (parts[at][0] + (at in lucky)) if at in parts else 0 for at in range(len(groups))
        ]
        kept = [group for group, more in zip(groups, counts, strict=True) if group.size + more]
        if lost := _traits_of(groups) - _traits_of(kept):
            raise BadInputError(
                f"add_nodes: no node would have {min(lost)}, and on such a machine jobs run "
                "without those that they ask for; keep one"
            )
        return counts

    def _choose(self, groups: Sequence[NodeGroup], named: int | None) -> list[int]:
        def is_alike(group: NodeGroup) -> bool:
            if named is not None:
                return group.hardware == groups[named].hardware
            return self.like is None or self.like.lower() in group.words

        alike = [at for at, group in enumerate(groups) if is_alike(group)]
        if not alike:
            words = sorted({word for group in groups for word in group.words})
            raise BadInputError(
                f"like: expected the name of a node{', or one of ' * bool(words)}"
                f"{', '.join(words[:40])}, found {self.like!r}"
            )
        within = [at for at in alike if groups[at].partitions & {*self.partitions}]
        # A partition may gain a kind of node that it has not had.
        if self.partitions and not within and (self.amount < 0 or self.like is None):
            raise BadInputError(f"partition: {', '.join(self.partitions)} has no such nodes")
        return within or alike


def _traits_of(groups: Sequence[NodeGroup]) -> set[str]:
    gpus = {"GPUs" for group in groups if "gpu" in group.words}
    return gpus | {"features" for group in groups if group.has_features}
