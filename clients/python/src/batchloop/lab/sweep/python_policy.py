"""Finds the source of a Python policy, and is the program that runs one."""

import ast
import functools
import importlib.util
import json
import random
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import batchloop
from batchloop.errors import BadInputError
from batchloop.lab.sweep.recipe import WARNING_LEAD


def gather_sources(file: Path) -> dict[str, bytes]:
    """The file, and the modules and packages beside it that it imports, directly or not."""
    sources: dict[str, bytes] = {}
    folder, wanted = file.parent, [file]
    while wanted:
        path = wanted.pop()
        name = path.relative_to(folder).as_posix()
        if name in sources:
            continue
        try:
            sources[name] = path.read_bytes()
            tree = ast.parse(sources[name], path)
        except (OSError, SyntaxError, ValueError) as error:
            raise BadInputError(f"{path}: cannot read it: {error}") from None
        for module in set(_imports(tree)) - {"batchloop"}:
            wanted += [*folder.glob(f"{module}.py"), *folder.glob(f"{module}/**/*.py")]
    return sources


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module.partition(".")[0]


def _load(policy: str, parameters: dict[str, Any]) -> batchloop.Scheduler:
    file, _, name = policy.rpartition(":")
    sys.path.insert(0, str(Path("policy").absolute()))
    # Its own name may be taken, as by random.py.
    spec = importlib.util.spec_from_file_location("_policy", Path(sys.path[0], file))
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    found: Any = getattr(module, name, None)
    if not callable(found):
        raise BadInputError(f"{file}: expected a function or a class called {name}")
    scheduler: batchloop.Scheduler = (
        found(**parameters) if isinstance(found, type) else functools.partial(found, **parameters)
    )
    return scheduler


def _main() -> None:
    import numpy

    warnings.showwarning = lambda message, *_: print(f"{WARNING_LEAD}{message}", file=sys.stderr)
    recipe = json.loads(Path("recipe.json").read_text())
    random.seed(recipe["scenario"]["seed"])
    numpy.random.seed(recipe["scenario"]["seed"] % 2**32)
    files = {name: Path("inputs", digest).read_bytes() for name, digest in recipe["files"].items()}
    out = Path("out").absolute()
    try:
        scheduler = _load(recipe["policy"], recipe["parameters"])
        batchloop.run(scheduler, files=files, **recipe["scenario"]).save(out)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename.startswith(str(out.with_name("policy")))]
        place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}: " if own else ""
        sys.exit(f"{place}{type(error).__name__}: {error}")


if __name__ == "__main__":
    _main()
