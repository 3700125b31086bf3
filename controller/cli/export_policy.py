"""`adhdp export policy`."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from controller.app import stored_config
from controller.lab.export.policy_c import c_header
from controller.lab.export.policy_document import environment_notes, policy_document, rig_notes
from controller.lab.output import output_file
from controller.learning.lqr import ModelBased
from controller.learning.policy import Exportable
from plant_adapters.cart.calibration import Calibration, load_calibration
from plant_adapters.cart.plant import Cart
from plant_adapters.errors import InputError
from plant_adapters.gymnasium.plant import GymnasiumSettings
from plant_adapters.protocol import PlantSpec


def execute(arguments: argparse.Namespace) -> None:
    config = stored_config.config_of(arguments)
    plant, spec, learner = stored_config.build_offline(config, np.random.default_rng(0), fast=False)
    if not isinstance(learner, Exportable):
        raise InputError(
            f"The learner {config.learner_name} has no policy() method, so it cannot be exported. "
            "Add one, as docs/export.md describes, or choose another learner.kind."
        )
    path, checkpoint = stored_config.restore(learner, spec, config, arguments)

    notes = {}
    if isinstance(plant, Cart):
        calibration = _calibration_beside(path, spec)
        notes = rig_notes(spec, calibration, plant.settings.max_slew_per_s)
        if isinstance(learner, ModelBased):
            _hand_model(learner, calibration, spec)
    elif isinstance(config.plant, GymnasiumSettings):
        notes = environment_notes(config.plant)
    document = policy_document(learner.policy(), spec, checkpoint.about) | notes
    is_c = arguments.format == "c"
    text = c_header(document, arguments.name) if is_c else json.dumps(document, indent=1) + "\n"
    with output_file(arguments.output) as file:
        file.write(text.encode())
    print(f"Wrote the policy of {path} to {arguments.output}.", file=sys.stderr)
    if isinstance(plant, Cart) and not calibration:
        print("No calibration is stored with it, so measure the dead zone.", file=sys.stderr)


def _calibration_beside(checkpoint: Path, spec: PlantSpec) -> Calibration | None:
    """Only the checkpoint's own state directory knows the rig that it was learned on."""
    for folder in checkpoint.resolve().parents:
        if folder.name == "checkpoints":
            path = folder.parent / "calibration" / f"{spec.name}.json"
            return load_calibration(path, owned=False)
    return None


def _hand_model(learner: ModelBased, calibration: Calibration | None, spec: PlantSpec) -> None:
    if calibration is None:
        raise InputError(
            "This learner's gains come from the rig's calibration, and none is stored with the "
            "checkpoint. Export from the state directory in which the rig was calibrated."
        )
    model = calibration.model.linearised(spec.period_s)
    learner.use_model(lambda: model)
