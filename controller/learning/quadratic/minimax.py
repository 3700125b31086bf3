"""`adhdp` and `hdp` on a plant that reports its own cost, such as a game."""

import math

import numpy as np

from controller.learning.protocol import Convergence, Matrix
from controller.learning.quadratic.adhdp import Adhdp, AdhdpSettings, backed_up
from controller.learning.quadratic.cost import CostSettings
from controller.learning.quadratic.equations import BellmanEquations, ModelEquations
from controller.learning.quadratic.guarded_fit import GuardedFit
from controller.learning.quadratic.reported_cost_fit import ReportedCostFit
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec, Sample, Vector

# A plain sweep looks only one tick further ahead, so many are needed to come within reach.
SWEEPS_OUT_OF_REACH = 12
HIGH_TERMINAL_COST = 1000.0
# Larger actions stand clearer of the sensors' noise.
BOLDNESS_WITHOUT_LIMITS = 6.0
# Slower bands let less noise through, and there is no fall to be quick for.
SLOWER_BANDS = 3.5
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
    _fit: GuardedFit[ReportedCostFit]  # type: ignore[assignment]
    NOISE_SMOOTHING_S = 0.2

    def __init__(self, settings: AdhdpSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        for key in CostSettings.model_fields:
            if getattr(settings, key) != getattr(AdhdpSettings(), key):
                raise InputError(
                    f"learner.{key}: {spec.name} reports its own cost. Remove the key."
                )
        super().__init__(settings, spec, rng)
        self._cost = 0.0
        is_limited = np.isfinite(spec.action_limits).any()
        self._steady_boldness = 1.0 if is_limited else BOLDNESS_WITHOUT_LIMITS

    def start_trial(self) -> None:
        super().start_trial()
        self._exploration.restart()

    def observe(self, sample: Sample) -> None:
        super().observe(sample)
        self._cost = sample.cost or 0.0

    def learn(self) -> None:
        super().learn()
        if self._exploration.is_due_a_review and not self.convergence().converged:
            self._exploration.restart()

    def convergence(self) -> Convergence:
        """By the jackknife: how far the gains move when each group of steps is left out."""
        fit = self._fit.leader
        critics = [self._lasting_critic(*each) for each in fit.alternatives()]
        actors = [None if each is None else fit.players.saddle_point(each) for each in critics]
        found = np.array([actor for actor in actors if actor is not None])
        if not (fit.has_answer and 0 < len(found) == len(actors)):
            return Convergence(False, None)
        standard_errors = found.std(axis=0) * math.sqrt(len(found) - 1)
        errors = abs(found.mean(axis=0) - self.actor) + MARGIN_IN_STANDARD_ERRORS * standard_errors
        margin = float(errors.max()) + ROUNDING_MARGIN
        return Convergence(margin <= CONVERGED_SHARE * float(abs(self.actor).max()), margin)

    def _make_fit(self, spec: PlantSpec) -> ReportedCostFit:
        return ReportedCostFit(
            BellmanEquations(self._history, spec.period_s / SLOWER_BANDS), self._history, spec
        )

    def _boldness(self, state: Vector) -> float:
        return self._steady_boldness

    def _utility(self) -> float:
        return self._cost

    def _sweep(self) -> None:
        fit = self._fit.leader
        if (critic := self._lasting_critic(fit.backup, fit.step_cost)) is not None and self._adopt(
            critic
        ):
            return
        for _ in range(SWEEPS_OUT_OF_REACH):
            policy = self._policy()
            value = self._discount * policy.T.dot(self.critic).dot(policy)
            if not self._adopt(fit.step_cost + backed_up(fit.backup, value)):
                # Start again, one step from the end. A lone minimiser starts from a high terminal
                # cost, or it would feed for ever on a scripted opponent's wasted effort.
                terminal = 0.0 if fit.players.has_free_maximiser else HIGH_TERMINAL_COST
                self._adopt(fit.step_cost + backed_up(fit.backup, terminal * np.eye(len(value))))
                return

    def _adopt(self, critic: Matrix) -> bool:
        actor = self._fit.leader.players.saddle_point(critic)
        if actor is not None:
            self.critic, self.actor = critic, actor
        return actor is not None

    def _lasting_critic(self, backup: Matrix, step_cost: Matrix) -> Matrix | None:
        """Where endless sweeps of the critic alone would lead, or None if they would diverge."""
        policy = self._policy()
        states = policy.shape[1]
        # This is np.kron(policy, policy).T, in a fifth of the time.
        squared = (policy[:, None, :, None] * policy[:, None]).reshape(len(policy) ** 2, -1).T
        follow = self._discount * squared
        costs = np.column_stack((follow.dot(step_cost.ravel()), np.eye(states).ravel()))
        sums = np.linalg.lstsq(np.eye(states**2) - follow.dot(backup), costs)[0]
        value, discounted_size = sums.T.reshape(2, states, states)
        # The discounted sum of sᵀs is positive for every start only under a stable policy.
        is_stable = np.linalg.eigvalsh(discounted_size)[0] > 0.5
        return step_cost + backed_up(backup, value) if is_stable else None


class MinimaxHdp(Minimax):
    def _make_fit(self, spec: PlantSpec) -> ReportedCostFit:
        return ReportedCostFit(
            ModelEquations(self._history, spec.period_s / SLOWER_BANDS), self._history, spec
        )
