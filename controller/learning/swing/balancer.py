"""The tracker and the actor at the top as one linear system, for export and for following goals.

Its memory is the state, the biases, the past efforts and a constant 1.
"""

import numpy as np

from controller.learning.policy import Layer, Policy
from controller.learning.protocol import Matrix
from controller.learning.swing.coordinates import Coordinates
from controller.learning.swing.critic import Critic
from controller.learning.swing.model import Model, transition
from controller.learning.swing.tracker import Tracker, effort_shares, waiting_efforts
from controller.learning.tracking.protocol import Feedback
from plant_adapters.protocol import Vector

DOUBLINGS = 10
SCOPE = (
    "This is only the actor that balances the pole, with its observer. It cannot swing the pole "
    "up: start it with the pole upright and still, near the centre."
)


def memory_of(tracker: Tracker) -> Vector:
    return np.concatenate((tracker.state, tracker.bias, tracker.efforts, [1.0]))


class Balancer:
    def __init__(
        self, coordinates: Coordinates, model: Model, critic: Critic, tracker: Tracker
    ) -> None:
        self._coordinates, self._model = coordinates, model
        self._critic, self._tracker = critic, tracker
        self._size, self._past = len(memory_of(tracker)), len(tracker.efforts)
        self._step, self._noise = tracker.linear_step(model, critic.slopes, angle=0.0)

    def feedback(self) -> Feedback:
        sensing = self._coordinates.sensing().dot(np.eye(2 * self._model.size, self._size))
        return Feedback(self._gains(), self._prediction().T, sensing, constant=self._size - 1)

    def policy(self) -> Policy:
        n = self._model.size
        gain, _ = self._tracker.correction(self._settled_covariance())
        gain = np.eye(self._size, 3 * n).dot(gain)
        prediction = self._prediction()
        return Policy(
            start=np.eye(self._size)[-1],
            carry=prediction - gain.dot(prediction[:n]),
            sense=gain.dot(self._coordinates.reading()),
            layers=(Layer(self._gains()),),
            first_sense=np.eye(self._size, n).dot(self._coordinates.reading()),
            scope=SCOPE,
        )

    def _settled_covariance(self) -> Matrix:
        """Before a sample, after a long balance. Each round doubles its length."""
        n, step, covariance = self._model.size, self._step.T, self._noise
        seen = np.diag(np.pad(1 / self._tracker.sensor_variance(), (0, 2 * n)))
        for _ in range(DOUBLINGS):
            damped = np.linalg.inv(np.eye(3 * n) + seen @ covariance)
            covariance = covariance + step.T @ covariance @ damped @ step
            seen, step = seen + step @ damped @ seen @ step.T, step @ damped @ step
        return covariance

    def _prediction(self) -> Matrix:
        """From [effort, memory] to the next memory."""
        n, tick, past = self._model.size, self._coordinates.tick, self._past
        given = np.eye(1 + self._size)
        efforts = np.vstack((given[0], given[1 + 3 * n : -2]))
        felt = effort_shares(self._model.delay_ticks, past).dot(efforts)
        tracked = self._step.dot(given[1 : 1 + 3 * n])
        tracked[:-n] += np.outer(transition(self._critic.slopes, tick)[:, -1], felt)
        tracked[:-n, -1] += (
            np.concatenate((self._critic.drift * tick / 2, self._critic.drift)) * tick
        )
        return np.vstack((tracked, efforts, given[-1]))

    def _gains(self) -> Matrix:
        n, critic, memory = self._model.size, self._critic, np.eye(self._size)
        state = memory[: 2 * n]
        for age, ticks in waiting_efforts(self._model.delay_ticks):
            step = transition(critic.slopes, ticks * self._coordinates.tick)
            state = step.dot(np.vstack((state, memory[3 * n + age])))
        drift = (
            np.outer(critic.drift, memory[-1]) + self._model.coupling(1.0) @ memory[2 * n : 3 * n]
        )
        tilt, effort = critic.to_rest.dot(drift)
        return np.array([critic.gains.dot(state) - critic.gains[0] * tilt + effort])
