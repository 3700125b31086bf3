"""The plant kind `serial`: a physical cart, on a board that speaks one of the serial dialects."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pydantic import Field, ValidationInfo, field_validator

from plant_adapters.cart.described import DescribedLink, DescribedSettings
from plant_adapters.cart.link import Link
from plant_adapters.cart.plant import Cart
from plant_adapters.cart.serial.dialects import DESCRIBED, find_dialect
from plant_adapters.cart.serial.link import BoardFault, SerialLink
from plant_adapters.cart.settings import CartSettings
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantContext
from plant_adapters.settings import Settings
from plant_adapters.transport.serial.port import Port


class SerialSettings(CartSettings):
    port: str = Field(pattern=r"^[^\x00]+$", examples=["/dev/ttyACM0"])
    """The board's serial port. A path under /dev/serial/by-id survives replugging and reboots."""
    dialect: str = "native"
    """What the board speaks: native (from `adhdp firmware`), sensorsini, or described."""
    baud: int | None = Field(None, ge=1200, le=12_000_000, examples=[500_000])
    """Only for firmware that has been changed to run at another speed than its dialect's."""
    track_length_m: float = Field(None, ge=0.1, le=20, validate_default=True, examples=[0.8])
    """How far the cart travels from one end switch to the other. The native dialect needs it."""
    counts_per_turn: float = Field(None, ge=100, validate_default=True, examples=[2400])
    """Counts in a turn of the pole: four times its encoder's lines. The native dialect needs it."""
    power_cutoff: bool = False
    """I can cut the motor's power by hand. A board with no watchdog will not arm without this."""

    @classmethod
    def variant(cls, table: Mapping[str, object]) -> type[Settings]:
        return DescribedSettings if table.get("dialect") == DESCRIBED or "wire" in table else cls

    @field_validator("dialect")
    @classmethod
    def _is_installed(cls, name: str) -> str:
        find_dialect(name)
        return name

    @field_validator("track_length_m", "counts_per_turn", mode="before")
    @classmethod
    def _or_the_dialects(cls, value: object, info: ValidationInfo) -> object:
        if value is not None:
            return value
        field = cls.model_fields[str(info.field_name)]
        example = (field.examples or [None])[0]
        if "dialect" not in info.data:
            return example  # The dialect is wrong, and that is the error to report.
        name = info.data["dialect"]
        if default := getattr(find_dialect(name), f"default_{info.field_name}"):
            return default
        meaning = str(field.description).partition(". ")[0]
        raise ValueError(
            f"it is missing, and the {name} dialect needs it. {meaning}. "
            f"Add it under [plant], such as {info.field_name} = {example}."
        )


def link_for(settings: SerialSettings, period_s: float) -> SerialLink:
    dialect = find_dialect(settings.dialect)
    slowest_hz, fastest_hz = dialect.rates_hz
    if not 1 / fastest_hz <= period_s <= 1 / slowest_hz:
        raise InputError(
            f"loop.rate_hz = {1 / period_s:g}: the {settings.dialect} dialect runs at "
            f"{slowest_hz:g} to {fastest_hz:g} Hz. Choose a rate in that range."
        )
    port = Port(str(Path(settings.port).absolute()), settings.baud or dialect.baud)
    return SerialLink(port, settings.dialect, partial(dialect, period_s, settings.counts_per_turn))


def arm_refusal(settings: SerialSettings) -> str | None:
    dialect = find_dialect(settings.dialect)
    can_find_ends = dialect.has_switches or dialect.can_home()
    return cutoff_refusal(settings) if can_find_ends else BoardFault.NO_ENDS()


def cutoff_refusal(settings: SerialSettings) -> str | None:
    if settings.power_cutoff or find_dialect(settings.dialect).has_watchdog:
        return None
    return (
        f"A {settings.dialect} board has no watchdog: with its cable out, nothing can stop its "
        "motor. Put a switch for the motor's power within reach, then set power_cutoff = true "
        "under [plant]."
    )


def build(settings: SerialSettings | DescribedSettings, context: PlantContext) -> Cart:
    link: Link
    if isinstance(settings, DescribedSettings):
        link, refusal = DescribedLink(settings, context.period_s), settings.arm_refusal
    else:
        link, refusal = link_for(settings, context.period_s), arm_refusal(settings)
    return Cart(
        link,
        settings,
        context,
        name="serial",
        track_length_m=settings.track_length_m,
        physical=True,
        arm_refusal=refusal,
    )
