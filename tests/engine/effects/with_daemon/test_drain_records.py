"""What a drain logs, and that `replay --verify` decides it again from that."""

import msgspec
import pytest

from projections.history.verify import first_divergence
from statecharts.model.records import DrainStepped
from statecharts.policies import drain_plan, drain_steps
from tests.simulation.hosts import PODS

SECRET = "hunter2"


async def start_a_blocked_drain(cluster):
    await cluster.start_daemon()
    cluster.add_machine("a")
    await cluster.until_running(1)
    node, container = cluster.instance_of("a").host, {"args": [SECRET], "env": [{"value": SECRET}]}
    cluster.add_pod("db", node, {"containers": [container]}, labels={"budget": SECRET})
    cluster.add_pod("static", node, {"tolerations": []}, annotations={"kubernetes.io/config.mirror": SECRET})
    cluster.delete("a")
    await cluster.until_condition("a", "Drained", "default/db")
    return node


async def steps(cluster):
    return [record.step for record in await cluster.records() if isinstance(record, DrainStepped)]


async def test_a_blocked_drain_logs_one_step_however_long_it_lasts(cluster):
    await start_a_blocked_drain(cluster)
    await cluster.wait(700)
    assert [(step.name, step.sweep) for step in await steps(cluster)] == [("Evict", "First")]
    cluster.edit_metadata("db", PODS, labels=None)
    await cluster.until_nothing_is_left()
    assert [(step.name, step.sweep) for step in await steps(cluster)][1:] == [("Finish", "Last")]
    assert SECRET.encode() not in msgspec.json.encode(await cluster.records())


CHANGES = {
    "the pause between sweeps": (drain_steps, "FIRST_PAUSE", 500),
    "what is done with a pod": (drain_plan, "_plan_pod", lambda _, pod: drain_plan.PlannedPod(pod, "Evict")),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_a_changed_decision_diverges(cluster, monkeypatch, change):
    cluster.add_pod("installer", await start_a_blocked_drain(cluster))
    await cluster.wait(30)
    records = await cluster.records()
    assert first_divergence(records) is None
    with monkeypatch.context() as patch:
        patch.setattr(*CHANGES[change])
        divergence = first_divergence(records)
    assert divergence.name == "a" and isinstance(divergence.recorded, DrainStepped)
