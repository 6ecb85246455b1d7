"""An instance has this cluster's tag, but no Machine.

It is a warning. Likely a finalizer was removed by hand, or the instance is the double of a Machine's own.
When a Machine goes, EC2 is asked again first. machinelog never terminates such an instance.

Confirm: The finding gives its name, launch time and Node. Describe it in EC2, and find out who uses it.

Fix: Only if nobody needs it, drain its Node and terminate it. The data on its own disks is then lost.
"""

from collections.abc import Iterator

from projections.findings import commands, subjects
from projections.findings.evidence.machines import DISKS
from projections.findings.rule import Destructive, Problem, Problems, Rule
from projections.wording import moment, some
from statecharts.model import names
from statecharts.model.ec2 import InstanceView
from statecharts.policies import ownership
from statecharts.state.fleet import Fleet
from statecharts.state.instances import CONSISTENCY_WINDOW

RULE = Rule("OrphanInstance", __doc__)


def _unclaimed_instances(fleet: Fleet) -> Iterator[subjects.Subject[InstanceView]]:
    if fleet.sources.can_trust_absence("Machine") and fleet.sources.can_trust_absence("Node"):
        for instance in fleet.instances.values():
            if not fleet.machines.find(("instance", instance.id)):
                yield subjects.Subject("Instance", instance.id, instance.id, instance)


@RULE.check(_unclaimed_instances)
def instance_has_no_machine(instance: InstanceView, context: subjects.Context) -> Problems:
    fleet, name = context.fleet, instance.tags.get("Name", "")
    if instance.is_ending or instance.id in fleet.instances.missed or _may_be_stale(fleet, instance):
        return
    if not any(ownership.is_this_cluster(fleet, cluster) for cluster in instance.clusters):
        return
    nodes = fleet.nodes.find(("instance", instance.id))
    namesakes = [m for m in fleet.machines.find(("name", name), ("token", instance.launcher)) if m.objects]
    owners = [machine for machine in namesakes if ownership.belongs_in(fleet, instance, machine.view)]
    if any(not machine.instance_id or machine.view.deleted for machine in owners):
        return  # about to be bound, or to be terminated with its Machine
    was_linked = any(names.NODE_MACHINE_ANNOTATION in node.annotations for node in nodes)
    if nodes and not (was_linked or namesakes or instance.token.startswith(names.TOKEN_PREFIX)):
        return  # a Node that was made by hand
    cause = "It carries the cluster's tag, and no Machine has it. Likely a finalizer was removed by hand."
    if namesakes:
        cause = f"It is a double: Machine {namesakes[0].name} has the instance {namesakes[0].instance_id}."
    terminate = commands.on_instances("terminate", instance.region, instance.id)
    yield Problem(
        severity="warning",
        related=[name, *(node.name for node in nodes)],
        headline=f"Instance {instance.id} is {instance.state}, and belongs to no Machine",
        cause=cause,
        evidence=[
            f"Named {name or 'nothing'}, {instance.type}, launched {moment(instance.launched)}",
            f"Node: {some([node.name for node in nodes])}",
        ],
        confirm=[commands.describe_instance(instance.region, instance.id)],
        fix=[
            "machinelog never ends such an instance. Find out who uses it. Only if nobody needs it:",
            *(commands.drain(node.name) for node in nodes),
            Destructive(terminate, loses=f"Whatever runs on it then stops, and {DISKS}."),
        ],
    )


def _may_be_stale(fleet: Fleet, instance: InstanceView) -> bool:
    """Earlier releases did not record the second look. Polls that have gone on for a while stand for it."""
    released = fleet.instances.released.get(instance.id)
    if released is None:
        return False
    return fleet.now < released + CONSISTENCY_WINDOW or not fleet.sources.is_synced("Instance")
