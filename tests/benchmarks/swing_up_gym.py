"""hdp-swing on dm_control's cartpole-swingup and Gymnasium's Pendulum-v1, with SAC beside it.

It is never shown the reward. These need their own environment, in which dm-control's labmaze is
left out, as it has no wheel and the suite does not use it:

    python -m venv peers
    peers/bin/pip install --no-deps dm-control
    peers/bin/pip install absl-py dm-env dm-tree lxml stable-baselines3 -e ".[gymnasium]"
    peers/bin/python -m tests.benchmarks.swing_up_gym [--seeds N] [--peer-cpu-minutes N]
"""

import argparse
import os
import tempfile
import time

import gymnasium
import numpy as np

import adhdp
from controller.lab.tables import as_text

FIRST_SEED, EPISODES = 50_000, 3
CARTPOLE = {
    "channels": ["x", "cos_theta", "sin_theta", "x_dot", "theta_dot"],
    "angles": ["theta"],
    "limit": {"x": 1.8},
}


class CartPoleSwingUp(gymnasium.Env):
    """The suite's task as it stands: 1,000 steps of 10 ms."""

    dt = 0.01
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (5,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float64)

    def __init__(self, seed):
        os.environ.setdefault("MUJOCO_GL", "disable")
        from dm_control import suite

        self._task = suite.load("cartpole", "swingup", task_kwargs={"random": seed})

    def reset(self, *, seed=None, options=None):
        return np.concatenate([*self._task.reset().observation.values()]), {}

    def step(self, action):
        step = self._task.step(action)
        return np.concatenate([*step.observation.values()]), step.reward, False, step.last(), {}


def learn(env, plant, seed, episode_s):
    """Each episode's return, and when its pole came up to stay."""
    env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    config = {"plant": plant, "learner": {"kind": "hdp-swing"}}
    with tempfile.TemporaryDirectory() as folder:
        seconds = EPISODES * episode_s + 0.5
        result = adhdp.run(
            config, plant=env, seconds=seconds, fast=True, seed=seed, state_dir=folder
        )
        ticks = result.ticks()
    up_s = []
    for trial in range(1, EPISODES + 1):
        time_s, angle = (ticks[name][ticks["trial"] == trial] for name in ("time_s", "state_theta"))
        down_s = time_s[:-1][abs(angle[:-1]) > np.radians(12)]
        up_s.append(down_s.max(initial=time_s[0]) - time_s[0])
    return list(env.return_queue)[:EPISODES], up_s


def peer(seed, cpu_minutes):
    """Prints each episode's return as it ends."""
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    env = gymnasium.wrappers.RecordEpisodeStatistics(CartPoleSwingUp(seed))
    agent, end_s = SAC("MlpPolicy", env, seed=seed), time.process_time() + 60 * cpu_minutes
    while time.process_time() < end_s:
        agent.learn(1000, reset_num_timesteps=False)
        print(f"SAC after {agent.num_timesteps} steps: {env.return_queue[-1]:.0f}", flush=True)


def row(name, values):
    medians = {f"episode_{n}": round(float(v), 1) for n, v in enumerate(np.median(values, 0), 1)}
    third = np.array(values)[:, EPISODES - 1]
    return {"what": name} | medians | {"range_of_third": f"{third.min():.1f} to {third.max():.1f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--peer-cpu-minutes", type=float, default=4)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    rows = []
    for name, runs in {
        "cartpole-swingup": [learn(CartPoleSwingUp(seed), CARTPOLE, seed, 10) for seed in seeds],
        "Pendulum-v1": [learn(gymnasium.make("Pendulum-v1"), {}, seed, 10) for seed in seeds],
    }.items():
        returns, up_s = zip(*runs, strict=True)
        rows += [row(f"{name}, return", returns), row(f"{name}, seconds to the top", up_s)]
    print(as_text(rows), flush=True)
    if arguments.peer_cpu_minutes:
        peer(seeds[0], arguments.peer_cpu_minutes)


if __name__ == "__main__":
    main()
