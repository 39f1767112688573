"""Runs batchloop-lab in this process, and looks at what it does to a folder."""

import shutil

from conftest import ROOT

from batchloop.lab.cli import main

RELEASED = ROOT / "tests/data/stored/0.1.0"


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def released(name, folder):
    return shutil.copytree(RELEASED / name, folder / name)


def lab(*arguments):
    return main([*map(str, arguments)])


def refusal(capsys, folder, *arguments):
    """What the command says, once it has ended with status 2 and changed nothing in `folder`."""
    before = contents(folder)
    capsys.readouterr()
    assert lab(*arguments) == 2
    assert contents(folder) == before
    return capsys.readouterr().err
