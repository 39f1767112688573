"""The first screen of a report: what was run, and what was found."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from batchloop.lab.page import Page
from batchloop.lab.report.energy import energy_findings
from batchloop.lab.report.resources import RESOURCES
from batchloop.lab.report.run_folder import RunResults
from batchloop.lab.report.units import (
    about,
    all_listed,
    amount_of_bytes,
    counted,
    number,
    percent,
    rounded,
)
from batchloop.lab.report.wait_causes import CAUSES, reasons_to_hold
from batchloop.lab.report.waits import seconds_by_cause
from batchloop.lab.sweep.metrics import SUSPENDED

# These options are told with the workload, the machine or the scheduler.
_TOLD_ELSEWHERE = {"workload", "generate", "config", "platform", "nodes", "allocate", "for_slurm"}
_TIME_OPTIONS = (
    *("from_seconds", "to_seconds", "measure_from", "measure_to", "jitter", "launch_delay"),
    *("mtbf", "mttr", "checkpoint_every", "resize_cost", "sample_every"),
)
_SHARE_OPTIONS = ("moldable", "malleable", "evolving", "speedup_noise", "communication")
_FORMS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(_TIME_OPTIONS, lambda seconds: about(seconds, digits=4)),
    **dict.fromkeys(_SHARE_OPTIONS, lambda share: f"{number(100 * share)}%"),
    **dict.fromkeys(("memory", "resize_state"), amount_of_bytes),
}
# For those whose names would tell a reader little.
_WORDINGS = {
    **{name: f"{{}} {noun} in each node" for name, noun in (("cores", "cores"), ("gpus", "GPUs"))},
    "memory": "{} of memory in each node",
    "mtbf": "each node fails every {} on average",
    "mttr": "a repair takes {} on average",
    "load": "{} times the load",
    "pue": "cooling by a PUE of {}",
    "carbon": "carbon intensity from {}",
    **{name: f"{name.replace('_', ' ')} from {{}}" for name in ("price", "power_cap", "outages")},
    **{kind: f"{{}} of the jobs are made {kind}" for kind in ("moldable", "malleable", "evolving")},
}
_LEAST_TOLD_CAUSE = 0.05


def add_overview(page: Page, runs: Sequence[RunResults]) -> None:
    """Of several runs, it tells what they have in common, and then how they differ."""
    facts = [dict(what_was_run(run)) for run in runs]
    titles = dict.fromkeys(title for of_run in facts for title in of_run)
    differing = [title for title in titles if len({of_run.get(title) for of_run in facts}) > 1]
    page.heading("What was run")
    page.bullets(f"{title}: {facts[0][title]}" for title in titles if title not in differing)
    if differing:
        rows = [
            [run.name, *(of_run.get(title, "") for title in differing)]
            for run, of_run in zip(runs, facts, strict=True)
        ]
        page.table(rows, ["Run", *differing])
    if findings := list(_findings(runs[0]) if len(runs) == 1 else _extremes(runs)):
        page.heading("What was found")
        page.text(findings[0], lead=True)
        page.bullets(findings[1:])


def what_was_run(run: RunResults) -> Iterator[tuple[str, str]]:
    """As far as its results tell. Those of release 0.1.0 name no input and no scheduler."""
    made, options = run.made, run.made.get("options", {})
    source = options.get("workload") or options.get("config") or options.get("snapshot")
    workload = counted(run.summary["jobs"], "job")
    if "generate" in options:
        workload += f" of the synthetic model {options['generate']}"
    elif source:
        workload += f" from {_plain(source)}"
    if skipped := run.summary.get("skipped"):
        workload += f", without {counted(skipped, 'row')} that cannot be replayed"
    yield "Workload", workload
    yield "Machine", _machine(run)
    if "version" not in made:
        return
    yield "Scheduler", made["scheduler"] or "a client that the results do not name"
    if told := [_option(*option) for option in options.items() if option[0] not in _TOLD_ELSEWHERE]:
        yield "Options", "; ".join(told)
    yield "Simulator", f"batchloop {made['version']}, {made['engine']} engine, seed {made['seed']}"


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(part)}" for key, part in value.items())
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _option(name: str, value: Any) -> str:
    words = name.removesuffix("_seconds").removesuffix("_date").replace("_", " ")
    if value is True:
        return words
    form = _FORMS.get(name, _plain) if isinstance(value, int | float) else _plain
    return _WORDINGS.get(name, f"{words} {{}}").format(form(value))


def _machine(run: RunResults) -> str:
    text = counted(run.nodes, run.unit.lower())
    if not run.made:
        return f"at least {text}"
    if run.resources:
        cores, memory, gpus = (run.resources.nodes[name].sum() for name in RESOURCES)
        parts = [counted(cores, "core")] if cores > run.nodes else []
        parts += [f"{amount_of_bytes(memory)} of memory"] if memory else []
        parts += [counted(gpus, "GPU")] if gpus else []
        text += f" with {all_listed(parts)} in all" if parts else ""
    if platform := run.made.get("options", {}).get("platform"):
        text += f", from {platform}"
    return text + ("; jobs share nodes" if run.made.get("allocate") == "shares" else "")


def _findings(run: RunResults) -> Iterator[str]:
    if run.periods.empty:
        yield "No job has run."
        yield from _outcomes(run)
        return
    waits = list(_waits(run))
    use, *more_on_use = _use(run)
    yield " ".join([use, *waits[:1], *_suspensions(run)])
    yield from more_on_use
    yield from waits[1:]
    for tell in (_causes, _recorded_waits, _fairness, _outcomes, _losses, energy_findings):
        yield from tell(run)


def _use(run: RunResults) -> Iterator[str]:
    figures, whole = run.summary, about(run.summary.get("makespan", run.end))
    prefix = "window_" if run.window and "window_utilization" in figures else ""
    used = f"The machine was {percent(figures[f'{prefix}utilization'])} in use"
    if (gpus := figures.get(f"{prefix}gpu_utilization")) is not None:
        used += f", and its GPUs {percent(gpus)},"
    if run.window and prefix:
        length = about(run.window[1] - run.window[0])
        is_given = run.made["window"]["source"] == "given"
        which = "were measured" if is_given else "the workload covers"
        yield f"{used} in the {length} that {which}."
        yield (
            f"Over the whole run of {whole}, in which the machine also fills up and drains, "
            f"it was {percent(figures['utilization'])}."
        )
    else:
        yield f"{used} over the run's {whole}."
    names = {"core": "cores", "memory": "memory", "gpu": "GPUs"}
    parts = {name: figures.get(f"{prefix}{key}_utilization") for key, name in names.items()}
    told = [f"{percent(part)} of the {name}" for name, part in parts.items() if part is not None]
    if len(told) > 1:
        yield f"{'In the window, jobs' if prefix else 'Jobs'} took up {all_listed(told)}."


def _waits(run: RunResults) -> Iterator[str]:
    figures, waits = run.summary, run.jobs["wait"][run.jobs["counts"]]
    if waits.empty:
        yield "No job that ran counts in the means."
        return
    which = "Jobs" if len(waits) == len(run.jobs) else f"The {counted(len(waits), 'measured job')}"
    if not waits.any():
        yield f"{which} never waited."
        return
    yield f"{which} waited {about(figures['mean_waiting_time'])} on average."
    median, p95 = np.quantile(waits, [0.5, 0.95], method="inverted_cdf")
    half = f"Half of the jobs waited at most {about(median)}"
    if median == 0:
        half = f"{percent((waits == 0).mean())} of the jobs started at once"
    most = f", and 95% waited at most {about(p95)}" if p95 > 0 else ""
    yield f"{half}{most}. The longest wait was {about(figures['max_waiting_time'])}."


def _suspensions(run: RunResults) -> Iterator[str]:
    """No wait counts them, so a policy that suspends jobs seems to serve all at once."""
    if "suspended_time" not in run.jobs:
        return
    if (times := run.jobs["suspended_time"][run.jobs["counts"]]).any():
        yield (
            f"Besides, they were suspended for {about(times.mean())} on average, and for "
            f"{about(times.max())} at most."
        )


def _causes(run: RunResults) -> Iterator[str]:
    seconds = seconds_by_cause(run).sum().sort_values(ascending=False)
    parts = (seconds / seconds.sum()).drop("unknown", errors="ignore")
    main = parts[parts >= _LEAST_TOLD_CAUSE].head(3)
    clauses = {key: cause.clause for key, cause in CAUSES.items()}
    if reasons := reasons_to_hold(run.made):
        clauses["scheduler"] += f", which it also does {reasons}"
    if told := [(percent(part), clauses[str(cause)]) for cause, part in main.items()]:
        others = "".join(f"; for {part}, {clause}" for part, clause in told[1:])
        yield f"For {told[0][0]} of the time that jobs waited, {told[0][1]}{others}."


def _recorded_waits(run: RunResults) -> Iterator[str]:
    if error := run.wait_error:
        yield (
            f"The log records a mean wait of {about(error['recorded'])} on the real machine, "
            f"against {about(error['simulated'])} for the same jobs here."
        )


def _fairness(run: RunResults) -> Iterator[str]:
    if (fairness := run.summary.get("user_fairness")) is None:
        return
    jobs = run.jobs[run.jobs["counts"]]
    slowdowns = jobs.groupby("user")["slowdown"].mean()
    yield (
        f"Fairness between the {len(slowdowns):,} users is {fairness:.2f}, where 1 means that all "
        "are slowed equally. With their waits, a typical user's jobs took "
        f"{rounded(slowdowns.median(), 2)} times as long as their work, and the worst served "
        f"user's {rounded(slowdowns.max(), 2 if slowdowns.max() < 100 else 3)} times."
    )


def _outcomes(run: RunResults) -> Iterator[str]:
    if "completed" not in run.summary:
        return
    words = {
        "completed": "completed",
        "killed": "cancelled or out of time",
        "failed": "failed",
        "rejected": "rejected without running",
        "unfinished": "not ended",
    }
    told = [f"{run.summary[key]:,} {word}" for key, word in words.items() if run.summary.get(key)]
    if told:
        is_of_log = run.wait_error and (run.summary["failed"] or run.summary["killed"])
        remark = " A job that the log shows as failed or cancelled counts so here."
        yield f"Jobs: {all_listed(told)}.{remark if is_of_log else ''}"


def _losses(run: RunResults) -> Iterator[str]:
    figures, told = run.summary, []
    if lost := figures.get("lost_node_seconds"):
        requeues = (
            f", with {counted(figures['requeues'], 'requeue')}" if figures["requeues"] else ""
        )
        told.append(
            f"{rounded(lost / 3600)} {run.unit.lower()}-hours of work were lost in jobs that were "
            f"cut short{requeues}."
        )
    if resizes := figures.get("reconfigurations"):
        share = figures.get("resize_share")
        cost = f", which took {percent(share)} of what jobs held" if share else ""
        told.append(f"The run had {counted(resizes, 'resize')}{cost}.")
    prefix = "window_" if run.window else ""
    useful = figures.get(f"{prefix}useful_utilization")
    if useful is not None and percent(useful) != percent(figures[f"{prefix}utilization"]):
        told.append(f"Useful work filled {percent(useful)} of the machine.")
    if told:
        yield " ".join(told)


def _extremes(runs: Sequence[RunResults]) -> Iterator[str]:
    runs = [run for run in runs if run.jobs["counts"].any()]
    if len(runs) < 2:
        return
    windowed = any(run.window for run in runs) and all("window" in run.made for run in runs)
    use = ("window_utilization", "Utilization in the window") if windowed else None
    for key, title, form in (
        ("mean_waiting_time", "The mean wait", about),
        (SUSPENDED, "The mean time suspended", about),
        ("mean_turnaround_time", "The mean time from submission to end", about),
        (*(use or ("utilization", "Utilization")), percent),
        ("carbon_grams", "The carbon emitted", lambda grams: f"{rounded(grams / 1000)} kg"),
        ("energy_cost", "The cost of energy", rounded),
    ):
        if key == SUSPENDED:
            if not any(run.summary.get(key) for run in runs):
                continue
        elif not all(key in run.summary for run in runs):
            continue
        values = [(run.summary.get(key, 0), run.name) for run in runs]
        (least, first), (most, last) = min(values), max(values)
        if form(least) == form(most):
            yield f"{title} is {form(most)} in each run."
        else:
            yield f"{title} ranges from {form(least)} in {first} to {form(most)} in {last}."
    if outside := [run.name for run in runs if run.summary.get("seconds_past_series")]:
        yield (
            f"A time series does not cover {all_listed(outside)}, so its total of carbon or cost "
            "is not compared."
        )
    if len({run.summary["jobs"] - run.summary.get("rejected", 0) for run in runs}) > 1:
        yield "The runs did not take the same number of jobs, so their means cover different work."
    if not all(run.noise for run in runs):
        yield "These are single runs, so a small difference may be chance. A sweep gives intervals."
