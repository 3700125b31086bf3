"""What a run of the pursuit game has to tell."""

from plant_adapters.events import INFO, WARNING, EventKind


class GameEvent(EventKind, topic="mqtt"):
    STARTING = WARNING, "Starting the broker and the simulator."
    WAITING_FOR_BROKER = WARNING, "Waiting for the broker at {broker}: {problem}."
    WAITING_FOR_STATES = (
        WARNING,
        "Waiting for states on {topic}.",
        "Is `adhdp sim pursuit --broker {broker}` running, with the same prefix?",
    )
    NO_STATE = WARNING, "No state has come. {cause}"
    STATES_ARRIVING = INFO, "States are arriving."
    STATES_UNUSABLE = (
        WARNING,
        "No message on {topic} is a usable state. One is {example}.",
        "See Messages in docs/pursuit.md.",
    )
    ACTIONS_LOST = (
        WARNING,
        "No action reaches the simulator in time.",
        "Let this user publish on {topic} and the simulator read it, and keep one player "
        "learning. `adhdp check` tests the broker's access list and its delay.",
    )
    GETTING_THROUGH = WARNING, "States and actions are getting through."
    LOSSES = WARNING, "So far: states dropped: {dropped}; actions not applied in time: {unapplied}."
