"""What `balanced` means, and what a running controller says of itself."""

import math
from types import SimpleNamespace

import pytest

from controller.app.running import refuse_if_endless
from controller.cli.operate import show
from controller.learning.conformance import GAME
from controller.runtime.status import status_of
from controller.terminal.view import View
from plant_adapters.cart.channels import cartpole_channels
from plant_adapters.errors import InputError
from plant_adapters.protocol import Action, Channel, Phase, PlantSpec
from tests.scripted_run import Converging, Scripted

RIG = PlantSpec("rig", 0.02, cartpole_channels(0.2), (Action("effort"),))
OPEN = PlantSpec("open", 0.02, tuple(Channel(name, "m", 1.0) for name in "abcd"), RIG.actions)
HALF_OPEN = PlantSpec("half-open", 0.02, (*OPEN.channels[:3], RIG.channels[2]), RIG.actions)


def test_a_noisy_rig_that_wanders_off_centre_is_balanced_once_its_trial_has_lasted():
    def sample_at(t):
        noise = 5 * math.sin(1000 * t)
        return {"state": [0.15 + 0.04 * math.sin(t), noise, 0.1, noise], "disturbed": t % 1 < 0.1}

    rig = Scripted(RIG, sample_at)
    progress = rig.play(100, until=lambda: rig.loop.progress.has_balanced_for(60))
    assert progress.trial.duration_s == 60


@pytest.mark.parametrize(
    ("spec", "first_channel_at", "held_s"),
    [
        (OPEN, lambda t: t, 0),
        (HALF_OPEN, lambda t: t, 0),
        (OPEN, lambda t: 2 * math.sin(10 * t), 0),
        (OPEN, lambda t: 1e30 * (t == 15), 20),
        (OPEN, lambda t: 7000 * (t < 5), 13.6),
    ],
)
def test_only_time_near_the_goal_counts(spec, first_channel_at, held_s):
    progress = Scripted(spec, lambda t: {"state": [first_channel_at(t), 0, 0, 0]}).play(20)
    balance = progress.balance(None)
    assert balance["balanced_s"] == pytest.approx(held_s, abs=0.1)
    assert balance["balanced"] or balance["not_balanced_because"].startswith("a is ")


def episodes_of_4_s(t):
    return {"phase": Phase.ENDED} if t % 4 == 0 else {}


def test_a_game_is_balanced_by_its_gains_across_episodes():
    game = Converging(GAME, episodes_of_4_s, lambda t: 2.85 if t < 12 else 0.001)
    progress = game.play(100, until=lambda: game.loop.progress.has_balanced_for(10))
    assert 22 <= game.time_s < 23.5
    assert progress.balance(10)["gain_error_bound"] == 0.001


def test_gains_that_converge_on_the_last_step_are_balanced():
    game = Converging(GAME, gain_at=lambda t: 2.85 if t < 1.5 else 0.001)
    assert game.play(1.5).balance(None)["balanced"]


@pytest.mark.parametrize(
    ("game", "why"),
    [
        (Converging(GAME, gain_at=lambda t: 0.001 if t < 19.9 else 2.85), "out by 2.9"),
        (Converging(GAME, lambda t: {"problem": "Deaf."}, lambda t: 0.001), "Deaf."),
        (Scripted(GAME), "gives no bound"),
    ],
)
def test_a_long_episode_alone_is_no_balance(game, why):
    balance = game.play(20).balance(None)
    assert not balance["balanced"]
    assert why in balance["not_balanced_because"]


def statuses(script, seconds):
    seen = []
    script.play(seconds, until=lambda: seen.append(status_of(script.loop, None)))
    return seen[1:]


def shown(status, capsys):
    storage = {"state_dir": "", "dropped_telemetry_rows": 0}
    show(status | storage, as_json=False)
    return capsys.readouterr().out


def test_status_names_the_step_and_whether_a_faults_cause_is_still_there(capsys):
    homing = {"phase": Phase.RESETTING, "activity": "homing", "state_is_known": False}
    lines = [homing, homing | {"fault": "E-stop."}, {"fault": "Unplugged."}, {}]
    first, *faults = statuses(Scripted(RIG, lambda t: lines[round(t / 0.02)]), 0.06)
    assert (first["activity"], first["state_is_known"]) == ("homing", False)
    assert "resetting (homing)" in shown(first, capsys)
    assert [(s["activity"], s["fault"], s["present_fault"]) for s in faults] == [
        (None, "E-stop.", "E-stop."),
        (None, "E-stop.", "Unplugged."),
        (None, "E-stop.", None),
    ]
    assert "Nothing prevents `adhdp arm`" in shown(faults[-1], capsys)


def test_status_is_balanced_only_while_the_trial_goes_on():
    script = Scripted(RIG, lambda t: {"phase": Phase.RESETTING} if t > 10.01 else {})
    assert [status["balanced"] for status in statuses(script, 10.02)[-3:]] == [False, True, False]


@pytest.mark.parametrize("stop_at_s", [11, 11.5])
def test_a_run_that_waits_for_a_lift_is_not_balanced_however_its_trial_ended(stop_at_s):
    waiting = {"phase": Phase.RESETTING, "waiting_for_lift": True}
    script = Scripted(RIG, lambda t: waiting if t > 11 else {})
    assert script.play(stop_at_s).balance(None)["balanced"] == (stop_at_s == 11)
    script.loop.arm()
    assert not script.play(12).balance(None)["balanced"]


def test_a_game_is_not_waited_on_if_its_learner_cannot_say_that_it_has_converged():
    refuse_if_endless(Converging(GAME).loop, 1)
    with pytest.raises(InputError, match="gives no bound"):
        refuse_if_endless(Scripted(GAME).loop, 1)


def test_the_live_view_names_the_step_and_draws_no_pole_until_the_state_is_known():
    fields = {"phase": Phase.RESETTING, "activity": "calibrating", "state_is_known": False}
    script, frames = Scripted(RIG, lambda t: fields), []
    console = SimpleNamespace(is_terminal=True, size=lambda: (80, 24), draw=frames.append)
    script.loop.listeners.append(View(script.loop, console))
    script.play(0.02)
    first, second, *_ = filter(None, frames[0])
    assert first == "The state is not known yet."
    assert second.startswith("resetting (calibrating), ")
