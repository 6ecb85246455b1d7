"""Reads dumps in this process, as the commands do."""

from engine.cli.files import read_files
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply


def read(*paths, **how):
    fleet = Fleet()
    read_files(list(map(str, paths)), None, lambda record: apply(fleet, record) or True, **how)
    return fleet


def saved(folder, data, name="dump.yaml"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name
