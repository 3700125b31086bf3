import json
import math

import numpy as np
import pytest

from controller.lab.bench.cells import make_cell
from controller.lab.bench.learning_run import RunResult
from controller.lab.papers.paper_experiments import trace_job
from controller.lab.papers.paper_table import for_reading, summarise_trials
from tests.command import adhdp, run_fast

QUICK = [f"--set=learner.{net}_batch_epochs=20" for net in ("critic", "actor")]
SMALL = ["--trial-ticks=120", "--most-trials=8", "--workers=1", *QUICK]
FALLS_LIKE_THE_PAPERS = 6  # This seed's first trial lasts 50 to 100 steps.


def bench(folder, *options, status=0):
    return adhdp("bench", "paper", "--state-dir", folder, *SMALL, *options, status=status)


def test_the_table_agrees_with_adhdp_run_and_is_kept(tmp_path):
    options = ("--only=table", "--seeds=3", "--set=learner.critic_target=backward")
    table = json.loads(bench(tmp_path, *options, "--json").stdout)["table_2"]
    learners = [row["config"]["learner"] for row in table]
    assert [(c["critic_training"], c["critic_target"], c["actor_training"]) for c in learners] == [
        ("non-batch", "backward", "batch"),
        ("batch", "backward", "batch"),
        ("batch", "analytic", "batch"),
    ]

    run = max(table[2]["by_seed"], key=lambda run: run["succeeded"] * run["falls"])
    sets = [f"--set=learner.{key}={value}" for key, value in learners[2].items()]
    again = ("--until-balanced=2.4", "--seconds=60", f"--seed={run['seed']}", *sets)
    assert run_fast(tmp_path / "run", *again)[0]["falls"] == run["falls"] > 0

    kept = bench(tmp_path, *options)
    assert "9 found" in kept.stderr
    assert f"| batch/derived    | {table[2]['successes']} of 3" in kept.stdout


def test_every_plot_is_written(tmp_path):
    done = bench(
        tmp_path,
        "--seeds=1",
        f"--first-seed={FALLS_LIKE_THE_PAPERS}",
        "--output",
        tmp_path / "plots",
    )
    names = [*(f"figure_{number}.png" for number in (4, 5, 7, 8)), "table_2.png"]
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == names
    assert "correlation" in done.stdout


@pytest.mark.parametrize(
    ("override", "message"),
    [("learner.critic_training=batch", "fix that key"), ("learner.last_n=3", "last_m")],
)
def test_a_bad_override_is_refused(tmp_path, override, message):
    assert message in bench(tmp_path, "--set", override, status=2).stderr


@pytest.mark.parametrize("target", ["forward", "analytic"])
def test_a_trace_is_one_whole_fall_and_the_training_that_followed(target):
    sets = ("critic_training=batch", "actor_training=batch", f"critic_target={target}")
    cell = make_cell("paper", "adhdp-paper", [f"learner.{text}" for text in sets])
    trace = trace_job((cell, FALLS_LIKE_THE_PAPERS))
    assert 50 <= len(trace.angle_deg) == len(trace.after_actor) <= 100
    assert np.abs(trace.angle_deg[:-1]).max() < 12 <= abs(trace.angle_deg[-1])
    assert trace.analytic[-3:] == pytest.approx([0.81, 0.9, 1])
    assert (trace.target == trace.analytic) == (target == "analytic")
    assert np.argmax(np.diff(trace.target)) == len(trace.target) - 2
    assert np.linalg.norm(trace.after_actor) < np.linalg.norm(trace.after_critic)


def test_failed_runs_count_in_the_median_but_not_in_the_papers_mean():
    runs = [RunResult(True, falls=0), RunResult(True, falls=4), RunResult(False, falls=2)]
    row = summarise_trials(runs)
    assert (row["successes"], row["mean_trials"], row["median_trials"]["value"]) == (2, 3, 5)
    assert row["deviation_trials"] == pytest.approx(math.sqrt(8))
    cells = for_reading({"critic": "any", **summarise_trials(runs[2:])})
    assert list(cells.values()) == ["any", "0 of 1", "-", "-", "∞ [∞, ∞]", "∞"]
