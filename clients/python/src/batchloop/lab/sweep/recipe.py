"""All that one run needs, and how a worker carries it out."""

import functools
import hashlib
import importlib.metadata
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from batchloop.command import find_program
from batchloop.errors import BadInputError, BatchloopError, UnavailableError
from batchloop.lab.completeness import without_place_of_partial_results
from batchloop.lab.sweep import schedulers
from batchloop.lab.sweep.process import run_process
from batchloop.result_folder import FILES_OF_EVERY_RUN
from batchloop.results import Results
from batchloop.scenario import FILE_KEYS, file_names, to_wire
from batchloop.v1.scenario_pb2 import FileChunk
from batchloop.v1.simulator_pb2 import CreateSimulationRequest

# The contents of files, by their digests.
Blobs = Mapping[str, bytes]
WARNING_LEAD = "batchloop: warning: "
_LONGEST_ERROR = 4000


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def contents_of(digests: Mapping[str, str], blobs: Blobs) -> dict[str, bytes]:
    return {name: blobs[digest] for name, digest in digests.items()}


@dataclass(frozen=True)
class Recipe:
    scenario: dict[str, Any]
    policy: str  # a built-in one, FILE.py:NAME, "slurm" or "oar"
    parameters: dict[str, Any]
    # Digests by name: of the scenario's files, and of the policy's Python or the scheduler's files.
    files: dict[str, str]
    sources: dict[str, str]
    # The keys that the study has set in the scheduler's configuration. Its files have them already.
    changes: dict[str, str] = field(default_factory=dict)

    @property
    def scheduler(self) -> tuple[str, str | None] | None:
        """The other program that schedules, if any, and the folder of its installation."""
        is_program = self.policy in schedulers.FLAGS
        return (self.policy, self.parameters.get("slurm_root")) if is_program else None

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
        by_content = vars(self) | {
            "scenario": self.scenario | digests,
            "files": {name: d for name, d in self.files.items() if name not in own},
        }
        del by_content["changes"]
        return digest_of(json.dumps([version, by_content], sort_keys=True).encode())[:20]


@dataclass(frozen=True)
class Outcome:
    version: str
    results: Results | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
    examined: dict[str, Any] | None = None  # see Runner


def find_version(scheduler: tuple[str, str | None] | None = None) -> str:
    """The releases of the command and the package, then a digest that tells builds apart.

    With a recipe's `scheduler`, its release follows, as in "0.2.0+0123456789ab slurm 24.11.5".
    """
    program = find_program()
    own = _version_of(program, Path(program).stat().st_mtime_ns)
    return (
        f"{own} {scheduler[0]} {schedulers.version_of(program, *scheduler)}" if scheduler else own
    )


def releases_in(version: str) -> str:
    """Workers may have different builds of the same releases."""
    return re.sub(r"\+[0-9a-f]{12}\b", "", version, count=1)


@functools.cache
def _version_of(program: str, _changed: int) -> str:
    done = subprocess.run([program, "--version"], capture_output=True, text=True)
    if done.returncode != 0:
        raise UnavailableError(f"{program} does not run: {done.stderr.strip()}")
    releases = dict.fromkeys([done.stdout.split()[-1], importlib.metadata.version("batchloop")])
    return f"{'/'.join(releases)}+{digest_of(Path(program).read_bytes())[:12]}"


def carry_out(
    recipe: Recipe,
    blobs: Blobs,
    timeout: float | None = None,
    keep_results: bool = True,
    is_wanted: Callable[[], bool] = lambda: True,
) -> Outcome:
    """In a process of its own, so that a crash or a policy's global state stays within the run."""
    version = find_version(recipe.scheduler)
    with tempfile.TemporaryDirectory(prefix="batchloop-") as name:
        folder = Path(name)
        prepare = (
            _python if ".py:" in recipe.policy else _scheduler if recipe.scheduler else _built_in
        )
        variables = {"PYTHONHASHSEED": "0", "TMPDIR": name, "BATCHLOOP_BIN": _program()}
        try:
            if recipe.policy == "slurm":
                schedulers.check_slurm_has(recipe.changes, version.split()[-1])
            command = prepare(recipe, blobs, folder)
            status, said = run_process(
                command, folder, variables, timeout, is_wanted, has_daemons=bool(recipe.scheduler)
            )
            said = said.replace(f"{folder}/", "").strip()
            schedulers.check_none_left_out(recipe.changes, said)
        except BatchloopError as error:
            return Outcome(version, error=str(error))
        if status != 0 or not (folder / "out/summary.json").exists():
            said = without_place_of_partial_results(said)
            said = said.removeprefix("batchloop: error: ")[-_LONGEST_ERROR:]
            return Outcome(version, error=said or f"it has ended with status {status}")
        kept = (folder / "out").glob("*" if keep_results else "summary.json")
        results = Results({file.name: file.read_bytes() for file in kept})
        warnings = tuple(line for line in said.splitlines() if line.startswith(WARNING_LEAD))
        return Outcome(version, results, warnings=warnings)


def _program() -> str:
    return str(Path(find_program()).absolute())


def _run_request(
    scenario: Mapping[str, Any], files: Mapping[str, bytes], folder: Path
) -> list[str]:
    chunks = [FileChunk(name=name, data=content) for name, content in files.items()]
    request = CreateSimulationRequest(scenario=to_wire(scenario), files=chunks)
    (folder / "request").write_bytes(request.SerializeToString())
    return [_program(), "run", "--request=request", "--out=out"]


def _built_in(recipe: Recipe, blobs: Blobs, folder: Path) -> list[str]:
    command = _run_request(recipe.scenario, contents_of(recipe.files, blobs), folder)
    return [*command, f"--policy={with_parameters(recipe.policy, recipe.parameters.items())}"]


def _scheduler(recipe: Recipe, blobs: Blobs, folder: Path) -> list[str]:
    scenario, files = recipe.scenario, contents_of(recipe.files, blobs)
    sources = contents_of(recipe.sources, blobs)
    _write({f"{schedulers.FOLDER}/{name}": content for name, content in sources.items()}, folder)
    for program in sources.keys() & schedulers.FILE_FLAGS:
        (folder / schedulers.FOLDER / program).chmod(0o700)
    if recipe.policy == "slurm":
        scenario, laid_out = schedulers.lay_out_slurm(scenario, files, sources)
        _write(laid_out, folder)
        files |= laid_out
    flags = schedulers.flags_of(recipe.policy, recipe.parameters, sources)
    return [*_run_request(scenario, files, folder), *flags]


def with_parameters(policy: str, parameters: Iterable[tuple[str, Any]]) -> str:
    for name, value in parameters:
        word = ("no", "yes")[value] if isinstance(value, bool) else value
        policy += f"{',' if ':' in policy else ':'}{name}={word}"
    return policy


def _python(recipe: Recipe, blobs: Blobs, folder: Path) -> list[str]:
    files = {f"inputs/{digest}": digest for digest in recipe.files.values()}
    files |= {f"policy/{name}": digest for name, digest in recipe.sources.items()}
    _write(contents_of(files, blobs), folder)
    (folder / "recipe.json").write_text(json.dumps(vars(recipe)))
    return [sys.executable, "-P", "-m", "batchloop.lab.sweep.python_policy"]


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        if ".." in Path(name).parts:
            raise BadInputError(f"{name}: expected a name inside the policy's folder")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
