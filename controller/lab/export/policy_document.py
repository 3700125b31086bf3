"""All that another program needs to run a policy, as a document that JSON can hold."""

from typing import Any

from controller.lab.tables import without_nan
from controller.learning.policy import Policy
from controller.storage.checkpoint_file import About
from plant_adapters.protocol import PlantSpec

FORMAT_VERSION = 1
# A program that knows only the first format would hold zero and not the goal, or take an
# observer's first sample for a sudden move.
FORMAT_WITH_GOAL = FORMAT_WITH_OBSERVER = 2

Document = dict[str, Any]

METHOD = (
    "As a trial starts, memory = start and applied = 0. On each sample, at rate_hz: "
    "memory = carry @ [applied, memory] + sense @ sample. Each layer in turn takes v, at first the "
    "memory, to weights @ v, and then to its tanh where the layer says so. The action is the last "
    "v, clipped to each action's limit; if it is bang_bang, it is +1 where v >= 0 and else -1. "
    "For the next sample, applied is the action that really acted."
)
FIRST_SAMPLE = " On a trial's first sample, memory = start + first_sense @ sample instead."
PLAIN_ACTION = "An action of 1 is full effort."
GAME_ACTION = "Actions are in the plant's own units. Those that maximise are the opponent's."


def policy_document(
    policy: Policy, spec: PlantSpec, about: About, goal: Document | None = None
) -> Document:
    document: Document = without_nan(
        {
            "format": FORMAT_WITH_GOAL if goal else FORMAT_VERSION,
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
            "meaning": GAME_ACTION if spec.is_game else PLAIN_ACTION,
            **({"scope": policy.scope} if policy.scope else {}),
            "rig": None,
            "goal": goal,
            "method": METHOD,
        }
    )
    if policy.first_sense is not None:
        document["format"] = FORMAT_WITH_OBSERVER
        document["first_sense"] = policy.first_sense.tolist()
        document["method"] += FIRST_SAMPLE
    return document | {
        "start": policy.start.tolist(),
        "carry": policy.carry.tolist(),
        "sense": policy.sense.tolist(),
        "layers": [{"weights": lay.weights.tolist(), "tanh": lay.tanh} for lay in policy.layers],
    }
