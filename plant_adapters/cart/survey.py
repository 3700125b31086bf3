"""The moves that calibrate a rig, from low power up."""

import math
from collections import deque
from itertools import cycle, islice

import numpy as np

from plant_adapters.cart.calibration import Calibration
from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.fitting import Recording, fit_pole, noise_of
from plant_adapters.cart.link import Board
from plant_adapters.cart.model import sign
from plant_adapters.cart.motor_fit import MotorFitter
from plant_adapters.cart.moves import (
    HALT,
    STILL_M_S,
    Move,
    brake,
    centre,
    effort_for_speed,
    hold,
    shove,
)
from plant_adapters.cart.swing_up import STILL_ENERGY, SwingUp
from plant_adapters.cart.track import SCALE_TOLERANCE, Track

CALM_S, LONGEST_CALMING_S, CALM_COUNTS = 1.0, 15.0, 3
PROBE_EFFORTS = (0.04, 0.08, 0.12, 0.16, 0.21, 0.27, 0.34, 0.42, 0.52)
PROBE_S, PROBE_TRAVEL_M, PROBE_SWING_RAD = 0.2, 0.022, 0.15
# A cart whose encoder shows nothing may be running blind, so firmer nudges than this get shorter.
BLIND_EFFORT = 0.25
# This many nudges that move the cart would swing any free pole by more than this.
STIRRING_NUDGES, STIRRED_RAD = 4, 0.005
VISIBLE_OVER_NOISE, CLEAR_OVER_NOISE = 10, 40
# Some of these suit the pole's own pace, so that it swings well clear of noise and friction.
PAUSES_S = (0.15, 0.35, 0.5, 0.05, 0.25, 0.45)
REPEATS, NOISY_REPEATS, MOST_HOMEWARD_NUDGES = 2, 6, 4
MEASURING_SHARES = (0.25, 0.5, 0.75, 0.35, 0.6)
NOISY_M, NOISY_ROUNDS = 0.001, 2
# A level pole has an energy of −1.
WIDE_SWING_ENERGY, SWINGS = -1.0, 2
FREE_SWING_S = 0.8
ROUGHLY_EXPLAINED, WELL_EXPLAINED = 0.4, 0.7
# Speeds are in reaches a second, and a roll is a share of the reach.
FIRST_HALT_SPEED, LAST_HALT_SPEED, LONGEST_ROLL = 1.1, 2.5, 0.35
LONGEST_REACH_M = 0.2
# A count may be this many times longer than the pole's swing makes it seem: counts_per_turn is
# easily multiplied by four once too often.
SCALE_DOUBT = 4.0
RUN_UP_S, HALT_S = 0.2, 0.7
TETHER_SHARE = 0.4  # The nudges took sound simulated rigs up to 0.31 of their travel.
MOST_FILLED_TICKS = 50


class Survey:
    """Counts lose their zero with every connection, so only `measure` may ever be skipped."""

    def __init__(self, estimator: Estimator, board: Board, track: Track, cap: float) -> None:
        self._estimator, self._board = estimator, board
        self._track, self._cap = track, cap
        self._rows: list[tuple[float, float, float, float]] = []
        self._was_halted, self._home_counts = False, 0.0

    def probe(self) -> Move[None]:
        """Find the signs, the angle's zero and a rough model."""
        estimator = self._estimator
        if fault := estimator.switch_fault:
            raise RigFaultError(fault)
        CalibrationEvent.NUDGING.emit()
        yield from self.await_calm()
        yield from self._recorded(self._tethered(self._nudges()))
        centre_counts = sum(estimator.soft_limits or ()) / 2
        yield from self._fit(self._board.metres_per_count, centre_counts)
        if known_scale := self._board.metres_per_count:
            felt_scale = abs(fit_pole(self._recording()).metres_per_count)
            if not math.isclose(felt_scale, known_scale, rel_tol=SCALE_TOLERANCE):
                raise RigFaultError(RigFault.WRONG_ANGLE_SCALE(ratio=felt_scale / known_scale))

    def find_track(self, stored: Calibration | None) -> Move[None]:
        """It ends at the centre."""
        estimator, board = self._estimator, self._board
        if board.homes_itself:
            CalibrationEvent.CHECKING_LENGTH.emit()
            yield from self._track.verify_length()
        elif not board.soft_limits:
            CalibrationEvent.SEEKING_ENDS.emit()
            scale = board.metres_per_count or (stored.metres_per_count if stored else 0.0)
            is_sure = math.isclose(estimator.known.metres_per_count, scale, rel_tol=SCALE_TOLERANCE)
            yield from self._track.find_switches(scale_doubt=1.0 if is_sure else SCALE_DOUBT)
        yield from centre(estimator)

    def test_stop(self, reach_m: float) -> Move[None]:
        """Halt the moving cart each way, as a fault would: slowly, then as fast as that allows."""
        CalibrationEvent.TESTING_STOPS.emit()
        self._rows = []
        yield from self._recorded(self._halts(min(reach_m, LONGEST_REACH_M)))
        yield from self._refit()

    def measure(self, swing_up: SwingUp) -> Move[None]:
        """Sharpen the model with firmer shoves, now that the limits protect the cart."""
        CalibrationEvent.MEASURING.emit()
        yield from self._recorded(self._exercise(swing_up))
        yield from self._refit()

    def await_calm(self) -> Move[None]:
        """A heavy pole that is swinging rocks the halted cart, which soon calms it."""
        estimator = self._estimator
        recent: deque[float] = deque(maxlen=round(CALM_S / estimator.period_s))
        for effort in hold(estimator, HALT, LONGEST_CALMING_S):
            yield effort
            recent.append(estimator.counts)
            if len(recent) == recent.maxlen:
                counts = np.array(recent)
                if counts.std() < CALM_COUNTS + 2 * noise_of(counts):
                    return

    def _tethered(self, move: Move[None]) -> Move[None]:
        """With no model and no switches, only this ends a run along the track."""
        estimator, start = self._estimator, self._estimator.counts
        for effort in move:
            strayed_m = abs(estimator.counts - start) * (self._board.metres_per_count or 0)
            if self._board.soft_limits and strayed_m > TETHER_SHARE * self._track.length_m:
                raise RigFaultError(RigFault.RAN_AWAY(distance_m=strayed_m))
            yield effort

    def _nudges(self) -> Move[None]:
        """Ever firmer nudges, until they are far enough, and then more of that size."""
        sizes = [size for size in PROBE_EFFORTS if size <= self._cap]
        self._home_counts = self._estimator.counts
        pauses_s, repeats, visible_nudges, has_counted = cycle(PAUSES_S), 0, 0, False
        while True:
            pause_s = next(pauses_s) if repeats else 0.0
            push_s = PROBE_S if has_counted else PROBE_S * min(1.0, BLIND_EFFORT / sizes[0])
            travel_counts = yield from self._out_and_back(sizes[0], push_s, pause_s)
            recording = self._recording()
            noise = noise_of(recording.counts)
            has_counted = travel_counts > CALM_COUNTS
            is_visible = travel_counts > VISIBLE_OVER_NOISE * noise
            visible_nudges += has_counted and is_visible
            # It takes both sensors to tell when the nudges are far enough.
            if not has_counted and len(sizes) == 1:
                raise RigFaultError(RigFault.NO_CART_RESPONSE())
            if visible_nudges >= STIRRING_NUDGES and not recording.swing_rad > STIRRED_RAD:
                raise RigFaultError(RigFault.NO_POLE_RESPONSE())
            if len(sizes) > 1 and not (is_visible and self._is_far(travel_counts, recording)):
                del sizes[0]
                continue
            repeats += 1
            if repeats > (REPEATS if travel_counts > CLEAR_OVER_NOISE * noise else NOISY_REPEATS):
                break
        yield from hold(self._estimator, 0.0, FREE_SWING_S)

    def _is_far(self, travel_counts: float, recording: Recording) -> bool:
        """Nothing may say yet how long a count is, except how hard the cart swings the pole."""
        pole = fit_pole(recording)
        felt_scale = abs(pole.metres_per_count) * (pole.explained > ROUGHLY_EXPLAINED)
        travel_m = travel_counts * (self._board.metres_per_count or felt_scale)
        return travel_m > PROBE_TRAVEL_M * (1 if recording.swing_rad > PROBE_SWING_RAD else 2)

    def _out_and_back(self, size: float, push_s: float, pause_s: float) -> Move[float]:
        """Returns how far it went, in counts."""
        estimator, moves = self._estimator, []
        for effort in (size, -size):
            moves.append((yield from self._nudge(effort, push_s)))
            if pause_s:
                yield from hold(estimator, 0.0, pause_s)
        # A tilt or a weak direction would walk the cart along the track.
        travel, walked = (moves[0] - moves[1]) / 2, estimator.counts - self._home_counts
        if CALM_COUNTS < abs(travel) < 2 * abs(walked):
            for _ in range(MOST_HOMEWARD_NUDGES):  # The way home may be much the weaker one.
                yield from self._nudge(-math.copysign(size, walked * travel), push_s)
                if (estimator.counts - self._home_counts) * sign(walked) < abs(travel):
                    break
        return abs(travel)

    def _nudge(self, effort: float, push_s: float) -> Move[float]:
        """Returns how far it went, in counts. From an end switch it backs off to a new home."""
        estimator, stepper, start = self._estimator, self._board.stepper, self._estimator.counts
        met_switch = yield from shove(estimator, effort, stepper, push_s)
        moved = estimator.counts - start
        for _ in range(2 * met_switch):
            yield from shove(estimator, -effort, stepper, push_s)
            self._home_counts = estimator.counts
        return moved

    def _halts(self, reach_m: float) -> Move[None]:
        speed = FIRST_HALT_SPEED * reach_m
        for side in (1, -1):  # These end at an effort of zero, which shows whether that coasts.
            effort = effort_for_speed(self._estimator, side * speed)
            yield from shove(self._estimator, effort, self._board.stepper)
        for _ in range(2):
            rolls_m = []
            for side in (1, -1):
                rolls_m.append((yield from self._halt_from(side * speed, reach_m)))
            # At worst, with nothing but friction, a roll grows with the square of the speed.
            room = math.sqrt(LONGEST_ROLL * reach_m / max(*rolls_m, 1e-3))
            speed = min(speed * room, LAST_HALT_SPEED * reach_m)
        yield from centre(self._estimator)

    def _halt_from(self, speed_m_s: float, reach_m: float) -> Move[float]:
        """Returns how far the cart rolls."""
        estimator, side = self._estimator, math.copysign(1, speed_m_s)
        yield from centre(estimator)
        for _ in hold(estimator, 0.0, RUN_UP_S):
            yield effort_for_speed(estimator, speed_m_s, gain_per_s=2 / RUN_UP_S)
        start_m = estimator.tracked.x
        still_s = 0.0
        for halt in hold(estimator, HALT, HALT_S):
            yield halt
            still_s += estimator.period_s * (side * estimator.tracked.x_dot < STILL_M_S)
            is_too_far = side * estimator.predicted().x > (1 - LONGEST_ROLL / 2) * reach_m
            if still_s > RUN_UP_S or is_too_far:
                break
        rolled_m = side * (estimator.tracked.x - start_m)
        yield from brake(estimator)
        return rolled_m

    def _exercise(self, swing_up: SwingUp) -> Move[None]:
        estimator = self._estimator
        is_noisy = estimator.known.position_noise_m > NOISY_M
        omega = estimator.known.model.pole_omega_rad_s
        for share in MEASURING_SHARES * (NOISY_ROUNDS if is_noisy else 1):
            for direction in (1, -1):
                yield from shove(estimator, direction * share * self._cap, self._board.stepper)
            yield from centre(estimator)
        # Only wide swings tell the pole's push from the motor's own lag.
        for energy in () if self._board.stepper else (WIDE_SWING_ENERGY, STILL_ENERGY):
            pump = swing_up.pump(until=lambda _: False, energy=energy)
            yield from islice(pump, round(SWINGS * math.tau / omega / estimator.period_s))
        yield from centre(estimator)

    def _recorded(self, move: Move[None]) -> Move[None]:
        estimator = self._estimator
        for effort in move:
            acted = HALT if self._was_halted else estimator.sent[0]
            row = estimator.reading.board_time_s, estimator.counts, estimator.turns, acted
            if self._rows and (missed := min(estimator.reading.skipped, MOST_FILLED_TICKS)):
                # The fits count on one row a tick.
                for between in np.linspace(self._rows[-1], row, missed + 2)[1:-1].tolist():
                    self._rows.append((between[0], between[1], between[2], acted))
            self._rows.append(row)
            self._was_halted = math.isnan(effort)
            yield effort

    def _recording(self) -> Recording:
        return Recording(*np.array(self._rows).T)

    def _refit(self) -> Move[None]:
        located = self._estimator.known
        # The recording goes on meanwhile, so that the next fit finds no gap in it.
        return self._recorded(self._fit(located.metres_per_count, located.centre_counts))

    def _fit(self, metres_per_count: float | None, centre_counts: float) -> Move[None]:
        """Adopt what the recording shows, standing still meanwhile."""
        estimator, recording = self._estimator, self._recording()
        pole, noise_counts = fit_pole(recording), noise_of(recording.counts)
        if recording.counts.std() < CALM_COUNTS + 1.5 * noise_counts:
            raise RigFaultError(RigFault.NO_CART_RESPONSE())
        if pole.explained < WELL_EXPLAINED or not 1 < pole.omega_rad_s < 25:
            raise RigFaultError(RigFault.NO_POLE_RESPONSE())
        scale = metres_per_count or abs(pole.metres_per_count)
        thetas = math.pi + math.copysign(math.tau, pole.metres_per_count) * (
            recording.turns - pole.hanging_turns
        )
        in_metres = recording._replace(counts=recording.counts * scale)
        for motor in MotorFitter(in_metres, thetas, pole.omega_rad_s, self._board.stepper).fits():  # noqa: B007
            yield effort_for_speed(estimator, 0.0) if estimator.calibration else 0.0
        if motor.explained < WELL_EXPLAINED:
            raise RigFaultError(RigFault.NO_CART_RESPONSE())
        calibration = Calibration(
            motor.model,
            motor_sign=1 if motor.motor_sign > 0 else -1,
            angle_sign=1 if pole.metres_per_count > 0 else -1,
            hanging_turns=pole.hanging_turns,
            metres_per_count=scale,
            centre_counts=centre_counts,
            track_length_m=self._track.length_m,
            position_noise_counts=noise_counts,
            angle_noise_turns=noise_of(recording.turns),
            stop=motor.stop,
            misfit=math.sqrt(max(0.0, 1 - motor.explained)),
        )
        estimator.adopt(calibration)
