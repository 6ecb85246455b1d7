"""`machinelog run` as a process of its own, pointed at a sandbox, and the commands that read its log."""

import json
import subprocess
import sys
from pathlib import Path

import urllib3

from engine.errors import UserError
from engine.ports import reserved_port
from engine.processes import Child
from engine.sandbox.kube import Object
from engine.sandbox.waiting import until

MACHINELOG = (sys.executable, "-P", "-m", "engine")


class Daemon:
    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        """The log is kept in `folder`, unless `env` sets MACHINELOG_NATS."""
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = folder / "data"
        self.env = env | {"MACHINELOG_DATA_DIR": str(self.data_dir)}
        self.address = f"127.0.0.1:{reserved_port()}"
        self._log = folder / "machinelog.log"
        self.process: Child | None = None

    def launch(self, *flags: str) -> Child:
        self.process = self._spawn("run", "--listen", self.address, *flags)
        return self.process

    def _spawn(self, *argv: str) -> Child:
        return Child([*MACHINELOG, *argv], self._log, self.env)

    def start(self, *flags: str) -> None:
        """Returns once it is ready, as leader or as standby."""
        process = self.launch(*flags)

        def is_ready() -> bool:
            if not process.alive():
                raise UserError(f"The daemon stopped:\n{process.tail(20)}")
            return self.get("/readyz")[0] == 200

        until(is_ready, "the daemon to be ready")

    def stop(self) -> int | None:
        return self.process.stop() if self.process else None

    def output(self) -> str:
        return self._log.read_text() if self._log.exists() else ""

    def get(self, path: str) -> tuple[int, str]:
        try:
            response = urllib3.request("GET", f"http://{self.address}{path}", retries=False, timeout=10)
        except urllib3.exceptions.HTTPError:
            return 0, ""
        return response.status, response.data.decode()

    def command(self, *argv: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*MACHINELOG, *argv], env=self.env, input="", capture_output=True, text=True)

    def read(self, *argv: str) -> str:
        done = self.command(*argv)
        if done.returncode not in (0, 1) or "Traceback" in done.stderr:
            raise UserError(f"machinelog {' '.join(argv)} failed: {done.stderr.strip()}")
        return done.stdout

    def status(self) -> Object:
        return dict(json.loads(self.read("status", "-o", "json")))

    def findings(self) -> list[Object]:
        return list(json.loads(self.read("diagnose", "-o", "json"))["findings"])
