"""Scores a frozen policy, one start at a time through the real loop, or by its gains."""

import asyncio
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from controller.app.stored_policy import StoredPolicy
from controller.learning.protocol import Converging, Learner
from controller.runtime.loop import ControlLoop
from controller.runtime.progress import TIME_TOLERANCE_S
from controller.runtime.records import Listener, Tick
from plant_adapters.errors import AdhdpError
from plant_adapters.kind import Scorecard
from plant_adapters.protocol import Phase, Plant, PlantSpec, Sample, Vector

Prepare = Callable[[ControlLoop], object]
"""Gives a new loop its goal."""

LATE = "It strayed from the goal in its second half."


@dataclass(frozen=True)
class Score:
    held: bool
    duration_s: float
    rms: dict[str, float]
    """Of each channel, and of each applied action."""
    cost: float
    """The learner's utility, summed over the start with no discount."""
    shortfall: str | None = None
    """Why a start that did not fall has not held."""


class _Sums(Listener):
    def __init__(self, spec: PlantSpec) -> None:
        self._names = [c.name for c in spec.channels] + [a.name for a in spec.actions]
        self._sums: Vector = np.zeros(len(self._names))
        self._count = 0
        self.cost = 0.0

    def on_tick(self, tick: Tick) -> None:
        if tick.appraisal and tick.applied is not None:
            self._sums += np.concatenate((tick.sample.state, tick.applied)) ** 2
            self._count += 1
            self.cost += tick.appraisal.utility

    def rms(self) -> dict[str, float]:
        roots = np.sqrt(self._sums / max(1, self._count))
        return dict(zip(self._names, roots.tolist(), strict=True))


def pooled_rms(scores: Sequence[Score]) -> dict[str, float]:
    total_s = sum(score.duration_s for score in scores) or 1
    return {
        name: math.sqrt(sum(score.rms[name] ** 2 * score.duration_s for score in scores) / total_s)
        for name in scores[0].rms
    }


def score_one_start(
    plant: Plant, learner: Learner, seconds: float, prepare: Prepare | None = None
) -> Score:
    """Runs one trial, for that long or to the plant's own time limit.

    It holds if it does not fall, and meets the goal throughout its second half.
    """
    loop = ControlLoop(plant, learner, frozen=True)
    if prepare:
        prepare(loop)
    progress, sums = loop.progress, _Sums(plant.spec)
    loop.listeners.append(sums)
    loop.arm()

    def is_over() -> bool:
        # After a fall, a learner that swings up is in its next trial at once.
        has_ended = progress.falls > 0 or (progress.trials > 0 and not progress.running_trial)
        has_lasted = progress.longest_trial_s >= seconds - TIME_TOLERANCE_S
        return has_ended or has_lasted or loop.supervisor.fault is not None

    asyncio.run(loop.run(is_over))
    if loop.supervisor.fault:
        raise AdhdpError(f"The plant faulted, so the policy has no score. {loop.supervisor.fault}")
    duration_s = progress.longest_trial_s
    # A game has no state to hold, and `eval` scores the pursuit by its gains.
    held = not progress.falls and (plant.spec.is_game or progress.has_balanced_for(duration_s / 2))
    shortfall = None if held or progress.falls else progress.criterion.shortfall or LATE
    return Score(held, duration_s, sums.rms(), sums.cost, shortfall)


def score_gains(policy: StoredPolicy) -> Scorecard | None:
    """None, unless the plant's kind knows what the gains should be."""
    config, spec, learner = policy.config, policy.spec, policy.learner
    if not (score := config.plant_kind.score):
        return None
    convergence = learner.convergence() if isinstance(learner, Converging) else None
    converged, bound = (convergence.converged, convergence.margin) if convergence else (None, None)
    discount = getattr(config.learner, "discount_per_second", None)
    facts, text = score(config.plant, spec, probe_gains(learner, spec), discount)
    if bound is not None:
        verdict = "have converged" if converged else "have not converged"
        text += f"\n\nBy the learner's own data its gains {verdict}, and are within {bound:.2g}."
    return Scorecard({**facts, "converged": converged, "gain_error_bound": bound}, text)


def probe_gains(learner: Learner, spec: PlantSpec) -> Vector:
    """K of u = Ks, from the frozen action in each unit state. This ends the learner's trial."""
    columns = []
    for state in np.eye(len(spec.channels)):
        learner.start_trial()
        learner.observe(Sample(0.0, 0, state, Phase.RUNNING, np.zeros(len(spec.actions))))
        columns.append(learner.act(explore=False).copy())
    return np.column_stack(columns)
