"""What cannot be read or written holds back only what depends on it, and is a finding."""

import pytest

from engine.clients.aws import AwsError
from engine.clients.kube import ApiError
from engine.sandbox.kube import CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, CSRS, MACHINES, NODES, SETS


def fail(cluster, *paths):
    cluster.api.failing = set(paths)
    for path in paths:
        cluster.api.wake(path)


async def until_code(cluster, code):
    await cluster.until(lambda: code in [finding.code for finding in cluster.findings()], code, within=120)
    (found,) = (finding for finding in cluster.findings() if finding.code == code)
    return found


@pytest.mark.parametrize("is_at_start", [False, True])
async def test_a_machine_api_set_scales_while_the_cluster_api_fails(cluster, is_at_start):
    cluster.add_set("web", 1)
    if not is_at_start:
        await cluster.start_daemon()
        await cluster.until_running(1)
    fail(cluster, CAPI_MACHINES, CAPI_SETS, CAPI_CLUSTERS)
    if is_at_start:
        await cluster.start_daemon()
    await cluster.until_findings("APIUnavailable")
    for replicas in (3, 1):
        cluster.scale("web", replicas)
        await cluster.until_running(replicas)
    assert len(cluster.ec2.living()) == 1
    (found,) = cluster.findings()
    assert found.related == ["CapiCluster", "CapiMachine", "CapiMachineSet"] and "500" in found.cause
    fail(cluster)
    await cluster.until_findings()


async def test_a_mirrored_set_keeps_its_machines_until_their_mirrors_can_be_read(cluster):
    name = await cluster.set_up_mirrored_set()
    fail(cluster, CAPI_MACHINES)
    await cluster.start_daemon()
    cluster.scale("web", 0)
    await cluster.wait(300)
    assert cluster.names() == [name] and len(cluster.ec2.living()) == 1
    fail(cluster)
    await cluster.until_nothing_is_left()


@pytest.mark.parametrize("path", [CSRS, NODES])
async def test_a_forbidden_kind_is_a_finding(cluster, path):
    await cluster.start_daemon()
    cluster.api.forbidden.add(path)
    cluster.api.wake(path)
    found = await until_code(cluster, "APIUnavailable")
    assert (
        "403" in found.cause
        and "Only what depends" in found.evidence[0]
        and found.confirm == ["machinelog preflight"]
    )


async def test_a_short_failure_is_no_finding(cluster):
    await cluster.start_daemon()
    fail(cluster, SETS)
    await cluster.wait(0.2)
    fail(cluster)
    for _ in range(50):
        await cluster.wait(0.1)
        assert cluster.findings() == []
    fail(cluster, SETS)
    assert "decides nothing" in (await until_code(cluster, "APIUnavailable")).evidence[0]


@pytest.mark.parametrize(
    ("operation", "code"), [("describe_instances", "AuthFailure"), ("run_instances", "UnauthorizedOperation")]
)
async def test_refused_credentials_are_one_finding(cluster, operation, code):
    cluster.ec2.answers[operation] = AwsError(code, f"{code}: not you", 403)
    cluster.add_set("web", 3)
    await cluster.start_daemon()
    await cluster.wait(30)
    assert "not you" in (await until_code(cluster, "CredentialsRefused")).cause
    cluster.ec2.answers.clear()
    await cluster.until_running(3)
    await cluster.until_findings()


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (500, 'Internal error occurred: failed calling webhook "guard.example.com": connection refused'),
        (403, 'admission webhook "guard.example.com" denied the request: no'),
        (422, "machines is forbidden: ValidatingAdmissionPolicy 'guard.example.com' with binding 'b' denied"),
    ],
)
async def test_whatever_refuses_our_writes_is_named(cluster, monkeypatch, status, message):
    def handle(method, path, *more, handle=cluster.api.handle):
        if method == "POST" and path == MACHINES:
            raise ApiError(status, {"message": message})
        return handle(method, path, *more)

    monkeypatch.setattr(cluster.api, "handle", handle)
    for name in ("one", "two"):
        cluster.add_set(name, 2)
    await cluster.start_daemon()
    await cluster.wait(20)
    found = await until_code(cluster, "WriteRefused")
    assert "guard.example.com" in found.headline and (found.name, found.others) == ("one", ["two"])
    monkeypatch.undo()
    await cluster.until_running(4)
    await cluster.until_findings()
