"""Carries out recipes on Dask's workers, each of them once."""

import contextlib
import dataclasses
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, cast

import dask
from distributed import Client, Future, KilledWorker, as_completed, get_worker

from batchloop.errors import UnavailableError
from batchloop.lab.sweep import store
from batchloop.lab.sweep.recipe import Blobs, Outcome, Recipe, carry_out, find_version, releases_in
from batchloop.result_folder import SUMMARY
from batchloop.results import Results

# What a run's run.json holds: its version, recipe, error and summary.
Record = dict[str, Any]
Examine = Callable[[Results], dict[str, Any]]


class Runner:
    """It keeps the runs in the sweep's folder `out`, if there is one, and skips those done before.

    `blobs` may grow between calls. It prints each warning of the runs once. A worker calls
    `examine` with all results of a run, and the record has its answer under "examined".
    """

    def __init__(
        self,
        client: Client,
        blobs: Blobs,
        out: Path | None,
        timeout: float | None = None,
        keep_results: bool = False,
        examine: Examine | None = None,
    ) -> None:
        self.records: dict[str, Record] = {}  # by the runs' keys
        self._client, self._blobs, self._out = client, blobs, out
        self._timeout, self._keep_results, self._examine = timeout, keep_results, examine
        self._versions: dict[tuple[str, str | None] | None, str] = {}
        self._saved: set[str] = set()
        self._inputs: dict[str, Future[bytes]] = {}
        self._running: dict[str, Recipe] = {}
        self._futures = as_completed(loop=client.loop)
        self._unreported: deque[str] = deque()
        self._warnings: set[str] = set()
        # Otherwise the scheduler could answer with a failure that it has kept from another sweep.
        self._own = uuid.uuid4().hex[:8]

    def submit(self, recipe: Recipe) -> str:
        """Returns its key at once."""
        return self.submit_all([recipe])[0]

    def submit_all(self, recipes: Sequence[Recipe]) -> list[str]:
        """None starts if the folder has no room for one of them."""
        unsaved = set().union(*(recipe.digests for recipe in recipes)) - self._saved
        if self._out:
            store.save_inputs(self._out, {digest: self._blobs[digest] for digest in unsaved})
        self._saved |= unsaved
        with _expecting_scheduler():
            keys = [recipe.key(self.version_for(recipe)) for recipe in recipes]
            wanted = {}
            for key, recipe in dict(zip(keys, recipes, strict=True)).items():
                if key in self._running:
                    continue
                if key in self.records or self._recall(key, recipe):
                    self._unreported.append(key)
                else:
                    wanted[key] = recipe
            for key, recipe in wanted.items():
                self._start(key, recipe)
        return keys

    def finished(self) -> Iterator[tuple[str, Record]]:
        """The runs that were submitted, as they end. More may be submitted meanwhile."""
        while self._unreported or self._running:
            if not self._unreported:
                with _expecting_scheduler():
                    self._collect(next(self._futures))
            key = self._unreported.popleft()
            yield key, self.records[key]

    def version_for(self, recipe: Recipe) -> str:
        """Raises UnavailableError if the workers lack its scheduler."""
        if recipe.scheduler not in self._versions:
            if not self._client.nthreads():
                print("Waiting for a worker", file=sys.stderr)
            try:
                version = self._client.submit(find_version, recipe.scheduler, pure=False).result()
            except (UnavailableError, KilledWorker) as error:
                raise UnavailableError(f"on Dask's workers: {error}") from None
            self._versions[recipe.scheduler] = str(version)
        return self._versions[recipe.scheduler]

    def _recall(self, key: str, recipe: Recipe) -> bool:
        """Whether the folder has the run. If not, it must have room for it."""
        if not self._out:
            return False
        record = store.finished_run(self._out / "runs" / key, self._keep_results)
        if record and ("examined" in record or not self._examine):
            self.records[key] = record
        else:
            store.check_writable(self._out / "runs" / key, recipe, self._keep_results)
        return key in self.records

    def _start(self, key: str, recipe: Recipe) -> None:
        # Unlike scattered data, a task's value outlives its worker: the scheduler makes it again.
        for digest in recipe.digests - self._inputs.keys():
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                content = self._blobs[digest]
                self._inputs[digest] = self._client.submit(bytes, content, key=f"input-{digest}")
        future = self._client.submit(
            _task,
            recipe,
            {digest: self._inputs[digest] for digest in recipe.digests},
            self.version_for(recipe),
            self._timeout,
            self._keep_results,
            self._examine,
            key=("run", self._own, key),
        )
        self._running[key] = recipe
        self._futures.add(future)

    def _collect(self, future: "Future[Outcome]") -> None:
        key = cast(tuple[str, ...], future.key)[-1]
        recipe = self._running.pop(key)
        try:
            outcome = future.result()
        except KilledWorker:
            error = "each worker that took this run has died"
            outcome = Outcome(self.version_for(recipe), error=error)
        future.release()
        for warning in outcome.warnings:
            if warning not in self._warnings:
                self._warnings.add(warning)
                print("\r\x1b[K" * sys.stderr.isatty() + warning, file=sys.stderr)
        self.records[key] = (
            store.save_run(self._out / "runs" / key, recipe, outcome)
            if self._out
            else store.record_of(recipe, outcome)
        )
        self._unreported.append(key)


@contextlib.contextmanager
def _expecting_scheduler() -> Iterator[None]:
    try:
        yield
    except CancelledError:
        raise UnavailableError("the Dask scheduler is gone; start again to go on") from None


def _task(
    recipe: Recipe,
    blobs: Blobs,
    version: str,
    timeout: float | None,
    keep_results: bool,
    examine: Examine | None,
) -> Outcome:
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    try:
        here = find_version(recipe.scheduler)
        if releases_in(here) != releases_in(version):
            return Outcome(here, error=f"its worker has batchloop {here}, and another {version}")
        # Dask cannot stop a task, but marks it once its client has gone.
        needs_all = keep_results or examine is not None
        outcome = carry_out(recipe, blobs, timeout, needs_all, lambda: task.state != "cancelled")
        if not (examine and (results := outcome.results)):
            return outcome
        kept = results if keep_results else Results({SUMMARY: results.files[SUMMARY]})
        return dataclasses.replace(outcome, results=kept, examined=examine(results))
    except Exception as error:  # such as a full disk; the other runs go on
        return Outcome(version, error=f"{type(error).__name__}: {error}")
