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
    own = [each for each in machines if each.owner and is_member(each, view)]
    if not former or view.aws is None or view.aws.image.id == former:
        return [], 0
    old = [m for m in own if m.aws and m.aws.image.id == former and not m.node and not m.is_control_plane]
    old = [each for each in old if not health.skips_remediation(each)]
    new = [m for m in own if m.aws and m.aws.image == view.aws.image]
    if any(each.node for each in new):
        return old, len(old)
    return old, 0 if new or len(own) < view.replicas else 1


def wanted_effects(fleet: Fleet, machine_set: MachineSet) -> list[Effect]:
    view = machine_set.view
    if (
        not has_opted_in(view)
        or view.deleted
        or not may_act_on(view)
        or not fleet.sources.can_trust_absence("Machine")
    ):
        return []
    if view.aws is None or objection(fleet, view, fleet.configs.one(MachineConfigurationView)):
        return []
    found, access = members(fleet, machine_set), fleet.access(view)
    stalled = [m for m in found if m.state == "Provisioned.Stalled" and not MachineScope(fleet, m).nodes]
    old, most = to_replace(view, (each.view for each in found))
    if (request := machine_set.request_for(ReplaceMachines)) and not request.withheld:
        return [request.effect]  # under way; its handler checks every Machine again
    if victims := [each.ref for each in stalled if each.view in old][:most]:
        return [ReplaceMachines(machine_set.ref, tuple(victims))]
    peers = join_failures.Peers(fleet) if stalled else None
    failures = [join_failures.evidence(MachineScope(fleet, each), peers) for each in stalled if peers]
    for failure in filter(None, [*failures, machine_set.join_failure]):
        target = join_failures.current_image(
            fleet, failure.boot, instance_type(fleet, view.aws), access.region
        )
        if (
            failure.image == view.aws.image.id
            and target not in ("", failure.image)
            and may_be_the_image(failure)
        ):
            return [RepairBootImage(machine_set.ref, access, failure.image)]
    return []
