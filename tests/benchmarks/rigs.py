"""From a hanging pole and new weights to a 60 s balance, through the installed command.

python -m tests.benchmarks.rigs {presets,random} [--runs N] [--set KEY=VALUE]

The runs take turns at the two resets.
"""

import argparse
import json
import shlex
import tempfile
from itertools import cycle
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np

from controller.lab.tables import as_text
from sim.rig_parameters import PRESETS
from tests.benchmarks.random_rigs import random_rig
from tests.command import adhdp, query

FIRST_SEED = 70_000  # No tuning has used these.
MANY_FALLS = 10
RESETS = ("swing-up", "manual")
CALIBRATED = "SELECT min(time_s) FROM events JOIN ticks USING (tick) WHERE name = 'calibrated'"


def learn(seed, settings):
    command = ["run", "--fast", "--json", "--until-balanced=60", "--seconds=900", f"--seed={seed}"]
    command += [f"--set={setting}" for setting in settings]
    with tempfile.TemporaryDirectory() as folder:
        done = adhdp(*command, f"--state-dir={folder}", status=None)
        ((calibrated_s,),) = query(Path(folder), CALIBRATED)
        ((started_s,),) = query(Path(folder), "SELECT max(start_s) FROM trials")
    result = json.loads(done.stdout) | {"hit": "hit an end stop" in done.stderr}
    if result["hit"] or not result["balanced"] or result["falls"] > MANY_FALLS:
        facts = {key: result[key] for key in ("balanced", "falls", "hit", "fault")}
        print(f"{facts}\n    adhdp {shlex.join(command)}", flush=True)
    if result["balanced"]:
        result |= {"calibrated_s": calibrated_s, "learned_s": started_s - calibrated_s}
    return result


def summarise(results):
    falls = [result["falls"] for result in results]
    balanced = [result for result in results if result["balanced"]]
    return {
        "balanced": f"{len(balanced)}/{len(results)}",
        "end_hits": sum(result["hit"] for result in results),
        "faults": sum(result["fault"] is not None for result in results),
        "falls_median": float(np.median(falls)),
        "p90": round(float(np.percentile(falls, 90)), 1),
        "most": max(falls),
        "calibration_s": round(np.median([result["calibrated_s"] for result in balanced])),
        "then_s": round(float(np.median([result["learned_s"] for result in balanced])), 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rigs", choices=("presets", "random"))
    parser.add_argument("--runs", type=int, help="default: 20 for each preset, or 500 random rigs")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()

    is_random = arguments.rigs == "random"
    seeds = range(FIRST_SEED, FIRST_SEED + (arguments.runs or (500 if is_random else 20)))
    if is_random:
        groups = {"random": [random_rig(seed, tuple(PRESETS)) for seed in seeds]}
    else:
        groups = {preset: [(preset, [])] * len(seeds) for preset in PRESETS}
    rows = []
    with ThreadPool() as pool:
        for name, rigs in groups.items():
            jobs = [
                [f"plant.preset={preset}", f"plant.reset={reset}", *traits, *arguments.overrides]
                for (preset, traits), reset in zip(rigs, cycle(RESETS))
            ]
            results = pool.starmap(learn, zip(seeds, jobs, strict=True), chunksize=1)
            parts = {reset: results[n :: len(RESETS)] for n, reset in enumerate(RESETS)}
            for reset, part in (parts | {"both": results}).items():
                rows.append({"rigs": name, "reset": reset} | summarise(part))
    print(as_text(rows))


if __name__ == "__main__":
    main()
