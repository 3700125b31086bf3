"""Through the real loop."""

import json

import numpy as np
from PIL import Image

import adhdp
from controller.cli.main import main

SWING = {"kind": "hdp-swing"}
ROTARY = {"plant": {"preset": "rotary"}, "learner": SWING}


def run(config, state_dir, **options):
    return adhdp.run(config, fast=True, seed=0, state_dir=state_dir, **options)


def test_a_cart_starts_from_hanging_and_is_balanced_only_once_the_pole_is_up(tmp_path):
    plant = {"preset": "stepper", "reset": "instant"}
    result = run({"plant": plant, "learner": SWING}, tmp_path, until_balanced=2)
    summary, ticks = result.summary, result.ticks()
    angle = abs(ticks["state_theta"][ticks["trial"] == 1])
    assert angle[:5].min() > 3.12
    assert summary["swing_up_s"] == round(0.02 * (np.nonzero(angle > 0.2094)[0][-1] + 1), 6)
    assert summary["swing_up_s"] < 5 < summary["longest_trial_s"] + 1.5
    assert (summary["balanced"], summary["falls"]) == (True, 0)


def test_a_fall_is_counted_and_it_swings_up_again_with_no_reset(tmp_path):
    result = run(ROTARY | {"script": [{"at_s": 4, "kick": {"theta_dot": 10}}]}, tmp_path, seconds=8)
    summary = result.summary
    assert (summary["falls"], summary["trials"]) == (1, 2)
    assert 4 < summary["swing_up_s"] < 7
    assert len(set(result.ticks()["mode"][5:])) == 1


def test_eval_ends_a_start_at_its_first_fall(tmp_path, capsys):
    run(ROTARY, tmp_path, seconds=3)
    kicks = ", ".join(f"{{at_s = {at_s}, kick = {{theta_dot = 10}}}}" for at_s in (2.5, 5, 7.5))
    settings = ["plant.preset=rotary", "learner.kind=hdp-swing", f"script=[{kicks}]"]
    options = [f"--state-dir={tmp_path}", "--starts=1", "--seconds=4", "--seed=0"]
    main(["eval", *options, *(f"--set={setting}" for setting in settings)])
    assert "failed after 2.5" in "".join(capsys.readouterr())


def test_it_follows_a_goal_and_exports_only_its_actor(tmp_path, capsys):
    result = run(ROTARY | {"goal": {"arm": 0.8}}, tmp_path, seconds=10)
    assert abs(result.ticks()["state_arm"][-100:].mean() - 0.8) < 0.03
    path = tmp_path / "policy.json"
    assert main(["export", "policy", "--state-dir", str(tmp_path), "--output", str(path)]) == 0
    assert "cannot swing the pole up" in json.loads(path.read_text())["scope"]
    assert "cannot swing the pole up" in "".join(capsys.readouterr())


def test_a_learned_reset_stands_the_pole_up_for_each_trial_of_another_learner(tmp_path):
    plant = {"preset": "rotary", "reset": "learned"}
    script = [{"at_s": 7, "kick": {"theta_dot": 10}}]
    result = run({"plant": plant, "script": script}, tmp_path, seconds=11)
    ticks = result.ticks()
    _, starts = np.unique(ticks["trial"], return_index=True)
    assert result.summary["trials"] >= 2
    assert abs(ticks["state_theta"][starts[1:]]).max() < 0.1
    assert abs(ticks["state_arm"]).max() < 2


def test_a_cart_with_a_learned_reset_stops_a_learner_that_gets_nowhere(tmp_path):
    plant = {"preset": "sensorsini", "reset": "learned", "stalled_trials": 1}
    config = {"plant": plant, "learner": {"kind": "adhdp-paper"}}
    summary = run(config, tmp_path, seconds=120).summary
    assert "stalled_trials" in summary["fault"]


def test_a_pole_that_never_comes_up_is_a_fault(tmp_path):
    plant = {"preset": "stepper", "swing_up_timeout_s": 1.0}
    for config in ({"plant": plant, "learner": SWING}, {"plant": plant | {"reset": "learned"}}):
        assert (
            "did not get the pole up within 1 s"
            in run(config, tmp_path, seconds=99).summary["fault"]
        )


def test_the_report_and_an_animation_show_the_swing_up(tmp_path):
    run(ROTARY, tmp_path, until_balanced=1.2)
    page, animation = tmp_path / "report.html", tmp_path / "swing.gif"
    assert main(["report", str(tmp_path), "--output", str(page)]) == 0
    assert 'alt="The first swing-up"' in page.read_text()
    assert "The pole was up to stay after" in page.read_text()
    assert main(["export", "animation", str(tmp_path), "--output", str(animation)]) == 0
    with Image.open(animation) as frames:
        heights = []
        for at in (0, frames.n_frames - 1):
            frames.seek(at)
            red, _, blue = np.array(frames.convert("RGB"), int).transpose(2, 0, 1)
            heights.append(np.nonzero(red - blue > 150)[0].mean() / frames.height)
    assert heights[0] > 0.65 > 0.4 > heights[1]
