"""Which record of a round made a guard of the `machine` chart true.

A transition's own `cause` is only the last fact that enqueued its Machine, which may be about anything.
So each record is filed under the topics that it changes, and each guard names the topics that it reads.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from projections.history.changes import view_before
from projections.history.descriptions import describe_phase
from statecharts.model import names
from statecharts.model import records as r
from statecharts.model.views import MachineView, NodeView
from statecharts.policies.edits import SKIP_DRAIN_MARKS, differences
from statecharts.state.fleet import Fleet

FIRST_SIGHT = "first sight"
_LINK = ("node", "link", "nodeRef")
_READINESS = ("readiness", "Node gone", "Node source", "Dump source")
_INSTANCE = ("Launch", "Resolve", "EC2", "instance", "AWSMachine")
_END = ("EC2", "Terminate", "instance", "AWSMachine")
# The attributes of a Machine's view that guards read.
_INSTANCE_ATTRIBUTES = ("named_instance", "instance_state", "addresses")
_DELETION_ATTRIBUTES = ("deleted", "pre_drain", "pre_terminate", "annotations", "drained", "finalizers")
_ATTRIBUTES = ("phase", "launch", "node", *_INSTANCE_ATTRIBUTES, *_DELETION_ATTRIBUTES)
# By a guard's stored name: what it reads, the most telling first.
TOPICS: dict[str, tuple[str, ...]] = {
    "object_is_gone": ("Machine gone", "CapiMachine gone"),
    "deletion_is_asked": ("deleted",),
    "has_failed": ("failure", "Resolve failed", "Launch failed", "EC2", "AWSMachine"),
    "cluster_says_otherwise": ("deleted", "failure"),
    "is_failed_and_not_deleted": ("deleted", "failure"),
    "finalizer_was_removed": ("finalizers",),
    "is_taken_up": ("phase",),
    "launch_is_planned": ("Resolve", "plan"),
    "plan_is_dropped": ("Launch failed", "plan"),
    "has_instance": _INSTANCE,
    "instance_is_up": ("EC2", "instance", "AWSMachine", "up", "nodeRef"),
    "certificate_is_issued_or_hidden": ("certificate", "CertificateSigningRequest source"),
    "join_is_overdue": ("timer", "Dump source"),
    "node_is_linked": _LINK,
    "node_is_only_named": _LINK,
    "node_is_tainted": _READINESS,
    "node_is_ready": _READINESS,
    "node_is_not_ready": _READINESS,
    "node_is_there": _LINK,
    "node_came_late": _LINK,
    "node_is_gone": ("Node gone", "RemoveNode", "timer"),
    "drain_is_waived": ("skip", "hooks"),
    "no_pre_drain_hook_is_left": ("hooks",),
    "no_pre_terminate_hook_is_left": ("hooks",),
    "pre_drain_hook_came_late": ("hooks",),
    "pre_terminate_hook_came_late": ("hooks",),
    "nothing_is_left_to_drain": ("Drain", "drained", "skip", "Node gone", "EC2"),
    "no_instance_is_left": _END,
    "instance_turned_up": _INSTANCE,
}


def topics(fleet: Fleet, record: r.Record) -> Iterator[tuple[str, str]]:
    """Ask before applying the record. Each comes with words, where the record's own would not tell it."""
    match record:
        case r.MachineSeen(view=view):
            old = view_before(fleet, view)
            if isinstance(old, MachineView):
                yield from _machine_topics(old, view, record.time)
            elif not fleet.machines.find(("name", view.name)):
                yield FIRST_SIGHT, ""
        case r.NodeSeen(view=node):
            yield from _node_topics(fleet.nodes.get(node.name), node)
        case r.InstanceSeen(view=instance):
            known = fleet.instances.get(instance.id)
            if known is None or known.state != instance.state:
                yield "EC2", ""
        case r.InstanceMissed():
            yield "EC2", ""
        case r.InfraSeen(view=infra) if infra.failure or infra.instance_state:
            yield "AWSMachine", f"saw AWSMachine {infra.failure or infra.instance_state}"
        case r.CsrSeen(view=csr) if csr.use == "client" and csr.issued:
            yield "certificate", ""
        case r.ObjectGone():
            yield f"{record.kind} gone", ""
        case r.SourceChanged():
            yield f"{record.kind} source", ""
        case r.TimerFired():
            yield "timer", ""
        case r.EffectSucceeded():
            yield record.key, ""
        case r.EffectFailed(final=True) | r.EffectDeclined():
            yield f"{record.key} failed", ""
        case r.NodeLinked():
            yield "link", ""


def _node_topics(old: NodeView | None, new: NodeView) -> Iterator[tuple[str, str]]:
    if old is None or differences(old, new, ("uid", "provider_id", "ips")):
        yield "node", ""
    if old is None or (old.is_ready, old.is_uninitialized) != (new.is_ready, new.is_uninitialized):
        yield "readiness", ""


def _machine_topics(old: MachineView, new: MachineView, now: datetime) -> Iterator[tuple[str, str]]:
    changed = differences(old, new, _ATTRIBUTES)
    annotated = {edit.field: edit.new for edit in changed.get("annotations", ())}
    if "deleted" in changed and not (old.deleted and new.deleted):
        yield "deleted", "" if new.deleted else "saw Machine no longer deleted"
    if "pre_drain" in changed or "pre_terminate" in changed:
        yield "hooks", ""
    if "phase" in changed:
        words = describe_phase(new)
        yield "phase", words
        if new.phase in ("Provisioned", "Running"):
            yield "up", words
        if "Failed" in (old.phase, new.phase):
            yield "failure", f"{words}: {new.error_message}" if new.error_message else words
    if "finalizers" in changed:
        yield "finalizers", "saw Machine's finalizers change"
    if "launch" in changed:
        yield "plan", f"saw Machine {'with' if new.launch else 'without'} a planned launch"
    if changed.keys() & _INSTANCE_ATTRIBUTES:
        yield "instance", f"saw Machine with instance {new.named_instance} {new.instance_state}".strip()
    if "node" in changed and new.node:
        yield "nodeRef", f"saw Machine name Node {new.node.name}"
    if any(map(annotated.get, SKIP_DRAIN_MARKS)):
        yield "skip", "saw Machine annotated to skip its drain"
    if "drained" in changed or names.DRAINED_ANNOTATION in annotated:
        began = new.drain_started or new.deleted
        is_late = began and new.drain_timeout and now >= began + timedelta(seconds=new.drain_timeout)
        yield "drained", "saw its drain end after nodeDrainTimeout" if is_late else "saw its drain end"
