"""What is said of goals, of changes to the task, and of experiments."""

from plant_adapters.events import ERROR, INFO, WARNING, EventKind


class TaskEvent(EventKind, topic="task"):
    CHANGED = INFO, "Set {text}."
    RESET = INFO, "The goal, the cost and exploration are back to the config's."
    STILL_CHANGED = (
        INFO,
        "Still in force, from `adhdp set`: {text}.",
        "`adhdp set --reset` goes back to the config.",
    )
    CHANGES_DROPPED = WARNING, "What `adhdp set` changed is dropped, and the config holds. {cause}"
    KICKED = INFO, "Kicked: {text}."
    PULSED = INFO, "A pulse of {seconds:g} s: {text}."
    SKIPPED = WARNING, "The script's entry at {at_s:g} s is left out. {cause}"
    WAITING = INFO, "The goal waits until the learner has a policy that it trusts."
    STIFFENED = INFO, "The command has little noise, so the gains are stiffened to hold the goal."
    SOFTENED = INFO, "The gains are back to those that hold no goal."
    NO_DESIGN = (
        WARNING,
        "The goal is not being followed: by the learner's own fit, its loop is not stable.",
        "If that lasts, start again with --fresh, or choose hdp, whose fit needs less data.",
    )
    CANNOT_HOLD = (
        WARNING,
        "By what has been learned, {name} can be held only within ±{reach:.3g}{unit}: any farther "
        "would take another channel or an action to its limit.",
        "Set a nearer goal, or one on another channel.",
    )
    OUT_OF_REACH = (
        ERROR,
        "goal.{name} goes as far as {farthest:g}{unit}, and {bound} ±{reach:.3g}{unit}.",
        "Set a nearer goal.",
    )
