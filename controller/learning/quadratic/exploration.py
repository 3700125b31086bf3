"""Exploration noise, stated in seconds."""

import math

import numpy as np
from pydantic import Field

from controller.learning.quadratic.tuning import TUNING, Tuning
from controller.learning.stateful import Stateful
from plant_adapters.protocol import PlantSpec, Vector
from plant_adapters.settings import Settings

# Sizes from this to 1 more have a root mean square of 1.
SMALLEST_BOUNDED_NOISE = math.sqrt(11 / 12) - 0.5


class ExplorationSettings(Settings):
    start: float = Field(0.45, ge=0, le=2)
    """The noise's standard deviation at its largest, as a share of full effort."""
    floor: float = Field(0.01, ge=0, le=2)
    """What it fades to."""
    fade_s: float | None = Field(None, gt=0, examples=[4.0])
    """The time constant of that fade. Repeated falls or a changed plant bring the noise back.
    Unset: 4 s on a cart-pole. On other plants it follows their time scale."""
    hold_s: float | None = Field(None, gt=0, examples=[0.04])
    """How long each random value is held. Unset: 0.04 s on a cart-pole, and likewise."""


class Exploration(Stateful):
    """Noise that is held for a moment, and fades until it is renewed.

    It is Gaussian unless `bounded`. Then each value is between about 0.5 and 1.5 standard
    deviations in size, so none is too small to learn from and none is a violent push. Smoothing
    keeps the standard deviation.
    """

    STATE = ("_rng", "_noise", "_tick")

    def __init__(
        self,
        settings: ExplorationSettings,
        spec: PlantSpec,
        rng: np.random.Generator,
        bounded: bool = False,
        smoothing_s: float = 0.0,
        tuning: Tuning = TUNING,
        slowness: float = 1.0,
    ) -> None:
        """`slowness` multiplies the times that the settings leave unset."""
        self._settings, self._is_bounded = settings, bounded
        self._period_s = spec.period_s
        self._tuning, self._slowness, self._smoothing_s = tuning, slowness, smoothing_s
        self._take_times()
        self._rng = rng
        self._noise = np.zeros(len(spec.actions))
        self._tick = 0

    @property
    def has_faded(self) -> bool:
        """True once in every two time constants of its fade."""
        return self._tick % math.ceil(2 * self._fade_s / self._period_s) == 0

    def retune(self, settings: ExplorationSettings) -> None:
        """A new `start` begins the fade again."""
        if settings.start != self._settings.start:
            self.restart()
        self._settings = settings
        self._take_times()

    def restart(self) -> None:
        self._tick = 0

    def renew(self, share: float) -> None:
        """Bring it back to this share of its start, unless more than that is left."""
        if share:
            faded_s = -math.log(share) * self._fade_s
            self._tick = min(self._tick, round(faded_s / self._period_s))

    def draw(self, scale: float = 1.0) -> Vector:
        """`scale` scales the noise above its floor."""
        settings = self._settings
        if self._tick % self._hold_ticks == 0:
            kept, new = self._kept, math.sqrt(1 - self._kept**2)
            self._noise = np.array(
                [kept * old + new * self._random_value() for old in self._noise.tolist()]
            )
        left = math.exp(-self._tick * self._period_s / self._fade_s)
        self._tick += 1
        return self._noise * (settings.floor + (settings.start - settings.floor) * left * scale)

    def _take_times(self) -> None:
        self._fade_s = self._settings.fade_s or self._tuning.exploration_fade_s * self._slowness
        hold_s = self._settings.hold_s or self._tuning.exploration_hold_s * self._slowness
        self._hold_ticks = max(1, round(hold_s / self._period_s))
        held_s = self._hold_ticks * self._period_s
        self._kept = math.exp(-held_s / self._smoothing_s) if self._smoothing_s else 0.0

    def _random_value(self) -> float:
        if not self._is_bounded:
            return self._rng.standard_normal()
        even = 2 * self._rng.random() - 1
        return even + math.copysign(SMALLEST_BOUNDED_NOISE, even)
