"""What a set's annotations ask of a rollout, and what AWS has scheduled for an instance."""

from datetime import datetime

from statecharts.model.value import Value


class Window(Value, frozen=True):
    schedule: str
    seconds: float
    zone: str = "UTC"


class RolloutSettings(Value, frozen=True):
    is_auto: bool = False
    max_surge: int = 1
    surge_is_percent: bool = False
    max_age: float = 0  # seconds; 0 is no limit
    window: Window | None = None
    fallback_types: tuple[str, ...] = ()
    request: str = ""  # the text that asks for one rollout, until that is complete
    start: datetime | None = None  # this and the next as that text gives them
    replaces_all: bool = False
    is_paused: bool = False
    is_aborted: bool = False
    invalid: str = ""  # names the annotation


class ScheduledEvent(Value, frozen=True):
    code: str  # instance-retirement or instance-stop
    not_before: datetime
