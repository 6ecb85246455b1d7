"""What machinelog knows about one kind of Kubernetes object: where it is, how to read it, what to write."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from engine.apis.meta import Raw
from statecharts.model.records import ConfigSeen, ObjectSeen
from statecharts.model.views import ObjectView


class Namespaces(NamedTuple):
    machine_api: str = "openshift-machine-api"
    cluster_api: str = "openshift-cluster-api"


@dataclass(frozen=True)
class Version:
    """A later version of a kind. Manifests are made in the first version, and moved to the one in use."""

    api_version: str
    view: Callable[[Raw], Any]
    status_patch: Callable[[Raw, Any, str], Raw] = lambda raw, desired, now: {}
    to_first: Callable[[Raw], Raw] = lambda raw: raw
    from_first: Callable[[Raw], Raw] = lambda manifest: manifest


@dataclass(frozen=True, eq=False)
class Kind:
    name: str  # in the log and in metrics
    api_version: str
    view: Callable[[Raw], Any]
    record: Callable[..., ObjectSeen] = ConfigSeen
    # The merge patches that make an object say what its projection does. The second is given the time too.
    patch: Callable[[Raw, Any], Raw] = lambda raw, desired: {}
    status_patch: Callable[[Raw, Any, str], Raw] = lambda raw, desired, now: {}
    namespaced: bool = False
    keeps_raw: bool = False  # for those that we publish to, or read more of than their view
    only: str = ""  # the one object of interest
    fixed_namespace: str = ""  # its namespace, if that is not the Machines'
    written: str = ""  # its `kind` in a manifest, if that is not `name` without a leading Capi
    part: str = ""  # what it belongs to, where a cluster has all of several kinds or none
    is_optional: bool = False  # only findings read it, so a failure to watch it is no finding itself
    matters: Callable[[Raw], bool] = lambda raw: True
    later_versions: tuple[Version, ...] = ()  # newest first

    def with_version(self, later: Version) -> "Kind":
        """Each object is then read and patched by its own apiVersion."""

        def version(raw: Raw) -> Any:
            return later if raw.get("apiVersion") == later.api_version else self

        return replace(
            self,
            view=lambda raw: version(raw).view(raw),
            status_patch=lambda raw, desired, now: version(raw).status_patch(raw, desired, now),
            later_versions=(later, *self.later_versions),
        )

    def version_of(self, raw: Raw) -> str:
        return later.api_version if (later := self._later(raw.get("apiVersion"))) else self.api_version

    def to_first_version(self, raw: Raw) -> Raw:
        return later.to_first(raw) if (later := self._later(raw.get("apiVersion"))) else raw

    def to_version(self, manifest: Raw, api_version: str) -> Raw:
        return later.from_first(manifest) if (later := self._later(api_version)) else manifest

    def _later(self, api_version: object) -> Version | None:
        return next((later for later in self.later_versions if later.api_version == api_version), None)

    @property
    def manifest_kind(self) -> str:
        return self.written or self.name.removeprefix("Capi")

    @cached_property
    def plural(self) -> str:
        return f"{self.manifest_kind.lower()}s"

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.only}"} if self.only else {}

    def fact(self, raw: Raw) -> ObjectSeen:
        view = self.view(raw)
        return self.record(entity=view.uid, view=view)

    def namespace(self, namespaces: Namespaces) -> str:
        is_capi = self.group.endswith("cluster.x-k8s.io")
        return self.fixed_namespace or (namespaces.cluster_api if is_capi else namespaces.machine_api)

    def path(self, namespaces: Namespaces, name: str = "", api_version: str = "") -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{self.namespace(namespaces)}" if self.namespaced else ""
        return f"{root}/{api_version or self.api_version}{scope}/{self.plural}" + (f"/{name}" if name else "")


def reference(kind: Kind, view: ObjectView, controller: bool = True) -> Raw:
    return owner_reference(kind.api_version, kind.manifest_kind, view, controller)


def owner_reference(api_version: str, kind: str, view: ObjectView, controller: bool = True) -> Raw:
    version = view.api_version or api_version
    identity = {"apiVersion": version, "kind": kind, "name": view.name, "uid": view.uid}
    return identity | {"controller": controller, "blockOwnerDeletion": True}
