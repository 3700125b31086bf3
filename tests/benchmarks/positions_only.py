"""Falls and frozen cost with noisy positions only, beside an LQG that is given the true model.

    python -m tests.benchmarks.positions_only [--plants NAME...] [--seeds N]

A run learns for 3,000 ticks, and succeeds if its last 1,500 have no fall and the frozen policy
holds from every start. The cost is the mean of Σ (y / scale)² + 0.03·|u|², on the true y and with
no discount, over 500 ticks from each of 10 new starts. The LQG gets the same starts and noise. Its
Kalman filter varies with time, and knows the noise and how starts are drawn, so on the linearised
plant nothing can do better.

The six textbook plants are run as well if a module `textbook` of them can be imported.
"""

import argparse
import functools
import importlib.util
from typing import NamedTuple

import gymnasium
import numpy as np
import scipy.linalg

from controller.lab.tables import as_text
from plant_adapters.protocol import Phase, Sample
from tests.in_process import armed_loop, run
from tests.position_plants import PLANTS, START_SHARE

FIRST_SEED = 40_000  # Tuning used seeds below 100.
LEARNING_TICKS, STARTS, SCORED_TICKS = 3000, 10, 500
EFFORT_WEIGHT = 0.03
TEXTBOOK = ("BallBeam", "Motor", "Maglev", "Tanks", "Quad", "Furuta")


class Case(NamedTuple):
    name: str
    oversampling: int = 1

    @property
    def overrides(self):
        module, kwargs = "textbook", 'obs = "pos"'
        if self.name in PLANTS:
            module, kwargs = "tests.position_plants", f"oversampling = {self.oversampling}"
        keys = f"id={module}:{self.name}-v0", f"kwargs={{ {kwargs} }}", "positions_only=true"
        rate = f"loop.rate_hz={1 / self.truth()[0].dt}"
        return ["plant.kind=gymnasium", rate, *(f"plant.{key}" for key in keys)]

    def truth(self):
        """The environment, its step without noise, a reader of its state, and its noise."""
        if self.name in PLANTS:
            env = gymnasium.make(f"{self.name}-v0", oversampling=self.oversampling).unwrapped
            return env, env.advance, lambda: env.state, np.array(env.physics.noises)
        env = gymnasium.make(f"textbook:{self.name}-v0", obs="pos").unwrapped
        return env, env.flow, lambda: env.x, env.nz


class Lqg:
    def __init__(self, case):
        env, advance, state, noise = case.truth()
        env.reset()
        size, actions, scales = len(state()), env.action_space.shape[0], env.observation_space.high
        nudges = 1e-7 * np.eye(size + actions)
        slopes = np.array([advance(nudge[:size], nudge[size:]) for nudge in nudges]).T / 1e-7
        self._a, self._b = a, b = slopes[:, :size], slopes[:, size:]
        self._c, self._noise = np.eye(len(scales), size), np.diag(noise**2)
        effort = EFFORT_WEIGHT * np.eye(actions)
        value = scipy.linalg.solve_discrete_are(a, b, self._c.T / scales**2 @ self._c, effort)
        self._gains = -np.linalg.solve(effort + b.T @ value @ b, b.T @ value @ a)
        self._first_covariance = self._c.T * (START_SHARE * scales) ** 2 / 3 @ self._c

    def start_trial(self):
        self._estimate, self._covariance = np.zeros(len(self._a)), self._first_covariance

    def observe(self, sample):
        c, covariance = self._c, self._covariance
        gain = np.linalg.solve(c @ covariance @ c.T + self._noise, c @ covariance).T
        predicted = self._a @ self._estimate + self._b @ sample.applied
        self._estimate = predicted + gain @ (sample.state - c @ predicted)
        kept = np.eye(len(self._a)) - gain @ c
        covariance = kept @ covariance @ kept.T + gain @ self._noise @ gain.T
        self._covariance = self._a @ covariance @ self._a.T

    def act(self, explore):
        return self._gains @ self._estimate


def frozen_cost(case, controller, starts=STARTS):
    """Infinite if it falls."""
    env, _, state, _ = case.truth()
    scales, total = env.observation_space.high, 0.0
    for start in range(starts):
        reading, action = env.reset(seed=start)[0], np.zeros(env.action_space.shape)
        controller.start_trial()
        for _ in range(SCORED_TICKS * case.oversampling):
            controller.observe(Sample(0.0, 0, reading, Phase.RUNNING, action))
            action = controller.act(explore=False).clip(-1, 1)
            reading, _, has_fallen, _, _ = env.step(action)
            if has_fallen:
                return np.inf
            errors = state()[: len(scales)] / scales
            total += errors @ errors + EFFORT_WEIGHT * action @ action
    return total / starts


@functools.cache
def lqg_cost(case, starts=STARTS):
    return frozen_cost(case, Lqg(case), starts)


def learn(case, kind, seed, ticks=LEARNING_TICKS):
    loop = armed_loop(f"learner.kind={kind}", *case.overrides, seed=seed)
    run(loop, lambda: loop.progress.ticks >= ticks * case.oversampling, most_s=np.inf)
    return loop


def one_run(case, kind, seed):
    loop = learn(case, kind, seed)
    ratio = frozen_cost(case, loop.learner) / lqg_cost(case)
    held_s = LEARNING_TICKS / 2 * case.oversampling * loop.plant.spec.period_s
    return loop.progress.balanced_s >= held_s and ratio < np.inf, loop.progress.falls, ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    known = [*(TEXTBOOK if importlib.util.find_spec("textbook") else ()), *PLANTS]
    parser.add_argument("--plants", nargs="+", default=known, choices=known)
    parser.add_argument("--learners", nargs="+", default=["adhdp", "hdp"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--oversampling", type=int, default=1, help="not for the textbook's")
    arguments, rows = parser.parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for name in arguments.plants:
        case = Case(name, arguments.oversampling if name in PLANTS else 1)
        for kind in arguments.learners:
            successes, falls, ratios = np.array([one_run(case, kind, seed) for seed in seeds]).T
            rows.append(
                {"plant": name, "learner": kind, "succeed": f"{successes.sum():g}/{len(seeds)}"}
                | {"falls_median": f"{np.median(falls):g}", "most": f"{falls.max():g}"}
                | {"cost_median": f"{np.median(ratios):.2f}", "worst": f"{ratios.max():.2f}"}
                | {"within_1.5": int((ratios <= 1.5).sum())}
            )
    print(as_text(rows))


if __name__ == "__main__":
    main()
