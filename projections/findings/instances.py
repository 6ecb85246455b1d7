"""OrphanInstance and InstanceNotListed: EC2 and the cluster disagree about an instance."""

from collections.abc import Iterator
from datetime import timedelta

from projections.findings import commands
from projections.findings.about import DISKS, about
from projections.findings.finding import Finding, Keyed
from projections.wording import moment, some
from statecharts.model import names
from statecharts.model.ec2 import InstanceView
from statecharts.policies import ownership
from statecharts.policies.machine_scope import MachineScope
from statecharts.state.fleet import Fleet
from statecharts.state.instances import CONSISTENCY_WINDOW

PATIENCE = timedelta(minutes=1)


def not_listed(s: MachineScope) -> Iterator[Keyed]:
    fleet, since = s.fleet, s.fleet.instances.unlisted.get(s.instance_id)
    if since is None or fleet.now < since + PATIENCE or s.instance_is_gone or s.machine.phase == "Failed":
        return
    if ownership.has_ready_node(fleet, s.instance_id):
        yield (
            s.access,
            Finding(
                code="InstanceNotListed",
                **about(s),
                headline=f"Machine {s.machine.name} has a Ready Node, but EC2 does not list its instance",
                cause="Likely the credentials are of another AWS account or region, or EC2 has trouble.",
                since=since,
                evidence=[f"Instance {s.instance_id} has not been listed since {moment(since)}"],
                confirm=[commands.describe_instance(s.access.region, s.instance_id)],
                fix=[
                    "If that shows the instance, check the credentials and the region that machinelog uses.",
                    "Do not delete the Machine. It does not fail while its Node is Ready.",
                ],
            ),
        )


def orphans(fleet: Fleet) -> Iterator[Keyed]:
    if not fleet.sources.can_trust_absence("Machine") or not fleet.sources.can_trust_absence("Node"):
        return
    for instance in fleet.instances.values():
        is_here = any(ownership.is_this_cluster(fleet, name) for name in instance.clusters)
        is_there = is_here and not instance.is_ending and instance.id not in fleet.instances.missed
        is_unclaimed = is_there and not fleet.machines.find(("instance", instance.id))
        if is_unclaimed and not _may_be_stale(fleet, instance) and (finding := _orphan(fleet, instance)):
            yield None, finding


def _may_be_stale(fleet: Fleet, instance: InstanceView) -> bool:
    """Earlier releases did not record the second look. Polls that have gone on for a while stand for it."""
    released = fleet.instances.released.get(instance.id)
    if released is None:
        return False
    return fleet.now < released + CONSISTENCY_WINDOW or not fleet.sources.is_synced("Instance")


def _orphan(fleet: Fleet, instance: InstanceView) -> Finding | None:
    name, nodes = instance.tags.get("Name", ""), fleet.nodes.find(("instance", instance.id))
    namesakes = [
        each for each in fleet.machines.find(("name", name), ("token", instance.launcher)) if each.objects
    ]
    if any(
        not each.instance_id or each.view.deleted
        for each in namesakes
        if ownership.belongs_in(fleet, instance, each.view)
    ):
        return None  # about to be bound, or to be terminated with its Machine
    had_machine = instance.token.startswith(names.TOKEN_PREFIX) or any(
        names.NODE_MACHINE_ANNOTATION in node.annotations for node in nodes
    )
    if nodes and not had_machine and not namesakes:
        return None  # a Node that was made by hand
    cause = "It carries the cluster's tag, and no Machine has it. Likely a finalizer was removed by hand."
    if namesakes:
        cause = f"It is a double: Machine {namesakes[0].name} has the instance {namesakes[0].instance_id}."
    drains = [commands.drain(node.name) for node in nodes]
    return Finding(
        code="OrphanInstance",
        severity="warning",
        kind="Instance",
        name=instance.id,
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
            *drains,
            commands.on_instances("terminate", instance.region, instance.id),
            f"Whatever runs on it then stops, and {DISKS}.",
        ],
    )
