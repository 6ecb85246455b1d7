"""The Pod would bypass the cluster's proxy for AWS, or use it for the API server.

It is a warning.

Confirm: Compare the Pod's environment, or the ConfigMap `machinelog/proxy`, with the Proxy `cluster`.

Fix: Copy the cluster's settings into that ConfigMap with the command that the finding gives, or add the API
server's address to `NO_PROXY`. Then restart the Pods.
"""

from collections.abc import Mapping
from urllib.request import getproxies

from engine.clients.proxy import proxy_for
from engine.errors import without_password
from engine.preflight.survey import Survey
from projections.findings.rule import Problem, Rule, Run, Step

RULE = Rule("ProxyMisconfigured", __doc__)
CLUSTER_PROXY = "/apis/config.openshift.io/v1/proxies/cluster"
CONFIG_MAP = "/api/v1/namespaces/machinelog/configmaps/proxy"
API_SERVICE = "/api/v1/namespaces/default/services/kubernetes"
FIELDS = {"http": "httpProxy", "https": "httpsProxy", "no": "noProxy"}
RESTART = Run("oc -n machinelog rollout restart deployment machinelog")
# The values are fetched by the shell, since a proxy's URL may hold a password.
COPY = Run(
    "oc -n machinelog create configmap proxy "
    + " ".join(
        f"--from-literal={key.upper()}_PROXY=\"$(oc get proxy cluster -o jsonpath='{{.status.{field}}}')\""
        for key, field in FIELDS.items()
    )
    + " --dry-run=client -o yaml | oc apply -f -"
)


async def check(survey: Survey) -> None:
    status = (await survey.read(CLUSTER_PROXY, "the cluster's proxy settings") or {}).get("status") or {}
    clusters = {key: status.get(field) or "" for key, field in FIELDS.items()}
    ours = getproxies() if survey.is_in_pod else await _configured(survey)
    if ours is None:
        return
    source = "This Pod's environment" if survey.is_in_pod else "The ConfigMap machinelog/proxy"
    how = "Copy the cluster's settings, once the namespace exists, and restart the Pods:"
    copy: list[Step] = [how, COPY, RESTART]
    if (url := survey.ec2_url()) and (wanted := proxy_for(url, clusters)) and not proxy_for(url, ours):
        problem = Problem(
            severity="warning",
            kind="Proxy",
            name="cluster",
            headline="machinelog's Pod would call AWS directly, though the cluster uses a proxy for that",
            cause="OpenShift does not pass its proxy settings to Pods that it does not manage.",
            evidence=[
                f"The cluster reaches {without_password(url)} through {without_password(wanted)}",
                f"{source} gives no proxy for that address",
            ],
            fix=copy,
        )
        survey.report(RULE, problem)
    if (api := await _api_server(survey, ours)) and (used := proxy_for(api, ours)):
        problem = Problem(
            severity="warning",
            kind="ConfigMap",
            name="proxy",
            headline="machinelog's Pod would call the API server through the proxy",
            cause="NO_PROXY does not cover the service network, which an outside proxy cannot reach.",
            evidence=[f"{source} sends {api} to {without_password(used)}"],
            fix=copy if clusters["no"] else ["Add that address to NO_PROXY, and restart the Pods:", RESTART],
        )
        survey.report(RULE, problem)


async def _configured(survey: Survey) -> dict[str, str] | None:
    if (found := await survey.read(CONFIG_MAP, "the proxy settings of machinelog's Pod")) is None:
        return None
    return {name.lower().removesuffix("_proxy"): value for name, value in (found.get("data") or {}).items()}


async def _api_server(survey: Survey, ours: Mapping[str, str]) -> str:
    """Its address for a Pod."""
    if survey.is_in_pod:
        return survey.kube.address
    service = ours.get("https") and await survey.read(API_SERVICE, "the Pod's way to the API server")
    if not service:
        return ""
    address = service["spec"]["clusterIP"]
    return f"https://[{address}]" if ":" in address else f"https://{address}"
