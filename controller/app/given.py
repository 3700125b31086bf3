"""Turns what a script gives `adhdp.run` (a dict, a file, an object) into a config."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from controller.app.building import at_rate
from controller.config import Config, load_config
from controller.overrides import plain_values
from controller.toml_writing import value_text
from plant_adapters import python_object
from plant_adapters.errors import InputError
from plant_adapters.networked import OtherPeriodError, is_same_period
from plant_adapters.protocol import Plant, PlantKind
from plant_adapters.settings import Settings

PLANT_PARTS = ("spec", "open", "next_sample", "drive", "reset_action", "safe_stop", "close")


class Given(NamedTuple):
    path: Path | None
    overrides: list[str]
    """As for --set. A dict's sections are among them."""
    config: Config


def read_given(config: object, plant: object, changes: Mapping[str, Any] | Sequence[str]) -> Given:
    path = Path(config).expanduser() if isinstance(config, str | os.PathLike) else None
    table = dict(config) if isinstance(config, Mapping) else {}
    plants = [plant] if path or config is None or isinstance(config, Mapping) else [plant, config]
    if not isinstance(table.get("plant", {}), Mapping | str):
        plants.append(table.pop("plant"))
    if len(plants := [each for each in plants if each is not None]) > 1:
        raise InputError("Two plants were given. Give one, and the config as a dict or a file.")
    overrides = _overrides(table) + _overrides(changes)
    if not plants:
        return Given(path, overrides, load_config(path, overrides))

    overrides.append(f"plant.kind={python_object.NAME}")
    if kind := _kind_of(plants[0]):
        return Given(path, overrides, load_config(path, overrides, kind))
    built = _as_plant(plants[0])
    kind = PlantKind(Settings, lambda *_: built, in_process=not built.spec.physical)
    loaded, period_s = load_config(path, overrides, kind), built.spec.period_s
    if "rate_hz" not in loaded.common.loop.model_fields_set:
        loaded = at_rate(loaded, 1 / period_s)
    elif not is_same_period(period_s, loaded.period_s):
        raise OtherPeriodError(period_s, loaded.period_s)
    return Given(path, overrides, loaded)


def _overrides(changes: Mapping[str, Any] | Sequence[str]) -> list[str]:
    if not isinstance(changes, Mapping):
        return [changes] if isinstance(changes, str) else list(changes)
    return [
        f"{key}={value_text(value)}" for key, value in plain_values(changes, _without_none).items()
    ]


def _without_none(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value is not None}


def _kind_of(plant: object) -> PlantKind[Any] | None:
    # Whoever has an environment has imported Gymnasium.
    if "gymnasium" in sys.modules and isinstance(plant, sys.modules["gymnasium"].Env):
        from plant_adapters.gymnasium.given import kind_for

        return kind_for(plant)
    return plant if isinstance(plant, PlantKind) else None


def _as_plant(plant: object) -> Plant:
    if isinstance(plant, type):
        raise InputError(f"{plant.__name__} is a class. Give an instance: {plant.__name__}(...).")
    if missing := [name for name in PLANT_PARTS if not hasattr(plant, name)]:
        raise InputError(
            f"This {type(plant).__name__} is no config, no gymnasium.Env and no plant. A plant "
            f"would also have: {', '.join(missing)}."
        )
    return cast(Plant, plant)
