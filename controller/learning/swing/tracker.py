"""An extended Kalman filter on the model. It follows the state, and a bias on each acceleration."""

import math

import numpy as np

from controller.learning.protocol import Matrix
from controller.learning.stateful import Stateful
from controller.learning.swing.coordinates import Coordinates
from controller.learning.swing.gauge import ErrorGauge
from controller.learning.swing.model import Model, transition
from plant_adapters.protocol import Vector

# A model's errors last for many ticks, so they do more harm than white noise of their size. Much of
# the pole's error is its base's, which is counted there.
ERROR_ALLOWANCES = np.array([1.5, 3.0])
# A bias, such as an angle's offset, is followed only this near the top. It wanders, and it fades as
# the fit takes it in.
BIAS_WITHIN_RAD, BIAS_WANDER_RAD, BIAS_FADING = 0.4, 0.006, 0.01
# Trusting a sensor further than this would leave no margin for an error in the delay.
LEAST_NOISE = 5e-4
FASTEST_SPEED, FIRST_SPEED_DOUBT = 15.0, 1.0
# A sudden reading that is out by this much, and by this many standard deviations, is a spike. But
# only after this many sound ones, so that a wrong model cannot shut out what would mend it.
SPIKE_SIZE, SPIKE_DEVIATIONS, SPIKE_AFTER_SAMPLES = 0.1, 8.0, 10


def effort_shares(age_ticks: Vector | float, past_ticks: int) -> Vector:
    """How much each past effort, newest first, counts in the effort of this long ago."""
    return np.maximum(0, 1 - abs(np.subtract.outer(age_ticks, np.arange(past_ticks))))


def waiting_efforts(delay_ticks: float) -> list[tuple[int, float]]:
    """The age of each effort that has yet to act, oldest first, and for how many ticks it will."""
    delay_ticks = round(delay_ticks, 6)
    return [(age, min(1.0, delay_ticks - age)) for age in reversed(range(math.ceil(delay_ticks)))]


class Tracker(Stateful):
    STATE = (
        *("state", "bias", "earlier", "positions", "changes", "efforts", "sound_samples"),
        *("gauge", "_covariance", "_has_started"),
    )

    def __init__(self, coordinates: Coordinates, past_ticks: int, period_s: float) -> None:
        self._coordinates, self._past_ticks = coordinates, past_ticks
        tick, each = coordinates.tick, np.eye(coordinates.size)
        self._by_acceleration = np.vstack((each * tick**2 / 2, each * tick))
        self.gauge = ErrorGauge(coordinates.size, period_s)
        self.restart()

    def restart(self) -> None:
        n = self._coordinates.size
        self.state: Vector = np.zeros(2 * n)
        self.earlier: Vector = np.zeros(2 * n)
        """The state of a tick ago."""
        self.bias: Vector = np.zeros(n)
        self.positions: Vector = np.zeros(n)
        """As last measured."""
        self.changes: Matrix = np.zeros((2, n))
        """Of those over the last two ticks. Like `efforts`, newest first."""
        self.efforts: Vector = np.zeros(self._past_ticks)
        self.sound_samples = 0
        """How many in a row have shown the plant's own response."""
        self._covariance: Matrix = np.diag(np.repeat([0.0, FIRST_SPEED_DOUBT**2, 0.0], n))
        self._has_started = False

    def update(self, positions: Vector, effort: float, ticks: int, model: Model) -> None:
        coordinates, n = self._coordinates, self._coordinates.size
        if ticks > self._past_ticks:
            self.restart()
        self.changes = np.array([coordinates.shortest(positions - self.positions), self.changes[0]])
        self.positions, self.earlier = positions, self.state
        was_sound = self.sound_samples >= SPIKE_AFTER_SAMPLES
        self.sound_samples = self.sound_samples + 1 if ticks == 1 else 1
        if not self._has_started:
            self.state, self._has_started = np.concatenate((positions, np.zeros(n))), True
            return
        for _ in range(ticks):
            self.efforts = np.concatenate(([effort], self.efforts[:-1]))
            self._predict(model)

        surprise = coordinates.shortest(positions - self.state[:n])
        self.state[:n] = positions - surprise
        spread = self._covariance.diagonal()[:n] + self.sensor_variance()
        is_wild = surprise**2 > np.maximum(SPIKE_SIZE**2, SPIKE_DEVIATIONS**2 * spread)
        if any(is_wild.tolist()):
            is_sudden = abs(self.changes[0] - self.changes[1]) > SPIKE_SIZE
            if was_sound and (is_wild & is_sudden).any():
                self.sound_samples = 0
                return
            # Then it is the estimate that is wrong.
            self._covariance += np.diag(np.repeat([SPIKE_SIZE**2, FIRST_SPEED_DOUBT**2, 0.0], n))
        gain, self._covariance = self.correction(self._covariance)
        change = gain.dot(surprise)
        self.state, self.bias = self.state + change[:-n], self.bias + change[-n:]
        self.state[n:] = np.minimum(np.maximum(self.state[n:], -FASTEST_SPEED), FASTEST_SPEED)

    def ahead(self, model: Model) -> Vector:
        """The state at the moment when a command sent now will begin to act."""
        state, n = self.state, model.size
        for age, ticks in waiting_efforts(model.delay_ticks):
            state = model.step(state, self.efforts.item(age), ticks * self._coordinates.tick)
        return np.concatenate((self._coordinates.shortest(state[:n]), state[n:]))

    def expected_accelerations(self, model: Model) -> Vector:
        """What the model makes of the last two ticks."""
        return model.rates(self.earlier, self._effort_before(model.delay_ticks + 0.5))[model.size :]

    def linear_step(self, model: Model, slopes: Matrix, angle: float) -> tuple[Matrix, Matrix]:
        """How [state, bias] moves in a tick with no effort, and the covariance that this adds."""
        tick, n = self._coordinates.tick, self._coordinates.size
        pushes = self._by_acceleration.dot(model.coupling(math.cos(angle)))
        step, noise = np.zeros((3 * n, 3 * n)), np.zeros((3 * n, 3 * n))
        step[:-n, :-n], step[:-n, -n:] = transition(slopes, tick)[:, :-1], pushes
        errors = self.gauge.model_variance * ERROR_ALLOWANCES[-n:] ** 2
        noise[:-n, :-n] = (pushes * errors).dot(pushes.T)
        if abs(angle) < BIAS_WITHIN_RAD:
            for at in range(2 * n, 3 * n):
                step[at, at] = 1 - BIAS_FADING * tick
                noise[at, at] = (BIAS_WANDER_RAD * slopes.item(n, 0)) ** 2 * tick
        return step, noise

    def correction(self, covariance: Matrix) -> tuple[Matrix, Matrix]:
        """The Kalman gain, and the covariance after a sample."""
        n = self._coordinates.size
        spread = covariance[:n, :n] + np.diag(self.sensor_variance())
        gain = covariance[:, :n].dot(np.linalg.inv(spread))
        left = covariance - gain.dot(covariance[:n])
        return gain, (left + left.T) / 2

    def sensor_variance(self) -> Vector:
        return self.gauge.sensor_variance * self._coordinates.tick**4 + LEAST_NOISE**2

    def _effort_before(self, age_ticks: float) -> float:
        whole, part = divmod(age_ticks, 1)
        newer, older = self.efforts.item(int(whole)), self.efforts.item(int(whole) + 1)
        return float(newer + part * (older - newer))

    def _predict(self, model: Model) -> None:
        tick, n, state = self._coordinates.tick, model.size, self.state
        felt = self._effort_before(model.delay_ticks)
        slopes, rates = model.slopes(state, felt)
        step, noise = self.linear_step(model, slopes, math.remainder(state[0], math.tau))
        self._covariance = step.dot(self._covariance).dot(step.T) + noise
        middle, by_bias = state + tick / 2 * rates, step[:, -n:].dot(self.bias)
        rates = model.rates(middle, felt)
        self.state, self.bias = state + tick * rates + by_bias[:-n], by_bias[-n:]
