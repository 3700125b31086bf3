"""What the fits show, and what they cannot: a value is given only if its margin is small."""

import math
from dataclasses import dataclass, field

import numpy as np

from controller.lab.identify import cart_model as cart
from controller.lab.identify import pole
from controller.lab.identify.cart import fit_cart
from controller.lab.identify.log import Log
from controller.lab.identify.shooting import Estimate, Fit
from controller.lab.identify.timeline import Timeline, mend
from controller.spreadsheet.units import unit_advice
from plant_adapters.cart.model import GRAVITY_M_S2
from plant_adapters.errors import InputError
from plant_adapters.protocol import Vector

# A real pole follows its equation closely. A real cart has belts and cables.
CART_EXPLAINED, POLE_EXPLAINED = 0.6, 0.9
# Below this drag, and with next to no dead zone, the command is an acceleration.
STEPPER_DRAG_PER_S, STEPPER_DEAD_ZONE = 0.3, 0.02
SHARP_TOP_SPEED = 0.03
PLAUSIBLE_DRIVE_M_S2 = (0.1, 200)
SCALE_TOLERANCE = 1.4

STEPS = "Record steps of several sizes in both directions"
SWINGS = "Record the pole swinging freely"
STOPS = "Record the cart stopping"


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: str
    share: float
    """The widest margin that is reported, as a share of the value."""
    least: float
    """A margin this narrow is always reported."""
    remedy: str


CART = {
    "top_speed_m_s": Quantity("top speed", "m/s", 0.1, 0, f"{STEPS}, long enough to reach speed"),
    "lag_s": Quantity("lag", "s", 0.2, 0, f"{STEPS}, from rest"),
    "dead_zone": Quantity("dead zone", "of full scale", 0.15, 0.02, STEPS),
    "drive_m_s2": Quantity("drive", "m/s^2", 0.2, 0, STEPS),
    "drag_per_s": Quantity("drag", "/s", 0.2, STEPPER_DRAG_PER_S, STEPS),
    "delay_s": Quantity("delay", "s", 0.2, 0.006, f"{STEPS}, at a higher rate"),
    "driver_dead_zone": Quantity("driver dead zone", "of full scale", 0, 0.02, STOPS),
}
# Each is zero on a plain cart.
TRAITS = {
    "coasting": Quantity("coasting", "of the drag goes at a command of 0", 0, 0.3, STOPS),
    "overcompensation": Quantity("overcompensation", "of full scale", 0.15, 0.02, STEPS),
    "command_bias": Quantity("command bias", "of full scale", 0.3, 0.02, STEPS),
    "drive_imbalance": Quantity("drive imbalance", "of the drive", 0.3, 0.04, STEPS),
    "supply_sag": Quantity("supply sag", "of the drive", 0.3, 0.1, f"{STEPS}, up to full scale"),
    "tilt_rad": Quantity("tilt", "rad", 0.3, 0.01, f"{STOPS} in both directions"),
    "pole_share": Quantity("pole share", "of the moving mass", 0.3, 0.05, f"{SWINGS} as it moves"),
}
CART |= TRAITS
POLE = {
    "pole_omega_rad_s": Quantity("pole frequency", "rad/s", 0.03, 0, SWINGS),
    "pole_damping_per_s": Quantity("pole damping", "/s", 0.3, 0.03, f"{SWINGS}, widely"),
    "angle_offset_rad": Quantity(
        "angle error upright", "rad", 0, 0.005, "Record the pole both hanging and balanced"
    ),
}
QUANTITIES = CART | POLE


@dataclass
class Findings:
    timeline: Timeline
    cart_fit: Fit | None = None
    pole_fit: Fit | None = None
    estimates: dict[str, Estimate] = field(default_factory=dict)
    """The best fit, even of what is undetermined."""
    undetermined: dict[str, str] = field(default_factory=dict)
    """Why, and what to record."""
    stepper: bool | None = None
    motor_sign: int | None = None

    @property
    def free_pole_fit(self) -> Fit | None:
        """The pole's fit, if a free pole explains the angles."""
        fit = self.pole_fit
        return fit if fit and fit.explained >= POLE_EXPLAINED else None

    def known(self, name: str) -> Estimate | None:
        return None if name in self.undetermined else self.estimates[name]

    def weigh(self, name: str, estimate: Estimate) -> None:
        self.estimates[name], about = estimate, QUANTITIES[name]
        if not estimate.margin <= max(about.share * abs(estimate.value), about.least):
            why = f"Too wide a range of values fits the log. {about.remedy}."
            self.undetermined.setdefault(name, why)


def identify(log: Log) -> Findings:
    findings = Findings(mend(log))
    if why := _find_pole(findings):
        findings.undetermined |= dict.fromkeys((*POLE, "pole_share"), why)
    pole_fit = findings.free_pole_fit
    swing = pole.swing_of(findings.timeline, pole_fit) if pole_fit else None
    if why := _find_cart(findings, swing):
        findings.undetermined |= dict.fromkeys(CART, why)
    return findings


def _find_cart(findings: Findings, swing: cart.Swing | None) -> str | None:
    """Returns why nothing about it can be found, if that is so."""
    log = findings.timeline.log
    for name, values in (("commands", log.effort), ("positions", log.position_m)):
        if np.isnan(values).all():
            return f"The log has no {name}."
    is_driven = abs(log.effort) > 0
    # A trial's small efforts fit closely, but any error in calibration's dead zone passes for drag.
    if is_driven.any() and log.beyond_dead_zone[is_driven].all():
        return (
            "The log has only trials, whose effort leaves out the dead zone. Give the run from "
            "its start, with its calibration, or record one with `adhdp calibrate`."
        )
    if (found := fit_cart(findings.timeline, swing)) is None:
        return f"The cart hardly moves under a command. {STEPS}."
    fit = findings.cart_fit = found.fit
    for name, estimate in _cart_estimates(fit).items():
        findings.weigh(name, estimate)
    # Long, slow steps have few changes of speed to explain, and prove the model by their speeds.
    top_speed = findings.estimates["top_speed_m_s"]
    if fit.explained < CART_EXPLAINED and top_speed.margin > SHARP_TOP_SPEED * top_speed.value:
        return (
            f"The command explains only {fit.explained:.0%} of the cart's changes of speed. "
            f"Check that it is the motor's signed command, with 0 for off. {STEPS}."
        )
    findings.motor_sign = found.motor_sign
    _tell_stepper(findings)
    _check_drive(findings.estimates["drive_m_s2"].value)
    return None


def _cart_estimates(fit: Fit) -> dict[str, Estimate]:
    """Where the two directions differ, these are their means."""

    def drive(p: Vector) -> float:
        return math.exp(p[cart.LOG_DRIVE])

    def time_constant_s(p: Vector) -> float:
        return float(1 / (p[cart.DRAG] + 1e-6))

    def top_speed_m_s(p: Vector) -> float:
        effect = sum(abs(cart.effect(np.array([-1.0, 1.0]), *p[cart.MOTOR]))) / 2
        return float(drive(p) * (effect - p[cart.FRICTION]) * time_constant_s(p))

    def above_zero(estimate: Estimate) -> Estimate:
        return Estimate(max(0.0, estimate.value), estimate.margin)

    return {
        "top_speed_m_s": fit.estimate(top_speed_m_s),
        "lag_s": fit.estimate(lambda p: time_constant_s(p) + p[cart.DELAY]),
        "dead_zone": above_zero(fit.parameter(cart.DEAD_ZONE)),
        "drive_m_s2": fit.estimate(drive),
        "drag_per_s": fit.parameter(cart.DRAG),
        "delay_s": fit.parameter(cart.DELAY),
        "driver_dead_zone": above_zero(fit.estimate(cart.driver_zone)),
        "coasting": fit.optional(cart.COASTING),
        "overcompensation": above_zero(fit.estimate(lambda p: -p[cart.DEAD_ZONE])),
        "command_bias": fit.optional(cart.BIAS),
        "drive_imbalance": fit.optional(cart.IMBALANCE),
        "supply_sag": fit.optional(cart.SAG),
        "tilt_rad": fit.optional(cart.TILT),
        "pole_share": fit.optional(cart.POLE_SHARE),
    }


def _tell_stepper(findings: Findings) -> None:
    drag, dead_zone = findings.estimates["drag_per_s"], findings.estimates["dead_zone"]
    if drag.value + drag.margin < STEPPER_DRAG_PER_S:
        if findings.known("dead_zone"):
            findings.stepper = dead_zone.value < STEPPER_DEAD_ZONE
        why = "The command sets the cart's acceleration, and its speed never levels off."
        findings.undetermined |= dict.fromkeys(("top_speed_m_s", "lag_s"), why)
    elif drag.value - drag.margin > STEPPER_DRAG_PER_S:
        findings.stepper = False


def _check_drive(drive_m_s2: float) -> None:
    if not PLAUSIBLE_DRIVE_M_S2[0] < drive_m_s2 < PLAUSIBLE_DRIVE_M_S2[1]:
        raise InputError(
            f"At full power this cart would accelerate at {drive_m_s2:.3g} m/s^2, as no cart "
            f"does. Check --full-scale, and the position's unit. {unit_advice('position')}"
        )


def _find_pole(findings: Findings) -> str | None:
    """Returns why nothing about it can be found, if that is so."""
    if np.isnan(findings.timeline.log.angle_rad).all():
        return "The log has no angles."
    if (fit := pole.fit_swing(findings.timeline)) is None:
        return f"The pole hardly moves. {SWINGS}."
    findings.pole_fit = fit
    if not findings.free_pole_fit:
        return (
            f"A free pole explains only {fit.explained:.0%} of the angle's motion. {SWINGS}, "
            f"with the cart's position if it moves. {unit_advice('angle')}"
        )
    findings.weigh("pole_omega_rad_s", fit.parameter(pole.OMEGA))
    findings.weigh("pole_damping_per_s", fit.parameter(pole.DAMPING))
    findings.weigh("angle_offset_rad", fit.parameter(pole.OFFSET))
    _check_scale(fit)
    return None


def _check_scale(fit: Fit) -> None:
    """Gravity is a yardstick: how far the cart swings the pole shows whether the units agree."""
    ratio, margin = fit.estimate(
        lambda p: abs(p[pole.COUPLING]) * GRAVITY_M_S2 / p[pole.OMEGA] ** 2
    )
    is_off = ratio - margin > SCALE_TOLERANCE or ratio + margin < 1 / SCALE_TOLERANCE
    if is_off and margin < ratio / 2:
        raise InputError(
            f"The pole swings {ratio:.3g} times as far as the cart's travel should swing it, so "
            f"a unit is wrong. {unit_advice('position')} {unit_advice('angle')}"
        )
