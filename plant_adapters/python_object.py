"""The plant kind `python`: an object that a script handed to `adhdp.run`.

Only that script can build it again. Checkpoints keep its spec, so that its policy can be exported.
"""

import json
from dataclasses import asdict
from typing import NoReturn

from pydantic import TypeAdapter

from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantContext, PlantKind, PlantSpec
from plant_adapters.settings import Settings

NAME = "python"
ONLY_FROM_PYTHON = (
    "This plant is a Python object, which only its own script can build. Call "
    "adhdp.run(plant=...) there, with frozen=True to score it."
)


class ObjectSettings(Settings, extra="ignore", frozen=True):
    spec_json: str | None = None


def table_for(spec: PlantSpec) -> dict[str, str]:
    return {"kind": NAME, "spec_json": json.dumps(asdict(spec), default=float)}


def stored_spec(settings: ObjectSettings, period_s: float) -> PlantSpec:
    if settings.spec_json is None:
        raise InputError(ONLY_FROM_PYTHON)
    return TypeAdapter(PlantSpec).validate_python(json.loads(settings.spec_json))


def refuse(settings: ObjectSettings, context: PlantContext) -> NoReturn:
    raise InputError(ONLY_FROM_PYTHON)


KIND = PlantKind(ObjectSettings, refuse, in_process=True, presets={}, spec=stored_spec)
