"""Stable-Baselines3's PPO and sb3-contrib's CrossQ against `adhdp`, on the paper's cart-pole.

Each learns until an episode lasts 500 ticks, and is then frozen for one new start of 30,000. The
peers keep their default settings, on one thread. They see the scaled channels, and earn 1 a tick
less a quarter of the plant's quadratic cost. They need PyTorch, so give them their own environment:

    python -m venv /tmp/peers
    /tmp/peers/bin/pip install torch==2.13.0
    /tmp/peers/bin/pip install stable-baselines3 sb3-contrib -e .
    /tmp/peers/bin/python -m tests.benchmarks.deep_peers --workers 1
"""

import argparse
import asyncio
import os

import gymnasium
import numpy as np

from controller.app.building import build
from controller.cli.bench import options as bench_options
from controller.config import parse_config
from controller.lab.bench.learning_run import Goal, measure
from controller.lab.evaluate import score_one_start
from controller.lab.tables import as_text
from controller.learning.protocol import Appraisal
from controller.learning.stateful import Stateful
from plant_adapters.protocol import Phase

EPISODE_TICKS, FROZEN_TICKS = 500, 30_000
MOST_TICKS = {"PPO": 100_000, "CrossQ": 6_000}


class PaperEnv(gymnasium.Env):
    """The plant itself, so a seed gives the starts that it gives in `adhdp bench`."""

    def __init__(self, plant, action_space):
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,))
        self.action_space = action_space
        self.falls = self.episode_ticks = 0
        self._plant, self._wait = plant, asyncio.new_event_loop().run_until_complete
        self._weights = np.array([channel.weight for channel in plant.spec.channels])

    def reset(self, *, seed=None, options=None):
        self.episode_ticks = 0
        self._plant.safe_stop()
        self._plant.reset_action()
        return seen(self._wait(self._plant.next_sample()), self._plant.spec), {}

    def step(self, action):
        self._plant.drive(command(action))
        sample = self._wait(self._plant.next_sample())
        state, fell = seen(sample, self._plant.spec), sample.phase is Phase.FELL
        self.falls += fell
        self.episode_ticks += 1
        return state, 1 - float(self._weights @ state**2) / 4, fell, False, {}


class Frozen(Stateful):
    """A trained peer, as a learner for the real loop."""

    STATE = ()

    def __init__(self, model, spec):
        self._model, self._spec = model, spec

    def start_trial(self):
        pass

    def observe(self, sample):
        self._state = seen(sample, self._spec)

    def act(self, explore):
        return command(self._model.predict(self._state, deterministic=True)[0])

    def appraise(self):
        return Appraisal(0.0, 0.0, 0.0)


def seen(sample, spec):
    return (sample.state / spec.scales).astype(np.float32)


def command(action):
    """Both 0 of a Discrete action and a negative number push left."""
    return np.array([1.0 if action.item() > 0 else -1.0])


def new_peer(name, plant, seed):
    import torch
    from sb3_contrib import CrossQ
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    kind, space = {
        "PPO": (PPO, gymnasium.spaces.Discrete(2)),
        "CrossQ": (CrossQ, gymnasium.spaces.Box(-1, 1, (1,))),
    }[name]
    env = PaperEnv(plant, space)
    return kind("MlpPolicy", env, seed=seed, device="cpu"), env


def train_peer(name, plant, seed):
    model, env = new_peer(name, plant, seed)
    model.learn(MOST_TICKS[name], callback=lambda *_: env.episode_ticks < EPISODE_TICKS)
    succeeded = env.episode_ticks >= EPISODE_TICKS
    return Frozen(model, plant.spec), succeeded, env.falls, model.num_timesteps


def learn_then_freeze(job):
    name, seed = job
    config, rng = parse_config({}), np.random.default_rng(seed)
    plant, learner = build(config, rng, fast=True)
    if name in MOST_TICKS:
        learner, succeeded, falls, ticks = train_peer(name, plant, seed)
    else:
        run = measure(lambda: (plant, learner), Goal(EPISODE_TICKS))
        succeeded, falls, ticks = run.succeeded, run.falls, run.ticks
    period_s = plant.spec.period_s
    score = score_one_start(build(config, rng, fast=True)[0], learner, FROZEN_TICKS * period_s)
    return {
        "learner": name,
        "seed": seed,
        "succeeded": succeeded,
        "falls": falls,
        "ticks": ticks,
        "frozen_holds": score.held,
        "frozen_ticks": round(score.duration_s / period_s),
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = ["adhdp", *MOST_TICKS]
    parser.add_argument("--learners", nargs="+", choices=names, default=names)
    bench_options.add_seed_options(parser, seeds=3, first_seed=5000)
    bench_options.add_sweep_options(parser)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    jobs = [
        (name, seed) for name in arguments.learners for seed in bench_options.seeds_of(arguments)
    ]
    print(as_text(bench_options.sweep_of(arguments).run(learn_then_freeze, jobs)))


if __name__ == "__main__":
    # By its real name, so that other processes can import the functions.
    from tests.benchmarks import deep_peers

    deep_peers.main()
