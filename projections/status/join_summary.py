"""Why a host did not join, in a sentence or two."""

from statecharts.model.evidence import Cause, JoinEvidence, Step
from statecharts.policies import join_failures
from statecharts.policies.machine_scope import MachineScope

STEPS: dict[Step, str] = {
    "Launched": "the instance was launched; its kubelet has not asked for a certificate",
    "CertificateAsked": "its kubelet asked for a client certificate, and did not get it",
    "CertificateIssued": "its kubelet got a client certificate, and no Node followed",
}
CAUSES: dict[Cause, str] = {
    "InstanceStopped": "Its instance is stopped.",
    "NoAddresses": (
        "The Machine lists no addresses, so no CSR can be approved. Likely a VPC or DHCP lookup fails."
    ),
    "CsrRefused": "Its client CSR cannot be approved: {refusal}.",
    "CsrUnapproved": "Its client CSR passes every check, and nothing approves it.",
    "NoRegistration": "Likely the kubelet cannot register, or the cloud controller deletes its Node.",
    "UnsupportedConfig": "The image's Ignition cannot read the user data: their spec versions differ.",
    "IgnitionMismatch": "Likely the image's Ignition cannot read the user data: their spec versions differ.",
    "UntrustedConfigServer": (
        "The host does not trust the config server. Likely the user data has a stale CA."
    ),
    "ConfigServerError": "The config server answers with an error. Likely its pool is degraded.",
    "ConfigServerUnreachable": (
        "The host cannot reach the config server on port 22623. Likely network or DNS."
    ),
    "ConfigFetchRepeats": "The host keeps asking for its config on port 22623. Likely network or DNS.",
    "NoImdsV2": "Likely the image is too old for IMDSv2, which the spec requires.",
    "NoAfterburn": "Likely the boot image is too old: it lacks Afterburn, which today's units need.",
    "FirstbootFailed": "The first-boot OS update failed. Likely the boot image is too old for this release.",
    "PullUnfinished": "The first image pull never ends. Likely the registry, a proxy or the pull secret.",
    "OldImage": "Likely the boot image is too old to run this release's configuration.",
    "Unknown": "The host stops before its kubelet starts, and nothing seen says why.",
}


def in_short(evidence: JoinEvidence) -> str:
    return f"No Node came for {evidence.machine}. {cause_of(evidence)} Last step: {last_step(evidence)}."


def stall_in_short(scope: MachineScope) -> str:
    return in_short(join_failures.evidence(scope, join_failures.Peers(scope.fleet)))


def cause_of(evidence: JoinEvidence) -> str:
    cause = CAUSES[evidence.cause].format(refusal=evidence.refusal)
    if evidence.cause == "CsrRefused" and "InternalDNS" in evidence.refusal:
        cause += " Likely a DHCP domain is missing from its addresses, or the host fell back to a short name."
    return cause


def last_step(evidence: JoinEvidence) -> str:
    if evidence.step == "Launched" and not evidence.sees_csrs:
        return "the instance was launched; CSRs were not seen"
    return STEPS[evidence.step]
