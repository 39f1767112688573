"""Real Slurm and OAR as a recipe's policy: their files, their flags and their versions.

The policy is "slurm" or "oar", the parameters are flags of `batchloop run`, and the sources are
the files of the scheduler's folder. Slurm takes the machine's slurm.conf unless those have one.
"""

import functools
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from batchloop.errors import BadInputError, UnavailableError
from batchloop.input_files import gather_files
from batchloop.lab.site.conf_files import Conf, Files, is_slurm_conf, text_of
from batchloop.lab.site.slurm_settings import target_of

FOLDER = "scheduler"
SLURM_CONF = "slurm.conf"
OAR_CONF = "oar.conf"
FLAGS = {
    "slurm": ("watchdog", "slurm_root", "slurm_resizer", "slurm_resume_time"),
    "oar": ("watchdog", "oar_scheduler", "oar_rules"),
}
# A file that one of these names is the source of that same name.
FILE_FLAGS = ("slurm_resizer", "oar_scheduler", "oar_rules")
_LEFT_OUT = re.compile(r"(?:dropped or replaced|does not model these settings)[^:]*: (.*)")


def kind_of(policy: str) -> str:
    """ "slurm", "oar", "slurm-model", or empty for any other policy."""
    kind = "" if ".py:" in policy else policy.partition(":")[0].strip().lower()
    if kind in ("batsim", "elastisim"):
        raise BadInputError(
            f"{policy}: such a scheduler is a process of yours that serves one run, so a sweep "
            f"cannot start or repeat it; use `batchloop run --scheduler {policy}`"
        )
    return kind if kind in (*FLAGS, "slurm-model") else ""


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInputError(f"{path}: cannot read it: {error}") from None


def machine_conf(scenario: Mapping[str, Any], files: Files) -> Conf | None:
    name = scenario.get("platform")
    return Conf(files, name) if name and is_slurm_conf(text_of(name, files[name])) else None


def in_one_folder(conf: Conf) -> dict[str, bytes]:
    files = conf.in_one_folder(SLURM_CONF)
    for name in ("gres.conf", "topology.conf"):
        if companion := conf.beside(name):
            files |= companion.in_one_folder(name)
    return files


def read_slurm_conf(path: str) -> Conf:
    return Conf(gather_files({"platform": path}), path)


def gather_companions(conf: Conf) -> dict[str, bytes]:
    """What only Slurm itself reads from the folder of `conf`, which is on this machine's disk."""
    folder = Path(conf.name).parent
    found = {name: folder / name for name in ("job_submit.lua", "topology.yaml")}
    for place, plugins in _own_plugin_folders(conf).items():
        found |= {f"{plugins}/{file.name}": file for file in sorted((folder / place).glob("*.so"))}
    return {name: read_file(path) for name, path in found.items() if path.is_file()}


def _plugin_folders(conf: Conf) -> list[str]:
    return [place for place in conf.settings().get("plugindir", "").split(":") if place]


def _own_plugin_folders(conf: Conf) -> dict[str, str]:
    """Their names in the scheduler's folder. An absolute one is the system's, on each worker."""
    places = _plugin_folders(conf)
    return {place: f"plugins{at}" for at, place in enumerate(places) if not place.startswith("/")}


def lay_out_slurm(
    scenario: Mapping[str, Any], files: Files, sources: Files
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The scenario, and the files that must be both on the disk and in the request.

    The command tells by their places whether Slurm's file is the machine's.
    """
    machine = machine_conf(scenario, files)
    conf = Conf(sources, SLURM_CONF) if SLURM_CONF in sources else machine
    assert conf
    if own := _own_plugin_folders(conf):
        conf.set("PluginDir", ":".join(own.get(place, place) for place in _plugin_folders(conf)))
    folders = {FOLDER: conf} | ({"machine": machine} if machine and machine is not conf else {})
    laid_out = {
        f"{folder}/{name}": content
        for folder, part in folders.items()
        for name, content in in_one_folder(part).items()
    }
    platform = {"platform": f"{[*folders][-1]}/{SLURM_CONF}"} if machine else {}
    return {**scenario, **platform}, laid_out


def flags_of(kind: str, parameters: Mapping[str, Any], sources: Iterable[str]) -> Iterator[str]:
    yield f"--scheduler={kind}:{FOLDER}/{kind}.conf"
    for name, value in parameters.items():
        yield f"--{name.replace('_', '-')}={f'{FOLDER}/{name}' if name in sources else value}"


@functools.cache
def version_of(program: str, kind: str, slurm_root: str | None) -> str:
    root = [f"--slurm-root={slurm_root}"] if slurm_root else []
    done = subprocess.run(
        [program, "scheduler-version", kind, *root], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise UnavailableError(done.stderr.strip().removeprefix("batchloop: error: "))
    return done.stdout.strip()


def check_slurm_has(changed: Iterable[str], version: str) -> None:
    """It would pass over an item of a later release without a word."""
    for target in map(target_of, changed):
        if version < target.leaf.since:
            raise BadInputError(f"{target} needs Slurm {target.leaf.since}, and this is {version}")


def check_none_left_out(changed: Iterable[str], messages: str) -> None:
    """A run tells which settings it has left out. That may depend on their values and on Slurm."""
    left_out = [entry for line in _LEFT_OUT.findall(messages) for entry in line.split(", ")]
    for name in changed:
        first, *rest = map(re.escape, name.split("."))
        if first == "PartitionName":
            pattern = rf"{rest[-1]} of partitions \(.*"
        else:
            pattern = (
                rf"{first}={rest[0]}|{rest[0]} (of {first} )?\(.*" if rest else rf"{first}\b.*"
            )
        for entry in left_out:
            if re.fullmatch(pattern, entry, re.IGNORECASE) and not (
                len(rest) == 0 and " of " in entry
            ):
                raise BadInputError(f"the study sets {name}, but the run leaves out {entry}")
