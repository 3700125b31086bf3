"""What calibration finds, and its file."""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.cart.model import CartModel, Stop
from plant_adapters.errors import InputError
from plant_adapters.files import set_aside, write_atomically

# Format 1 has no pole_share, coasts, boost, bias_m_s2, stop or misfit, and assumed their defaults.
FORMAT_VERSION = 2
ROUNDING_COUNTS, LEAST_NOISE_RAD = 1 / math.sqrt(12), 1e-4


@dataclass(frozen=True)
class Calibration:
    """Positive x is the way that the cart's encoder counts up. The signs are relative to that."""

    model: CartModel
    motor_sign: Literal[1, -1]
    angle_sign: Literal[1, -1]
    hanging_turns: float
    metres_per_count: float
    centre_counts: float
    track_length_m: float
    position_noise_counts: float
    angle_noise_turns: float
    stop: Stop | None = None
    """None until a halt has been tried."""
    misfit: float = 0.0
    """The share of the cart's acceleration, in root mean square, that the model gets wrong."""

    @property
    def position_noise_m(self) -> float:
        return max(self.position_noise_counts, ROUNDING_COUNTS) * self.metres_per_count

    @property
    def angle_noise_rad(self) -> float:
        return max(self.angle_noise_turns * math.tau, LEAST_NOISE_RAD)

    @property
    def swing_noise_m(self) -> float:
        """Both sensors' noise, as it shows in the pole's equation."""
        return math.hypot(self.position_noise_m, self.angle_noise_rad * self.model.pole_length_m)

    def counts_at(self, x_m: float) -> float:
        return self.centre_counts + x_m / self.metres_per_count

    def agrees_with(self, probed: Calibration) -> bool:
        """Whether a quick probe shows the same rig. Only its view of the pole is sharp."""
        mine, other = self.model, probed.model
        return (
            (self.motor_sign, self.angle_sign) == (probed.motor_sign, probed.angle_sign)
            and math.isclose(mine.pole_omega_rad_s, other.pole_omega_rad_s, rel_tol=0.02)
            and math.isclose(mine.drive_m_s2, other.drive_m_s2, rel_tol=0.2)
            and math.isclose(mine.drag_per_s, other.drag_per_s, rel_tol=0.2, abs_tol=0.5)
            and math.isclose(mine.dead_zone, other.dead_zone, abs_tol=0.03)
            and math.isclose(mine.delay_s, other.delay_s, abs_tol=0.012)
            and math.isclose(mine.pole_share, other.pole_share, abs_tol=0.06)
            and mine.coasts == other.coasts
        )

    def rescaled(self, factor: float, centre_counts: float) -> Calibration:
        """With every length multiplied by this factor, and a new centre."""
        lengths = ("drive_m_s2", "friction_m_s2", "bias_m_s2")
        scaled = {name: getattr(self.model, name) * factor for name in lengths}
        ramp_m_s2 = self.model.ramp_m_s2 and self.model.ramp_m_s2 * factor
        return replace(
            self,
            model=replace(self.model, ramp_m_s2=ramp_m_s2, **scaled),
            metres_per_count=self.metres_per_count * factor,
            centre_counts=centre_counts,
        )

    def describe(self) -> str:
        model = self.model
        wiring = {1: "normal", -1: "reversed"}
        coasts = "; it coasts at zero effort" * model.coasts
        ramps = f"; it ramps at {model.ramp_m_s2:.1f} m/s^2" if model.ramp_m_s2 else ""
        rolls = self.stop and f"; halted at 0.5 m/s, it rolls {self.stop.distance_m(0.5):.3f} m"
        return (
            f"track {self.track_length_m:.3f} m at {self.metres_per_count * 1e6:.1f} um a count; "
            f"pole hangs at {self.hanging_turns:+.4f} turns and swings at "
            f"{model.pole_omega_rad_s:.2f} rad/s; drive {model.drive_m_s2:.1f} m/s^2, drag "
            f"{model.drag_per_s:.1f} /s, dead zone {model.dead_zone:.1%}, delay "
            f"{model.delay_s * 1000:.0f} ms; motor {wiring[self.motor_sign]}, "
            f"angle {wiring[self.angle_sign]}; the pole is {model.pole_share:.0%} of the moving "
            f"mass{coasts}{ramps}{rolls or ''}"
        )


def load_calibration(path: Path, owned: bool = True) -> Calibration | None:
    """Only the state directory's owner sets a damaged file aside."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has calibration format {stored['format']}, and this adhdp reads up to "
                f"{FORMAT_VERSION}. Upgrade adhdp. The file is untouched."
            )
        calibration = TypeAdapter(Calibration).validate_python(stored)
        if not calibration.model.drive_m_s2 > 0:
            raise ValueError("drive_m_s2 is not above 0")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check its permissions.") from error
    except (ValueError, KeyError, TypeError) as error:
        if not owned:
            raise InputError(f"{path} is damaged. Run `adhdp calibrate` again.") from error
        CalibrationEvent.FILE_DAMAGED.emit(path=path, new_name=set_aside(path).name)
        return None
    return calibration


def save_calibration(path: Path, calibration: Calibration) -> bool:
    text = json.dumps({"format": FORMAT_VERSION, **asdict(calibration)}, indent=2)
    try:
        write_atomically(path, f"{text}\n".encode())
    except OSError as error:
        CalibrationEvent.NOT_STORED.emit(path=path, cause=error.strerror)
        return False
    return True
