"""All that one run needs, and how a worker carries it out."""

import dataclasses
import functools
import hashlib
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from batchloop.command import find_program
from batchloop.errors import BadInputError, UnavailableError
from batchloop.lab.completeness import without_place_of_partial_results
from batchloop.result_folder import FILES_OF_EVERY_RUN
from batchloop.results import Results
from batchloop.scenario import FILE_KEYS, file_names, to_wire
from batchloop.v1.scenario_pb2 import FileChunk
from batchloop.v1.simulator_pb2 import CreateSimulationRequest

# The contents of files, by their digests.
Blobs = Mapping[str, bytes]
WARNING_LEAD = "batchloop: warning: "
_LONGEST_ERROR = 4000
_LONGEST_TIMEOUT = 2e6  # the system counts it in 31 bits of milliseconds


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Recipe:
    scenario: dict[str, Any]
    policy: str  # a built-in one, or FILE.py:NAME
    parameters: dict[str, Any]
    # Digests by name: of the scenario's files, and of the policy's Python.
    files: dict[str, str]
    sources: dict[str, str]

    @property
    def digests(self) -> set[str]:
        return {*self.files.values(), *self.sources.values()}

    @property
    def result_names(self) -> list[str]:
        """Of the files that the run is sure to write. Its inputs may ask for more."""
        names = [*FILES_OF_EVERY_RUN, *(["usage.csv"] if self.scenario.get("sample_every") else [])]
        has_shares = str(self.scenario.get("allocate")).lower() == "shares"
        return [*names, "machine.csv", "shares.csv"] if has_shares else names

    def key(self, version: str) -> str:
        """It follows the content of the inputs, wherever they lie."""
        named = {key: file_names(key, v) for key, v in self.scenario.items() if key in FILE_KEYS}
        digests = {key: " ".join(self.files[name] for name in named[key]) for key in named}
        own = {name for names in named.values() for name in names}
        by_content = dataclasses.replace(
            self,
            scenario=self.scenario | digests,
            files={name: d for name, d in self.files.items() if name not in own},
        )
        return digest_of(json.dumps([version, vars(by_content)], sort_keys=True).encode())[:20]


@dataclass(frozen=True)
class Outcome:
    version: str
    results: Results | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


def find_version() -> str:
    """The releases of the command and the package, then a digest that tells builds apart."""
    program = find_program()
    return _version_of(program, Path(program).stat().st_mtime_ns)


@functools.cache
def _version_of(program: str, _changed: int) -> str:
    done = subprocess.run([program, "--version"], capture_output=True, text=True)
    if done.returncode != 0:
        raise UnavailableError(f"{program} does not run: {done.stderr.strip()}")
    releases = dict.fromkeys([done.stdout.split()[-1], importlib.metadata.version("batchloop")])
    return f"{'/'.join(releases)}+{digest_of(Path(program).read_bytes())[:12]}"


def carry_out(
    recipe: Recipe, blobs: Blobs, timeout: float | None = None, keep_results: bool = True
) -> Outcome:
    """In a process of its own, so that a crash or a policy's global state stays within the run."""
    version = find_version()
    with tempfile.TemporaryDirectory(prefix="batchloop-") as name:
        folder = Path(name)
        command = (
            _python(recipe, blobs, folder) if recipe.sources else _built_in(recipe, blobs, folder)
        )
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=os.environ
                | {"PYTHONHASHSEED": "0", "TMPDIR": name, "BATCHLOOP_BIN": _program()},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                timeout=min(timeout, _LONGEST_TIMEOUT) if timeout else None,
            )
        except subprocess.TimeoutExpired:
            return Outcome(version, error=f"it has run for longer than {timeout:g} s (--timeout)")
        said = done.stderr.decode(errors="replace").replace(f"{folder}/", "").strip()
        if done.returncode != 0 or not (folder / "out/summary.json").exists():
            said = without_place_of_partial_results(said)
            said = said.removeprefix("batchloop: error: ")[-_LONGEST_ERROR:]
            return Outcome(version, error=said or f"it has ended with status {done.returncode}")
        kept = (folder / "out").glob("*" if keep_results else "summary.json")
        results = Results({file.name: file.read_bytes() for file in kept})
        warnings = tuple(line for line in said.splitlines() if line.startswith(WARNING_LEAD))
        return Outcome(version, results, warnings=warnings)


def _program() -> str:
    return str(Path(find_program()).absolute())


def _built_in(recipe: Recipe, blobs: Blobs, folder: Path) -> list[str]:
    files = [FileChunk(name=name, data=blobs[digest]) for name, digest in recipe.files.items()]
    request = CreateSimulationRequest(scenario=to_wire(recipe.scenario), files=files)
    (folder / "request").write_bytes(request.SerializeToString())
    policy = with_parameters(recipe.policy, recipe.parameters.items())
    return [_program(), "run", "--request=request", f"--policy={policy}", "--out=out"]


def with_parameters(policy: str, parameters: Iterable[tuple[str, Any]]) -> str:
    for name, value in parameters:
        word = ("no", "yes")[value] if isinstance(value, bool) else value
        policy += f"{',' if ':' in policy else ':'}{name}={word}"
    return policy


def _python(recipe: Recipe, blobs: Blobs, folder: Path) -> list[str]:
    files = {f"inputs/{digest}": digest for digest in recipe.files.values()}
    files |= {f"policy/{name}": digest for name, digest in recipe.sources.items()}
    for name, digest in files.items():
        if ".." in Path(name).parts:
            raise BadInputError(f"{name}: expected a name inside the policy's folder")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(blobs[digest])
    (folder / "recipe.json").write_text(json.dumps(vars(recipe)))
    return [sys.executable, "-P", "-m", "batchloop.lab.sweep.python_policy"]
