"""One Machine as a rollout sees it, and the labels and annotations that a new one gets."""

import hashlib
from datetime import datetime, timedelta

from statecharts.model import names
from statecharts.model.pairing import may_act_on, object_in
from statecharts.model.spec_hash import spec_hash
from statecharts.model.views import MachineView, NodeView, Ref, SetView
from statecharts.policies import outdated
from statecharts.policies.cached import cached_property
from statecharts.policies.drift import Difference, drift
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.outdated import Reason
from statecharts.state.fleet import Fleet

GRACE = timedelta(minutes=5)  # for a replacement's Node to become Ready, beyond the time to join
NOT_IN_SERVICE = (names.UNINITIALIZED_TAINT, names.CAPI_UNINITIALIZED_TAINT)


def asks_not_to_be_disrupted(annotations: dict[str, str]) -> bool:
    given = (value for key, value in annotations.items() if key.startswith(names.DO_NOT_DISRUPT_PREFIX))
    return any(each.strip().lower() != "false" for each in given)


def withheld_labels(of: SetView) -> set[str]:
    """Those that keep a replacement out of the set until it gets them. Empty if there are none."""
    selector, labels = of.selector, of.template_labels
    keys = {*selector.match_labels, *(each.key for each in selector.match_expressions)}
    keys -= {names.CLUSTER_LABEL, names.CAPI_CLUSTER_LABEL}
    for key in sorted(keys, key=lambda key: (key not in (names.SET_LABEL, names.CAPI_SET_LABEL), key)):
        if not selector.matches({k: v for k, v in labels.items() if k != key}):
            # The Cluster API takes a Machine with its own set label for one that has an owner.
            return {key, names.CAPI_SET_LABEL} & labels.keys()
    return set()


def replacement_labels(of: SetView) -> dict[str, str]:
    withheld = withheld_labels(of)
    return {key: value for key, value in of.template_labels.items() if key not in withheld}


def replacement_annotations(of: SetView) -> dict[str, str]:
    parts = [
        spec_hash(of.aws) if of.aws else "",
        of.access.region,
        of.access.secret,
        *of.rollout.fallback_types,
    ]
    digest = hashlib.sha256("/".join(parts).encode()).hexdigest()[:12]
    return {names.REPLACEMENT_FOR_ANNOTATION: of.name, names.TEMPLATE_HASH_ANNOTATION: digest}


class RolloutMachine:
    """`view` may be fresher than the fleet, which gives its instance and history. So may `node`."""

    def __init__(self, fleet: Fleet, view: MachineView, of: SetView) -> None:
        self.fleet, self.view, self.of = fleet, view, of
        self.name, self.ref = view.name, Ref(view.name, view.uid)
        known = fleet.machines.find(("uid", view.uid))
        self.scope = MachineScope(fleet, known[0]) if known else None
        self.instance = self.scope.instance if self.scope else None
        self.node: NodeView | None = self.scope.node if self.scope else None
        # Only the duty looks at pods, so without it what was seen is out of date.
        self.holding_pods = known[0].holding_pods if known and "rollouts" in fleet.run.duties else ()

    @cached_property
    def outdated_by(self) -> list[Reason]:
        return outdated.reasons(self.fleet, self.view, self.of, self.instance)

    @cached_property
    def due_by(self) -> list[Reason]:
        return outdated.reasons_to_replace(self.outdated_by, self.view, self.of)

    @property
    def is_marked(self) -> bool:
        """By a rollout."""
        return names.REPLACED_BY_ANNOTATION in self.view.annotations

    @property
    def goes_first(self) -> bool:
        """Whether its set would remove it before a Machine that has no mark."""
        view = object_in(self.view, self.of.api) or self.view
        is_marked = any(view.annotations.get(key) for key in names.DELETE_ANNOTATIONS)
        return is_marked or bool(view.error_reason or view.error_message)

    @property
    def has_joined(self) -> bool:
        return names.REPLACES_ANNOTATION in self.view.annotations

    @property
    def has_failed(self) -> bool:
        return self.view.phase == "Failed" or (
            self.scope is not None and self.scope.machine.state == "Failed"
        )

    @property
    def is_ready(self) -> bool:
        node, is_running = self.node, self.instance is None or self.instance.state in ("pending", "running")
        is_up = node is not None and node.is_ready and not node.deleted and not self.has_failed and is_running
        return is_up and node is not None and not any(each.key in NOT_IN_SERVICE for each in node.taints)

    @property
    def can_have_pods(self) -> bool:
        return not self.has_failed and bool(self.view.node or (self.scope and self.scope.has_node))

    @property
    def available_at(self) -> datetime | None:
        """When its Node will have taken workloads for minReadySeconds. None unless it takes them now."""
        node, scope = self.node, self.scope
        if not (self.is_ready and node and scope and self.view.node) or node.cordoned:
            return None
        if scope.machine.state != "Running.Ready":
            return None
        since = max(scope.machine.since, node.condition("Ready").since or node.created)
        return (
            since + timedelta(seconds=self.of.min_ready_seconds)
            if self.of.min_ready_seconds
            else self.fleet.now
        )

    @property
    def is_available(self) -> bool:
        return (time := self.available_at) is not None and time <= self.fleet.now

    @property
    def given_up_at(self) -> datetime:
        return self.view.created + timedelta(seconds=self.fleet.run.settings.join_deadline) + GRACE

    @property
    def has_stalled(self) -> bool:
        """For a replacement."""
        is_late = self.scope is not None and self.scope.machine.state == "Provisioned.Stalled"
        is_late |= self.available_at is None and self.fleet.now >= self.given_up_at
        return is_late or self.has_failed or bool(self.view.flaw) or bool(self.drift)

    @cached_property
    def drift(self) -> list[Difference]:
        return drift(self.view, self.of, self.instance)

    @property
    def is_obsolete(self) -> bool:
        """For a replacement. One that differs from an unchanged template would only come out so again."""
        is_edited = not replacement_annotations(self.of).items() <= self.view.annotations.items()
        return object_in(self.view, self.of.api) is None or (is_edited and self.has_stalled)

    @property
    def hold(self) -> str:
        """Why it may not be replaced, or nothing."""
        annotation = names.DO_NOT_DISRUPT_ANNOTATION
        if self.view.is_control_plane or (self.node and self.node.is_control_plane):
            return "it is part of the control plane"
        if any(asks_not_to_be_disrupted(obj.annotations) for obj in (self.view, self.view.mirror) if obj):
            return f"it has the annotation {annotation}"
        if self.node and asks_not_to_be_disrupted(self.node.annotations):
            return f"its Node has the annotation {annotation}"
        if self.holding_pods:
            return f"pod {self.holding_pods[0]} has the annotation {annotation}"
        if self.node and self.node.set_aside:
            return "its Node cannot be read"
        return "" if may_act_on(self.view) else "it is paused or migrating, or cannot be read"

    @property
    def rank(self) -> tuple[bool, bool, bool, float, datetime, str]:
        """The order of replacement."""
        events = [
            each.time.timestamp() for each in self.outdated_by if each.code == "ScheduledEvent" and each.time
        ]
        soonest = min(events, default=float("inf"))
        return not self.is_marked, not self.goes_first, self.is_ready, soonest, self.view.created, self.name
