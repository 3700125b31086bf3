"""What the plant kind `device` gives each command."""

from plant_adapters.device.plant import Device
from plant_adapters.device.settings import DeviceSettings
from plant_adapters.protocol import PlantKind
from plant_adapters.transport.exchange.checks import CHECKS

KIND = PlantKind(
    DeviceSettings,
    Device,
    checks=CHECKS,
    spec=DeviceSettings.spec,  # Building it would ask for a password.
)
