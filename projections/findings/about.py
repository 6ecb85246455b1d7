"""What findings about a Machine have in common."""

from typing import TypedDict

from projections.findings import commands, quorum
from statecharts.policies.machine_scope import MachineScope
from statecharts.state.fleet import Fleet

DISKS = "the data on its own disks is lost"


class About(TypedDict):
    kind: str
    name: str
    related: list[str]


def about(s: MachineScope) -> About:
    ties = [
        s.view.owner.name if s.view.owner else "",
        s.machine.node.name if s.machine.node else "",
        s.instance_id,
    ]
    return {"kind": "Machine", "name": s.machine.name, "related": list(filter(None, ties))}


def instance_line(s: MachineScope) -> str:
    if s.instance_id and s.instance_is_gone:
        return f"Instance {s.instance_id} is gone"
    if s.names_a_foreign_instance:
        return (
            f"Instance {s.instance_id} is {s.fleet.instances[s.instance_id].state}, and is not this Machine's"
        )
    if s.instance:
        return f"Instance {s.instance.id} is {s.instance.state}"
    if s.instance_id:
        state = s.view.instance_state
        said = f"is {state} according to the Machine's status" if state else "is named by the Machine"
        return f"Instance {s.instance_id} {said}; EC2 was not seen"
    if s.launch_is_unresolved:
        return "A launch may have been sent, so an instance may exist"
    return (
        "No instance exists"
        if s.fleet.sources.can_trust_absence("Instance")
        else "It names no instance; EC2 was not seen"
    )


def replace_it(s: MachineScope) -> list[str]:
    """Only for a Machine of which something shows that it is broken."""
    if s.view.is_control_plane:
        if lost := quorum.loss_of_quorum(s.fleet):
            return [f"Not yet. {lost}", *quorum.RECOVER]
        return ["It is part of the control plane: follow the procedure for replacing an etcd member."]
    after = "Its set then makes a new one." if s.view.owner else "Nothing replaces it: it has no set."
    after = "The rollout then makes a new one." if s.view.replacement_for else after
    return [commands.on("delete", s.view), f"{loss(s)} {after}"]


def loss(s: MachineScope) -> str:
    """What deleting the Machine costs."""
    if s.names_a_foreign_instance:
        return f"That leaves instance {s.instance_id} running, and nothing on it is lost."
    if s.instance_id and s.instance_is_gone:
        return "Its instance is gone already, so nothing more is lost."
    if not (s.instance_id or s.view.provider_id or s.view.node or s.launch_is_unresolved):
        return "It names no instance, so no data is lost."
    return f"That terminates its instance{': its pods are evicted, and' if s.has_node else ', and'} {DISKS}."


def is_absence_real(fleet: Fleet) -> bool:
    return not fleet.is_dump or fleet.run.is_listing


def if_really_absent(fleet: Fleet, name: str, what: str, fix: list[str]) -> list[str]:
    """A file can lack an object that the cluster has, so only the cluster's own list can justify harm."""
    if is_absence_real(fleet):
        return fix
    return [
        f"Change nothing yet: {what} may only be missing from this dump. Ask the cluster itself:",
        f"machinelog diagnose {commands.word(name)}",
    ]
