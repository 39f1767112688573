"""./dev bench: the exit status is 1 if a target is missed."""

import argparse
import sys
from collections.abc import Callable, Iterator

from bench.learning import environments
from bench.measure import Figure, MissingInputError
from bench.ranks import ranks
from bench.service import SERVICE
from bench.slurm import slurm
from bench.studies import report, sweep
from bench.workloads import WORKLOADS

BENCHMARKS: dict[str, Callable[[], Iterator[Figure]]] = {
    **WORKLOADS,
    **SERVICE,
    "environments": environments,
    "ranks": ranks,
    "slurm": slurm,
    "sweep": sweep,
    "report": report,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"expected one of {', '.join(BENCHMARKS)}, found {unknown[0]}")
    missed = 0
    for name in names:
        print(name, flush=True)
        try:
            for figure in BENCHMARKS[name]():
                verdict = "met" if figure.met else "MISSED"
                target = f"{verdict:>8}: {figure.target}" if figure.target else ""
                print(f"  {figure.what:<40}{figure.measured:>14}{target}", flush=True)
                missed += not figure.met
        except MissingInputError as missing:
            print(f"  skipped: there is no {missing}")
    return 1 if missed else 0


sys.exit(main())
