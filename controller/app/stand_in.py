"""Makes a stand-in for the device that a config describes, and the config that attaches to it."""

import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from controller.config import Config, Table, load_config, parse_config, with_override
from plant_adapters.device.shipped import stand_in_config
from plant_adapters.errors import InputError
from plant_adapters.transport.mqtt.access import Access
from plant_adapters.transport.wire.settings import Conversion
from sim.device.board import DescribedBoard, Description
from sim.device.bodies import Body, CartBody
from sim.parameters import Parameters
from sim.rig_parameters import OVERTRAVEL_M

# The real device may be on the same broker, and a rehearsal must neither drive nor mimic it.
TOPIC_PREFIX = "stand-in/"
TOPIC_KEYS = {"state_topic": "state", "command_topic": "command"}
USUAL_BAUD = 115200


def attaching_config(
    physics: str, path: Path | None, link: Path | None, broker: str | None
) -> Config:
    """The config at the path, or else the example, moved to the link or the broker."""
    table = load_config(path).given if path else tomllib.loads(stand_in_config(physics))
    plant: Table = table.get("plant", {})
    if "wire" not in plant:
        raise InputError(
            f"{path} has no [plant.wire], so it describes no device. Leave it out to get an "
            "example. For the native and sensorsini dialects, use `adhdp sim rig`."
        )
    if link:
        others = {*Access.model_fields, *TOPIC_KEYS}
        moved = {"port": str(link), "baud": plant.get("baud", USUAL_BAUD)}
    else:
        others = {"port", "baud"}
        moved = {key: TOPIC_PREFIX + plant.get(key, usual) for key, usual in TOPIC_KEYS.items()}
        moved["broker"] = broker
    plant = {key: value for key, value in plant.items() if key not in others} | moved
    plant |= {"power_cutoff": True, "wire": _move_topics(plant["wire"], is_mqtt=not link)}
    return parse_config(table | {"plant": plant})


def _move_topics(node: Any, is_mqtt: bool) -> Any:
    if isinstance(node, list):
        return [_move_topics(inner, is_mqtt) for inner in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _move_topics(inner, is_mqtt) for key, inner in node.items() if key != "topic"}
    return moved | {"topic": TOPIC_PREFIX + node["topic"]} if is_mqtt and "topic" in node else moved


def build_board(
    config: Config, kind: type[Body], changes: Sequence[str], has_attendant: bool, seed: int
) -> DescribedBoard:
    plant = config.plant.model_dump()
    channels, parameters = plant["channels"], dict[str, object]()
    if "metres_per_count" in plant:
        channels = _cart_channels(plant)
        parameters = _cart_parameters(plant) if kind is CartBody else {}
    if len(channels) > len(kind.outputs) or len(plant["actions"]) > kind.action_count:
        raise InputError(
            f"These physics have {kind.action_count} action(s) and the outputs "
            f"{', '.join(kind.outputs)}, and the config has more. Remove some, or choose others."
        )
    description = Description(
        plant["wire"],
        channels,
        plant["actions"],
        plant.get("state_topic"),
        plant.get("command_topic"),
        is_serial=bool(plant.get("port")),
    )
    for change in changes:
        parameters = with_override(parameters, change)
    body = kind(_changed(kind.defaults, parameters), seed)
    return DescribedBoard(description, body, has_attendant)


def _cart_channels(plant: Table) -> Table:
    """A cart's channels give counts, and the angle's count starts where the pole hangs."""
    channels: Table = {"position": {}, "angle": {}} | plant["channels"]
    for name, per_count, zero in [
        ("position", plant["metres_per_count"], 0),
        ("angle", math.tau / plant["counts_per_turn"], -plant["counts_per_turn"] / 2),
    ]:
        given = Conversion().model_dump() | channels[name]
        channels[name] = given | {
            "factor": given["factor"] * per_count,
            "zero": given["zero"] + zero / given["factor"],
        }
    return channels


def _cart_parameters(plant: Table) -> Table:
    """The stops lie a little beyond the travel that the config allows."""
    (action,) = plant["actions"].values()
    drives: Table = {
        "effort": {},
        "speed": {"stepper": True, "drive_m_s2": 25, "drag_per_s": 25, "friction_m_s2": 0},
        "acceleration": {"stepper": True, "drive_m_s2": 6, "drag_per_s": 0, "friction_m_s2": 0},
    }
    half_track_m = min(max(plant["track_length_m"] / 2 + OVERTRAVEL_M, 0.1), 10)
    return {"half_track_m": half_track_m, **drives[action["means"]]}


def _changed(defaults: Parameters, changes: Table) -> Parameters:
    model = type(defaults)
    try:
        return model.model_validate(defaults.model_dump() | changes)
    except ValidationError as error:
        problem = error.errors()[0]
        why = problem["msg"].replace("Input", "it", 1)
        if problem["type"] == "extra_forbidden":
            why = f"no such parameter. Choose from: {', '.join(model.model_fields)}"
        raise InputError(f"--set {problem['loc'][0]}: {why}.") from error
