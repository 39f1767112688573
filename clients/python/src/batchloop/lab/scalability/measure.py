"""Runs one application alone, at each size and share of the bandwidth."""

import itertools
import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from batchloop.command import find_program
from batchloop.errors import BadInputError, BatchloopError
from batchloop.lab.completeness import without_place_of_partial_results


def measure(
    application: Path,
    sizes: Sequence[int],
    shares: Sequence[float],
    platform: Path | None = None,
    arguments: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    runs = pd.DataFrame(itertools.product(sizes, shares), columns=["nodes", "bandwidth_share"])
    jobs = [
        {
            "id": str(number),
            "type": "rigid",
            "submit_time": 0,
            "num_nodes": nodes,
            "bandwidth_share": share,
            "dependencies": [str(number - 1)] if number else [],
            "arguments": arguments or {},
            "application_model": str(application.resolve(strict=True)),
        }
        for number, (nodes, share) in enumerate(itertools.product(sizes, shares))
    ]
    with tempfile.TemporaryDirectory(prefix="batchloop-") as folder:
        Path(folder, "runs.json").write_text(json.dumps({"jobs": jobs}))
        machine = f"--platform={platform}" if platform else f"--nodes={max(sizes)}"
        command = [
            find_program(),
            "run",
            machine,
            f"--workload={folder}/runs.json",
            f"--out={folder}",
        ]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            said = without_place_of_partial_results(done.stderr.strip())
            cause = said.replace(f"{folder}/runs.json: ", "").removeprefix("batchloop: ")
            raise (BadInputError if done.returncode == 2 else BatchloopError)(cause)
        results = pd.read_csv(Path(folder, "jobs.csv"), index_col="job_id").sort_index()
    if not results["success"].all():
        raise BadInputError(
            f"{platform}: it cannot run {runs['nodes'][results['success'] == 0].min()} nodes"
        )
    return runs.assign(seconds=results["execution_time"])
