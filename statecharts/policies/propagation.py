"""What passes from a set to its Machines, and from a Machine to its Node."""

from collections.abc import Iterable

from statecharts.model import names
from statecharts.model.effects import LabelNode
from statecharts.model.pairing import may_act_on
from statecharts.model.views import MachineView, NodeView, Ref, SetView, Taint, abridged
from statecharts.policies.machine_scope import MachineScope

Values = dict[str, str]


def follows_template(machine: MachineView, of: SetView) -> bool:
    """Only the Cluster API changes Machines in place."""
    is_own = machine.owner is not None and machine.owner.uid == of.uid and of.selector.matches(machine.labels)
    return is_own and machine.api == of.api == "ClusterAPI" and may_act_on(of) and not of.invalid


def node_changes(s: MachineScope, node: NodeView) -> LabelNode | None:
    view = s.view
    labels, annotations, taints = view.node_labels, view.node_annotations, view.node_taints
    old_labels: list[str] = []
    old_annotations: list[str] = []
    old_taints: list[Taint] = []
    if view.api == "MachineAPI":
        annotations = {names.NODE_MACHINE_ANNOTATION: f"{view.namespace}/{view.name}"} | annotations
    elif view.api_version:  # from v1beta2 on, a Node lists the keys that it has from its Machine
        labels, synced = _synced(s)
        old_labels = _dropped(node, names.LABELS_FROM_MACHINE, labels, node.labels)
        old_annotations = _dropped(
            node, names.ANNOTATIONS_FROM_MACHINE, synced | annotations, node.annotations
        )
        lists = {names.LABELS_FROM_MACHINE: _joined(labels), names.ANNOTATIONS_FROM_MACHINE: _joined(synced)}
        annotations = synced | annotations | (lists if s.is_managed else {})
    if view.api == "ClusterAPI" and (view.api_version or taints or view.initial_taints):
        taints, old_taints = _taint_changes(view, node)
        if s.is_managed:
            annotations = annotations | {names.TAINTS_FROM_MACHINE: _joined(map(_key, view.node_taints))}
    if s.instance and s.instance.spot:
        spot = names.INTERRUPTIBLE_LABEL if view.api == "MachineAPI" else names.CAPI_INTERRUPTIBLE_LABEL
        labels = labels | {spot: ""}
    present = {_key(each) for each in node.taints if each not in old_taints}
    ref = Ref(node.name, node.uid)
    effect = LabelNode(
        ref,
        {key: value for key, value in labels.items() if node.labels.get(key) != value},
        {k: v for k, v in annotations.items() if node.annotations.get(k) not in (v, abridged(v))},
        tuple(each for each in taints if _key(each) not in present),
        tuple(key for key in old_labels if key not in labels),
        tuple(old_annotations),
        tuple(old_taints),
    )
    return None if effect == LabelNode(ref) else effect


def _synced(s: MachineScope) -> tuple[Values, Values]:
    """OpenShift copies every label and annotation. Upstream copies only those of a few domains."""
    view = s.view
    if s.fleet.infrastructure:
        return view.labels, view.synced_annotations
    own = view.synced_annotations.items()
    return view.node_labels, {k: v for k, v in own if k.partition("/")[0].endswith("node.cluster.x-k8s.io")}


def _taint_changes(view: MachineView, node: NodeView) -> tuple[tuple[Taint, ...], list[Taint]]:
    """Those that the Node must have, and those that it must lose."""
    always = {_key(each): each for each in view.node_taints}
    initial = () if names.TAINTS_FROM_MACHINE in node.annotations else view.initial_taints
    listed = {*_listed(node, names.TAINTS_FROM_MACHINE), *always} - set(map(_key, view.initial_taints))
    old = [each for each in node.taints if _key(each) in listed and always.get(_key(each)) != each]
    old += [each for each in node.taints if each.key == names.CAPI_UNINITIALIZED_TAINT]
    return (*view.node_taints, *initial), old


def _dropped(node: NodeView, annotation: str, wanted: Values, present: Values) -> list[str]:
    return [key for key in _listed(node, annotation) if key in present and key not in wanted]


def _listed(node: NodeView, annotation: str) -> list[str]:
    return list(filter(None, node.annotations.get(annotation, "").split(",")))


def _joined(keys: Iterable[str]) -> str:
    return ",".join(sorted(keys))


def _key(taint: Taint) -> str:
    return f"{taint.key}:{taint.effect}"
