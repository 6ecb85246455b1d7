"""An object cannot be parsed or used, or a dump has it in the wrong namespace.

It is a warning for a providerSpec field that machinelog does not know, and for an unknown key under
`machinelog.io/` on a Machine, a Node or a pod. No rollout removes a Machine that such a key may hold.

Confirm: The finding names the field or key at fault. Read it in the object's YAML.

Fix: Correct it, or whatever writes it. A namespace cannot be changed, so create such an object again. Before
you remove an unknown key that was meant as a hold, add the annotation `machinelog.io/do-not-disrupt: "true"`.
"""

from collections.abc import Iterator

from projections.findings import commands, subjects
from projections.findings.rule import Problem, Problems, Rule, Run, Step
from projections.findings.rules.mirrors.sync_failed import MIRROR_RULES
from statecharts.model import names
from statecharts.model.configs import BaseConfig
from statecharts.model.views import UNAPPLIED, ApiObjectView, InfrastructureView, NodeView, ObjectView
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.rollouts import holds
from statecharts.policies.rollouts.requests import invalid_request
from statecharts.state.entities import Entity, HealthCheck, MachineSet, Pool
from statecharts.state.fleet import Fleet

RULE = Rule("InvalidSpec", __doc__, quotes_logs=False)
CANNOT_FOLLOW = "has a label or an annotation that machinelog cannot follow"
VERBS = {"label": "label", "annotation": "annotate"}


@RULE.check(subjects.machines, explained_by=MIRROR_RULES)
def machine_has_unknown_fields(s: MachineScope, context: subjects.Context) -> Problems:
    """A set's Machines only repeat what its template says, or once said."""
    if s.view.warnings and not s.view.deleted and not s.view.owner:
        yield _unknown_fields("Machine", s.view)


@RULE.check(subjects.sets)
def set_has_unknown_fields(machine_set: MachineSet, context: subjects.Context) -> Problems:
    if machine_set.view.warnings and not machine_set.view.deleted:
        yield _unknown_fields("MachineSet", machine_set.view)


@RULE.check(subjects.machines, explained_by=MIRROR_RULES)
def machine_is_unusable(s: MachineScope, context: subjects.Context) -> Problems:
    view = s.view
    if s.machine.phase == "Failed" and s.failure:  # MachineFailed gives the flaw
        return
    if view.flaw and (view.set_aside or not view.deleted):
        yield _unusable("Machine", view, view.flaw)
    elif view.aws and view.aws.refused and not (s.instance_id or s.is_managed or view.deleted):
        yield _unusable("Machine", view, view.aws.refused)


@RULE.check(subjects.sets)
def set_is_unusable(machine_set: MachineSet, context: subjects.Context) -> Problems:
    if machine_set.view.flaw and not machine_set.view.deleted:
        yield _unusable("MachineSet", machine_set.view, machine_set.view.flaw)


@RULE.check(subjects.entities)
def check_or_pool_is_unreadable(entity: Entity, context: subjects.Context) -> Problems:
    if isinstance(entity, HealthCheck | Pool) and entity.view.set_aside:
        yield _unusable(subjects.KINDS[type(entity)], entity.view, entity.view.set_aside)


def unreadable_objects(fleet: Fleet) -> Iterator[subjects.Subject[ObjectView]]:
    """Every object of which only the metadata could be read, with its kind as sources name it."""
    for kind in sorted({*fleet.sources, *fleet.configs, "Node"}):
        views = [view for view in fleet.objects(kind) if view.set_aside]
        yield from (subjects.Subject(kind, view.name, view.uid, view) for view in views)


@RULE.check(subjects.whole_fleet("Node"))
def other_kind_is_unreadable(fleet: Fleet, context: subjects.Context) -> Problems:
    for kind, name, _, view in unreadable_objects(fleet):
        if isinstance(view, NodeView | InfrastructureView | BaseConfig):
            is_node = isinstance(view, NodeView)
            yield Problem(
                kind=kind,
                name=name,
                shared_cause=view.set_aside,
                headline=f"{kind} {name} cannot be read, and is set aside",
                cause=view.set_aside,
                evidence=["No health check acts on it, and no pool is counted"] if is_node else [],
                confirm=[commands.on_node("get", name, "-o", "yaml")] if is_node else [],
                fix=["Correct that field, or whatever writes it."],
            )


@RULE.check(subjects.whole_fleet("Namespace"))
def is_in_wrong_namespace(fleet: Fleet, context: subjects.Context) -> Problems:
    for found in fleet.run.misplaced:
        evidence, confirm = [], []
        fix = f"Set metadata.namespace to {found.watched} in the manifest."
        if not found.is_manifest:
            evidence = [f"No controller has written a status or a finalizer in {found.namespace}"]
            confirm = [commands.oc("get", commands.value(found.resource), "-A")]
            fix = f"A namespace cannot be changed, so create it again in {found.watched}."
        yield Problem(
            kind=found.kind,
            name=found.name,
            shared_cause=(found.resource, found.namespace),
            headline=f"{found.kind} {found.name} is in the wrong namespace",
            cause=f"It is in {found.namespace}, but its controller watches only {found.watched}.",
            evidence=evidence,
            confirm=confirm,
            fix=[fix],
        )


@RULE.check(subjects.sets)
def rollout_request_is_invalid(machine_set: MachineSet, context: subjects.Context) -> Problems:
    if flaw := invalid_request(machine_set.view):
        yield Problem(
            headline=f"MachineSet {machine_set.name} {CANNOT_FOLLOW}",
            cause=flaw,
            evidence=["None of its Machines is replaced meanwhile"],
            fix=["Correct or remove it:", commands.on("edit", machine_set.view)],
        )


@RULE.check(subjects.machines)
def unknown_key_holds_machine(s: MachineScope, context: subjects.Context) -> Problems:
    """Where its set has such a key too, that is likely where it came from."""
    fleet, machine, view = s.fleet, s.machine, s.view
    machine_set = fleet.set_of(view)
    if view.deleted or (machine_set and machine_set.view.rollout.invalid):
        return
    for part, key in holds.unknown_keys(view.labels, view.annotations, holds.KNOWN_ON_MACHINES):
        removal = commands.on(VERBS[part], view, f"{key}-")
        yield _unknown_key("Machine", view.name, f"the unknown {part} {key}", removal)
    if machine.node and (node := fleet.nodes.get(machine.node.name)):
        for part, key in holds.unknown_keys(node.labels, node.annotations, holds.KNOWN_ON_MACHINES):
            removal = commands.on_node(VERBS[part], node.name, f"{key}-")
            yield _unknown_key("Node", node.name, f"the unknown {part} {key}", removal)
    if "rollouts" in fleet.run.duties and machine_set and machine_set.rollout_state != "Idle":
        for pod, hold in zip(machine.holding_pods, machine.pod_summary.holds, strict=False):
            if hold != holds.DO_NOT_DISRUPT:
                namespace, _, name = pod.partition("/")
                edit = commands.in_namespace(namespace, "edit", "pod", commands.value(name))
                yield _unknown_key("Pod", pod, hold, edit)


def _correct(view: ObjectView, words: str) -> list[Step]:
    if view.uid.startswith(UNAPPLIED):
        return ["Correct that field in the manifest."]
    return [words, commands.on("edit", view)]


def _unusable(kind: str, view: ObjectView, flaw: str) -> Problem:
    what = "cannot be read, and is set aside" if view.set_aside else "cannot be used"
    fix = _correct(view, "Correct that field:")
    headline = f"{kind} {view.name} {what}"
    return Problem(shared_cause=flaw, headline=headline, cause=flaw, quotes=[flaw], fix=fix)


def _unknown_fields(kind: str, view: ApiObjectView) -> Problem:
    return Problem(
        severity="warning",
        headline=f"{kind} {view.name} has fields that do nothing",
        cause="; ".join(view.warnings),
        fix=_correct(view, "Correct that field, unless it is of a newer OpenShift than machinelog knows:"),
    )


def _unknown_key(kind: str, name: str, key: str, removal: Run) -> Problem:
    hold = f'{names.DO_NOT_DISRUPT_ANNOTATION}: "true"'
    return Problem(
        severity="warning",
        kind=kind,
        name=name,
        shared_cause=key,
        headline=f"{kind} {name} {CANNOT_FOLLOW}",
        cause=f"It has {key}.",
        evidence=["No rollout removes that Machine meanwhile"],
        fix=[f"To keep holding the Machine, first add the annotation {hold}. Then remove this one:", removal],
    )
