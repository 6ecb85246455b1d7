"""What points a person's shell at the sandbox, for `demo --keep`."""

import shlex
from pathlib import Path

from engine.sandbox.cluster import Sandbox
from engine.sandbox.daemon import MACHINELOG, Daemon

# What a finding suggests must never reach the cluster or the account that the shell was set up for.
FORGET = r"unset $(env | sed -n -E 's/^((AWS|MACHINELOG)_[A-Za-z0-9_]*)=.*/\1/p')"


def write_env(folder: Path, sandbox: Sandbox, daemon: Daemon) -> Path:
    """A file to source. It also puts kubectl, an `oc` that runs it, and this machinelog on PATH."""
    tools = folder / "bin"
    tools.mkdir()
    kubectl = shlex.join([str(sandbox.kubectl), "--cache-dir", str(folder / "kubectl")])
    for name, script in {
        "kubectl": f'exec {kubectl} "$@"',
        "oc": f'[ "$1" = adm ] && shift\nexec {kubectl} "$@"',
        "machinelog": f'exec {shlex.join(MACHINELOG)} "$@"',
    }.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    variables = sandbox.aws_env() | {
        "KUBECONFIG": str(sandbox.control_plane.kubeconfig),
        "MACHINELOG_DATA_DIR": str(daemon.data_dir),
        "DEMO_DAEMON": str(daemon.process.pid) if daemon.process else "",
    }
    lines = [FORGET, *(f"export {name}={shlex.quote(value)}" for name, value in variables.items())]
    path = folder / "env"
    path.write_text("\n".join([*lines, f'export PATH={shlex.quote(str(tools))}:"$PATH"\n']))
    return path
