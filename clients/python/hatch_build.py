"""Generates the protocol's messages when the package is built."""

from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateMessages(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        source = Path(self.root, "src")
        protocol = Path(self.root, "../../proto").resolve()
        files = [str(file) for file in protocol.glob("batchloop/v1/*.proto")]
        if not files:  # a source distribution has the messages already
            return
        flags = [f"-I{protocol}", f"--python_out={source}", f"--pyi_out={source}"]
        if protoc.main(["protoc", *flags, *files]) != 0:
            raise RuntimeError("protoc has failed")
        (source / "batchloop/v1/__init__.py").touch()
