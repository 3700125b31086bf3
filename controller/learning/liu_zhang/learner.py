"""Liu and Zhang's ADHDP, in every form that they describe."""

from collections.abc import Callable, Generator, Iterator
from functools import partial

import numpy as np

from controller.learning.liu_zhang.network import Network, Objective, traingdx, traingdx_by_parts
from controller.learning.liu_zhang.pairs import PairMemory, Pairs
from controller.learning.liu_zhang.settings import PaperSettings, Training
from controller.learning.policy import Layer, Policy
from controller.learning.protocol import Appraisal, Arrays, LearnerKind, Matrix
from controller.learning.stateful import Stateful
from plant_adapters.errors import InputError
from plant_adapters.protocol import Phase, PlantSpec, Sample, Vector

START_SPREAD = 0.5
# Work is counted in weights times rows. A slice takes about a millisecond.
SLICE_WORK = 500_000
PART_WORK = 100_000
PART_OVERHEAD = 15_000


class PaperAdhdp(Stateful):
    """A tanh critic Q(x, u) and a tanh action network u(x). It adds no exploration noise.

    - utility (9): U = 1 when the trial fails, at t = T, and 0 before.
    - forward critic (14): Q(t−1) → U(t) + γ Q(t), or 1 at a fall that is terminal.
    - backward critic (13): Q(t) → (Q(t−1) − U(t)) / γ.
    - analytic critic (19, times 1 − γ): Q(t−1) → γ^(T−t).
    - action network (15): Q(x(t), u(x(t))) → 0, with the critic held fixed.
    """

    STATE = (
        "critic",
        "actor",
        "memory",
        "_step",
        "_last_step",
        "_utility",
        "_time_s",
        "_critic_is_due",
        "_actor_is_due",
    )

    def __init__(self, settings: PaperSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        # A plant with no cost of its own may fall without stating its limits.
        can_fall = not spec.reports_cost or any(c.limit is not None for c in spec.channels)
        if not can_fall or any(action.maximises for action in spec.actions):
            raise InputError(
                f"The learner adhdp-paper cannot control {spec.name}: it learns only from falls, "
                "with one player. Choose another learner.kind."
            )
        self._states, actions = len(spec.channels), len(spec.actions)
        step_size = self._states + actions
        self._settings = settings
        self._discount: float = settings.discount_per_second**spec.period_s
        self._scales = spec.scales
        self._bang_bang = np.array([action.bang_bang for action in spec.actions])
        self._critic_net = Network(step_size, settings.critic_hidden_units, 1, squashed=False)
        self._actor_net = Network(self._states, settings.actor_hidden_units, actions, squashed=True)

        self.critic = rng.uniform(-START_SPREAD, START_SPREAD, self._critic_net.size)
        self.actor = rng.uniform(-START_SPREAD, START_SPREAD, self._actor_net.size)
        trainings = settings.critic_training, settings.actor_training
        self.memory = PairMemory(max(map(settings.pairs_for, trainings)), step_size)
        self._step: Matrix = np.zeros((1, step_size))
        self._last_step: Matrix = np.zeros((1, step_size))
        self._utility = self._time_s = 0.0
        self._critic_is_due = self._actor_is_due = False
        self._batch_training: Iterator[int] | None = None

    def start_trial(self) -> None:
        self.memory.count = 0
        self._critic_is_due = self._actor_is_due = False
        self._batch_training = None

    def observe(self, sample: Sample) -> None:
        self._last_step = self._step.copy()
        action = self._last_step[0, self._states :]
        # Under bang-bang force, the paper's critic still sees the action network's smooth output.
        np.copyto(action, sample.applied, where=~self._bang_bang | (action * sample.applied <= 0))
        self._step = self.steps_from((sample.state / self._scales)[None])
        self._utility, self._time_s = float(sample.phase is Phase.FELL), sample.time_s

    def act(self, explore: bool) -> Vector:
        return self._step[0, self._states :].copy()

    def appraise(self) -> Appraisal:
        earlier, later = self.q(np.concatenate((self._last_step, self._step))).ravel().tolist()
        target = self._forward_target(self._utility, later)
        return Appraisal(self._utility, earlier, earlier - target)

    def learn(self) -> None:
        settings, rate = self._settings, self._settings.learning_rate
        self.memory.add(self._last_step, self._step, self._utility, self._time_s)
        if settings.critic_training == "batch":
            self._critic_is_due = bool(self._utility)
        else:
            loss = self._critic_objective(self._pairs(settings.critic_training))
            self.critic = traingdx(loss, self.critic, settings.critic_epochs, rate)
        if settings.actor_training == "batch":
            self._actor_is_due = bool(self._utility)
        else:
            loss = self._actor_objective(self._pairs(settings.actor_training))
            self.actor = traingdx(loss, self.actor, settings.actor_epochs, rate)

    def study(self) -> bool:
        self._batch_training = self._batch_training or self._train_in_batch()
        work = 0
        for rows in self._batch_training:
            passes = 2 if self._critic_is_due and self._settings.targets_follow_weights else 1
            work += PART_OVERHEAD + passes * rows * (len(self.critic) + len(self.actor))
            if work + passes * PART_WORK >= SLICE_WORK:  # The next part may not fit.
                return True
        self._batch_training = None
        return False

    def restore(self, arrays: Arrays) -> None:
        """A network's batch training that was under way starts again, and ends the same."""
        super().restore(arrays)
        self._batch_training = None

    def policy(self) -> Policy:
        layers = self._actor_net.layers(self.actor)
        return Policy(
            start=np.zeros(self._states),
            carry=np.zeros((self._states, self._step.size)),
            sense=np.diag(1 / self._scales),
            layers=tuple(Layer(weights.T.copy(), tanh=True) for weights in layers),
        )

    def steps_from(self, states: Matrix) -> Matrix:
        """Scaled states, each followed by the action network's output."""
        return np.concatenate((states, self._actor_net.forward(self.actor, states).outputs), axis=1)

    def q(self, steps: Matrix) -> Matrix:
        return self._critic_net.forward(self.critic, steps).outputs

    def critic_lesson(self, weights: Vector, pairs: Pairs) -> tuple[Matrix, Matrix]:
        """The critic's inputs, and their targets as a critic with these weights calculates them."""
        match self._settings.critic_target:
            case "forward":
                later = self._critic_net.forward(weights, pairs.later).outputs
                return pairs.earlier, self._forward_target(pairs.utility, later)
            case "backward":
                earlier = self._critic_net.forward(weights, pairs.earlier).outputs
                return pairs.later, (earlier - pairs.utility) / self._discount
            case "analytic":
                until_fall_s = self._time_s - pairs.time_s
                return pairs.earlier, self._settings.discount_per_second**until_fall_s

    def critic_loss(
        self, weights: Vector, steps: Matrix, targets: Matrix | float
    ) -> tuple[float, Vector]:
        forward = self._critic_net.forward(weights, steps)
        loss, by_q = _mean_square(forward.outputs - targets)
        return loss, self._critic_net.weight_gradient(forward, by_q)

    def actor_loss(self, weights: Vector, states: Matrix) -> tuple[float, Vector]:
        acting = self._actor_net.forward(weights, states)
        steps = np.concatenate((states, acting.outputs), axis=1)
        judging = self._critic_net.forward(self.critic, steps)
        loss, by_q = _mean_square(judging.outputs)
        by_action = self._critic_net.input_gradient(judging, by_q)[:, self._states :]
        return loss, self._actor_net.weight_gradient(acting, by_action)

    def _pairs(self, training: Training) -> Pairs:
        return self.memory.last(self._settings.pairs_for(training))

    def _forward_target[T: (float, Matrix)](self, utility: T, later_q: T) -> T:
        if self._settings.fall_is_terminal:
            later_q = later_q * (1 - utility)
        return utility + self._discount * later_q

    def _critic_objective(self, pairs: Pairs) -> Objective:
        if self._settings.targets_follow_weights:
            return lambda weights: self.critic_loss(weights, *self.critic_lesson(weights, pairs))
        steps, targets = self.critic_lesson(self.critic, pairs)
        return partial(self.critic_loss, steps=steps, targets=targets)

    def _actor_objective(self, pairs: Pairs) -> Objective:
        return partial(self.actor_loss, states=pairs.later[:, : self._states])

    def _train_in_batch(self) -> Iterator[int]:
        if self._critic_is_due:
            epochs = self._settings.critic_batch_epochs
            self.critic = yield from self._fit(self._critic_objective, self.critic, epochs)
            self._critic_is_due = False
        if self._actor_is_due:
            epochs = self._settings.actor_batch_epochs
            self.actor = yield from self._fit(self._actor_objective, self.actor, epochs)
            self._actor_is_due = False

    def _fit(
        self, objective_on: Callable[[Pairs], Objective], weights: Vector, epochs: int
    ) -> Generator[int, None, Vector]:
        """Trains on the failed trial a part at a time, yielding each part's count of rows."""
        part_size = max(1, PART_WORK // (len(self.critic) + len(self.actor)))
        parts = []
        for pairs in self.memory.last_in_parts(self._settings.batch_pairs, part_size):
            parts.append((len(pairs.utility), objective_on(pairs)))
            yield len(pairs.utility)
        return (yield from traingdx_by_parts(parts, weights, epochs, self._settings.learning_rate))


def _mean_square(errors: Matrix) -> tuple[float, Matrix]:
    """The mean squared error, and its gradient."""
    return errors.T.dot(errors).item() / len(errors), errors * (2 / len(errors))


KIND = LearnerKind(PaperSettings, PaperAdhdp)
