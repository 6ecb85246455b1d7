"""Fetches etcd and the Kubernetes programs from conda-forge, once, into the cache."""

import asyncio
import fcntl
from collections.abc import Callable
from pathlib import Path

import rattler

from engine.errors import UserError
from engine.processes import cache_dir

KUBERNETES = "1.34"
PACKAGES = ["etcd", f"kubernetes-server {KUBERNETES}.*", f"kubernetes-client {KUBERNETES}.*"]


def control_plane_programs(progress: Callable[[str], None]) -> Path:
    """The folder that holds etcd, kubectl and the programs of the control plane."""
    return fetched(f"kubernetes-{KUBERNETES}", PACKAGES, f"etcd and Kubernetes {KUBERNETES}", progress)


def fetched(folder: str, packages: list[str], title: str, progress: Callable[[str], None]) -> Path:
    prefix = cache_dir() / folder
    complete = prefix / ".complete"
    with (cache_dir() / "kubernetes.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            progress(f"Fetching {title} from conda-forge (once)")
            try:
                asyncio.run(_install(prefix, packages))
            except Exception as error:  # rattler's errors share no base class
                raise UserError(f"Cannot fetch {title} from conda-forge: {error}") from None
            complete.touch()
    return prefix / "bin"


async def _install(prefix: Path, packages: list[str]) -> None:
    gateway, system = rattler.Gateway(cache_dir() / "repodata"), rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, gateway, virtual_packages=system)
    await rattler.install(records, prefix, cache_dir=cache_dir() / "conda", show_progress=False)
