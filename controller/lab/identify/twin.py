"""The config of a simulated twin, whose checkpoints fit the rig that it stands for."""

from dataclasses import dataclass

from controller.config import Table, load_kind, parse_config
from controller.lab.identify.findings import QUANTITIES, Findings
from controller.lab.identify.twin_rig import rig_entries
from controller.toml_writing import section
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec

# Of each group, a twin needs one.
NEEDED = (
    ("drive_m_s2", "top_speed_m_s"),
    ("lag_s", "delay_s"),
    ("dead_zone", "top_speed_m_s"),
)


@dataclass(frozen=True)
class Original:
    """What a checkpoint is bound to on the real rig, and no fit can find."""

    track_length_m: float
    config: Table
    """With its defaults filled in."""


def original_of(spec: PlantSpec, config: Table) -> Original:
    scales = {channel.name: channel.scale for channel in spec.channels}
    if "x" not in scales:
        raise InputError(
            f"The plant {spec.name} has no cart. Give --rig the config of a cart-pole."
        )
    # To the digits that a checkpoint keeps, so that no rounding error can tip the last of them.
    return Original(2 * float(f"{scales['x']:g}"), config)


def twin_config(findings: Findings, original: Original | None) -> str:
    for names in NEEDED:
        if not any(map(findings.known, names)):
            raise InputError(
                f"A twin needs the {QUANTITIES[names[0]].label}, which this log does not "
                f"determine. {findings.undetermined[names[0]]}"
            )
    rig = rig_entries(findings, original.track_length_m if original else None)
    preset = "stepper" if findings.stepper else "pendule-pi"
    plant = {"kind": "simulated", "preset": preset, "reset": "instant"}
    sections: dict[str, Table] = {
        "plant": plant,
        "plant.rig": {key: value for key, (value, _) in rig.items()},
    }
    if original:
        plant |= {
            key: value for key, value in original.config["plant"].items() if key == "max_effort"
        }
        sections["loop"] = {"rate_hz": original.config["loop"]["rate_hz"]}
        sections["learner"] = _chosen(original.config["learner"])
    try:
        parse_config({"plant": plant | {"rig": sections["plant.rig"]}})
    except InputError as error:
        raise InputError(f"This rig is beyond what the simulator takes. {error}") from error

    remarks = {key: remark for key, (_, remark) in rig.items() if remark}
    remarks["preset"] = "only a name: [plant.rig] replaces all of its numbers"
    parts = (section(name, keys, remarks) for name, keys in sections.items())
    return "\n".join(["# A simulated twin, from `adhdp identify`.\n", *parts])


def _chosen(learner: Table) -> Table:
    """The learner's kind, and those of its settings that are not the default."""
    defaults = load_kind("learner", learner["kind"]).settings().model_dump(mode="json")
    return {key: value for key, value in learner.items() if value != defaults.get(key)}
