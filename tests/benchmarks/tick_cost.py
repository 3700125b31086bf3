"""The cost of a tick and the memory of `adhdp run`, back to back with PPO and CrossQ.

    /tmp/peers/bin/python -m tests.benchmarks.tick_cost

`deep_peers` says how to make that environment. Each side learns the paper's cart-pole from new
weights on one thread. The time is its process's CPU time, with the simulator's and, for `adhdp`,
the telemetry's, but not start-up. Run it on a quiet machine.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from controller.app.building import build
from controller.config import parse_config
from controller.lab.tables import as_text
from tests.benchmarks import deep_peers, pace

# Whole rollouts for PPO. CrossQ's first 100 steps do no training, so they are not timed.
PEER_TICKS, UNTIMED_TICKS = {"PPO": 4 * 2048, "CrossQ": 500}, {"PPO": 2048, "CrossQ": 150}


def time_peer(name):
    plant = build(parse_config({}), np.random.default_rng(0), fast=True)[0]
    model, _ = deep_peers.new_peer(name, plant, seed=0)
    model.learn(UNTIMED_TICKS[name])
    started_s = time.process_time()
    model.learn(PEER_TICKS[name], reset_num_timesteps=False)
    tick_us = 1e6 * (time.process_time() - started_s) / PEER_TICKS[name]
    return {"learner": name, "mean_us": round(tick_us), "peak_MB": round(pace.peak_mb())}


def time_adhdp(label, *options):
    summary, _, peak_mb, _, _ = pace.measure(*options, ask_status=False)
    return {
        "learner": f"adhdp, {label}",
        "mean_us": round(1e6 * summary["cpu_s"] / summary["ticks"]),
        "peak_MB": round(peak_mb),
        "compute_p50_us": summary["compute_us"]["p50"],
        "compute_p99_us": summary["compute_us"]["p99"],
    }


def main():
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    rows = [
        time_adhdp("its first 20 s", "--fast", "--seconds=20"),
        time_adhdp("600 s", "--fast", "--seconds=600"),
        time_adhdp("60 s paced at 50 Hz", "--seconds=60"),
    ]
    for name in PEER_TICKS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows.append(dict.fromkeys(rows[0], "") | process.submit(time_peer, name).result())
    print(as_text(rows))


if __name__ == "__main__":
    main()
