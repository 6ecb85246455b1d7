"""Small equivalents of the webhooks and admission policies that OpenShift 4.21 puts around the Cluster API.

OpenShift's own are used where they are at hand. The policies need the Cluster API served as v1beta2.
"""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import yaml

from engine.sandbox.capi_manifests import closed_client_config
from engine.sandbox.kube import CAPI_NAMESPACE, NAMESPACE, ApiError, Kube, Object
from engine.sandbox.waiting import until
from tests.places import SHARED

API_VERSION = "admissionregistration.k8s.io/v1"
MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
PATHS = {
    MUTATING: f"/apis/{API_VERSION}/mutatingwebhookconfigurations",
    VALIDATING: f"/apis/{API_VERSION}/validatingwebhookconfigurations",
    POLICY: f"/apis/{API_VERSION}/validatingadmissionpolicies",
    BINDING: f"/apis/{API_VERSION}/validatingadmissionpolicybindings",
}
MAPI, CAPI = "machine.openshift.io/v1beta1", "cluster.x-k8s.io/v1beta2"
CAPA = "infrastructure.cluster.x-k8s.io/v1beta2"
UPSTREAM = SHARED / "openshift-4.21"
EXEMPT = (
    f"system:serviceaccount:{NAMESPACE}:machine-api-controllers",
    f"system:serviceaccount:{CAPI_NAMESPACE}:cluster-capi-operator",
)


def strictest_webhooks():
    """Their servers are down: every one is pointed at a closed loopback port."""
    found, closed = _upstream("cluster-api-webhooks.yaml"), closed_client_config()
    for configuration in found:
        for webhook in configuration["webhooks"]:
            webhook["clientConfig"] = closed
    return found or webhook_configurations()


def strictest_policies():
    return _upstream("admission-policies.yaml") or policies()


def _upstream(name):
    path = UPSTREAM / name
    return list(filter(None, yaml.safe_load_all(path.read_text()))) if path.exists() else []


def webhook_configurations() -> list[Object]:
    """The four that the stock Cluster API controllers serve, with those controllers stopped."""
    table = [
        ("capi-mutating", MUTATING, "default", CAPI, ["machine", "machineset"]),
        ("capi-validating", VALIDATING, "validation", CAPI, ["machine", "machineset"]),
        ("capa-mutating", MUTATING, "mutation", CAPA, ["awsmachine"]),
        ("capa-validating", VALIDATING, "validation", CAPA, ["awsmachine", "awsmachinetemplate"]),
    ]
    return [
        _object(
            kind,
            f"{name}-webhook-configuration",
            webhooks=[
                _webhook(
                    f"{verb}.{resource}.{api.partition('/')[0]}",
                    _rule(api, f"{resource}s", "CREATE", "UPDATE"),
                )
                for resource in guarded
            ],
        )
        for name, kind, verb, api, guarded in table
    ]


def policies() -> list[Object]:
    """The two that let only the stock controllers change a mirror Machine, and their bindings."""
    return [
        *_mirror_policy(
            "machine-api-machine-vap",
            mirror=(MAPI, NAMESPACE),
            source=(CAPI, CAPI_NAMESPACE),
            is_mirror="object.?status.?authoritativeAPI.orValue('') == 'ClusterAPI'",
        ),
        *_mirror_policy(
            "cluster-api-machine-vap",
            mirror=(CAPI, CAPI_NAMESPACE),
            source=(MAPI, NAMESPACE),
            is_mirror="params.?status.?authoritativeAPI.orValue('') == 'MachineAPI'",
        ),
    ]


def install(kube: Kube, objects: Sequence[Object]) -> None:
    """Returns once they are enforced."""
    for manifest in objects:
        kube.create(PATHS[manifest["kind"]], manifest)
    until_in_effect(kube)


def remove(kube: Kube, objects: Sequence[Object]) -> None:
    """Returns once they are no longer enforced. Some may be gone already."""
    _delete(kube, objects)
    until_in_effect(kube)


@contextmanager
def installed(kube: Kube, objects: Sequence[Object]) -> Iterator[None]:
    try:
        install(kube, objects)
        yield
    finally:
        remove(kube, objects)


def until_in_effect(kube: Kube) -> None:
    """Waits until the API server enforces the webhooks and policies as they are stored now.

    It learns of each kind through a watch, in order. So once a newer object of that kind refuses a dry run,
    all earlier changes have arrived. A policy also needs its parameters' kind, which is found separately.
    """
    rule = _rule("/v1", "configmaps", "CREATE")
    probes: dict[str, list[Object]] = {}
    for kind in (MUTATING, VALIDATING):
        name, selector = _probe_name()
        probes[name] = [_object(kind, name, webhooks=[_webhook(name, rule) | selector])]
    parameters = {json.dumps(policy["spec"].get("paramKind")) for policy in kube.list(PATHS[POLICY])}
    for parameter_kind in parameters or {"null"}:
        name, selector = _probe_name()
        spec = {
            "paramKind": json.loads(parameter_kind),
            "matchConstraints": {"resourceRules": [rule]} | selector,
            "validations": [{"expression": "false", "message": "refused by the probe"}],
        }
        probes[name] = [_object(POLICY, name, spec=spec), _binding(name)]
    objects = [probe for group in probes.values() for probe in group]
    try:
        for probe in objects:
            kube.create(PATHS[probe["kind"]], probe)
        for name in probes:
            until(partial(_is_refused_by, kube, name), "the webhooks and policies to take effect")
    finally:
        _delete(kube, objects)


def _probe_name() -> tuple[str, Object]:
    name = f"{secrets.token_hex(4)}.probe.machinelog.io"
    return name, {"objectSelector": {"matchLabels": {"probe": name}}}


def _is_refused_by(kube: Kube, name: str) -> bool:
    body = {"metadata": {"name": "probe", "labels": {"probe": name}}}
    try:
        kube.create("/api/v1/namespaces/default/configmaps?dryRun=All", body)
    except ApiError as error:
        return "failed calling webhook" in str(error) or "refused by the probe" in str(error)
    return False


def _delete(kube: Kube, objects: Sequence[Object]) -> None:
    for manifest in objects:
        kube.delete(f"{PATHS[manifest['kind']]}/{manifest['metadata']['name']}")


def _mirror_policy(
    name: str, mirror: tuple[str, str], source: tuple[str, str], is_mirror: str
) -> list[Object]:
    """`mirror` and `source` are each an API version and a namespace."""
    conditions = {
        "check-only-non-service-account-requests": f"!(request.userInfo.username in {json.dumps(EXEMPT)})",
        "same-name": "params.metadata.name == object.metadata.name",
        "is-mirror": is_mirror,
    }
    reserved = "k.matches('^machine.openshift.io|cluster.x-k8s.io')"
    kept = {
        "spec": _unchanged("spec", "k != 'authoritativeAPI'"),
        "reserved labels": _unchanged("metadata.?labels", reserved),
        "reserved annotations": _unchanged("metadata.?annotations", reserved),
    }
    spec = {
        "failurePolicy": "Fail",
        "paramKind": {"apiVersion": source[0], "kind": "Machine"},
        "matchConstraints": {"resourceRules": [_rule(mirror[0], "machines", "UPDATE")]},
        "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
        "validations": [
            {"expression": expression, "message": f"The {part} of a mirror cannot be changed."}
            for part, expression in kept.items()
        ],
    }
    binding = _binding(
        name,
        paramRef={"namespace": source[1], "selector": {}, "parameterNotFoundAction": "Allow"},
        matchResources={"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": mirror[1]}}},
    )
    return [_object(POLICY, name, spec=spec), binding]


def _unchanged(field: str, is_guarded: str) -> str:
    """In CEL: the old and the new object agree on every key `k` of this map that is guarded."""
    new, old = (f"dyn({side}).?{field}.orValue({{}})" for side in ("object", "oldObject"))
    return " && ".join(
        f"{this}.all(k, !({is_guarded}) || (k in {other} && {other}[k] == {this}[k]))"
        for this, other in ((new, old), (old, new))
    )


def _binding(policy: str, **spec: object) -> Object:
    return _object(BINDING, policy, spec={"policyName": policy, "validationActions": ["Deny"], **spec})


def _webhook(name: str, rule: Object) -> Object:
    return {
        "name": name,
        "rules": [rule],
        "clientConfig": closed_client_config(),
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }


def _rule(api_version: str, resource: str, *operations: str) -> Object:
    group, version = api_version.split("/")
    return {"apiGroups": [group], "apiVersions": [version], "resources": [resource], "operations": operations}


def _object(kind: str, name: str, **fields: object) -> Object:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, **fields}
