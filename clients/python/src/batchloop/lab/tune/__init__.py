"""batchloop-lab tune. A worker imports this too, so what only the command needs comes late."""

import argparse
from pathlib import Path

from batchloop.lab.flags import above_zero
from batchloop.lab.sweep import add_cluster_arguments

MOST_TRIALS = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, help="a TOML file of a site, its aims, and the parameters to search")
    add(
        "--trials",
        type=above_zero(int, MOST_TRIALS),
        metavar="N",
        help="try this many settings besides today's; by default as the study says, or 100",
    )
    add(
        "--confirm",
        action=argparse.BooleanOptionalAction,
        help="also run today's setting and the winner on the held-out windows under real Slurm",
    )
    add_cluster_arguments(parser)


def run(flags: argparse.Namespace) -> int:
    from batchloop.lab.sweep.dispatch import open_cluster
    from batchloop.lab.sweep.runner import Runner
    from batchloop.lab.tune import files, findings
    from batchloop.lab.tune.job_figures import examine
    from batchloop.lab.tune.procedure import tune
    from batchloop.lab.tune.study import read_study

    study = read_study(flags.study, flags.trials, flags.confirm)
    out = flags.out or Path(f"{flags.study.stem}-results")
    files.check_writable(out)
    with open_cluster(flags.dask, flags.workers) as client:
        runner = Runner(client, study.blobs, out, flags.timeout, flags.keep_results, examine)
        result = tune(study, runner)
    files.save(out, result)
    print(findings.for_terminal(result))
    print(f"In {out}: report.html has the figures, and trials.csv each trial.")
    return 1 if result.errors else 0
