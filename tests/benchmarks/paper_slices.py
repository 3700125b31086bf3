"""CPU time of adhdp-paper's slices of batch training, for short and long trials.

OPENBLAS_NUM_THREADS=1 python -m tests.benchmarks.paper_slices
"""

import time

import numpy as np

from controller.learning.conformance import BALANCING
from controller.learning.liu_zhang.learner import PaperAdhdp
from controller.learning.liu_zhang.settings import PaperSettings
from plant_adapters.protocol import Phase, Sample


def slice_times_ms(pairs, units):
    trainings = {"critic_training": "batch", "actor_training": "batch"}
    settings = PaperSettings(**trainings, critic_hidden_units=units, batch_pairs=pairs)
    rng = np.random.default_rng(0)
    learner = PaperAdhdp(settings, BALANCING, rng)
    for tick in range(1, pairs + 1):
        phase = Phase.FELL if tick == pairs else Phase.RUNNING
        learner.observe(Sample(tick * 0.02, 0, rng.uniform(-1, 1, 4), phase, np.ones(1)))
        learner.learn()
    marks_s = [time.thread_time()]
    while learner.study():
        marks_s.append(time.thread_time())
    return np.diff([*marks_s, time.thread_time()]) * 1000


def main():
    for pairs, units in ((50, 7), (6000, 7), (50_000, 7), (6000, 256)):
        times = slice_times_ms(pairs, units)
        print(
            f"{pairs} pairs, {units} critic units: {len(times)} slices, median "
            f"{np.median(times):.2f} ms, longest {times.max():.2f} ms"
        )


if __name__ == "__main__":
    main()
