"""What `machinelog run` was asked to do."""

from dataclasses import dataclass
from pathlib import Path

from engine.sources.kinds import Namespaces
from statecharts.records import Settings


@dataclass(frozen=True)
class Options:
    duties: tuple[str, ...]
    nats: str | None
    data_dir: Path
    kubeconfig: str | None
    namespaces: Namespaces
    listen: tuple[str, int]
    settings: Settings
    startup_timeout: float
    ec2_poll: float
