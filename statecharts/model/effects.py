"""What the core may ask the outside world to do. The handlers are in `engine/effects`."""

from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import field

from statecharts.model.aws import Access, AwsSpec, HostAllocation, LaunchPlan, LoadBalancer
from statecharts.model.value import Value
from statecharts.model.views import Api, Ref, Taint

Duty = Literal["", "machines", "sync", "health", "csrs", "repairs", "pools", "rollouts"]  # reading needs none
DUTIES: tuple[Duty, ...] = ("machines", "sync", "health", "csrs", "repairs", "pools", "rollouts")


class BaseEffect(Value, frozen=True, tag=True):
    duty: ClassVar[Duty] = "machines"
    repeats_after: ClassVar[float] = 0  # seconds, for an effect whose result no source observes

    @classmethod
    @cache
    def stored_name(cls) -> str:
        """In the log, in JSON and in metrics. It stays as it is when the class is renamed."""
        return str(cls.__struct_config__.tag)

    @property
    def key(self) -> str:
        """An entity has at most one open request per key."""
        return self.stored_name()


class SetClusterLabel(BaseEffect, frozen=True):
    machine: Ref


class Resolve(BaseEffect, frozen=True):
    """Look for an instance that exists already; else turn the spec's references into a plan."""

    machine: Ref
    cluster: str
    access: Access
    spec: AwsSpec
    dropped_plans: int = 0
    fallback_type: str = ""  # in place of the spec's instance type


class Launch(BaseEffect, frozen=True):
    """It has no handler: while it is open, the `launch` chart requests its steps."""

    machine: Ref
    access: Access
    plan: LaunchPlan


class LaunchStep(Launch, frozen=True):
    """One is open at a time. Its errors are logged as those of the `Launch` request."""

    attempt: int = 1
    host: HostAllocation | None = None  # as an earlier step wrote it, or found it in EC2

    @property
    def key(self) -> str:
        return LaunchStep.stored_name()


class RecordPlan(LaunchStep, frozen=True):
    """Write the plan and our finalizer on the Machine."""


class SendLaunch(LaunchStep, frozen=True):
    is_repeat: bool = False  # of a request that may have launched an instance
    is_last: bool = False  # since the Machine no longer wants this launch


class SearchInstance(LaunchStep, frozen=True):
    """Look for an instance with the plan's token."""

    only_searches: bool = False  # no repeat of the request follows, so the Machine says what it waits for
    last_error: str = ""


class WithdrawPlan(LaunchStep, frozen=True):
    """Take the plan off the Machine, since EC2 has certainly launched nothing."""

    then: Literal["Retry", "Decline", "Fail"] = "Retry"
    code: str = ""
    message: str = ""
    refused_type: str = ""  # which the Machine's set is to pass over


class TagInstance(BaseEffect, frozen=True):
    instance: str
    access: Access
    tags: dict[str, str]


class JoinLoadBalancers(BaseEffect, frozen=True):
    repeats_after: ClassVar[float] = 600

    instance: str
    ip: str
    access: Access
    load_balancers: tuple[LoadBalancer, ...]


class AssociateAddress(BaseEffect, frozen=True):
    """Give the instance the Elastic IP address that its Machine's spec asks for."""

    repeats_after: ClassVar[float] = 600

    machine: Ref
    access: Access
    instance: str


class LabelNode(BaseEffect, frozen=True):
    node: Ref
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    removed_labels: tuple[str, ...] = ()
    removed_annotations: tuple[str, ...] = ()
    removed_taints: tuple[Taint, ...] = ()


class PropagateTemplate(BaseEffect, frozen=True):
    """Give a Cluster API Machine the labels, annotations, timeouts and taints of its set's template."""

    machine: Ref
    template_hash: str


class Drain(BaseEffect, frozen=True):
    machine: Ref
    node: Ref


class Terminate(BaseEffect, frozen=True):
    machine: Ref
    access: Access
    instances: tuple[str, ...]
    node: Ref | None = None


class RemoveNode(BaseEffect, frozen=True):
    machine: Ref
    access: Access
    node: Ref


class Release(BaseEffect, frozen=True):
    """Remove our finalizer."""

    machine: Ref
    access: Access
    instance: str = ""


class ReleaseHost(BaseEffect, frozen=True):
    """Release the dedicated host that was allocated under this client token, if any was."""

    machine: Ref
    access: Access
    token: str
    instance: str = ""


class CreateMachine(BaseEffect, frozen=True):
    machine_set: Ref
    name: str
    replicas: int  # the set's, when this was decided

    @property
    def key(self) -> str:
        return f"CreateMachine {self.name}"


class AdoptMachine(BaseEffect, frozen=True):
    machine_set: Ref
    machine: Ref

    @property
    def key(self) -> str:
        return f"AdoptMachine {self.machine.name}"


class ScaleDown(BaseEffect, frozen=True):
    machine_set: Ref
    victims: tuple[Ref, ...]


class DescribeInstanceType(BaseEffect, frozen=True):
    name: str
    access: Access


class ApproveCsr(BaseEffect, frozen=True):
    duty: ClassVar[Duty] = "csrs"

    csr: Ref
    machine: Ref


class InspectBoot(BaseEffect, frozen=True):
    """Look at a host's image, user data and console."""

    duty: ClassVar[Duty] = ""
    repeats_after: ClassVar[float] = 1800

    machine: Ref
    access: Access
    instance: str
    image: str
    user_data_secret: str  # empty where Secrets may not be read
    is_late: bool
    namespace: str = ""


class SetProviderId(BaseEffect, frozen=True):
    duty: ClassVar[Duty] = "repairs"

    machine: Ref
    access: Access
    node: Ref


class RepairBootImage(BaseEffect, frozen=True):
    duty: ClassVar[Duty] = "repairs"

    machine_set: Ref
    access: Access
    former_image: str


class ReplaceMachines(BaseEffect, frozen=True):
    duty: ClassVar[Duty] = "repairs"

    machine_set: Ref
    victims: tuple[Ref, ...]


class Remediate(BaseEffect, frozen=True):
    duty: ClassVar[Duty] = "health"

    check: Ref
    victims: tuple[Ref, ...]


class DelegateRemediation(BaseEffect, frozen=True):
    """Make an object from the check's template for each victim, and remove those of healthy Machines."""

    duty: ClassVar[Duty] = "health"
    repeats_after: ClassVar[float] = 600

    check: Ref
    victims: tuple[Ref, ...]
    not_healthy: int = field(name="unwell")  # changes when one recovers


class Evacuate(BaseEffect, frozen=True):
    """Delete a Machine whose spot instance is being taken back, so that it is drained while there is time."""

    access: Access
    victims: tuple[Ref, ...]


class CreateInfra(BaseEffect, frozen=True):
    """Give a set's Cluster API Machine its AWSMachine, from the set's template."""

    machine: Ref


class ReleaseSet(BaseEffect, frozen=True):
    machine_set: Ref


class ReleaseInfra(BaseEffect, frozen=True):
    """Let go of a deleted AWSMachine that no Machine has."""

    infra: Ref
    access: Access


class ReleaseInfraMirror(ReleaseInfra, frozen=True):
    duty: ClassVar[Duty] = "sync"


class SyncEffect(BaseEffect, frozen=True):
    duty: ClassVar[Duty] = "sync"
    kind: Literal["Machine", "MachineSet"]
    target: Ref  # the authoritative object


class Mirror(SyncEffect, frozen=True):
    """Make the mirror say the same. If it succeeds and the fingerprint never changed, the two are in sync."""

    source: Api
    fingerprint: str
    owners: str = ""  # changes with the objects of its set


class Pause(SyncEffect, frozen=True):
    paused: bool


class SetAuthority(SyncEffect, frozen=True):
    authority: str
    fingerprint: str


class PropagateDeletion(SyncEffect, frozen=True, tag="DeleteTwin"):
    """Delete whichever of the authoritative object and its mirror is not deleted yet."""


class DetachMirror(SyncEffect, frozen=True, tag="Unpair"):
    """Let a deleted Machine API mirror go alone."""


class RemoveSyncFinalizers(SyncEffect, frozen=True, tag="ReleaseTwins"):
    access: Access
    instance: str = ""


class Replacement(Value, frozen=True):
    new: Ref  # without a UID until it exists
    old: Ref


class RolloutEffect(BaseEffect, frozen=True):
    duty: ClassVar[Duty] = "rollouts"
    machine_set: Ref


class CreateReplacements(RolloutEffect, frozen=True):
    """Create Machines from the template that the set does not count yet."""

    replacements: tuple[Replacement, ...]


class CreateReplacementInfra(RolloutEffect, frozen=True):
    machines: tuple[Ref, ...]


class SwapMachines(RolloutEffect, frozen=True):
    """Mark each old Machine for deletion, then let the set count the new one. The set does the rest."""

    replacements: tuple[Replacement, ...]


class UnmarkMachines(RolloutEffect, frozen=True):
    machines: tuple[Ref, ...]


class DeleteReplacements(RolloutEffect, frozen=True):
    """Of a set that is gone, only the name is given."""

    machines: tuple[Ref, ...]


class InspectPods(RolloutEffect, frozen=True):
    """Look again at the pods that keep these Machines from being removed."""

    repeats_after: ClassVar[float] = 30

    machines: tuple[Ref, ...]


class CheckWorkloads(RolloutEffect, frozen=True):
    """Count the Ready pods of the workloads that this Machine's drain moves, and note that on the set."""

    repeats_after: ClassVar[float] = 3

    machine: str
    is_drained: bool


class RecheckWorkloads(CheckWorkloads, frozen=True):
    """The same, once the wait has become a long one."""

    repeats_after: ClassVar[float] = 30


class RecordFailure(RolloutEffect, frozen=True):
    """Note on the set why this new Machine is of no use, so that the cause outlives it."""

    machine: Ref


class KeepMachines(RolloutEffect, frozen=True):
    """Remove the annotations that make these members of the set look like replacements."""

    machines: tuple[Ref, ...]


class UpdateRolloutAnnotations(RolloutEffect, frozen=True):
    changes: dict[str, str | None]  # as a merge patch has them


class CompleteRollout(RolloutEffect, frozen=True):
    request: str


def _descendants(base: type[BaseEffect]) -> Iterator[type[BaseEffect]]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


# msgspec decodes an effect by the union of all that can be requested. The three bases only group others.
if TYPE_CHECKING:
    Effect = BaseEffect
else:
    _BASES = (LaunchStep, SyncEffect, RolloutEffect)
    Effect = reduce(or_, [effect for effect in _descendants(BaseEffect) if effect not in _BASES])
# These remove Machines of the engine's own accord, and are held to the disruption limit.
Removal = Remediate | DelegateRemediation | ReplaceMachines
