"""What a learned swing-up reports."""

from plant_adapters.events import ERROR, INFO, EventKind


class SwingEvent(EventKind, topic="swing"):
    UP = INFO, "The pole is up, {after_s:.2f} s into trial {trial}."
    TIMED_OUT = (
        ERROR,
        "hdp-swing did not get the pole up within {timeout_s:g} s.",
        "Check that the pole turns freely, that its angle reads 0 upright, and that the motor has "
        "power and is strong enough.",
    )
