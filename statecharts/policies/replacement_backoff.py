"""Notices a set losing young Machines, whatever the cause, so that it replaces them ever more slowly."""

from datetime import timedelta

from statecharts.model.records import MemberLost
from statecharts.policies import join_failures
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.membership import is_member, members_of

YOUNG_FOR = timedelta(minutes=30)  # the loss of an older Machine that has joined says nothing of its set


def loss_to_note(s: MachineScope) -> MemberLost | None:
    machine, view, fleet = s.machine, s.view, s.fleet
    if not fleet.sources.can_trust_absence("Machine"):
        return None
    machine_set = None if machine.is_lost or view.set_aside else s.machine_set
    if not machine_set or s.is_stray or (machine.objects and is_member(view, machine_set.view)):
        return None
    deleted = view.deleted or (view.mirror.deleted if view.mirror else None)
    left = deleted or fleet.now
    if machine_set.view.set_aside or (machine.node and left - view.created > YOUNG_FOR):
        return None
    if machine_set.view.deleted or len(members_of(fleet, machine_set).entries) >= machine_set.view.replicas:
        return MemberLost(machine_set=machine_set.id, how="Surplus")
    if view.phase == "Failed" or machine.state == "Failed":
        error = s.failure.message if s.failure else ""
        return MemberLost(machine_set=machine_set.id, how="Failed", error=error)
    # Deletion times are whole seconds.
    if not machine.node and s.instance_id and left + timedelta(seconds=1) >= join_failures.given_up_at(s):
        evidence = join_failures.evidence(s, join_failures.Peers(fleet))
        return MemberLost(machine_set=machine_set.id, how="NeverJoined", evidence=evidence)
    is_gone = deleted or not machine.objects
    return MemberLost(machine_set=machine_set.id, how="Deleted" if is_gone else "Relabelled")
