"""What a policy needs to run on a cart without this package."""

from pathlib import Path

from plant_adapters.cart.calibration import load_calibration
from plant_adapters.cart.model import velocity_span_ticks
from plant_adapters.cart.settings import CartSettings
from plant_adapters.errors import InputError
from plant_adapters.kind import ExportNotes
from plant_adapters.linear_model import LinearModel
from plant_adapters.protocol import PlantSpec

RIG_ACTION = (
    "An action is the effort beyond the motor's dead zone, where 1 is full power, towards +x. "
    "Send the motor motor_sign * sign(action) * clip(abs(action) + dead_zone, 0.001, limit), "
    "changing that by no more than max_slew_per_s a second. "
    "x is measured from the middle of the track, the way that its encoder counts up, and theta "
    "from upright, leaning towards +x. "
    "Velocities are differences over velocity_span_s. "
    "The braking guard, the end switches and the watchdog are no part of the policy."
)


def export_notes(settings: CartSettings, spec: PlantSpec, state_dir: Path | None) -> ExportNotes:
    path = state_dir / "calibration" / f"{spec.name}.json" if state_dir else None
    calibration = load_calibration(path, owned=False) if path else None

    def linear_model() -> LinearModel:
        if calibration is None:
            raise InputError(
                "This learner's gains come from the rig's calibration, and none is stored with the "
                "checkpoint. Export from the state directory in which the rig was calibrated."
            )
        return calibration.model.linearised(spec.period_s)

    rig = {
        "velocity_span_s": velocity_span_ticks(spec.period_s) * spec.period_s,
        "max_slew_per_s": settings.max_slew_per_s,
        "dead_zone": calibration and calibration.model.dead_zone,
        "motor_sign": calibration and calibration.motor_sign,
    }
    warning = None if calibration else "No calibration is stored with it, so measure the dead zone."
    return ExportNotes({"meaning": RIG_ACTION, "rig": rig}, linear_model, warning)
