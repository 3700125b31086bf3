"""best.npz holds weights that were shown to work, and the last checkpoint is never skipped."""

import threading

import pytest

from controller.learning.conformance import BALANCING, GAME
from controller.storage.checkpoint_file import About, Fit, read_checkpoint
from controller.storage.checkpointer import Checkpointer
from controller.storage.checkpoints import CheckpointSettings, CheckpointStore
from plant_adapters.protocol import Phase
from tests.scripted_run import Converging, Scripted


def checkpointer_of(script, state_dir):
    def describe(total_updates, balanced_s):
        fit, blanks = (
            Fit.of("any", script.spec),
            {"adhdp_version": "", "saved_at": "", "config": {}},
        )
        return About(fit=fit, total_updates=total_updates, balanced_s=balanced_s, **blanks)

    store = CheckpointStore(state_dir, "any", "any", owned=True)
    series = next(iter(store.all_series()), store.new_series())
    best, reserve = store.about_best(series), state_dir / "reserve"
    checkpointer = Checkpointer(script.loop, series, CheckpointSettings(), describe, best, reserve)
    script.loop.listeners.append(checkpointer)
    return checkpointer


def best_gain_after(script, seconds, state_dir):
    checkpointer = checkpointer_of(script, state_dir)
    script.play(seconds)
    checkpointer.close()
    best = checkpointer.series.best
    return read_checkpoint(best).arrays["gain"] if best.exists() else None


@pytest.mark.parametrize(
    "gain_at",
    [
        lambda t: 1.0 if t < 59.9 else -1.0,
        lambda t: 1.0 if t < 45 else -1.0,
        lambda t: -1.0 if 49.9 < t < 50.2 else 1.0,
    ],
)
def test_weights_late_in_a_record_trial_get_no_credit_for_the_earlier_ones(tmp_path, gain_at):
    assert best_gain_after(Scripted(BALANCING, gain_at=gain_at), 60, tmp_path) == 1


def test_only_weights_that_hold_for_longer_replace_the_best_of_an_earlier_run(tmp_path):
    for gain, seconds, best in ((1, 21, 1), (2, 16, 1), (3, 26, 3)):
        script = Scripted(BALANCING, gain_at=lambda t, gain=gain: gain)
        assert best_gain_after(script, seconds, tmp_path) == best


@pytest.mark.parametrize(
    ("fields", "best"),
    [({"phase": Phase.FELL}, None), ({"phase": Phase.ENDED}, 1)],
)
def test_credit_outlasts_a_time_limit_and_not_a_fall(tmp_path, fields, best):
    script = Scripted(BALANCING, lambda t: fields if t % 4 < 0.05 else {})
    assert best_gain_after(script, 20, tmp_path) == best


def test_a_pole_that_a_hand_holds_is_no_credit(tmp_path):
    script = Scripted(BALANCING, lambda t: {"disturbed": t > 1})
    assert best_gain_after(script, 20, tmp_path) is None


def test_in_a_game_the_best_has_the_smallest_bound_or_is_the_last_to_have_converged(tmp_path):
    for bound, best in ((0.5, 0.5), (0.1, 0.1), (2.85, 0.1), (0.001, 0.001), (0.002, 0.002)):
        script = Converging(GAME, gain_at=lambda t, bound=bound: bound)
        assert best_gain_after(script, 0.5, tmp_path) == best


def test_the_last_checkpoint_is_written_though_a_stall_has_filled_the_queue(tmp_path):
    script, disk = Scripted(BALANCING), threading.Event()
    checkpointer = checkpointer_of(script, tmp_path)
    while checkpointer.background.submit(disk.wait, wait_s=0.1):
        pass
    progress = script.play(1)
    threading.Timer(0.2, disk.set).start()
    checkpointer.close()
    (last,) = checkpointer.series.newest_first()
    assert read_checkpoint(last).about.total_updates == progress.total_updates == 50
