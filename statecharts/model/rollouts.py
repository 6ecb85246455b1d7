"""What a set's annotations say about its rollout, and what a rollout knows of pods and instances."""

from datetime import datetime

from statecharts.model.value import Value


class Window(Value, frozen=True):
    schedule: str
    seconds: float
    zone: str = "UTC"


class WorkloadRef(Value, frozen=True, order=True):
    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class MovedWorkload(Value, frozen=True):
    workload: WorkloadRef
    ready_before: int  # this and the next count its pods in the whole cluster
    ready: int = 0
    is_waived: bool = False  # a person had let the rollout go on without some of its pods


class RolloutDrain(Value, frozen=True):
    """The drain of one Machine, from before it begins until its workloads are back.

    One without a Machine stands for the earlier drains, whose workloads have since lost pods on new Nodes.
    """

    machine: str
    node: str
    node_uid: str
    workloads: tuple[MovedWorkload, ...]  # once it has ended, only those that are not back
    ended: datetime | None = None
    template: str = ""  # the hash of the set's, at the time
    # While it lasts: the pods of those workloads on the Node, and since when evicted ones have not been back.
    pods_left: int = 0
    short_since: datetime | None = None


class AwaitedWorkloads(Value, frozen=True):
    """Those that a rollout has stopped for. If a person lets it go on, it does not stop for them again."""

    workloads: tuple[WorkloadRef, ...]
    template: str
    request: str
    since: datetime


class FailedAttempt(Value, frozen=True):
    """A replacement that came to nothing. It stops the rollout of that template and request."""

    machine: str
    template: str  # its hash
    request: str
    cause: str


class PodSummary(Value, frozen=True):
    """Of the pods on one Node."""

    holds: tuple[str, ...] = ()  # for each pod that holds the Node, the key by which it does
    resources: tuple[str, ...] = ()  # the extended ones that they request
    has_workloads: bool = False  # whether a drain would move a pod that a controller recreates


class RolloutSettings(Value, frozen=True):
    is_auto: bool = False
    max_surge: int = 1
    surge_is_percent: bool = False
    max_age: float = 0  # seconds; 0 is no limit
    window: Window | None = None
    fallback_types: tuple[str, ...] = ()
    request: str = ""  # the text that asks for one rollout, until that is complete
    start: datetime | None = None  # this and the next as that text gives them
    replaces_all: bool = False
    is_paused: bool = False
    is_aborted: bool = False
    invalid: str = ""  # names the annotation
    # The rest is what machinelog itself has noted on the set.
    drain: RolloutDrain | None = None
    awaited: AwaitedWorkloads | None = None
    failure: FailedAttempt | None = None
    abort_is_done: bool = False  # the abort has ended the request that it met


class ScheduledEvent(Value, frozen=True):
    code: str  # instance-retirement or instance-stop
    not_before: datetime
