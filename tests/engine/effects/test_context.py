from typing import get_args

from engine.effects.context import handlers
from statecharts.model.effects import Effect, Launch


def test_every_effect_has_a_handler_and_every_handler_an_effect():
    assert set(handlers()) == set(get_args(Effect)) - {Launch}  # its steps have them
