"""Runs a study on Dask."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from batchloop.errors import UnavailableError
from batchloop.lab.sweep.recipe import find_version
from batchloop.lab.sweep.runner import Runner
from batchloop.lab.sweep.study import Study
from batchloop.lab.sweep.table import make_tables
from batchloop.lab.sweep.table_files import save_tables

# A terminal sends it to the workers too, and each would print a traceback.
_LEAVE_CTRL_C_TO_CLIENT = "import signal\nsignal.signal(signal.SIGINT, lambda *_: None)"


@contextlib.contextmanager
def open_cluster(address: str | None, workers: int | None = None) -> Iterator[Client]:
    with contextlib.ExitStack() as stack:
        if address is None:
            find_version()
            # A worker runs what it is sent, so TLS keeps the other users of this machine out.
            cluster = LocalCluster(
                n_workers=workers or CPU_COUNT,  # it follows the affinity and the cgroup's quota
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                # The workers get no such address, since with Bokeh it would start their dashboards.
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                preload=[_LEAVE_CTRL_C_TO_CLIENT],
                silence_logs=logging.CRITICAL,
            )
            yield stack.enter_context(Client(stack.enter_context(cluster)))
            return
        try:
            client = stack.enter_context(Client(address))
        except (OSError, ValueError) as error:
            raise UnavailableError(f"--dask {address}: {error}") from None
        yield client


def sweep(
    study: Study,
    out: Path,
    client: Client,
    *,
    timeout: float | None = None,
    keep_results: bool = False,
) -> pd.DataFrame:
    """Carries out the runs that `out` lacks, writes the tables, and returns that of the runs."""
    runner = Runner(client, study.blobs, out, timeout=timeout, keep_results=keep_results)
    keys = runner.submit_all([run.recipe for run in study.runs])
    progress = _Progress(len({*keys}), len(runner.records))
    before = {*runner.records}
    for key, record in runner.finished():
        if key not in before:
            progress.add(has_failed=record["error"] is not None)
    records = runner.records
    tables = make_tables(study, keys, records)
    save_tables(out, tables)
    return tables.runs


class _Progress:
    """One line on a terminal, and otherwise a line for each tenth."""

    def __init__(self, total: int, skipped: int) -> None:
        self._total, self._skipped, self._done, self._failed = total, skipped, skipped, 0
        self._start = time.monotonic()
        print(f"{total} runs, of which {skipped} have finished before", file=sys.stderr)

    def add(self, has_failed: bool) -> None:
        self._done += 1
        self._failed += has_failed
        left = self._total - self._done
        seconds = (time.monotonic() - self._start) * left / (self._done - self._skipped)
        line = f"{self._done} of {self._total} runs, {self._failed} failed"
        line += f", about {seconds:.0f} s to go" if left else ""
        if sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="" if left else "\n", file=sys.stderr, flush=True)
        elif 10 * self._done // self._total > 10 * (self._done - 1) // self._total:
            print(line, file=sys.stderr, flush=True)
