"""What the plant kind `device` gives each command."""

from plant_adapters.device.plant import Device
from plant_adapters.device.settings import DeviceSettings
from plant_adapters.protocol import PlantKind
from plant_adapters.transport.exchange.checks import CHECKS
from plant_adapters.transport.serial.port import describe_ports


def init_notes() -> list[str]:
    return [
        "Describe your device's messages, or let `adhdp init device --port PORT` draft them.",
        *(f"A serial port on this machine: {port}" for port in describe_ports()),
    ]


KIND = PlantKind(
    DeviceSettings,
    Device,
    init_notes=init_notes,
    checks=CHECKS,
    spec=DeviceSettings.spec,  # Building it would ask for a password.
)
