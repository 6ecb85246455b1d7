"""What `machinelog run` was asked to do."""

from dataclasses import dataclass
from pathlib import Path

from statecharts.records import Settings


@dataclass(frozen=True)
class Options:
    duties: tuple[str, ...]
    nats: str | None
    data_dir: Path
    kubeconfig: str | None
    namespace: str
    listen: tuple[str, int]
    settings: Settings
    startup_timeout: float
    ec2_poll: float
