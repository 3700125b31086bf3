"""`adhdp init`: prints a config, with every key's comment and default taken from its model."""

import argparse
import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from controller.config import DEFAULT_KINDS, CommonSettings, Table, installed_kinds, load_kind
from plant_adapters.cart.serial_cart import describe_ports

SIMULATED = ("paper", "sensorsini", "pendule-pi", "stepper")
PRESETS: dict[str, Table] = {
    **{name: {"kind": "simulated", "preset": name} for name in SIMULATED},
    "serial": {"kind": "serial", "port": "/dev/ttyACM0", "dialect": "native", "reset": "manual"},
    "pursuit": {"kind": "mqtt", "broker": "embedded", "prefix": "pursuit"},
    "gymnasium": {
        "kind": "gymnasium",
        "id": "InvertedPendulum-v5",
        "kwargs": {"max_episode_steps": -1},
    },
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "preset",
        nargs="?",
        default="paper",
        choices=PRESETS,
        metavar="PRESET",
        help=f"one of: {', '.join(PRESETS)}",
    )


def execute(arguments: argparse.Namespace) -> int:
    plant = PRESETS[arguments.preset]
    print("# A config for `adhdp run`. Keys that are commented out show their defaults.")
    if plant["kind"] == "serial":
        ports = describe_ports()
        print("# Set the port. Uncomment track_length_m and counts_per_turn, with your rig's.")
        print("# Serial ports on this machine:" + " none. Is the board plugged in?" * (not ports))
        for port in ports:
            print(f"#   {_toml(port)[1:-1]}")

    chosen = {"plant": plant, "learner": {"kind": DEFAULT_KINDS["learner"]}}
    for name, keys in chosen.items():
        model = load_kind(name, keys["kind"]).settings.variant(keys)
        print(*_section(name, _defaults(model, keys), keys), sep="\n")
    for name, settings in CommonSettings():
        print(*_section(name, settings, {}), sep="\n")
    return 0


def _defaults(model: type[BaseModel], chosen: Table) -> BaseModel:
    keys = {key: value for key, value in chosen.items() if key != "kind"}
    try:
        return model.model_validate(keys)
    except ValidationError:
        # What only the user can measure gets no default: a wrong guess could wreck a rig.
        return model.model_construct(**keys)


def _section(name: str, settings: BaseModel, chosen: Mapping[str, Any]) -> Iterator[str]:
    # A subsection belongs to one kind, so it stays commented out for when the kind is changed.
    yield f"\n# [{name}]" if "." in name else f"\n[{name}]"
    if "kind" in chosen:
        yield f"# One of: {', '.join(installed_kinds(name))}."
        yield f"kind = {_toml(chosen['kind'])}"
    fields = type(settings).model_fields
    subsections = {key: value for key, value in settings if isinstance(value, BaseModel)}
    # First what is chosen, then what may need choosing.
    for key in sorted(fields, key=lambda k: (k not in chosen, getattr(settings, k) is not None)):
        if key in subsections:
            continue
        field, value = fields[key], getattr(settings, key)
        comment = " ".join((field.description or "").split())
        if get_origin(field.annotation) is Literal:
            comment += f" One of: {', '.join(map(str, get_args(field.annotation)))}."
        yield from textwrap.wrap(comment, 100, initial_indent="# ", subsequent_indent="# ")
        if value is None:
            yield f"# {key} = {_toml((field.examples or [''])[0])}  # for example"
        else:
            yield f"{'' if key in chosen else '# '}{key} = {_toml(value)}"
    for key, subsection in subsections.items():
        yield from _section(f"{name}.{key}", subsection, {})


def _toml(value: object) -> str:
    """JSON spells these strings, numbers, booleans and lists as TOML does."""
    if isinstance(value, dict) and value:
        return f"{{ {', '.join(f'{key} = {_toml(inner)}' for key, inner in value.items())} }}"
    return json.dumps(value)
