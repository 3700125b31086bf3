"""Puts the analysis of a run together. A figure that the data cannot show is None, with a note."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from controller.lab.analyze.closed_loop import ClosedLoop
from controller.lab.analyze.cost import steady_costs
from controller.lab.analyze.errors import MORE_EXCITATION, NO_MODEL, CannotShowError
from controller.lab.analyze.gains import Gains, by_name, gain_errors, gains_of
from controller.lab.analyze.plant_data import read_plant_data
from controller.lab.analyze.plant_model import PlantModel, identify
from controller.lab.analyze.steps import find_steps
from controller.lab.analyze.systems import System, controller_of
from controller.lab.final_weights import final_weights
from controller.lab.tables import without_nan
from controller.learning.policy import Exportable, QuadraticCost
from controller.storage.telemetry_reader import StoredRun, no_ticks_in
from controller.storage.telemetry_records import StoredPolicy
from plant_adapters.errors import InputError, import_with_extra

COSTED_TICKS = 1000
KEYS = (
    *("gains", "rate_gains", "past_action_gains", "integral_action", "gain_errors"),
    *("rate_gain_errors", "converged", "stable", "poles", "gain_margin", "phase_margin_deg"),
    *("delay_margin_s", "crossover_rad_s", "standard_errors", "model"),
)


class Analysis:
    """What a run's own data says of the policy that it ended with.

    Attributes:
        summary: What `adhdp analyze --json` prints.
    """

    def __init__(self, run: StoredRun) -> None:
        if not run.span():
            raise no_ticks_in(run)
        self.run, self.steps = run, find_steps(run)
        self.policies = run.policies()
        self.closed_loop: ClosedLoop | None = None
        self._channels = [channel.name for channel in run.spec.channels]
        self._actions = [action.name for action in run.spec.actions]
        self._notes: list[str] = []
        self._cost: dict[str, float | None] = {"measured_per_s": self._measured_cost()}
        self._cost |= dict.fromkeys(("predicted_per_s", "best_per_s", "ratio"))
        self._found: dict[str, Any] = {"run": run.name, **dict.fromkeys(KEYS)}
        try:
            self._add_gains()
            self._add_costs(self._add_loop())
        except CannotShowError as error:
            self._notes.append(str(error))
        steps = [step.figures() for step in self.steps]
        if steps and None in steps[-1].values():
            self._notes.append("A step ended before it had settled. Hold each goal for longer.")
        rest = {"steps": steps, "cost": self._cost, "notes": self._notes}
        self.summary: dict[str, Any] = without_nan(self._found | rest)

    def __repr__(self) -> str:
        return f"<analysis of run {self.run.name}>"

    @property
    def plant(self) -> Any:
        """The fitted model, from the actions to the channels, as a `control.StateSpace`."""
        model = self.closed_loop.model if self.closed_loop else self._models[0]
        return self._for_control(model.plant, self._actions, self._channels)

    @property
    def controller(self) -> Any:
        """The policy, for negative feedback: `control.feedback(plant, controller)` is the loop."""
        a, b, c, d = controller_of(self._policy.policy)
        errors = [f"{name}_error" for name in self._channels]
        return self._for_control(System(a, b, -c, -d), errors, self._actions)

    @property
    def loop(self) -> Any:
        """`controller * plant`: the loop gain, broken at the plant's input."""
        return self.controller * self.plant

    def _for_control(self, system: System, inputs: list[str], outputs: list[str]) -> Any:
        control = import_with_extra("control", "control")
        return control.ss(*system, self.run.spec.period_s, inputs=inputs, outputs=outputs)

    @cached_property
    def _models(self) -> list[PlantModel]:
        try:
            return identify(read_plant_data(self.run), self.run.spec)
        except np.linalg.LinAlgError as error:
            raise CannotShowError(NO_MODEL) from error

    @cached_property
    def _policy(self) -> StoredPolicy:
        if self.policies:
            return self.policies[-1]
        if not self.run.trials():
            raise CannotShowError("No trial ran, so no policy was at work. Record a longer run.")
        try:  # Older telemetry holds no policy.
            learner, _, total_updates = final_weights(self.run)
        except InputError as error:
            raise CannotShowError(f"No policy is recorded. {error}") from error
        if not isinstance(learner, Exportable):
            raise CannotShowError("This learner does not show its policy. Give it `policy()`.")
        cost = learner.stage_cost() if isinstance(learner, QuadraticCost) else None
        converged = (self.run.summary() or {}).get("converged")
        return StoredPolicy(0, math.nan, total_updates, learner.policy(), cost, 0, converged)

    def _add_gains(self) -> None:
        spec, policy = self.run.spec, self._policy
        gains, errors = gains_of(policy, spec.period_s), gain_errors(self.policies, spec.period_s)

        def named(part: Gains | None, of_rates: bool) -> Any:
            if part is None or (of_rates and not gains.rates.any()):
                return None
            return by_name(part.rates if of_rates else part.channels, self._channels, spec)

        self._found |= {
            "gains": named(gains, of_rates=False),
            "rate_gains": named(gains, of_rates=True),
            "past_action_gains": by_name(gains.past_actions, self._actions, spec),
            "integral_action": policy.integrators > 0,
            "gain_errors": named(errors, of_rates=False),
            "rate_gain_errors": named(errors, of_rates=True),
            "converged": policy.converged,
        }
        if policy.converged is None:
            self._notes.append(
                "This run does not show whether the gains have converged. Record one that learns."
            )

    def _add_loop(self) -> PlantModel:
        spec = self.run.spec
        if spec.is_game:
            raise CannotShowError("A game has an opponent in its loop, and so has no margins.")
        if any(action.bang_bang for action in spec.actions):
            raise CannotShowError(
                "Only the command's sign reaches this plant, so its loop is not linear, and has no "
                "poles or margins. Record with a continuous action, as by plant.force = "
                '"continuous".'
            )
        controller = controller_of(self._policy.policy)
        loops = (ClosedLoop(model, controller, spec.period_s) for model in self._models)
        loop = min(loops, key=lambda loop: loop.relative_errors[:-1].max())
        if loop.is_stable is None:
            raise CannotShowError(f"The data cannot show if the loop is stable. {MORE_EXCITATION}")
        self.closed_loop, model = loop, loop.model
        self._found["model"] = {
            "order": model.order,
            "delay_s": model.delay_s,
            "steps": model.steps,
        }
        self._found |= {"stable": loop.is_stable, "poles": loop.poles()}
        if not loop.is_stable:
            raise CannotShowError(
                "On the fitted model this policy is unstable, so it has no margins. "
                "Let it learn for longer."
            )
        self._found |= loop.margins()
        if loop.is_uncertain:
            self._notes.append(f"The data leaves a margin too uncertain to give. {MORE_EXCITATION}")
        elif loop.has_no_crossover:
            self._notes.append("The loop's gain stays below 1, so no phase or delay upsets it.")
        return model

    def _add_costs(self, model: PlantModel) -> None:
        policy, period_s = self._policy, self.run.spec.period_s
        if policy.cost is None:
            raise CannotShowError("This learner states no quadratic cost, so its best is unknown.")
        own, best = steady_costs(model.with_noise, policy.policy, policy.cost)
        self._cost |= {"predicted_per_s": own / period_s, "best_per_s": best / period_s}
        self._cost["ratio"] = own / best

    def _measured_cost(self) -> float | None:
        last = max((trial.last_tick for trial in self.run.trials() if trial.steps), default=0)
        utility = self.run.ticks(["utility"], first_tick=last - COSTED_TICKS, last_tick=last)
        known = utility["utility"][np.isfinite(utility["utility"])]
        return float(known.mean()) / self.run.spec.period_s if len(known) else None
