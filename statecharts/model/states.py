"""The names of the charts' states. They are public, and stored."""

from typing import Literal, TypeGuard, get_args

Phase = Literal["", "Provisioning", "Provisioned", "Running", "Deleting", "Failed", "Deleted"]
MachineState = Literal[
    "Provisioning.Waiting",
    "Provisioning.Resolving",
    "Provisioning.Launching",
    "Provisioning.Starting",
    "Provisioned.AwaitingCertificate",
    "Provisioned.AwaitingNode",
    "Provisioned.Stalled",
    "Running.Unseen",
    "Running.Initializing",
    "Running.Ready",
    "Running.NotReady",
    "Deleting.PreDrainHooks",
    "Deleting.Draining",
    "Deleting.PreTerminateHooks",
    "Deleting.Terminating",
    "Deleting.RemovingNode",
    "Deleting.Releasing",
    "Failed",
    "Deleted",
]
LaunchState = Literal[
    "Launch.Idle",
    "Launch.Recording",
    "Launch.Sending",
    "Launch.Refused",
    "Launch.InDoubt",
    "Launch.Searching",
]
AuthorityState = Literal[
    "Undecided",
    "MachineAPI",
    "ClusterAPI",
    "Migrating.Pausing",
    "Migrating.Copying",
    "Migrating.Resuming",
    "Migrating.Committing",
]
RolloutState = Literal[
    "Idle",
    "Replacing.Launching",
    "Replacing.Queued",
    "Replacing.Swapping",
    "Replacing.Draining",
    "Replacing.AwaitingPods",
    "Waiting.Paused",
    "Waiting.Stalled",
    "Waiting.Blocked",
    "Waiting.Scheduled",
    "Finishing",
]
# What only the handler of a launch can know, and reports.
LaunchOutcome = Literal["", "Refused", "InDoubt", "Searching"]

PHASES: dict[str, Phase] = {each: each.partition(".")[0] for each in get_args(MachineState)}
PHASES["Provisioning.Waiting"] = ""
_LAUNCH, _AUTHORITY = frozenset(get_args(LaunchState)), frozenset(get_args(AuthorityState))


def is_machine_state(path: str) -> TypeGuard[MachineState]:
    return path in PHASES


def is_launch_state(path: str) -> TypeGuard[LaunchState]:
    return path in _LAUNCH


def is_rollout_state(path: str) -> TypeGuard[RolloutState]:
    return path in get_args(RolloutState)


def is_authority_state(path: str) -> TypeGuard[AuthorityState]:
    return path in _AUTHORITY
