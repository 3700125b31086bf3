"""The findings as the simulator's rig parameters."""

import math

import numpy as np

from controller.lab.identify.cart_model import DEAD_ZONE, driver_zone
from controller.lab.identify.findings import Findings
from controller.lab.identify.shooting import Fit
from sim.rig_parameters import OVERTRAVEL_M, RigParameters

FEWEST_STEPS = 20
SHORTEST_TRACK_M = 0.2
FINE_COUNT_M, FINE_COUNTS_PER_TURN = 1e-6, 1e6
# A rod 0.4 m long, in a ball bearing.
TYPICAL_OMEGA_RAD_S, TYPICAL_DAMPING_PER_S = 6.0, 0.07
GUESS = "the best fit, but the log does not determine it"
UNSEEN = "the log does not determine it"

Entries = dict[str, tuple[float | bool, str]]
"""Keys of [plant.rig], each with its value and a remark."""


def rig_entries(findings: Findings, track_length_m: float | None) -> Entries:
    """Every parameter, so that the twin inherits no trait from its preset."""
    found = _track(findings, track_length_m) | _cart(findings) | _pole(findings)
    found |= _sensors(findings) | _spikes(findings)
    fields = RigParameters.model_fields
    return found | {key: (fields[key].default, "not fitted") for key in fields if key not in found}


def _track(findings: Findings, length_m: float | None) -> Entries:
    if length_m:
        remark = f"{length_m:g} m between the end switches. Checkpoints are bound to it."
    else:
        position_m = findings.timeline.log.position_m
        travel_m = float(np.nanmax(position_m) - np.nanmin(position_m))
        length_m = max(SHORTEST_TRACK_M, round(travel_m, 3))
        remark = "only the travel in the log: `adhdp identify --rig CONFIG` gives the real track"
    return {"half_track_m": (round(length_m / 2 + OVERTRAVEL_M, 12), remark)}


def _cart(findings: Findings) -> Entries:
    """The simulator's drive is that of its forward commands, which are the stronger."""
    assert findings.motor_sign is not None
    drive, drag, delay = (_entry(findings, n) for n in ("drive_m_s2", "drag_per_s", "delay_s"))
    imbalance, coasting = _entry(findings, "drive_imbalance"), _entry(findings, "coasting")
    stronger_way = -1 if imbalance[0] < 0 else 1
    stronger = 1 + abs(imbalance[0])
    is_dc = not findings.stepper
    return {
        "stepper": (not is_dc, UNSEEN * (findings.stepper is None)),
        "motor_sign": (findings.motor_sign * stronger_way, ""),
        "drive_m_s2": (round(drive[0] * stronger, 4), drive[1]),
        "drag_per_s": (drag[0] * is_dc, drag[1]),
        "delay_s": (max(0.0, delay[0]), delay[1]),
        **_dead_zones(findings, stronger_way),
        "coasts": (coasting[0] > 0.5, "" if findings.known("coasting") else coasting[1]),
        "backward_weakness": (round(2 - 2 / stronger, 4), imbalance[1]),
        **{name: _entry(findings, name) for name in ("supply_sag", "tilt_rad", "pole_share")},
    }


def _dead_zones(findings: Findings, forward: int) -> Entries:
    """Each direction's dead zone is friction, plus what the driver swallows, less its boost."""
    assert findings.cart_fit is not None
    whole, driver = findings.cart_fit.parameter(DEAD_ZONE), findings.cart_fit.estimate(driver_zone)
    bias = findings.estimates["command_bias"].value * forward
    is_known = findings.known("driver_dead_zone") is not None
    if is_known and abs(driver.value) > driver.margin:
        swallowed = driver.value
    else:  # As much as can be is put down to friction.
        swallowed = min(-abs(bias), whole.value if whole.value < -whole.margin else 0.0)
    friction_m_s2 = max(0.0, whole.value - swallowed) * findings.estimates["drive_m_s2"].value
    dead_zone = max(0.0, swallowed + abs(bias))
    remark = "" if is_known else "the log shows only what these four add up to"
    if not findings.known("dead_zone"):
        remark = GUESS
    shares = {
        "friction_m_s2": friction_m_s2 * (not findings.stepper),
        "dead_zone": dead_zone,
        "boost_forward": dead_zone - swallowed + bias,
        "boost_backward": dead_zone - swallowed - bias,
    }
    return {key: (abs(round(value, 4)), remark) for key, value in shares.items()}


def _pole(findings: Findings) -> Entries:
    typical = {
        "pole_omega_rad_s": TYPICAL_OMEGA_RAD_S,
        "pole_damping_per_s": TYPICAL_DAMPING_PER_S,
        "angle_offset_rad": 0.0,
    }
    entries: Entries = {
        name: _entry(findings, name) if findings.known(name) else (value, UNSEEN)
        for name, value in typical.items()
    }
    if findings.free_pole_fit:  # Even a rough frequency is nearer than a typical one.
        entries["pole_omega_rad_s"] = _entry(findings, "pole_omega_rad_s")
    return entries


def _sensors(findings: Findings) -> Entries:
    assert findings.cart_fit is not None
    pole_fit = findings.free_pole_fit
    count_m, noise_m = count_and_noise(findings.cart_fit)
    count_rad, noise_rad = count_and_noise(pole_fit) if pole_fit else (None, 0.0)
    counts = min(math.tau / (count_rad or 1e-9), FINE_COUNTS_PER_TURN)
    return {
        "cart_count_m": (
            float(f"{max(count_m or 0, FINE_COUNT_M):.3g}"),
            UNSEEN * (count_m is None),
        ),
        "angle_counts_per_turn": (round(counts), UNSEEN * (count_rad is None)),
        "position_noise_m": (round(noise_m, 6), ""),
        "angle_noise_rad": (round(noise_rad, 5), UNSEEN * (pole_fit is None)),
    }


def _spikes(findings: Findings) -> Entries:
    timeline = findings.timeline
    sizes_rad = abs(timeline.wrong_angles_rad)
    if not (len(sizes_rad) and findings.free_pole_fit):
        return {"spike_rate_per_s": (0.0, "none in the log")}
    recorded_s = len(timeline.log.time_s) * timeline.period_s
    return {
        "spike_rate_per_s": (round(len(sizes_rad) / recorded_s, 4), f"{len(sizes_rad)} in the log"),
        "spike_rad": (round(min(float(np.median(sizes_rad)), math.pi), 3), ""),
    }


def _entry(findings: Findings, name: str) -> tuple[float, str]:
    value, margin = findings.estimates[name]
    if findings.known(name):
        return round(value, 4), f"+/- {margin:.2g}"
    return round(value, 4), GUESS if value else UNSEEN


def count_and_noise(fit: Fit) -> tuple[float | None, float]:
    """No count if the readings are not rounded. The noise is the deviation beyond the rounding."""
    count = _count(fit)
    # Rounding alone looks like noise of count / √12, and a little more by the median's luck.
    beyond = fit.noise**2 - (count or 0) ** 2 / 12
    return count, math.sqrt(beyond) if fit.noise > 0.4 * (count or 0) else 0.0


def _count(fit: Fit) -> float | None:
    """Second differences are a few whole counts, even where the motion is fast."""
    windows = fit.windows
    steps = abs(np.diff(np.where(windows.valid, windows.measured, math.nan), 2)).ravel()
    steps = np.sort(steps[np.isfinite(steps)])
    gaps = np.diff(steps)
    gaps = gaps[gaps > fit.noise / 8 + 1e-9]
    if len(steps) < FEWEST_STEPS or not len(gaps):
        return None
    count = float(np.quantile(gaps[:5], 0.25, method="lower"))
    multiples = steps[(steps > count / 2) & (steps < 5.5 * count)] / count
    if len(multiples) < FEWEST_STEPS or np.mean(abs(multiples - multiples.round()) < 0.2) < 0.9:
        return None
    return count * float(multiples.sum() / multiples.round().sum())
