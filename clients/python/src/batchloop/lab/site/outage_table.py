"""Keeps a table of outages true for a machine that has lost some nodes."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from batchloop.errors import BadInputError
from batchloop.lab.site.conf_files import bytes_of
from batchloop.lab.site.host_lists import compress, expand
from batchloop.lab.tables import Column, read_table

_COLUMNS = [
    *(Column(name, "text") for name in ("start", "end", "nodes", "kind")),
    *(Column(name, "text", required=False) for name in ("every", "until")),
]


def outages_without(name: str, text: str, before: Sequence[str], kept: Sequence[str]) -> bytes:
    """`before` and `kept` are the nodes' names, in the order of their ids before and now."""
    if text.lstrip().startswith("{"):
        raise BadInputError(
            f"{name}: Batsim's events name nodes by ids, which a removal of nodes shifts; give the "
            "outages as a table"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "outages")
        path.write_bytes(bytes_of(re.sub(r"(?m)^#.*", "", text)))
        try:
            table = read_table(path, _COLUMNS, may_be_empty=True).fillna("")
        except BadInputError as error:
            raise BadInputError(str(error).replace(str(path), name)) from None
    known, ids = set(before), {node: str(place) for place, node in enumerate(kept)}

    def new_ids(line: object, cell: str) -> str:
        if cell.strip().lower() == "all":
            return "all"
        nodes = expand(cell)
        if re.fullmatch(r"[\d ,-]+", cell) and not known.issuperset(nodes):
            numbers = map(int, expand(f"[{','.join(nodes)}]"))
            nodes = [before[number] if number < len(before) else "" for number in numbers]
        if not nodes or not known.issuperset(nodes):
            raise BadInputError(
                f"{name}:{line}: nodes: expected ids or names of the machine, found {cell!r:.60}"
            )
        return compress(ids[node] for node in nodes if node in ids).strip("[]")

    table["nodes"] = [new_ids(line, cell) for line, cell in table["nodes"].items()]
    return table[table["nodes"] != ""].to_csv(index=False).encode()
