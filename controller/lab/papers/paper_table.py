"""Table II of Liu and Zhang: the trials that each way of training the critic needs."""

import statistics
from collections.abc import Sequence

from controller.lab.bench.learning_run import RunResult
from controller.lab.bench.run_statistics import falls_to_success, figure, median, quantile, share
from controller.lab.tables import Row

# Each is laid over a batch action network.
CRITICS = {
    "non-batch": ("learner.critic_training=non-batch",),
    "batch/calculated": ("learner.critic_training=batch",),
    "batch/derived": ("learner.critic_training=batch", "learner.critic_target=analytic"),
}


def summarise_trials(runs: Sequence[RunResult]) -> Row:
    """The successful trial counts. Like the paper's, the mean and deviation omit failed runs."""
    trials = [falls + 1 for falls in falls_to_success(runs)]
    needed = [run.falls + 1 for run in runs if run.succeeded]
    return {
        "runs": len(runs),
        "successes": len(needed),
        "success_rate": share(len(needed), len(runs))._asdict(),
        "mean_trials": statistics.fmean(needed) if needed else None,
        "deviation_trials": statistics.stdev(needed) if len(needed) > 1 else None,
        "median_trials": median(trials)._asdict(),
        "p90_trials": quantile(trials, 0.9),
    }


def for_reading(row: Row) -> Row:
    middle, low, high = map(figure, row["median_trials"].values())
    return {
        "critic": row["critic"],
        "successes": f"{row['successes']} of {row['runs']}",
        "mean": figure(row["mean_trials"]),
        "deviation": figure(row["deviation_trials"]),
        "median": f"{middle} [{low}, {high}]",
        "p90": figure(row["p90_trials"]),
    }
