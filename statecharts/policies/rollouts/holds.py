"""The labels and annotations that keep a rollout away from a Machine.

A key of ours that means nothing where it stands holds too. Whoever wrote it wanted something of us, and most
likely that a Machine be left alone.
"""

from collections.abc import Collection, Iterator, Mapping

from statecharts.model import names
from statecharts.model.pairing import both_sides
from statecharts.model.views import MachineView, NodeView
from statecharts.policies.rollouts import replacements

DO_NOT_DISRUPT = f"the annotation {names.DO_NOT_DISRUPT_ANNOTATION}"
KNOWN_ELSEWHERE = frozenset({names.DO_NOT_DISRUPT_ANNOTATION})  # on a pod and in a template
# On Nodes too, since the Cluster API and its mirrors may pass a Machine's annotations on.
KNOWN_ON_MACHINES = KNOWN_ELSEWHERE | {
    names.LAUNCH_ANNOTATION,
    names.HOST_ANNOTATION,
    names.ADDRESS_ANNOTATION,
    names.DRAINED_ANNOTATION,
    names.PROPAGATED_ANNOTATION,
    *replacements.ANNOTATIONS,
    names.REPLACES_ANNOTATION,
    names.REPLACED_BY_ANNOTATION,
}


def is_ours(key: str) -> bool:
    """In any letter case, and under a subdomain too."""
    domain, slash, _ = key.lower().partition("/")
    return bool(slash) and f".{domain}".endswith(f".{names.DOMAIN}")


def unknown_keys(
    labels: Mapping[str, str], annotations: Mapping[str, str], known: Collection[str] = KNOWN_ELSEWHERE
) -> Iterator[tuple[str, str]]:
    """Each with the word label or annotation before it. No label is ours."""
    yield from (("label", key) for key in sorted(filter(is_ours, labels)))
    yield from (("annotation", key) for key in sorted(filter(is_ours, annotations)) if key not in known)


def hold_in(
    labels: Mapping[str, str], annotations: Mapping[str, str], known: Collection[str] = KNOWN_ELSEWHERE
) -> str:
    """The key that holds, in words, or nothing."""
    for part, key in unknown_keys(labels, annotations, known):
        return f"the unknown {part} {key}"
    value = annotations.get(names.DO_NOT_DISRUPT_ANNOTATION, "false")
    return "" if value.strip().lower() == "false" else DO_NOT_DISRUPT


def hold_on(view: MachineView, node: NodeView | None) -> str:
    """Why the Machine or its Node asks to be left alone, or nothing."""
    for obj in both_sides(view):
        if key := hold_in(obj.labels, obj.annotations, KNOWN_ON_MACHINES):
            return f"it has {key}"
    if node and (key := hold_in(node.labels, node.annotations, KNOWN_ON_MACHINES)):
        return f"its Node has {key}"
    return ""
