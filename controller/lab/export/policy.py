"""A stored policy as JSON or as a C header."""

import json
from pathlib import Path

from controller.app.stored_policy import StoredPolicy
from controller.app.tasking import follow_config
from controller.lab.export.policy_c import c_header
from controller.lab.export.policy_document import policy_document
from controller.lab.output import output_file
from controller.learning.lqr import ModelBased
from controller.learning.policy import Exportable
from controller.learning.task import Task
from controller.learning.tracking.export import frozen_design, goal_document, with_integral_action
from controller.learning.tracking.servo import Servo
from plant_adapters.errors import InputError
from plant_adapters.kind import ExportNotes


def export_policy(stored: StoredPolicy, output: Path, form: str, c_name: str) -> list[str]:
    """Returns what the user should be told."""
    config, spec, learner, path, about = stored
    if not isinstance(learner, Exportable):
        raise InputError(
            f"The learner {config.learner_name} has no policy() method, so it cannot be exported. "
            "Add one, as docs/export.md describes, or choose another learner.kind."
        )
    # Only the checkpoint's own state directory knows the rig that it was learned on.
    state_dir = next((p.parent for p in path.resolve().parents if p.name == "checkpoints"), None)
    export = config.plant_kind.export
    notes = export(config.plant, spec, state_dir) if export else ExportNotes()
    if notes.linear_model and isinstance(learner, ModelBased):
        learner.use_model(notes.linear_model)
    follow_config(servo := Servo(Task(spec), learner), config)
    policy, goal = learner.policy(), None
    if design := frozen_design(servo):
        policy = with_integral_action(policy, design, servo.switched)
        goal = goal_document(servo, design) | {"config": config.as_table()["goal"]}
    document = {**policy_document(policy, spec, about, goal), **notes.keys}
    text = c_header(document, c_name) if form == "c" else json.dumps(document, indent=1) + "\n"
    with output_file(output) as file:
        file.write(text.encode())
    return [
        f"Wrote the policy of {path} to {output}.",
        *filter(None, [policy.scope, notes.warning]),
    ]
