"""What `adhdp set` has changed, kept beside the weights so that it outlasts a restart."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from plant_adapters.errors import InputError
from plant_adapters.files import write_atomically

FORMAT_VERSION = 1
NAME = "changes.json"


class Change(NamedTuple):
    value: Any
    replaced: Any
    """The config's own value, or None. Once the config says otherwise, the change has lapsed."""


def read_changes(folder: Path) -> dict[str, Change]:
    path = folder / NAME
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT_VERSION:
            raise InputError(f"{path} is of format {stored['format']}, from a newer adhdp.")
        return {key: Change(**change) for key, change in stored["changes"].items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error


def write_changes(folder: Path, changes: dict[str, Change]) -> None:
    if changes:
        by_key = {key: change._asdict() for key, change in changes.items()}
        text = json.dumps({"format": FORMAT_VERSION, "changes": by_key}, indent=1)
        write_atomically(folder / NAME, text.encode())
    elif (folder / NAME).exists():
        (folder / NAME).unlink()
