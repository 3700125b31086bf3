"""How `adhdp` and `hdp` stand up to other weights, wild samples and noise.

python -m tests.benchmarks.robustness {weights,wild,wild-pursuit,noisy-pursuit} --help
"""

import argparse
import itertools

import numpy as np

from controller.app.building import build
from controller.config import parse_config
from controller.lab.bench.cells import make_cell
from controller.lab.bench.learning_run import Goal, measure
from controller.lab.tables import as_text
from controller.learning.quadratic.cost import EFFORT_WEIGHT
from plant_adapters.cart.channels import cartpole_channels
from sim.rig_parameters import PRESETS
from tests.in_process import SIMULATED
from tests.wild_samples import PERIOD_S, WILD, Corruption, Pursuit, corrupt

OWN_WEIGHTS = {channel.name: channel.weight for channel in cartpole_channels(1.0)}
MOST_TRIALS = 30
BURSTS_AT_S = (0, 0.5, 3, 10, 25)
WILD_SHARE = 0.01
RECOVERY_STEPS, RECOVERED = 250, 1e-3
NOISY_STEPS = (250, 500, 1500)


def weights(arguments):
    """Falls with 100 on each channel in turn. The seeds scale all weights, from 0.001 to 1,000."""
    rows = []
    for plant in arguments.plants:
        rows.append({"plant": plant})
        for name in ("none", *OWN_WEIGHTS):
            chosen = OWN_WEIGHTS | ({name: 100.0} if name in OWN_WEIGHTS else {})
            falls = [
                falls_in(arguments, plant, seed, scaled(chosen, 10.0 ** (seed % 7 - 3)))
                for seed in arguments.seeds
            ]
            rows[-1][name] = median_and_most(falls)
    print("Falls, as median / most, by the channel whose weight is 100.", as_text(rows), sep="\n")


def wild(arguments):
    """Falls with wild samples, beside those of the same seeds without."""
    rows = []
    for plant in arguments.plants:
        clean = median_and_most([falls_in(arguments, plant, seed) for seed in arguments.seeds])
        for pattern, corruption_of in PATTERNS.items():
            rows.append({"plant": plant, "pattern": pattern, "clean": clean})
            for kind in arguments.kinds:
                falls = [
                    falls_in(arguments, plant, seed, (), *corruption_of(kind, seed))
                    for seed in arguments.seeds
                ]
                rows[-1][kind] = median_and_most(falls)
    print("Falls, as median / most.", as_text(rows), sep="\n")


def wild_pursuit(arguments):
    """The largest gain error 5 s after a burst has ended, or after 5 s of wild samples."""
    rows = []
    for (pattern, corruption_of), kind in itertools.product(PATTERNS.items(), arguments.kinds):
        errors = []
        for seed in arguments.seeds:
            corruption, end_s = corruption_of(kind, seed)
            game = Pursuit(arguments.learner, seed, corruption)
            errors.append(game.play(round(end_s / PERIOD_S) + RECOVERY_STEPS))
        recovered = sum(error <= RECOVERED for error in errors)
        rows.append({"pattern": pattern, "kind": kind, "recovered": f"{recovered}/{len(errors)}"})
        rows[-1] |= spread_of(errors)
    print(as_text(rows))


def noisy_pursuit(arguments):
    """The largest gain error under sensor noise, and how often the margin covers it."""
    rows = []
    for noise in (0.001, 0.01):
        games = [Pursuit(arguments.learner, seed, noise=noise) for seed in arguments.seeds]
        for before, steps in itertools.pairwise((0, *NOISY_STEPS)):
            errors = np.array([game.play(steps - before) for game in games])
            verdicts = [game.learner.convergence() for game in games]
            margins = np.array([verdict.margin or np.inf for verdict in verdicts])
            rows.append({"noise": noise, "steps": steps} | spread_of(errors))
            rows[-1] |= {
                "median_margin": f"{np.median(margins):.2g}",
                "covered": f"{(errors <= margins).sum()}/{len(games)}",
                "no_margin": int(np.isinf(margins).sum()),
                "converged": sum(verdict.converged for verdict in verdicts),
            }
    print(as_text(rows))


def scattered(kind, seed):
    return Corruption(kind, seed, share=WILD_SHARE), 0.0


def burst(kind, seed):
    """Also returns when it ends."""
    at_s = BURSTS_AT_S[seed % len(BURSTS_AT_S)]
    return Corruption(kind, seed, burst_at=round(at_s / PERIOD_S)), at_s + 1


PATTERNS = {"1 %": scattered, "burst": burst}


def scaled(by_channel, factor):
    settings = [f"learner.weights.{name}={weight * factor}" for name, weight in by_channel.items()]
    return [*settings, f"learner.effort_weight={EFFORT_WEIGHT * factor}"]


def falls_in(arguments, plant_name, seed, overrides=(), corruption=None, after_s=0.0):
    """Before a trial that lasts long enough, and longer than `after_s`."""
    reset = [f"plant.reset={arguments.reset}"] * (plant_name in PRESETS)
    config = parse_config(make_cell(plant_name, arguments.learner, [*reset, *overrides]).table)

    def built():
        plant, learner = build(config, np.random.default_rng(seed), fast=True)
        if corruption:
            corrupt(learner, plant.spec, corruption)
        return plant, learner

    ticks = round(max(arguments.seconds, after_s + 1) / PERIOD_S)
    result = measure(built, Goal(ticks, MOST_TRIALS))
    return result.falls if result.succeeded else np.inf


def median_and_most(falls):
    return f"{np.median(falls):g} / {max(falls):g}"


def spread_of(errors):
    return {"median_error": f"{np.median(errors):.2g}", "worst": f"{max(errors):.2g}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for execute, seeds in ((weights, 7), (wild, 10), (wild_pursuit, 20), (noisy_pursuit, 40)):
        name = execute.__name__.replace("_", "-")
        command = commands.add_parser(name, help=execute.__doc__.replace("%", "%%"))
        command.set_defaults(execute=execute)
        add = command.add_argument
        add("--learner", default="adhdp", choices=("adhdp", "hdp"))
        add("--seeds", type=int, default=seeds)
        add("--first-seed", type=int, default=8000)
        if execute in (weights, wild):
            add("--plants", nargs="+", default=SIMULATED, choices=SIMULATED)
            add("--reset", default="swing-up", choices=("swing-up", "manual", "instant"))
            add("--seconds", type=float, default=60.0, help="of a successful trial")
        if execute in (wild, wild_pursuit):
            add("--kinds", nargs="+", default=list(WILD), choices=WILD)
    arguments = parser.parse_args()
    arguments.seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    arguments.execute(arguments)


if __name__ == "__main__":
    main()
