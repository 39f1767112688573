"""The outcome of a run."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from batchloop.cells import GUARD, unguarded
from batchloop.outputs import Outputs
from batchloop.result_folder import (
    PARTIAL,
    SUMMARY,
    files_of_run,
    has_partial_folder,
    is_partial,
    summary_in,
)
from batchloop.scenario import FileName
from batchloop.v1.scenario_pb2 import Summary

if TYPE_CHECKING:
    import pandas

_TEXT_COLUMNS = (
    "job_id",
    "allocated_resources",
    "user",
    "account",
    "partition",
    "dependencies",
    "group",
)
_TEXT_COLUMNS_FOR_RESOURCES = ("gpu_type", "features", "qos", "name", "resources", "partitions")


@dataclass(frozen=True)
class Results:
    """The files that `batchloop run` writes."""

    files: dict[str, bytes] = field(repr=False)

    @property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads(self.files[SUMMARY]))

    @property
    def partial(self) -> bool:
        """Whether some jobs have yet to end."""
        return is_partial(self.summary)

    @property
    def jobs(self) -> "pandas.DataFrame":
        return self.table("jobs.csv")

    @property
    def allocations(self) -> "pandas.DataFrame":
        return self.table("allocations.csv")

    @property
    def groups(self) -> "pandas.DataFrame":
        """The figures of each partition, account, QOS, size, kind of job and user."""
        return self.table("groups.csv")

    @property
    def machine(self) -> "pandas.DataFrame | None":
        """None unless the run has resources, as docs/results.md says."""
        return self._table_if_any("machine.csv")

    @property
    def shares(self) -> "pandas.DataFrame | None":
        """None unless the run has resources, and allocates nodes or shares."""
        return self._table_if_any("shares.csv")

    @property
    def suspensions(self) -> "pandas.DataFrame | None":
        """None if no job has been suspended."""
        return self._table_if_any("suspensions.csv")

    def _table_if_any(self, name: str) -> "pandas.DataFrame | None":
        return self.table(name) if name in self.files else None

    def table(self, name: str) -> "pandas.DataFrame":
        """Its text is as the user gave it, without the quote that is there for spreadsheets."""
        import pandas

        table = pandas.read_csv(
            io.BytesIO(self.files[name]),
            dtype=dict.fromkeys(_TEXT_COLUMNS + _TEXT_COLUMNS_FOR_RESOURCES, str),
            keep_default_na=False,  # a user may be called "NA"
            na_values=[""],
            encoding_errors="replace",
        )
        if b"'" not in self.files[name]:
            return table
        for column in table.select_dtypes(exclude=["number", "bool"]):
            table[column] = table[column].replace(GUARD, "", regex=True)
        return table.rename(columns=unguarded)

    def save(self, folder: FileName) -> Path:
        """Writes them in place of an earlier run's, and returns the folder that has them.

        That is `folder`/partial if these are partial and `folder` has whole results. Raises
        BadInputError, and changes nothing, if a file that is not ours is in the way.
        """
        out = Path(folder)
        while self.partial and (earlier := summary_in(out)) and not is_partial(earlier):
            out /= PARTIAL
        files = self.paths_in(out)
        coming = {path.name: content for path, content in files.items()}
        stale = list(files_of_run(out / PARTIAL)) if has_partial_folder(out) else []
        Outputs(lambda: [*files_of_run(out, coming), *stale]).write(files)
        return out

    def paths_in(self, folder: Path) -> dict[Path, bytes]:
        """The summary comes last, since it vouches for the others."""
        names = sorted(self.files, key=lambda name: name == SUMMARY)
        return {folder / Path(name).name: self.files[name] for name in names}


def figures_of(summary: Summary) -> dict[str, float]:
    """Its numbers, by their names in summary.json."""
    return {
        field.name: getattr(summary, field.name)
        for field in summary.DESCRIPTOR.fields
        if field.name != "skipped_rows" and (not field.has_presence or summary.HasField(field.name))
    }
