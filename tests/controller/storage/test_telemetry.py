import json
import logging
import shutil
import signal
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from controller.runtime.events import ModeEvent
from controller.storage.checkpoint_file import read_checkpoint
from controller.storage.telemetry_reader import open_run
from plant_adapters.events import ERROR, EventKind, listening
from sim.cartpole import CartPole, State
from tests.command import adhdp, query, recorded_ticks, run_fast, started
from tests.in_process import armed_loop
from tests.recorded import recorder
from tests.virtual_rig import wait_for


def test_every_tick_trial_and_event_is_recorded(tmp_path):
    summary, log = run_fast(
        tmp_path, "--seconds", 20, "--seed", 3, "--set=learner.kind=adhdp-paper"
    )
    assert query(tmp_path, "SELECT tick FROM ticks") == [(n,) for n in range(1, 1001)]
    assert query(tmp_path, "SELECT count(*), sum(outcome = 'fell') FROM trials") == [
        (summary["trials"], summary["falls"])
    ]
    assert query(tmp_path, "SELECT sum(utility) FROM ticks") == [(summary["falls"],)]
    assert summary["falls"] > 0
    events = [message for (message,) in query(tmp_path, "SELECT message FROM events")]
    assert events == [line.split(" ", 1)[1] for line in log.splitlines()]
    ((seed, made_by, config),) = query(tmp_path, "SELECT seed, adhdp_version, config FROM run")
    assert (seed, made_by) == (3, version("adhdp"))
    assert json.loads(config)["learner"]["critic_epochs"] == 5


class HeaterEvent(EventKind, topic="heater"):
    TOO_HOT = ERROR, "The block is at {celsius:.0f} C.", "Check the fan."


async def test_a_fault_is_stored_with_its_kind_and_values_and_plain_text_still_is(tmp_path):
    loop = armed_loop()
    telemetry = recorder(tmp_path, loop.plant.spec)
    loop.listeners.append(telemetry)
    hot = HeaterEvent.TOO_HOT(celsius=np.float32(91), seen=np.array([1, np.nan]), port=Path("a"))
    with listening(telemetry.on_event):
        await loop.run(lambda: loop.progress.ticks == 3)
        ModeEvent.FAULT.emit(cause=hot)
        ModeEvent.FAULT.emit(cause="Words {only}.")
        logging.getLogger("adhdp.oven").warning("At %d.", 5)
    telemetry.finish()

    typed, plain, logged = open_run(tmp_path).events()
    assert typed.is_a(ModeEvent.FAULT)
    assert typed.message.endswith("The block is at 91 C. Check the fan.")
    values = {"celsius": 91, "seen": [1, None], "port": "a"}
    assert typed.values == {"cause": {"name": "too_hot", "values": values}}
    assert plain.values == {"cause": "Words {only}."}
    assert (logged.name, logged[2:]) == ("message", ("warning", "oven", "At 5."))


def test_the_policy_is_recorded_ever_less_often_and_as_the_run_ends(tmp_path):
    summary, _ = run_fast(tmp_path, "--seconds", 60, "--seed", 0)
    policies = open_run(tmp_path).policies()
    gaps = np.diff([stored.tick for stored in policies])
    assert gaps[0] < 20 < 100 < gaps.max() < 200
    assert (policies[-1].total_updates, policies[-1].converged) == (
        summary["total_updates"],
        summary["converged"],
    )
    weights = read_checkpoint(max(tmp_path.glob("**/0*.npz"))).arrays["actor"]
    np.testing.assert_equal(policies[-1].policy.layers[0].weights, weights)


def test_a_rows_applied_action_leads_to_the_next_rows_state(tmp_path):
    run_fast(tmp_path, "--seconds", 5, "--seed", 0)
    rows = query(
        tmp_path,
        "SELECT name, commanded_force, applied_force, state_x, state_x_dot, state_theta, "
        "state_theta_dot FROM ticks JOIN modes USING (mode) ORDER BY tick",
    )
    steps = [(a, b) for a, b in pairwise(rows) if a[0] == "learning"]
    assert len(steps) > 200
    for (_, commanded, applied, *state), after in steps:
        assert applied == (1 if commanded >= 0 else -1)
        assert CartPole().step(State(*state), 10 * applied, 0.02) == after[3:]


def test_each_segment_is_one_file_that_stands_alone(tmp_path):
    run_fast(tmp_path, "--seconds", 150, "--set", "telemetry.segment_minutes=1")
    assert query(tmp_path, "SELECT count(*) FROM ticks") == [(3000,), (3000,), (1500,)]
    first, second, third = sorted((tmp_path / "telemetry").iterdir())
    first.unlink()
    third.unlink()
    assert query(tmp_path, "SELECT min(tick), (SELECT count(*) FROM run) FROM ticks") == [(3001, 1)]
    assert query(tmp_path, "PRAGMA user_version") == [(3,)]
    assert second.stat().st_size / 3000 < 120


def test_what_was_read_live_survives_kill_9_and_the_next_run_resumes(tmp_path):
    state_dir = tmp_path / "state"
    with started("run", "--state-dir", state_dir, "--set=checkpoints.interval_s=0.1") as process:
        wait_for(lambda: recorded_ticks(state_dir) > 50 and list(state_dir.glob("**/0*.npz")))
        seen = recorded_ticks(state_dir)
        process.send_signal(signal.SIGKILL)
    for path in state_dir.glob("**/*.npz"):
        assert read_checkpoint(path).about.total_updates > 0
    (killed,) = state_dir.glob("telemetry/*.sqlite")
    assert run_fast(state_dir, "--seconds", 1)[0]["resumed"]

    archive = tmp_path / "archive"
    (archive / "telemetry").mkdir(parents=True)
    shutil.move(killed, archive / "telemetry")
    assert recorded_ticks(archive) >= seen
    assert query(archive, "PRAGMA integrity_check") == [("ok",)]


def test_control_goes_on_when_telemetry_cannot_be_written(tmp_path):
    (tmp_path / "telemetry").write_text("in the way")
    summary, log = run_fast(tmp_path, "--seconds", 30, status=1)
    assert summary["ticks"] == summary["dropped_telemetry_ticks"] == 1500
    assert log.count("Cannot write telemetry") == 1


@pytest.mark.parametrize("enabled", [True, False])
def test_telemetry_can_be_turned_off(tmp_path, enabled):
    setting = f"--set=telemetry.enabled={str(enabled).lower()}"
    adhdp("run", "--fast", "--seconds", 1, "--state-dir", tmp_path, setting)
    assert recorded_ticks(tmp_path) == 50 * enabled
