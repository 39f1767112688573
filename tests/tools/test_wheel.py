"""Uses the wheel of `./dev package wheel` in a new environment, away from the checkout.

That environment has the lowest version of each dependency that the package declares. All other
tests run with the newest.
"""

import json
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from conftest import BATCHLOOP, ROOT, lack, output_of
from runs import busy_log, need_slurm

pytestmark = pytest.mark.skipif(
    Path(BATCHLOOP).parents[1].name != "build", reason="the wheel is of the default preset"
)
CONFIG = ROOT / "tests/data/elastisim/fat-tree/config.json"
GLIBC = {"c", "dl", "m", "pthread", "resolv", "rt"}


@pytest.fixture(scope="module")
def wheel():
    return next(ROOT.glob("build/packages/*manylinux*.whl"), None) or lack("wheel")


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a venv")
    project = tomllib.loads((ROOT / "clients/python/pyproject.toml").read_text())["project"]
    lowest = [need.replace(">=", "==") for need in project["dependencies"]]
    if sys.version_info[:2] > (3, 11):  # The lowest versions have no wheels for it.
        lowest = []
    output_of(sys.executable, "-m", "venv", folder)
    output_of(folder / "bin/pip", "install", "--no-compile", "--only-binary=:all:", wheel, *lowest)
    return folder


@pytest.fixture
def use(environment, tmp_path):
    """Runs a program of that environment, which sees nothing of the checkout's build."""

    def run(program, *words):
        variables = {"PATH": f"{environment}/bin:/usr/bin:/bin", "HOME": str(tmp_path)}
        return output_of(environment / "bin" / program, *words, cwd=tmp_path, env=variables)

    return run


@pytest.fixture
def simulator(environment):
    return next(environment.glob("lib/*/site-packages/batchloop_simulator"))


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_it_is_small_and_has_the_licence_of_all_that_it_holds(wheel):
    assert wheel.stat().st_size < 40e6
    assert re.search(r"-cp311-abi3-.*manylinux_2_17_", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        notice = archive.read(next(name for name in names if name.endswith("bundled/README.txt")))
    listed = set(re.findall(r"^(\S+) [\d.]\S*: ", notice.decode(), re.MULTILINE))
    assert {"simgrid", "libgrpc", "libstdcxx", "openssl", "rapidjson"} <= listed
    assert listed == {match[1] for name in names if (match := re.search("bundled/(.+?)/.", name))}
    assert not [name for name in names if "ns3" in name]


def test_it_takes_only_the_c_library_from_the_system(simulator):
    programs = [simulator / "bin/batchloop", *simulator.glob("lib/batchloop/*.so")]
    found = dict(re.findall(r"lib(\S+?)\.so\S* => (.*)", output_of("ldd", *programs)))
    outside = {name for name, path in found.items() if not path.startswith(str(simulator))}
    assert "c" in outside and outside <= GLIBC | {"gcc_s"}


def test_the_readmes_scheduler_and_commands_run(use, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL))
    assert use("python", "-c", blocks["python"]) == output_of(
        sys.executable, "-c", blocks["python"]
    )
    for line in blocks["sh"].splitlines():
        use(*line.split())
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize("name", ["fat-tree", "dragonfly", "torus", "pfs-striped", "malleable"])
def test_its_simgrid_gives_the_bytes_of_the_systems_on_fast(name, use, tmp_path):
    flags = ["run", ROOT / f"tests/data/elastisim/{name}/config.json", "--policy=fcfs-grow"]
    use("batchloop", *flags, "--out=wheel")
    output_of(BATCHLOOP, *flags, "--out", tmp_path / "system")
    assert files_in(tmp_path / "wheel") == files_in(tmp_path / "system")


@pytest.mark.parametrize("end", ["/>", "><prop id='features' value='fast'/></cluster>"])
@pytest.mark.parametrize(
    ("topology", "shape"),
    [("FLAT", ""), ("TORUS", "2,4"), ("FAT_TREE", "2;4,2;1,2;1,1"), ("DRAGONFLY", "2,1;1,1;2,1;2")],
)
def test_its_simgrid_reads_a_cluster_that_is_in_no_zone(topology, shape, end, use, tmp_path):
    (tmp_path / "platform.xml").write_text(f"""<platform version="4.1">
        <cluster id="c" topology="{topology}" topo_parameters="{shape}" prefix="n" suffix=""
                 radical="0-7" speed="1Gf" bw="1GBps" lat="1us" {end}</platform>""")
    task = {"type": "cpu", "bytes": 1e9, "communication_pattern": "all_to_all"}
    job = {"type": "rigid", "submit_time": 0, "application_model": {"phases": [{"tasks": [task]}]}}
    jobs = [job | {"num_nodes": size} for size in (3, 5, 8)]
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    flags = ["run", "--platform", tmp_path / "platform.xml", "--workload", tmp_path / "jobs.json"]
    use("batchloop", *flags, "--out=wheel")
    output_of(BATCHLOOP, *flags, "--out", tmp_path / "system")
    assert files_in(tmp_path / "wheel") == files_in(tmp_path / "system")


def test_the_command_runs_on_glibc_2_17(simulator, tmp_path):
    portable = ROOT / ".tools/portable"
    old = next(portable.glob("*/sysroot/lib64/libc-2.17.so"), None) or lack("glibc 2.17")
    (tmp_path / "libgcc_s.so.1").symlink_to(portable / "lib/libgcc_s.so.1")
    loader = [old.with_name("ld-2.17.so"), "--library-path", f"{old.parent}:{tmp_path}"]
    flags = ["run", CONFIG, "--policy=fcfs", "--engine=simgrid", "--out", tmp_path / "out"]
    output_of(*loader, simulator / "bin/batchloop", *flags)
    output_of(BATCHLOOP, "check", tmp_path / "out")


def test_its_server_and_its_module_agree_beside_another_cpp_library(environment, use, tmp_path):
    serve = [environment / "bin/batchloop", "serve", "--attached", f"--listen=unix:{tmp_path}/s"]
    with subprocess.Popen(
        serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        program = f"""if True:
            import ctypes
            ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)  # as PyTorch does
            import batchloop, batchloop.gym, gymnasium
            def first_fit(cluster):
                for job in cluster.queue:
                    if cluster.fits(job):
                        cluster.start(job)
            LUBLIN = dict(generate="lublin", jobs=50, nodes=8)
            def outcome(server):
                env = gymnasium.make("batchloop/SelectJob-v0", server=server, **LUBLIN)
                env.reset(seed=1)
                return [env.step(0)[0].tobytes(),
                        batchloop.run(first_fit, server, config={str(CONFIG)!r}).jobs.to_csv(),
                        batchloop.run(first_fit, server, malleable=0.5, **LUBLIN)]
            assert outcome(None) == outcome({server.stdout.readline().strip()!r})
            print(batchloop.Simulation(**LUBLIN).connection.address)"""
        assert use("python", "-c", program) == "this process\n"
    assert server.returncode == 0


def test_naming_its_script_as_the_command_keeps_the_native_module(environment, use):
    program = f"""if True:
        import batchloop, os
        os.environ["BATCHLOOP_BIN"] = {str(environment / "bin/batchloop")!r}
        print(batchloop.Simulation(generate="lublin", nodes=8).connection.address)"""
    assert use("python", "-c", program) == "this process\n"


def test_a_sweep_runs(use, tmp_path):
    workload = "[workloads]\nlublin = { generate = 'lublin', jobs = 20 }"
    study = f"policies = ['fcfs', 'easy']\nmachines = [16]\n{workload}"
    (tmp_path / "study.toml").write_text(study)
    use("batchloop-lab", "sweep", "study.toml", "--out=study")
    runs = (tmp_path / "study/runs.csv").read_text()
    assert runs.count('"done"') == 2


def test_it_runs_the_systems_slurm(use, tmp_path):
    (tmp_path / "sbin").mkdir()
    (tmp_path / "sbin/slurmctld").symlink_to(need_slurm())
    for folder in ("lib", "include"):
        (tmp_path / folder).symlink_to(f"/usr/{folder}")
    (tmp_path / "log").write_text(busy_log(20, 8))
    flags = ["run", "--workload", tmp_path / "log", "--nodes=8", "--slurm-root", tmp_path]
    flags.append(f"--scheduler=slurm:{ROOT}/examples/slurm/slurm.conf")
    use("batchloop", *flags, "--out=wheel")
    output_of(BATCHLOOP, *flags, "--out", tmp_path / "system")
    assert files_in(tmp_path / "wheel") == files_in(tmp_path / "system")
