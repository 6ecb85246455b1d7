"""Learns the size of an instance type, which the autoscaler needs to scale a set from zero."""

from engine.clients.aws import AwsError
from engine.effects.context import Context, Done, Memory, Refused
from statecharts.effects import DescribeInstanceType
from statecharts.records import InstanceTypeSeen
from statecharts.views import InstanceTypeView


async def describe_instance_type(context: Context, effect: DescribeInstanceType, memory: Memory) -> Done:
    try:
        found = await context.descriptions.get(
            effect,
            lambda: context.aws.paged(
                effect.access, "describe_instance_types", "InstanceTypes", InstanceTypes=[effect.name]
            ),
        )
    except AwsError as error:
        if error.is_terminal:
            raise Refused(error.code, str(error)) from None
        raise
    if not found:
        raise Refused("InvalidInstanceType", f"instanceType: EC2 does not know {effect.name}")
    size = found[0]
    architectures = size.get("ProcessorInfo", {}).get("SupportedArchitectures", [])
    view = InstanceTypeView(
        name=effect.name,
        cpus=size["VCpuInfo"]["DefaultVCpus"],
        memory_mib=size["MemoryInfo"]["SizeInMiB"],
        gpus=sum(each.get("Count", 0) for each in size.get("GpuInfo", {}).get("Gpus", [])),
        architecture="arm64" if architectures[:1] == ["arm64"] else "amd64",
    )
    context.report(InstanceTypeSeen(entity=view.name, view=view))
    return Done()
