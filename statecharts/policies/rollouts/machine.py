"""One Machine as a rollout sees it."""

from datetime import datetime, timedelta

from statecharts.model import names
from statecharts.model.pairing import may_act_on, object_in
from statecharts.model.rollouts import PodSummary
from statecharts.model.views import MachineView, NodeView, Ref, SetView
from statecharts.policies.cached import cached_property
from statecharts.policies.deletion_order import may_go_before_annotated
from statecharts.policies.drift import Difference
from statecharts.policies.kept_volumes import volumes_at_risk
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.node_drain import skips_drain
from statecharts.policies.rollouts import holds, outdated, usable_nodes
from statecharts.policies.rollouts.outdated import Reason
from statecharts.policies.rollouts.replacements import template_hash
from statecharts.state.fleet import Fleet

READY_GRACE = timedelta(minutes=5)  # for a replacement's Node to serve, beyond the time to join
DUE_AGAIN_WITHIN = timedelta(minutes=30)  # of its creation; less than the shortest max-age
RECENT = timedelta(days=1)  # for so long, what goes wrong on a new Machine is put down to its template
NOT_IN_SERVICE = (names.UNINITIALIZED_TAINT, names.CAPI_UNINITIALIZED_TAINT)
PAST_DRAINING = (
    "Deleting.PreTerminateHooks",
    "Deleting.Terminating",
    "Deleting.RemovingNode",
    "Deleting.Releasing",
)


class Removable:
    """What holds a Machine. `view` may be fresher than the fleet, which gives its instance and history.

    So may `node` and the two attributes about pods, if they are set before anything is asked.
    """

    def __init__(self, fleet: Fleet, view: MachineView) -> None:
        self.fleet, self.view = fleet, view
        self.name, self.ref = view.name, Ref(view.name, view.uid)
        known = fleet.machines.find(("uid", view.uid))
        self.scope = MachineScope(fleet, known[0]) if known else None
        self.state = known[0].state if known else ""
        self.instance = self.scope.instance if self.scope else None
        self.node: NodeView | None = self.scope.node if self.scope else None
        self.holding_pods: tuple[str, ...] = ()
        self.pods = PodSummary()
        # Only the duty looks at pods, so without it what was seen is out of date.
        if known and "rollouts" in fleet.run.duties:
            self.holding_pods, self.pods = known[0].holding_pods, known[0].pod_summary

    @property
    def has_had_a_node(self) -> bool:
        return bool(self.node or self.view.node or (self.scope and self.scope.has_node))

    @cached_property
    def hold(self) -> str:
        """Why a rollout may not remove it, or nothing."""
        if self.view.is_control_plane or (self.node and self.node.is_control_plane):
            return "it is part of the control plane"
        if why := holds.hold_on(self.view, self.node):
            return why
        if self.holding_pods:
            return f"pod {self.holding_pods[0]} has {next(iter(self.pods.holds), holds.DO_NOT_DISRUPT)}"
        if self.node and self.node.set_aside:
            return "its Node cannot be read"
        if devices := self.volumes_at_risk:
            lost = f"its instance would take the volume {devices[0]} with it"
            return f"{lost}, though its spec has deleteOnTermination: false"
        return "" if may_act_on(self.view) else "it is paused or migrating, or cannot be read"

    @property
    def volumes_at_risk(self) -> list[str]:
        """No pod has written to the volumes of a replacement that never joined."""
        is_unused = self.view.replacement_for and not self.has_had_a_node
        return [] if is_unused else volumes_at_risk(self.view, self.instance)


class RolloutMachine(Removable):
    """A Machine of the set `of`, or a replacement for one."""

    def __init__(self, fleet: Fleet, view: MachineView, of: SetView) -> None:
        super().__init__(fleet, view)
        self.of = of

    @cached_property
    def outdated_by(self) -> list[Reason]:
        return outdated.reasons(self.fleet, self.view, self.of, self.instance)

    @cached_property
    def due_by(self) -> list[Reason]:
        return outdated.reasons_to_replace(self.outdated_by, self.view, self.of)

    @property
    def drift(self) -> list[Difference]:
        drifted = (reason for reason in self.outdated_by if reason.code == "Drifted")
        return [Difference(reason.field, reason.old, reason.new) for reason in drifted]

    @property
    def is_marked(self) -> bool:
        """By a rollout."""
        return names.REPLACED_BY_ANNOTATION in self.view.annotations

    @property
    def goes_first(self) -> bool:
        return may_go_before_annotated(self.view, self.of)

    @property
    def has_joined(self) -> bool:
        return names.REPLACES_ANNOTATION in self.view.annotations

    @property
    def has_failed(self) -> bool:
        return self.view.phase == "Failed" or self.state == "Failed"

    @cached_property
    def is_ready(self) -> bool:
        node = self.node
        if node is None or not node.is_ready or node.deleted or self.has_failed:
            return False
        if self.instance and self.instance.state not in ("pending", "running"):
            return False
        return not any(taint.key in NOT_IN_SERVICE for taint in node.taints)

    @property
    def can_have_pods(self) -> bool:
        return not self.has_failed and self.has_had_a_node

    @property
    def is_drained(self) -> bool:
        """Where the drain is skipped, the pods stay until the instance ends."""
        keeps_pods = self.state == "Deleting.PreTerminateHooks" and skips_drain(self.view)
        return self.view.deleted is not None and self.state in PAST_DRAINING and not keeps_pods

    @property
    def drains_alone(self) -> bool:
        """While it waits at a hook, pods may land on a Node that has none now."""
        return self.pods.has_workloads or bool(self.view.pre_drain and self.node)

    @cached_property
    def rank(self) -> tuple[bool, bool, bool, float, datetime, str, str]:
        """The order of replacement."""
        events = (reason for reason in self.outdated_by if reason.code == "ScheduledEvent")
        first_event = min((event.time.timestamp() for event in events if event.time), default=float("inf"))
        urgency = not self.is_marked, not self.goes_first, self.is_ready, first_event
        return *urgency, self.view.created, self.name, self.view.uid

    # The rest is about a Machine that a rollout has created.

    @cached_property
    def fault(self) -> str:
        """Why a Machine whose Node is Ready takes no pods, or nothing."""
        if (node := self.node) is None or not self.is_ready:
            return ""
        if why := usable_nodes.fault_of(node):
            return f"its Node {node.name} {why}"
        if gate := self.view.unmet_gate:
            return f"its condition {gate.type} keeps it from being Ready ({gate.message or gate.reason})"
        return ""

    def why_not_for(self, old: "RolloutMachine | None") -> str:
        """Why it cannot take that Machine's pods though its Node is Ready, or nothing."""
        if (node := self.node) is None or not self.is_ready or self.fault:
            return self.fault
        if node.cordoned:
            return f"its Node {node.name} is cordoned"
        for key, value in self.view.node_labels.items():
            if node.labels.get(key) != value:
                return f"its Node {node.name} lacks the template's label {key}={value}"
        if old and old.node:
            taints = self.view.node_taints
            why = usable_nodes.shortfall(self.fleet, node, old.node, taints, old.pods.resources)
            return why and f"its Node {node.name} {why}"
        return ""

    @cached_property
    def available_at(self) -> datetime | None:
        """When its Node will have taken workloads for minReadySeconds. None unless it takes them now."""
        node, scope = self.node, self.scope
        if not (self.is_ready and node and scope and self.view.node) or self.state != "Running.Ready":
            return None
        if self.why_not_for(None):
            return None
        if not self.of.min_ready_seconds:
            return self.fleet.now
        changes = [node.condition(type).since for type in ("Ready", *usable_nodes.BAD_CONDITIONS)]
        since = max(filter(None, [scope.machine.since, scope.machine.untainted, *changes]))
        return since + timedelta(seconds=self.of.min_ready_seconds)

    @property
    def is_available(self) -> bool:
        return self.available_at is not None and self.available_at <= self.fleet.now

    @property
    def given_up_at(self) -> datetime:
        return self.view.created + timedelta(seconds=self.fleet.run.settings.join_deadline) + READY_GRACE

    @property
    def late_from(self) -> datetime:
        """From then on, it is swapped in only while the set's window is open."""
        return self.given_up_at + timedelta(seconds=self.of.min_ready_seconds)

    @property
    def is_of_this_template(self) -> bool:
        own = self.view.annotations.get(names.TEMPLATE_HASH_ANNOTATION)
        return own is not None and own == template_hash(self.of)

    @cached_property
    def due_again_by(self) -> list[Reason]:
        """What would make the very rollout that created it replace it, and so on without end."""
        request = self.view.annotations.get(names.REQUEST_ANNOTATION)
        return self.outdated_by or (self.due_by if request == self.of.rollout.request else [])

    @property
    def is_new_until(self) -> datetime:
        """Until then, that it is due again would be no mere chance."""
        return self.view.created + (RECENT if self.drift else DUE_AGAIN_WITHIN)

    @property
    def has_stalled(self) -> bool:
        if self.has_failed or self.view.flaw or self.due_again_by or self.state == "Provisioned.Stalled":
            return True
        return self.available_at is None and self.fleet.now >= self.given_up_at

    @property
    def is_obsolete(self) -> bool:
        """One that differs from an unchanged template would only come out so again."""
        return object_in(self.view, self.of.api) is None or not self.is_of_this_template

    @property
    def is_dead(self) -> bool:
        return self.has_stalled and (time := self.dead_from) is not None and time <= self.fleet.now

    @property
    def dead_from(self) -> datetime | None:
        """When a health check is to stop counting it against maxUnhealthy. None if it is not counted."""
        if self.has_failed:
            return self.fleet.now
        id = self.scope.machine.id if self.scope else ""
        verdicts = {check.targets.get(id) for check in self.fleet.checks.values()}
        sources, kind = self.fleet.sources, "MachineHealthCheck"
        # The Cluster API's own health checks are not watched.
        are_seen = sources.is_synced(kind) or sources.api_is_missing(kind)
        are_known = self.view.api == "MachineAPI" and are_seen
        if "Unhealthy" in verdicts:
            return self.given_up_at
        if self.is_ready or (are_known and "Suspect" not in verdicts):
            return None
        unready_since = self.node.condition("Ready").since if self.node else None
        return max(self.given_up_at, unready_since + READY_GRACE) if unready_since else self.given_up_at
