"""Reads a config file and `--set` overrides, and finds the plant and learner that they name."""

import difflib
import logging
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError

from controller.learning.protocol import LearnerKind
from controller.learning.tracking.goals import GoalSettings
from controller.overrides import parse_override
from controller.runtime.experiment import ScriptEntry
from controller.storage.checkpoints import CheckpointSettings
from controller.storage.telemetry import TelemetrySettings
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantKind
from plant_adapters.settings import Settings

DEFAULT_KINDS = {"plant": "simulated", "learner": "adhdp"}
LARGEST_CONFIG_CHARS = 100_000

Table = dict[str, Any]
Location = tuple[str, ...]
Models = Mapping[Location, type[Settings]]
"""The model that reads each part of a config."""

log = logging.getLogger("adhdp.config")


class LoopSettings(Settings):
    rate_hz: float = Field(50.0, ge=0.1, le=2000)
    """Ticks a second."""
    priority: int = Field(50, ge=0, le=99)
    """The SCHED_FIFO priority to ask for. 0 runs at normal priority."""


class CommonSettings(Settings):
    loop: LoopSettings = LoopSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    goal: dict[str, GoalSettings] = Field(default_factory=dict)
    script: list[ScriptEntry] = Field(default_factory=list)


@dataclass(frozen=True)
class Config:
    common: CommonSettings
    plant_name: str
    plant_kind: PlantKind[Any]
    plant: Settings
    learner_name: str
    learner_kind: LearnerKind[Any]
    learner: Settings
    given: Table
    """The user's own keys, after overrides."""
    path: Path | None = None

    @property
    def period_s(self) -> float:
        return 1 / self.common.loop.rate_hz

    def as_table(self, defaults: bool = True) -> Table:
        """Without defaults, another preset or learner can still be laid over it."""
        plant = self.plant.model_dump(mode="json") if defaults else self.given.get("plant", {})
        learner = (
            self.learner.model_dump(mode="json") if defaults else self.given.get("learner", {})
        )
        return {
            "plant": {"kind": self.plant_name, **plant},
            "learner": {"kind": self.learner_name, **learner},
            **self.common.model_dump(mode="json", exclude_unset=not defaults),
        }


def load_config(
    path: Path | None, overrides: Sequence[str] = (), plant_kind: PlantKind[Any] | None = None
) -> Config:
    """`plant_kind` is one that is not installed. It stands for whatever plant.kind names."""
    table = _read(path) if path else {}
    if path:
        table |= {
            key: anchored(table[key], path.parent) for key in ("goal", "script") & table.keys()
        }
    return replace(parse_config(table, overrides, plant_kind), path=path)


def with_values(config: Config, values: Table) -> Config:
    """The config with these dotted keys of its goal or its learner changed. It loads no kind."""
    table = config.given
    for key, value in values.items():
        table = _override(table, key, value)
    keys = {key: value for key, value in table.get("learner", {}).items() if key != "kind"}
    models: Models = {(): CommonSettings, ("learner",): type(config.learner)}
    with_goal = _validate(models, (), {"goal": table.get("goal", {})}, table)
    common = config.common.model_copy(update={"goal": dict(with_goal)["goal"]})
    learner = _validate(models, ("learner",), keys, table)
    return replace(config, common=common, learner=learner, given=table)


def anchored(part: Any, folder: Path, key: str = "") -> Any:
    """Part of a config, in which the path of a goal's file starts from this folder."""
    if isinstance(part, dict):
        return {name: anchored(value, folder, name) for name, value in part.items()}
    if isinstance(part, list):
        return [anchored(value, folder) for value in part]
    is_path = isinstance(part, str) and key.rpartition(".")[2] == "csv"
    return str(folder / os.path.expanduser(part)) if is_path else part  # noqa: PTH111


def parse_config(
    table: Table, overrides: Sequence[str] = (), own_kind: PlantKind[Any] | None = None
) -> Config:
    for override in overrides:
        table = with_override(table, override)
    plant_name, plant_kind, plant_keys = _choose(table, "plant")
    plant_kind = own_kind or plant_kind
    learner_name, learner_kind, learner_keys = _choose(table, "learner")
    common_keys = {key: value for key, value in table.items() if key not in DEFAULT_KINDS}
    models: Models = {
        (): CommonSettings,
        ("plant",): plant_kind.settings.variant(plant_keys),
        ("learner",): learner_kind.settings.variant(learner_keys),
    }
    common = _validate(models, (), common_keys, table)
    assert isinstance(common, CommonSettings)
    return Config(
        common,
        plant_name,
        plant_kind,
        _validate(models, ("plant",), plant_keys, table),
        learner_name,
        learner_kind,
        _validate(models, ("learner",), learner_keys, table),
        given=table,
    )


def installed_kinds(section: str) -> list[str]:
    return sorted(entry_points(group=f"adhdp.{section}s").names)


def load_kind(section: str, name: str) -> Any:
    if name not in (names := installed_kinds(section)):
        raise InputError(f"{section}.kind = {name!r}: no such {section}. {_suggest(name, names)}")
    try:
        return entry_points(group=f"adhdp.{section}s")[name].load()
    except ImportError as error:
        raise InputError(
            f"{section}.kind = {name!r} cannot be loaded: {error}. Reinstall its package."
        ) from error


def presets() -> Iterator[tuple[str, Table]]:
    """Each name, and its [plant] table. A kind is loaded only once the search has reached it."""
    for kind in sorted(installed_kinds("plant"), key=lambda name: name != DEFAULT_KINDS["plant"]):
        with suppress(InputError):  # A broken plug-in must not hide the others.
            own = load_kind("plant", kind).presets
            for name, keys in ({kind: {}} if own is None else own).items():
                yield name, {"kind": kind, **keys}


def find_preset(name: str) -> Table | None:
    return next((table for known, table in presets() if known == name), None)


def _read(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_CONFIG_CHARS + 1)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Check the path; `adhdp init paper` prints a new config."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save the config as UTF-8.") from error
    if len(text) > LARGEST_CONFIG_CHARS:
        raise InputError(f"{path} is over {LARGEST_CONFIG_CHARS:,} characters: not a config.")
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = _syntax_advice(text, str(error))
        raise InputError(f"{path} is not valid TOML: {error}. {advice}") from error
    if not table:
        # A failed `adhdp init ... > FILE` leaves such a file.
        log.warning(
            "%s has no keys, so it stands for the paper's simulated cart-pole. "
            "`adhdp init PRESET` prints a config.",
            path,
        )
    return table


def _syntax_advice(text: str, error: str) -> str:
    """Names what only looks right in an editor. It quotes no line: one may hold a password."""
    if error.startswith("Cannot"):
        return "Give each key, and each [section] heading, only once."
    if place := re.search(r"at line (\d+), column (\d+)\)$", error):
        rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
        if rest.startswith("```"):
            return "Remove the lines of backticks, which came with the pasted text."
        if not rest[:1].isascii():
            name = unicodedata.name(rest[0], "stray character").lower()
            return f"Retype the {name} there: TOML needs plain spaces, - and straight quotes."
    return 'Write [section] headings and key = value lines, with text in "straight quotes".'


def with_override(table: Table, override: str) -> Table:
    return _override(table, *parse_override(override))


def _override(table: Table, key: str, value: Any) -> Table:
    def with_value(inner: object, names: list[str]) -> Table:
        if not isinstance(inner, dict):
            raise InputError(f"{key}: {inner!r} is a value, so it has no key {names[0]!r}.")
        name, *rest = names
        return inner | {name: with_value(inner.get(name, {}), rest) if rest else value}

    return with_value(table, key.split("."))


def _choose(table: Table, section: str) -> tuple[str, Any, Table]:
    """The name and kind that a [plant] or [learner] section chooses, and its other keys."""
    keys = table.get(section, {})
    if not isinstance(keys, dict):
        raise InputError(f'{section} must be a section: write [{section}], then kind = "NAME".')
    keys = dict(keys)
    name = keys.pop("kind", DEFAULT_KINDS[section])
    return name, load_kind(section, name), keys


def _validate(models: Models, section: Location, keys: Table, whole: Table) -> Settings:
    try:
        return models[section].model_validate(keys)
    except ValidationError as error:
        lines = [_explain(problem, models, section) for problem in error.errors()]
        is_unknown = any(
            problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1
            for problem in error.errors()
        )
        if section and is_unknown and "kind" not in whole[name := section[0]]:
            lines.append(
                f"{name}.kind is not set, so it is {DEFAULT_KINDS[name]}. If you meant another, "
                f"set it to one of: {', '.join(installed_kinds(name))}."
            )
        raise InputError("\n".join(lines)) from error


def _explain(problem: Mapping[str, Any], models: Models, section: Location) -> str:
    location, given = problem["loc"], problem["input"]
    key = ".".join(map(str, (*section, *location)))
    match problem["type"]:
        case "extra_forbidden":
            return f"{key}: unknown key. {_place_for(location, models, section)}"
        case "missing":
            return f"{key} is missing. Add it to the config."
        case "model_type":
            return f"{key} must be a section: write [{key}], then its keys."
        case "value_error":
            return f"{key}: {problem['ctx']['error']}"
        case "float_type" | "int_type" if isinstance(given, str):
            return f"{key} = {given!r}: that is text. Write a number, with no quotes and no unit."
        case "bool_type":
            return f"{key} = {given!r}: write true or false, in lower case and with no quotes."
        case _:
            return f"{key} = {given!r}: {problem['msg'].replace('Input', 'it', 1)}."


def _place_for(location: Sequence[Any], models: Models, section: Location) -> str:
    """The section that has this key, or else the key that was likely meant."""
    *parents, key = location
    homes = [
        ".".join(home)
        for start, model in models.items()
        for home, names in _sections(model, start)
        if home and (key in names or (key == "kind" and home == start))
    ]
    if homes:
        return f"It belongs under {' or '.join(f'[{home}]' for home in homes)}."
    inner: Any = models[section]
    for name in parents:
        if get_origin(inner) in (list, tuple, dict):
            inner = get_args(inner)[get_origin(inner) is dict]
        else:
            inner = inner.model_fields[name].annotation
        if get_origin(inner) in (Union, UnionType):  # A table that may be left out.
            inner = get_args(inner)[0]
    also_known = [] if parents else ["kind"] if section else list(DEFAULT_KINDS)
    return _suggest(
        key, [*also_known, *(f.alias or name for name, f in inner.model_fields.items())]
    )


def _sections(model: type[BaseModel], start: Location) -> Iterator[tuple[Location, list[str]]]:
    yield start, list(model.model_fields)
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _sections(field.annotation, (*start, name))


def _suggest(given: object, choices: list[str]) -> str:
    close = difflib.get_close_matches(str(given).lower(), choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."
