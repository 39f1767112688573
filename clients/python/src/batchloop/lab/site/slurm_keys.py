"""The keys of slurm.conf that bear on a simulated schedule, and which scheduler follows each.

Ranges and versions are those of Slurm's source and manual, from 22.05 to 26.05. Slurm keeps its
default in place of an item that is unknown or out of range, so nothing else would tell of a slip.
"""

from dataclasses import dataclass
from typing import Any, Literal

_INT = 2**31 - 1
_UINT = 2**32 - 3  # Slurm keeps the last two numbers for "none" and "infinite".
_SHORT = 2**16 - 3

# What a key needs of the other keys, in order to count. slurm_needs.py has the rules.
Need = Literal[
    "accounts", "age", "backfill", "fair_share", "multifactor", "partition", "power", "preemption",
    "size",
]  # fmt: skip


@dataclass(frozen=True)
class Key:
    name: str
    # A "flag" is an item without a value. A "list" has items, and "weights" has any items.
    form: Literal["whole", "time", "answer", "text", "flag", "list", "weights"] = "text"
    least: int = 0
    most: int = _UINT
    followed_by: Literal["both", "slurm", "neither"] = "both"
    needs: tuple[Need, ...] = ()
    words: str = ""  # that a text may consist of, where a scheduler would pass over any other
    since: str = ""  # the first release of Slurm that has it


def _keys(names: str, *form_and_range: Any, **traits: Any) -> list[Key]:
    return [Key(name, *form_and_range, **traits) for name in names.split()]


def _table(*groups: list[Key]) -> dict[str, Key]:
    return {key.name.lower(): key for group in groups for key in group}


_PRIORITY: tuple[Need, ...] = ("multifactor",)
_ACCOUNTED: tuple[Need, ...] = ("multifactor", "accounts")
_BACKFILL: tuple[Need, ...] = ("backfill",)
_MEMORY = "DefMemPerCPU DefMemPerGPU DefMemPerNode MaxMemPerCPU MaxMemPerNode DefCpuPerGPU"

SETTINGS = _table(
    _keys("SchedulerType SelectType PriorityType PreemptType TopologyPlugin Licenses"),
    _keys("AccountingStorageType"),
    _keys("SchedulerParameters SelectTypeParameters", "list"),
    _keys("PriorityFlags", "list", needs=_PRIORITY),
    _keys("PreemptParameters", "list", needs=("preemption",)),
    _keys("AccountingStorageEnforce", "list", needs=("accounts",)),
    _keys("PriorityWeightTRES", "weights", needs=_ACCOUNTED),
    _keys("PriorityWeightAge PriorityWeightJobSize", "whole", needs=_PRIORITY),
    _keys("PriorityWeightPartition", "whole", needs=_PRIORITY),
    _keys("PriorityWeightAssoc PriorityWeightFairshare", "whole", needs=_ACCOUNTED),
    _keys("PriorityWeightQOS", "whole", needs=_ACCOUNTED),
    _keys("FairShareDampeningFactor", "whole", 1, _SHORT, needs=(*_ACCOUNTED, "fair_share")),
    _keys("PriorityDecayHalfLife", "time", needs=_ACCOUNTED),
    _keys("PriorityUsageResetPeriod", needs=_ACCOUNTED),
    _keys("PriorityCalcPeriod", "time", needs=_PRIORITY),
    _keys("PriorityMaxAge", "time", needs=("multifactor", "age")),
    _keys("PriorityFavorSmall", "answer", needs=("multifactor", "size")),
    _keys("PreemptMode", needs=("preemption",)),
    _keys("PreemptExemptTime", "time", needs=("preemption",)),
    _keys("JobRequeue", "whole", 0, 1),
    _keys("KillWait", "whole", 0, _SHORT),
    _keys(_MEMORY, "whole"),
    _keys("CompleteWait ResvOverRun SchedulerTimeSlice", "whole", 0, _SHORT, "slurm"),
    _keys("MaxArraySize", "whole", 0, 4_000_001, "slurm"),
    _keys("EnforcePartLimits JobSubmitPlugins MCSPlugin MCSParameters", followed_by="slurm"),
    _keys("PriorityParameters PrioritySiteFactorPlugin", followed_by="slurm"),
    _keys("PrioritySiteFactorParameters", followed_by="slurm"),
    _keys("AccountingStorageTRES", followed_by="slurm", needs=("accounts",)),
    _keys("DependencyParameters TopologyParam", "list", followed_by="slurm"),
    _keys("SuspendTime", "whole", -1, _INT, "slurm", ("power",)),
    _keys("SuspendTimeout ResumeTimeout", "whole", 0, _SHORT, "slurm", ("power",)),
    _keys("SuspendExcNodes SuspendExcParts", followed_by="slurm", needs=("power",)),
)

OF_PARTITIONS = _table(
    _keys("Nodes State OverSubscribe Exclusive AllowAccounts DenyAccounts"),
    _keys("MaxTime DefaultTime", "time"),
    _keys(f"MaxNodes MinNodes {_MEMORY}", "whole"),
    _keys("Default LLN ExclusiveUser", "answer"),
    _keys("Priority PriorityTier", "whole", 0, _SHORT),
    _keys("PriorityJobFactor", "whole", 0, _SHORT, needs=("multifactor", "partition")),
    _keys("QOS AllowQos DenyQos TRESBillingWeights", needs=("accounts",)),
    _keys("PreemptMode", needs=("preemption",), words="off cancel requeue suspend"),
    _keys("GraceTime", "whole", followed_by="slurm", needs=("preemption",)),
    _keys("MaxCPUsPerNode MaxCPUsPerSocket", "whole", followed_by="slurm"),
    _keys("ReqResv ExclusiveTopo", "answer", followed_by="slurm"),
    _keys("Alternate SelectTypeParameters", followed_by="slurm"),
    _keys("SuspendTime", "whole", -1, _INT, "slurm", ("power",)),
)
# The simulated machine reads these too, and holds every scheduler to them.
OF_MACHINE = _table(
    _keys("Nodes State Default MaxTime DefaultTime MaxNodes OverSubscribe Exclusive"),
    _keys("DefMemPerCPU DefMemPerGPU DefMemPerNode"),
).keys()

# The items of each list.
ITEMS = {
    "schedulerparameters": _table(
        _keys("batch_sched_delay default_queue_depth partition_job_depth", "whole", 0, _INT),
        _keys("sched_interval sched_max_job_start", "whole", 0, _INT),
        _keys("bf_interval", "whole", -1, 10_800, needs=_BACKFILL),
        _keys("bf_window", "whole", 1, 43_200, needs=_BACKFILL),
        _keys("bf_resolution", "whole", 1, 3600, needs=_BACKFILL),
        _keys("bf_max_job_test", "whole", 1, 1_000_000, needs=_BACKFILL),
        _keys("bf_node_space_size", "whole", 2, 2_000_000, needs=_BACKFILL),
        _keys("bf_max_job_start", "whole", 0, 10_000, needs=_BACKFILL),
        _keys("bf_max_job_user bf_max_job_user_part", "whole", 0, 1_000_000, needs=_BACKFILL),
        _keys("bf_max_job_assoc bf_max_job_part", "whole", 0, 1_000_000, needs=_BACKFILL),
        _keys("bf_job_part_count_reserve", "whole", 0, 100_000, needs=_BACKFILL),
        _keys("bf_min_age_reserve", "whole", 0, 30 * 86_400, needs=_BACKFILL),
        _keys("bf_min_prio_reserve", "whole", needs=_BACKFILL),
        _keys("pack_serial_at_end", "flag"),
        _keys("preempt_youngest_first preempt_strict_order", "flag", needs=("preemption",)),
        _keys("preempt_reorder_count", "whole", 0, 100, needs=("preemption",)),
        _keys("bf_max_job_array_resv", "whole", 0, 1000, "slurm", _BACKFILL),
        _keys("bf_window_linear", "whole", 0, _INT, "slurm", _BACKFILL),
        _keys("bf_hetjob_prio", followed_by="slurm", needs=_BACKFILL, words="min avg max"),
        _keys("bf_busy_nodes bf_hetjob_immediate", "flag", followed_by="slurm", needs=_BACKFILL),
        _keys("bf_licenses bf_one_resv_per_job", "flag", followed_by="slurm", needs=_BACKFILL),
        _keys("bf_running_job_reserve", "flag", followed_by="slurm", needs=_BACKFILL),
        _keys(
            "bf_allow_magnetic_slot bf_topopt_enable", "flag", followed_by="slurm", since="24.11"
        ),
        _keys("bf_topopt_iterations", "whole", 1, _INT, "slurm", _BACKFILL, since="24.11"),
        _keys("max_array_tasks max_switch_wait sched_min_interval", "whole", 0, _INT, "slurm"),
        _keys("correspond_after_task_cnt", "whole", 0, _INT, "slurm"),
        _keys("assoc_limit_stop defer reduce_completing_frag", "flag", followed_by="slurm"),
        _keys("allow_zero_lic disable_job_shrink spec_cores_first", "flag", followed_by="slurm"),
        _keys("whole_hetjob", "flag", followed_by="slurm"),
        _keys("defer_batch", "flag", followed_by="slurm", since="23.02"),
        _keys("time_min_as_soft_limit", "flag", followed_by="slurm", since="23.11"),
        _keys("requeue_delay", "whole", 0, _INT, "slurm", since="25.11"),
        # A pass takes no virtual time, so nothing bounds or interrupts it.
        _keys("bf_max_time bf_yield_interval bf_yield_sleep", "whole", followed_by="neither"),
        _keys("bf_yield_rpc_cnt build_queue_timeout max_rpc_cnt", "whole", followed_by="neither"),
        _keys("max_sched_time max_script_size", "whole", followed_by="neither"),
        _keys("bf_continue enable_user_top nohold_on_prolog_fail", "flag", followed_by="neither"),
        _keys("salloc_wait_nodes sbatch_wait_nodes", "flag", followed_by="neither"),
    ),
    "priorityflags": _table(
        _keys("ACCRUE_ALWAYS INCR_ONLY SMALL_RELATIVE_TO_TIME NO_FAIR_TREE MAX_TRES", "flag"),
        _keys("NO_NORMAL_ALL NO_NORMAL_ASSOC NO_NORMAL_PART NO_NORMAL_QOS NO_NORMAL_TRES", "flag"),
        _keys("CALCULATE_RUNNING DEPTH_OBLIVIOUS", "flag", followed_by="slurm"),
        _keys("MAX_TRES_GRES", "flag", followed_by="slurm", since="25.05"),
        _keys("FAIR_TREE", "flag", followed_by="neither"),  # the default
    ),
    "selecttypeparameters": _table(
        _keys("CR_CPU CR_Core CR_Socket CR_LLN", "flag"),
        _keys("CR_CPU_Memory CR_Core_Memory CR_Socket_Memory", "flag"),
        _keys("CR_Memory CR_ONE_TASK_PER_CORE CR_Pack_Nodes", "flag", followed_by="slurm"),
        _keys("CR_CORE_DEFAULT_DIST_BLOCK", "flag", followed_by="slurm"),
    ),
    "preemptparameters": _table(
        _keys("youngest_first strict_order", "flag"),
        _keys("reorder_count", "whole", 0, 100),
        _keys("min_exempt_priority", "whole", followed_by="slurm", since="23.02"),
        _keys("reclaim_licenses", "flag", followed_by="slurm", since="23.02"),
        _keys("suspend_grace_time", "flag", followed_by="slurm", since="23.11"),
    ),
    "accountingstorageenforce": _table(
        _keys("all limits qos safe", "flag"),
        # Each user and account of the workload gets an association.
        _keys("associations nojobs nosteps", "flag", followed_by="neither"),
    ),
    "dependencyparameters": _table(
        _keys("kill_invalid_depend", "flag"), _keys("max_depend_depth", "whole", 0, _INT)
    ),
    "topologyparam": _table(
        _keys("Dragonfly TopoOptional", "flag"), _keys("SwitchAsNodeRank", "flag", since="23.02")
    ),
}
