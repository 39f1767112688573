"""Finds the keys of a slurm.conf that its other keys leave without effect."""

from collections.abc import Collection, Iterator, Mapping

from batchloop.lab.site.conf_files import Conf
from batchloop.lab.site.slurm_keys import OF_PARTITIONS, Key, Need

# Slurm ignores each of these where the others are given beside it.
_OVERRULED_BY = {
    "defmempercpu": ("DefMemPerNode",),
    "maxmempercpu": ("MaxMemPerNode",),
    "bf_max_job_user": ("bf_max_job_assoc",),
    "denyqos": ("AllowQos",),
    "denyaccounts": ("AllowAccounts",),
    "priority": ("PriorityTier", "PriorityJobFactor"),
}
_WEIGHTS: dict[Need, str] = {
    "age": "PriorityWeightAge",
    "fair_share": "PriorityWeightFairshare",
    "partition": "PriorityWeightPartition",
    "size": "PriorityWeightJobSize",
}


def items_of(value: str) -> dict[str, str]:
    """Those of a list such as "bf_continue,bf_window=60", as they are written, by their names."""
    items = [item.strip() for item in value.removeprefix("=").split(",") if item.strip()]
    # Slurm searches the text for each name, so the first of two counts.
    firsts = {item.partition("=")[0].lower(): item for item in reversed(items)}
    return {name: firsts[name] for name in (item.partition("=")[0].lower() for item in items)}


def reasons_to_ignore(
    conf: Conf, key: Key, beside: Mapping[str, str], varied: Collection[str]
) -> Iterator[str]:
    """`beside` has the keys of the same partition, or else of the cluster.

    A key in `varied` is no reason: a study that crosses a switch with what it turns off means that.
    """
    values = conf.settings()
    for name, item in items_of(values.get("schedulerparameters", "")).items():
        values[name] = item.partition("=")[2]
    for need in key.needs:
        lack, switches = _lack_of(need, conf, values)
        if lack and not any(switch.lower() in varied for switch in switches):
            yield f"it needs {lack}"
    rivals = _OVERRULED_BY.get(key.name.lower(), ())
    given = beside if "partitionname" in beside else values
    if rivals and all(
        given.get(rival.lower(), "0").upper() not in ("0", "ALL") and rival.lower() not in varied
        for rival in rivals
    ):
        yield f"{' with '.join(rivals)} goes before it"
    if "partitionname" not in beside and key.form == "whole" and key.name.lower() in OF_PARTITIONS:
        # A partition's memory for a CPU or for a node takes the place of both of the cluster's.
        own = {key.name.lower().replace(*pair) for pair in (("cpu", "node"), ("node", "cpu"))}
        partitions = [entries for _, entries in conf.records("partitionname")]
        if partitions and all(own & entries.keys() for entries in partitions):
            yield f"each partition has its own; change PartitionName.NAME.{key.name}"


def _lack_of(need: Need, conf: Conf, values: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
    """What is needed and absent, if anything, and the keys that decide on it."""

    def value(key: str) -> str:
        return values.get(key.lower(), "").lower()

    switches: tuple[str, ...]
    if need == "backfill":
        switches = ("SchedulerType", "bf_interval")
        what = "backfilling"
        is_met = "builtin" not in value("SchedulerType") and value("bf_interval") != "-1"
    elif need == "multifactor":
        switches = ("PriorityType",)
        what = "PriorityType=priority/multifactor"
        given = value("PriorityType")
        is_met = "basic" not in given if given else not conf.is_for_old_slurm()
    elif need == "accounts":
        switches = ("AccountingStorageType",)
        what = "AccountingStorageType=accounting_storage/slurmdbd"
        is_met = "slurmdbd" in value("AccountingStorageType")
    elif need == "preemption":
        switches = ("PreemptType",)
        what = "a PreemptType"
        is_met = value("PreemptType") not in ("", "preempt/none") or "gang" in value("PreemptMode")
    elif need == "power":
        switches = ()
        what = "SuspendProgram and ResumeProgram"
        is_met = bool(value("SuspendProgram") and value("ResumeProgram"))
    else:
        switches = (_WEIGHTS[need],)
        what = f"a {_WEIGHTS[need]} above 0"
        is_met = bool(value(_WEIGHTS[need]).strip("0"))
    return "" if is_met else what, switches
