"""Runs machinelog as a user does."""

import subprocess

from engine.log.exports import writer
from engine.sandbox.daemon import MACHINELOG


def machinelog(*argv, **how):
    return subprocess.run([*MACHINELOG, *map(str, argv)], capture_output=True, text=True, check=False, **how)


def save(world, path):
    with path.open("wb") as file:
        write = writer(file)
        for record in world.records:
            write(record)
    return path
