"""Ctrl-C ends a command without a traceback, whenever it comes."""

import json
import os
import signal
import subprocess
from contextlib import suppress

from engine.ports import reserved_port
from engine.sandbox.daemon import MACHINELOG
from tests.commands import machinelog


def test_ctrl_c_while_the_libraries_are_imported(tmp_path):
    assert machinelog("--version").returncode == 0
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")
    done = machinelog("--version", env=os.environ | {"PYTHONPATH": f"{tmp_path}:{os.getcwd()}"})
    assert (done.returncode, done.stderr) == (130, "")


def test_ctrl_c_again_and_again_stops_the_daemon_in_order(tmp_path):
    nowhere = f"127.0.0.1:{reserved_port()}"
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": f"http://{nowhere}"}}],
        "users": [{"name": "a", "user": {"token": "a"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    flags = ["--kubeconfig", tmp_path / "config", "--nats", f"nats://{nowhere}"]
    argv = [*MACHINELOG, "run", *flags, "--listen", f"127.0.0.1:{reserved_port()}"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as daemon:
        assert "Cannot reach the API server" in daemon.stderr.readline()
        while daemon.returncode is None:
            daemon.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                daemon.wait(0.001)
        assert daemon.returncode == 0 and daemon.stderr.read().endswith("Stopped\n")
