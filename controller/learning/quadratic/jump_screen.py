"""Detects outliers by their jumps. It needs no fit, so it works from the first step."""

import math

import numpy as np

from controller.learning.quadratic.tuning import TUNING
from controller.learning.stateful import Stateful
from controller.learning.task import Task
from plant_adapters.protocol import Phase, PlantSpec, Sample, Vector

# A command with no limit may make larger jumps in proportion, past this size.
LARGE_ACTION = 10.0
# The usual jump is a running mean, in which the first guess counts as a few steps.
FIRST_GUESS_STEPS, KNOWN_AFTER_STEPS, AVERAGED_STEPS = 3, 10, 1000
# Each step left out widens the bounds for a while, in case this plant really moves so. That is
# quick while the usual jumps are only a guess.
FIRST_WIDENING, WIDEST_GUESS = 1.2, 8.0
WIDENING_OVER_LONGEST_BURST = 4.4
LONGEST_BURST_STEPS = 100
# A single wrong sample spoils two steps, or three through a velocity that is a difference.
SPIKE_STEPS = 3


class JumpScreen(Stateful):
    """A step is sound if no channel jumps, and it ends where the last sound step could have led.
    So a burst that is wrong by a steady amount is left out too, until it outlasts what came before.

    Sensors are in units of their scales.
    """

    STATE = (
        *("is_sound", "gap_steps", "blind_steps", "_usual_squares", "_averaged", "_width"),
        *("last_sound", "_sound_steps", "_smooth_steps", "_squares"),
    )

    def __init__(self, spec: PlantSpec) -> None:
        self._limits = Task(spec).limits / spec.scales
        self._usual_squares: Vector = np.full(len(spec.channels), TUNING.first_usual_jump**2)
        self.last_sound: Vector = np.zeros(len(spec.channels))
        self._squares: Vector = np.zeros(len(spec.channels))
        self._averaged = self._sound_steps = self._smooth_steps = 0
        self._width = 1.0
        self._longest_burst = max(
            LONGEST_BURST_STEPS, round(TUNING.longest_burst_s / spec.period_s)
        )
        self._widening = WIDENING_OVER_LONGEST_BURST ** (1 / self._longest_burst)
        # A repeated reading may be stuck. But a coarse position often repeats as it moves, and a
        # fit of only the steps that change it would take the plant to be far quicker than it is.
        self._most_repeats = round(TUNING.longest_repeat_s / spec.period_s) * spec.positions_only
        self.repeats = self._plausible_repeats = 0
        """How many samples in a row have been the same as the one before."""
        self.is_sound = True
        """Of the last step."""
        self.gap_steps = 0
        """How many steps in a row have been outliers."""
        self.blind_steps = 0
        """How many samples in a row have been unfit even to act on."""

    def start_trial(self, first: Vector) -> None:
        is_outlier = bool((abs(first) > self._limits).any())
        self.last_sound = np.zeros_like(first) if is_outlier else first.copy()
        self._sound_steps = self._longest_burst * is_outlier
        # A burst may have ended the last trial, and not be over.
        self.blind_steps = int(is_outlier or self.blind_steps > 0)
        self.gap_steps = self.blind_steps * max(1, min(self.gap_steps, SPIKE_STEPS + 1))
        self._smooth_steps = self.repeats = 0

    def examine(self, before: Vector, after: Vector, sample: Sample) -> None:
        reach = (1 + sample.missed) * max(1.0, math.hypot(*sample.applied.tolist()) / LARGE_ACTION)
        jumps = after - before
        self._squares = jumps * jumps if reach == 1 else (jumps / reach) ** 2
        total = sum(self._squares.tolist())
        if not total:
            self.repeats += 1
            self.is_sound = self.repeats <= self._plausible_repeats and not self.gap_steps
            if self.blind_steps:
                self.blind_steps = (self.blind_steps + 1) % self._longest_burst
            return
        if self.repeats:
            self._end_repeats()
        is_small = total <= TUNING.smallest_outlier**2
        is_smooth = is_small or bool((self._squares <= self._bounds()).all())
        self._smooth_steps = self._smooth_steps + 1 if is_smooth else 0
        self.is_sound = is_smooth and (
            not self.gap_steps or self._has_resumed(after, self._bounds() * reach**2, sample.phase)
        )
        if self.is_sound:
            self.last_sound, self.gap_steps, self.blind_steps = after.copy(), 0, 0
            self._sound_steps = min(self._sound_steps + 1, self._longest_burst)
            self._width = max(1.0, self._width / self._widening)
        else:
            self._take_outlier(after, self._bounds(), sample.phase)

    def note_usual(self) -> None:
        """For steps that were worth learning from, so that a quiet hour narrows nothing."""
        self._averaged = min(self._averaged + 1, AVERAGED_STEPS)
        share = 1 / (FIRST_GUESS_STEPS + self._averaged)
        self._usual_squares += share * (self._squares - self._usual_squares)

    def relearn_usual_jumps(self) -> None:
        """The usual jumps were measured on outliers, or on another plant."""
        self._averaged = min(self._averaged, KNOWN_AFTER_STEPS)

    @property
    def _is_amid_burst(self) -> bool:
        """One step in many is then smooth by chance, so it takes several to end it."""
        return self.gap_steps - self._smooth_steps > SPIKE_STEPS > self._smooth_steps

    def _end_repeats(self) -> None:
        """It was not stuck after all, so next time it may hold for twice as long."""
        if not self.gap_steps:
            longest = max(self._plausible_repeats, 2 * self.repeats)
            self._plausible_repeats = min(longest, self._most_repeats)
        self.repeats = 0

    def _bounds(self) -> Vector:
        """The square of each channel's largest plausible jump."""
        usual = TUNING.outlier_ratio**2 * self._usual_squares
        return np.maximum(usual, TUNING.smallest_outlier**2) * self._width**2

    def _take_outlier(self, after: Vector, bounds: Vector, phase: Phase) -> None:
        is_guess, is_impossible = (
            self._averaged < KNOWN_AFTER_STEPS,
            self._is_past_limit(after, phase),
        )
        self.gap_steps += 1
        is_quick = is_guess and not is_impossible and self._width < WIDEST_GUESS
        self._width *= FIRST_WIDENING if is_quick else self._widening
        # Smooth motion soon after a jump may be a knock, which needs an answer at once.
        is_astray = ((after - self.last_sound) ** 2 > (1.0 if self._smooth_steps else bounds)).any()
        is_blind = is_impossible or ((is_astray or self._is_amid_burst) and not is_guess)
        self.blind_steps = self.blind_steps + 1 if is_blind else 0

    def _has_resumed(self, after: Vector, bounds: Vector, phase: Phase) -> bool:
        if self._is_amid_burst:
            return False
        if self._smooth_steps > self._sound_steps:
            return True
        is_within_reach = ((after - self.last_sound) ** 2 <= self.gap_steps * bounds).all()
        return bool(is_within_reach) and not self._is_past_limit(after, phase)

    def _is_past_limit(self, sensors: Vector, phase: Phase) -> bool:
        return phase is Phase.RUNNING and bool((abs(sensors) > self._limits).any())
