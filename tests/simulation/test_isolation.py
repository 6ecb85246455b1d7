"""An exception about one object, at any stage, sets that object aside. The rest carry on."""

from unittest import mock

import pytest

from engine.apis.machine_v1beta1 import machines as views
from engine.apis.machine_v1beta1 import status
from engine.publishing import status_targets
from engine.sandbox.kube import MACHINES
from projections.findings.diagnosis import findings
from projections.findings.rules.mirrors import sync_failed
from statecharts.reconcile import reconcile
from tests.simulation.checks import phase_of
from tests.simulation.world import World

STAGES = {
    "reading": (views, "launch_of", lambda meta: meta.name),
    "deciding": (reconcile, "_bind_and_link", lambda this, machine: machine.name),
    "projecting": (status_targets, "machine_status", lambda s: s.machine.name),
    "publishing": (status, "_authority_fields", lambda present, *_: present.get("name")),
    "diagnosing": (sync_failed, "known_sync_condition", lambda pair: pair.entity.name),
}


class Tolerant(World):
    tolerates_faults = True

    async def play(self):
        people = self.mistakes
        for name in ("bad", "good"):
            self.api.patch(
                MACHINES, people.add_machine(name)["metadata"]["name"], {"status": {"name": name}}, "status"
            )
        await people.until(lambda: phase_of(self.api.get(MACHINES, "good")) == "Running", "the other one", 60)
        (self.finding,) = findings(self.processes[0].leader.fleet)
        self.has_launched = bool(people.instance_of("bad"))
        self.is_broken = False
        self.api.patch(MACHINES, "bad", {"metadata": {"labels": {"touched": "yes"}}})
        await people.until(lambda: phase_of(self.api.get(MACHINES, "bad")) == "Running", "its recovery", 60)
        assert findings(self.processes[0].leader.fleet) == []


@pytest.mark.parametrize("stage", STAGES)
def test_one_object_is_set_aside_until_it_works_again(stage):
    (module, name, subject), world = STAGES[stage], Tolerant(9)
    real, world.is_broken = getattr(module, name), True
    world.calm_down()

    def breaking(*arguments, **more):
        if world.is_broken and subject(*arguments) == "bad":
            raise OverflowError("a secret")
        return real(*arguments, **more)

    with mock.patch.object(module, name, breaking):
        world.run()
    assert (world.finding.name, world.finding.code) == (
        "bad",
        "InvalidSpec" if stage == "reading" else "SetAside",
    )
    assert "OverflowError in " in world.finding.cause and b"a secret" not in b"".join(world.messages)
    assert world.has_launched == (stage == "diagnosing")
