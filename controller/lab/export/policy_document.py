"""All that another program needs to run a policy, as a document that JSON can hold."""

from typing import Any

from controller.lab.tables import without_nan
from controller.learning.policy import Policy
from controller.storage.checkpoint_file import About
from plant_adapters.cart.calibration import Calibration
from plant_adapters.cart.model import velocity_span_ticks
from plant_adapters.gymnasium.plant import GymnasiumSettings
from plant_adapters.protocol import PlantSpec

FORMAT_VERSION = 1

Document = dict[str, Any]

METHOD = (
    "As a trial starts, memory = start and applied = 0. On each sample, at rate_hz: "
    "memory = carry @ [applied, memory] + sense @ sample. Each layer in turn takes v, at first the "
    "memory, to weights @ v, and then to its tanh where the layer says so. The action is the last "
    "v, clipped to each action's limit; if it is bang_bang, it is +1 where v >= 0 and else -1. "
    "For the next sample, applied is the action that really acted."
)
PLAIN_ACTION = "An action of 1 is full effort."
GAME_ACTION = "Actions are in the plant's own units. Those that maximise are the opponent's."
RIG_ACTION = (
    "An action is the effort beyond the motor's dead zone, where 1 is full power, towards +x. "
    "Send the motor motor_sign * sign(action) * clip(abs(action) + dead_zone, 0.001, limit), "
    "changing that by no more than max_slew_per_s a second. "
    "x is measured from the middle of the track, the way that its encoder counts up, and theta "
    "from upright, leaning towards +x. "
    "Velocities are differences over velocity_span_s. "
    "The braking guard, the end switches and the watchdog are no part of the policy."
)


def policy_document(policy: Policy, spec: PlantSpec, about: About) -> Document:
    is_game = any(action.maximises for action in spec.actions)
    document: Document = without_nan(
        {
            "format": FORMAT_VERSION,
            "adhdp_version": about.adhdp_version,
            "learner": about.fit.learner,
            "plant": spec.name,
            "saved_at": about.saved_at,
            "total_updates": about.total_updates,
            "rate_hz": about.fit.rate_hz,
            "channels": [{"name": c.name, "unit": c.unit, "limit": c.limit} for c in spec.channels],
            "actions": [
                {
                    "name": a.name,
                    "limit": a.limit,
                    "bang_bang": a.bang_bang,
                    "maximises": a.maximises,
                }
                for a in spec.actions
            ],
            "meaning": GAME_ACTION if is_game else PLAIN_ACTION,
            "rig": None,
            "method": METHOD,
        }
    )
    return document | {
        "start": policy.start.tolist(),
        "carry": policy.carry.tolist(),
        "sense": policy.sense.tolist(),
        "layers": [{"weights": lay.weights.tolist(), "tanh": lay.tanh} for lay in policy.layers],
    }


def rig_notes(spec: PlantSpec, calibration: Calibration | None, max_slew_per_s: float) -> Document:
    """What to lay over the document of a cart."""
    rig = {
        "velocity_span_s": velocity_span_ticks(spec.period_s) * spec.period_s,
        "max_slew_per_s": max_slew_per_s,
        "dead_zone": calibration and calibration.model.dead_zone,
        "motor_sign": calibration and calibration.motor_sign,
    }
    return {"meaning": RIG_ACTION, "rig": rig}


def environment_notes(settings: GymnasiumSettings) -> Document:
    """What to lay over the document of a Gymnasium plant."""
    goal = f", less the goal ({', '.join(map(str, settings.goal))})" if settings.goal else ""
    span = " to ".join(map(str, settings.action_range or ())) or "its range"
    return {
        "meaning": f"A sample is the observation{goal}. For a Box, actions from -1 to 1 span "
        f"{span}. For Discrete(2), -1 is the first action and +1 the second."
    }
