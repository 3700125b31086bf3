"""The default learner: model-free, non-batch ADHDP with a quadratic critic and a linear actor."""

import copy
import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from controller.learning.policy import Layer, Policy
from controller.learning.protocol import (
    Appraisal,
    Arrays,
    LearnerEvent,
    Matrix,
    UnusableStateError,
)
from controller.learning.quadratic.cost import Cost, CostSettings
from controller.learning.quadratic.equations import ModelEquations, RecallingBellmanEquations
from controller.learning.quadratic.exploration import Exploration, ExplorationSettings
from controller.learning.quadratic.guarded_fit import GuardedFit
from controller.learning.quadratic.history import History
from controller.learning.quadratic.running_fit import RunningFit
from controller.learning.stateful import Stateful
from plant_adapters.errors import InputError
from plant_adapters.protocol import Phase, PlantSpec, Sample, Vector

DISCOUNT_PER_SECOND = 0.8
# Exploration is halved where the state costs this much a second by the plant's own weights.
RISKY_COST = 0.03
# A young fit can be wild. These bounds keep one bad sweep from wrecking the next. The critic's
# are in units of the cost's scale.
SMALLEST_CURVATURE = 2e-8
LARGEST_CRITIC_WEIGHT = 10.0
LARGEST_GAIN = 25.0
# Sweeps stop early once one changes no gain by more than about this.
SETTLED_GAIN_CHANGE = 1e-3
# Next to nothing, in signs that cancel where only a command's sign reaches the plant.
NO_PUSH = (1e-9, 1e-9, -1e-9, -1e-9)
# The fit's cost grows with the sixth power of the number of inputs.
MOST_INPUTS = 24


class AdhdpSettings(CostSettings):
    discount_per_second: float | None = Field(None, gt=0, le=1, examples=[0.7])
    """What a cost one second from now counts for. Unset: the plant's own discount, or 0.8."""
    history_s: float | None = Field(None, ge=0, le=1, examples=[0.06])
    """How far back past actions join the state, to cover delay and lag. Unset: the plant's."""
    sweeps: int = Field(8, ge=1, le=100)
    """The most rounds of critic and action updates on one tick."""
    exploration: ExplorationSettings = ExplorationSettings()


class Adhdp(Stateful):
    """With state s, action u and z = [u, s], the critic is Q = zᵀHz and the actor is u = Ks.

    A step from z to s′ has the utility U = (r·|u|² + j·|u − u₋₁|² + s′ᵀCs′) Δt. Each tick adds
    that step to a least-squares fit, then sweeps:

    - critic: H minimises Σ (Q(z) − U − γ Q(Ks′, s′))² over the steps so far, with the last Q held
      fixed. This is Liu and Zhang's equation 11, forward in time (14).
    - actor: a Newton step on ∂Q/∂u = 0, which is K = −H_uu⁻¹ H_us. This is their mapping 15.
    """

    STATE: ClassVar[tuple[str, ...]] = (
        "critic",
        "actor",
        "_history",
        "_fit",
        "_exploration",
        "_fell",
    )
    NOISE_SMOOTHING_S: ClassVar[float] = 0.0

    def __init__(self, settings: AdhdpSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        history_s = spec.history_s if settings.history_s is None else settings.history_s
        self._history = History(spec, history_s)
        self._actions = actions = len(spec.actions)
        states = self._history.size
        if actions + states > MOST_INPUTS:
            raise InputError(
                f"This learner takes at most {MOST_INPUTS} inputs, but channels, actions and "
                f"past actions come to {actions + states}. Shorten learner.history_s."
            )
        self._fit = GuardedFit(lambda: self._make_fit(spec), self._history, spec)
        self._exploration = Exploration(
            settings.exploration, spec, rng, bounded=True, smoothing_s=self.NOISE_SMOOTHING_S
        )
        self._spare_exploration = copy.deepcopy(self._exploration)
        self._sweeps = settings.sweeps

        per_second = settings.discount_per_second or spec.discount_per_second
        self._discount: float = (per_second or DISCOUNT_PER_SECOND) ** spec.period_s
        self._costs = Cost(settings, spec, self._history)
        self._risks = [channel.weight / RISKY_COST for channel in spec.channels]

        root = rng.uniform(-0.1, 0.1, (actions + states, actions + states))
        self.critic: Matrix = root @ root.T * spec.period_s * self._costs.scale
        self.actor: Matrix = rng.uniform(-0.5, 0.5, (actions, states))
        self._closed_loop = np.eye(actions + states, states, k=-actions)
        self._fell = False
        constant = np.append(np.zeros(actions), self._history.start)
        self._typical_squares = np.where(constant, constant**2, 1.0)

    def start_trial(self) -> None:
        self._history.start_trial()

    def observe(self, sample: Sample) -> None:
        self._fit.observe(sample)
        self._fell = sample.phase is Phase.FELL

    def act(self, explore: bool) -> Vector:
        # Frozen, it is exactly the policy that is exported.
        if explore and (blind_steps := self._fit.screen.blind_steps):
            return np.full(self._actions, NO_PUSH[blind_steps % len(NO_PUSH)])
        return self._action(self._history.state, self._exploration if explore else None)

    def rehearse(self, sample: Sample) -> None:
        self._action(self._history.after(sample)[1], self._spare_exploration)

    def appraise(self) -> Appraisal:
        step, state = self._history.step, self._history.state
        next_step = np.concatenate((self.actor.dot(state), state))
        utility = self._utility()
        q = float(step.dot(self.critic).dot(step))
        next_q = float(next_step.dot(self.critic).dot(next_step))
        return Appraisal(utility, q, q - utility - self._discount * next_q)

    def learn(self) -> None:
        self._exploration.renew(self._fit.add(self._utility(), self._fell))
        if self._fit.leader.has_answer:
            self._improve()

    def take_events(self) -> Sequence[LearnerEvent]:
        events, self._fit.events = self._fit.events, []
        return events

    def policy(self) -> Policy:
        history = self._history
        carry, sense = history.carry.copy(), np.eye(history.size, history.sensors)
        carry[: history.sensors] = 0.0
        return Policy(history.start, carry, sense * history.per_scale, (Layer(self.actor),))

    def restore(self, arrays: Arrays) -> None:
        for name, array in arrays.items():
            if array.dtype.kind == "i" and array.min() < 0:
                raise UnusableStateError(f"its count {name} is negative")
        before = self.snapshot()
        try:
            super().restore(arrays)
            self._fit.solve()
        except (ArithmeticError, ValueError) as error:
            super().restore(before)
            self._fit.solve()
            raise UnusableStateError(f"its fit cannot be solved ({error})") from error

    def _make_fit(self, spec: PlantSpec) -> RunningFit:
        return RunningFit(RecallingBellmanEquations(self._history, spec.period_s), spec.period_s)

    def _action(self, state: Vector, exploration: Exploration | None) -> Vector:
        action: Vector = self.actor.dot(state)
        return action + exploration.draw(self._boldness(state)) if exploration else action

    def _boldness(self, state: Vector) -> float:
        sensors = zip(self._risks, state.tolist(), strict=False)
        risk: float = sum([weight * value * value for weight, value in sensors])
        return 1 / (1 + risk)

    def _utility(self) -> float:
        return self._costs.utility(self._history.step, self._history.state)

    def _improve(self) -> None:
        for _ in range(self._sweeps):
            before = self.actor
            self._sweep()
            change = (self.actor - before).ravel()
            if change.dot(change) < SETTLED_GAIN_CHANGE**2:
                break

    def _sweep(self) -> None:
        later = backed_up(self._fit.leader.backup, self._value())
        self.critic = self._floored(later) + self._costs.of_step
        largest = (self.critic.diagonal() * self._typical_squares).max() / self._costs.scale
        if largest > LARGEST_CRITIC_WEIGHT:
            self.critic *= LARGEST_CRITIC_WEIGHT / largest
        curvature = self.critic[: self._actions, : self._actions]
        slope = self.critic[: self._actions, self._actions :]
        # For one action a division is several times quicker than LAPACK.
        newton = slope / curvature if self._actions == 1 else np.linalg.solve(curvature, slope)
        self.actor = np.minimum(np.maximum(-newton, -LARGEST_GAIN), LARGEST_GAIN)

    def _policy(self) -> Matrix:
        """Takes s to z = [Ks, s]."""
        self._closed_loop[: self._actions] = self.actor
        return self._closed_loop

    def _value(self) -> Matrix:
        """The G for which s′ᵀGs′ is the part of the critic's target that depends on s′."""
        policy = self._policy()
        later: Matrix = self._discount * policy.T.dot(self.critic).dot(policy)
        return self._costs.of_state + later

    def _floored(self, critic: Matrix) -> Matrix:
        # No cost is negative, so neither is Q. Without this lift most runs never balance.
        curvatures, axes = np.linalg.eigh(critic)
        if curvatures[0] < (smallest := SMALLEST_CURVATURE * self._costs.scale):
            critic = (axes * np.maximum(curvatures, smallest)).dot(axes.T)
        return critic


class Hdp(Adhdp):
    """Liu and Zhang's Figure 1: the same critic and actor, with the critic backed up through a
    linear model that is learned online. That makes it certainty-equivalent LQR, not model-free.
    """

    def _make_fit(self, spec: PlantSpec) -> RunningFit:
        return RunningFit(ModelEquations(self._history, spec.period_s), spec.period_s)

    def _floored(self, critic: Matrix) -> Matrix:
        return critic  # MᵀGM cannot be negative.


def backed_up(backup: Matrix, value: Matrix) -> Matrix:
    """The H for which zᵀHz is s′ᵀGs′, where G is `value`."""
    flat: Matrix = backup.dot(value.ravel())
    return flat.reshape(math.isqrt(len(flat)), -1)
