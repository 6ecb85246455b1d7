"""What the server of `forking.py` imports before its first fork."""

import gc
import importlib
import pkgutil

import pytest  # noqa: F401 - multiprocessing imports its parent's main module in each fork
import typer._adapters  # noqa: F401 - Typer would import it, and pydantic, as it parses

import engine

for module in pkgutil.walk_packages(engine.__path__, "engine."):
    if not module.name.startswith(("engine.demo", "engine.sandbox")):
        importlib.import_module(module.name)
gc.freeze()  # or each fork's garbage collector would copy every page
