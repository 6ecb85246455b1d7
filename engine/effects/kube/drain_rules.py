"""What a drain does with each pod. Under the Cluster API, pod labels and MachineDrainRules have a say."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from engine.apis.cluster_v1beta1.conversion import CAPI
from engine.apis.kinds import CAPI_CLUSTERS
from engine.apis.meta import Unreadable, Wire, WireSelector, read
from engine.clients.kube import ApiError, Kube, Raw
from engine.effects.context import Context, NotYet
from statecharts.model.names import MIRROR_POD_ANNOTATION, POD_DRAIN_LABEL
from statecharts.model.views import MachineView


class Treatment(NamedTuple):
    """Of a pod that must be gone before the drain is done. Only the lowest order left is dealt with."""

    evicts: bool = True
    order: int = 0


class Behavior(Wire, frozen=True):
    behavior: Literal["Drain", "Skip", "WaitCompleted"]
    order: int = 0


class Term(Wire, frozen=True):
    """An absent selector matches all."""

    selector: WireSelector = WireSelector()
    cluster_selector: WireSelector = WireSelector()
    namespace_selector: WireSelector = WireSelector()


class Rule(Wire, frozen=True):
    drain: Behavior
    machines: tuple[Term, ...] = ()
    pods: tuple[Term, ...] = ()


LABELLED = {"skip": Behavior("Skip"), "wait-completed": Behavior("WaitCompleted")}


def pod_name(pod: Raw) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


async def treatments(context: Context, view: MachineView, pods: Sequence[Raw]) -> list[Treatment | None]:
    """None for a pod that stays."""
    kube, is_capi = context.cluster.kube, view.api == "ClusterAPI"
    rules = await _rules_for(context, view) if is_capi and pods else []
    found: list[Treatment | None] = []
    for pod in pods:
        asked = LABELLED.get(_labels(pod).get(POD_DRAIN_LABEL, "").lower()) if is_capi else None
        if await _belongs_to_node(kube, pod):
            asked = Behavior("Skip")
        asked = asked or await _by_rule(context, rules, pod)
        if asked.behavior == "WaitCompleted":
            found.append(None if _is_finished(pod) else Treatment(evicts=False))
        else:
            found.append(Treatment(order=asked.order) if asked.behavior == "Drain" else None)
    return found


async def _belongs_to_node(kube: Kube, pod: Raw) -> bool:
    meta = pod["metadata"]
    if MIRROR_POD_ANNOTATION in (meta.get("annotations") or {}):
        return True
    owner: Raw = next((each for each in meta.get("ownerReferences") or [] if each.get("controller")), {})
    if (owner.get("apiVersion"), owner.get("kind")) != ("apps/v1", "DaemonSet") or _is_finished(pod):
        return False
    return (
        await kube.get(f"/apis/apps/v1/namespaces/{meta['namespace']}/daemonsets/{owner['name']}") is not None
    )


async def _rules_for(context: Context, view: MachineView) -> list[Rule]:
    """In the order of their names."""
    try:
        listed = await context.cluster.kube.list_all(
            f"/apis/{view.api_version or CAPI}/namespaces/{view.namespace}/machinedrainrules"
        )
    except ApiError as error:
        if error.status != 404:  # they came with Cluster API 1.9
            raise
        return []
    cluster_labels = _labels(context.cluster.cached(CAPI_CLUSTERS, view.cluster_name))
    rules = []
    for raw in sorted(listed, key=lambda each: each["metadata"]["name"]):
        try:
            rule = read(raw.get("spec"), Rule, "spec")
        except Unreadable as error:
            raise NotYet("DrainBlocked", f"MachineDrainRule {raw['metadata']['name']}: {error}") from None
        terms = rule.machines or (Term(),)
        if any(
            t.selector.view().matches(view.labels) and t.cluster_selector.view().matches(cluster_labels)
            for t in terms
        ):
            rules.append(rule)
    return rules


async def _by_rule(context: Context, rules: list[Rule], pod: Raw) -> Behavior:
    for rule in rules:
        for term in (each for each in rule.pods or (Term(),) if each.selector.view().matches(_labels(pod))):
            wanted, path = (
                term.namespace_selector.view(),
                f"/api/v1/namespaces/{pod['metadata']['namespace']}",
            )
            if wanted.is_empty or wanted.matches(_labels(await context.cluster.kube.get(path))):
                return rule.drain
    return Behavior("Drain")


def _labels(raw: Raw | None) -> dict[str, str]:
    return (raw["metadata"].get("labels") or {}) if raw else {}


def _is_finished(pod: Raw) -> bool:
    return (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed")
