"""What a cart tells its user: the steps of calibration, warnings about its sensors, and faults."""

from plant_adapters.events import ERROR, INFO, WARNING, EventKind


class CalibrationEvent(EventKind, topic="calibration"):
    HOMING_BY_BOARD = INFO, "Calibrating: the board is finding the ends of the track."
    NUDGING = INFO, "Calibrating: nudging the cart, from low power up.", "Let the pole hang freely."
    CHECKING_LENGTH = INFO, "Calibrating: creeping to each end, to check the track's length."
    SEEKING_ENDS = INFO, "Calibrating: seeking both end switches."
    TESTING_STOPS = INFO, "Calibrating: testing how the cart stops."
    MEASURING = INFO, "Calibrating: measuring the motor and the pole."
    CALIBRATED = INFO, "Calibrated: {summary}."
    SOFT_LIMITS_SET = (
        INFO,
        "With no end switches, the cart keeps within {reach_m:.3f} m of where it stands now.",
    )
    SOFT_LIMITS_LOST = (
        WARNING,
        "The board's counts have restarted, so the cart's place on the track is lost.",
        "Push it to the middle before arming: its travel will count from there.",
    )
    LONG_DELAY = (
        WARNING,
        "Commands act {delay_ms:.0f} ms late, which is longer than a learner remembers by default.",
        "Make sure that learner.history_s is at least {history_s:g}.",
    )
    RIG_CHANGED = WARNING, "The rig has changed since its calibration was stored."
    SWING_UP_FAILED = WARNING, "Swing-up no longer catches the pole, so the rig may have changed."
    HALT_NOT_COVERED = (
        WARNING,
        "This cart coasts when halted, and its pole is heavy. No limit can keep a swinging pole "
        "from dragging it to an end after a stop.",
        "Make the board brake when it stops.",
    )
    CART_ZERO_CREPT = (
        WARNING,
        "The cart's zero had crept by {crept_mm:.0f} mm in {travel_m:.0f} m of travel, and has "
        "been re-zeroed.",
        "Check the belt's tension, and the cart's encoder.",
    )
    POLE_ZERO_DRIFTED = (
        WARNING,
        "The pole's zero has drifted by {drift_deg:.1f} degrees since calibration, and has been "
        "re-zeroed.",
        "Its encoder is losing counts, or its hub is slipping: check both.",
    )
    FILE_DAMAGED = ERROR, "{path} is damaged. It is set aside as {new_name}."
    NOT_STORED = ERROR, "Cannot store the calibration in {path}: {cause}.", "Check the disk."


_CHECK_CABLE = "If that grows, check the sensor's cable and shielding."


class RigEvent(EventKind, topic="rig"):
    OUTLIERS = (
        WARNING,
        "Sensor readings dropped, as no motion can explain them: {count}.",
        _CHECK_CABLE,
    )
    CART_COUNTS_MISSED = WARNING, "Counts missed by the cart's encoder: {count}.", _CHECK_CABLE
    POLE_COUNTS_MISSED = WARNING, "Counts missed by the pole's encoder: {count}.", _CHECK_CABLE
    HIT_END_STOP = WARNING, "The cart hit an end stop."


class JogEvent(EventKind, topic="jog"):
    JOGGED = INFO, "An effort of {effort:+g} moved the cart by {counts:+d} counts."


class Request(EventKind, topic="reset"):
    """What a manual reset asks of a person."""

    LIFT = INFO, "Hold the pole upright and still."
    LET_GO = INFO, "Let go of the pole, and keep clear of the cart."
    LET_HANG = (
        INFO,
        "The pole reads as leaning. Straighten it, or let it hang so that it is re-zeroed.",
    )
