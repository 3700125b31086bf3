"""The four learners of Harmon, Baird and Klopf, online: they replay stored steps at random."""

import math
from functools import partial
from typing import ClassVar

import numpy as np

from controller.learning.events import LearnerEvent
from controller.learning.harmon.rules import FITTED_Q, RULES, Rule, Steps
from controller.learning.harmon.settings import AdvantageSettings, QSettings
from controller.learning.harmon.weights import Weights
from controller.learning.observer import StateObserver
from controller.learning.policy import Policy
from controller.learning.protocol import Appraisal, LearnerKind, Matrix
from controller.learning.quadratic.exploration import Exploration
from controller.learning.quadratic.players import Players
from controller.learning.stateful import Stateful
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec, Sample, Vector

DISCOUNT_PER_SECOND = 0.9
REPLAY_STEPS = 4096
STEPS_AN_UPDATE = 8
WARM_UP_STEPS = 100
# A fit extrapolates, so its steps must outnumber the weights, and come from more than one flight.
FITTED_STEPS_A_WEIGHT = 4
FITTED_WARM_UP_STEPS = 1000


class ReplayLearner(Stateful):
    """Stores each step, then applies its rule to steps drawn from the store (section 6.2).

    Steps in the order visited are too alike to learn from. A large step is scaled down to the size
    that the learning rate suits, which in a linear-quadratic game gives another true step.
    A scripted player shows nothing of its other choices, so it counts as part of the plant.
    """

    STATE = (
        *("weights", "_replay", "_stored", "_cost", "_observer"),
        *("_opponents", "_exploration", "_rng"),
    )
    STORED_AS: ClassVar[dict[str, str]] = {"_observer": "history"}

    def __init__(
        self, rule: Rule, settings: AdvantageSettings, spec: PlantSpec, rng: np.random.Generator
    ) -> None:
        if not spec.reports_cost or spec.history_s or any(a.bang_bang for a in spec.actions):
            raise InputError(
                f"The learner {rule.name} cannot control {spec.name}: it needs a plant like the "
                "pursuit game, which reports its cost and takes continuous actions without delay. "
                "Choose another learner.kind, such as adhdp."
            )
        self._rule, self._settings, self._spec, self._rng = rule, settings, spec, rng
        self._observer = StateObserver(spec, history_s=0.0)
        self._opponents = Players(spec, self._observer.size)
        self._exploration = Exploration(settings.exploration, spec, rng)
        per_second = settings.discount_per_second or spec.discount_per_second
        self._dt_s = np.array([[spec.period_s]])
        self._discount = (per_second or DISCOUNT_PER_SECOND) ** self._dt_s
        self._rate = np.array([[settings.learning_rate]])
        self._weights = rule.new_weights(spec, settings.start, rng)
        self._cost = 0.0
        self._replay = np.zeros((REPLAY_STEPS, len(self._last_step())))
        self._stored = 0
        self._steps_an_update, self._warm_up_steps = (
            (FITTED_STEPS_A_WEIGHT * self.weights.size, FITTED_WARM_UP_STEPS)
            if rule is FITTED_Q
            else (STEPS_AN_UPDATE, WARM_UP_STEPS)
        )
        self._must_warn = rule.diverges

    @property
    def weights(self) -> Matrix:
        return self._weights.flat

    @weights.setter
    def weights(self, flat: Matrix) -> None:
        self._weights = Weights(flat, self._spec)

    def start_trial(self) -> None:
        self._observer.start_trial()
        self._exploration.restart()

    def observe(self, sample: Sample) -> None:
        self._observer.observe(sample)
        self._cost = float(sample.cost or 0.0)

    def act(self, explore: bool) -> Vector:
        action: Vector = self._weights.gains[0].dot(self._observer.state)
        return action + self._exploration.draw() if explore else action

    @np.errstate(over="ignore", invalid="ignore")
    def appraise(self) -> Appraisal:
        q, error = self._rule.appraise(self._weights, self._as_steps(self._last_step()[None]))
        return Appraisal(self._cost, q.item(), error.item())

    @np.errstate(over="ignore", invalid="ignore")
    def learn(self) -> None:
        if self._must_warn:
            LearnerEvent.KNOWN_TO_DIVERGE.emit(learner=self._rule.name)
            self._must_warn = False
        if self._has_diverged():
            return
        self._store(self._last_step())
        if self._stored < self._warm_up_steps:
            return
        settings = self._settings
        shape = (settings.updates, self._steps_an_update)
        picks = self._rng.integers(min(self._stored, REPLAY_STEPS), size=shape)
        drawn = self._replay.take(picks, axis=0)
        if scripted := self._opponents.scripted_actions():
            drawn[..., scripted] = 0
            self._weights.leave_out(scripted)
        for rows in drawn:
            self._rule.update(self._weights, self._as_steps(rows), self._rate)

        # The loop refuses a command that is NaN, and the checkpointer such a snapshot.
        self._weights.discard_diverged(settings.weight_limit)
        if self._has_diverged():
            LearnerEvent.DIVERGED.emit(learner=self._rule.name, limit=settings.weight_limit)
        elif settings.lift_value:
            self._weights.lift_value()

    def policy(self) -> Policy:
        return self._observer.policy(self._weights.gains[0])

    def _has_diverged(self) -> bool:
        return math.isnan(self.weights[0, 0])

    def _last_step(self) -> Vector:
        """Action, state, next state and cost."""
        return np.concatenate((self._observer.step, self._observer.state, [self._cost]))

    def _store(self, row: Vector) -> None:
        size = max(1.0, np.abs(self._observer.step).max())
        row /= size
        row[-1] /= size
        if np.isfinite(row).all():
            self._replay[self._stored % REPLAY_STEPS] = row
            self._stored += 1
            self._opponents.add(self._observer.step / size)

    def _as_steps(self, rows: Matrix) -> Steps:
        actions, step = len(self._spec.actions), len(self._observer.step)
        batch = rows[None]
        return Steps(
            states=batch[..., actions:step],
            actions=batch[..., :actions],
            costs=batch[..., -1],
            next_states=batch[..., step:-1],
            dt_s=self._dt_s,
            discount=self._discount,
        )


def _kind(name: str) -> LearnerKind[AdvantageSettings]:
    return LearnerKind(AdvantageSettings, partial(ReplayLearner, RULES[name]))


def _build_q(settings: QSettings, spec: PlantSpec, rng: np.random.Generator) -> ReplayLearner:
    rule = RULES["q"] if settings.step == "gradient" else FITTED_Q
    return ReplayLearner(rule, settings, spec, rng)


RESIDUAL_ADVANTAGE = _kind("residual-advantage")
ADVANTAGE = _kind("advantage")
RESIDUAL_Q = _kind("residual-q")
Q = LearnerKind(QSettings, _build_q)
