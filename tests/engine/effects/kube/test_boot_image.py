"""Only a set that opted in is moved to the current boot image."""

import base64
import json

from engine.sandbox import manifests
from engine.sandbox.kube import OPERATOR_CONFIG_MAPS, SECRETS, SETS
from statecharts.model.effects import RepairBootImage, ReplaceMachines
from tests.engine.effects.cluster import ACCESS, provider, ref
from tests.simulation.checks import is_deleted

OLD = provider(ami={"id": "ami-old"}, userDataSecret={"name": "old-user-data"})


def set_up(cluster):
    """Gives the set, and the owner of each image."""
    owners = {"ami-old": "publisher", "ami-new": "publisher"}
    cluster.ec2.answers["describe_images"] = lambda ImageIds: {
        "Images": [{"ImageId": id, "OwnerId": owners[id], "Architecture": "x86_64"} for id in ImageIds]
    }
    cluster.api.create(OPERATOR_CONFIG_MAPS, manifests.boot_images("ami-new"))
    cluster.add_secret("old-user-data", json.dumps(manifests.OLD_STUB))
    return cluster.add_managed_set("web", 1, OLD), owners


def opt_in(cluster):
    cluster.annotate("web", "machinelog.io/repair-boot-image", "true", SETS)


def user_data(cluster, name):
    return json.loads(base64.b64decode(cluster.api.get(SECRETS, name)["data"]["userData"]))


async def test_a_key_in_another_letter_case_is_the_one_that_is_patched(cluster):
    web, _ = set_up(cluster)
    value = {"userDataSecret": None, "userdatasecret": {"name": "old-user-data"}}
    cluster.edit("web", SETS, template={"spec": {"providerSpec": {"value": value}}})
    opt_in(cluster)
    await cluster.handler.done(RepairBootImage(ref(web), ACCESS, "ami-old"))
    now = cluster.api.get(SETS, "web")["spec"]["template"]["spec"]["providerSpec"]["value"]
    assert now["userdatasecret"]["name"].startswith("web-user-data-") and "userDataSecret" not in now


async def test_the_image_and_the_user_data_move_together_and_then_the_machine_is_replaced(cluster):
    web, _ = set_up(cluster)
    machine, _ = cluster.add_provisioned_machine("a", web, OLD)
    repair, replace = RepairBootImage(ref(web), ACCESS, "ami-old"), ReplaceMachines(ref(web), (ref(machine),))
    for effect in (repair, replace):
        assert "not opted in" in await cluster.handler.declined(effect)
    opt_in(cluster)
    assert "no Machine that may be replaced" in await cluster.handler.declined(replace)

    await cluster.handler.done(repair)
    now = cluster.api.get(SETS, "web")["spec"]["template"]["spec"]["providerSpec"]["value"]
    assert now["ami"] == {"id": "ami-new"}
    assert user_data(cluster, now["userDataSecret"]["name"])["ignition"]["version"] == "3.1.0"
    assert user_data(cluster, "old-user-data") == manifests.OLD_STUB
    await cluster.handler.done(replace)
    assert is_deleted(cluster.machine("a"))


async def test_a_custom_image_is_left_alone(cluster):
    web, owners = set_up(cluster)
    opt_in(cluster)
    effect, owners["ami-old"] = RepairBootImage(ref(web), ACCESS, "ami-old"), "123456789012"
    assert (await cluster.handler.refused(effect)).code == "CustomImage" and cluster.handler.writes == []
    owners["ami-old"] = "publisher"
    await cluster.handler.done(effect)
