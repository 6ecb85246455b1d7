"""The nats-server that keeps the log in the data directory: on loopback, with a private token.

Whoever runs it holds `server.lock`, which the server inherits. So the lock is free only once the server has
gone, even if its parent was killed.
"""

import asyncio
import fcntl
import json
import os
import secrets
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import IO

import structlog

from engine.errors import UserError, cause_of
from engine.log.binary import can_sync_each_write, nats_server
from engine.ports import listens, reserved_port
from engine.processes import Child
from engine.waiting import in_background

LOCK_TIMEOUT = 60
WEDGED_SECONDS = 15

logger = structlog.get_logger()


def holds_a_log(folder: Path) -> bool:
    return (folder / "jetstream").is_dir()


def is_served(folder: Path) -> bool:
    return _running_url(folder) is not None


@asynccontextmanager
async def serving(folder: Path, is_refusing: Callable[[], bool] = lambda: False) -> AsyncIterator[str]:
    """Runs the server for the daemon, and starts it again if it dies. Gives its URL."""
    with _lock_file(folder, "daemon.lock") as daemon, _lock_file(folder, "server.lock") as lock:
        if not _try_lock(daemon):
            raise UserError(f"Another machinelog is running on {folder}. Stop it, or use another --data-dir.")
        await _wait_for(lock)
        with closing(_Server(folder, lock)) as server:
            await server.start()
            with in_background(server.keep_alive(is_refusing)):
                yield server.url


@asynccontextmanager
async def reading(folder: Path) -> AsyncIterator[str]:
    """The URL of the daemon's server, or of one that runs just for this reader."""
    if not holds_a_log(folder):
        raise UserError(f"There is no log in {folder}. `machinelog run --data-dir` starts one.")
    with _lock_file(folder, "reader.lock") as turn, _lock_file(folder, "server.lock") as lock:
        await _wait_for(turn)  # so that no reader leans on another's short-lived server
        for _ in range(LOCK_TIMEOUT * 20):
            if _try_lock(lock):
                with closing(_Server(folder, lock)) as server:
                    await server.start()
                    yield server.url
                return
            if (url := _running_url(folder)) is not None:
                fcntl.flock(turn, fcntl.LOCK_UN)
                yield url
                return
            await asyncio.sleep(0.05)
        raise UserError(f"The nats-server on {folder} does not answer. See nats-server.log there.")


class _Server:
    def __init__(self, folder: Path, lock: IO[str]) -> None:
        self._folder, self._lock = folder, lock
        self._port = reserved_port()
        self._child: Child | None = None
        self._token = "t" + secrets.token_hex(24)
        self.url = f"nats://{self._token}@127.0.0.1:{self._port}"

    def _configure(self, program: Path) -> Path:
        jetstream = {"store_dir": str(self._folder.resolve())}
        if can_sync_each_write(program):  # else it acknowledges what a power cut may still take back
            jetstream["sync_interval"] = "always"
        config = {"host": "127.0.0.1", "port": self._port, "authorization": {"token": self._token}}
        draft = self._folder / "nats.json.new"
        with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            json.dump(config | {"jetstream": jetstream}, file, indent=1, ensure_ascii=False)
        return draft.replace(self._folder / "nats.json")

    async def start(self) -> None:
        program = await asyncio.to_thread(nats_server)
        argv: list[str | Path] = [program, "-c", await asyncio.to_thread(self._configure, program)]
        log = self._folder / "nats-server.log"
        child = self._child = Child(argv, log, pass_fds=[self._lock.fileno()], if_orphaned=signal.SIGTERM)
        while not listens(self._port):
            if not child.alive():
                raise UserError(f"nats-server did not start on {self._folder}: {child.tail(1)}")
            await asyncio.sleep(0.02)

    async def keep_alive(self, is_refusing: Callable[[], bool]) -> None:
        """After a full disk the server takes nothing more until it is restarted, even with space freed."""
        refusals = 0
        while True:
            await asyncio.sleep(1)
            refusals = refusals + 1 if is_refusing() else 0
            if self._child and refusals >= WEDGED_SECONDS:
                refusals = 0
                await asyncio.to_thread(self._child.stop)
            if self._child and not self._child.alive():
                logger.error("nats-server has stopped; starting it again", status=self._child.returncode)
                try:
                    await self.start()
                except UserError as error:
                    logger.error(str(error))

    def close(self) -> None:
        if self._child:
            self._child.stop()


def _lock_file(folder: Path, name: str) -> IO[str]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return (folder / name).open("a")
    except OSError as error:
        raise UserError(f"Cannot use the data directory {folder}: {cause_of(error)}") from None


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _wait_for(file: IO[str]) -> None:
    for _ in range(LOCK_TIMEOUT * 20):
        if _try_lock(file):
            return
        await asyncio.sleep(0.05)
    raise UserError(f"Another process has held {file.name} for {LOCK_TIMEOUT} s.")


def _running_url(folder: Path) -> str | None:
    try:
        config = json.loads((folder / "nats.json").read_text())
    except FileNotFoundError:
        return None
    url = f"nats://{config['authorization']['token']}@127.0.0.1:{config['port']}"
    return url if listens(config["port"]) else None
