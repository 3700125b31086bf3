"""A run's own telemetry, as a log."""

import math

import numpy as np

from controller.lab.identify.log import MOST_DRIVEN_ROWS, MOST_ROWS, Log, Mask
from controller.runtime.supervisor import TRIAL_MODES
from controller.storage.telemetry_reader import StoredRun, Ticks
from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.cart.model import SLIGHT_EFFORT
from plant_adapters.errors import InputError
from plant_adapters.protocol import Vector

# Until calibration has found the track, the state is only rough.
ROUGH = (
    CalibrationEvent.NUDGING,
    CalibrationEvent.HOMING_BY_BOARD,
    CalibrationEvent.CHECKING_LENGTH,
    CalibrationEvent.SEEKING_ENDS,
    CalibrationEvent.TESTING_STOPS,
)
LOCATED = (CalibrationEvent.MEASURING, CalibrationEvent.CALIBRATED)


def read_run(run: StoredRun) -> Log:
    if not {"state_x", "state_theta"} <= {*run.columns} or len(run.spec.actions) != 1:
        raise InputError(
            f"Run {run.name} is of the plant {run.spec.name}, which is no cart-pole: that has the "
            "channels x and theta, and one action. Choose another with --run."
        )
    (action,) = run.spec.actions
    commanded, applied = f"commanded_{action.name}", f"applied_{action.name}"
    columns = ("tick", "time_s", "mode", "state_x", "state_theta", commanded, applied)
    ticks, notes = _first_ticks(run, columns, applied)

    # A safe stop is no effort of zero: a stepper's driver brakes, and a person may push the cart.
    effort = np.where(np.isnan(ticks[commanded]), math.nan, ticks[applied])
    # The file in calibration/ is the latest, and the events hold the one in use at each tick.
    dead_zone, is_untold = _dead_zone(run, ticks["tick"])
    in_trial = np.isin(ticks["mode"], list(TRIAL_MODES))
    effort += np.sign(effort) * dead_zone * in_trial
    # An effort within the dead zone is logged as 0, but the bridge did not let go.
    effort = np.where(in_trial & (effort == 0), np.sign(ticks[commanded]) * SLIGHT_EFFORT, effort)
    position_m, angle_rad = ticks["state_x"], ticks["state_theta"]
    log = Log(ticks["time_s"], effort, position_m, angle_rad, in_trial & is_untold, notes)
    # A state that is not known yet is NaN, or zeros in format 1.
    log = log.rows(np.isfinite(dead_zone) & (abs(position_m) + np.nan_to_num(abs(angle_rad)) > 0))
    if not len(log.time_s):
        raise InputError(
            f"Run {run.name} ended before its rig was calibrated. Record with `adhdp calibrate` "
            "or `adhdp run --arm`, or choose another run with --run."
        )
    return log


def _first_ticks(run: StoredRun, columns: tuple[str, ...], applied: str) -> tuple[Ticks, list[str]]:
    """From the first calibration on, so that days of waiting to be armed cost nothing."""
    first_tick = next((e.tick for e in run.events(routine=False) if e.is_a(*LOCATED)), None)
    chunks, rows, driven, notes = [run.newest(0, columns)], 0, 0, []
    for chunk in run.chunks(columns, first_tick=first_tick):
        if rows >= MOST_ROWS or driven >= MOST_DRIVEN_ROWS:
            notes.append(f"Only the first {rows:,} ticks were read.")
            break
        chunks.append(chunk)
        rows, driven = rows + len(chunk[applied]), driven + int(np.sum(abs(chunk[applied]) > 0))
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in columns}, notes


def _dead_zone(run: StoredRun, ticks: Vector) -> tuple[Vector, Mask]:
    """What calibration took it to be at each tick, or NaN while the state is rough.

    The mask is of the ticks whose calibration may have gone with the run's first segments.
    """
    dead_zone, is_untold = np.zeros(len(ticks)), np.full(len(ticks), run.span().start > 1)
    for event in run.events(routine=False):
        if event.is_a(*ROUGH):
            dead_zone[np.searchsorted(ticks, event.tick) :] = math.nan
        elif event.is_a(*LOCATED):
            at = np.searchsorted(ticks, event.tick)
            dead_zone[at:] = event.values.get("dead_zone", 0.0)
            is_untold[at:] = False
            # The zeros of position and angle may jump here, so leave a gap.
            dead_zone[max(0, at - 2) : at + math.ceil(0.1 / run.spec.period_s) + 2] = math.nan
    return dead_zone, is_untold
