"""Why a Provisioned Machine has no Node: first what is certain, then what is likely."""

from datetime import datetime, timedelta

from statecharts.model.aws import AwsSpec
from statecharts.model.configs import BootImagesView, ClusterVersionView
from statecharts.model.evidence import BootView, Cause, Difference, JoinEvidence
from statecharts.model.views import CsrView
from statecharts.policies import csr_approval, images
from statecharts.policies.defaults import instance_type
from statecharts.policies.drift import in_words
from statecharts.policies.health import is_target
from statecharts.policies.machine_scope import MachineScope
from statecharts.state.fleet import Fleet

INSPECTION_LEAD = timedelta(minutes=2)  # for gathering evidence, before a health check can remove the host
# The fields of a providerSpec that can keep a host from joining, and their names in an AwsSpec.
COMPARED = {
    "ami": "image",
    "instanceType": "instance_type",
    "subnet": "subnet",
    "securityGroups": "security_groups",
    "iamInstanceProfile": "profile",
    "userDataSecret": "user_data_secret",
    "metadataServiceOptions": "http_tokens",
}


class Peers:
    """What the workers that joined since the last upgrade were launched with."""

    def __init__(self, fleet: Fleet) -> None:
        version = fleet.configs.one(ClusterVersionView)
        since = version.upgraded if version else None
        joined = [machine.view for machine in fleet.machines.values() if machine.node]
        recent = [view for view in joined if since is None or view.created >= since]
        specs = [view.aws for view in recent if view.aws and not view.is_control_plane]
        self.count = len(specs)
        self.values = {name: {in_words(spec, field) for spec in specs} for name, field in COMPARED.items()}

    def differences(self, spec: AwsSpec | None) -> tuple[Difference, ...]:
        if spec is None or not self.count:
            return ()
        return tuple(
            Difference(name, in_words(spec, field), tuple(sorted(self.values[name]))[:3])
            for name, field in COMPARED.items()
            if in_words(spec, field) not in self.values[name]
        )


def given_up_at(s: MachineScope) -> datetime:
    """The join deadline, or sooner if a health check would remove it sooner."""
    end = s.join_due
    for check in s.fleet.checks.values():
        if check.view.startup_timeout and is_target(check.view, s.view):
            end = min(end, s.launched + timedelta(seconds=check.view.startup_timeout))
    return end


def inspected_at(s: MachineScope) -> datetime:
    end = given_up_at(s)
    return end - min(INSPECTION_LEAD, (end - s.launched) / 2)


def evidence(s: MachineScope, peers: Peers) -> JoinEvidence:
    spec = s.view.aws or AwsSpec()
    pending = [csr for csr in csr_approval.csrs_of(s.fleet, s.machine, "client") if not csr.issued]
    refusal = _why_not_issued(s.fleet, pending[0]) if pending else ""
    differences = peers.differences(s.view.aws)
    cause = _certain_cause(s, bool(pending), refusal) or _likely_cause(s, spec, peers.count, differences)
    return JoinEvidence(
        machine=s.machine.name,
        launched=s.launched,
        step="CertificateIssued" if s.machine.certified else "CertificateAsked" if pending else "Launched",
        cause=cause,
        instance=s.instance_id,
        region=s.access.region,
        image=s.image,
        instance_type=instance_type(s.fleet, spec),
        user_data_secret=spec.user_data_secret,
        boot=s.machine.boot,
        csrs=tuple(csr.name for csr in pending[:5]),
        sees_csrs=s.fleet.sources.can_trust_absence("CertificateSigningRequest"),
        asked_name=pending[0].node if pending else "",
        own_names=tuple(s.view.addresses_of("InternalDNS")),
        refusal=refusal,
        peers=peers.count,
        differences=differences,
    )


def current_image(fleet: Fleet, boot: BootView | None, instance_type: str, region: str) -> str:
    stream = fleet.configs.one(BootImagesView)
    known = boot.image.architecture if boot and boot.image else ""
    return stream.image(known or images.architecture_of(instance_type), region) if stream else ""


def _why_not_issued(fleet: Fleet, csr: CsrView) -> str:
    if csr.verdict == "Approved":
        return "it is approved, but nothing signs it"
    return "it was denied" if csr.verdict else csr_approval.verdict_in(fleet, csr).reason


def _certain_cause(s: MachineScope, has_asked: bool, refusal: str) -> Cause | None:
    if (s.instance.state if s.instance else s.view.instance_state) in ("stopping", "stopped"):
        return "InstanceStopped"
    if s.machine.certified:
        return "NoRegistration"
    if not s.view.addresses:
        return "NoAddresses"
    return ("CsrRefused" if refusal else "CsrUnapproved") if has_asked else None


def _likely_cause(s: MachineScope, spec: AwsSpec, peers: int, differences: tuple[Difference, ...]) -> Cause:
    boot = s.machine.boot or BootView()
    release = images.release_of(boot.image)
    if boot.signs:
        return boot.signs[0]
    if release and boot.ignition and boot.ignition.startswith("2.") != (release < images.FIRST_WITH_SPEC_3):
        return "IgnitionMismatch"
    if release and release < images.FIRST_WITH_IMDS_V2 and spec.http_tokens == "required":
        return "NoImdsV2"
    # Age alone proves nothing: a host that joined from the same image clears it.
    is_cleared = peers and "ami" not in (difference.field for difference in differences)
    if is_cleared or s.image == current_image(s.fleet, boot, instance_type(s.fleet, spec), s.access.region):
        return "Unknown"
    version = s.fleet.configs.one(ClusterVersionView)
    born, now = (images.minor(version.born), images.minor(version.current)) if version else (None, None)
    release = release or born  # a set keeps the image that the cluster was installed with
    is_old = release is not None and release < min(images.OLDEST_SUPPORTED, now or images.OLDEST_SUPPORTED)
    return "OldImage" if is_old or (peers and len(differences) == 1) else "Unknown"
