"""What reaches AWS from a providerSpec, and as whom."""

import base64
import json

import pytest

from engine.sandbox import manifests
from engine.sandbox.booting import NO_AFTERBURN
from engine.sandbox.kube import AWS_MACHINES, CRDS, INFRASTRUCTURES, SECRETS
from engine.sandbox.manifests import REGION
from engine.sandbox.waiting import until
from tests.e2e.driver import instance_of, node_of
from tests.places import ROOT

INTERRUPTIBLE = "machine.openshift.io/interruptible-instance"


def launches(cluster):
    return [call for call in cluster.ec2.calls if call.action == "RunInstances"]


def test_spot_filters_volumes_and_tags(cluster):
    cluster.account.add_image("ami-0000000000000001a", "filtered-old", "2024-01-01")
    newest = cluster.account.add_image("ami-0000000000000001b", "filtered-new", "2025-01-01")
    shared_tags = [{"key": "team", "value": "platform"}, {"key": "cost", "value": "42"}]
    aws = {"platformStatus": {"aws": {"resourceTags": shared_tags}}}
    cluster.kube.patch(f"{INFRASTRUCTURES}/cluster/status", {"status": aws})
    provider = cluster.provider(
        ami={"filters": [{"name": "name", "values": ["filtered-*"]}]},
        spotMarketOptions={},
        publicIp=True,
        metadataServiceOptions={"authentication": "Required"},
        tags=[{"name": "team", "value": "db"}, {"name": "Name", "value": "other"}],
    )
    cluster.manage()
    cluster.add_machine("a", provider)
    machine, (host,) = cluster.until_phase("a", "Running"), cluster.ec2.hosts()
    assert host.tags == {"Name": "a", "kubernetes.io/cluster/demo": "owned", "team": "db", "cost": "42"}
    assert {
        "ImageId": newest,
        "InstanceMarketOptions.MarketType": "spot",
        "MetadataOptions.HttpTokens": "required",
        "BlockDeviceMapping.1.DeviceName": "/dev/xvda",
        "BlockDeviceMapping.1.Ebs.VolumeSize": "120",
        "NetworkInterface.1.SubnetId": cluster.account.subnets["us-east-1a"],
        "NetworkInterface.1.SecurityGroupId.1": cluster.account.security_group,
        "NetworkInterface.1.AssociatePublicIpAddress": "true",
    }.items() <= host.params.items()
    assert base64.b64decode(host.params["UserData"]).decode() == manifests.USER_DATA["userData"]
    assert launches(cluster)[0].access_key == "sandbox-from-secret"
    assert INTERRUPTIBLE in machine["metadata"]["labels"]
    until(lambda: INTERRUPTIBLE in cluster.node(node_of(machine))["metadata"]["labels"], "the Node's label")

    cluster.edit("a", {"spec": {"providerSpec": {"value": {"tags": [{"name": "team", "value": "web"}]}}}})
    until(lambda: host.tags["team"] == "web", "the new tag")


@pytest.fixture
def private_endpoint(cluster):
    """EC2 over TLS, with its CA where OpenShift keeps it."""
    folder, namespace = cluster.sandbox.folder, "/api/v1/namespaces/openshift-config-managed"
    bundle = {
        "metadata": {"name": "kube-cloud-config"},
        "data": {"ca-bundle.pem": (folder / "ca.crt").read_text()},
    }
    if not cluster.kube.get(namespace):
        cluster.kube.create("/api/v1/namespaces", {"metadata": {"name": "openshift-config-managed"}})
    cluster.kube.create(f"{namespace}/configmaps", bundle)
    cluster.ec2.stop()
    cluster.ec2.start(tls=(str(folder / "server.crt"), str(folder / "server.key")))
    yield cluster.ec2.url.replace("http:", "https:")
    cluster.ec2.stop()
    cluster.ec2.start()
    cluster.kube.delete(f"{namespace}/configmaps/kube-cloud-config")


def test_every_form_of_credentials_and_a_custom_endpoint(cluster, private_endpoint):
    token = cluster.folder / "token"
    token.write_text("web-identity-token")
    files = {
        "keys": "[default]\r\naws_access_key_id = from-file\r\naws_secret_access_key = not-a-secret\r\n",
        "role": f"[default]\nrole_arn = arn:aws:iam::123456789012:role/m\nweb_identity_token_file={token}\n",
    }
    for name, text in files.items():
        cluster.kube.create(SECRETS, {"metadata": {"name": name}, "stringData": {"credentials": text}})
    endpoints = [{"name": service, "url": private_endpoint} for service in ("ec2", "sts")]
    aws = {"platformStatus": {"aws": {"serviceEndpoints": endpoints}}}
    cluster.kube.patch(f"{INFRASTRUCTURES}/cluster/status", {"status": aws})
    cluster.daemon = cluster.another_daemon(AWS_ENDPOINT_URL=cluster.closed_url())
    cluster.manage()
    for name, secret in (("keys", {"name": "keys"}), ("role", {"name": "role"}), ("chain", None)):
        cluster.add_machine(name, cluster.provider(credentialsSecret=secret))
        until(lambda name=name: any(host.tags["Name"] == name for host in cluster.ec2.hosts()), "the launch")
    from_file, from_role, from_chain = (call.access_key for call in launches(cluster))
    assert (from_file, from_role[:4], from_chain) == ("from-file", "ASIA", "sandbox-from-environment")


def test_load_balancers_are_joined_and_ip_targets_left(cluster):
    account = cluster.account
    classic, network = account.client("elb"), account.client("elbv2")
    listener = {"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 80}
    classic.create_load_balancer(
        LoadBalancerName="old", Listeners=[listener], AvailabilityZones=[f"{REGION}a"]
    )
    made = network.create_load_balancer(Name="api", Type="network", Subnets=list(account.subnets.values()))
    groups = {}
    for port, kind in enumerate(("ip", "instance"), 6443):
        group = network.create_target_group(
            Name=kind, Protocol="TCP", Port=port, VpcId=account.vpc, TargetType=kind
        )
        groups[kind] = group["TargetGroups"][0]["TargetGroupArn"]
        network.create_listener(
            LoadBalancerArn=made["LoadBalancers"][0]["LoadBalancerArn"],
            Protocol="TCP",
            Port=port,
            DefaultActions=[{"Type": "forward", "TargetGroupArn": groups[kind]}],
        )

    def targets(kind):
        health = network.describe_target_health(TargetGroupArn=groups[kind])["TargetHealthDescriptions"]
        return [target["Target"]["Id"] for target in health]

    cluster.manage()
    balancers = [{"name": "old", "type": "classic"}, {"name": "api", "type": "network"}]
    cluster.add_machine("a", cluster.provider(loadBalancers=balancers))
    cluster.until_phase("a", "Running")
    (host,) = cluster.ec2.hosts()
    until(lambda: (targets("ip"), targets("instance")) == ([host.ip], [host.id]), "the targets")
    assert classic.describe_load_balancers()["LoadBalancerDescriptions"][0]["Instances"] == [
        {"InstanceId": host.id}
    ]
    cluster.delete("a")
    cluster.until_nothing_is_left()
    assert targets("ip") == []


def test_with_sts_our_own_role_launches_a_first_spot_instance_and_no_other_secret_gets_it(cluster):
    (token := cluster.folder / "token").write_text("web-identity-token")
    stock, ours = (f"arn:aws:iam::123456789012:role/{name}" for name in ("machine-api", "machinelog"))
    profile = "[default]\nrole_arn = {}\nweb_identity_token_file = {}\n".format
    (config := cluster.folder / "credentials").write_text(profile(ours, token))
    cluster.kube.delete(f"{SECRETS}/aws-cloud-credentials")
    for name in ("aws-cloud-credentials", "other"):
        secret = {"metadata": {"name": name}, "stringData": {"credentials": profile(stock, token)}}
        cluster.kube.create(SECRETS, secret)
    iam, policy = cluster.ec2.iam, json.loads((ROOT / "deploy/overlays/manage/iam-policy.json").read_text())
    iam.refused_roles, iam.has_spot_role = {stock}, False
    iam.allow_only(ours, [action for statement in policy["Statement"] for action in statement["Action"]])
    cluster.daemon.env |= {
        "AWS_CONFIG_FILE": str(config),
        "AWS_ACCESS_KEY_ID": "",
        "AWS_SECRET_ACCESS_KEY": "",
    }
    cluster.manage()
    cluster.add_machine("a", cluster.provider(spotMarketOptions={}))
    cluster.until_phase("a", "Running")
    cluster.add_machine("b", cluster.provider(credentialsSecret={"name": "other"}))
    cluster.until_condition(
        "b", "InstanceExists", "Cannot assume the role in Secret openshift-machine-api/other"
    )
    assert [iam.principal(call.access_key) for call in launches(cluster)] == [ours]


def test_the_console_is_read_with_our_own_keys_and_at_its_latest_where_the_type_allows(cluster):
    def signs():
        seen = (record["view"] for record in cluster.records() if record["type"] == "BootSeen")
        return {sign for view in seen for sign in view.get("signs", ())}

    cluster.ec2.iam.deny("sandbox-from-secret", "ec2:GetConsoleOutput")
    cluster.daemon.start("--manage", "machines")  # nobody approves their CSRs
    hosts = {"nitro": ("m6i.large", ""), "xen": ("m4.large", "unsupported config version")}
    for name, (type, _) in hosts.items():
        cluster.add_machine(name, cluster.provider(instanceType=type))
    for name, (_, saved) in hosts.items():
        id = instance_of(cluster.until_phase(name, "Provisioned"))
        cluster.ec2.instances.consoles[id], cluster.ec2.saved_consoles[id] = NO_AFTERBURN, saved
    # The deadline is shortened only now, so that no console is read before it has its text.
    cluster.daemon.stop()
    cluster.daemon.start("--manage", "machines", "--join-deadline", "1s")
    until(lambda: signs() == {"NoAfterburn", "UnsupportedConfig"}, "both consoles to be read")


def test_a_dedicated_host_is_allocated_and_released_and_a_crd_that_lacks_the_field_is_named(cluster):
    host = {"affinity": "DedicatedHost", "dedicatedHost": {"allocationStrategy": "Dynamic"}}
    cluster.ec2.iam.deny("sandbox-from-secret", "ec2:*Hosts")
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.add_machine("a", cluster.provider(placement={"tenancy": "host", "host": host}))
    id = cluster.until_phase("a", "Running")["status"]["providerStatus"]["dedicatedHost"]["id"]
    assert launches(cluster)[0].params["Placement.HostId"] == id
    crd = cluster.kube.get(f"{CRDS}/awsmachines.infrastructure.cluster.x-k8s.io")
    if "hostID" in str(crd) and "dynamicHostAllocation" not in str(crd):  # as in OpenShift 4.20
        cluster.until_condition(
            "a", "Synchronized", "dynamicHostAllocation: this cluster's AWSMachine has no"
        )
        assert cluster.kube.list(AWS_MACHINES) == []
    else:
        (mirror,) = until(lambda: cluster.kube.list(AWS_MACHINES), "the mirror")
        assert mirror["spec"]["dynamicHostAllocation"] == {}
    cluster.delete("a")
    cluster.until_nothing_is_left()
    assert cluster.account.ec2.describe_hosts(HostIds=[id])["Hosts"][0]["State"] == "released"
