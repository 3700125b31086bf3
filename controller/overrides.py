"""KEY=VALUE on a command line. It imports little, so that `adhdp set` is quick."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

from plant_adapters.errors import InputError


def parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (equals and key):
        raise InputError(f"{override}: write KEY=VALUE, such as learner.weights.x=4.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except ValueError, RecursionError:
        return key, text  # Bare words need no quotes on a command line.


def plain_values(table: Mapping[str, Any], each_table: Callable[..., Any] = dict) -> dict[str, Any]:
    """A script's values as JSON and TOML can hold them."""
    return dict(json.loads(json.dumps(dict(table), default=_plain), object_hook=each_table))


def _plain(value: Any) -> object:
    if hasattr(value, "tolist"):  # numpy's arrays and numbers.
        return value.tolist()
    if isinstance(value, os.PathLike | Mapping):
        return dict(value) if isinstance(value, Mapping) else os.fspath(value)
    raise InputError(f"{value!r} cannot stand in a config. Use numbers, text, lists and dicts.")
