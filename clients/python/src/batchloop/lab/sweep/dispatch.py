"""Runs a study on Dask."""

import contextlib
import logging
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import dask
import pandas as pd
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, as_completed

from batchloop.errors import UnavailableError
from batchloop.lab.sweep import store
from batchloop.lab.sweep.recipe import Blobs, Outcome, Recipe, carry_out, find_version
from batchloop.lab.sweep.study import Study
from batchloop.lab.sweep.table import make_tables
from batchloop.lab.sweep.table_files import save_tables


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
    store.save_inputs(out, study.blobs)
    try:
        version = _version_on(client)
        keys = [run.recipe.key(version) for run in study.runs]
        recipes = {key: run.recipe for key, run in zip(keys, study.runs, strict=True)}
        found = {key: store.finished_run(out / "runs" / key, keep_results) for key in recipes}
        records = {key: record for key, record in found.items() if record}
        wanted = {key: recipe for key, recipe in recipes.items() if key not in records}
        for key, recipe in wanted.items():
            store.check_writable(out / "runs" / key, recipe, keep_results)
        progress = _Progress(len(recipes), len(records))
        for key, outcome in _outcomes(client, wanted, study.blobs, version, timeout, keep_results):
            records[key] = store.save_run(out / "runs" / key, recipes[key], outcome)
            progress.add(outcome)
    except CancelledError:
        raise UnavailableError("the Dask scheduler is gone; start again to go on") from None
    runs, tables = make_tables(study.runs, keys, records)
    save_tables(out, tables)
    return runs


def _version_on(client: Client) -> str:
    if not client.nthreads():
        print("Waiting for a worker", file=sys.stderr)
    try:
        return str(client.submit(find_version, pure=False).result())
    except (UnavailableError, KilledWorker) as error:
        raise UnavailableError(f"on Dask's workers: {error}") from None


def _outcomes(
    client: Client, recipes: dict[str, Recipe], blobs: Blobs, version: str, *options: Any
) -> Iterator[tuple[str, Outcome]]:
    # Unlike scattered data, a task's value outlives its worker: the scheduler can make it again.
    needed = set().union(*(recipe.digests for recipe in recipes.values()))
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        inputs = {d: client.submit(bytes, blobs[d], key=f"input-{d}") for d in needed}
    # Otherwise the scheduler could answer with a failure that it has kept from another sweep.
    own = uuid.uuid4().hex[:8]
    futures = as_completed(
        client.submit(
            _task,
            recipe,
            {digest: inputs[digest] for digest in recipe.digests},
            version,
            *options,
            key=("run", own, key),
        )
        for key, recipe in recipes.items()
    )
    for future in futures:
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = Outcome(version, error="each worker that took this run has died")
        yield future.key[-1], outcome
        future.release()


def _task(recipe: Recipe, blobs: Blobs, version: str, *options: Any) -> Outcome:
    try:
        here = find_version()
        if here.partition("+")[0] != version.partition("+")[0]:
            return Outcome(here, error=f"its worker has batchloop {here}, and another {version}")
        return carry_out(recipe, blobs, *options)
    except Exception as error:  # such as a full disk; the other runs go on
        return Outcome(version, error=f"{type(error).__name__}: {error}")


class _Progress:
    """One line on a terminal, and otherwise a line for each tenth; and each warning once."""

    def __init__(self, total: int, skipped: int) -> None:
        self._total, self._skipped, self._done, self._failed = total, skipped, skipped, 0
        self._start = time.monotonic()
        self._warnings: set[str] = set()
        print(f"{total} runs, of which {skipped} have finished before", file=sys.stderr)

    def add(self, outcome: Outcome) -> None:
        self._done += 1
        self._failed += outcome.error is not None
        for warning in outcome.warnings:
            if warning not in self._warnings:
                self._warnings.add(warning)
                print("\r\x1b[K" * sys.stderr.isatty() + warning, file=sys.stderr)
        left = self._total - self._done
        seconds = (time.monotonic() - self._start) * left / (self._done - self._skipped)
        line = f"{self._done} of {self._total} runs, {self._failed} failed"
        line += f", about {seconds:.0f} s to go" if left else ""
        if sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="" if left else "\n", file=sys.stderr, flush=True)
        elif 10 * self._done // self._total > 10 * (self._done - 1) // self._total:
            print(line, file=sys.stderr, flush=True)
