"""The default learner: model-free, non-batch ADHDP with a quadratic critic and a linear actor."""

from collections.abc import Collection, Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from controller.learning.observer import CONSTANT, StateObserver
from controller.learning.policy import Policy
from controller.learning.protocol import Appraisal, Arrays, Matrix, UnusableStateError
from controller.learning.quadratic.bellman import backed_up, greedy_gains
from controller.learning.quadratic.cost import Cost, CostSettings
from controller.learning.quadratic.equations import (
    Equations,
    ModelEquations,
    RecallingBellmanEquations,
)
from controller.learning.quadratic.exploration import Exploration, ExplorationSettings
from controller.learning.quadratic.guarded_fit import GuardedFit
from controller.learning.quadratic.running_fit import RunningFit
from controller.learning.quadratic.tuning import TUNING
from controller.learning.stateful import Stateful
from controller.learning.tracking.protocol import Aim, Feedback
from plant_adapters.errors import InputError
from plant_adapters.protocol import Phase, PlantSpec, Sample, Vector

# Zero effort. The signs alternate so that it averages to zero on a bang-bang plant too.
NO_PUSH = (1e-9, 1e-9, -1e-9, -1e-9)
# The fit's cost grows with the sixth power of the number of inputs.
MOST_INPUTS = 24
RETUNING_HORIZON_S = 6.0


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
        "_observer",
        "_fit",
        "_exploration",
        "_fell",
    )
    STORED_AS: ClassVar[dict[str, str]] = {"_observer": "history"}
    EQUATIONS: ClassVar[type[Equations]] = RecallingBellmanEquations
    NOISE_SMOOTHING_S: ClassVar[float] = 0.0

    def __init__(self, settings: AdhdpSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        history_s = spec.history_s if settings.history_s is None else settings.history_s
        self._observer = StateObserver(spec, history_s)
        self._actions = actions = len(spec.actions)
        states = self._observer.size
        if actions + states > MOST_INPUTS:
            raise InputError(
                f"This learner takes at most {MOST_INPUTS} inputs, but channels, actions and "
                f"past actions come to {actions + states}. Shorten learner.history_s."
            )
        self._fit = GuardedFit(lambda: self._make_fit(spec), self._observer, spec)
        self._exploration = Exploration(
            settings.exploration, spec, rng, bounded=True, smoothing_s=self.NOISE_SMOOTHING_S
        )
        self._sweeps = settings.sweeps

        self._spec, self._origin, self._is_blind = spec, np.zeros(states), False
        self._take_cost(settings, ())
        self._risks = [channel.weight / TUNING.risky_cost for channel in spec.channels]

        root = rng.uniform(-0.1, 0.1, (actions + states, actions + states))
        self.critic: Matrix = root @ root.T * spec.period_s * self._costs.scale
        self.actor: Matrix = rng.uniform(-0.5, 0.5, (actions, states))
        self._closed_loop = np.eye(actions + states, states, k=-actions)
        self._fell = False
        constant = np.append(np.zeros(actions), self._observer.start)
        self._typical_squares = np.where(constant, constant**2, 1.0)

    def start_trial(self) -> None:
        self._observer.start_trial()

    def observe(self, sample: Sample) -> None:
        self._fit.observe(sample)
        self._fell = sample.phase is Phase.FELL

    def act(self, explore: bool) -> Vector:
        # Frozen, it is exactly the policy that is exported.
        self._is_blind = explore and self._fit.screen.blind_steps > 0
        if explore and (blind_steps := self._fit.screen.blind_steps):
            return np.full(self._actions, NO_PUSH[blind_steps % len(NO_PUSH)])
        state = self._observer.state
        action: Vector = self.actor.dot(state)
        return (
            action + self._exploration.draw(self._noise_scale(state - self._origin))
            if explore
            else action
        )

    def appraise(self) -> Appraisal:
        step, state = self._observer.step.copy(), self._observer.state - self._origin
        step[self._actions :] -= self._origin
        next_step = np.concatenate((self.actor.dot(state), state))
        utility = self._utility()
        q = float(step.dot(self.critic).dot(step))
        next_q = float(next_step.dot(self.critic).dot(next_step))
        return Appraisal(utility, q, q - utility - self._discount * next_q)

    def learn(self) -> None:
        self._exploration.renew(self._fit.add(self._utility(), self._fell))
        if self._fit.leader.has_answer:
            self._improve()

    def policy(self) -> Policy:
        return self._observer.policy(self.actor)

    def retune(self, settings: AdhdpSettings, goals: Collection[str]) -> Iterator[None]:
        self._take_cost(settings, goals)
        self._exploration.retune(settings.exploration)
        return self._sweep_until_settled()

    def feedback(self) -> Feedback:
        """A term that is linear in s′ is its product with the constant, so the fit backs it up."""
        observer, fit = self._observer, self._fit.leader
        picks, constant = np.eye(observer.size), observer.size - 1
        values = (np.outer(pick, picks[constant]) for pick in picks)
        backup = np.array([backed_up(fit.backup, value + value.T)[-1] for value in values]).T
        backup[-1] /= 2
        self._at_zero = CONSTANT * np.append(np.eye(len(backup))[-1], backup[-1])
        sensing = picks[: observer.sensors] * self._spec.scales[:, None]
        return Feedback(self.actor, backup, sensing, constant, fit.is_trusted)

    def last_step(self) -> tuple[Vector, Vector] | None:
        return None if self._is_blind else (self._observer.step, self._observer.state)

    def aim(self, aim: Aim | None) -> None:
        point = self._fit.operating_point
        point.at_zero, point.is_moving = (self._at_zero, aim.is_moving) if aim else (None, False)
        self._origin[: self._observer.sensors] = aim.reference / self._spec.scales if aim else 0.0

    def constants(self) -> dict[str, Any]:
        return TUNING._asdict()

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

    def _take_cost(self, settings: AdhdpSettings, goals: Collection[str]) -> None:
        spec = self._spec
        self._costs = Cost(settings, spec, self._observer, goals)
        per_second = settings.discount_per_second or spec.discount_per_second
        self._discount: float = (per_second or TUNING.discount_per_second) ** spec.period_s

    def _sweep_until_settled(self) -> Iterator[None]:
        """A sweep looks one tick further ahead, so it counts in plant time."""
        if self._fit.leader.experience_s and self._fit.leader.has_answer:
            for _ in range(round(RETUNING_HORIZON_S / min(self._spec.period_s, 0.02))):
                self._sweep()
                yield

    def _make_fit(self, spec: PlantSpec) -> RunningFit:
        return RunningFit(self.EQUATIONS(self._observer, spec.period_s), spec.period_s)

    def _noise_scale(self, state: Vector) -> float:
        sensors = zip(self._risks, state.tolist(), strict=False)
        risk: float = sum([weight * value * value for weight, value in sensors])
        return 1 / (1 + risk)

    def _utility(self) -> float:
        return self._costs.utility(self._observer.step, self._observer.state - self._origin)

    def _improve(self) -> None:
        for _ in range(self._sweeps):
            before = self.actor
            self._sweep()
            change = (self.actor - before).ravel()
            if change.dot(change) < TUNING.settled_gain_change**2:
                break

    def _sweep(self) -> None:
        later = backed_up(self._fit.leader.backup, self._value())
        self.critic = self._positive_definite(later) + self._costs.of_step
        largest = (self.critic.diagonal() * self._typical_squares).max() / self._costs.scale
        if largest > TUNING.largest_critic_weight:
            self.critic *= TUNING.largest_critic_weight / largest
        gains = greedy_gains(self.critic, self._actions)
        self.actor = np.minimum(np.maximum(gains, -TUNING.largest_gain), TUNING.largest_gain)

    def _state_to_step(self) -> Matrix:
        """Takes s to z = [Ks, s]."""
        self._closed_loop[: self._actions] = self.actor
        return self._closed_loop

    def _value(self) -> Matrix:
        """The G for which s′ᵀGs′ is the part of the critic's target that depends on s′."""
        policy = self._state_to_step()
        later: Matrix = self._discount * policy.T.dot(self.critic).dot(policy)
        return self._costs.of_state + later

    def _positive_definite(self, critic: Matrix) -> Matrix:
        # No cost is negative, so neither is Q. Without this lift most runs never balance.
        curvatures, axes = np.linalg.eigh(critic)
        if curvatures[0] < (smallest := TUNING.smallest_curvature * self._costs.scale):
            critic = (axes * np.maximum(curvatures, smallest)).dot(axes.T)
        return critic


class Hdp(Adhdp):
    """Liu and Zhang's Figure 1: the same critic and actor, with the critic backed up through a
    linear model that is learned online. That makes it certainty-equivalent LQR, not model-free.
    """

    EQUATIONS = ModelEquations

    def _positive_definite(self, critic: Matrix) -> Matrix:
        return critic  # MᵀGM cannot be negative.
