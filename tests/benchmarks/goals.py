"""Step responses, an hour of square wave, and the frozen cost, through the installed command.

python -m tests.benchmarks.goals {steps,square,cost} --help
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.lab.tables import as_text
from controller.learning.protocol import Appraisal
from controller.learning.stateful import Stateful
from controller.runtime.loop import ControlLoop
from controller.runtime.records import Listener
from controller.storage.telemetry_reader import open_run
from plant_adapters.cart.channels import START_SPREAD
from plant_adapters.cart.model import CartModel
from plant_adapters.linear_model import discretise
from sim.cartpole import State
from sim.rig_parameters import PRESETS
from tests.command import adhdp, run_fast
from tests.in_process import armed_loop, run

PEER = "true-lqi"
PERIOD_S = 0.02
BIAS = f"plant.rig.angle_offset_rad={math.radians(1)}"
# By then every preset is calibrated and swung up, and has learned for 15 s or more.
STEP_AT_S, WATCHED_S, STANDING_FROM_S = 70.0, 10.0, 5.0
# On x, its integral, theta, theta_dot and the effort. The best of a small grid, for all presets.
PEER_WEIGHTS = (0.5, 100.0, 1.0, 0.15, 0.45)


class IntegralLqr(Stateful):
    """The textbook servo, from the simulator's own parameters. The goal enters by the integral."""

    STATE = ()

    def __init__(self, rig, spec, height_m):
        friction = (rig.friction_m_s2, rig.delay_s, rig.pole_omega_rad_s, rig.pole_share)
        model = CartModel(rig.drive_m_s2, rig.drag_per_s, *friction).linearised(PERIOD_S)
        a, b = discretise(model, PERIOD_S)
        a, b = np.pad(a, (0, 1)), np.append(b, 0.0)[:, None]
        a[-1, [0, -1]] = PERIOD_S, 1.0
        x, integral, theta, theta_dot, effort = PEER_WEIGHTS
        weights = np.zeros(len(a))
        weights[:4] = np.array([x, 0.0, theta, theta_dot]) / spec.scales**2
        weights[-1] = integral / spec.scales[0] ** 2
        value = solve_discrete_are(a, b, np.diag(weights), effort)
        self._gains = -np.linalg.solve(effort + b.T @ value @ b, b.T @ value @ a)
        self._height_m = height_m

    def start_trial(self):
        self._inputs = np.zeros(self._gains.shape[1])

    def observe(self, sample):
        goal_m = self._height_m * (sample.time_s >= STEP_AT_S)
        integral = self._inputs[-1] + PERIOD_S * (sample.state[0] - goal_m)
        self._inputs = np.r_[sample.state, sample.applied, self._inputs[4:-2], integral]

    def act(self, explore):
        return self._gains @ self._inputs

    def appraise(self):
        return Appraisal(0.0, 0.0, 0.0)

    def learn(self):
        pass


class Positions(Listener):
    def __init__(self):
        self.rows = []

    def on_tick(self, tick):
        self.rows.append((tick.sample.time_s, tick.sample.state[0], tick.trial))


def quarter_of_track_m(preset):
    return PRESETS[preset].switch_distance_m / 4


def recorded(preset, learner, seed, seconds, goal):
    """The summary, and rows of time, position and trial."""
    keys = (f"plant.preset={preset}", BIAS, f"learner.kind={learner}", f"goal.x={goal}")
    with tempfile.TemporaryDirectory() as folder:
        options = (f"--seconds={seconds}", f"--seed={seed}", *(f"--set={key}" for key in keys))
        summary, _ = run_fast(Path(folder), *options)
        ticks = open_run(Path(folder)).ticks(["time_s", "state_x", "trial"])
    return summary, np.column_stack([ticks[name] for name in ("time_s", "state_x", "trial")])


def one_step(preset, learner, seed):
    height_m, seconds = quarter_of_track_m(preset) * (-1) ** seed, STEP_AT_S + WATCHED_S
    if learner == PEER:
        plant = armed_loop(f"plant.preset={preset}", BIAS, seed=seed).plant
        loop = ControlLoop(plant, IntegralLqr(PRESETS[preset], plant.spec, height_m))
        loop.listeners.append(positions := Positions())
        loop.arm()
        run(loop, lambda: False, most_s=seconds)
        rows = np.array(positions.rows)
    else:
        _, rows = recorded(preset, learner, seed, seconds, f"{{steps=[[{STEP_AT_S},{height_m}]]}}")
    time_s, x_m, trial = rows[rows[:, 0] >= STEP_AT_S].T
    time_s, error = time_s - STEP_AT_S, x_m / height_m - 1
    return (
        100 * max(0.0, error.max()),
        time_s[abs(error) > 0.05][-1] + PERIOD_S,
        1e3 * abs(error[time_s >= STANDING_FROM_S].mean() * height_m),
        trial[-1] - trial[0],
    )


def steps(arguments):
    """A step of a quarter of the track, with a bias of 1° and learning on."""
    rows = []
    for preset in arguments.plants:
        for learner in arguments.learners:
            runs = np.array([one_step(preset, learner, seed) for seed in seeds_of(arguments)])
            overshoot, settling_s, standing_mm, falls = runs.T
            is_met = (overshoot <= 5) & (settling_s <= 2.5)
            rows.append(
                {
                    "plant": preset,
                    "learner": learner,
                    "overshoot_%": f"{np.median(overshoot):.1f} / {overshoot.max():.1f}",
                    "settling_s": f"{np.median(settling_s):.2f} / {settling_s.max():.2f}",
                    "standing_mm": f"{standing_mm.mean():.2f} / {standing_mm.max():.2f}",
                    "within_5%_and_2.5_s": f"{is_met.sum()}/{len(runs)}",
                    "falls": int(falls.sum()),
                }
            )
    print(
        as_text(rows),
        "Each cell is the median, or for standing_mm the mean, / the worst.",
        sep="\n",
    )


def square(arguments):
    """A square wave of a quarter of the track each way, from the start, with learning on."""
    rows = []
    for preset in arguments.plants:
        for seed in seeds_of(arguments):
            goal = f"{{square={quarter_of_track_m(preset)},period_s=16}}"
            summary, _ = recorded(preset, "adhdp", seed, STEP_AT_S + arguments.seconds, goal)
            shown = ("falls", "longest_trial_s", "fault")
            rows.append({"plant": preset, "seed": seed} | {key: summary[key] for key in shown})
    print(as_text(rows))


def stated_cost(spec):
    """U = zᵀ·of_step·z + s′ᵀ·of_state·s′, for z = [u, s] and s = [channels, two past actions]."""
    weights = np.array([channel.weight for channel in spec.channels]) / spec.scales**2
    change = np.array([1.0, 0, 0, 0, 0, -1, 0])
    of_step = np.diag([0.03] + [0.0] * 6) + 0.1 * np.outer(change, change)
    return of_step * PERIOD_S, np.diag([*weights, 0.02, 0.02]) * PERIOD_S, 0.8**PERIOD_S


def optimal_gains(plant):
    """For the simulator's own step, linearised."""
    of_step, of_state, discount = stated_cost(plant.spec)
    nudges = 1e-6 * np.eye(7)
    step = np.array([next_state(plant, z[1:], z[0]) for z in nudges]).T / 1e-6
    cost, step = of_step + step.T @ of_state @ step, math.sqrt(discount) * step
    b, a = step[:, :1], step[:, 1:]
    value = solve_discrete_are(a, b, cost[1:, 1:], cost[:1, :1], s=cost[1:, :1])
    return -(cost[0, 1:] + b[:, 0] @ value @ a) / (cost[0, 0] + b[:, 0] @ value @ b[:, 0])


def next_state(plant, state, action):
    moved = plant._physics.step(State(*state[:4]), action * plant._full_force_n, PERIOD_S)
    return np.array([*moved, action, state[4]])


def discounted_cost(plant, gains, constant, starts, ticks=1000):
    of_step, of_state, discount = stated_cost(plant.spec)
    total = 0.0
    for start in starts:
        state = np.append(start, [0.0, 0.0])
        for tick in range(ticks):
            step = np.append(min(1.0, max(-1.0, gains @ state + constant)), state)
            state = next_state(plant, state, step[0])
            total += discount**tick * (step @ of_step @ step + state @ of_state @ state)
    return total


def cost(arguments):
    """The frozen policy's cost over the optimum's, on the paper's plant with continuous force."""
    plant, rows = armed_loop("plant.force=continuous").plant, []
    starts = np.random.default_rng(0).uniform(-START_SPREAD, START_SPREAD, (8, 4))
    best = discounted_cost(plant, optimal_gains(plant), 0.0, starts)
    for learner in arguments.learners:
        ratios = []
        for seed in seeds_of(arguments):
            with tempfile.TemporaryDirectory() as folder:
                keys = ("--set=plant.force=continuous", f"--set=learner.kind={learner}")
                run_fast(Path(folder), f"--seconds={arguments.seconds}", f"--seed={seed}", *keys)
                options = ("--state-dir", folder, "--output=-", "--format=json")
                policy = json.loads(adhdp("export", "policy", *options).stdout)
            weights = np.array(policy["layers"][0]["weights"][0])
            gains = np.append(weights @ policy["sense"], weights[4:6])
            ratios.append(discounted_cost(plant, gains, weights @ policy["start"], starts) / best)
        rows.append(
            {
                "learner": learner,
                "median": f"{np.median(ratios):.4f}",
                "worst": f"{max(ratios):.4f}",
            }
        )
    print(as_text(rows))


def seeds_of(arguments):
    return range(arguments.first_seed, arguments.first_seed + arguments.seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for execute, seeds, seconds, learners in (
        (steps, 20, None, ["adhdp", PEER]),
        (square, 1, 3600.0, None),
        (cost, 20, 30.0, ["adhdp", "hdp"]),
    ):
        command = commands.add_parser(execute.__name__, help=execute.__doc__)
        command.set_defaults(execute=execute)
        command.add_argument("--seeds", type=int, default=seeds)
        command.add_argument("--first-seed", type=int, default=7000, help="no tuning used these")
        if execute is not cost:
            command.add_argument("--plants", nargs="+", default=list(PRESETS), choices=PRESETS)
        if seconds:
            command.add_argument("--seconds", type=float, default=seconds)
        if learners:
            command.add_argument("--learners", nargs="+", default=learners)
    arguments = parser.parse_args()
    arguments.execute(arguments)


if __name__ == "__main__":
    main()
