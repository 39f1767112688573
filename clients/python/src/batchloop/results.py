"""The outcome of a run."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from batchloop.scenario import FileName
from batchloop.v1.scenario_pb2 import Summary

if TYPE_CHECKING:
    import pandas

_TEXT_COLUMNS = ("job_id", "allocated_resources", "user", "account", "partition", "dependencies")


@dataclass(frozen=True)
class Results:
    """The files that `batchloop run` writes."""

    files: dict[str, bytes] = field(repr=False)

    @property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads(self.files["summary.json"]))

    @property
    def jobs(self) -> "pandas.DataFrame":
        return self.table("jobs.csv")

    @property
    def allocations(self) -> "pandas.DataFrame":
        return self.table("allocations.csv")

    def table(self, name: str) -> "pandas.DataFrame":
        import pandas

        return pandas.read_csv(
            io.BytesIO(self.files[name]),
            dtype=dict.fromkeys(_TEXT_COLUMNS, str),
            keep_default_na=False,  # a user may be called "NA"
            na_values=[""],
            encoding_errors="replace",
        )

    def save(self, folder: FileName) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            Path(folder, Path(name).name).write_bytes(content)


def figures_of(summary: Summary) -> dict[str, float]:
    """Its numbers, by their names in summary.json."""
    return {
        field.name: getattr(summary, field.name)
        for field in summary.DESCRIPTOR.fields
        if field.name != "skipped_rows" and (not field.has_presence or summary.HasField(field.name))
    }
