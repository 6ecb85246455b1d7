"""Where a command finds the cluster, the log and its files. Each field is an option: see `options.py`."""

import os
from dataclasses import dataclass
from pathlib import Path

from engine.apis.kind import Namespaces
from engine.cli import values


@dataclass(frozen=True)
class Cluster:
    kubeconfig: str | None = None
    namespace: str = Namespaces().machine_api
    capi_namespace: str = Namespaces().cluster_api

    @property
    def namespaces(self) -> Namespaces:
        return Namespaces(
            values.namespace(self.namespace, "--namespace"),
            values.namespace(self.capi_namespace, "--capi-namespace"),
        )


@dataclass(frozen=True)
class Servers(Cluster):
    nats: str | None = None
    cluster: str | None = None
    nats_creds: Path | None = None
    nats_ca: Path | None = None
    nats_cert: Path | None = None
    nats_key: Path | None = None
    data_dir: Path | None = None

    @property
    def nats_files(self) -> tuple[Path | None, ...]:
        """The data directory's own server takes none."""
        return (self.nats_creds, self.nats_ca, self.nats_cert, self.nats_key) if self.nats else ()

    @property
    def folder(self) -> Path:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        return self.data_dir or state / "machinelog"


@dataclass(frozen=True)
class Source(Servers):
    file: list[str] | None = None
    now: str | None = None
    skips_default_log: bool = False  # the one field that is no option
