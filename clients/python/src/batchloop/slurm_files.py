"""Which files go with a slurm.conf, as far as a client must know without trusting its server."""

import re
from pathlib import PurePosixPath

# Slurm looks for these in the folder of its slurm.conf.
COMPANIONS = frozenset({"gres.conf", "topology.conf"})

_COMMENT = re.compile(r"(?<!\\)#.*")
_CONTINUATION = re.compile(r"\\[ \t]*\n")
_INCLUDE = re.compile(r"[ \t]*include[ \t]+(\S.*)", re.IGNORECASE)
_CLUSTER_NAME = re.compile(r'(?<!\S)clustername\s*=\s*"?([^\s"]+)', re.IGNORECASE)


def included_paths(text: str) -> set[str]:
    """The paths of its Include lines, with the cluster's name in place of `%c`."""
    paths: set[str] = set()
    cluster = ""
    text = text.replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")
    for line in _CONTINUATION.sub("", _COMMENT.sub("", text)).split("\n"):
        if include := _INCLUDE.match(line):
            paths.add(include[1].rstrip().replace("%c", cluster))
        elif name := _CLUSTER_NAME.search(line):
            cluster = name[1].lower()
    return paths


def names_beside(included: set[str]) -> set[str]:
    """The files that are read only from the folder of a slurm.conf with these Include lines.

    A copy of a cluster's configuration finds a part such as /etc/slurm/nodes.conf there.
    """
    return {PurePosixPath(path).name for path in included if path.startswith("/")} | COMPANIONS
