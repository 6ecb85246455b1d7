"""One problem, written for someone who was paged at night."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Code = Literal[
    "APIUnavailable",
    "CredentialsRefused",
    "WriteRefused",
    "InvalidSpec",
    "SetAside",
    "InstanceNotListed",
    "MachineFailed",
    "ProvisioningStalled",
    "JoinStalled",
    "CSRPending",
    "NodeConflict",
    "NodeUninitialized",
    "NodeNotReady",
    "RemediationRestricted",
    "DeletionStuck",
    "RolloutStalled",
    "ControlPlaneStalled",
    "AutoscalerTargetMissing",
    "RequestBlocked",
    "OrphanInstance",
    "SyncFailed",
    "StrayMirror",
    "PoolDegraded",
    "PoolStalled",
    "PoolUnavailable",
    "NodeInSeveralPools",
    "PoolCountStale",
]
PreflightCode = Literal[
    "PermissionMissing",
    "CredentialsTooBroad",
    "ProxyMisconfigured",
    "WebhookWouldStop",
    "StockControllerRunning",
    "TemplateReliesOnDefaults",
]


class Finding(Struct, kw_only=True, rename="camel"):
    """A line of `confirm` or `fix` is prose, or a whole command that starts with oc, aws or machinelog."""

    code: Code | PreflightCode
    severity: Literal["error", "warning"] = "error"
    kind: str
    name: str
    headline: str
    cause: str
    since: datetime | None = None
    evidence: list[str] = []
    confirm: list[str] = []
    fix: list[str] = []
    prevent: str = ""
    others: list[str] = []  # the objects of the same kind that the same cause affects
    related: list[str] = []  # the names by which `diagnose NAME` finds it too
    message: str = ""  # headline and cause, filled in last
    advice: str = ""  # confirm, fix and prevent, likewise


class Waiting(Struct, kw_only=True, rename="camel"):
    """Something that is held up, and is no problem yet or was asked for."""

    kind: str
    name: str
    message: str
    since: datetime | None = None
    until: datetime | None = None  # when the wait ends by itself
    evidence: list[str] = []
    related: list[str] = []


def completed(finding: Finding) -> Finding:
    finding.related = sorted(set(finding.related) - {""})
    finding.message = f"{finding.headline}. {finding.cause}"
    finding.advice = "\n".join(filter(None, [*finding.confirm, *finding.fix, finding.prevent]))
    return finding


# A finding, with what it shares with others of the same cause; None if it stands alone.
Keyed = tuple[object, Finding]
