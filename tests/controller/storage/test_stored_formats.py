"""Files written in each format must go on opening. Never regenerate the ones in format_*/."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from controller.app.building import build
from controller.app.weights import restore_weights
from controller.config import parse_config
from controller.storage import checkpoint_file, segment
from controller.storage.checkpoint_file import Fit, read_checkpoint
from controller.storage.telemetry_migration import SENTENCES
from controller.storage.telemetry_reader import list_runs, open_run
from plant_adapters.cart import calibration as calibration_file
from plant_adapters.cart.calibration import load_calibration
from plant_adapters.cart.events import CalibrationEvent
from plant_adapters.errors import InputError
from sim.cartpole import CartPole, State
from sim.pursuit import Game
from tests.command import run_fast
from tests.in_process import armed_loop, balances
from tests.wild_samples import Pursuit

FORMAT_1 = Path(__file__).with_name("format_1")


def restored(name, folder=FORMAT_1):
    path = folder / f"{name}.npz"
    config = parse_config(read_checkpoint(path).about.config)
    plant, learner = build(config, np.random.default_rng(0), fast=False)
    restore_weights(learner, Fit.of(config.learner_name, plant.spec), None, str(path))
    return learner


@pytest.mark.parametrize(
    "path",
    sorted(FORMAT_1.parent.glob("format_*/*.npz")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_checkpoint_loads_whole(path):
    snapshot = restored(path.stem, path.parent).snapshot()
    np.testing.assert_equal(snapshot, read_checkpoint(path).arrays)
    with np.load(path) as stored:
        for name in {"actor", "critic", "exploration.rng"} & set(stored):
            np.testing.assert_equal(snapshot[name], stored[name])


@pytest.mark.parametrize("name", ["adhdp", "hdp"])
def test_a_fit_of_format_1_goes_on_learning_from_where_it_was(name):
    loop = armed_loop(f"learner.kind={name}")
    loop.learner.restore(restored(name).snapshot())
    before = loop.learner.actor
    assert balances(loop, 5)
    assert loop.progress.falls == 0
    np.testing.assert_allclose(loop.learner.actor, before, atol=0.2 * abs(before).max())


@pytest.mark.parametrize("name", ["adhdp", "hdp"])
def test_a_games_fit_of_format_1_keeps_its_answer_and_finds_a_margin(name):
    game = Pursuit(name)
    game.learner.restore(restored(f"{name}-pursuit").snapshot())
    game.learner.actor = np.zeros((4, 4))
    assert game.play(10) < 1e-6
    assert game.learner.convergence() == (False, None)
    assert game.play(70) < 1e-6
    assert game.learner.convergence().converged


def test_stored_weights_still_mean_what_they_did(tmp_path):
    options = ("--from", FORMAT_1 / "adhdp.npz", "--frozen", "--until-balanced=30", "--seconds=31")
    assert run_fast(tmp_path, *options, "--seed=0")[0]["falls"] == 0
    np.testing.assert_allclose(restored("adhdp-pursuit").actor, Game().exact_gains(), atol=1e-6)


def test_the_first_proven_weights_take_over_from_a_best_of_format_1_which_is_kept(tmp_path):
    (old := tmp_path / "checkpoints/paper/adhdp/001").mkdir(parents=True)
    for name in ("000001.npz", "best.npz"):
        shutil.copy(FORMAT_1 / "adhdp.npz", old / name)
    assert run_fast(tmp_path, "--seconds=12", "--seed=0")[0]["resumed"]
    assert {path.read_bytes() for path in old.iterdir()} == {(FORMAT_1 / "adhdp.npz").read_bytes()}
    assert read_checkpoint(old.with_name("002") / "best.npz").about.balanced_s in (5, 10)


def test_a_state_directory_of_the_first_release_opens_whole_and_resumes(tmp_path):
    state = shutil.copytree(FORMAT_1 / "stepper_run", tmp_path / "state")
    before = {path: path.read_bytes() for path in state.rglob("*.[ns]*")}
    summary, _ = run_fast(state, "--set=plant.preset=stepper", "--until-balanced=10", "--seed=2")
    assert (summary["resumed"], summary["falls"], summary["balanced"]) == (True, 0, True)
    assert {path: path.read_bytes() for path in before} == before

    old, new = list_runs(state)
    assert new.resumed.total_updates == 1193 < summary["total_updates"]
    assert not any(event.is_a(CalibrationEvent.MEASURING) for event in new.events())
    with segment.opened_to_read(old.segments()[0]) as database:
        stored = np.array(database.execute("SELECT * FROM ticks").fetchall(), float)
    np.testing.assert_equal(np.column_stack(list(old.ticks().values())), stored)
    told = [(event.name, event.values) for event in old.events() if event.kind == "calibration"]
    assert told[1:] == [("seeking_ends", {}), ("measuring", {}), ("calibrated", {"dead_zone": 0})]
    assert all(
        CalibrationEvent[name.upper()] for topic, name in SENTENCES if topic == "calibration"
    )


def test_a_calibration_loads(tmp_path):
    calibration = load_calibration(Path(shutil.copy(FORMAT_1 / "calibration.json", tmp_path)))
    assert calibration.model.pole_omega_rad_s == pytest.approx(7.0, rel=0.01)


@pytest.mark.parametrize(
    ("module", "pattern"),
    [(checkpoint_file, "*.npz"), (segment, "*.sqlite"), (calibration_file, "*.json")],
)
def test_every_version_of_every_format_has_a_sample(module, pattern):
    for version in range(1, module.FORMAT_VERSION + 1):
        assert list(FORMAT_1.with_name(f"format_{version}").glob(pattern))


def test_stored_telemetry_still_means_what_it_did():
    run = open_run(FORMAT_1 / "telemetry.sqlite")
    assert (run.seed, run.spec.name, len(run.trials()), len(run.events())) == (3, "paper", 11, 14)
    ticks = run.ticks(trial=1)
    states = np.column_stack([ticks[f"state_{name}"] for name in State._fields])
    after = CartPole().step(State(*states[0]), 10 * ticks["applied_force"][0], 0.02)
    np.testing.assert_allclose(after, states[1])


def test_format_2_holds_what_a_run_resumed_and_how_it_ended():
    run = open_run(FORMAT_1.with_name("format_2") / "telemetry.sqlite")
    assert run.resumed == ("state/checkpoints/paper/adhdp-paper/001/000001.npz", 44)
    assert (run.summary()["falls"], run.summary()["balanced"]) == (10, False)


def test_format_1_gives_the_same_from_its_log(tmp_path):
    fresh = open_run(FORMAT_1 / "telemetry.sqlite")
    assert (fresh.resumed, fresh.start_is_known, fresh.summary()) == (None, True, None)
    path = shutil.copy(FORMAT_1 / "telemetry.sqlite", tmp_path)
    lines = [
        ("run", "Resumed from a, b/001/000002.npz, which has had 70 updates."),
        ("checkpoint", "Rolled back to 'best', the weights of update 9."),
    ]
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO events VALUES (0, 0, 'info', ?, ?)", lines)
    run = open_run(path)
    assert (run.resumed, run.events()[-1].kind) == (("a, b/001/000002.npz", 70), "rollback")


def test_the_tables_cannot_change_without_a_new_version(tmp_path):
    sample = FORMAT_1.with_name(f"format_{segment.FORMAT_VERSION}") / "telemetry.sqlite"
    segment.Segment(tmp_path / "new", open_run(sample).spec, [None] * 9).close()
    schemas = []
    for path in (sample, tmp_path / "new"):
        with segment.opened_to_read(path) as database:
            schemas.append(database.execute("SELECT sql FROM sqlite_schema").fetchall())
    assert schemas[0] == schemas[1]


def test_a_run_refuses_a_newer_calibration_and_leaves_it_and_newer_telemetry_untouched(tmp_path):
    calibration = tmp_path / "calibration/stepper.json"
    telemetry = tmp_path / "telemetry/20270102T000000.000Z_00001.sqlite"
    for path in (calibration, telemetry):
        path.parent.mkdir()
    calibration.write_text('{"format": 99}')
    shutil.copy(FORMAT_1 / "telemetry.sqlite", telemetry)
    # As a killed run leaves it, with a log that this version would otherwise fold in.
    newer = "PRAGMA journal_mode = WAL; PRAGMA user_version = 99"
    killed = f"(d := sqlite3.connect(sys.argv[1])).executescript({newer!r}); os._exit(0)"
    subprocess.run([sys.executable, "-c", f"import os, sqlite3, sys; {killed}", telemetry])
    before = {
        path: path.read_bytes() for path in (calibration, telemetry, Path(f"{telemetry}-wal"))
    }

    _, log = run_fast(tmp_path, "--set=plant.preset=stepper", "--seconds=1", status=2)
    assert "calibration format 99" in log
    with pytest.raises(InputError, match="format 99"):
        open_run(telemetry)
    assert {path: path.read_bytes() for path in before} == before
