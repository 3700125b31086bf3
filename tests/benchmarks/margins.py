"""How near `adhdp analyze` comes to the true margins, and whether passing them upsets the loop.

python -m tests.benchmarks.margins --seeds 101 102 103 [--upset] [PLANT ...]

A PLANT is a preset, or NAME.OBS for an environment of a module `textbook` that can be imported.
"""

import argparse
import math
import tempfile
from collections import deque

import gymnasium
import numpy as np

import adhdp
from controller.lab.analyze.margins import margins_of
from controller.lab.analyze.systems import controller_of, loop_gain
from controller.lab.tables import as_text
from sim.cartpole import CartPole, State
from sim.rig import Rig
from sim.rig_parameters import RigParameters
from sim.rotary import RotaryParameters, RotaryPendulum
from tests.true_plants import true_plant

PRESETS = ("paper", "sensorsini", "pendule-pi", "stepper", "rotary")
FIGURES = ("lowest_gain", "highest_gain", "phase", "delay")
TICKS, FROZEN_TICKS, CALIBRATION_S = 3000, 6000, 45
PAST, WITHIN = 1.15, 0.7


def plant_of(name):
    if name in PRESETS:
        return {"preset": name} | ({"force": "continuous"} if name == "paper" else {})
    name, obs = name.split(".")
    plant = {"kind": "gymnasium", "id": f"textbook:{name}-v0", "kwargs": {"obs": obs}}
    return plant | {"positions_only": obs == "pos"}


def run(plant, folder, seed, ticks):
    probe = adhdp.run({"plant": plant}, seconds=0.01, fast=True, state_dir=f"{folder}/probe")
    is_cart = plant.get("preset") in PRESETS[1:4]
    seconds = ticks * probe.run.spec.period_s + CALIBRATION_S * is_cart
    return adhdp.run({"plant": plant}, seconds=seconds, fast=True, seed=seed, state_dir=folder)


def errors_percent(summary, true):
    """A lowest gain near zero is compared on a scale of 0.1."""
    found = [
        *(summary["gain_margin"] or [None] * 2),
        summary["phase_margin_deg"],
        summary["delay_margin_s"],
    ]
    return [
        math.nan if value is None else 100 * abs(value - right) / max(right, least)
        for value, right, least in zip(found, true, (0.1, 0, 0, 0), strict=False)
    ]


def simulator(run, gain, delay_s):
    """Takes a command and gives the next sample. Some plants delay only by whole ticks."""
    plant, period_s = run.config["plant"], run.spec.period_s
    if "rig" in plant:
        return rig_simulator(plant, period_s, gain, delay_s)
    waiting = deque([np.zeros(len(run.spec.actions))] * math.ceil(delay_s / period_s))
    if "id" in plant:
        env = gymnasium.make(plant["id"], **plant["kwargs"])
        env.reset(seed=1)
    state = State(0, 0, 0.02, 0)

    def step(command):
        nonlocal state
        waiting.append(command)
        if "id" in plant:
            return env.step(gain * waiting.popleft())[0]
        state = CartPole().step(state, gain * plant["max_force_n"] * waiting.popleft()[0], period_s)
        return np.array(state)

    return step


def rig_simulator(plant, period_s, gain, delay_s):
    """The bare physics, as a cart's health checks would stop a rig that had changed so much."""
    keys = plant["rig"] | {"delay_s": delay_s}
    if is_rotary := plant["preset"] == "rotary":
        rig = RotaryPendulum(RotaryParameters(**keys))
    else:
        rig = Rig(RigParameters(**keys | {"boost_forward": 0, "boost_backward": 0}), seed=1)
    # As a cart makes up for dry friction.
    dead_zone = 0 if is_rotary else keys["friction_m_s2"] / keys["drive_m_s2"]
    rig.theta = 0.02
    before = np.array([0, rig.theta])

    def step(command):
        nonlocal before
        rig.drive(float(np.clip(gain * (command[0] + np.sign(command[0]) * dead_zone), -1, 1)))
        rig.advance(period_s)
        now = np.array([rig.arm if is_rotary else rig.x, rig.theta])
        rates, before = (now - before) / period_s, now
        return now if is_rotary else np.column_stack((now, rates)).ravel()

    return step


def is_upset(run, gain, delay_s):
    """Under the last policy, a channel runs away, or the command swings between its limits."""
    policy, step = run.policies()[-1].policy, simulator(run, gain, delay_s)
    command, commands = np.zeros(len(run.spec.actions)), []
    memory, sample = policy.start, step(command)
    for tick in range(FROZEN_TICKS):
        if tick or policy.first_sense is None:
            memory = policy.carry @ np.append(command, memory) + policy.sense @ sample
        else:
            memory = memory + policy.first_sense @ sample
        commands.append(command := np.clip(policy.layers[0].weights @ memory, -1, 1))
        if (abs(sample := step(command)) > 1.5 * run.spec.scales).any():
            return True
    return bool(gain * np.std(commands[-200:], axis=0).max() > 0.5)


def measure(name, seed, upset):
    with tempfile.TemporaryDirectory() as folder:
        learned = run(plant_of(name), folder, seed, TICKS)
        summary, stored = adhdp.analyze(learned).summary, learned.run
        loop = loop_gain(true_plant(stored), controller_of(stored.policies()[-1].policy))
        true = margins_of(loop, stored.spec.period_s)
        errors = errors_percent(summary, true) if true else [math.nan] * 4
        print(
            name,
            seed,
            true and np.round(true[:4], 3),
            np.round(errors, 1),
            summary["stable"],
            *summary["notes"],
        )
        upsets = []
        if upset and not np.isnan(errors[1::2]).any():
            highest, delay_s = summary["gain_margin"][1], summary["delay_margin_s"]
            for gain, delay in (
                (PAST * highest, 0),
                (1, PAST * delay_s),
                (WITHIN * highest, 0),
                (1, 0),
            ):
                upsets.append(is_upset(stored, gain, delay))
    print(*upsets, end="\n" * bool(upsets))
    return errors, upsets


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=PRESETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--upset", action="store_true", help="pass the first seed's margins")
    arguments, rows = parser.parse_args(), []
    for name in arguments.plants:
        first = arguments.seeds[0]
        errors, upsets = zip(
            *(measure(name, seed, arguments.upset and seed == first) for seed in arguments.seeds),
            strict=True,
        )
        worst = np.fmax.reduce(errors).round(1).tolist()
        rows.append(
            {"plant": name, "null": int(np.isnan(errors).sum())}
            | {f"{figure}_%": error for figure, error in zip(FIGURES, worst, strict=True)}
            | {"upset_past_gain,_past_delay,_within_gain,_as_it_is": " ".join(map(str, upsets[0]))}
        )
    print(as_text(rows))


if __name__ == "__main__":
    main()
