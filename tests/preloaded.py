"""What the server of `forking.py` loads before its first fork."""

import gc
import importlib
import pkgutil

import botocore.loaders
import pytest  # noqa: F401 - multiprocessing imports its parent's main module in each fork
import typer._adapters
import typer.main

import engine
from engine.cli.main import app

for module in pkgutil.walk_packages(engine.__path__, "engine."):
    if not module.name.startswith(("engine.demo", "engine.sandbox")):
        importlib.import_module(module.name)

# A loader keeps what it has read, and EC2's model is the larger part of a daemon's start.
loader = botocore.loaders.create_loader()
loader.load_data_with_path("endpoints")
for part in ("service-2", "endpoint-rule-set-1"):
    loader.load_service_model("ec2", part, api_version=None)
botocore.loaders.create_loader = lambda: loader

# Typer builds every command from its signature, which takes as long as a `status`.
command = typer.main.get_command(app)
typer.main.get_command = lambda _: command

gc.freeze()  # or each fork's garbage collector would copy every page
