"""What both directions share."""

from engine.apis.meta import Raw

CAPI = "cluster.x-k8s.io/v1beta1"
CAPA = "infrastructure.cluster.x-k8s.io/v1beta2"
NODE_DELETION_TIMEOUT = "10s"


class Unconvertible(Exception):
    """Names every field that stands in the way."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))


def compact(fields: Raw) -> Raw:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
