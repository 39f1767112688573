"""Generates the protocol's messages and the scenario's keywords when the package is built."""

import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

_PACKAGE = Path(__file__).resolve().parent
# A declaration in options.h: OPTION(type, name, default, Form(arguments), ...
_DECLARATION = re.compile(r"^  OPTION\([^,]+, (\w+),[^,]+,[\s\\]+(\w+)\(([^)]*)\)", re.MULTILINE)
# The type of a keyword, for each form in option_forms.h but Choice and NoFlag.
_ANNOTATIONS = {
    "Switch": "bool",
    "File": "FileName",
    "Files": "FileName | Sequence[FileName]",
    "Names": "Sequence[str]",
    "Time": "Time",
    "Share": "Share",
    "Factor": "float | str",
    "Size": "float | str",
    "LinkShare": "Share | Mapping[str, Share]",
    "Text": "str",
    "Count": "int",
    "TimeOrDate": "Time | datetime.date",
}
_OPTIONS_MODULE = '''"""Generated from simcore/model/options.h by hatch_build.py. Do not edit."""

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

FileName = str | os.PathLike[str]
# Seconds, or text as the command takes it, such as "2 days".
Time = float | str | datetime.timedelta
# From 0 to 1, or such as "25%".
Share = float | str

# The form of each keyword, as simcore/model/option_forms.h calls it.
FORMS: dict[str, str] = {forms!r}
# The words of each keyword whose form is Choice.
WORDS: dict[str, list[str]] = {words!r}


class DeclaredOptions(TypedDict, total=False):
{keywords}
'''


def options_module(header: str) -> str:
    """The Python source with a typed keyword for each option that the C++ header declares."""
    declarations = _DECLARATION.findall(header)
    if len(declarations) != header.count("\n  OPTION("):
        raise RuntimeError("options.h has a declaration that hatch_build.py cannot read")
    forms, words, keywords = {}, {}, []
    for name, form, arguments in declarations:
        if form == "NoFlag":
            continue
        forms[name] = form
        if form == "Choice":
            words[name] = [word for word in arguments.split('"')[3].split("|") if word]
        annotation = f"Literal{words[name]}" if form == "Choice" else _ANNOTATIONS[form]
        keywords.append(f"    {name}: {annotation}")
    return _OPTIONS_MODULE.format(forms=forms, words=words, keywords="\n".join(keywords))


class GenerateMessages(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        source = _PACKAGE / "src"
        protocol = (_PACKAGE / "../../proto").resolve()
        files = [str(file) for file in protocol.glob("batchloop/v1/*.proto")]
        if not files:  # a source distribution has the generated files already
            return
        flags = [f"-I{protocol}", f"--python_out={source}", f"--pyi_out={source}"]
        if protoc.main(["protoc", *flags, *files]) != 0:
            raise RuntimeError("protoc has failed")
        (source / "batchloop/v1/__init__.py").touch()
        header = (protocol.parent / "simcore/model/options.h").read_text(encoding="utf-8")
        (source / "batchloop/v1/options.py").write_text(options_module(header), encoding="utf-8")


class ShareMetadata(MetadataHookInterface):
    """For the pyproject.toml at the root, whose dynamic fields are those of this folder's."""

    def update(self, metadata: dict[str, Any]) -> None:
        # CMake names the missing packages, and a traceback would push that off the screen.
        sys.tracebacklimit = 0
        shared = tomllib.loads((_PACKAGE / "pyproject.toml").read_text(encoding="utf-8"))
        metadata.update({key: shared["project"][key] for key in metadata["dynamic"]})
