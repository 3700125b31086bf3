"""Random rigs near the presets, for the benchmarks."""

import math
import random

from plant_adapters.cart.channels import ANGLE_LIMIT_RAD
from sim.rig_parameters import PRESETS, RIGID_BELT_HZ

VARIED = (
    *("drive_m_s2", "drag_per_s", "friction_m_s2", "half_track_m", "cart_count_m"),
    *("pole_omega_rad_s", "pole_damping_per_s", "angle_counts_per_turn"),
)
LONGEST_DELAY_TICKS, PERIOD_S = 2, 0.02
LARGEST_OFFSET_RAD = math.radians(2)
LARGEST_NOISE = 0.01
LARGEST_EXCESS_BOOST = 0.05


def varied(preset, rng):
    """Each parameter within 30 % of the preset's, so a half track is as short as 14 cm."""
    return {name: getattr(PRESETS[preset], name) * rng.uniform(0.7, 1.3) for name in VARIED}


def traits(preset, rig, rng):
    """Every trait at once, each anywhere from none to the largest that real rigs have shown."""
    either_way = {
        "belt_creep": 0.005,
        "lost_angle_share": 0.01,
        "magnet_error_rad": math.radians(1),
        "tilt_rad": math.radians(2),
    }
    one_way = {"backlash_m": 0.001, "pivot_stiction_rad": math.radians(1), "spike_rate_per_s": 0.1}
    drawn = {"belt_hz": rng.uniform(12, RIGID_BELT_HZ)}
    if not PRESETS[preset].stepper:
        one_way |= {"pole_share": 0.3, "supply_sag": 0.25, "backward_weakness": 0.2}
        coasts, compensates = rng.random() < 1 / 2, rng.random() < 1 / 3
        dead_zone = rig["friction_m_s2"] / rig["drive_m_s2"]
        drawn |= {
            "coasts": coasts,
            "coasts_when_halted": coasts and rng.random() < 1 / 2,
            "stiction": rng.uniform(1, 1.5),
            "boost_forward": compensates * (dead_zone + rng.uniform(0, LARGEST_EXCESS_BOOST)),
            "boost_backward": compensates * (dead_zone + rng.uniform(0, LARGEST_EXCESS_BOOST)),
        }
    drawn |= {name: rng.uniform(-size, size) for name, size in either_way.items()}
    return drawn | {name: rng.uniform(0, size) for name, size in one_way.items()}


def random_rig(seed, presets):
    """A preset, and overrides. Noise is a standard deviation, as a share of the channel's scale."""
    rng, preset = random.Random(seed), presets[seed % len(presets)]
    rig = varied(preset, rng)
    position_scale_m = PRESETS[preset].changed(**rig).switch_distance_m / 2
    rig |= {
        "motor_sign": rng.choice([1, -1]),
        "delay_s": rng.randint(0, LONGEST_DELAY_TICKS) * PERIOD_S,
        "angle_offset_rad": rng.uniform(-1, 1) * LARGEST_OFFSET_RAD,
        "position_noise_m": rng.uniform(0, LARGEST_NOISE) * position_scale_m,
        "angle_noise_rad": rng.uniform(0, LARGEST_NOISE) * ANGLE_LIMIT_RAD,
    }
    rig |= traits(preset, rig, rng)
    return preset, [f"plant.rig.{name}={_as_toml(value)}" for name, value in rig.items()]


def _as_toml(value):
    return str(value).lower() if isinstance(value, bool) else f"{value:.4g}"
