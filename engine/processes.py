"""Child processes that never outlive their parent, and the folders that they need."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NoReturn

PR_SET_PDEATHSIG = 1

# Linux sends the parent-death signal when the spawning *thread* ends, so one lasting thread spawns all.
_spawner = ThreadPoolExecutor(1, thread_name_prefix="spawner")


def cache_dir() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "machinelog"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="machinelog-")


def scratch_dir() -> str:
    """A private folder for CA bundles that libraries want as files. A signal may leave it behind."""
    return _scratch().name


@cache
def _unlinked(content: bytes) -> IO[bytes]:
    file = TemporaryFile()  # noqa: SIM115 - it stays open for as long as the process lives
    file.write(content)
    file.flush()
    return file


def nameless_file(content: bytes) -> str:
    """The path of a file that is in no folder, so that it ends with this process, however that ends."""
    file = _unlinked(content)
    file.seek(0)  # on macOS, whoever opens the path shares this position
    return f"/dev/fd/{file.fileno()}"


def exit_now() -> NoReturn:
    """Python's own exit would wait for threads whose AWS calls hang. The next run resolves those."""
    _scratch().cleanup()
    sys.stderr.flush()
    os._exit(0)


def _ending_with_parent(how: signal.Signals) -> Callable[[], object] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, int(how))


class Child:
    """A process in a session of its own, so that Ctrl-C reaches only the parent, which stops it in order."""

    def __init__(
        self,
        argv: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        if_orphaned: signal.Signals = signal.SIGKILL,
    ) -> None:
        self.name = Path(argv[0]).name
        self.log = log
        with log.open("ab") as output:
            self._process = _spawner.submit(
                subprocess.Popen,
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=env,
                pass_fds=pass_fds,
                start_new_session=True,
                preexec_fn=_ending_with_parent(if_orphaned),
            ).result()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def returncode(self) -> int | None:
        return self._process.poll()

    def alive(self) -> bool:
        return self.returncode is None

    def stop(self, grace: float = 10) -> int:
        self._process.terminate()
        try:
            return self._process.wait(grace)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self._process.kill()
        return self._process.wait()

    def tail(self, lines: int = 5) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])
