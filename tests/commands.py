"""Runs machinelog as a user does."""

import os
import subprocess

from engine.log.exports import writer
from engine.sandbox.daemon import MACHINELOG
from tests import forking


def machinelog(*argv, env=os.environ, **how):
    argv = [str(word) for word in argv]
    if forking.can_fork(env) and how.keys() <= {"input", "cwd"}:
        return forking.run(argv, env, **how)
    return subprocess.run([*MACHINELOG, *argv], env=env, capture_output=True, text=True, check=False, **how)


def save(world, path):
    with path.open("wb") as file:
        write = writer(file)
        for record in world.records:
            write(record)
    return path
