"""What one record says, in words. For a view, that is how it differs from the one before."""

from collections.abc import Iterator
from datetime import timedelta

from projections.findings.joining import SIGNS
from projections.history.changes import OUR_MANAGER, Seen, fields_of, in_words, view_before
from projections.requests import effect_name, request
from projections.wording import counted, moment, some, span
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model import records as r
from statecharts.model.configs import PauseSwitchView
from statecharts.model.ec2 import InstanceView
from statecharts.model.views import ApiObjectView, Counts, MachineView, NodeView, PoolView, SetView
from statecharts.policies.edits import spec_edits
from statecharts.state.fleet import Fleet


def describe(fleet: Fleet, record: r.Record) -> str:
    """Ask before applying the record. Gives nothing for one that would only be noise in a story."""
    words = _describe(fleet, record)
    if not words or not isinstance(record, Seen) or fleet.is_dump or not record.managers:
        return words
    managers = sorted(set(record.managers.values()) - {OUR_MANAGER})
    is_edit = view_before(fleet, record.view) is not None
    return f"{words}, by {' and '.join(managers)}" if managers and is_edit else words


def _describe(fleet: Fleet, record: r.Record) -> str:
    match record:
        case r.MachineSeen(view=view):
            before = [m.objects.get(view.api) for m in fleet.machines.find(("uid", view.uid))]
            owners = fleet.sets.find(("uid", view.owner.uid)) if view.owner and not before else []
            why = "".join(f" (its set wants {each.view.replicas})" for each in owners if not view.phase)
            return _saw(_called("Machine", view), _machine_changes(next(iter(before), None), view)) + why
        case r.SetSeen(view=view):
            earlier = [s.objects.get(view.api) for s in fleet.sets.find(("uid", view.uid))]
            return _saw(_called("MachineSet", view), _set_changes(next(iter(earlier), None), view))
        case r.NodeSeen(view=view):
            return _saw(f"Node {view.name}", _node_changes(fleet.nodes.get(view.name), view))
        case r.InstanceSeen(view=view):
            return _saw(f"instance {view.id}", _instance_changes(fleet.instances.get(view.id), view))
        case r.PoolSeen(view=view):
            return _saw(
                "pool", _pool_changes(fleet.pools[view.uid].view if view.uid in fleet.pools else None, view)
            )
        case r.ObjectGone():
            return f"saw {record.kind.replace('Capi', 'Cluster API ')} {record.name} gone"
        case r.InstanceMissed():
            return f"EC2 did not list {record.entity}"
        case r.RunStarted(taken=taken) if taken:
            return f"what follows is from the dump of {moment(taken)}"
        case r.RunStarted():
            duties = f"managing {', '.join(record.duties)}" if record.duties else "only watching"
            return f"machinelog {record.version} started, {duties}"
        case r.Restored():
            return f"{'some' if fleet.seq else 'earlier'} records are gone; a snapshot replaces them"
        case r.RecordsLost():
            return f"records {record.first} to {record.seq} are lost"
        case r.ClockCorrected():
            return f"the log's time was {span(record.was - record.time)} ahead, and is corrected"
        case r.LogDamaged():
            return f"NATS has lost {counted(record.messages, 'earlier message')} of the log"
        case r.NoticeReceived():
            return f"was told that {record.entity} is {record.state or 'about to be interrupted'}"
        case r.ConfigSeen(view=PauseSwitchView(paused=paused)):
            return "machinelog is paused" if paused else "machinelog is not paused"
        case r.RunStopped():
            return "machinelog stopped"
        case r.SourceChanged() if record.state == "lost":
            return f"lost the watch on {record.kind} objects: {record.reason}"
        case r.Requested(effect=e.Mirror() | e.InspectPods() | e.CheckWorkloads()):
            return ""  # requested again and again, and mostly finds nothing to do
        case r.Requested():
            return f"requested {request(record.effect)}"
        case r.Withheld() if not fleet.is_dump:
            why = "it is paused" if fleet.is_paused else f"the duty {record.effect.duty} is off"
            return f"would request {request(record.effect)}, but {why}"
        case r.EffectSucceeded():
            tries = f" ({record.attempts} tries)" if record.attempts > 1 else ""
            if plan := record.plan:
                return f"resolved to {plan.image} in {plan.subnet}{tries}"
            return record.note and record.note[0].lower() + record.note[1:] + tries
        case r.EffectDeclined():
            return f"{effect_name(record.key)} declined: {record.reason}"
        case r.EffectFailed():
            return f"{effect_name(record.key)} {'failed' if record.final else 'waits'}: {record.message}"
        case r.PublishFailed():
            return record.message and f"could not publish its status: {record.message}"
        case r.Warned():
            return record.message and f"warned: {record.message}"
        case r.CsrSeen(view=csr):
            was = fleet.csrs[csr.uid].view if csr.uid in fleet.csrs else None
            state = "issued" if csr.issued else csr.verdict.lower() or f"asking for {csr.node}"
            return "" if was and was.issued else f"saw {csr.use} CSR {csr.name} {state}"
        case r.BootSeen(view=boot):
            found = [
                boot.image.name if boot.image else "",
                boot.ignition and f"Ignition {boot.ignition}",
                *(f"its console shows {SIGNS[each]}" for each in boot.signs),
            ]
            return f"inspected its boot: {', '.join(filter(None, found)) or 'nothing learnt'}"
        case r.Assessed(health="Unhealthy"):
            return f"unhealthy by {record.check.name}: {record.reason}"
        case r.PodsSeen():
            return f"saw {some(record.pods, 2)} asking not to be disrupted" if record.pods else ""
        case r.DrainSeen(view=drain) if drain and drain.pods:
            pods = [f"{each.namespace}/{each.name}" for each in drain.pods]
            return f"saw {some(pods, 2)} in the way of a drain of Node {record.node}"
        case r.TypeRefused():
            return f"its set passes over {record.instance_type} for three minutes"
        case r.NodeLinked():
            return f"linked Node {record.node.name}"
    return ""


def describe_cause(fleet: Fleet, record: r.Record) -> str:
    """Words for a record that `describe` passes over, should it move a chart after all."""
    match record:
        case r.MachineSeen(view=view):
            return f"saw Machine in phase {view.phase}" if view.phase else "saw Machine without a phase"
        case r.NodeSeen(view=view):
            return f"saw Node {view.name} change"
        case r.SourceChanged() if fleet.is_dump:
            return "the dump was taken"
        case r.TimerFired() if machine := fleet.machines.get(record.entity):
            return (
                f"reached a deadline after {span(record.time - machine.since + timedelta(milliseconds=500))}"
            )
        case r.SourceChanged():
            return f"the watch on {record.kind} objects is {record.state}"
        case r.EffectSucceeded():
            return f"{effect_name(record.key)} done"
    return type(record).__name__


def in_figures(counts: Counts) -> str:
    return (
        f"{counted(counts.machine_count, 'Node')}, {counts.updated_machine_count} updated, "
        f"{counts.ready_machine_count} ready, {counts.unavailable_machine_count} unavailable, "
        f"{counts.degraded_machine_count} degraded"
    )


def _called(kind: str, view: ApiObjectView) -> str:
    return kind if view.api == "MachineAPI" else f"Cluster API {kind}"


def _saw(subject: str, changes: Iterator[str]) -> str:
    words = ", ".join(changes)
    return words and f"saw {subject} {words}"


def _object_changes(old: ApiObjectView, new: ApiObjectView) -> Iterator[str]:
    if new.deleted and not old.deleted:
        yield "deleted"
    if new.aws != old.aws:
        fields = in_words(fields_of(spec_edits(old.aws, new.aws)), "->")
        yield f"providerSpec changed{fields and f' ({fields})'}"
    if new.infra_name != old.infra_name:
        yield f"infrastructureRef {old.infra_name} -> {new.infra_name}"
    if new.owner != old.owner:
        yield f"owned by {new.owner.name}" if new.owner else "disowned"
    if old.authority and new.authority != old.authority:
        yield f"authority {old.authority} -> {new.authority}"
    if new.wanted_authority != old.wanted_authority:
        yield f"asking for {new.wanted_authority}"
    if new.paused != old.paused:
        yield "paused" if new.paused else "unpaused"


def _machine_changes(old: MachineView | None, new: MachineView) -> Iterator[str]:
    if old is None:
        yield f"already {new.phase}" if new.phase and new.named_instance else "created"
        yield from [f"as a replacement for the set {new.replacement_for}"] if new.replacement_for else ()
        return
    yield from _object_changes(old, new)
    for kind, was, now in (
        ("preDrain", old.pre_drain, new.pre_drain),
        ("preTerminate", old.pre_terminate, new.pre_terminate),
    ):
        yield from (f"{kind} hook {hook.name} added" for hook in now if hook not in was)
        yield from (f"{kind} hook {hook.name} removed" for hook in was if hook not in now)
    for key, words in (
        (names.REPLACED_BY_ANNOTATION, "replaced by"),
        (names.REPLACES_ANNOTATION, "replacing"),
    ):
        if key in new.annotations and key not in old.annotations:
            yield f"{words} {new.annotations[key]}"
    for key in (*names.DELETE_ANNOTATIONS, names.SKIP_DRAIN_ANNOTATION):
        if key in new.annotations and key not in old.annotations:
            yield f"annotated {key}"


def _set_changes(old: SetView | None, new: SetView) -> Iterator[str]:
    if old is None:
        yield f"with {counted(new.replicas, 'replica')}"
        return
    yield from _object_changes(old, new)
    if old.replicas != new.replicas:
        yield f"replicas {old.replicas} -> {new.replicas}"
    was, now = old.rollout, new.rollout
    if now.request not in ("", was.request) or (now.is_auto and not was.is_auto):
        yield "asking for a rollout"
    if (was.is_paused, was.is_aborted) != (now.is_paused, now.is_aborted):
        yield f"with its rollout {'aborted' if now.is_aborted else 'paused' if now.is_paused else 'resumed'}"


def _node_changes(old: NodeView | None, new: NodeView) -> Iterator[str]:
    if old is None or old.uid != new.uid:
        yield "registered, tainted" if new.is_uninitialized else "registered"
        yield from () if new.provider_id else ["no providerID"]
        return
    if new.provider_id != old.provider_id:
        yield "given its providerID"
    if new.is_uninitialized != old.is_uninitialized:
        yield "tainted" if new.is_uninitialized else "untainted"
    if (ready := new.condition("Ready").status) != old.condition("Ready").status:
        yield {"True": "Ready", "False": "not Ready"}.get(ready, "unreachable")
    if new.cordoned != old.cordoned:
        yield "cordoned" if new.cordoned else "uncordoned"
    if added := sorted(key for key, _ in new.labels.items() - old.labels.items()):
        yield f"labelled {some(added, 2)}"
    if removed := sorted(old.labels.keys() - new.labels.keys()):
        yield f"without the label {some(removed, 2)}"
    for key in (
        names.DESIRED_CONFIG_ANNOTATION,
        names.CURRENT_CONFIG_ANNOTATION,
        names.CONFIG_STATE_ANNOTATION,
    ):
        if old.annotations.get(key) != new.annotations.get(key):
            yield f"{key.rpartition('/')[2]} {new.annotations.get(key, 'removed')}"


def _pool_changes(old: PoolView | None, new: PoolView) -> Iterator[str]:
    if old is None or old.selector != new.selector:
        yield f"selecting {new.selector or 'nothing'}"
    if new.target and (old is None or old.target != new.target):
        yield f"targeting {new.target}"
    if new.paused != bool(old and old.paused):
        yield "paused" if new.paused else "resumed"
    if new.recorded and (old is None or old.recorded != new.recorded):
        yield f"with a status of {in_figures(new.recorded)}"


def _instance_changes(old: InstanceView | None, new: InstanceView) -> Iterator[str]:
    if old is None or old.state != new.state:
        yield new.state
        yield from filter(None, [new.private_ip if new.state == "running" else new.reason])
    elif old.tags != new.tags:
        yield "retagged"
