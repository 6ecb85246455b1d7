"""What a drain decides from, and what it decides. The log stores both, so a pod is only a UID here."""

from datetime import datetime
from typing import Literal

from statecharts.model.value import Value

Drainer = Literal["MachineAPI", "ClusterAPI", "MachineConfigOperator"]
StepName = Literal["Cordon", "Evict", "AwaitCompletion", "AwaitStop", "AwaitVolumes", "Finish"]
Sweep = Literal["", "First", "Periodic", "Last"]


class DrainBehavior(Value, frozen=True):
    """What a MachineDrainRule, or the label `cluster.x-k8s.io/drain`, asks for."""

    behavior: Literal["Drain", "Skip", "WaitCompleted"] = "Drain"
    order: int = 0
    rule: str = ""  # its name, unless a label asks


class SurveyedPod(Value, frozen=True):
    uid: str
    is_mirror: bool = False
    has_daemon_set: bool = False  # one that still exists
    is_finished: bool = False
    deleted: datetime | None = None  # the end of its grace period
    by_label: DrainBehavior | None = None
    by_rule: DrainBehavior | None = None
    is_refused: bool = False  # by its budgets, as far as they were read


class DrainSurvey(Value, frozen=True):
    """One Node and its pods, at one moment."""

    drainer: Drainer
    time: datetime
    pods: tuple[SurveyedPod, ...] = ()
    is_cordoned: bool = False
    is_unreachable: bool = False
    has_timed_out: bool = False  # by its Machine's nodeDrainTimeout
    skips_volume_wait: bool = False


class DrainProgress(Value, frozen=True):
    """What one attempt at a drain passes on to the next."""

    pods: tuple[str, ...] = ()  # those that a sweep has found, and that are still there
    sweeps: int = 0
    swept: datetime | None = None  # when it last did
    last_sweep: Literal["NotNeeded", "Owed", "Made"] = "NotNeeded"
    was_refused: bool = False  # an eviction, in the attempt before


class DrainStep(Value, frozen=True):
    name: StepName
    progress: DrainProgress  # after it
    pods: tuple[str, ...] = ()  # those to evict or to wait for; at the end, those that outlasted the timeout
    sweep: Sweep = ""
