"""DeletionStuck and OrphanInstance: a Machine that will not go, and an instance that outlived one."""

from collections.abc import Iterator

from projections.findings import commands
from projections.findings.about import about, instance_line
from projections.findings.finding import Finding, Keyed
from projections.wording import moment, sentence, some
from statecharts import names
from statecharts.authority import PATIENCE
from statecharts.entities import MachineSet
from statecharts.fleet import Fleet
from statecharts.machine import is_overdue
from statecharts.pairing import claimed, finalizers_of, is_paused
from statecharts.policies import ownership
from statecharts.situation import Situation
from statecharts.views import Face, InstanceView


def of_machine(s: Situation) -> Iterator[Keyed]:
    is_late = is_overdue(s) or (_is_forsaken(s) and not any(map(s.fleet.manages, ("machines", "sync"))))
    if s.machine.phase != "Deleting" or not is_late:
        return
    error = next((each.error for each in s.machine.requests.values() if each.error), s.view.last_error)
    finding = Finding(
        code="DeletionStuck",
        **about(s),
        headline=f"Machine {s.machine.name} is not going away",
        cause=sentence(error) if error else "",
        since=s.view.deleted,
        evidence=[
            instance_line(s),
            f"Finalizers: {some(sorted(finalizers_of(s.view) | finalizers_of(s.view.twin)))}",
        ],
    )
    explain = {
        "Deleting.PreDrainHooks": _hooks,
        "Deleting.Draining": _drain,
        "Deleting.PreTerminateHooks": _hooks,
        "Deleting.RemovingNode": _node,
    }.get(s.machine.state, _finalizers)
    if _is_forsaken(s):
        finding.cause = (
            f"Its authority is {claimed(s.view)}, so the Machine API's controller leaves its finalizer "
            "alone, and no Cluster API twin is there to end it."
        )
        finding.prevent = "" if s.fleet.manages("machines") else "machinelog run --manage machines,sync"
        explain = _finalizers
    explain(s, finding)
    if is_paused(s.view) and not s.is_ours:
        finding.cause = "It is paused, by its annotation or by its Cluster, so nothing acts on it."
        finding.confirm, finding.fix = [], commands.unpause(s.view)
    yield None, finding


def of_set(fleet: Fleet, machine_set: MachineSet) -> Iterator[Keyed]:
    view = machine_set.view
    is_waiting = any(each.faces for each in fleet.owned_by(machine_set))  # those have their own findings
    for face in (view, view.twin):
        if face and face.deleted and fleet.now >= face.deleted + PATIENCE and not is_waiting:
            errors = [each.error for each in machine_set.requests.values() if each.error]
            yield (
                None,
                Finding(
                    code="DeletionStuck",
                    kind="MachineSet",
                    name=face.name,
                    headline=f"MachineSet {face.name} is not going away",
                    cause=sentence(errors[0])
                    if errors
                    else f"Nothing removes the finalizer {some(face.finalizers)}.",
                    since=face.deleted,
                    evidence=[
                        "It has no Machine left" if fleet.knows("Machine") else "Its Machines were not seen"
                    ],
                    fix=["Mend the controller that owns that finalizer."],
                    prevent="machinelog run --manage machines,sync"
                    if set(face.finalizers) <= set(names.OUR_FINALIZERS)
                    else "",
                ),
            )
            return


def _is_forsaken(s: Situation) -> bool:
    view = s.view
    is_said = view.synchronized is not None and view.synchronized.status == "False"
    is_twinless = view.api == "MachineAPI" and view.twin is None and (s.fleet.sees("CapiMachine") or is_said)
    return is_twinless and claimed(view) != "MachineAPI" and names.MACHINE_FINALIZER in view.finalizers


def release_by_hand(view: Face, finalizers: tuple[str, ...]) -> str:
    """Fails if the list has changed meanwhile."""
    steps = [
        {"op": "test", "path": "/metadata/finalizers", "value": view.finalizers},
        {
            "op": "replace",
            "path": "/metadata/finalizers",
            "value": [each for each in view.finalizers if each not in finalizers],
        },
    ]
    return commands.on("patch", view, *commands.patch(steps, "json"))


def _hooks(s: Situation, finding: Finding) -> None:
    stage, hooks = (
        ("preDrain", s.view.pre_drain)
        if "PreDrain" in s.machine.state
        else ("preTerminate", s.view.pre_terminate)
    )
    finding.cause = (
        f"It is held by the {stage} hook {some([f'{each.name} (owner {each.owner})' for each in hooks])}."
    )
    finding.fix = ["Its owner removes a hook when its work is done: find out why it has not."]
    if s.view.is_control_plane:
        finding.fix.append("Do not remove it by hand: on the control plane it guards etcd's quorum.")
    elif hooks and s.view.api == "ClusterAPI":
        key = names.CAPI_HOOK_PREFIXES[stage] + hooks[0].name
        finding.fix += ["Only if that owner is gone for good:", commands.on("annotate", s.view, f"{key}-")]
    elif hooks:
        path = f"/spec/lifecycleHooks/{stage}/0"
        steps = [
            {"op": "test", "path": f"{path}/name", "value": hooks[0].name},
            {"op": "remove", "path": path},
        ]
        finding.fix += [
            "Only if that owner is gone for good:",
            commands.on("patch", s.view, *commands.patch(steps, "json")),
        ]


def _drain(s: Situation, finding: Finding) -> None:
    skip = names.SKIP_DRAIN_ANNOTATION if s.view.api == "MachineAPI" else names.CAPI_SKIP_DRAIN_ANNOTATION
    node = s.machine.node.name if s.machine.node else ""
    finding.cause = (
        finding.cause or f"Node {node} is not drained. Likely a PodDisruptionBudget, or a pod that hangs."
    )
    finding.confirm = [
        commands.oc("get", "pods", "-A", "-o", "wide", "--field-selector", f"spec.nodeName={node}"),
        commands.oc("get", "poddisruptionbudgets.policy", "-A"),
    ]
    finding.fix = [
        "Give the workload room elsewhere, or relax its budget. The drain goes on by itself.",
        "To give up on those pods, which then die with the instance:",
        commands.on("annotate", s.view, f"{skip}="),
    ]


def _node(s: Situation, finding: Finding) -> None:
    if s.node is None:
        finding.cause = "Nodes cannot be seen, so it may have one that is still there."
        finding.evidence += [each.reason for each in s.fleet.sources.get("Node", {}).values() if each.reason]
        finding.confirm = [commands.oc("get", "nodes")]
        finding.fix = [
            "Add the Nodes to the dump." if s.fleet.is_dump else "Let machinelog list and watch Nodes."
        ]
        return
    node, is_held = s.node.name, s.node.deleted is not None
    finding.cause = (
        finding.cause or f"Node {node} is still there{', held by a finalizer' if is_held else ''}."
    )
    finding.confirm = [commands.oc("get", "node", node, "-o", "jsonpath={.metadata.finalizers}")]
    finding.fix = (
        ["Mend the controller that owns that finalizer."]
        if is_held
        else [commands.oc("delete", "node", node)]
    )


def _finalizers(s: Situation, finding: Finding) -> None:
    region, view = s.access.region, s.view
    finding.confirm = [commands.search_instances(region, view.name)]
    if s.instance_id:
        finding.confirm.append(commands.describe_instance(region, s.instance_id))
    finding.confirm.append(
        "Expect nothing, or only terminated. Else a finalizer removed by hand leaks an instance."
    )
    living = [each.id for each in s.living_instances]
    if others := s.fleet.nodes_with(*(("instance", id) for id in living if id != s.instance_id)):
        node = others[0]
        finding.cause = f"It has a second instance, with a Node of its own, {node.name}, that is not drained."
        finding.fix = [
            "Drain and delete that Node. The deletion then goes on:",
            commands.drain(node.name),
            commands.oc("delete", "node", node.name),
        ]
        return
    if living:
        finding.cause = finding.cause or "Its instance has not ended."
        finding.fix = [
            "Leave the finalizers. Mend that cause, or end the instance yourself:",
            commands.aws("terminate-instances", region, "--instance-ids", *living),
        ]
        return
    finding.cause = finding.cause or f"Nothing removes the finalizer {some(view.finalizers)}."
    finding.fix = [
        "Mend the controller that owns it.",
        "Only if that cannot be done, and the AWS check above shows no instance:",
        release_by_hand(view, view.finalizers),
    ]


def orphans(fleet: Fleet) -> Iterator[Keyed]:
    if not fleet.knows("Machine") or not fleet.knows("Node"):
        return
    for instance in fleet.instances.values():
        is_there = instance.clusters and not instance.is_ending and instance.id not in fleet.missed
        is_unclaimed = is_there and not fleet.machines_with(("instance", instance.id))
        if is_unclaimed and (finding := _orphan(fleet, instance)):
            yield None, finding


def _orphan(fleet: Fleet, instance: InstanceView) -> Finding | None:
    name, nodes = instance.tags.get("Name", ""), fleet.nodes_with(("instance", instance.id))
    namesakes = [
        each for each in fleet.machines_with(("name", name), ("token", instance.token)) if each.faces
    ]
    if any(
        not each.instance_id or each.view.deleted
        for each in namesakes
        if ownership.belongs(instance, each.view)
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
            "machinelog never ends such an instance. If nobody needs it:",
            *drains,
            commands.aws("terminate-instances", instance.region, "--instance-ids", instance.id),
        ],
    )
