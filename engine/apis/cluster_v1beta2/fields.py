"""Moves fields between v1beta2 and v1beta1, so that views, templates and mirrors are written only once."""

from engine.apis.cluster_v1beta1.conversion import CAPA, CAPI
from engine.apis.machine_v1beta1.machines import Count, DeletePolicy
from engine.apis.meta import Raw, Wire, WireCondition, compact, read, seconds_in

V1BETA2 = "cluster.x-k8s.io/v1beta2"
TIMEOUTS = ("nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout")


class SetDeletion(Wire, frozen=True):
    order: DeletePolicy = ""


class Deprecated(Wire, frozen=True):
    v1beta1: Raw = {}


class Status(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[WireCondition, ...] = ()
    deprecated: Deprecated = Deprecated()


def machine_to_v1beta1(raw: Raw) -> Raw:
    return raw | {"apiVersion": CAPI, "spec": _spec_to_v1beta1(raw.get("spec"), "spec"), **_status(raw)}


def set_to_v1beta1(raw: Raw) -> Raw:
    spec = dict(read(raw.get("spec"), Raw, "spec"))
    template = read(spec.get("template"), Raw, "spec.template")
    machine = _spec_to_v1beta1(template.get("spec"), "spec.template.spec")
    moved = {
        "deletePolicy": read(spec.pop("deletion", None), SetDeletion, "spec.deletion").order,
        "machineNamingStrategy": spec.pop("machineNaming", None),
        "minReadySeconds": machine.get("minReadySeconds"),
        "template": template | {"spec": machine},
    }
    return raw | {"apiVersion": CAPI, "spec": spec | compact(moved), **_status(raw)}


def machine_from_v1beta1(manifest: Raw) -> Raw:
    return manifest | {"apiVersion": V1BETA2, "spec": _spec_from_v1beta1(manifest["spec"])}


def set_from_v1beta1(manifest: Raw) -> Raw:
    """v1beta2 refuses an empty object where v1beta1 took one."""
    spec = dict(manifest["spec"])
    machine = _spec_from_v1beta1(spec["template"]["spec"])
    machine |= compact({"minReadySeconds": spec.pop("minReadySeconds", None)})
    moved = {
        "deletion": compact({"order": spec.pop("deletePolicy", None)}),
        "machineNaming": spec.pop("machineNamingStrategy", None),
        "template": compact(spec["template"] | {"spec": machine}),
    }
    return manifest | {"apiVersion": V1BETA2, "spec": spec | compact(moved)}


def in_v1beta2_words(message: str) -> str:
    for name in TIMEOUTS:
        message = message.replace(f"spec.{name}:", f"spec.deletion.{name}Seconds:")
    return message


def _spec_to_v1beta1(given: object, path: str) -> Raw:
    spec = dict(read(given, Raw, path))
    deletion = read(spec.pop("deletion", None), Raw, f"{path}.deletion")
    for name in TIMEOUTS:
        if (seconds := deletion.get(f"{name}Seconds")) is not None:
            spec[name] = f"{read(seconds, Count, f'{path}.deletion.{name}Seconds')}s"
    if spec.get("minReadySeconds") is not None:
        read(spec["minReadySeconds"], Count, f"{path}.minReadySeconds")
    return spec


def _spec_from_v1beta1(given: Raw) -> Raw:
    spec = dict(given)
    deletion = {f"{name}Seconds": int(seconds_in(spec.pop(name), name)) for name in TIMEOUTS if name in spec}
    reference = {key: spec["infrastructureRef"][key] for key in ("kind", "name")}
    reference["apiGroup"] = CAPA.partition("/")[0]
    return spec | compact({"deletion": deletion}) | {"infrastructureRef": reference}


def _status(raw: Raw) -> Raw:
    status = read(raw.get("status"), Status, "status")
    given, old = raw.get("status") or {}, status.deprecated.v1beta1
    moved = {"conditions": old.get("conditions"), "v1beta2": {"conditions": given.get("conditions")}}
    if status.phase == "Failed":  # by themselves, the failure fields are no longer terminal
        moved |= {key: old.get(key) for key in ("failureReason", "failureMessage")}
    return {"status": given | moved}
