"""The `machine` chart. Its top level is the Machine's phase.

Guards read what is observed, whoever caused it. So the same chart serves a Machine that we manage, one that
other controllers drive, and one first seen while Running. Only the state that it settles in asks for
effects, and asks for as long as they are needed.
"""

from datetime import datetime, timedelta

from statecharts import asks
from statecharts.chart import Chart, Edge, State
from statecharts.pairing import NAMING
from statecharts.policies import draining
from statecharts.situation import Situation

MINUTES = 60
UPKEEP = (asks.tag_instance, asks.join_load_balancers, asks.label_node, asks.evacuate)
JOINING = (*UPKEEP, asks.inspect_boot)
INITIALIZING = (*UPKEEP, asks.set_provider_id)


def states() -> list[State[Situation]]:
    return [
        State("Provisioning.Waiting", "a controller to take it up", 5 * MINUTES, (asks.create_infra,)),
        State("Provisioning.Resolving", "its image, subnet and groups", 10 * MINUTES, (asks.resolve,)),
        State("Provisioning.Launching", "EC2 to accept the launch", 10 * MINUTES, (asks.launch,)),
        State("Provisioning.Starting", "the instance to run", 10 * MINUTES),
        State("Provisioned.AwaitingCertificate", "its kubelet to get a certificate", None, JOINING),
        State("Provisioned.AwaitingNode", "its Node to register", None, JOINING),
        State("Provisioned.Stalled", "its Node to register, late", 0, JOINING),
        State("Running.Unseen", "a view of Nodes", None, UPKEEP),
        State("Running.Initializing", "the cloud controller to lift the taint", 5 * MINUTES, INITIALIZING),
        State("Running.Ready", asks=UPKEEP),
        State("Running.NotReady", "its Node to be Ready", 10 * MINUTES, UPKEEP),
        State("Deleting.PreDrainHooks", "preDrain hooks to be removed", 30 * MINUTES),
        State("Deleting.Draining", "pods to leave its Node", 15 * MINUTES, (asks.drain,)),
        State("Deleting.PreTerminateHooks", "preTerminate hooks to be removed", 30 * MINUTES),
        State("Deleting.Terminating", "the instance to end", 15 * MINUTES, (asks.launch, asks.terminate)),
        State("Deleting.RemovingNode", "its Node to go", 5 * MINUTES, (asks.remove_node,)),
        State("Deleting.Releasing", "its finalizers to be removed", 5 * MINUTES, (asks.release,)),
        State("Failed", "someone to delete it", 0),
        State("Deleted"),
    ]


def edges() -> list[Edge[Situation]]:
    return [
        Edge("Provisioning Provisioned Running Failed Deleting", "Deleted", object_is_gone),
        Edge("Provisioning Provisioned Running Failed", "Deleting.PreDrainHooks", deletion_is_asked),
        Edge("Provisioning Provisioned Running", "Failed", has_failed),
        Edge("Deleting", "Deleting.Releasing", finalizer_was_removed),
        Edge("Provisioning.Waiting", "Provisioning.Starting", has_instance),
        Edge("Provisioning.Waiting", "Provisioning.Resolving", is_taken_up),
        Edge("Provisioning.Resolving Provisioning.Launching", "Provisioning.Starting", has_instance),
        Edge("Provisioning.Resolving", "Provisioning.Launching", launch_is_planned),
        Edge("Provisioning.Launching", "Provisioning.Resolving", plan_is_dropped),
        Edge("Provisioning.Starting", "Provisioned.AwaitingCertificate", instance_is_up),
        Edge("Provisioned Running.Unseen", "Running.Initializing", node_is_linked),
        Edge("Provisioned", "Running.Unseen", node_is_only_named),
        Edge("Provisioned.AwaitingCertificate", "Provisioned.AwaitingNode", certificate_is_issued_or_hidden),
        Edge(
            "Provisioned.AwaitingCertificate Provisioned.AwaitingNode", "Provisioned.Stalled", join_is_overdue
        ),
        Edge("Running.Initializing Running.NotReady", "Running.Ready", node_is_ready),
        Edge("Running.Initializing Running.Ready", "Running.NotReady", node_is_not_ready),
        Edge("Running.Ready Running.NotReady", "Running.Initializing", node_is_tainted),
        Edge("Deleting.PreDrainHooks", "Deleting.PreTerminateHooks", drain_is_waived),
        Edge("Deleting.PreDrainHooks", "Deleting.Draining", no_pre_drain_hook_is_left),
        Edge("Deleting.Draining", "Deleting.PreDrainHooks", pre_drain_hook_came_late),
        Edge("Deleting.Draining", "Deleting.PreTerminateHooks", nothing_is_left_to_drain),
        Edge("Deleting.PreTerminateHooks Deleting.Terminating", "Deleting.PreDrainHooks", node_came_late),
        Edge("Deleting.PreTerminateHooks", "Deleting.Terminating", no_pre_terminate_hook_is_left),
        Edge("Deleting.Terminating", "Deleting.PreTerminateHooks", pre_terminate_hook_came_late),
        Edge("Deleting.Terminating", "Deleting.RemovingNode", no_instance_is_left),
        Edge("Deleting.RemovingNode Deleting.Releasing", "Deleting.Terminating", instance_turned_up),
        Edge("Deleting.RemovingNode", "Deleting.Releasing", node_is_gone),
        Edge("Deleting.Releasing", "Deleting.RemovingNode", node_is_there),
        # The cluster outranks the log, as after a restore of etcd.
        Edge("Failed Deleting", "Provisioning.Waiting", cluster_says_otherwise),
        Edge("Deleting", "Failed", is_failed_and_not_deleted),
    ]


def object_is_gone(s: Situation) -> bool:
    return not s.machine.faces


def deletion_is_asked(s: Situation) -> bool:
    return s.view.deleted is not None and not s.is_abandoned


def has_failed(s: Situation) -> bool:
    return s.failure is not None


def cluster_says_otherwise(s: Situation) -> bool:
    return not deletion_is_asked(s) and not has_failed(s) and not s.view.set_aside


def is_failed_and_not_deleted(s: Situation) -> bool:
    return not deletion_is_asked(s) and has_failed(s) and not s.view.set_aside


def finalizer_was_removed(s: Situation) -> bool:
    return s.keeps_instance


def is_taken_up(s: Situation) -> bool:
    return bool(s.view.phase) or (s.is_managed and s.view.aws is not None and not s.view.invalid)


def launch_is_planned(s: Situation) -> bool:
    return s.plan is not None


def plan_is_dropped(s: Situation) -> bool:
    return s.plan is None


def has_instance(s: Situation) -> bool:
    return bool(s.instance_id or s.view.provider_id) or instance_is_up(s)


def instance_is_up(s: Situation) -> bool:
    if s.view.phase in ("Provisioned", "Running") or s.view.node:
        return True
    if s.instance:
        return s.instance.state != "pending"
    return bool(s.view.addresses) and s.view.instance_state != "pending"


def certificate_is_issued_or_hidden(s: Situation) -> bool:
    csrs = s.fleet.sources.get("CertificateSigningRequest", {}).get("")
    return s.machine.certified or (csrs is not None and csrs.state == "unavailable")


def join_is_overdue(s: Situation) -> bool:
    """In a dump without Nodes, the Machine's own status is evidence enough."""
    is_dumped = s.fleet.is_dump and not s.fleet.is_inferring
    return (s.fleet.knows("Node") or is_dumped) and s.fleet.now >= s.join_due


def node_is_linked(s: Situation) -> bool:
    return s.machine.node is not None and (s.node is not None or s.fleet.knows("Node"))


def node_is_only_named(s: Situation) -> bool:
    return s.machine.node is not None


def node_is_tainted(s: Situation) -> bool:
    return s.node is not None and s.node.is_uninitialized


def node_is_ready(s: Situation) -> bool:
    return s.node is not None and s.node.is_ready and not s.node.is_uninitialized


def node_is_not_ready(s: Situation) -> bool:
    if s.node is None:
        return s.fleet.knows("Node")
    return not s.node.is_ready and not s.node.is_uninitialized and not s.node.set_aside


def node_is_there(s: Situation) -> bool:
    return bool(s.nodes_to_remove) and not s.keeps_instance


def node_is_gone(s: Situation) -> bool:
    """Without a view of Nodes, an instance may have left one that was never linked, and is ours to remove."""
    may_have_one = s.machine.node is not None or (s.instance_id and "machines" in s.fleet.run.duties)
    return not s.nodes_to_remove and (s.fleet.knows("Node") or not may_have_one)


def drain_is_waived(s: Situation) -> bool:
    is_held = s.view.pre_drain and not draining.skips_pre_drain_hooks(s.view)
    return not s.has_node or (draining.skips_drain(s.view) and not is_held)


def no_pre_drain_hook_is_left(s: Situation) -> bool:
    return not s.view.pre_drain


def nothing_is_left_to_drain(s: Situation) -> bool:
    if s.undrained_nodes:
        return False
    is_known = s.node is not None or s.fleet.knows("Node") or not s.has_node
    return is_known or s.is_drained or s.instance_is_gone or draining.skips_drain(s.view)


def node_came_late(s: Situation) -> bool:
    is_held = draining.skips_drain(s.view) and not drain_is_waived(s)
    is_owed = is_held or not nothing_is_left_to_drain(s)
    return is_owed and any(not each.is_ending for each in s.living_instances)


def no_pre_terminate_hook_is_left(s: Situation) -> bool:
    return not s.view.pre_terminate


def pre_drain_hook_came_late(s: Situation) -> bool:
    return bool(s.view.pre_drain)


def pre_terminate_hook_came_late(s: Situation) -> bool:
    return bool(s.view.pre_terminate) and any(not each.is_ending for each in s.living_instances)


def no_instance_is_left(s: Situation) -> bool:
    if s.living_instances or s.launch_is_unresolved:
        return False
    if s.instance_id:
        return s.instance_is_gone or s.names_a_foreign_instance
    return not (s.view.provider_id and s.view.other_cloud)  # of which we know nothing


def instance_turned_up(s: Situation) -> bool:
    return not no_instance_is_left(s) and not s.keeps_instance


MACHINE: Chart[Situation] = Chart("machine", states(), edges())


def waits_for(s: Situation) -> str:
    """What its state waits for, unless something comes before that. Nothing if it rests."""
    state = MACHINE.states[s.machine.state]
    is_held = state.path == "Provisioning.Launching" and s.launch_awaits_authority
    return NAMING if is_held else state.waits_for


def due_at(s: Situation) -> datetime | None:
    """When waiting in its present state becomes a finding."""
    deadline = MACHINE.states[s.machine.state].deadline
    return None if deadline is None else s.since + timedelta(seconds=deadline)


def is_overdue(s: Situation) -> bool:
    return (due := due_at(s)) is not None and s.fleet.now >= due
