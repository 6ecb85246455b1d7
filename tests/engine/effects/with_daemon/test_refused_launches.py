"""What a refusal of RunInstances means, and what it does not."""

import pytest

from engine.sandbox.kube import INFRASTRUCTURES, SETS
from tests.simulation.checks import phase_of
from tests.simulation.ec2 import Refusal

NO_CAPACITY = Refusal("InsufficientInstanceCapacity", 500, type="m6i.xlarge")


async def start_set(cluster, fallback_types=None):
    """Gives the name of its Machine, once EC2 has been asked."""
    cluster.add_set("web", 1)
    cluster.annotate("web", "machinelog.io/fallback-types", fallback_types, SETS)
    await cluster.start_daemon()
    await cluster.until(lambda: cluster.ec2.sent("run_instances"), "a launch")
    return cluster.names()[0]


def launched(cluster):
    return [instance.type for instance in cluster.ec2.instances.values()]


@pytest.mark.parametrize("restart", ["never", "with the log", "without the log", "without the plan"])
@pytest.mark.parametrize("meanwhile", ["fall back", "edit", "delete", "fail"])
async def test_a_refusal_says_nothing_of_a_request_that_is_still_on_its_way(cluster, meanwhile, restart):
    cluster.ec2.refusal = Refusal("InvalidParameterValue", 400) if meanwhile == "fail" else NO_CAPACITY
    cluster.ec2.late["run_instances"] = 120
    name = await start_set(cluster, "m5.large" if meanwhile == "fall back" else None)
    await cluster.until_calls("run_instances", 1)
    if restart != "never":
        cluster.kill_daemon()
        if restart == "without the log":
            cluster.lose_log()
        elif restart == "without the plan":
            cluster.annotate(name, "machinelog.io/launch", None)
        await cluster.start_daemon()
    if meanwhile == "edit":
        cluster.edit(name, providerSpec={"value": {"instanceType": "m5.large"}})
    elif meanwhile == "delete":
        cluster.scale("web", 0)
    await cluster.until(lambda: "m6i.xlarge" in launched(cluster), "the late request")
    await (cluster.until_nothing_is_left() if meanwhile == "delete" else cluster.until_running(1))
    assert launched(cluster) == ["m6i.xlarge"] and "Failed" not in cluster.states_entered()


@pytest.mark.parametrize("is_retagged", [False, True])
async def test_if_the_request_never_arrives_the_fallback_follows_after_five_minutes(cluster, is_retagged):
    cluster.ec2.refusal, cluster.ec2.late["run_instances"] = NO_CAPACITY, 1e6
    name = await start_set(cluster, "m5.large")
    await cluster.until_calls("run_instances", 1)
    if is_retagged:  # which changes the request, but not the plan
        cluster.api.patch(
            INFRASTRUCTURES,
            "cluster",
            {"status": {"platformStatus": {"aws": {"resourceTags": [{"key": "team", "value": "a"}]}}}},
            "status",
        )
    await cluster.wait(280)
    assert launched(cluster) == []
    assert await cluster.until_running(1) == [name] and launched(cluster) == ["m5.large"]


@pytest.mark.parametrize(
    ("code", "is_about_the_type"),
    [
        ("InsufficientFreeAddressesInSubnet", False),
        ("VolumeLimitExceeded", False),
        ("ReservationCapacityExceeded", True),
        ("SpotMaxPriceTooLow", True),
        ("InstanceLimitExceeded", True),
        ("VcpuLimitExceeded", True),
    ],
)
async def test_a_lack_of_room_fails_no_machine(cluster, code, is_about_the_type):
    cluster.ec2.refusal = Refusal(code, 400)
    name = await start_set(cluster, "m5.large")
    await cluster.until(lambda: code in str(cluster.machine(name).get("status")), "the reason")
    await cluster.until_calls("run_instances", 6)
    tried = {launch["InstanceType"] for launch in cluster.ec2.sent("run_instances")}
    assert ("m5.large" in tried) == is_about_the_type
    cluster.ec2.refusal = None
    assert await cluster.until_running(1) == [name]


async def test_an_image_that_the_account_may_not_use_fails_the_machine_and_blames_no_credentials(cluster):
    cluster.ec2.refusal = Refusal("AuthFailure", 400, "AWS was not able to validate the access credentials")
    name = await start_set(cluster)
    await cluster.until(
        lambda: "CredentialsRefused" in [finding.code for finding in cluster.findings()], "a finding"
    )
    assert phase_of(cluster.machine(name)) == "Provisioning"
    cluster.ec2.refusal = Refusal("AuthFailure", 400, "Not authorized for images: [ami-1]")
    assert "ami-1" in (await cluster.until_phase(name, "Failed"))["status"]["errorMessage"]
    await cluster.until_findings("MachineFailed")
