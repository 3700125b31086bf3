"""Falls before balance: in each cell, on random rigs, over an hour, and after a change.

python -m tests.benchmarks.falls {cells,random,hour,changes} --help
"""

import argparse
import itertools
import math
import shlex
import sys

from controller.cli.bench import options as bench_options
from controller.lab.bench.cells import Job, make_cell, run_cells, run_job
from controller.lab.bench.learning_run import Goal
from controller.lab.bench.run_statistics import figure, for_reading, summarise
from controller.lab.tables import as_text
from plant_adapters.errors import AdhdpError
from sim.cartpole import CartPole
from sim.rig_parameters import PRESETS
from tests.benchmarks import refitted_lqr
from tests.benchmarks.random_rigs import PERIOD_S, random_rig
from tests.in_process import SIMULATED

PEER = "refitted-lqr"
ENVIRONMENTS = ("CartPole-v1", "InvertedPendulum-v5")
# By then the rig is calibrated, the falls are over and exploration has faded.
SETTLED_S, CHANGE_S = 60.0, 90.0


def cells(arguments):
    """Every preset with no and with one tick of extra delay, and two Gymnasium environments."""
    labels = [
        {"plant": plant, "delay": delay, "learner": learner}
        for plant in arguments.plants
        for delay in ((0,) if plant in ENVIRONMENTS else (0, 1))
        for learner in arguments.learners + ["adhdp-paper"] * (arguments.paper and plant in PRESETS)
    ]
    goal = Goal(arguments.trial_ticks, arguments.most_trials)
    results = sweep(arguments, labels, goal)
    print(as_text([label | falls_of(runs) for label, runs in results]), end="\n\n")
    totals = {}
    for label, runs in results:
        totals.setdefault(label["learner"], []).extend(runs)
    print(as_text([{"learner": name} | falls_of(runs) for name, runs in totals.items()]))
    list_failures(arguments, results)


def random_rigs(arguments):
    """One random rig for each seed."""
    seeds, goal = (
        bench_options.seeds_of(arguments),
        Goal(arguments.trial_ticks, arguments.most_trials),
    )
    rigs = {seed: random_rig(seed, arguments.plants) for seed in seeds}
    cases = list(itertools.product(seeds, arguments.learners))
    jobs = [Job(cell_of(arguments, rigs[s][0], name, rigs[s][1]), s, goal) for s, name in cases]
    runs = dict(zip(cases, bench_options.sweep_of(arguments).run(run_job, jobs), strict=True))
    rows = []
    for name in arguments.learners:
        own = [runs[seed, name] for seed in seeds]
        rows.append({"learner": name, "share_%": for_reading(summarise(own))["success_%"]})
        rows[-1] |= falls_of(own)
    print(as_text(rows))
    for (seed, name), run in runs.items():
        if not run.succeeded:
            preset, overrides = rigs[seed]
            command = ["adhdp", "bench", "--plants", preset, "--learners", name, "--seeds=1"]
            command += [f"--first-seed={seed}", f"--trial-ticks={goal.trial_ticks}"]
            command += [f"--most-trials={goal.most_trials}"]
            command += [f"--set={override}" for override in (*overrides, *arguments.overrides)]
            print(f"\n{name}, seed {seed}, after {run.falls} falls. {run.failure}")
            print(f"    {shlex.join(command)}")


def hour(arguments):
    """Learning left on after the success."""
    labels = [
        {"plant": p, "learner": name} for p in arguments.plants for name in arguments.learners
    ]
    later_ticks = round(arguments.seconds / PERIOD_S)
    results = sweep(
        arguments, labels, Goal(arguments.trial_ticks, arguments.most_trials, later_ticks)
    )
    rows = [
        label
        | {
            "balanced": f"{sum(run.succeeded for run in runs)}/{len(runs)}",
            "later_falls": sum(run.later_falls for run in runs),
            "runs_with_any": sum(run.later_falls > 0 for run in runs),
        }
        for label, runs in results
    ]
    print(as_text(rows))
    list_failures(arguments, results)
    for label, runs in results:
        for seed, run in enumerate(runs, arguments.first_seed):
            if run.later_falls:
                print(f"\n{name_of(label, seed)}: falls at {run.fall_times_s[run.falls :]} s.")


def changes(arguments):
    """The motor's sign flips, or the pole's length doubles, in mid-run."""
    at_s = CHANGE_S
    labels = [
        {"plant": plant, "change": change, "learner": name}
        for plant in arguments.plants
        for change in ("motor sign", "pole length")
        for name in arguments.learners
    ]
    # A rig may rightly stop with a fault, and calibrate again once it is armed.
    goal = Goal(arguments.trial_ticks, arguments.most_trials, count_from_s=at_s, rearms=10)
    results = sweep(arguments, labels, goal, lambda label: [change_of(label, at_s)])
    rows = [
        label
        | {
            "balanced_before": sum(
                not any(SETTLED_S < time_s < at_s for time_s in run.fall_times_s) for run in runs
            )
        }
        | falls_of(runs)
        | {"rearmed": sum(len(run.faults) for run in runs)}
        for label, runs in results
    ]
    print(as_text(rows))
    list_failures(arguments, results)


def change_of(label, at_s):
    rig, flips = PRESETS.get(label["plant"]), label["change"] == "motor sign"
    if rig:
        slower = f"pole_omega_rad_s = {rig.pole_omega_rad_s / math.sqrt(2)}"
        change = f"rig = {{ {'motor_sign = -1' if flips else slower} }}"
    else:
        change = (
            "motor_sign = -1"
            if flips
            else f"pole_half_length_m = {2 * CartPole.pole_half_length_m}"
        )
    return f"plant.changes=[{{ at_s = {at_s}, {change} }}]"


def cell_of(arguments, plant, learner, overrides=(), delay=0):
    if learner == PEER:  # Its settings are its own, so only the plant's overrides apply.
        common = [text for text in arguments.overrides if not text.startswith("learner.")]
        return make_cell(plant, refitted_lqr.KIND, [*overrides, *common], delay)
    return make_cell(plant, learner, [*overrides, *arguments.overrides], delay)


def sweep(arguments, labels, goal, overrides_of=lambda label: ()):
    made = [
        cell_of(
            arguments, label["plant"], label["learner"], overrides_of(label), label.get("delay", 0)
        )
        for label in labels
    ]
    results = run_cells(
        bench_options.sweep_of(arguments), made, bench_options.seeds_of(arguments), goal
    )
    return list(zip(labels, results, strict=True))


def falls_of(runs):
    summary = summarise(runs)
    return {
        "succeed": f"{summary['successes']}/{summary['runs']}",
        "median": figure(summary["median_falls"]["value"]),
        "p90": figure(summary["p90_falls"]),
        "most": figure(summary["most_falls"]),
        "total": summary["total_falls"],
    }


def list_failures(arguments, results):
    for label, runs in results:
        for seed, run in enumerate(runs, arguments.first_seed):
            if run.failure:
                print(f"\n{name_of(label, seed)}: {run.failure}")


def name_of(label, seed):
    return ", ".join(f"{key} {value}" for key, value in (label | {"seed": seed}).items())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    both = ["adhdp", "hdp"]
    for name, execute, learners, plants, seeds, trial_ticks in (
        ("cells", cells, [*both, PEER], SIMULATED + ENVIRONMENTS, 20, 30_000),
        ("random", random_rigs, both, tuple(PRESETS), 200, 6000),
        ("hour", hour, both, SIMULATED, 5, 6000),
        ("changes", changes, both, SIMULATED, 20, 6000),
    ):
        command = commands.add_parser(name, help=execute.__doc__, description=execute.__doc__)
        command.set_defaults(execute=execute)
        add = command.add_argument
        add("--learners", nargs="+", default=learners, help=f"any installed one, or {PEER}")
        add("--plants", nargs="+", default=plants, choices=plants)
        add("--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE")
        bench_options.add_seed_options(command, seeds, first_seed=6000)
        bench_options.add_count(command, "--trial-ticks", trial_ticks, "a successful trial")
        bench_options.add_count(command, "--most-trials", Goal.most_trials, "before a run fails")
        bench_options.add_sweep_options(command)
        if execute is cells:
            add("--paper", action="store_true", help="add adhdp-paper on the rig presets")
        if execute is hour:
            add("--seconds", type=float, default=3600.0, help="of learning after the success")
    arguments = parser.parse_args()
    try:
        arguments.execute(arguments)
    except (AdhdpError, KeyboardInterrupt) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
