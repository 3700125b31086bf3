"""CPU time of a tick of `adhdp` over its first 20 s, on the cart-pole and on wide linear plants.

    OPENBLAS_NUM_THREADS=1 python -m tests.benchmarks.wide_plants

It runs the loop and the plant, with no telemetry. Each figure is from the quickest of three runs.
"""

import time

import gymnasium
import numpy as np

from controller.lab.tables import as_text
from tests.in_process import armed_loop, run

TICKS, PERIOD_S = 1000, 0.02


class Oscillators(gymnasium.Env):
    """Lightly damped, randomly coupled, and shaken by noise."""

    def __init__(self, channels):
        rng = np.random.default_rng(channels)
        coupling = rng.normal(size=(channels, channels)) * 2 / np.sqrt(channels)
        self._a = np.eye(channels) + PERIOD_S * (coupling - coupling.T - np.eye(channels) / 2)
        self._b = 0.05 * rng.normal(size=channels)
        self.observation_space = gymnasium.spaces.Box(-1.0, 1.0, (channels,), np.float64)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,), np.float64)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self._state = self.np_random.normal(0, 0.1, len(self._b))
        return self._state, {}

    def step(self, action):
        shake = self.np_random.normal(0, 1e-3, len(self._b))
        self._state = self._a @ self._state + self._b * action + shake
        return self._state, 0.0, False, False, {}


def time_ticks(overrides, seed):
    loop, times_s = armed_loop(*overrides, seed=seed), []
    run(loop, lambda: times_s.append(time.thread_time()) or len(times_s) > TICKS)
    return len(loop.learner.critic), 1e6 * np.diff(times_s)


def main():
    gymnasium.register("Oscillators-v0", Oscillators)
    wide, rows = ["plant.kind=gymnasium", "plant.id=Oscillators-v0"], []
    cases = {f"{n} channels": [*wide, f"plant.kwargs.channels={n}"] for n in (20, 36)}
    for name, overrides in ({"cart-pole": []} | cases).items():
        inputs, ticks_us = min(
            (time_ticks(overrides, s) for s in range(3)), key=lambda r: r[1].sum()
        )
        figures = (ticks_us.mean(), ticks_us[:250].mean(), *np.percentile(ticks_us, (99, 100)))
        names = ("mean_us", "first_5_s_us", "p99_us", "most_us")
        rows.append(
            {"plant": name, "inputs": inputs} | dict(zip(names, map(round, figures), strict=True))
        )
    print(as_text(rows))


if __name__ == "__main__":
    main()
