"""Learn to control a plant while running it.

`run` runs an experiment, `open_run` reads a recorded one, and `connect` operates a controller that
is running. numpy and the rest are imported only once they are needed.
"""

import adhdp.neighbours  # noqa: F401
from adhdp.experiments import Interrupted, Result, open_run, run
from adhdp.operating import Controller, connect
from plant_adapters.errors import AdhdpError, InputError

__all__ = [
    "AdhdpError",
    "Controller",
    "InputError",
    "Interrupted",
    "Result",
    "connect",
    "open_run",
    "run",
]
