"""The sandbox's daemon, with each of its processes started by `tests/forking.py`."""

import os

from engine.processes import Child
from engine.sandbox.daemon import Daemon
from tests import forking
from tests.commands import machinelog


class ForkedChild(Child):
    def __init__(self, argv, log, env):
        self.name, self.log = "machinelog", log
        log.touch()
        self._process = forking.Fork(argv, env, os.devnull, log, log)


class ForkedDaemon(Daemon):
    def _spawn(self, *argv):
        return ForkedChild(argv, self._log, self.env) if forking.can_fork(self.env) else super()._spawn(*argv)

    def kill(self):
        if self.process:
            self.process.kill()

    def command(self, *argv, input=""):
        return machinelog(*argv, env=self.env, input=input)
