"""Puts the libraries that an unpacked wheel needs into it, with their licences.

usage: bundle.py WHEEL_FOLDER PORTABLE_PREFIX

auditwheel does this for most wheels, but never for the C++ library, and ours must be newer than
that of the systems that the wheel is for. Two C++ libraries in one Python would share their symbols
and crash, and so could two protobufs. So the copies get other file names, and those that the native
module loads get other names for their symbols too.
"""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# Every system has a version that will do, and a process must have only one.
SYSTEM_LIBRARIES = ("libgcc_s.so.1",)
# The packages whose code is in our own files, because they are headers or parts of the compiler.
COMPILED_IN = ("cli11", "libboost-headers", "libgcc", "nlohmann_json", "rapidjson")
CPP_SYMBOL = re.compile(r"_Z|__cxa_|__gxx_|__dynamic_cast|__once_proxy")
# auditwheel takes a symbol's version of these names for a need of the system's library, even if it
# is one of our own. Each gets another name of the same length.
SYSTEM_VERSION = re.compile(rb"(GLIBCXX|CXXABI|ZLIB)(?=_([13]\.\d|TM_1|FLOAT128))")
NOTICE = """\
This wheel has code of the projects below, most of it as libraries in batchloop_simulator/lib. Each
has its licence in the folder of its name here. Their source is unchanged; only the names of files
and symbols differ.

SimGrid's source is the source distribution "simgrid" of that version on PyPI. The others are
conda-forge's packages, whose recipes name their source. The libraries under the LGPL are linked
dynamically. To use your own version of one, install it into .tools/portable in batchloop's source,
and run `./dev package wheel` there.

"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def is_program(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(b"\x7fELF")


def libraries_of(programs: Iterable[Path], prefix: Path) -> dict[str, Path]:
    """Those of the prefix that they load, directly or not, by the names that they ask for."""
    found = re.findall(r"(\S+) => (.+) \(0x", output_of("ldd", *programs))
    return {
        name: Path(path).resolve()
        for name, path in found
        if Path(path).resolve().is_relative_to(prefix) and name not in SYSTEM_LIBRARIES
    }


def cpp_symbols_of(libraries: Iterable[Path], nm: Path) -> set[str]:
    listed = output_of(nm, "--dynamic", "--defined-only", "--just-symbols", *libraries)
    return {line.partition("@")[0] for line in listed.splitlines() if CPP_SYMBOL.match(line)}


def own_name(library: str) -> str:
    return "libbatchloop-" + library.removeprefix("lib")


def bundle(simulator: Path, prefix: Path) -> set[Path]:
    """Returns the originals of the libraries that it has added."""
    folder = simulator / "lib/batchloop"
    programs = [file for file in simulator.rglob("*") if is_program(file)]
    libraries = libraries_of(programs, prefix)
    (nm,), (strip,) = (prefix.glob(f"bin/*-conda-linux-gnu-{tool}") for tool in ("nm", "strip"))
    in_python = libraries_of([folder / "batchloop_native.abi3.so"], prefix)
    renaming = folder / "symbols"
    renaming.write_text(
        "".join(f"{name} {name}.batchloop\n" for name in cpp_symbols_of(in_python.values(), nm))
    )
    copies = [shutil.copy(path, folder / own_name(name)) for name, path in libraries.items()]

    def patch(*arguments: str | Path) -> str:
        return output_of(prefix / "bin/patchelf", *arguments)

    for file in [*programs, *map(Path, copies)]:
        output_of(strip, "--strip-unneeded", file)
        patch("--rename-dynamic-symbols", renaming, file)
        # Unlike a RUNPATH, this goes before LD_LIBRARY_PATH.
        place = "$ORIGIN" if file.parent == folder else "$ORIGIN/../lib/batchloop"
        patch("--force-rpath", "--set-rpath", place, file)
        changes = [] if file in programs else ["--set-soname", file.name]
        for needed in set(patch("--print-needed", file).split()) & libraries.keys():
            changes += ["--replace-needed", needed, own_name(needed)]
        if changes:
            patch(*changes, file)
        file.write_bytes(SYSTEM_VERSION.sub(lambda old: b"OWN" + old[1][3:], file.read_bytes()))
    renaming.unlink()
    return set(libraries.values())


def add_licences(libraries: set[Path], prefix: Path, folder: Path) -> None:
    lines = []
    unlicensed = {library for library in libraries if not library.name.startswith("libsimgrid")}
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        files = {prefix / file for file in package["files"]}
        if not files & libraries and package["name"] not in COMPILED_IN:
            continue
        copy_licence(package, prefix, folder / package["name"])
        lines.append(f"{package['name']} {package['version']}: {package['license']}")
        unlicensed -= files
    if unlicensed:
        raise RuntimeError(f"no licence is known for {unlicensed}")
    (simgrid,) = (library for library in libraries if library.name.startswith("libsimgrid"))
    shutil.copytree(prefix / "share/licenses/simgrid", folder / "simgrid")
    lines.append(f"simgrid {simgrid.name.partition('.so.')[2]}: LGPL-2.1-only")
    (folder / "README.txt").write_text(NOTICE + "\n".join(lines) + "\n")


def copy_licence(package: dict[str, str], prefix: Path, folder: Path) -> None:
    if "GCC-exception" in package["license"]:  # These have only the exception, in another place.
        shutil.copytree(prefix / "share/licenses/gcc", folder)
        shutil.copy("/usr/share/common-licenses/GPL-3", folder)
    else:
        shutil.copytree(Path(package["extracted_package_dir"]) / "info/licenses", folder)


def main() -> None:
    wheel, prefix = (Path(argument).resolve() for argument in sys.argv[1:])
    libraries = bundle(wheel / "batchloop_simulator", prefix)
    (information,) = wheel.glob("*.dist-info")
    add_licences(libraries, prefix, information / "licenses/bundled")


if __name__ == "__main__":
    main()
