import json
import re
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from conftest import BATCHLOOP, ROOT, need_tool, output_of
from runs import eventually

import batchloop


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    copy = tmp_path_factory.mktemp("root") / "deploy"
    shutil.copytree(ROOT / "deploy", copy, ignore=shutil.ignore_patterns("secrets"))
    output_of(copy / "make-secrets.sh")
    return copy


@pytest.fixture
def start(tmp_path):
    """Starts a program for the length of the test, and gives the file of its log."""
    with ExitStack() as stack:

        def started(*command):
            log = tmp_path / f"{len(list(tmp_path.glob('*.log')))}.log"
            file = stack.enter_context(log.open("w"))
            process = stack.enter_context(subprocess.Popen(command, stdout=file, stderr=file))
            stack.callback(process.kill)
            return log

        yield started


def manifests(deploy):
    need_tool("kustomize")
    return output_of("kustomize", "build", deploy)


def test_compose_names_only_what_is_there(deploy):
    need_tool("docker-compose")
    command = ["docker-compose", "--file", deploy / "compose.yaml", "config", "--format=json"]
    config = json.loads(output_of(*command))
    services = config["services"].values()
    assert all(Path(secret["file"]).is_file() for secret in config["secrets"].values())
    mounts = [volume for service in services for volume in service["volumes"]]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")
    assert {port["host_ip"] for s in services for port in s.get("ports", [])} == {"127.0.0.1"}
    stages = re.findall(r"(?m)^FROM .* AS (\w+)", (ROOT / "docker/Dockerfile").read_text())
    assert {service["build"]["target"] for service in services if "build" in service} < {*stages}


def test_the_manifests_fit_the_schema_of_kubernetes(deploy, tmp_path):
    validate = [Path(sys.executable).with_name("kubernetes-validate"), "--strict", tmp_path / "all"]
    (tmp_path / "all").write_text(text := manifests(deploy))
    assert output_of(*validate).count("passed for") == len(list(yaml.safe_load_all(text)))
    (tmp_path / "all").write_text(text.replace("livenessProbe", "livelinessProbe"))
    assert subprocess.run(validate, capture_output=True).returncode != 0


def test_the_alerts_fire_when_they_should():
    need_tool("promtool")
    assert "5 rules" in output_of(
        "promtool", "check", "config", ROOT / "deploy/prometheus/prometheus.yml"
    )
    output_of("promtool", "test", "rules", ROOT / "tests/deploy/alerts_test.yml")


def test_systemd_accepts_the_unit(tmp_path):
    need_tool("systemd-analyze")
    unit = tmp_path / "batchloop.service"
    text = (ROOT / "deploy/systemd" / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=batchloop", f"ExecStart={BATCHLOOP}"))
    output_of("systemd-analyze", "verify", "--recursive-errors=no", unit)


def test_each_query_of_the_dashboard_has_an_answer(deploy, start, tmp_path):
    """The server has its manifest's flags, and the scheduler is the one that Compose starts."""
    need_tool("prometheus")
    (stateful,) = (m for m in yaml.safe_load_all(manifests(deploy)) if m["kind"] == "StatefulSet")
    flags = [
        re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", flag)
        .replace("/run/secrets/batchloop", str(deploy / "secrets"))
        .replace("/var/lib/batchloop", str(tmp_path))
        for flag in stateful["spec"]["template"]["spec"]["containers"][0]["args"]
    ]
    log = start(BATCHLOOP, *flags)
    listening = json.loads(eventually(lambda: re.search('.*"listening".*\n', log.read_text()))[0])
    start(
        sys.executable,
        deploy / "scheduler.py",
        listening["address"],
        deploy / "secrets",
        "--speed=20000",
    )

    config = deploy / "prometheus/here.yml"
    text = config.with_stem("prometheus").read_text()
    config.write_text(
        text.replace("batchloop:9464", listening["metrics"]).replace(": 5s", ": 200ms")
    )
    storage = f"--storage.tsdb.path={tmp_path / 'metrics'}"
    log = start(
        "prometheus", f"--config.file={config}", storage, "--web.listen-address=127.0.0.1:0"
    )
    address = eventually(lambda: re.search(r'Listening on" address=(\S+)\n', log.read_text()))[1]
    eventually(lambda: "ready to receive" in log.read_text())

    def values_of(query):
        query = query.replace("$simulation", ".+").replace("$__rate_interval", "1m")
        url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": query})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            results = json.load(answer)["data"]["result"]
        return [result["value"][1] for result in results if result["value"][1] != "NaN"]

    stranger = batchloop.Connection(
        listening["address"], token="x" * 32, tls_ca=deploy / "secrets/cert.pem"
    )
    with pytest.raises(batchloop.BatchloopError, match="token"):
        batchloop.Simulation(stranger, generate="lublin", nodes=4)

    dashboard = json.loads((deploy / "grafana/dashboards/batchloop.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    in_alerts = set(re.findall(r"batchloop_\w+", (deploy / "prometheus/alerts.yml").read_text()))
    assert len(queries) > 10
    for query in [*queries, *in_alerts]:
        print(query)
        eventually(lambda query=query: values_of(query))
