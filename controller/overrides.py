"""KEY=VALUE on a command line. It imports little, so that `adhdp set` is quick."""

import tomllib
from typing import Any

from plant_adapters.errors import InputError


def parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (equals and key):
        raise InputError(f"{override}: write KEY=VALUE, such as learner.weights.x=4.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return key, text  # Bare words need no quotes on a command line.
