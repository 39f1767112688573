"""The rules of the layout that the linker cannot see. cmake/Layers.cmake has the others."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, lack

PRODUCT = ("simcore", "proto", "server", "clients")
# These may use any layer.
PROGRAMS = ("clients/cli", "clients/python/native")
# These folders of tests are about no one folder of the tree.
OWN_TEST_FOLDERS = ("data", "fuzz", "support")


def includes():
    """Each C++ file of the product, with each header that it includes."""
    for top in PRODUCT:
        for file in [*(ROOT / top).rglob("*.h"), *(ROOT / top).rglob("*.cc")]:
            for header in re.findall(r'^#include [<"](.*)[">]', file.read_text(), re.MULTILINE):
                yield file.relative_to(ROOT), Path(header)


@pytest.fixture(scope="module")
def layers():
    """The folder of each layer, with the folders that it may include."""
    listed = Path(BATCHLOOP).parents[1] / "layers.txt"
    if not listed.exists():
        lack(listed)
    folders, allowed = {}, {}
    for name, folder, *used in map(str.split, listed.read_text().splitlines()):
        folders[name] = Path(folder)
        allowed[Path(folder)] = {Path(folder)}.union(*(allowed[folders[one]] for one in used))
    return allowed


def layer_of(path, layers):
    return next((folder for folder in path.parents if folder in layers), None)


def test_a_layer_includes_only_those_below_it(layers):
    wrong = [
        f"{file} includes {header}"
        for file, header in includes()
        if header.parts[0] in PRODUCT
        and not any(map(file.is_relative_to, PROGRAMS))
        and layer_of(header, layers) not in layers[layer_of(file, layers)]
    ]
    assert not wrong


@pytest.mark.parametrize(
    ("library", "folders"),
    [
        ("simgrid|xbt", {"simcore/simgrid"}),
        ("grpcpp|grpc", {"proto/wire", "server/service", "clients/cpp"}),
    ],
)
def test_a_library_stays_in_its_folders(library, folders):
    users = {str(f.parent) for f, header in includes() if re.fullmatch(library, header.parts[0])}
    assert users and users <= folders


def test_the_core_has_no_protobuf():
    assert not [f for f, h in includes() if f.parts[0] == "simcore" and ".pb." in h.name]


def test_no_two_headers_define_a_type_of_one_name():
    # All layers share a namespace, and the linker would silently mix up the two types' functions.
    homes = defaultdict(set)
    for top in (*PRODUCT, "tests/support"):
        for header in (ROOT / top).rglob("*.h"):
            text = header.read_text()
            if "\nnamespace batchloop {" in text:
                for name in re.findall(r"^(?:class|struct) (\w+)[^;<\n]* \{", text, re.MULTILINE):
                    homes[name].add(header.relative_to(ROOT))
    assert "ClusterView" in homes
    assert not {name: headers for name, headers in homes.items() if len(headers) > 1}


def test_the_private_functions_of_sources_compiled_as_one_have_different_names():
    # They would silently overload each other.
    commands = Path(BATCHLOOP).parents[1] / "compile_commands.json"
    if not commands.exists():
        lack(commands)
    compiled = {Path(command["file"]) for command in json.loads(commands.read_text())}
    if not (joined := [file for file in compiled if file.parent.name == "Unity"]):
        lack("a build with BATCHLOOP_UNITY")
    homes = defaultdict(set)
    for whole in joined:
        for file in re.findall(r'^#include "(.*)"', whole.read_text(), re.MULTILINE):
            for body in re.findall(
                r"\nnamespace \{\n(.*?)\n\}  // namespace\n", Path(file).read_text(), re.S
            ):
                for name in re.findall(r"^\w[^(=\n]* ([A-Z]\w+)\(", body, re.MULTILINE):
                    homes[whole, name].add(file)
    assert len(homes) > 500
    assert not {name: files for (_, name), files in homes.items() if len(files) > 1}


def test_the_tests_mirror_the_tree(layers):
    tests = ROOT / "tests"
    files = [*tests.rglob("*_test.cc"), *tests.rglob("test_*.py")]
    tested = {file.parent.relative_to(tests) for file in files}
    mirrored = {f for f in tested if not any(map(f.is_relative_to, OWN_TEST_FOLDERS))}
    package = "clients/python/src/batchloop"
    in_tree = {f: str(f).replace("clients/python", package) for f in mirrored}
    assert not [folder for folder, there in in_tree.items() if not (ROOT / there).is_dir()]
    assert not set(layers) - {layer_of(folder / "test", layers) for folder in tested}
