"""Tells which files of a folder are the results of a run. docs/results.md has the rule."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

SUMMARY = "summary.json"
PARTIAL = "partial"
FILES_OF_EVERY_RUN = ("jobs.csv", "allocations.csv", "groups.csv", SUMMARY)
_SEAL = re.compile(rb'{\n  "crc32": "([0-9a-f]{8})')
_SUMMARY_KEYS = {"format_version", "engine", "seed", "nodes", "jobs"}
# A summary of release 0.1.0 lists no files, so its tables are known by how they begin.
_HEADERS = {
    "jobs.csv": b"job_id,workload_name,submission_time,requested_number_of_resources,"
    b"requested_time,success,final_state,starting_time,execution_time,finish_time,waiting_time,"
    b"turnaround_time,stretch,allocated_resources,consumed_energy,bounded_slowdown,job_type,"
    b"max_number_of_resources,reconfigurations,requeues,user,account,partition,dependencies,"
    b"estimate,recorded_waiting_time,communication_time,communication_slowdown,"
    b"offloaded_operations,offload_fallbacks,rewirings\n",
    "allocations.csv": b"job_id,starting_time,finish_time,number_of_resources,gpus_per_node,"
    b"allocated_resources\n",
    "usage.csv": b"time,network_utilization,read_bytes_per_second,write_bytes_per_second,watts\n",
    "links.csv": b"job_id,starting_time,finish_time,group,other_group,links\n",
    "ranks.csv": b"job_id,rank,step,node,socket,compute_start,compute_stop,mpi_time\n",
}


def summary_in(folder: Path) -> dict[str, Any] | None:
    """None unless it has one of ours."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    if not (isinstance(summary, dict) and summary.keys() >= _SUMMARY_KEYS):
        return None
    return summary if isinstance(summary.get("files", {}), dict) else None


def has_changed_summary(folder: Path) -> bool:
    """Its first key is the checksum of all that follows. Release 0.1.0 wrote none."""
    if not (summary_in(folder) or {}).keys() & {"crc32", "files"}:
        return False
    text = (folder / SUMMARY).read_bytes().replace(b"\r\n", b"\n")
    seal = _SEAL.match(text)
    return not seal or int(seal[1], 16) != zlib.crc32(text[seal.end() :])


def with_scheduler(summary: bytes, name: str) -> bytes:
    """The simulator cannot know who has steered it, and leaves that key null."""
    seal = _SEAL.match(summary)
    if not seal:
        return summary
    key = b'\n  "scheduler": '
    rest = summary[seal.end() :].replace(key + b"null", key + json.dumps(name).encode(), 1)
    return summary[: seal.start(1)] + b"%08x" % zlib.crc32(rest) + rest


def is_partial(summary: Mapping[str, Any]) -> bool:
    """Release 0.1.0 only counts the unfinished jobs."""
    return bool(summary.get("partial") or summary.get("unfinished"))


def has_partial_folder(folder: Path) -> bool:
    """Whole results in a folder of that name are a run that the user has sent there."""
    return not (folder / PARTIAL).is_symlink() and is_partial(summary_in(folder / PARTIAL) or {})


def entry_of(content: bytes) -> dict[str, int]:
    """What a list of files says of one with this content."""
    return {"bytes": len(content), "crc32": zlib.crc32(content)}


def matches(path: Path, entry: Any) -> bool:
    """Whether the file is as its entry in a list of files says."""
    if not (isinstance(entry, dict) and path.is_file()):
        return False
    if path.stat().st_size != entry.get("bytes"):
        return False
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum == entry.get("crc32")


def files_of_run(folder: Path, coming: Mapping[str, bytes] | None = None) -> Iterator[Path]:
    """Those that are still as the run wrote them.

    A configuration chooses the names of ElastiSim's tables. Where the summary lists no files, such
    a table is known by the header of the `coming` file of the same name.
    """
    summary = summary_in(folder)
    if summary is None:
        return
    if not has_changed_summary(folder):
        yield folder / SUMMARY
    if "files" in summary:
        for name, entry in summary["files"].items():
            if Path(name).name == name and matches(folder / name, entry):
                yield folder / name
        return
    headers = {name: text[: text.find(b"\n") + 1] for name, text in (coming or {}).items()}
    for name, header in (headers | _HEADERS).items():
        if header and begins_with(folder / name, header):
            yield folder / name


def begins_with(path: Path, start: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(start)) == start
