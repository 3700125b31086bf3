"""The default learner: model-free, non-batch ADHDP with a quadratic critic and a linear actor."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from controller.learning.events import LearnerEvent
from controller.learning.observer import CONSTANT
from controller.learning.policy import Policy, StageCost
from controller.learning.protocol import Appraisal, Arrays, Matrix, UnusableStateError
from controller.learning.quadratic.bellman import greedy_gains
from controller.learning.quadratic.bellman_equations import LifelongPairs, RecentPairs
from controller.learning.quadratic.cost import Cost
from controller.learning.quadratic.equations import ModelEquations
from controller.learning.quadratic.exploration import Exploration
from controller.learning.quadratic.guarded_fit import GuardedFit
from controller.learning.quadratic.running_fit import RunningFit
from controller.learning.quadratic.settings import AdhdpSettings
from controller.learning.quadratic.state_check import FullStateCheck
from controller.learning.quadratic.time_scale import TimeScale
from controller.learning.quadratic.tuning import POSITIONS_ONLY, TUNING
from controller.learning.stateful import Stateful
from controller.learning.tracking.protocol import Aim, Feedback
from plant_adapters.protocol import Phase, PlantSpec, Sample, Vector

# Zero effort. The signs alternate so that it averages to zero on a bang-bang plant too.
NO_PUSH = (1e-9, 1e-9, -1e-9, -1e-9)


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
        "_time_scale",
    )
    STORED_AS: ClassVar[dict[str, str]] = {"_observer": "history"}
    HAS_MODEL: ClassVar[bool] = False
    MOST_INPUTS: ClassVar[int] = 40
    NOISE_SMOOTHING_S: ClassVar[float] = 0.0
    _cost = 0.0
    """Of the last step, on a plant that reports it."""

    def __init__(self, settings: AdhdpSettings, spec: PlantSpec, rng: np.random.Generator) -> None:
        self._settings, self._spec, self._rng = settings, spec, rng
        self._tuning = POSITIONS_ONLY if spec.positions_only else TUNING
        self._time_scale = TimeScale(len(spec.channels))
        self._goals: Collection[str] = ()
        self._build()
        self._actions, states = len(spec.actions), self._observer.size
        inputs = self._actions + states
        self._state_check = FullStateCheck(spec, inputs)
        root = rng.uniform(-0.1, 0.1, (inputs, inputs))
        self.critic: Matrix = root @ root.T * spec.period_s * self._costs.scale
        self.actor: Matrix = rng.uniform(-0.5, 0.5, (self._actions, states))
        self._closed_loop = np.eye(inputs, states, k=-self._actions)
        self._fell = self._is_blind = False
        self._origin: Vector | None = None
        """The state at the goal's reference, if there is one. Cost and risk count from there."""
        self._risks = [channel.weight / self._tuning.risky_cost for channel in spec.channels]
        constant = np.append(np.zeros(self._actions), self._observer.start)
        self._typical_squares = np.where(constant, constant**2, 1.0)

    def start_trial(self) -> None:
        self._observer.start_trial()

    def observe(self, sample: Sample) -> None:
        is_first = not self._observer.started
        self._fit.observe(sample)
        if is_first and self._spec.positions_only and not self._fit.leader.is_trusted:
            self._time_scale.start_trial(self._observer.sensed[1])
        if is_first or sample.missed or sample.disturbed:
            self._state_check.interrupt()
        self._fell = sample.phase is Phase.FELL

    def act(self, explore: bool) -> Vector:
        # Frozen, it is exactly the policy that is exported.
        screen, state = self._fit.screen, self._observer.state
        self._is_blind = explore and screen.blind_steps > 0
        if self._is_blind:
            self._observer.disregard(screen.last_sound)
            return np.full(self._actions, NO_PUSH[screen.blind_steps % len(NO_PUSH)])
        if explore and self._time_scale.is_in_open_loop:
            return self._exploration.draw(self._tuning.open_loop_exploration)
        action: Vector = self.actor.dot(state)
        if explore:
            action += self._exploration.draw(self._noise_scale(self._from_origin(state)))
        return action

    def appraise(self) -> Appraisal:
        step, state = self._observer.step, self._from_origin(self._observer.state)
        if self._origin is not None:
            step = np.concatenate((step[: self._actions], step[self._actions :] - self._origin))
        next_step = np.concatenate((self.actor.dot(state), state))
        utility = self._utility(step, state)
        q = float(step.dot(self.critic).dot(step))
        next_q = float(next_step.dot(self.critic).dot(next_step))
        return Appraisal(utility, q, q - utility - self._discount * next_q)

    def learn(self) -> None:
        self._exploration.renew(self._fit.add(self._cost, self._fell))
        if self._fit.leader.has_answer:
            self._improve()
        if self._fit.screen.is_sound:
            self._state_check.add(self._observer.step)
            if self._time_scale.is_timing:
                self._follow_time_scale()
        else:
            self._state_check.interrupt()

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
        values = picks[:, :, None] * picks[constant]
        backup = fit.back_up(values + values.transpose(0, 2, 1))[:, -1].T
        backup[-1] /= 2
        self._at_zero = CONSTANT * np.append(np.eye(len(backup))[-1], backup[-1])
        sensing = picks[: observer.sensors] * self._spec.scales[:, None]
        return Feedback(self.actor, backup, sensing, constant, fit.is_trusted)

    def last_step(self) -> tuple[Vector, Vector] | None:
        return None if self._is_blind else (self._observer.step, self._observer.state)

    def aim(self, aim: Aim | None) -> None:
        point = self._fit.operating_point
        point.at_zero, point.is_moving = (self._at_zero, aim.is_moving) if aim else (None, False)
        self._origin = None
        if aim:
            self._origin = np.zeros(self._observer.size)
            self._origin[: self._observer.sensors] = aim.reference / self._spec.scales

    def stage_cost(self) -> StageCost:
        return StageCost(self._costs.of_step, self._costs.of_state)

    def constants(self) -> dict[str, Any]:
        return self._tuning._asdict()

    def restore(self, arrays: Arrays) -> None:
        for name, array in arrays.items():
            if array.dtype.kind == "i" and array.min() < 0:
                raise UnusableStateError(f"its count {name} is negative")
        before = self.snapshot()
        try:
            self._become(arrays)
        except (ArithmeticError, ValueError) as error:
            self._become(before)
            raise UnusableStateError(f"its fit cannot be solved ({error})") from error

    def _build(self) -> None:
        """The parts that depend on the plant's time scale, with nothing learned."""
        settings, spec, tuning = self._settings, self._spec, self._tuning
        self._oversampling = self._time_scale.oversampling
        self._tick_s = self._time_scale.tick_s(spec, tuning)
        self._observer = settings.observer(spec, tuning, self._oversampling, self.MOST_INPUTS)
        timed = replace(spec, period_s=self._tick_s)
        self._fit = GuardedFit(lambda: self._make_fit(timed), self._observer, timed)
        self._exploration = Exploration(
            settings.exploration,
            spec,
            self._rng,
            bounded=True,
            smoothing_s=self.NOISE_SMOOTHING_S,
            tuning=tuning,
            slowness=spec.period_s / self._tick_s,
        )
        affordable = min(
            tuning.sweep_work / len(self._observer.step) ** 2,
            tuning.sweeps_per_second * spec.period_s,
        )
        self._most_sweeps = min(tuning.most_sweeps, max(1, round(affordable)))
        self._take_cost(settings, self._goals)

    def _take_cost(self, settings: AdhdpSettings, goals: Collection[str]) -> None:
        spec, tuning = self._spec, self._tuning
        self._costs = Cost(settings, spec, self._observer, tuning, goals)
        self._settings, self._goals = settings, goals
        self._critic_scale = self._costs.scale * spec.period_s / self._tick_s
        self._discount: float = tuning.discount_per_second**self._tick_s
        if per_second := settings.discount_per_second or spec.discount_per_second:
            self._discount = per_second**spec.period_s

    def _sweep_until_settled(self) -> Iterator[None]:
        """A sweep looks one tick further ahead, so it counts in plant time."""
        if self._fit.leader.experience_s and self._fit.leader.has_answer:
            for _ in range(round(self._tuning.retuning_horizon_s / min(self._tick_s, 0.02))):
                self._sweep()
                yield

    def _follow_time_scale(self) -> None:
        self._time_scale.count_step(self._observer.sensed[1])
        if self._time_scale.oversampling != self._oversampling:
            memory = self._observer.snapshot()
            self._build()
            self._observer.restore(memory)
            self._fit.screen.start_trial(self._observer.sensed[1])
            LearnerEvent.TIME_SCALE.emit(oversampling=self._oversampling)

    def _become(self, arrays: Arrays) -> None:
        self._time_scale.oversampling = int(arrays["time_scale.oversampling"])
        if self._time_scale.oversampling != self._oversampling:
            self._build()
        super().restore(arrays)
        self._fit.solve()

    def _make_fit(self, spec: PlantSpec) -> RunningFit:
        pairs = LifelongPairs if spec.positions_only else RecentPairs
        kind = ModelEquations if self.HAS_MODEL else pairs
        return RunningFit(kind(self._observer, spec.period_s, self._tuning), spec.period_s)

    def _from_origin(self, state: Vector) -> Vector:
        return state if self._origin is None else state - self._origin

    def _noise_scale(self, state: Vector) -> float:
        sensors = zip(self._risks, state.tolist(), strict=False)
        risk: float = sum([weight * value * value for weight, value in sensors])
        return 1 / (1 + risk)

    def _utility(self, step: Vector, next_state: Vector) -> float:
        return self._costs.utility(step, next_state)

    def _improve(self) -> None:
        for left in reversed(range(self._settings.sweeps or self._usual_sweeps())):
            before = self.actor
            self._sweep()
            if left and math.dist(self.actor.flat, before.flat) < self._tuning.settled_gain_change:
                break

    def _usual_sweeps(self) -> int:
        """The longer a fit has learned, the more slowly it changes, and the fewer keep up."""
        tuning, fit = self._tuning, self._fit.leader
        if fit.is_trusted:
            return min(self._most_sweeps, tuning.sweeps_once_trusted)
        halvings = int(fit.unshaken_s * tuning.sweep_halvings_per_second)
        return min(self._most_sweeps, max(1, tuning.most_sweeps >> halvings))

    def _sweep(self) -> None:
        fit, floor = self._fit.leader, self._tuning.smallest_curvature * self._critic_scale
        # No cost is negative, so neither is Q. Without this lift most runs never balance.
        self.critic = fit.semidefinite(fit.back_up(self._value()), floor) + self._costs.of_step
        largest = (self.critic.diagonal() * self._typical_squares).max() / self._critic_scale
        if largest > self._tuning.largest_critic_weight:
            self.critic *= self._tuning.largest_critic_weight / largest
        gains, most = greedy_gains(self.critic, self._actions), self._tuning.largest_gain
        self.actor = np.minimum(np.maximum(gains, -most), most)

    def _state_to_step(self) -> Matrix:
        """Takes s to z = [Ks, s]."""
        self._closed_loop[: self._actions] = self.actor
        return self._closed_loop

    def _value(self) -> Matrix:
        """The G for which s′ᵀGs′ is the part of the critic's target that depends on s′."""
        policy = self._state_to_step()
        later: Matrix = self._discount * policy.T.dot(self.critic).dot(policy)
        return self._costs.of_state + later


class Hdp(Adhdp):
    """Liu and Zhang's Figure 1: the same critic and actor, with the critic backed up through a
    linear model that is learned online. That makes it certainty-equivalent LQR, not model-free.
    """

    HAS_MODEL = True
