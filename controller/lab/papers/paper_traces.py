"""One failed trial and what the networks made of it: Liu and Zhang's Figures 4, 5, 7 and 8."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controller.lab.bench.run_statistics import quantile
from controller.lab.tables import Row
from controller.learning.liu_zhang.learner import PaperAdhdp
from controller.learning.liu_zhang.settings import PaperSettings
from controller.learning.protocol import Matrix
from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener, Outcome, Tick, Trial
from plant_adapters.protocol import Plant

# How both networks are trained, and the critic's target.
FIGURES = {5: ("non-batch", "forward"), 7: ("batch", "forward"), 8: ("batch", "analytic")}
# The paper's own examples last 56 and 73 steps.
SHOWN_STEPS = range(50, 101)
MOST_TICKS = 3000


@dataclass
class Trace:
    """Each list has an entry for t = 1 to T. Those of the critic concern the step that led to t."""

    trial: int
    angle_deg: list[float]
    target: list[float]
    analytic: list[float]
    after_critic: list[float]
    after_actor: list[float]


class _Tracer(Listener):
    def __init__(self, learner: PaperAdhdp) -> None:
        self.shown: Trial | None = None
        self.pairs: list[tuple[Matrix, Matrix, float]] = []
        """The critic's input, the scaled state that followed, and the calculated target."""
        self._learner, self._trial = learner, 0

    def on_tick(self, tick: Tick) -> None:
        if tick.appraisal:
            if tick.trial != self._trial:
                self._trial, self.pairs = tick.trial, []
            pair = self._learner.memory.last(1)
            target = tick.appraisal.q - tick.appraisal.bellman_error
            self.pairs.append((pair.earlier[0], pair.later[0], target))

    def on_trial(self, trial: Trial) -> None:
        if trial.outcome is Outcome.FELL and trial.steps in SHOWN_STEPS:
            self.shown = trial


def trace_a_fall(plant: Plant, learner: PaperAdhdp, settings: PaperSettings) -> Trace | None:
    """The first fall of about the paper's length, if there is one early in the run."""
    loop, tracer, spec = ControlLoop(plant, learner), _Tracer(learner), plant.spec
    loop.listeners.append(tracer)
    loop.arm()

    def is_over() -> bool:
        # The next trial starts only once training is done.
        if tracer.shown and not loop.supervisor.fault:
            return loop.progress.trials > tracer.shown.number
        return loop.progress.ticks >= MOST_TICKS

    asyncio.run(loop.run(is_over))
    if tracer.shown is None:
        return None
    steps, later, targets = map(np.array, zip(*tracer.pairs, strict=True))
    analytic = settings.discount_per_second ** (spec.period_s * np.arange(len(steps))[::-1])
    angle = [channel.name for channel in spec.channels].index("theta")
    return Trace(
        trial=tracer.shown.number,
        angle_deg=np.degrees(later[:, angle] * spec.scales[angle]).tolist(),
        target=(analytic if settings.critic_target == "analytic" else targets).tolist(),
        analytic=analytic.tolist(),
        after_critic=learner.q(steps).ravel().tolist(),
        after_actor=learner.q(learner.steps_from(steps[:, : len(spec.channels)])).ravel().tolist(),
    )


def summarise_traces(traces: Sequence[Trace]) -> Row:
    """Medians, which tell whether the one trial that a figure shows is typical."""
    measures: dict[str, list[float]] = {
        "last_target": [trace.target[-1] for trace in traces],
        "last_q": [trace.after_critic[-1] for trace in traces],
        "correlation": [np.corrcoef(t.after_critic, t.analytic)[0, 1] for t in traces],
        "rms_q": [_rms(trace.after_critic) for trace in traces],
        "rms_q_after_actor": [_rms(trace.after_actor) for trace in traces],
    }
    medians = {key: quantile(found, 0.5) if found else math.nan for key, found in measures.items()}
    return {"falls_found": len(traces), **medians}


def _rms(values: Sequence[float]) -> float:
    return math.hypot(*values) / math.sqrt(len(values))
