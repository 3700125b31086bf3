"""`adhdp set` and the API's experiments on a running controller, and a goal in an export."""

import json

import numpy as np
import pytest

import adhdp as api
from controller.storage.telemetry_reader import open_run
from tests.command import adhdp, run_fast, started, status_when
from tests.controller.cli.test_export_policy import in_c


def test_changes_act_at_once_and_outlast_a_restart_until_the_config_says_otherwise(tmp_path):
    def goal_after_restart(**options):
        result = api.run(config, seconds=0.1, fast=True, state_dir=tmp_path, **options)
        return result.ticks()["goal_x"][-1]

    (config := tmp_path / "rig.toml").write_text('learner.kind = "lqr"\ngoal.x = 0.5')
    with started("run", config, "--state-dir", tmp_path) as process:
        status_when(tmp_path, process, lambda status: status["trial_s"])
        controller = api.connect(tmp_path)
        controller.set({"goal": {"x": np.float64(-1)}})
        assert controller.reset()["goal"] == {"x": 0.5}
        done = adhdp("set", "goal.x=0.1", "learner.weights.x=4", "--state-dir", tmp_path)
        assert "Goal: x = 0.1" in done.stdout
        for bad in ({"goal.x": 0.2, "learner.weights.y": 1}, {"goal.x": 9}, {"loop.rate_hz": 9}):
            with pytest.raises(api.InputError):
                controller.set(bad)
        assert controller.kick(theta_dot=0.1)["goal"] == {"x": 0.1}
        controller.pulse(force=0.2, seconds=0.04)
        controller.stop()
        with pytest.raises(api.AdhdpError, match="disarmed"):
            controller.pulse(force=0.2)
        process.terminate()
        process.wait()

    events = [event for event in open_run(tmp_path).events() if event.kind == "task"]
    assert [e.name for e in events] == ["changed", "reset", "changed", "kicked", "pulsed"]
    assert events[2].values["changes"] == {"goal.x": 0.1, "learner.weights.x": 4}
    assert goal_after_restart() == 0.1
    config.write_text('learner.kind = "lqr"\ngoal.x = 0.7')
    assert goal_after_restart() == 0.7


def test_new_weights_change_frozen_gains_and_are_stored_without_a_lasting_freeze(tmp_path):
    def gain_on_x():
        done = adhdp("export", "policy", "--state-dir", tmp_path, "--output=-", "--format=json")
        return json.loads(done.stdout)["layers"][0]["weights"][0][0]

    api.run(seconds=8, fast=True, seed=1, state_dir=tmp_path)
    before = gain_on_x()
    with started("run", "--frozen", "--state-dir", tmp_path) as process:
        status_when(tmp_path, process)
        api.connect(tmp_path).set({"learner.weights.x": 20})
    assert gain_on_x() > 2 * before > 0
    assert not api.run(seconds=0.1, fast=True, state_dir=tmp_path).summary["frozen"]


@pytest.mark.parametrize("plant", ["plant.force=bang-bang", "plant.preset=rotary"])
def test_an_exported_policy_gives_the_frozen_controllers_commands(tmp_path, plant):
    goal = "goal.x=0.8" if "force" in plant else "goal.arm=0.5"
    keys = ("--seed=1", f"--set={plant}", f"--set={goal}")
    run_fast(tmp_path, "--seconds=12", *keys)
    run_fast(tmp_path, "--seconds=4", "--frozen", *keys)
    export = ("export", "policy", "--state-dir", tmp_path, "--output=-")
    document, header = (adhdp(*export, f"--format={form}").stdout for form in ("json", "c"))
    document = json.loads(document)
    assert (document["format"], document["goal"]["values"]) == (2, [float(goal[-3:])])

    ticks, action = open_run(tmp_path).ticks(trial=1), document["actions"][0]["name"]
    samples = np.column_stack([ticks[f"state_{c['name']}"] for c in document["channels"]])[:-1]
    applied = ticks[f"applied_{action}"][:-1]
    steps = [(2 * (at > 0), sample, [applied[at - 1]]) for at, sample in enumerate(samples)]
    actions, _ = in_c(header, steps, tmp_path)
    assert actions[:, 1] == pytest.approx(applied, abs=1e-9)
    assert samples[-1, 0] > 0.5 * document["goal"]["values"][0]
