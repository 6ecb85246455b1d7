"""Starts and stops the whole sandbox."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import urllib3
import yaml

from engine.log.binary import nats_server
from engine.ports import listens, reserved_port
from engine.processes import Child
from engine.sandbox import capi_manifests, manifests
from engine.sandbox.account import Account
from engine.sandbox.cloud_controller import CloudController
from engine.sandbox.control_plane import BASIC_CONTROLLERS, WORKLOAD_CONTROLLERS, ControlPlane
from engine.sandbox.ec2 import Ec2
from engine.sandbox.faults import Faults
from engine.sandbox.kube import (
    AWS_CLUSTERS,
    CAPI_CLUSTERS,
    CAPI_NAMESPACE,
    CLUSTER_VERSIONS,
    CONFIG_MAPS,
    CRDS,
    CSRS,
    INFRASTRUCTURES,
    NAMESPACE,
    NODES,
    OPERATOR_CONFIG_MAPS,
    PODS,
    SECRETS,
    ApiError,
    Mirror,
    Object,
)
from engine.sandbox.kubelets import Approver, Kubelets
from engine.sandbox.pods import PodCollector
from engine.sandbox.programs import control_plane_programs
from engine.sandbox.waiting import until
from statecharts.model.names import BOOTSTRAPPER


def own_crds() -> list[Path]:
    here = Path(__file__).parent
    in_checkout = here.parents[1] / "deploy" / "crds"
    return sorted((here / "crds" if (here / "crds").is_dir() else in_checkout).glob("*.yaml"))


class Sandbox:
    """A context manager. One per process, since moto keeps its account in module state."""

    def __init__(
        self,
        folder: Path,
        crds: Iterable[Path | Object] = (),
        capi_version: str | None = "v1beta2",
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.folder = folder
        self._crds = list(crds) or own_crds()
        self._capi_version = capi_version
        self._progress = progress
        self._stopping = threading.Event()
        self._nats_port = reserved_port()
        self._nats: Child | None = None
        self.nats_url = f"nats://127.0.0.1:{self._nats_port}"
        self.playing = threading.Lock()  # held during each move of the simulated parts
        self.errors: list[Exception] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            programs = control_plane_programs(self._progress)
            self.kubectl = programs / "kubectl"
            self._progress("Starting etcd, kube-apiserver, nats-server and the simulated EC2")
            self.control_plane = ControlPlane(self.folder, programs)
            self.kube = self.control_plane.kube
            self.kube.capi_version = self._capi_version or self.kube.capi_version
            stack.callback(self.control_plane.stop)
            stack.callback(self.stop_nats)
            self.control_plane.start_etcd()
            self.start_nats()
            self.control_plane.start_api_server()
            self._install_crds(self._all_crds())
            self._start_controllers()
            self._install()
            self._play_along(stack)
            self._stack = stack.pop_all()
        return self

    def _start_controllers(self) -> None:
        self.control_plane.start_controller_manager(f"{BASIC_CONTROLLERS},{WORKLOAD_CONTROLLERS}")
        self.control_plane.start_scheduler()

    def _play_along(self, stack: ExitStack) -> None:
        self.ec2 = Ec2()
        self.ec2.start()
        stack.callback(self.ec2.stop)
        self.account = Account(self.ec2, manifests.CLUSTER)
        stack.callback(self._stopping.set)
        self._start_playing()

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def env(self) -> dict[str, str]:
        """The environment for a daemon that should see this sandbox, and nothing of the caller's AWS."""
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "MACHINELOG_"))}
        return kept | self.aws_env() | {"KUBECONFIG": str(self.control_plane.daemon_kubeconfig)}

    def aws_env(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.ec2.url,
            "AWS_ACCESS_KEY_ID": "sandbox-from-environment",
            "AWS_SECRET_ACCESS_KEY": "not-a-secret",
            "AWS_DEFAULT_REGION": manifests.REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def run_kubectl(self, *argv: str) -> subprocess.CompletedProcess[str]:
        given = ["--kubeconfig", self.control_plane.kubeconfig, "--cache-dir", self.folder / "kubectl"]
        return subprocess.run(
            [self.kubectl, *map(str, given), *argv], capture_output=True, text=True, check=False
        )

    def start_nats(self, *flags: str) -> None:
        argv = [str(nats_server()), "-a", "127.0.0.1", "-p", str(self._nats_port), "-js", *flags]
        self._nats = Child([*argv, "-sd", self.folder / "nats"], self.folder / "nats-server.log")
        until(lambda: listens(self._nats_port), "nats-server")

    def stop_nats(self) -> None:
        if self._nats:
            self._nats.kill()
            self._nats = None

    def install_secrets(self) -> None:
        secrets = {"aws-cloud-credentials": manifests.CREDENTIALS, "worker-user-data": manifests.USER_DATA}
        for name, data in secrets.items():
            self.kube.create(SECRETS, {"metadata": {"name": name}, "stringData": data})

    def install_infrastructure(self) -> None:
        kind = {"apiVersion": "config.openshift.io/v1", "kind": "Infrastructure"}
        self.kube.create(INFRASTRUCTURES, {**kind, "metadata": {"name": "cluster"}, "spec": {}})
        self.kube.patch(f"{INFRASTRUCTURES}/cluster/status", {"status": manifests.INFRASTRUCTURE_STATUS})

    def install_capi_cluster(self) -> None:
        """From now on there is somewhere to mirror to."""
        self.kube.create(AWS_CLUSTERS, capi_manifests.AWS_CLUSTER)
        self.kube.create(CAPI_CLUSTERS, capi_manifests.cluster(self.kube.capi_version))

    def replace_capi_crds(self, version: str, crds: list[Object]) -> None:
        """The Cluster API's objects go with the old CRDs, so none may have a finalizer."""
        paths = [f"{CRDS}/{each['metadata']['name']}" for each in crds]
        for path in paths:
            self.kube.delete(path)
        until(lambda: not any(map(self.kube.get, paths)), "the old CRDs to go")
        self._install_crds(crds)
        self.kube.capi_version = version
        self.control_plane.restart_controller_manager()

    def install_history(self, *versions: str) -> None:
        """Makes it a cluster that went through these versions, and now boots the account's image."""
        self.kube.create(CLUSTER_VERSIONS, manifests.cluster_version(*versions))
        self.kube.create(OPERATOR_CONFIG_MAPS, manifests.boot_images(self.account.image))

    def _all_crds(self) -> list[Object]:
        """One that was given takes the place of the sandbox's own."""
        loader, own = getattr(yaml, "CSafeLoader", yaml.SafeLoader), list(manifests.LOOSE_CRDS)
        if self._capi_version:
            own += [*capi_manifests.core_crds(self._capi_version), *capi_manifests.AWS_CRDS]
        given = (
            yaml.load(each.read_bytes(), loader) if isinstance(each, Path) else each for each in self._crds
        )
        return list({each["metadata"]["name"]: each for each in (*own, *given)}.values())

    def _install_crds(self, crds: list[Object]) -> None:
        for crd in crds:
            self.kube.create(CRDS, crd)

        def all_served() -> bool:
            states = [crd["status"].get("conditions") or [] for crd in self.kube.list(CRDS)]
            return all(any(c["type"] == "Established" and c["status"] == "True" for c in s) for s in states)

        self.control_plane.wait(all_served, "the CRDs")

    def _install(self) -> None:
        for name in (
            NAMESPACE,
            CAPI_NAMESPACE,
            "openshift-machine-config-operator",
            "openshift-cluster-machine-approver",
        ):
            self.kube.create("/api/v1/namespaces", {"metadata": {"name": name}})
        self.install_infrastructure()
        self.install_secrets()
        binding = {
            "metadata": {"name": "kubelets-ask-for-certificates"},
            "roleRef": {"kind": "ClusterRole", "name": "system:node-bootstrapper"},
            "subjects": [{"kind": "User", "name": BOOTSTRAPPER}, {"kind": "Group", "name": "system:nodes"}],
        }
        self.kube.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)

    def _start_playing(self) -> None:
        nodes, csrs, pods = (Mirror(self.kube, path, self._stopping) for path in (NODES, CSRS, PODS))
        self.kubelets = Kubelets(self.kube, self.ec2, self.account, nodes, csrs, pods)
        self.approver = Approver(self.kube, csrs)
        self.cloud_controller = CloudController(self.kube, self.ec2, nodes)
        self.pod_collector = PodCollector(self.kube, nodes, pods)
        config_maps = Mirror(self.kube, CONFIG_MAPS, self._stopping)
        self._faults = Faults(self.ec2, self.kubelets, config_maps, self._progress)
        threading.Thread(target=self._play, daemon=True).start()

    def _play(self) -> None:
        while not self._stopping.wait(0.05):
            for part in (
                self._faults,
                self.kubelets,
                self.approver,
                self.cloud_controller,
                self.pod_collector,
            ):
                try:
                    with self.playing:
                        part.tick()
                except (ApiError, urllib3.exceptions.HTTPError):
                    continue  # a lost race, or the API server is down: the next tick tries again
                except Exception as error:
                    self.errors.append(error)
