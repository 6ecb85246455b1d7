"""The Cluster API's versions on a real API server: an upgrade, and a conversion webhook that is down."""

import base64
import copy
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engine.sandbox.kube import CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, CRDS, ApiError
from engine.sandbox.waiting import until
from tests.capi_conversion import to_v1beta2
from tests.e2e.driver import condition, name_of
from tests.sandbox.crds import strictest_capi_crds


class Converter(BaseHTTPRequestHandler):
    """Only upwards. So whoever goes on speaking v1beta1 fails, as after a take-over."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        is_up = request["desiredAPIVersion"].endswith("v1beta2")
        review["response"] = {
            "uid": request["uid"],
            "result": {"status": "Success" if is_up else "Failure"},
            "convertedObjects": list(map(to_v1beta2, request["objects"])),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *_):
        pass


@contextmanager
def conversion_webhook(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Converter) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        authority = base64.b64encode((folder / "ca.crt").read_bytes()).decode()
        try:
            yield {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": authority}
        finally:
            server.shutdown()


def upgrade(cluster, webhook=None):
    """The CRDs change in place. The objects stay in etcd as v1beta1, until each is next written."""
    for crd in strictest_capi_crds("v1beta2"):
        spec = copy.deepcopy({key: crd["spec"][key] for key in ("versions", "conversion")})
        if webhook:
            spec["conversion"]["webhook"]["clientConfig"] = webhook
        cluster.kube.patch(f"{CRDS}/{name_of(crd)}", {"spec": spec})
    cluster.kube.capi_version, cluster.sandbox.installed_capi = "v1beta2", None


def until_listed(cluster):
    def can_list():
        try:
            return [cluster.kube.list(path) for path in (CAPI_MACHINES, CAPI_SETS, CAPI_CLUSTERS)]
        except ApiError:
            return False

    until(can_list, "v1beta2 to be served")


@pytest.mark.parametrize("capi_version", ["v1beta1"])
def test_an_upgrade_under_a_running_daemon_loses_nothing(cluster):
    kube, cluster.expects_refusals = cluster.kube, True  # until the admission plugins know v1beta2
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.stage.apply_capi_set("new", 1)
    cluster.add_set("old", 1)
    cluster.until_ready(2)
    until(lambda: len(kube.list(CAPI_MACHINES)) == 2, "the mirror")
    instances = {host.id for host in cluster.ec2.living()}

    # With the webhook down, nothing that is stored can be read. A set that has no mirror carries on.
    upgrade(cluster)
    until(
        lambda: "APIUnavailable" in [finding["code"] for finding in cluster.daemon.findings()], "the finding"
    )
    until(lambda: cluster.daemon.get("/readyz")[0] == 200, "the daemon to be ready")
    cluster.add_set("plain", 1)
    cluster.until_ready(3)
    cluster.scale("plain", 0)
    cluster.until_ready(2)

    with conversion_webhook(cluster.sandbox.folder) as webhook:
        upgrade(cluster, webhook)
        until_listed(cluster)
        kube.patch(f"{CAPI_SETS}/new/scale", {"spec": {"replicas": 2}})
        cluster.until_ready(3)
        until(
            lambda: (
                [condition(machine, "Available").get("status") for machine in kube.list(CAPI_MACHINES)]
                == ["True"] * 3
            ),
            "the conditions of v1beta2",
        )
        cluster.until_findings()
        assert instances < {host.id for host in cluster.ec2.living()}
        for path in (CAPI_MACHINES, CAPI_SETS, CAPI_CLUSTERS):  # stores each as v1beta2
            for raw in kube.list(path):
                kube.patch(f"{path}/{name_of(raw)}", {"metadata": {"annotations": {"stored": "again"}}})
