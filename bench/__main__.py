"""./dev bench: the exit status is 1 if a target is missed."""

import argparse
import sys
from pathlib import Path

from bench.clean_hours import clean_hours
from bench.forecasts import forecasts
from bench.graphene import graphene, graphene_oar
from bench.learning import environments
from bench.measure import Benchmark, MissingInputError
from bench.pollux import pollux
from bench.ranks import ranks
from bench.scale import SCALE
from bench.service import SERVICE
from bench.slurm import slurm
from bench.studies import report, sweep, tune
from bench.timeline import TIMELINES
from bench.traces import trace_speed, trace_times
from bench.twin import TWINS
from bench.workloads import WITHOUT_PEER, batsim_workloads, elastisim_workloads

ONLY_BY_NAME = {"slurm-ubhpc"}  # It takes twenty minutes.


def benchmarks(elastisim: Path | None = None, batsim: Path | None = None) -> dict[str, Benchmark]:
    return {
        **elastisim_workloads(elastisim),
        **batsim_workloads(batsim),
        **WITHOUT_PEER,
        **SCALE,
        **SERVICE,
        "environments": environments,
        "graphene": graphene,
        "graphene-oar": graphene_oar,
        "pollux": pollux,
        "ranks": ranks,
        "trace-times": trace_times,
        "trace-speed": trace_speed,
        "slurm": slurm,
        "forecasts": forecasts,
        "clean-hours": clean_hours,
        **TWINS,
        "sweep": sweep,
        "tune": tune,
        "report": report,
        **TIMELINES,
    }


def program(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"expected a program, found no file {text}")
    return Path(text).resolve()


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks()))
    parser.add_argument("--elastisim", type=program, help="measure this ElastiSim too")
    parser.add_argument(
        "--batsim",
        type=program,
        help="measure this Batsim 5 too; libfcfs.so and libeasy.so of its tests lie beside it",
    )
    arguments = parser.parse_args()
    known = benchmarks(arguments.elastisim, arguments.batsim)
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"expected one of {', '.join(known)}, found {unknown[0]}")
    missed = 0
    for name in arguments.names or [name for name in known if name not in ONLY_BY_NAME]:
        print(name, flush=True)
        try:
            for figure in known[name]():
                verdict = "met" if figure.met else "MISSED"
                target = f"{verdict:>8}: {figure.target}" if figure.target else ""
                print(f"  {figure.what:<44}{figure.measured:>16}{target}", flush=True)
                missed += not figure.met
        except MissingInputError as missing:
            print(f"  skipped: there is no {missing}")
    return 1 if missed else 0


sys.exit(main())
