"""`adhdp init`: prints a config, with every key's comment and default taken from its model."""

import argparse
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from controller.cli import init_device, options
from controller.config import (
    DEFAULT_KINDS,
    CommonSettings,
    Table,
    find_preset,
    installed_kinds,
    load_kind,
    presets,
)
from controller.toml_writing import key_line
from plant_adapters.device.shipped import rig_configs
from plant_adapters.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "such as paper, sensorsini, serial, device, pursuit or gymnasium, or a plug-in's"
    parser.add_argument("preset", nargs="?", default="paper", metavar="PRESET", help=meaning)
    parser.epilog = f"These presets describe public rigs: {', '.join(rig_configs())}."
    contact = parser.add_argument_group("first contact, with the preset `device`")
    contact.add_argument("--port", help="listen to a board, sending nothing, and draft its config")
    contact.add_argument("--baud", type=options.count, help="the rate, if you know it")
    contact.add_argument(
        "--seconds",
        type=options.seconds,
        default=4.0,
        metavar="S",
        help="how long to wait for the board at each baud rate (default: %(default)g)",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.preset == "device":
        return init_device.execute(arguments.port, arguments.baud, arguments.seconds)
    if arguments.port or arguments.baud:
        raise InputError("To listen to a board, run: adhdp init device --port PORT")
    if arguments.preset in (rigs := rig_configs()):
        print(rigs[arguments.preset], end="")
        return 0
    if not (plant := find_preset(arguments.preset)):
        names = ", ".join([*dict(presets()), *rigs])
        raise InputError(f"There is no preset {arguments.preset!r}. Choose from: {names}.")
    print("# A config for `adhdp run`. Keys that are commented out show their defaults.")
    for note in load_kind("plant", plant["kind"]).init_notes():
        print("#", "".join(c if c.isprintable() else "?" for c in note))

    chosen = {"plant": plant, "learner": {"kind": DEFAULT_KINDS["learner"]}}
    for name, keys in chosen.items():
        model = load_kind(name, keys["kind"]).settings.variant(keys)
        print(*_section(name, _defaults(model, keys), keys), sep="\n")
    for name, settings in CommonSettings():
        if isinstance(settings, BaseModel):
            print(*_section(name, settings, {}), sep="\n")
    print("\n# [goal]\n# Where to hold a channel, in place of zero.\n# x = 0.1  # for example")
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
        yield key_line("kind", chosen["kind"])
    fields = type(settings).model_fields
    subsections = {key: value for key, value in settings if isinstance(value, BaseModel)}
    # First what is chosen, then what may need choosing.
    for key in sorted(
        fields, key=lambda k: (k not in chosen, getattr(settings, k, None) is not None)
    ):
        if key in subsections:
            continue
        field, value = fields[key], getattr(settings, key, None)
        comment = " ".join((field.description or "").split())
        if get_origin(field.annotation) is Literal:
            comment += f" One of: {', '.join(map(str, get_args(field.annotation)))}."
        yield from textwrap.wrap(comment, 100, initial_indent="# ", subsequent_indent="# ")
        if value is None:
            yield "# " + key_line(key, (field.examples or [""])[0], "for example")
        else:
            yield "# " * (key not in chosen) + key_line(key, value)
    for key, subsection in subsections.items():
        yield from _section(f"{name}.{key}", subsection, {})
