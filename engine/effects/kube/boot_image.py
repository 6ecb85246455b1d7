"""Moves a set's AMI and Ignition stub together, and replaces its Machines that never joined."""

import base64
import hashlib

from engine.apis.core_v1.config_maps import boot_images_view
from engine.apis.kinds import BOOT_IMAGES, MACHINE_CONFIGURATION, SETS
from engine.apis.operator_v1.machine_configuration import machine_configuration_view
from engine.clients.kube import ApiError, Raw
from engine.clients.secrets import read_secret, read_user_data
from engine.cluster.machine_list import list_machines
from engine.cluster.pairs import fresh_if_served
from engine.effects.context import Context, Declined, Done, Refused, handles
from engine.effects.preconditions import fresh_nodes, our_set
from engine.effects.user_data import as_spec_3
from engine.effects.writes import delete_machines
from statecharts.model import names
from statecharts.model.aws import AwsSpec
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import RepairBootImage, ReplaceMachines
from statecharts.model.pairing import may_act_on
from statecharts.model.views import Ref, SetView
from statecharts.policies import boot_images
from statecharts.policies.images import RED_HAT


@handles(RepairBootImage)
async def repair_boot_image(context: Context, effect: RepairBootImage) -> Done:
    raw, view, spec = await _opted_in(context, effect.machine_set)
    if spec.image.id != effect.former_image:
        raise Declined(f"the set's image is {spec.image.id} now")
    image = await _current_image(context, effect)
    secret = await _new_secret(context, view, spec.user_data_secret, image)
    annotations = {
        names.FORMER_IMAGE_ANNOTATION: spec.image.id,
        names.FORMER_USER_DATA_ANNOTATION: spec.user_data_secret,
    }
    value = view.as_spelled({"ami": {"id": image}, "userDataSecret": {"name": secret}})
    provider = {"providerSpec": {"value": value}}
    changes = {"metadata": {"annotations": annotations}, "spec": {"template": {"spec": provider}}}
    await context.cluster.patch(SETS, raw, changes)
    return Done(f"Moved from {spec.image.id} to {image}, with the user data Secret {secret}")


@handles(ReplaceMachines)
async def replace_machines(context: Context, effect: ReplaceMachines) -> Done:
    _, view, _ = await _opted_in(context, effect.machine_set)
    nodes = await fresh_nodes(context)
    pairs = (await list_machines(context.cluster)).complete_under(view.api)
    listed = {pair.view.uid: pair for pair in pairs}
    joined = {mark for node in nodes for mark in (instance_in(node.provider_id), *node.ips) if mark}
    old, most = boot_images.to_replace(view, (pair.view for pair in pairs))
    confirmed = [
        machine
        for machine in old
        if Ref(machine.name, machine.uid) in effect.victims and may_act_on(machine)
        if joined.isdisjoint([machine.named_instance, *machine.addresses_of("InternalIP")])
    ][:most]
    if not confirmed:
        raise Declined("a fresh list shows no Machine that may be replaced now")
    await delete_machines(context, [listed[machine.uid] for machine in confirmed])
    deleted = ", ".join(machine.name for machine in confirmed)
    return Done(f"Deleted {deleted}, which never joined from the former image")


async def _opted_in(context: Context, ref: Ref) -> tuple[Raw, SetView, AwsSpec]:
    found = await our_set(context, ref)
    raw, view = found.raw, found.view
    operator = await fresh_if_served(context.cluster, MACHINE_CONFIGURATION, MACHINE_CONFIGURATION.only)
    settings = machine_configuration_view(operator) if operator else None
    why = boot_images.objection(context.cluster.fleet, view, settings)
    if why or view.aws is None or not boot_images.has_opted_in(view):
        raise Declined(why or "the set has not opted in")
    return raw, view, view.aws


async def _current_image(context: Context, effect: RepairBootImage) -> str:
    region = effect.access.region
    former = await context.lookups.image(effect.access, effect.former_image)
    if former is None:
        message = f"EC2 no longer lists {effect.former_image}, so it may be a custom image"
        raise Refused("ImageUnknown", message)
    stream = await context.cluster.fresh(BOOT_IMAGES, Ref(BOOT_IMAGES.only))
    id = boot_images_view(stream).image(former.architecture, region) if stream else ""
    if id == former.id:
        raise Declined(f"{id} is the current image")
    current = await context.lookups.image(effect.access, id) if id else None
    if current is None or current.architecture != former.architecture:
        message = f"coreos-bootimages names no {former.architecture} image that {region} has"
        raise Refused("NoCurrentImage", message)
    if former.owner not in (RED_HAT, current.owner):
        message = f"{former.id} is a custom image, of account {former.owner}, and is left alone"
        raise Refused("CustomImage", message)
    return id


async def _new_secret(context: Context, view: SetView, former: str, image: str) -> str:
    """Other sets share the former Secret, so it is never edited."""
    kube, namespace = context.cluster.kube, view.namespace
    suffix = hashlib.sha256(f"{view.uid}/{former}/{image}".encode()).hexdigest()[:8]
    name = f"{view.name[:200]}-user-data-{suffix}"
    data = await read_secret(kube, namespace, former)
    try:
        data["userData"] = as_spec_3(data.get("userData", b""))
    except ValueError as error:
        raise Refused("StubNotConverted", f"Secret {namespace}/{former} {error}") from None
    encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
    secret = {"metadata": {"name": name}, "data": encoded}
    try:
        await kube.write("POST", f"/api/v1/namespaces/{namespace}/secrets", secret)
    except ApiError as error:
        if error.status != 409:  # its message is left out, since a webhook may quote the Secret
            message = f"Cannot create Secret {namespace}/{name} (HTTP {error.status})"
            raise Refused(f"Http{error.status}", message) from None
        if await read_user_data(kube, namespace, name) != data["userData"]:
            raise Refused("SecretExists", f"Secret {namespace}/{name} exists, with other user data") from None
    return name
