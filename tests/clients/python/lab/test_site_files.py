"""Keys of a scheduler and nodes of a machine as factors, without the scheduler."""

import csv
import gzip
import io
import json
import random

import pytest
from runs import rigid

from batchloop.errors import BadInputError, LimitError
from batchloop.lab.site.host_lists import compress, expand
from batchloop.lab.site.slurm_keys import ITEMS, OF_PARTITIONS, SETTINGS
from batchloop.lab.sweep.recipe import carry_out
from batchloop.lab.sweep.study import read_study
from batchloop.lab.sweep.variants import line_changes, under_slurm, value_of, with_keys, with_nodes

SITE = {
    "site/slurm.conf": """\
ClusterName=Heron
PriorityWeightAge=1 # an old value
Include /etc/slurm/%c.conf
schedulerparameters = bf_continue,BF_MAX_JOB_TEST=50,\\
bf_window=600 # ten hours
#PriorityWeightJobSize=9
NodeName=DEFAULT CPUs=4 RealMemory=1000
NodeName=c[1-4] Feature=rome NodeAddr=10.0.0.[1-4]
NodeName=DEFAULT Gres=gpu:2 Weight=9
NodeName=g[08-09] Features=ib
NodeSet=fast Feature=ib
PartitionName=DEFAULT MaxTime=60 DefMemPerCPU=10
PartitionName=cpu Nodes=c[1-4] Default=YES
PartitionName=gpu Nodes=fast
PartitionName=any Nodes=ALL
""",
    "site/heron.conf": "priorityweightage=2 KillWait=5\n",
    "site/gres.conf": "NodeName=g[08-09] Name=gpu Type=a100 File=/dev/nvidia[0-1]\n",
    "site/topology.conf": "SwitchName=s1 Nodes=c[1-4]\nSwitchName=s2 Nodes=g[08-09]\n"
    "SwitchName=top Switches=s[1-2]\n",
    "oar.conf": 'SCHEDULER_JOB_SECURITY_TIME="1"\nscheduler_job_security_time = 60 # later\n',
    "jobs.json": json.dumps({"jobs": [rigid(0, 1, 10)]}),
}


def changed_lines(before, after, blobs):
    return "".join(
        f"{file}:{number}\n" + (old and f"- {old}\n") + (new and f"+ {new}\n")
        for file, number, old, new in line_changes(before, after, blobs)
    )


def study_of(folder, text, files=None):
    for name, content in (SITE | (files or {}) | {"study.toml": text}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_study(folder / "study.toml")


def case(folder, policy="slurm-model", machine="platform = 'site/slurm.conf'", files=None):
    text = f"workloads = 'jobs.json'\npolicies = '{policy}'\n[machines.m]\n{machine}"
    study = study_of(folder, text, files)
    return study.runs[0].recipe, study.blobs


def table_of(recipe, blobs, name):
    outcome = carry_out(recipe, blobs)
    assert outcome.error is None
    assert not [line for line in outcome.warnings if "topology" in line or "lacks" in line]
    return list(csv.DictReader(io.StringIO(outcome.results.files[name].decode())))


def nodes_of(recipe, blobs):
    """As the simulator reads them, in the order of their ids."""
    return {
        row["name"]: (row["cores"], row["gpus"], row["gpu_type"], row["partitions"])
        for row in table_of(recipe, blobs, "machine.csv")
    }


def test_a_key_changes_the_line_that_counts_and_an_item_keeps_the_others(tmp_path):
    recipe, blobs = case(tmp_path)
    keys = {
        "PRIORITYWEIGHTAGE": 7.0,
        "bf-max-job-test": 9,
        "SchedulerParameters": {"pack_serial_at_end": True},
        "PriorityMaxAge": "36h",
        "KillWait": "",
        "PartitionName.gpu.maxtime": "2-0",
    }
    changed = with_keys(recipe, blobs, keys)
    assert changed_lines(recipe, changed, blobs).splitlines() == [
        "heron.conf:1",
        "- priorityweightage=2 KillWait=5",
        "+ priorityweightage=7",
        "site/slurm.conf:4",
        "- schedulerparameters = bf_continue,BF_MAX_JOB_TEST=50,bf_window=600",
        "+ schedulerparameters=bf_continue,BF_MAX_JOB_TEST=9,bf_window=600,pack_serial_at_end",
        "site/slurm.conf:14",
        "- PartitionName=gpu Nodes=fast",
        "+ PartitionName=gpu Nodes=fast MaxTime=2-0",
        "site/slurm.conf:17",
        "+ PriorityMaxAge=1-12:00:00",
    ]
    names = ("PriorityWeightAge", "bf_window", "PriorityWeightJobSize", "Partition.cpu.MaxTime")
    assert [value_of(recipe, blobs, name) for name in names] == ["2", "600", None, "60"]
    same = with_keys(recipe, blobs, {"PriorityWeightAge": 2, "bf_window": "600"})
    assert same.key("1") == recipe.key("1") != changed.key("1")
    assert under_slurm(changed, blobs).files == changed.files


def test_a_choice_of_one_takes_the_place_of_the_earlier_one(tmp_path):
    files = {"site/heron.conf": "SelectTypeParameters=CR_Core_Memory,CR_LLN"}
    recipe, blobs = case(tmp_path, files=files)
    keys = {"SelectTypeParameters.CR_Socket": True, "PartitionName.gpu.Default": True}
    changed = with_keys(recipe, blobs, keys)
    assert value_of(changed, blobs, "SelectTypeParameters") == "CR_LLN,CR_Socket"
    assert value_of(changed, blobs, "PartitionName.cpu.Default") == "NO"


def test_a_second_conf_of_the_same_nodes_gains_them_too(tmp_path):
    machine = "platform = 'site/slurm.conf'\nadd_nodes = 1\nlike = 'gpu'"
    other = SITE["site/slurm.conf"] + "KillWait=1"
    recipe, blobs = case(tmp_path, "slurm:site/new.conf", machine, {"site/new.conf": other})
    assert b"NodeName=g10 " in blobs[recipe.sources["slurm.conf"]]
    assert b"g[08-10]" in blobs[recipe.sources["topology.conf"]]
    with pytest.raises(BadInputError, match="to have the nodes of"):
        case(
            tmp_path,
            "slurm:site/new.conf",
            machine,
            {"site/new.conf": other + "\nNodeName=x Gres=gpu:0"},
        )


def test_a_conf_may_be_saved_in_other_ways(tmp_path):
    def lines(content):
        recipe, blobs = case(tmp_path, files={"site/slurm.conf": content})
        changed = with_nodes(with_keys(recipe, blobs, {"bf_window": 5}), blobs, 1, like="gpu")
        return changed_lines(recipe, changed, blobs)

    clean = SITE["site/slurm.conf"]
    saved = "\ufeff" + clean.rstrip().replace("\n", " \r\n").replace(" CPUs", "\xa0CPUs")
    assert lines(clean) == lines(saved) == lines(gzip.compress(clean.encode()))


@pytest.mark.parametrize(
    ("policy", "keys", "message"),
    [
        ("slurm", {"PriorityWeigthAge": 1}, "misspelt.*nearest is PriorityWeightAge"),
        ("slurm-model", {"bf_max_jobs_test": 1}, "nearest is bf_max_job_test"),
        ("slurm", {"SchedulerParameters": "bf_windw=5"}, "nearest is bf_window"),
        ("slurm", {"SchedulerParameters": "bf_window"}, "expected bf_window=VALUE"),
        ("slurm", {"MaxJobCount": 5}, "no key of slurm.conf that a simulation follows"),
        ("slurm", {"bf_max_time": 5}, "would change nothing"),
        ("slurm-model", {"bf_busy_nodes": True}, "slurm-model does not follow"),
        ("slurm-model", {"Partition.cpu.MaxCPUsPerNode": 2}, "slurm-model does not follow"),
        ("slurm", {"bf_window": 50_000}, "from 1 to 43200"),
        ("slurm", {"bf_interval": 0}, "but not 0"),
        ("slurm", {"PriorityMaxAge": 60}, "minutes or seconds"),
        ("slurm", {"PriorityWeightFairshare": 1}, "needs AccountingStorageType"),
        ("slurm", {"PriorityFavorSmall": True}, "needs a PriorityWeightJobSize"),
        ("slurm", {"DefMemPerCPU": 1}, "each partition has its own"),
        ("slurm", {"MaxTime": 1}, "write PartitionName.NAME.MaxTime"),
        ("slurm", {"Partition.big.MaxTime": 1}, "which has cpu, gpu, any"),
        ("slurm", {"Partition.cpu.MaxTime": ""}, "comes from PartitionName=DEFAULT"),
        ("slurm", {"bf_window": 1, "SchedulerParameters.bf_window": 2}, "mean the same"),
        ("oar:oar.conf", {"SCHEDULER_JOB_SECURITY": 1}, "nearest is SCHEDULER_JOB_SECURITY_TIME"),
        ("oar", {"SCHEDULER_TIMEOUT": 1}, "no key of oar.conf that a simulation follows"),
        ("oar", {"SCHEDULER_RESOURCE_ORDER": "id; SELECT 1"}, "expected columns"),
        ("oar", {"SCHEDULER_FAIRSHARING_USER_TARGETS": "{ a => time }"}, "expected shares"),
        (
            "oar",
            {
                "oar_scheduler": "oar_sched_gantt_with_timesharing",
                "SCHEDULER_FAIRSHARING_COEF_USER": 1,
            },
            "has no fair sharing",
        ),
    ],
)
def test_a_key_that_would_change_nothing_is_refused(tmp_path, policy, keys, message):
    recipe, blobs = case(tmp_path, policy)
    with pytest.raises(BadInputError, match=message):
        with_keys(recipe, blobs, keys)


def test_a_switch_may_be_crossed_with_what_it_turns_off(tmp_path):
    recipe, blobs = case(tmp_path)
    keys = {"SchedulerType": "sched/builtin", "bf_window": 5}
    assert value_of(with_keys(recipe, blobs, keys), blobs, "bf_window") == "5"
    recipe, blobs = case(tmp_path, files={"site/heron.conf": "SchedulerType=sched/builtin"})
    with pytest.raises(BadInputError, match="needs backfilling"):
        with_keys(recipe, blobs, {"bf_window": 5})


def test_the_model_follows_each_number_and_flag_that_is_listed_for_it(tmp_path):
    switches = "AccountingStorageType=accounting_storage/slurmdbd PreemptType=preempt/qos"
    recipe, blobs = case(tmp_path, files={"site/heron.conf": switches})
    tables = {"": SETTINGS, "PartitionName.gpu.": OF_PARTITIONS}
    tables |= {f"{name}.": ITEMS[name] for name in ITEMS if SETTINGS[name].followed_by == "both"}
    keys = {
        lead + key.name: {"whole": min(2, key.most), "time": "1h"}.get(key.form, True)
        for lead, table in tables.items()
        for key in table.values()
        if key.followed_by == "both" and key.form in ("whole", "time", "flag", "answer")
    }
    del keys["DefMemPerCPU"], keys["DefMemPerNode"]  # Each partition has its own.
    outcome = carry_out(with_keys(recipe, blobs, keys), blobs)
    assert {"PriorityWeightAge", "schedulerparameters.bf_window"} < keys.keys()
    assert outcome.error is None
    assert not [line for line in outcome.warnings if "does not model" in line]


def test_a_value_that_the_run_leaves_out_fails_it(tmp_path):
    recipe, blobs = case(tmp_path)
    outcome = carry_out(with_keys(recipe, blobs, {"SchedulerType": "sched/bakfill"}), blobs)
    assert "leaves out SchedulerType=sched/bakfill" in outcome.error


@pytest.mark.parametrize("tail", ["\nKillWait=1", " KillWait=1", "\r", "\\", "#", '"', "\xa0a=1"])
def test_a_value_cannot_bring_another_key(tmp_path, tail):
    slurm, blobs = case(tmp_path, "slurm")
    for key in ("Licenses", "bf_hetjob_prio", "Partition.cpu.AllowAccounts", "KillWait"):
        with pytest.raises(BadInputError, match="expected"):
            with_keys(slurm, blobs, {key: f"1{tail}"})
    with pytest.raises(BadInputError, match="one of min, avg, max"):
        with_keys(slurm, blobs, {"bf_hetjob_prio": "min,defer"})
    oar, blobs = case(tmp_path, "oar")
    with pytest.raises(BadInputError, match="expected"):
        with_keys(oar, blobs, {"SCHEDULER_RESOURCE_ORDER": f"id{tail}"})


def test_oars_key_changes_the_later_line(tmp_path):
    recipe, blobs = case(tmp_path, "oar:oar.conf")
    changed = with_keys(recipe, blobs, {"Scheduler_Job_Security_Time": 5})
    assert changed_lines(recipe, changed, blobs).splitlines()[::2] == [
        "oar.conf:2",
        '+ SCHEDULER_JOB_SECURITY_TIME="5"',
    ]


def test_a_run_is_known_by_each_file_of_its_scheduler(tmp_path):
    def key(files=None, folder="site"):
        moved = {name.replace("site/", f"{folder}/"): text for name, text in SITE.items()}
        return case(tmp_path, f"slurm:{folder}/slurm.conf", "nodes = 6", moved | (files or {}))[
            0
        ].key("1")

    keys = [key()]
    assert key(folder="other") == keys[0]
    for name in ("heron.conf", "gres.conf", "topology.conf", "job_submit.lua"):
        keys.append(key({f"site/{name}": SITE.get(f"site/{name}", "") + "# more\n"}))
    assert len(set(keys)) == len(keys)


def test_other_policies_share_nodes_as_slurm_does(tmp_path):
    def allocation_of_easy(policies, more=""):
        text = f"workloads = 'jobs.json'\nmachines = 'site/slurm.conf'\npolicies = {policies}\n"
        return study_of(tmp_path, text + more).runs[0].recipe.scenario.get("allocate")

    assert allocation_of_easy(["easy", "slurm-model"]) == "shares"
    assert allocation_of_easy(["easy", "slurm"], "parameters.allocate = 'nodes'") == "nodes"
    assert allocation_of_easy(["easy", "fcfs"]) is None


@pytest.mark.parametrize(
    ("policy", "message"),
    [("batsim:ipc://socket", "a sweep cannot start"), ("slurm", 'expected "slurm:CONF"')],
)
def test_a_scheduler_that_cannot_run_is_refused(tmp_path, policy, message):
    with pytest.raises(BadInputError, match=message):
        case(tmp_path, policy, "nodes = 2")


CPU, GPU = ("4", "0", "", "cpu,any"), ("4", "2", "a100", "gpu,any")
TODAY = dict.fromkeys(["c1", "c2", "c3", "c4"], CPU) | dict.fromkeys(["g08", "g09"], GPU)
SHARED = "platform = 'site/slurm.conf'\nallocate = 'shares'\n"


@pytest.mark.parametrize(
    ("change", "new", "gone"),
    [
        ("add_nodes = 0\nlike = 'c1'", {}, []),
        ("add_nodes = 2\nlike = 'A100'", {"g10": GPU, "g11": GPU}, []),
        ("add_nodes = 1\nlike = 'g08'\npartition = 'cpu'", {"g10": (*GPU[:3], "cpu")}, []),
        ("add_nodes = '+1'\npartition = 'cpu,any'\nlike = 'rome'", {"c5": CPU}, []),
        ("add_nodes = '+50%'", {"c5": CPU, "c6": CPU, "g10": GPU}, []),
        ("add_nodes = -1\npartition = 'cpu'", {}, ["c4"]),
        ("add_nodes = '-100%'\nlike = 'rome'", {}, ["c1", "c2", "c3", "c4"]),
    ],
)
def test_the_simulator_finds_the_nodes_that_were_asked_for(tmp_path, change, new, gone):
    nodes = nodes_of(*case(tmp_path, machine=SHARED + change))
    wanted = {name: node for name, node in TODAY.items() if name not in gone} | new
    assert list(nodes.items()) == list(wanted.items())


def test_a_generated_machine_gains_and_loses_kinds_of_node(tmp_path):
    machine = """// ours
    {"Cores": 4, "nodes": 6, "node_kinds": [{"count": 4, "partitions": ["cpu", "any"]},
     {"count": 2, "partitions": "gpu, any", "gpus": 2, "gpu_type": "a100"}]}"""
    recipe, blobs = case(
        tmp_path, "easy", "platform = 'm.json'\nallocate = 'shares'", {"m.json": machine}
    )

    def kinds(*change, **more):
        nodes = nodes_of(with_nodes(recipe, blobs, *change, **more), blobs).values()
        return "".join("g" if node[1] == "2" else "c" for node in nodes), [*nodes][-1][3]

    assert kinds("50%")[0] == "ccccggccg"
    assert kinds(-1, like="node0")[0] == "cccgg"
    assert kinds(1, like="a100", partition="cpu") == ("ccccggg", "cpu")


@pytest.mark.parametrize(
    ("machine", "nodes"),
    [
        ("nodes = 25\nadd_nodes = '10%'", 28),
        ("nodes = 25\nadd_nodes = -5", 20),
        ("platform = 'preset.json'\nadd_nodes = 8", 4400),
        ("platform = 'groups.json'\nadd_nodes = '25%'", 10),
    ],
)
def test_a_machine_of_equal_nodes_changes_its_size(tmp_path, machine, nodes):
    files = {
        "preset.json": '{"preset": "theta"}',
        "groups.json": '{"topology": "dragonfly", "groups": 2, "nodes_per_group": 4}',
    }
    assert carry_out(*case(tmp_path, "easy", machine, files)).results.summary["nodes"] == nodes


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (SHARED + "add_nodes = 2", r"several kinds.*c\[1-4\]; g\[08-09\]"),
        (SHARED + "add_nodes = 2\nlike = 'h100'", "one of a100, gpu, ib, rome"),
        (SHARED + "add_nodes = 2\npartition = 'big'", r"\(cpu, gpu, any\)"),
        (SHARED + "add_nodes = -3\nlike = 'gpu'", "cannot remove 3 of 2"),
        (SHARED + "add_nodes = -1\nlike = 'gpu'\npartition = 'cpu'", "no such nodes"),
        (SHARED + "add_nodes = -2\nlike = 'gpu'", "no node would have GPUs"),
        (SHARED + "add_nodes = '1%'", "less than half a node"),
        (SHARED + "add_nodes = 0.1", "a number or a share"),
        (SHARED + "like = 'gpu'", "expected add_nodes"),
        ("nodes = 2\nadd_nodes = 2_000_000", "past the limit"),
        ("nodes = 2\nadd_nodes = -2", "keep a machine"),
        ("nodes = 2\nadd_nodes = 1\ngenerate = 'lublin'", "generated jobs grow"),
        ("add_nodes = 1", "expected a machine with `nodes`"),
        ("platform = 'p.xml'\nadd_nodes = 1", "links and routes of p.xml"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(tmp_path, machine, message):
    with pytest.raises((BadInputError, LimitError), match=message):
        case(tmp_path, "easy", machine, {"p.xml": "<platform version='4.1'/>"})


@pytest.mark.parametrize("change", ["-2", "2"])
def test_outages_stay_on_their_nodes(tmp_path, change):
    files = {
        # The id 4 is g08 today.
        "down.csv": "Down\nStart;End;Nodes;Kind\n# a; b; c; d; e; f\n"
        "0;50;3-4;drain\n0;70;c[3-4],g09;drain\n0;9;c4;failure\n",
        "jobs.json": json.dumps({"jobs": [rigid(0, 1, 99, partition="gpu")] * 2}),
    }
    machine = f"{SHARED}outages = 'down.csv'\nlike = 'c1'\nadd_nodes = {change}"
    recipe, blobs = case(tmp_path, "fcfs", machine, files)
    names = list(nodes_of(recipe, blobs))
    jobs = table_of(recipe, blobs, "jobs.csv")
    starts = {names[int(job["allocated_resources"])]: float(job["starting_time"]) for job in jobs}
    assert starts == {"g08": 50, "g09": 70}


@pytest.mark.parametrize("change", ["-2", "2"])
def test_a_warm_start_finds_the_logged_nodes(tmp_path, change):
    log = (
        "JobID|Submit|Start|End|NNodes|NCPUS|NodeList|Partition|State|Timelimit\n"
        "1|2024-01-01T00:00:00|2024-01-01T00:00:00|2024-01-01T00:50:00|1|4|g09|any|COMPLETED|01:00:00\n"
        "2|2024-01-01T00:20:00|2024-01-01T00:20:00|2024-01-01T00:30:00|1|4|c1|cpu|COMPLETED|01:00:00\n"
    )
    machine = f"{SHARED}warm = true\nfrom = '10m'\nlike = 'c1'\nadd_nodes = {change}"
    recipe, blobs = case(tmp_path, "fcfs", machine, {"jobs.json": log})
    jobs = {job["job_id"]: job for job in table_of(recipe, blobs, "jobs.csv")}
    assert list(nodes_of(recipe, blobs))[int(jobs["1"]["allocated_resources"])] == "g09"


@pytest.mark.parametrize("change", ["-2", "2"])
def test_a_reservation_keeps_those_of_its_nodes_that_are_left(tmp_path, change):
    files = {
        "held.txt": "ReservationName=course StartTime=2024-01-01T00:00:00 "
        "EndTime=2024-01-01T01:00:00 Nodes=c4,g08 Users=ada\n",
        "jobs.json": "JobID|Submit|Elapsed|NNodes|NCPUS|Partition|State|Timelimit\n"
        "1|2024-01-01T00:10:00|00:05:00|1|4|gpu|COMPLETED|00:10:00\n",
    }
    machine = f"{SHARED}snapshot = ['held.txt']\nlike = 'c1'\nadd_nodes = {change}"
    recipe, blobs = case(tmp_path, "fcfs", machine, files)
    results = carry_out(recipe, blobs).results
    (job,) = csv.DictReader(io.StringIO(results.files["jobs.csv"].decode()))
    nodes = list(csv.DictReader(io.StringIO(results.files["machine.csv"].decode())))
    assert nodes[int(job["allocated_resources"])]["name"] == "g09"


def test_a_compressed_list_expands_to_its_names():
    assert expand("r[1-2]n[08-10,3], x") == [
        *(f"r{rack}n{node}" for rack in "12" for node in ("08", "09", "10", "3")),
        "x",
    ]
    draw = random.Random(1)
    for _ in range(300):
        names = [
            draw.choice(["n", "n-1-", ""]) + str(number).zfill(draw.choice([1, 1, 1, 2, 3]))
            for number in sorted(draw.sample(range(5, 14), 6))
        ]
        names.insert(draw.randrange(6), "login")
        assert expand(compress(names)) == names
    for malformed in ("n[1-", "n]", "n[2-1]", "n[a]", "n[1-9999]m[1-9999]"):
        with pytest.raises(BadInputError):
            expand(malformed)
