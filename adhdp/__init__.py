"""Learn to control a plant while running it.

`run` runs an experiment, `open_run` reads a recorded one, `analyze` says how good its controller
is, and `connect` operates a controller that is running. numpy and the rest are imported only once
they are needed.
"""

import adhdp.neighbours  # noqa: F401
from adhdp.experiments import Interrupted, Result, analyze, open_run, run
from adhdp.operating import Controller, connect
from plant_adapters.errors import AdhdpError, InputError

__all__ = [
    "AdhdpError",
    "Controller",
    "InputError",
    "Interrupted",
    "Result",
    "analyze",
    "connect",
    "open_run",
    "run",
]
