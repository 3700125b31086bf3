"""The tables [plant.wire], [plant.channels.NAME] and [plant.actions.NAME]."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from plant_adapters.protocol import Channel
from plant_adapters.settings import Settings

LONGEST_RECORD_BYTES = 4096
"""Of a pattern, and of a line or a frame on a serial port."""


def _refuse_dead_escapes(text: str) -> str:
    if "\\x" in text:
        raise ValueError('write bytes that are not text as { hex = "10 02 00" }.')
    if escape := re.search(r"\\[nrt]", text):
        raise ValueError(
            f"{escape[0]} is a backslash and a letter here, since TOML reads escapes only between "
            f'double quotes. Write "...{escape[0]}", with \\" for a quote inside.'
        )
    return text


def _check_hex(text: str) -> str:
    try:
        return bytes.fromhex(re.sub(r"\b0[xX]|,", " ", text)).hex(" ").upper()
    except ValueError:
        raise ValueError(
            f'{text!r} is not bytes in hex. Write two digits for each byte, such as "AA 0D".'
        ) from None


def _check_field(entry: object) -> object:
    if isinstance(entry, bool) or not isinstance(entry, str | int | float):
        raise ValueError('write a name in quotes, or a constant, such as ["angle", 0].')
    return entry


Text = Annotated[str, Field(max_length=LONGEST_RECORD_BYTES), AfterValidator(_refuse_dead_escapes)]
Hex = Annotated[str, Field(max_length=LONGEST_RECORD_BYTES), AfterValidator(_check_hex)]
Pair = Field(min_length=2, max_length=2)
Modest = Annotated[float, Field(ge=-1e19, le=1e19)]
"""So that no product of two overflows."""


class Message(Settings):
    """One kind of message. It is text, JSON, a struct or fixed bytes."""

    text: Text | None = None
    json_keys: dict[str, str] | None = Field(None, alias="json")
    """true, or a table that gives the JSON key of each field."""
    struct: str | None = Field(None, max_length=LONGEST_RECORD_BYTES)
    """A format of Python's struct module, such as "<hhf"."""
    hex: Hex | None = None
    fields: list[Annotated[str | int | float, BeforeValidator(_check_field)]] = Field([])
    """For each item of the struct: a name, a constant, "_" to ignore it, or its bit fields."""
    start: Hex = ""
    """The bytes before the struct."""
    end: Hex = ""
    """The bytes after the struct and its checksum."""
    checksum: str | None = None
    """sum8, xor8, or a CRC by its catalogue name, such as crc-16/modbus."""
    checksum_skips: Annotated[list[Annotated[int, Field(ge=0)]], Pair] = Field([0, 0])
    """How many of the bytes before the checksum it leaves out, at their front and their back."""
    checksum_order: Literal["little", "big"] | None = None
    """By default, the struct's byte order."""
    topic: str | None = None

    model_config = Settings.model_config | {"populate_by_name": True}

    @field_validator("json_keys", mode="before")
    @classmethod
    def _true_is_no_renaming(cls, given: object) -> object:
        return {} if given is True else given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = (self.text, self.json_keys, self.struct, self.hex)
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("give exactly one of text, json, struct and hex.")
        if self.struct is None and (self.fields or self.start or self.end):
            raise ValueError("fields, start and end belong to a struct. Remove them, or add one.")
        if self.checksum and self.json_keys is not None:
            raise ValueError("JSON takes no checksum. Write the message as a text pattern.")
        return self


def _as_messages(given: object) -> list[Any]:
    """A lone message stands for a list of one, and a string for a table."""
    messages = given if isinstance(given, list) else [given]
    if not all(isinstance(message, str | dict | Message) for message in messages):
        raise ValueError('write text in quotes, or bytes as a table, such as { hex = "AA 00" }.')
    return [
        {"json": True} if one == "json" else {"text": one} if isinstance(one, str) else one
        for one in messages
    ]


Messages = Annotated[list[Message], BeforeValidator(_as_messages), Field(max_length=64)]


class Conversion(Settings):
    """From a field of the state to a value in SI units: (raw − zero) × factor."""

    field: str | None = None
    """Its name in the state message, if not the channel's own. Dots lead into nested JSON."""
    zero: Modest = 0.0
    """The raw value that means zero."""
    factor: Modest = 1.0
    """SI units for each raw unit. A negative factor reverses the direction."""
    wrap: float | None = Field(None, ge=1e-6)
    """The raw value wraps round after this many, such as 65536 for a 16-bit count."""
    reserved: list[float] = Field([])
    """Raw values that mean "no reading". A state that has one is dropped."""

    @field_validator("factor")
    @classmethod
    def _keeps_the_reading(cls, factor: float) -> float:
        if factor == 0:
            raise ValueError("0 would erase the reading. Give the SI units for each raw unit.")
        return factor


class ChannelSettings(Conversion):
    scale: float = Field(gt=0)
    """A typical largest value, in SI units."""
    limit: float | None = Field(None, gt=0)
    """Reaching this size, on either side of zero, ends the trial."""
    weight: float = Field(1.0, ge=0)
    """What it costs, per second, to be one scale away from the goal."""
    tolerance: float | None = Field(None, gt=0)
    """The RMS error within which it counts as held."""
    unit: str = Field("", max_length=20)
    """For charts and reports."""
    angle: bool = False
    """It is an angle in radians, and whole turns make no difference."""

    def channel(self, name: str) -> Channel:
        unit = self.unit or ("rad" if self.angle else "")
        return Channel(name, unit, self.scale, self.limit, self.weight, self.tolerance, self.angle)


class ActionSettings(Settings):
    range: Annotated[list[Modest], Pair]
    """What −1 and +1 send."""
    field: str | None = None
    """Its name in the command, if not the action's own. Dots lead into nested JSON."""
    step: float | None = Field(None, ge=1e-9)
    """What is sent is a multiple of this. By default, as fine as the command can carry."""
    signs: Annotated[list[Annotated[int | str, BeforeValidator(_check_field)]], Pair] = Field(
        [1, 0]
    )
    """What sign(NAME) sends for a negative value, and for any other."""
    reserved: list[Modest] = Field([], max_length=64)
    """Values that mean something else to the board. The nearest other value is sent."""

    @field_validator("range")
    @classmethod
    def _has_two_ends(cls, ends: list[float]) -> list[float]:
        if ends[0] == ends[1]:
            raise ValueError("the ends are equal. Give what −1 and +1 send, such as [-255, 255].")
        return ends


class WireSettings(Settings):
    state: Messages = Field(min_length=1)
    """What the board sends: a text pattern, "json" or a struct. Those of a list make one state."""
    command: Messages = Field(min_length=1)
    """What carries the actions to the board."""
    stop: Messages = Field(min_length=1)
    """What makes the device safe. It is sent as it stands."""
    poll: Messages = Field([])
    """What asks for a state, on a board that waits to be asked."""
    replies: bool = False
    """The board answers each command with a state."""
    start: Messages = Field([])
    """Sent once on connecting, even while disarmed, so it must move nothing."""
    arm: Messages = Field([])
    """Sent before the first command that follows a stop."""
    finish: Messages = Field([])
    """Sent after the last stop, on closing."""
    boot_s: float = Field(0.0, ge=0, le=60)
    """How long the board needs after its port is opened. The banner cuts the wait short."""
    ready: Text = ""
    """The banner that the board prints once it has started."""
    clock: Conversion | None = None
    """The board's time stamp, in seconds. A field time_s, time_ms or time_us needs no entry."""

    @property
    def is_asked(self) -> bool:
        return bool(self.poll) or self.replies
