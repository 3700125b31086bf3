"""The game paper's learners online, through the real loop with no broker: gain errors by seed.

python -m tests.benchmarks.advantage_online residual-advantage noise=0.001 evader=optimal
"""

import argparse
import json
from contextlib import suppress

import numpy as np

from controller.config import load_kind
from controller.lab.evaluate import probe_gains
from plant_adapters.pursuit.score import score_players
from sim.pursuit import DISCOUNT_PER_SECOND
from sim.pursuit_match import Scenario
from tests.in_process import run
from tests.pursuit_in_process import DT_S, game_loop


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learner")
    parser.add_argument("keys", nargs="*", help="KEY=VALUE, of the simulator or the learner")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=400)
    arguments = parser.parse_args()
    keys = dict(pair.split("=") for pair in arguments.keys)
    for key, text in keys.items():
        with suppress(ValueError):
            keys[key] = json.loads(text)
    scenario = Scenario(**{key: keys.pop(key) for key in Scenario.model_fields if key in keys})

    errors = []
    for seed in range(1, arguments.seeds + 1):
        loop = game_loop(load_kind("learner", arguments.learner), seed, scenario, **keys)
        run(loop, lambda: False, arguments.seconds)
        gains = probe_gains(loop.learner, loop.plant.spec)
        scores = score_players(gains, scenario, DT_S, DISCOUNT_PER_SECOND).values()
        errors.append(np.array([score.error for score in scores], dtype=float).max())
        summary = loop.progress.summary()
        print(
            f"seed {seed}: error {errors[-1]:.2g} after {loop.progress.elapsed_s:.0f} s, "
            f"{summary['compute_us']['p50']} µs a tick"
        )
    print(f"median {np.median(errors):.2g}, worst {np.max(errors):.2g}")


if __name__ == "__main__":
    main()
