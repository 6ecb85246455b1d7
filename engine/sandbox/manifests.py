"""The objects that an installer would have made, and Machines and sets to go with them."""

import json

from engine.sandbox.account import ZONES, Account
from engine.sandbox.ec2 import REGION
from engine.sandbox.kube import Object

CLUSTER = "demo"
CLUSTER_LABEL = "machine.openshift.io/cluster-api-cluster"
API_VERSION = "machine.openshift.io/v1beta1"

CREDENTIALS = {"aws_access_key_id": "sandbox-from-secret", "aws_secret_access_key": "not-a-secret"}
USER_DATA = {"userData": json.dumps({"ignition": {"version": "3.2.0"}})}
INFRASTRUCTURE_STATUS = {
    "infrastructureName": CLUSTER,
    "platformStatus": {"type": "AWS", "aws": {"region": REGION}},
}


def provider_spec(account: Account, **changes: object) -> Object:
    def named(name: str) -> Object:
        return {"filters": [{"name": "tag:Name", "values": [name]}]}

    return {
        "apiVersion": API_VERSION,
        "kind": "AWSMachineProviderConfig",
        "ami": {"id": account.image},
        "instanceType": "m6i.xlarge",
        "blockDevices": [{"ebs": {"encrypted": True, "volumeSize": 120, "volumeType": "gp3"}}],
        "credentialsSecret": {"name": "aws-cloud-credentials"},
        "userDataSecret": {"name": "worker-user-data"},
        "iamInstanceProfile": {"id": f"{CLUSTER}-worker-profile"},
        "placement": {"region": REGION, "availabilityZone": ZONES[0]},
        "securityGroups": [named(f"{CLUSTER}-node")],
        "subnet": named(f"{CLUSTER}-private-{ZONES[0]}"),
        **changes,
    }


def machine(name: str, provider: Object, **spec: object) -> Object:
    return {
        "apiVersion": API_VERSION,
        "kind": "Machine",
        "metadata": {"name": name, "labels": {CLUSTER_LABEL: CLUSTER}},
        "spec": {"providerSpec": {"value": provider}, **spec},
    }


def machine_set(name: str, replicas: int, provider: Object, **spec: object) -> Object:
    labels = {CLUSTER_LABEL: CLUSTER, "machine.openshift.io/cluster-api-machineset": name}
    template = {"metadata": {"labels": dict(labels)}, "spec": {"providerSpec": {"value": provider}}}
    return {
        "apiVersion": API_VERSION,
        "kind": "MachineSet",
        "metadata": {"name": name, "labels": {CLUSTER_LABEL: CLUSTER}},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, **spec},
    }
