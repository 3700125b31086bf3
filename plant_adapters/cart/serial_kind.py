"""What the plant kind `serial` gives each command."""

from plant_adapters.cart.export import export_notes
from plant_adapters.cart.serial_cart import SerialSettings, build
from plant_adapters.cart.serial_checks import CHECKS
from plant_adapters.protocol import PlantKind
from plant_adapters.transport.serial.port import describe_ports


def init_notes() -> list[str]:
    ports = describe_ports()
    return [
        "Set the port. Uncomment track_length_m and counts_per_turn, with your rig's.",
        "Serial ports on this machine:" + " none. Is the board plugged in?" * (not ports),
        *(f"  {port}" for port in ports),
    ]


KIND = PlantKind(
    SerialSettings,
    build,
    presets={"serial": {"port": "/dev/ttyACM0", "dialect": "native", "reset": "manual"}},
    init_notes=init_notes,
    checks=CHECKS,
    export=export_notes,
)
