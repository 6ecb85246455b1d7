"""The stock controllers' last errors about some objects."""

from projections.wording import moment
from statecharts.state.fleet import Fleet

MOST_QUOTED = 3


def logged_errors(fleet: Fleet, names: list[str]) -> list[str]:
    errors = [held[name] for name in names for held in fleet.logged_errors.values() if name in held]
    return [
        f"The log of {error.container}{f' at {moment(error.time)}' if error.time else ''}: {error.line}"
        for error in list(dict.fromkeys(errors))[:MOST_QUOTED]
    ]
