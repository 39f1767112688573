"""A small Slurm site with a busy hour or two, drawn from a seed."""

import json
import random


class RandomSite:
    """By default it backfills each second. On a quiet site Slurm's backfill timer restarts at every
    small change of a record, which the model does not follow, and one late start moves many.
    """

    def __init__(self, seed, with_accounts, backfill_interval=1, num_jobs=40):
        self.backfill_interval = backfill_interval
        self.draw = random.Random(seed)
        self.with_accounts = with_accounts
        self.preemption = self.pick(
            None, None, *(["qos"] if with_accounts else []), "partition_prio"
        )
        self.users = {f"user{n}": f"group{n % 3}" for n in range(5)}
        self.kinds = {"b": self.draw.randint(3, 6), "a": self.draw.randint(2, 4), "g": 1}
        self.jobs = []
        now = 0
        for number in range(num_jobs):
            now += self.draw.randint(0, 120)
            self.jobs.append(self.job(number, now))

    def pick(self, *choices):
        return self.draw.choice(choices)

    def write(self, folder):
        """Returns the flags for its jobs, and those for its accounts."""
        (folder / "slurm.conf").write_text("\n".join(self.settings() + self.machine()) + "\n")
        (folder / "topology.conf").write_text(
            f"SwitchName=left Nodes=b[1-{self.kinds['b']}]\n"
            f"SwitchName=right Nodes=a[1-{self.kinds['a']}],g1\n"
            "SwitchName=top Switches=left,right\n"
        )
        (folder / "jobs.json").write_text(json.dumps({"jobs": self.jobs}, indent=0))
        flags = ["--workload", folder / "jobs.json", "--allocate", "shares"]
        if not self.with_accounts:
            return flags, []
        (folder / "accounts").write_text("\n".join(self.accounts()) + "\n")
        return flags, ["--slurm-accounts", folder / "accounts"]

    def settings(self):
        passes = [
            f"bf_interval={self.backfill_interval}",
            f"bf_window={self.pick(20, 120, 1440)}",
            f"bf_resolution={self.pick(30, 60, 120)}",
            f"default_queue_depth={self.pick(3, 100)}",
            self.pick("bf_continue", "bf_max_job_user=2", "bf_max_job_test=8"),
        ]
        lines = [
            "ClusterName=random",
            "SelectType=select/cons_tres",
            "SelectTypeParameters=CR_Core_Memory",
            "GresTypes=gpu",
            f"SchedulerType=sched/{self.pick('backfill', 'backfill', 'backfill', 'builtin')}",
            f"SchedulerParameters={','.join(passes)}",
            f"TopologyPlugin=topology/{self.pick('tree', 'none')}",
            "PriorityType=priority/multifactor",
            f"PriorityWeightJobSize={self.pick(0, 3000)}",
            f"PriorityFavorSmall={self.pick('YES', 'NO')}",
            f"PriorityWeightPartition={self.pick(0, 1000)}",
        ]
        if self.preemption:
            mode = self.pick("REQUEUE", "CANCEL")
            lines += [f"PreemptType=preempt/{self.preemption}", f"PreemptMode={mode}"]
        if self.with_accounts:
            lines += [
                "AccountingStorageType=accounting_storage/slurmdbd",
                "AccountingStorageEnforce=associations,limits,qos",
                f"PriorityWeightAge={self.pick(0, 2000)}",
                "PriorityMaxAge=60",
                # Slurm's classic formula lags by one calculation, which the model's does not.
                "PriorityCalcPeriod=1",
                f"PriorityWeightFairshare={self.pick(1000, 10000)}",
                f"PriorityDecayHalfLife={self.pick(30, '7-0')}",
                f"PriorityWeightQOS={self.pick(0, 1500)}",
                f"PriorityFlags={self.pick('FAIR_TREE', 'FAIR_TREE', 'NO_FAIR_TREE')}",
            ]
        return lines

    def machine(self):
        b, a = self.kinds["b"], self.kinds["a"]
        return [
            f"NodeName=b[1-{b}] CPUs=8 RealMemory=16000 Feature=thin Weight={self.pick(1, 5)}",
            f"NodeName=a[1-{a}] CPUs=16 RealMemory=64000 Gres=gpu:t4:2 Feature=fat "
            f"Weight={self.pick(1, 5)}",
            "NodeName=g1 CPUs=8 RealMemory=16000 Gres=gpu:v100:2 Feature=thin Weight=9",
            "PartitionName=DEFAULT DefMemPerCPU=1000",
            "PartitionName=main Nodes=ALL Default=YES",
            f"PartitionName=urgent Nodes=b[1-2],a1 PriorityTier={self.pick(2, 2, 1)} "
            "PriorityJobFactor=3",
        ]

    def accounts(self):
        lines = [
            "add cluster random",
            f"add qos high Priority=10 {self.pick('MaxJobsPerUser=1', 'GrpTRES=cpu=48')}",
        ]
        if self.preemption == "qos":
            lines.append("modify qos high set Preempt=normal")
        for group in sorted(set(self.users.values())):
            limit = self.pick("", "", "GrpJobs=3", "GrpTRES=node=5")
            lines.append(f"add account {group} Fairshare={self.pick(1, 2, 5)} {limit}")
        for user, group in self.users.items():
            limit = self.pick("", "", "MaxJobs=2")
            lines.append(f"add user {user} Account={group} QOS=normal,high {limit}")
        return lines

    def job(self, number, submit_time):
        minutes = self.draw.randint(3, 30)
        user = self.pick(*self.users)
        job = {
            "id": str(number),
            "type": "rigid",
            "submit_time": submit_time,
            "walltime": 60 * minutes,
            "run_time": self.draw.randint(30, 60 * minutes - 30),
            "user": user,
            "account": self.users[user],
            "partition": self.pick(*["main"] * 5, "urgent"),
        }
        if self.with_accounts:
            job["qos"] = self.pick(*["normal"] * 4, "high")
        size = self.pick(1, 1, 1, 2, 2, 3) if job["partition"] == "main" else self.pick(1, 2)
        job |= {"num_nodes": size, "num_cores": size * self.pick(1, 4, 6, 8)}
        extras = [{}, {}, {"memory_per_node": "12000M"}, {"exclusive": True}]
        if job["partition"] == "main":
            extras.append({"features": "thin"})
        if job["partition"] == "main" and size == 1:
            extras += [{"num_gpus_per_node": 1 + number % 2}, {"memory_per_node": "40000M"}]
        return job | self.pick(*extras)
