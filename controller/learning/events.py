"""What the learners report."""

from plant_adapters.events import ERROR, INFO, WARNING, EventKind


class LearnerEvent(EventKind, topic="learner"):
    OUTLIERS = INFO, "Steps left out of the fit, for a jump that no motion explains: {steps}."
    UPSET = INFO, "The fit cannot explain the last steps. They may be a knock, so are left out."
    SECOND_UPSET = INFO, "More steps that the fit cannot explain: a little exploration is back."
    LONE_FALL = INFO, "A lone fall may be a knock, so the fit is kept, with a little exploration."
    FALL = INFO, "The fit is in doubt after the fall, so exploration is back in full."
    FIT_REPLACED = INFO, "A new fit explains the plant better, and is in use with full exploration."
    FIT_RESTORED = INFO, "The earlier fit holds again, and is back in use."
    TIME_SCALE = (
        INFO,
        "To suit the plant's response, the learner's time constants are now {oversampling} times "
        "their shortest. Its fit starts again.",
    )
    NOT_A_FULL_STATE = (
        WARNING,
        "The channels are not a full state: how {channel} moves depends on earlier samples, as "
        "when its rate is not measured or a delay is long. It may never be controlled well.",
        "Set plant.positions_only = true, or positions_only=True in a plug-in's PlantSpec.",
    )
    KNOWN_TO_DIVERGE = (
        WARNING,
        "The learner {learner} is known to diverge with the paper's gradient step, and this run "
        "will probably end in a fault.",
        'To learn the gains, set learner.kind = "adhdp" or "residual-advantage", or use "q" with '
        'learner.step = "least-squares".',
    )
    DIVERGED = (
        ERROR,
        "The learner {learner} has diverged: a weight passed {limit:g}.",
        "Lower learner.learning_rate, or choose another learner.kind.",
    )
