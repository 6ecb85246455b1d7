"""DeletionStuck: a Machine or a set that will not go."""

from collections.abc import Iterator

from projections.findings import blocked, commands, drains
from projections.findings.about import DISKS, about, instance_line
from projections.findings.finding import Finding, Keyed
from projections.findings.waiting import drain_ends, timeout_line
from projections.wording import counted, sentence, some
from statecharts.charts.authority import MIGRATION_DEADLINE
from statecharts.charts.machine import is_overdue
from statecharts.model import names
from statecharts.model.pairing import effective_authority, finalizers_of, is_paused_by_user
from statecharts.model.views import ApiObjectView, MachineView, SetView
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.tags import address_identity
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

TRIES_AGAIN = "Remove that cause. machinelog tries again by itself."


def of_machine(s: MachineScope) -> Iterator[Keyed]:
    is_late = is_overdue(s) or (
        _lacks_capi_machine(s) and not any(map(s.fleet.manages, ("machines", "sync")))
    )
    if s.machine.phase != "Deleting":
        yield from _of_mirror(s)
        return
    obstacles = list(blocked.obstacles(s.fleet, s.machine))
    is_declined = any(each.is_declined and each.has_lasted for each in obstacles)
    if not (is_late or is_declined or is_paused_by_user(s.view)):
        return
    error = next((each.words if each.is_declined else each.reason for each in obstacles), s.view.last_error)
    finding = Finding(
        code="DeletionStuck",
        **about(s),
        headline=f"Machine {s.machine.name} is not going away",
        cause=sentence(error) if error else "",
        since=s.view.deleted,
        evidence=[
            instance_line(s),
            f"Finalizers: {some(sorted(finalizers_of(s.view) | finalizers_of(s.view.mirror)))}",
        ],
    )
    explain = {
        "Deleting.PreDrainHooks": _hooks,
        "Deleting.Draining": _drain,
        "Deleting.PreTerminateHooks": _hooks,
        "Deleting.RemovingNode": _node,
    }.get(s.machine.state, _finalizers)
    if _lacks_capi_machine(s):
        finding.cause = (
            f"Its authority is {effective_authority(s.view)}, so the Machine API's controller leaves its "
            "finalizer alone, and no Cluster API Machine is there to end it."
        )
        finding.prevent = commands.run_with(s.fleet, "machines", "sync")
        explain = _finalizers
    explain(s, finding)
    _explain_pause(s.view, finding)
    yield None, finding


def _explain_pause(view: MachineView | SetView, finding: Finding) -> None:
    if is_paused_by_user(view):
        why = f"Its Cluster {view.cluster_name} is paused" if view.cluster_paused else "It is paused"
        finding.cause = f"{why}, so nothing acts on it."
        finding.confirm, finding.fix = (
            [],
            ["The deletion goes on once it is unpaused:", *commands.unpause(view)],
        )


def _of_mirror(s: MachineScope) -> Iterator[Keyed]:
    mirror = s.view.mirror
    if (
        mirror
        and mirror.deleted
        and not s.view.deleted
        and s.fleet.now >= mirror.deleted + MIGRATION_DEADLINE
    ):
        error = next((each.reason for each in blocked.obstacles(s.fleet, s.machine)), "")
        finding = Finding(
            code="DeletionStuck",
            **about(s),
            headline=f"The {mirror.api} mirror of Machine {s.machine.name} is not going away",
            cause=sentence(error or "nothing passes its deletion on to the authoritative Machine"),
            since=mirror.deleted,
            evidence=[instance_line(s), f"Finalizers: {some(mirror.finalizers)}"],
            fix=["Remove that cause." if error else "Start the controller that keeps the two APIs in sync."],
        )
        _explain_pause(s.view, finding)
        yield (finding.cause if error else None), finding


def of_set(fleet: Fleet, machine_set: MachineSet) -> Iterator[Keyed]:
    view = machine_set.view
    is_waiting = any(each.objects and each.view.deleted for each in fleet.machines.owned_by(machine_set))
    late = [
        obj
        for obj in (view, view.mirror)
        if obj and obj.deleted and fleet.now >= obj.deleted + MIGRATION_DEADLINE
    ]
    if not late or is_waiting:  # its Machines have their own findings
        return
    obj, error = late[0], next((each.reason for each in blocked.obstacles(fleet, machine_set)), "")
    left = counted(sum(bool(each.objects) for each in fleet.machines.owned_by(machine_set)), "Machine")
    finding = Finding(
        code="DeletionStuck",
        kind="MachineSet",
        name=obj.name,
        headline=f"MachineSet {obj.name} is not going away",
        cause=sentence(error) if error else f"Nothing removes the finalizer {some(obj.finalizers)}.",
        since=obj.deleted,
        evidence=[
            f"It has {left} left"
            if fleet.sources.can_trust_absence("Machine")
            else "Its Machines were not seen"
        ],
        fix=["Find out why the controller that owns that finalizer does not remove it."],
    )
    if set(obj.finalizers) <= set(names.OUR_FINALIZERS):
        finding.prevent = commands.run_with(fleet, "machines", "sync")
    _explain_pause(view, finding)
    yield None, finding


def _lacks_capi_machine(s: MachineScope) -> bool:
    view = s.view
    is_said = view.synchronized is not None and view.synchronized.status == "False"
    has_no_mirror = (
        view.api == "MachineAPI"
        and view.mirror is None
        and (s.fleet.sources.is_synced("CapiMachine") or is_said)
    )
    return (
        has_no_mirror
        and effective_authority(view) != "MachineAPI"
        and names.MACHINE_FINALIZER in view.finalizers
    )


def release_by_hand(view: ApiObjectView, finalizers: tuple[str, ...]) -> str:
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


def _hooks(s: MachineScope, finding: Finding) -> None:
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
        return
    for number, hook in reversed(list(enumerate(hooks))):  # so that one removal does not move the next
        finding.fix.append(f"Only if the owner of {hook.name} is gone for good, since its work is then lost:")
        if s.view.api == "ClusterAPI":
            key = (names.CAPI_HOOK_PREFIXES[stage] + hook.name).removesuffix("/")
            finding.fix.append(commands.on("annotate", s.view, f"{key}-"))
        else:
            path = f"/spec/lifecycleHooks/{stage}/{number}"
            steps = [
                {"op": "test", "path": f"{path}/name", "value": hook.name},
                {"op": "remove", "path": path},
            ]
            finding.fix.append(commands.on("patch", s.view, *commands.patch(steps, "json")))


def _drain(s: MachineScope, finding: Finding) -> None:
    skip = names.SKIP_DRAIN_ANNOTATION if s.view.api == "MachineAPI" else names.CAPI_SKIP_DRAIN_ANNOTATION
    node = next((each.name for each in (*s.undrained_nodes, s.machine.node) if each), "")
    finding.confirm = [
        commands.oc("get", "pods", "-A", "-o", "wide", "--field-selector", f"spec.nodeName={node}"),
        commands.oc("get", "poddisruptionbudgets.policy", "-A"),
    ]
    finding.fix = [
        "Give the workload room elsewhere, or relax its budget. The drain goes on by itself.",
        "To give up on those pods, which then die with the instance, so that their local data is lost:",
        commands.on("annotate", s.view, f"{skip}="),
    ]
    if found := drains.explain(s.fleet, [node], finding):
        finding.cause = finding.cause or f"{found[0].words}."
    finding.cause = (
        finding.cause or f"Node {node} is not drained. Likely a PodDisruptionBudget, or a pod that hangs."
    )
    if (end := drain_ends(s)) and "nodeDrainTimeout" not in finding.cause:
        finding.evidence.append(timeout_line(end))


def _node(s: MachineScope, finding: Finding) -> None:
    if not s.nodes_to_remove:
        finding.cause = "Nodes cannot be seen, so it may have one that is still there."
        finding.evidence += [each.reason for each in s.fleet.sources.get("Node", {}).values() if each.reason]
        finding.confirm = [commands.oc("get", "nodes")]
        finding.fix = [
            "Add the Nodes to the dump." if s.fleet.is_dump else "Let machinelog list and watch Nodes."
        ]
        return
    node, is_held = s.nodes_to_remove[0].name, s.nodes_to_remove[0].deleted is not None
    finding.cause = (
        finding.cause or f"Node {node} is still there{', held by a finalizer' if is_held else ''}."
    )
    finding.confirm = [commands.on_node("get", node, "-o", "jsonpath={.metadata.finalizers}")]
    finding.fix = (
        ["Find out why the controller that owns that finalizer does not remove it."]
        if is_held
        else ["Its instance has ended, so only the Node object is lost:", commands.on_node("delete", node)]
    )
    if any(blocked.declined(s.fleet, s.machine)):
        finding.fix = [TRIES_AGAIN]


def _finalizers(s: MachineScope, finding: Finding) -> None:
    region, view = s.access.region, s.view
    finding.confirm = [commands.search_instances(region, view.name)]
    if s.instance_id:
        finding.confirm.append(commands.describe_instance(region, s.instance_id))
    finding.confirm.append(
        "Expect nothing, or only terminated. Else a finalizer removed by hand leaks an instance."
    )
    living = [each.id for each in s.living_instances]
    if any(blocked.declined(s.fleet, s.machine)):
        finding.fix = [TRIES_AGAIN, "It declines so as not to do harm: do not end the instance by hand."]
        return
    if s.keeps_instance:
        finding.evidence.append("Its own finalizer was removed, so its instance is left running")
    elif living and (s.undrained_nodes or not (s.fleet.sources.can_trust_absence("Node") or s.is_drained)):
        finding.cause = finding.cause or "Its instance has not ended, and its Node may still run pods."
        finding.fix = ["Leave the finalizers and the instance until any Node of it is drained."]
        finding.fix += [commands.drain(each.name) for each in s.undrained_nodes]
        return
    elif living:
        finding.cause = finding.cause or "Its instance has not ended."
        finding.fix = [
            "Leave the finalizers. Fix that cause, or end the instance yourself:",
            commands.on_instances("terminate", region, *living),
            f"Whatever still runs on it then stops, and {DISKS}.",
        ]
        return
    elif view.host:
        only = f"Name=client-token,Values={view.host.token}"
        finding.cause = finding.cause or "Its dedicated host has not been released."
        finding.confirm = [commands.aws("describe-hosts", view.host.region, "--filter", only)]
        finding.fix = [
            "Leave the finalizers: the host is billed until it is released. Fix that cause.",
            "Only if that cannot be done, release the host yourself, and then:",
            commands.on("annotate", view, f"{names.HOST_ANNOTATION}-"),
        ]
        return
    elif s.instance_id and view.aws and view.aws.elastic_ip:
        tags = address_identity(view, s.instance_id)
        filters = (f"Name=tag:{key},Values={value}" for key, value in tags.items())
        finding.confirm += [
            commands.aws("describe-addresses", region, "--filters", *filters),
            "Expect no address. An Elastic IP address is billed until it is released.",
        ]
    finding.cause = finding.cause or f"Nothing removes the finalizer {some(view.finalizers)}."
    finding.fix = [
        "Start or fix the controller that owns that finalizer.",
        "Only if that cannot be done, and the AWS check above shows no instance:",
        release_by_hand(view, view.finalizers),
        "Whatever that controller was to clean up stays behind, and the Machine's record of it is lost.",
    ]
