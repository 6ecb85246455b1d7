"""Finds the nats-server program: on PATH, else in Debian's package, which unpacks without root."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from engine.errors import UserError
from engine.processes import cache_dir

HOW_TO_INSTALL = (
    "Install it (`apt install nats-server`, `brew install nats-server`, or a release from "
    "https://github.com/nats-io/nats-server) and put it on PATH, or name a running server with --nats."
)


def nats_server() -> Path:
    # Debian installs it under /usr/sbin, which a plain user's PATH lacks.
    found = shutil.which("nats-server", path=os.environ.get("PATH", os.defpath) + os.pathsep + "/usr/sbin")
    if found:
        return Path(found)
    cached = cache_dir() / "nats-server"
    with (cache_dir() / "nats-server.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not cached.exists():
            _unpack_debian_package(cached)
    return cached


def can_sync_each_write(program: Path) -> bool:
    """Servers before 2.10 do not start with the setting `sync_interval`."""
    said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"v(\d+)\.(\d+)", said)
    return version is not None and (int(version[1]), int(version[2])) >= (2, 10)


def _unpack_debian_package(target: Path) -> None:
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise UserError(f"nats-server is not on PATH. {HOW_TO_INSTALL}")
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        scratch = Path(name)
        (scratch / "lists" / "partial").mkdir(parents=True)
        # A fresh machine has no package lists, and only root may update the system's own.
        own_lists = ["-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}/cache"]
        run = partial(subprocess.run, cwd=scratch, check=True, capture_output=True, text=True)
        try:
            run(["apt-get", *own_lists, "update"])
            run(["apt-get", *own_lists, "download", "nats-server"])
            run(["dpkg-deb", "--extract", next(scratch.glob("*.deb")).name, "tree"])
        except subprocess.CalledProcessError as error:
            cause = (error.stderr.strip().splitlines() or ["no output"])[-1]
            raise UserError(
                f"nats-server is not on PATH, and {error.cmd[0]} could not get it ({cause}). {HOW_TO_INSTALL}"
            ) from None
        next(scratch.glob("tree/usr/*bin/nats-server")).replace(target)
