"""What the plant kind `serial` gives each command."""

from typing import Any

from plant_adapters.cart import serial_checks
from plant_adapters.cart.export import export_notes
from plant_adapters.cart.serial.dialects import DESCRIBED
from plant_adapters.cart.serial_cart import SerialSettings, build
from plant_adapters.checks import Checks
from plant_adapters.protocol import PlantKind
from plant_adapters.transport.exchange import checks as described_checks
from plant_adapters.transport.serial.port import describe_ports


def init_notes() -> list[str]:
    ports = describe_ports()
    return [
        "Set the port. Uncomment track_length_m and counts_per_turn, with your rig's.",
        "Serial ports on this machine:" + " none. Is the board plugged in?" * (not ports),
        *(f"  {port}" for port in ports),
    ]


def checks_for(dialect: str) -> Checks[Any]:
    return described_checks.CHECKS if dialect == DESCRIBED else serial_checks.CHECKS


CHECKS: Checks[Any] = Checks(
    lambda settings, period_s: checks_for(settings.dialect).findings(settings, period_s),
    lambda settings, period_s: checks_for(settings.dialect).watch(settings, period_s),
)
KIND = PlantKind(
    SerialSettings,
    build,
    presets={"serial": {"port": "/dev/ttyACM0", "dialect": "native", "reset": "manual"}},
    init_notes=init_notes,
    checks=CHECKS,
    export=export_notes,
)
