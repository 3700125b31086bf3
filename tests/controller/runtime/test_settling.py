"""Whether learning has converged, and plants with slow ticks."""

import json

import gymnasium
import numpy as np
import pytest

import adhdp
from controller.cli.main import main
from controller.cli.operate import show
from controller.runtime.settling import Settling
from controller.runtime.status import status_of
from tests.in_process import armed_loop, run


class Tanks(gymnasium.Env):
    """Each has a time constant of 20 steps."""

    observation_space, action_space = (gymnasium.spaces.Box(-1, 1, (n,)) for n in (2, 1))

    def __init__(self, dt):
        self.dt = dt

    def reset(self, seed=None, options=None):
        self.levels = np.array([0.5, -0.5])
        return self.levels, {}

    def step(self, flow):
        self.levels += np.array([flow[0] - self.levels[0], self.levels[0] - self.levels[1]]) / 20
        return self.levels, 0.0, False, False, {}


def test_gains_converge_until_the_plant_changes(capsys):
    change = "plant.changes=[{at_s = 40, pole_half_length_m = 1.5}]"
    loop, verdicts = armed_loop("plant.force=continuous", change, seed=1), {}
    loop.listeners.append(settling := Settling(loop))

    def note():
        verdicts[round(loop.progress.elapsed_s)] = settling.status().get("converged")

    run(loop, note, most_s=47)
    assert [verdicts[at_s] for at_s in (20, 39, 46)] == [False, True, False]
    rest = {"state_dir": "state", "dropped_telemetry_rows": 0}
    show(status_of(loop, None) | settling.status() | rest, as_json=False)
    assert "Learning has not converged: the gains have lately moved by" in capsys.readouterr().out


def test_frozen_weights_do_not_pass_for_converged_and_eval_gives_their_cost(tmp_path, capsys):
    options = {"fast": True, "seed": 1, "state_dir": tmp_path}
    assert (
        adhdp.run({"learner": {"kind": "lqr"}}, seconds=1, **options).summary["converged"] is False
    )
    frozen = adhdp.run({"learner": {"kind": "lqr"}}, seconds=35, frozen=True, **options)
    assert (frozen.summary["balanced"], frozen.summary["converged"]) == (True, None)

    assert main(["eval", str(tmp_path), "--starts=2", "--seconds=35", "--seed=5", "--json"]) == 0
    scored, recorded = json.loads(capsys.readouterr().out), np.nansum(frozen.ticks()["utility"])
    assert scored["costs"] == pytest.approx([recorded] * 2, rel=0.2)
    assert scored["cost_per_s"] == pytest.approx(sum(scored["costs"]) / 70)


@pytest.mark.parametrize("period_s", [1, 10])
def test_slow_tanks_are_learned(tmp_path, period_s):
    options = {"fast": True, "seed": 1, "state_dir": tmp_path}
    result = adhdp.run(Tanks(period_s), seconds=500 * period_s, **options)
    assert result.summary["balanced"]
    assert result.summary["balanced_goal_s"] == 50 * period_s
    assert abs(result.ticks()["state_obs_1"][-100:]).max() < 0.05
