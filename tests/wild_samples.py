"""Corrupts what a learner is shown, and plays the pursuit with no broker in between."""

import itertools
import json
import math
from dataclasses import replace

import numpy as np

from controller.learning.quadratic.kinds import HDP, KIND
from plant_adapters.protocol import Phase, Sample
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import relative
from sim.pursuit_match import Match, Scenario

PERIOD_S = 0.02
# Each takes a random generator, the true state and an offset that is fixed for the run, in units
# of the channels' scales. A spike is 20° in an angle, or as much in another channel.
WILD = {
    "spike": lambda rng, state, _: state + 1.67 * rng.choice([-1, 1]) * _one_of(rng, state),
    "glitch": lambda rng, state, _: state + rng.uniform(-0.2, 0.2) * _one_of(rng, state),
    "in range": lambda rng, state, _: rng.uniform(-1, 1, len(state)),
    "huge": lambda rng, state, _: rng.normal(0, 100, len(state)),
    "stuck": lambda rng, state, offset: offset,
    "shifted": lambda rng, state, offset: state + offset,
}


def _one_of(rng, state):
    return np.eye(len(state))[rng.integers(len(state))]


class Corruption:
    """A share of the samples at random, or a burst that begins after so many in trials.

    The burst runs on the plant's clock, and so goes on through a reset.
    """

    def __init__(self, kind, seed, share=0.0, burst_at=None, burst_s=1.0):
        self._wild, self._rng = WILD[kind], np.random.default_rng([seed, 1])
        self._share, self._burst_at, self._burst_s = share, burst_at, burst_s
        self._count, self._until_s, self._offset = 0, -math.inf, None

    def __call__(self, state, time_s):
        if self._offset is None:
            self._offset = self._rng.normal(0, 2, len(state))
        if self._count == self._burst_at:
            self._until_s = time_s + self._burst_s - PERIOD_S / 2
        self._count += 1
        is_wild = time_s < self._until_s or self._rng.random() < self._share
        return self._wild(self._rng, state, self._offset) if is_wild else state


def corrupt(learner, spec, corruption):
    """The learner alone is misled, so none of the plant's own checks can shield it."""
    observe, scales = learner.observe, spec.scales
    learner.observe = lambda sample: observe(
        replace(sample, state=corruption(sample.state / scales, sample.time_s) * scales)
    )


class Pursuit:
    """New weights on the simulator's own episodes."""

    def __init__(self, kind="adhdp", seed=0, corruption=None, **scenario):
        made, spec = {"adhdp": KIND, "hdp": HDP}[kind], pursuit_spec(PERIOD_S)
        self.learner = made.build(made.settings(), spec, np.random.default_rng([seed, 2]))
        self._match = Match(Scenario(**scenario), PERIOD_S, seed)
        self._exact = self._match.game.exact_gains()
        self._times_s = itertools.count(0.0, PERIOD_S)
        if corruption:
            corrupt(self.learner, spec, corruption)

    def play(self, steps):
        """Returns the largest error in any gain."""
        learner, match = self.learner, self._match
        for _ in range(steps):
            message = json.loads(match.state)
            if message["seq"] == 0:
                learner.start_trial()
            state, applied = relative(np.array(message["x"])), np.array(message["u"] or [0.0] * 4)
            learner.observe(
                Sample(next(self._times_s), 0, state, Phase.RUNNING, applied, message["cost"])
            )
            answer = {key: message[key] for key in ("episode", "seq")}
            match.offer(json.dumps(answer | {"u": learner.act(explore=True).tolist()}).encode())
            if message["seq"]:
                learner.learn()
            match.advance()
        return float(abs(learner.actor - self._exact).max())
