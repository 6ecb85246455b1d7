"""The commands of docs/tasks.md, in a shell that is set up as `demo --keep` says."""

import os
import re
import subprocess

from engine.demo.shell import write_env
from engine.sandbox.kube import CONFIG_MAPS, NODES, PODS
from engine.sandbox.waiting import until
from tests.e2e.manual import block, section

PAGE = "tasks.md"
# Those that the ConfigMap causes. The page's others need only oc.
FAULTS = [
    "A NotReady Node",
    "A lost instance",
    "No capacity",
    "A Node that does not join",
    "Refused credentials",
]
USELESS_NODE = "A Node that is Ready, but runs no pods"
ELSEWHERE = {"AWS_PROFILE": "production", "MACHINELOG_NATS": "nats://127.0.0.1:9"}


def test_each_fault_gives_its_finding_and_is_undone(cluster, tmp_path):
    cluster.ec2.instances.boot_seconds = cluster.ec2.instances.stop_seconds = 0
    cluster.manage("--join-deadline", "2s", "--ec2-poll", "0.3s")
    cluster.add_set("web", 1)
    setup = f". {write_env(tmp_path, cluster.sandbox, cluster.daemon)}\n"
    setup += block("A sandbox to try them in", page=PAGE)

    def paste(commands):
        argv, env = ["bash", "-ec", setup + commands], os.environ | ELSEWHERE
        done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def findings():
        return re.findall(r'machinelog_finding_objects{code="(\w+)"', cluster.daemon.get("/metrics")[1])

    def until_well():
        cluster.until_state("Running.Ready")
        until(lambda: not findings(), "no findings")

    until_well()
    assert "AWS_PROFILE" not in paste("env")
    assert "Running.Ready" in paste("machinelog status")
    for fault in FAULTS:
        ((command, code),) = re.findall(r"`(diagnose|later)` reports `(\w+)`", section(PAGE, fault))
        paste(block(fault, 0, PAGE))
        if command == "later":
            until(lambda code=code: f"ERROR {code}" in paste("later || true"), code)
        else:
            until(lambda code=code: findings() == [code], code)
        paste(block(fault, 1, PAGE))
        until_well()
    paste(block(USELESS_NODE, 0, PAGE))
    until(lambda: "untolerated taint" in str(cluster.kube.list(PODS)), "the scheduler to turn the Node down")
    until(lambda: "disk-pressure" in str(cluster.kube.list(NODES)), "the taint")
    assert "successfully rolled out" in paste(block(USELESS_NODE, 1, PAGE))
    assert cluster.kube.list(CONFIG_MAPS) == []
