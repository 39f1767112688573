"""batchloop-lab parquet, and the writing of any table as Parquet."""

import argparse
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from batchloop.errors import BadInputError
from batchloop.lab.completeness import check_not_only_partial, check_tables
from batchloop.lab.seal import blank_seal, sealed
from batchloop.outputs import Outputs
from batchloop.results import Results

_TABLES_OF_A_RUN = ("jobs.csv", "allocations.csv")
# What a file's cells look like must not decide a column's type, or two runs could not be joined.
# The other numbers are times and amounts, which may have fractions.
_COUNTS = {
    *("requested_number_of_resources", "max_number_of_resources", "number_of_resources"),
    *("reconfigurations", "requeues", "suspensions", "rewirings", "trace_ranks"),
    *("offloaded_operations", "offload_fallbacks", "job_index", "allocation_index", "demand"),
    *("requested_cores", "requested_gpus", "requested_cores_per_node", "requested_gpus_per_node"),
    *("requested_memory_per_node", "requested_memory_per_core", "gpus_per_node"),
    *("allocated_cores", "allocated_memory", "allocated_gpus"),
}
_FLAGS = {"success", "exclusive", "whole_nodes"}
_WORDS = {"workload_name", "final_state", "job_type", "at_start"}
_SEAL = blank_seal("parquet").encode()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of a run")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="write jobs.parquet and allocations.parquet into this folder; by default the run's",
    )


def run(flags: argparse.Namespace) -> None:
    folder = flags.folder
    check_not_only_partial(folder)
    if not (folder / "jobs.csv").is_file():
        raise BadInputError(
            f"{folder}: expected the folder of a run, with jobs.csv; a sweep writes its own tables "
            "as Parquet"
        )
    check_tables(folder, _TABLES_OF_A_RUN)
    paths = {
        name: (flags.out or folder) / f"{Path(name).stem}.parquet" for name in _TABLES_OF_A_RUN
    }
    outputs = Outputs(lambda: filter(_is_ours, paths.values()))
    outputs.check(paths.values())
    outputs.write(
        {path: _sealed(path, _bytes_of(_typed(folder / name))) for name, path in paths.items()}
    )
    print(f"Wrote {' and '.join(map(str, paths.values()))}")


def parquet_of(
    columns: Sequence[str], rows: Sequence[Mapping[str, Any]], texts: Sequence[str] = ()
) -> bytes:
    """A column with no cell holds numbers, unless it is among `texts`. A mixed one holds text."""

    def column(name: str) -> Any:
        cells = [row.get(name) for row in rows]
        if all(cell is None for cell in cells):
            return pa.array(cells, pa.string() if name in texts else pa.float64())
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError):
            return pa.array([cell if cell is None else str(cell) for cell in cells])

    return _bytes_of(pa.table({name: column(name) for name in columns}))


def _typed(path: Path) -> Any:
    def type_of(name: str, kind: str) -> Any:
        if name in _COUNTS:
            return pa.int64()
        if name in _FLAGS:
            return pa.bool_()
        return pa.float64() if kind in "iuf" and name not in _WORDS else pa.string()

    try:
        frame = Results({path.name: path.read_bytes()}).table(path.name)
        columns = {
            name: pa.array(cells, from_pandas=True).cast(type_of(str(name), cells.dtype.kind))
            for name, cells in frame.items()
        }
    except (ValueError, pa.ArrowException) as error:
        raise BadInputError(f"{path}: {error}") from None
    return pa.table(columns, metadata={"written_by": _SEAL})


def _bytes_of(table: Any) -> bytes:
    content = io.BytesIO()
    pq.write_table(table, content, compression="zstd")
    return content.getvalue()


def _sealed(path: Path, content: bytes) -> bytes:
    """The seal is the last in the file, since a job's name before it could look like one."""
    at = content.rfind(_SEAL.rstrip(b"0"))
    head, tail = content[:at], content[at + len(_SEAL) :]
    return head + sealed(path, _SEAL + head + tail)[: len(_SEAL)] + tail


def _is_ours(path: Path) -> bool:
    return path.is_file() and _sealed(path, content := path.read_bytes()) == content
