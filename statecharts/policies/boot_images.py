"""Moves a set that opted in, and whose hosts do not join, to the cluster's current boot image.

Then one Machine that never joined is replaced, and the others only once a host has joined from the new image.
"""

from collections.abc import Iterable

from statecharts.model import names
from statecharts.model.configs import BootImagesView, ClusterVersionView, MachineConfigurationView
from statecharts.model.effects import Effect, RepairBootImage, ReplaceMachines
from statecharts.model.evidence import JoinEvidence
from statecharts.model.pairing import may_act_on
from statecharts.model.views import MachineView, SetView
from statecharts.policies import health, images, join_failures
from statecharts.policies.defaults import instance_type
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.membership import is_member, members
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet

DEFAULT_STREAM = "rhel-9"  # the one whose images the ConfigMap coreos-bootimages lists
IMAGE_CAUSES = (
    "UnsupportedConfig",
    "NoAfterburn",
    "FirstbootFailed",
    "IgnitionMismatch",
    "NoImdsV2",
    "OldImage",
)


def has_opted_in(view: SetView) -> bool:
    return view.annotations.get(names.REPAIR_IMAGE_ANNOTATION) == "true"


def operator_manages_image(view: SetView, operator: MachineConfigurationView | None) -> bool:
    """Whether the machine config operator moves this set to each release's boot image.

    It also skips an AMI that is not on a list built into it, which no object shows.
    """
    has_an_id = view.aws is not None and bool(view.aws.image.id)
    is_eligible = view.api == "MachineAPI" and has_an_id and not view.has_owners and not _has_another_os(view)
    return is_eligible and operator is not None and operator.manages(view.labels)


def _has_another_os(view: SetView) -> bool:
    is_windows = view.template_labels.get(names.MACHINE_OS_LABEL) == "Windows"
    return is_windows or view.labels.get(names.OS_STREAM_LABEL, DEFAULT_STREAM) != DEFAULT_STREAM


def _operator_has_skipped(fleet: Fleet, view: SetView) -> bool:
    """Outside an upgrade it moves a set at once. So if the image is not current, it never will."""
    if names.FORMER_IMAGE_ANNOTATION in view.annotations:  # it was we who made it current
        return True
    version, stream = fleet.configs.one(ClusterVersionView), fleet.configs.one(BootImagesView)
    if version is None or version.is_updating or version.set_aside or stream is None or view.aws is None:
        return False
    current = {image for by_region in stream.images.values() for image in by_region.values()}
    return bool(current) and view.aws.image.id not in current


def objection(fleet: Fleet, view: SetView, operator: MachineConfigurationView | None) -> str:
    """Why a set's image is not ours to change, even if it opts in."""
    if view.is_control_plane:
        return "it is part of the control plane"
    if view.api == "ClusterAPI":
        return "it is under the Cluster API"
    if _has_another_os(view):
        return "its labels ask for another operating system than the cluster's boot image has"
    if operator_manages_image(view, operator) and not _operator_has_skipped(fleet, view):
        return "the machine config operator manages its boot image"
    if view.aws is None or not view.aws.image.id or not view.aws.user_data_secret:
        return "it does not name both an AMI by id and a user data Secret"
    return ""


def may_be_the_image(evidence: JoinEvidence) -> bool:
    """A 4.1 host may also get as far as asking for a certificate, under a wrong name."""
    is_oldest = evidence.boot is not None and images.release_of(evidence.boot.image) == 1
    return evidence.cause in (*IMAGE_CAUSES, "Unknown") or (evidence.cause == "CsrRefused" and is_oldest)


def to_replace(view: SetView, machines: Iterable[MachineView]) -> tuple[list[MachineView], int]:
    """The members that never joined from the former image, and how many of them may go now."""
    former = view.annotations.get(names.FORMER_IMAGE_ANNOTATION)
    if not former or view.aws is None or view.aws.image.id == former:
        return [], 0
    own = [machine for machine in machines if machine.owner and is_member(machine, view)]
    old = [machine for machine in own if _never_joined_from(former, machine)]
    new = [machine for machine in own if machine.aws and machine.aws.image == view.aws.image]
    if any(machine.node for machine in new):
        return old, len(old)
    is_trial_under_way = new or len(own) < view.replicas
    return old, 0 if is_trial_under_way else 1


def _never_joined_from(image: str, machine: MachineView) -> bool:
    is_exempt = machine.is_control_plane or health.skips_remediation(machine)
    return machine.aws is not None and machine.aws.image.id == image and not machine.node and not is_exempt


def wanted_effects(fleet: Fleet, machine_set: MachineSet) -> list[Effect]:
    view = machine_set.view
    if not has_opted_in(view) or view.deleted or not may_act_on(view) or view.aws is None:
        return []
    operator = fleet.configs.one(MachineConfigurationView)
    if not fleet.sources.can_trust_absence("Machine") or objection(fleet, view, operator):
        return []
    if request := machine_set.request_under_way(ReplaceMachines):
        return [request.effect]  # its handler checks every Machine again
    machines = members(fleet, machine_set)
    scopes = [MachineScope(fleet, machine) for machine in machines if machine.state == "Provisioned.Stalled"]
    stalled = [scope for scope in scopes if not scope.nodes]
    old, most = to_replace(view, (machine.view for machine in machines))
    if victims := [scope.machine.ref for scope in stalled if scope.view in old][:most]:
        return [ReplaceMachines(machine_set.ref, tuple(victims))]
    peers = join_failures.Peers(fleet) if stalled else None  # which reads every Machine
    failures = [join_failures.evidence(scope, peers) for scope in stalled] if peers else []
    access, image = fleet.access(view), view.aws.image.id
    machine_type = instance_type(fleet, view.aws)
    for failure in filter(None, [*failures, machine_set.join_failure]):
        current = join_failures.current_image(fleet, failure.boot, machine_type, access.region)
        if failure.image == image and current not in ("", image) and may_be_the_image(failure):
            return [RepairBootImage(machine_set.ref, access, image)]
    return []
