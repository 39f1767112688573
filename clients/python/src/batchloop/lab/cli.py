"""The command. Its exit status is 0 when done, 2 for bad input or usage, and otherwise 1."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from batchloop.errors import BadInputError, BatchloopError, LimitError

# Each is a module with add_arguments() and run(). Only the one that is wanted is loaded.
COMMANDS = {
    "report": "draw the results of runs or of a sweep",
    "perfetto": "write a run as a trace that Perfetto can show",
    "sweep": "run a study of many simulations",
    "tune": "search the parameters of a scheduler, and judge the winner on other jobs",
    "repeat": "repeat one run of a sweep, and write all its results",
    "parquet": "write the jobs and allocations of a run as Parquet",
    "forecast": "tell when the jobs that wait on a live machine will start",
    "convert": "turn an MPI program's OTF2 archive into a trace that a job can replay",
    "dynamics": "find idle waves and desynchronisation in a record or a trace of ranks",
    "scalability": "predict where an application stops scaling",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="batchloop-lab")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    takes_others = False
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        if name in arguments[:1]:
            module = importlib.import_module(f"batchloop.lab.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            takes_others = getattr(module, "TAKES_OTHER_FLAGS", False)
    flags, others = parser.parse_known_args(arguments)
    if others and not takes_others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    flags.others = others
    try:
        return int(flags.run(flags) or 0)
    except (BatchloopError, OSError) as error:
        print(f"batchloop-lab: error: {error}", file=sys.stderr)
        of_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | FileExistsError
        return 2 if isinstance(error, BadInputError | LimitError | of_path) else 1
    except KeyboardInterrupt:
        print("batchloop-lab: interrupted", file=sys.stderr)
        return 1
