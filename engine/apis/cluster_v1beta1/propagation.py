"""What a MachineSet's template passes on to the Machines that exist already.

An annotation on each Machine says what it was given, so that a key which the template drops can be removed,
and another's key is left alone.
"""

import msgspec

from engine.apis.digests import short_hash
from engine.apis.meta import Raw, Wire
from statecharts.model import names

SPEC_FIELDS = (
    "nodeDrainTimeout",
    "nodeVolumeDetachTimeout",
    "nodeDeletionTimeout",
    "minReadySeconds",
    "readinessGates",
    "taints",
)


class Propagated(Wire, frozen=True):
    hash: str = ""
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()


def template_hash(template: Raw) -> str:
    meta, spec = template.get("metadata") or {}, template.get("spec") or {}
    return short_hash([meta.get("labels") or {}, meta.get("annotations") or {}, *map(spec.get, SPEC_FIELDS)])


def last_propagated(annotations: dict[str, str]) -> Propagated:
    try:
        return msgspec.json.decode(annotations.get(names.PROPAGATED_ANNOTATION, "{}"), type=Propagated)
    except msgspec.DecodeError:  # it is then written anew
        return Propagated()


def receipt(template: Raw) -> dict[str, str]:
    meta = template.get("metadata") or {}
    labels, annotations = sorted(meta.get("labels") or ()), sorted(meta.get("annotations") or ())
    given = Propagated(template_hash(template), tuple(labels), tuple(annotations))
    return {names.PROPAGATED_ANNOTATION: msgspec.json.encode(given).decode()}


def metadata_changes(template: Raw, machine: Raw) -> Raw:
    """As a merge patch, for the Machine and for its AWSMachine."""
    meta, last = template.get("metadata") or {}, last_propagated(machine["metadata"].get("annotations") or {})
    identity = (names.CAPI_CLUSTER_LABEL, names.CAPI_SET_LABEL)
    return {
        "labels": {key: None for key in last.labels if key not in identity} | (meta.get("labels") or {}),
        "annotations": dict.fromkeys(last.annotations) | (meta.get("annotations") or {}),
    }


def with_template_spec(machine: Raw, template: Raw) -> Raw:
    kept = {key: value for key, value in machine["spec"].items() if key not in SPEC_FIELDS}
    given = {key: value for key, value in template["spec"].items() if key in SPEC_FIELDS}
    return machine | {"spec": kept | given}
