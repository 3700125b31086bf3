"""hdp-swing from a hanging pole and new weights to a 60 s balance, through the installed command.

python -m tests.benchmarks.swing_up [GROUP ...] [--runs N] [--workers N] [--set KEY=VALUE]

The time counts from the learner's first command to the start of that balance. The pole starts at
rest. Each run is printed as it ends, with its command if it was slow or hit something.
"""

import argparse
import json
import math
import random
import shlex
import tempfile
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np

from controller.lab.tables import as_text
from sim.rig_parameters import PRESETS
from tests.benchmarks.random_rigs import random_rig
from tests.command import adhdp, query

FIRST_SEED = 50_000  # No tuning has used these.
# Of the arm and of the pole, as published. The last pair takes 12 V: a search over full efforts
# either way lifted that pole to 81° from hanging at 6 V, and to 146° at 10 V.
DAMPINGS = [(5e-6, 1e-6, 6), (4e-4, 3e-6, 6), (2.7e-4, 5e-5, 6), (1.5e-3, 5e-4, 12)]
AT_REST = "plant.reset=instant"  # Or the pole would still be swinging from the calibration.
HEAVY = {"cart_mass_kg": 0.5, "pole_mass_kg": 0.5, "pole_half_length_m": 0.3, "half_track_m": 1.0}


def preset(seed):
    return [f"plant.preset={list(PRESETS)[seed % len(PRESETS)]}", AT_REST]


def any_rig(seed):
    name, traits = random_rig(seed, tuple(PRESETS))
    return [f"plant.preset={name}", AT_REST, *traits]


def wiring(seed, table):
    rng = random.Random(seed)
    return [f"{table}.motor_sign={rng.choice([1, -1])}", f"{table}.delay_s={rng.choice([0, 0.02])}"]


def rotary(seed):
    keys = ("arm_damping_n_m_s", "pole_damping_n_m_s", "full_voltage_v")
    values = zip(keys, DAMPINGS[seed % len(DAMPINGS)], strict=True)
    rig = [f"plant.rig.{key}={value}" for key, value in values]
    return ["plant.preset=rotary", *rig, *wiring(seed, "plant.rig")]


def heavy(seed):
    mechanics = [f"plant.{key}={value}" for key, value in HEAVY.items()]
    return ["plant.force=continuous", *mechanics, *wiring(seed, "plant")]


GROUPS = {
    "presets": (preset, 30),
    "random": (any_rig, 200),
    "rotary": (rotary, 40),
    "heavy": (heavy, 20),
}


def swing_up(seed, settings):
    command = ["run", "--fast", "--json", "--until-balanced=60", "--seconds=400", f"--seed={seed}"]
    command += [f"--set={setting}" for setting in ["learner.kind=hdp-swing", *settings]]
    with tempfile.TemporaryDirectory() as folder:
        done = adhdp(*command, f"--state-dir={folder}", status=None)
        # A trial that the plant itself ended is followed by a reset.
        ((resets,),) = query(Path(folder), "SELECT count(*) FROM ticks WHERE trial AND mode = 1")
    result = json.loads(done.stdout)
    is_cart = "Calibrating" in done.stderr
    result["hit"] = "hit an end stop" in done.stderr if is_cart else resets > 0
    result["up_s"] = result["swing_up_s"] if result["balanced"] else math.inf
    facts = {key: result[key] for key in ("seed", "up_s", "falls", "hit", "fault")}
    is_poor = result["hit"] or result["up_s"] > 10
    print(f"{facts}" + is_poor * f"\n    adhdp {shlex.join(command)}", flush=True)
    return result


def summarise(results):
    times_s = [result["up_s"] for result in results]
    return {
        "balanced": f"{sum(result['balanced'] for result in results)}/{len(results)}",
        "median_s": float(np.median(times_s)),
        "p95_s": float(np.percentile(times_s, 95, method="inverted_cdf")),
        "worst_s": max(times_s),
        "falls": sum(result["falls"] for result in results),
        "ends_or_limits_hit": sum(result["hit"] for result in results),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--runs", type=int, help="for each group")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    rows = []
    with ThreadPool(arguments.workers) as pool:
        for name in arguments.groups:
            settings_for, runs = GROUPS[name]
            seeds = range(arguments.first_seed, arguments.first_seed + (arguments.runs or runs))
            jobs = [(seed, settings_for(seed) + arguments.overrides) for seed in seeds]
            rows.append({"plants": name} | summarise(pool.starmap(swing_up, jobs, chunksize=1)))
    print(as_text(rows))


if __name__ == "__main__":
    main()
