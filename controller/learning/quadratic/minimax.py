"""`adhdp` and `hdp` on a plant that reports its own cost, such as a game."""

import math
from collections.abc import Collection

import numpy as np

from controller.learning.products import Products
from controller.learning.protocol import Convergence, Matrix
from controller.learning.quadratic.adhdp import Adhdp
from controller.learning.quadratic.bellman_equations import BellmanEquations
from controller.learning.quadratic.cost import CostSettings
from controller.learning.quadratic.equations import ModelEquations
from controller.learning.quadratic.guarded_fit import GuardedFit
from controller.learning.quadratic.reported_cost_fit import BackUp, ReportedCostFit
from controller.learning.quadratic.settings import AdhdpSettings
from controller.learning.quadratic.tuning import TUNING
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec, Sample, Vector

# A plain sweep looks only one tick further ahead, so it takes many to find a stable policy.
SWEEPS_WHILE_UNSTABLE = 12
HIGH_TERMINAL_COST = 1000.0
MARGIN_IN_STANDARD_ERRORS = 3.0
ROUNDING_MARGIN = 1e-9
# The gains have converged once their margin is this share of the largest.
CONVERGED_SHARE = 0.05


class Minimax(Adhdp):
    """The same critic, actor, fit and Bellman backup. Four things follow from the spec:

    - the utility is the reported cost, so its quadratic form is fitted along with the rest.
    - that cost may be negative, so the critic is not bounded below.
    - the actor's Newton step must land on a saddle point, and is refused otherwise.
    - nothing can fall, so it explores boldly: afresh in each trial, and until its gains converge.
    """

    STATE = (*Adhdp.STATE, "_cost")
    _fit: GuardedFit[ReportedCostFit]
    MOST_INPUTS = 24
    NOISE_SMOOTHING_S = TUNING.game_noise_smoothing_s

    def __init__(self, settings: AdhdpSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        super().__init__(settings, spec, rng)
        self._products = Products(self._observer.size)
        is_limited = np.isfinite(spec.action_limits).any()
        self._steady_noise_scale = 1.0 if is_limited else TUNING.unlimited_action_exploration

    def start_trial(self) -> None:
        super().start_trial()
        self._exploration.restart()

    def observe(self, sample: Sample) -> None:
        super().observe(sample)
        self._cost = sample.cost or 0.0

    def learn(self) -> None:
        super().learn()
        if self._exploration.has_faded and not self.convergence().converged:
            self._exploration.restart()

    def convergence(self) -> Convergence:
        """By the jackknife: how far the gains move when each group of steps is left out."""
        fit = self._fit.leader
        critics = [self._evaluate_policy(*each) for each in fit.alternatives()]
        actors = [None if each is None else fit.players.saddle_point(each) for each in critics]
        found = np.array([actor for actor in actors if actor is not None])
        if not (fit.has_answer and 0 < len(found) == len(actors)):
            return Convergence(False, None)
        standard_errors = found.std(axis=0) * math.sqrt(len(found) - 1)
        errors = abs(found.mean(axis=0) - self.actor) + MARGIN_IN_STANDARD_ERRORS * standard_errors
        margin = float(errors.max()) + ROUNDING_MARGIN
        return Convergence(margin <= CONVERGED_SHARE * float(abs(self.actor).max()), margin)

    def _take_cost(self, settings: AdhdpSettings, goals: Collection[str]) -> None:
        for key in CostSettings.model_fields:
            if getattr(settings, key) != getattr(AdhdpSettings(), key):
                raise InputError(
                    f"learner.{key}: {self._spec.name} reports its own cost. Remove the key."
                )
        super()._take_cost(settings, goals)

    def _make_fit(self, spec: PlantSpec) -> ReportedCostFit:
        kind = ModelEquations if self.HAS_MODEL else BellmanEquations
        equations = kind(self._observer, spec.period_s / TUNING.game_band_slowing, TUNING)
        return ReportedCostFit(equations, self._observer, spec)

    def _noise_scale(self, state: Vector) -> float:
        return self._steady_noise_scale

    def _utility(self, step: Vector, next_state: Vector) -> float:
        return self._cost

    def _usual_sweeps(self) -> int:
        return self._most_sweeps

    def _sweep(self) -> None:
        fit = self._fit.leader
        critic = self._evaluate_policy(fit.back_up, fit.step_cost)
        if critic is not None and self._adopt(critic):
            return
        for _ in range(SWEEPS_WHILE_UNSTABLE):
            policy = self._state_to_step()
            value = self._discount * policy.T.dot(self.critic).dot(policy)
            if not self._adopt(fit.step_cost + fit.back_up(value)):
                # Start again, one step from the end. A lone minimiser starts from a high terminal
                # cost, or it would let the state diverge, to gain from a script's effort.
                terminal = 0.0 if fit.players.has_free_maximiser else HIGH_TERMINAL_COST
                self._adopt(fit.step_cost + fit.back_up(terminal * np.eye(len(value))))
                return

    def _adopt(self, critic: Matrix) -> bool:
        actor = self._fit.leader.players.saddle_point(critic)
        if actor is not None:
            self.critic, self.actor = critic, actor
        return actor is not None

    def _evaluate_policy(self, back_up: BackUp, step_cost: Matrix) -> Matrix | None:
        """The present actor's Q, from its Lyapunov equation. None if that actor is unstable."""
        policy = self._state_to_step()
        states = policy.shape[1]
        # Column i of this map is what a sweep makes of the G whose only feature weight is the i-th.
        products = self._products
        swept = self._discount * policy.T @ back_up(products.matrix(np.eye(products.size))) @ policy
        costs = np.array((self._discount * policy.T @ step_cost @ policy, np.eye(states)))
        remainder = np.eye(products.size) - products.weights(swept).T
        sums = np.asarray(np.linalg.lstsq(remainder, products.weights(costs).T)[0], float)
        value, discounted_size = products.matrix(sums.T)
        # The discounted sum of sᵀs is positive for every start only under a stable policy.
        is_stable = np.linalg.eigvalsh(discounted_size)[0] > 0.5
        return step_cost + back_up(value) if is_stable else None


class MinimaxHdp(Minimax):
    HAS_MODEL = True
