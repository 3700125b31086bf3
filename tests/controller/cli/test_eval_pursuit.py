import json

import numpy as np
import pytest

from controller.learning.harmon.learner import RESIDUAL_ADVANTAGE as KIND
from controller.learning.harmon.weights import Weights
from controller.storage.checkpoint_file import About, Checkpoint, Fit
from controller.storage.checkpoints import CheckpointStore
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import Game
from tests.command import adhdp

NAME = "residual-advantage"


@pytest.fixture
def checkpoint(tmp_path):
    """The exact gains of a game at 20 Hz, a rate that its config does not state."""
    spec = pursuit_spec(0.05)
    learner = KIND.build(KIND.settings(), spec, np.random.default_rng(0))
    Weights(learner.weights, spec).b[:] = -2 * Game(dt_s=0.05, evader_weight=3).exact_gains().T
    about = About(
        adhdp_version="0",
        saved_at="",
        fit=Fit.of(NAME, spec),
        config={
            "plant": {"kind": "mqtt", "simulator": {"evader_weight": 3.0}},
            "learner": {"kind": NAME},
        },
        total_updates=7,
        balanced_s=0,
    )
    series = CheckpointStore(tmp_path, spec.name, NAME, owned=True).new_series()
    series.save(Checkpoint(about, learner.snapshot()), keep=2)
    return series.newest_first()[0]


def test_a_checkpoint_is_scored_on_its_own_game_and_rate(checkpoint):
    result = json.loads(adhdp("eval", checkpoint, "--json").stdout)
    assert (result["game"]["dt_s"], result["total_updates"]) == (0.05, 7)
    assert all(result["players"][player]["error"] < 1e-12 for player in ("evader", "pursuer"))


def test_a_config_is_scored_on_its_game_with_no_broker(checkpoint, tmp_path):
    config = tmp_path / "game.toml"
    config.write_text(f'[plant]\nkind = "mqtt"\nbroker = "127.0.0.1:1"\n[learner]\nkind = "{NAME}"')
    text = adhdp("eval", config, "--state-dir", tmp_path).stdout
    error = abs(Game(dt_s=0.05, evader_weight=3).exact_gains() - Game(dt_s=0.05).exact_gains())
    assert f"The pursuer's largest gain error is {error[2:].max():.3g}, against the saddle" in text
    assert "-0.628062" in text
    assert "only the defaults" in text
    rules = ("--set=plant.broker=embedded", "--set=plant.simulator.evader_weight=3")
    told = json.loads(adhdp("eval", config, "--state-dir", tmp_path, "--json", *rules).stdout)
    assert (told["game_is_assumed"], told["players"]["pursuer"]["error"] < 1e-12) == (False, True)


def test_scripted_players_are_not_scored(checkpoint):
    straight = ("eval", checkpoint, "--set", "plant.simulator.pursuer=straight")
    text = adhdp(*straight).stdout
    assert "No score for the evader. The evader has no best response" in text
    assert "The pursuer's" not in text
    done = adhdp(*straight, "--set", "plant.simulator.evader=random", status=2)
    assert "nothing to score" in done.stderr
