"""What can be wrong with a rig, in words that name the cause and the remedy."""

from plant_adapters.events import ERROR, Event, EventKind


class RigFaultError(Exception):
    """The rig must stop."""

    def __init__(self, fault: Event) -> None:
        super().__init__(fault)
        self.fault = fault


class RigFault(EventKind, topic="rig"):
    E_STOP = ERROR, "The emergency stop is pressed, or its wire is broken.", "Release it."
    BOARD_RESET = ERROR, "The board has reset or reconnected.", "Check its cable and its power."
    TRIPPED = (
        ERROR,
        "Commands stopped reaching the board in time, so the motor was cut.",
        "The controller was suspended, the PC is overloaded, or the link is slow: `adhdp check` "
        "times it.",
    )
    ON_A_SWITCH = (
        ERROR,
        "An end switch is pressed.",
        "Push the cart to the middle by hand, or mend the switch's wiring, which `adhdp check "
        "--watch` shows. If the cart drove there, check that its belt does not slip.",
    )
    PAST_SOFT_LIMIT = (
        ERROR,
        "The cart is outside its travel, plant.track_length_m about where it was first armed.",
        "Push it to the middle by hand.",
    )
    COUNTS_JUMPED = (
        ERROR,
        "The counts jumped, as they do when a board restarts.",
        "Check the board's power. If a count wraps, set wrap for its channel.",
    )
    RAN_AWAY = (
        ERROR,
        "Small nudges each way took the cart {distance_m:.2f} m along the track.",
        "The middle of plant.actions.effort.range must be no effort. Check that, and "
        "plant.metres_per_count, and push the cart back to the middle.",
    )
    NO_CART_RESPONSE = (
        ERROR,
        "The cart's encoder does not follow the motor.",
        "Check the motor's power, that the cart is not jammed, and the encoder's cable, which "
        "`adhdp check --watch` shows. If the rig was changed, arming calibrates it again.",
    )
    NO_POLE_RESPONSE = (
        ERROR,
        "The pole does not swing when the cart moves.",
        "Let it hang freely, not stuck upright or held, and check its encoder with `adhdp check "
        "--watch`.",
    )
    WILD_SENSOR = (
        ERROR,
        "The {part}'s sensor keeps giving readings that no motion can explain.",
        "Check its cable and its shielding, and look at it with `adhdp check --watch`.",
    )
    COUNTS_ONE_WAY = (
        ERROR,
        "The encoder did not count both ways.",
        "If the cart stood still, check the motor's power or try a higher --effort. If it moved, "
        "check the encoder's two channels.",
    )
    WRONG_ANGLE_SCALE = (
        ERROR,
        "The pole swings {ratio:.0%} as far as the cart's travel should swing it.",
        "Check plant.counts_per_turn, and plant.metres_per_count if you have set it, by moving "
        "each part by hand. Check that the belt and the pole's sensor do not slip.",
    )
    WRONG_LENGTH = (
        ERROR,
        "Judged by the pole's swing, the end switches are {bound}{found_m:.2f} m apart, but "
        "plant.track_length_m is {stated_m:g}.",
        "Correct that, or plant.counts_per_turn (four for each line of a quadrature encoder).",
    )
    TRACK_TOO_SHORT = (
        ERROR,
        "The cart stalled {half_m:.3f} m from the centre, so the track seems to be {found_m:.3f} m "
        "long, but plant.track_length_m is {stated_m:g}.",
        "Correct that, or clear the track and check the cart's encoder.",
    )
    NO_SWITCH = (
        ERROR,
        "The cart stalled before it found an end switch.",
        "Check that it is not jammed, and check the switches and the cart's encoder with `adhdp "
        "check --watch`.",
    )
    SWITCH_MISPLACED = (
        ERROR,
        "An end switch closed {distance_m:.2f} m from where calibration found it.",
        "Check the switches' wiring with `adhdp check --watch`, and that the belt does not slip.",
    )
    WEAK_STOP = (
        ERROR,
        "A stop hardly slows the cart: from {speed_m_s} m/s it would roll {distance_m:.2f} m.",
        "Make the board brake when it stops, and level the track.",
    )
    HOMING_TIMED_OUT = (
        ERROR,
        "The board did not finish homing.",
        "Check the cart's encoder and the motor's power, and reset the board before the motor has "
        "power again.",
    )
    BRAKING_TIMED_OUT = (
        ERROR,
        "The cart did not come to rest.",
        "Check the belt, and that nothing is pushing the cart.",
    )
    CENTRING_TIMED_OUT = (
        ERROR,
        "The cart did not reach the centre.",
        "Check that it slides freely along the track.",
    )
    SWING_UP_TIMED_OUT = (
        ERROR,
        "Swing-up did not catch the pole within {timeout_s:g} s.",
        "Check that the pole turns freely and that plant.max_effort and plant.max_slew_per_s are "
        'high enough, or use plant.reset = "manual".',
    )
    NOBODY_LIFTED = ERROR, "Nobody stood the pole up within {timeout_s:g} s (plant.lift_timeout_s)."
    CATCHES_FAILED = (
        ERROR,
        "The cart could not catch the pole, {count} times in a row.",
        "Let go of it cleanly and upright, and check that it turns freely and that "
        "plant.max_effort and plant.max_slew_per_s are high enough.",
    )
    SATURATED = (
        ERROR,
        "The motor has sat at its cap for seconds on end.",
        "Try learner.kind=lqr to test the rig; if that is calm, start the learner again with "
        "--fresh.",
    )
    NO_PROGRESS = (
        ERROR,
        "No progress in {trials} trials.",
        "Try learner.kind=lqr to test the rig, or raise plant.stalled_trials for a learner that "
        "needs many.",
    )
