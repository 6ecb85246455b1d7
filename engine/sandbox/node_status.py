"""What a simulated kubelet says of its Node: its platform, its capacity and its conditions."""

from collections.abc import Set

from moto.ec2.models.instance_types import INSTANCE_TYPES

from engine.sandbox.kube import Object, timestamp

# What OpenShift keeps from pods by default.
RESERVED_MILLICORES = 500
RESERVED_MIB = 1124

# By type: the reason when the condition is False, and when it is True.
REASONS = {
    "MemoryPressure": ("KubeletHasSufficientMemory", "KubeletHasInsufficientMemory"),
    "DiskPressure": ("KubeletHasNoDiskPressure", "KubeletHasDiskPressure"),
    "PIDPressure": ("KubeletHasSufficientPID", "KubeletHasInsufficientPID"),
    "NetworkUnavailable": ("RouteCreated", "NoRouteCreated"),
    "Ready": ("KubeletNotReady", "KubeletReady"),
}


def platform_labels(instance_type: str) -> dict[str, str]:
    is_arm = "arm64" in _hardware(instance_type)["ProcessorInfo"]["SupportedArchitectures"]
    platform = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64" if is_arm else "amd64"}
    return platform | {f"beta.{key}": value for key, value in platform.items()}


def resources(instance_type: str) -> Object:
    hardware = _hardware(instance_type)
    cpus, memory = hardware["VCpuInfo"]["DefaultVCpus"], hardware["MemoryInfo"]["SizeInMiB"]
    capacity = {"cpu": str(cpus), "memory": f"{memory}Mi", "ephemeral-storage": "120Gi", "pods": "250"}
    for gpu in hardware.get("GpuInfo", {}).get("Gpus", []):
        if gpu["Manufacturer"] == "NVIDIA":
            capacity["nvidia.com/gpu"] = str(gpu["Count"])
    left = {"cpu": f"{cpus * 1000 - RESERVED_MILLICORES}m", "memory": f"{max(memory - RESERVED_MIB, 0)}Mi"}
    return {"capacity": capacity, "allocatable": capacity | left}


def statuses(is_alive: bool, troubles: Set[str]) -> dict[str, str]:
    """By type of condition. `troubles` are the types that are True although they should not be."""
    found = {type: str(type == "Ready" or type in troubles) for type in REASONS}
    if is_alive:
        return found
    # As the node lifecycle controller does, once a kubelet is silent.
    return found | {type: "Unknown" for type in found if type != "NetworkUnavailable"}


def condition(type: str, status: str) -> Object:
    reason = "NodeStatusUnknown" if status == "Unknown" else REASONS[type][status == "True"]
    now = timestamp()
    times = {"lastHeartbeatTime": now, "lastTransitionTime": now}
    return {"type": type, "status": status, "reason": reason, **times}


def _hardware(instance_type: str) -> Object:
    """moto also launches the types that it does not know."""
    return dict(INSTANCE_TYPES.get(instance_type) or INSTANCE_TYPES["m6i.xlarge"])
