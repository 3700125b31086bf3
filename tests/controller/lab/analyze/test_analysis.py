"""The analysis of real runs, against the simulators' true models."""

import json
import shutil
from pathlib import Path

import control
import numpy as np
import pytest

import adhdp
from controller.lab.analyze.margins import margins_of
from controller.lab.analyze.systems import controller_of, loop_gain
from tests.command import adhdp as command
from tests.true_plants import true_plant

CONTINUOUS = {"force": "continuous"}
MARGINS = ("gain_margin", "phase_margin_deg", "delay_margin_s")


def recorded(folder, plant, seconds, **options):
    config = {"plant": plant} | options.pop("config", {})
    return adhdp.run(config, seconds=seconds, fast=True, seed=7, state_dir=folder, **options)


def assert_true_margins(analysis, within):
    run, summary = analysis.run, analysis.summary
    loop = loop_gain(true_plant(run), controller_of(run.policies()[-1].policy))
    found = [*summary["gain_margin"], summary["phase_margin_deg"], summary["delay_margin_s"]]
    assert found == pytest.approx(margins_of(loop, run.spec.period_s)[:4], rel=within)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return adhdp.analyze(recorded(tmp_path_factory.mktemp("paper"), CONTINUOUS, 20))


def test_the_papers_plant_has_its_true_margins_and_the_best_cost(paper):
    assert_true_margins(paper, within=0.01)
    assert 1 <= paper.summary["cost"]["ratio"] < 1.05
    assert paper.summary["model"]["order"] == 4


def test_the_gains_are_those_that_gave_the_commands(paper, tmp_path):
    state_dir = shutil.copytree(paper.run.segments()[0].parents[1], tmp_path / "state")
    ticks = recorded(state_dir, CONTINUOUS, 1, frozen=True).ticks(trial=1)
    first = sum(gain * ticks[f"state_{name}"][0] for name, gain in paper.summary["gains"].items())
    assert ticks["commanded_force"][0] == pytest.approx(first, rel=0.02)
    errors = paper.summary["gain_errors"]
    assert all(0 < errors[name] < abs(gain) / 2 for name, gain in paper.summary["gains"].items())


def test_python_control_agrees_on_the_systems(paper):
    summary, closed = paper.summary, control.feedback(paper.plant, paper.controller)
    assert abs(closed.poles()).max() == pytest.approx(abs(complex(*summary["poles"][0]["z"])))
    at_crossover = complex(paper.loop(np.exp(1j * summary["crossover_rad_s"] * 0.02)))
    assert -at_crossover == pytest.approx(
        np.exp(1j * np.radians(summary["phase_margin_deg"])), 1e-3
    )
    assert (paper.plant.dt, paper.plant.input_labels) == (0.02, ["force"])


@pytest.mark.parametrize(("share", "falls"), [(0.9, False), (1.1, True)])
def test_a_gain_past_the_margin_upsets_the_simulated_loop(paper, tmp_path, share, falls):
    state_dir = shutil.copytree(paper.run.segments()[0].parents[1], tmp_path / "state")
    stronger = CONTINUOUS | {"max_force_n": 10 * share * paper.summary["gain_margin"][1]}
    efforts = recorded(state_dir, stronger, 6, frozen=True).ticks()["commanded_force"]
    assert (np.nanmax(abs(efforts[-50:])) > 0.5) == falls


def test_friction_and_a_delay_of_part_of_a_tick_do_not_bias_it(tmp_path):
    rig = {"preset": "sensorsini", "rig": {"delay_s": 0.01}, "reset": "instant"}
    goal = {"goal": {"x": {"steps": [[55, 0.08]]}}}
    analysis = adhdp.analyze(recorded(tmp_path, rig, 62, config=goal))
    assert_true_margins(analysis, within=0.15)
    summary = analysis.summary
    assert summary["model"]["delay_s"] == pytest.approx(0.01, abs=0.003)
    assert summary["integral_action"]
    (step,) = summary["steps"]
    assert (step["channel"], step["from"], step["to"]) == ("x", 0, 0.08)
    assert 0.2 < step["rise_time_s"] < step["settling_time_s"] < 5


def test_positions_alone_show_the_margins_and_the_gains_on_their_rates(tmp_path):
    analysis = adhdp.analyze(recorded(tmp_path, {"preset": "rotary"}, 20))
    assert_true_margins(analysis, within=0.1)
    assert analysis.summary["gains"]["theta"] * analysis.summary["rate_gains"]["theta"] > 0


def test_a_change_that_the_learner_takes_in_its_stride_is_followed(tmp_path):
    plant = CONTINUOUS | {"changes": [{"at_s": 10, "max_force_n": 12}]}
    analysis = adhdp.analyze(recorded(tmp_path, plant, 35))
    analysis.run.config["plant"]["max_force_n"] = 12
    assert_true_margins(analysis, within=0.02)


@pytest.mark.parametrize(
    ("plant", "seconds", "learner", "remedy"),
    [
        ({}, 10, "adhdp", "continuous"),
        (CONTINUOUS, 2, "adhdp", "Record a longer run"),
        (CONTINUOUS, 10, "lqr", "pulses"),
    ],
)
def test_what_the_data_cannot_show_is_null_with_a_remedy(tmp_path, plant, seconds, learner, remedy):
    run = recorded(tmp_path, plant, seconds, config={"learner": {"kind": learner}})
    summary = adhdp.analyze(run).summary
    assert [summary[key] for key in (*MARGINS, "poles")] == [None] * 4
    assert summary["gains"]["theta"] > 0
    assert remedy in summary["notes"][-1]


def test_a_run_with_no_trial_has_no_plant(tmp_path):
    analysis = adhdp.analyze(recorded(tmp_path, {"preset": "stepper"}, 1))
    assert (analysis.summary["gains"], analysis.summary["cost"]["measured_per_s"]) == (None, None)
    with pytest.raises(adhdp.AdhdpError, match="Record a longer run"):
        _ = analysis.plant


def test_the_command_analyses_a_run_of_the_first_release_and_draws_it(tmp_path):
    state_dir = Path(__file__).parents[2] / "storage/format_1/stepper_run"
    done = command("analyze", "--state-dir", state_dir, "--json", "--plot", tmp_path / "loop.svg")
    summary = json.loads(done.stdout)
    assert list(summary["gains"]) == ["x", "x_dot", "theta", "theta_dot"]
    assert summary["gain_margin"][0] < 1 < summary["gain_margin"][1]
    assert "Nyquist" in (tmp_path / "loop.svg").read_text()
