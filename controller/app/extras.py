"""Imports what needs an optional extra, or says how to install it."""

import importlib
from types import ModuleType

from plant_adapters.errors import missing_extra


def import_with_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(error, extra) from error
