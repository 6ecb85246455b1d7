"""OpenShift's own webhooks and admission policies where they are at hand, and else the sandbox's."""

import yaml

from engine.sandbox import admission
from tests.places import SHARED

UPSTREAM = SHARED / "openshift-4.21"


def strictest_webhooks():
    """Their servers are down: every one is pointed at a closed loopback port."""
    found, closed = _upstream("cluster-api-webhooks.yaml"), admission.closed_client_config()
    for configuration in found:
        for webhook in configuration["webhooks"]:
            webhook["clientConfig"] = closed
    return found or admission.webhook_configurations()


def strictest_policies():
    return _upstream("admission-policies.yaml") or admission.policies()


def _upstream(name):
    path = UPSTREAM / name
    return list(filter(None, yaml.safe_load_all(path.read_text()))) if path.exists() else []
