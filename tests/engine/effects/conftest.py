"""Runs each `async def` test here on the virtual clock of its `cluster`."""

import inspect

import pytest

from tests.engine.effects.cluster import Cluster


@pytest.fixture
def cluster():
    return Cluster()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test, given = pyfuncitem.obj, pyfuncitem.funcargs
    if not inspect.iscoroutinefunction(test):
        return None
    given["cluster"].run_test(lambda: test(*(given[name] for name in inspect.signature(test).parameters)))
    return True
