"""Errors for the user to read. Each names its cause and the remedy, and prints no traceback."""

import importlib
from types import ModuleType


class AdhdpError(Exception):
    """Something went wrong that the user can mend."""

    exit_status = 1


class InputError(AdhdpError):
    """Bad usage, config or input."""

    exit_status = 2


def import_with_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed. "
            f'In a clone of the project, run: pip install ".[{extra}]"'
        ) from error
