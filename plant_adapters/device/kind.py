"""What the plant kind `device` gives each command."""

from pathlib import Path

from plant_adapters.device.plant import Device
from plant_adapters.device.settings import DeviceSettings
from plant_adapters.kind import ExportNotes
from plant_adapters.protocol import PlantKind, PlantSpec
from plant_adapters.transport.exchange.checks import CHECKS


def export_notes(settings: DeviceSettings, spec: PlantSpec, state_dir: Path | None) -> ExportNotes:
    channels = (
        f"{name} = (raw - {channel.zero:.10g}) * {channel.factor:.10g}"
        + (", wrapped to +-pi." if channel.angle else ".")
        for name, channel in settings.channels.items()
    )
    actions = (
        "For {}, -1 sends {:.10g} and +1 sends {:.10g}.".format(name, *action.range)
        for name, action in settings.actions.items()
    )
    caution = "The limits, the stop and the guardian are no part of the policy."
    return ExportNotes({"meaning": " ".join((*channels, *actions, caution))})


KIND = PlantKind(
    DeviceSettings,
    Device,
    checks=CHECKS,
    spec=DeviceSettings.spec,  # Building it would ask for a password.
    export=export_notes,
)
