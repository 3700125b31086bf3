import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

from controller.cli.main import main
from controller.lab.identify.telemetry_log import LOCATED, ROUGH, read_run
from controller.runtime.supervisor import TRIAL_MODES
from controller.storage.telemetry_reader import open_run
from plant_adapters.cart.calibration import load_calibration
from tests.command import adhdp, run_fast
from tests.rig_logs import CSV_OPTIONS, as_csv, plain_rig, record, truth
from tests.virtual_rig import VirtualRig

RECORDINGS = Path(__file__).parents[4] / "shared/data/pendule_pi"
HEADLINES = ("top_speed_m_s", "lag_s", "dead_zone", "pole_omega_rad_s")
EXPORTED_COLUMNS = (
    *("--time=time_s", "--command=applied_effort", "--full-scale=1"),
    *("--position=state_x", "--angle=state_theta"),
)
# Its channel scale lies halfway between two of those that a checkpoint can tell apart.
RIG = plain_rig("sensorsini").changed(delay_s=0.01, motor_sign=-1, half_track_m=0.1823685)


@pytest.fixture
def identify(capsys):
    def call(*arguments, status=0):
        assert main(["identify", *map(str, arguments), "--json"]) == status, capsys.readouterr().err
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return call


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(as_csv(record(RIG, seconds=6)))
    return path


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    state_dir = tmp_path_factory.mktemp("state")
    rig = (f"plant.rig.{key}={json.dumps(value)}" for key, value in RIG)
    keys = ("plant.preset=sensorsini", "plant.reset=manual", "learner.kind=lqr", *rig)
    options = (f"--set={key}" for key in (*keys, "telemetry.segment_minutes=0.2"))
    run_fast(state_dir, *options, "--until-balanced=30", "--seconds=200")
    return state_dir


def assert_right(found, within):
    true = truth(RIG)
    assert [found[name] for name in HEADLINES] == pytest.approx(
        [true[name] for name in HEADLINES], rel=within
    )


@pytest.mark.skipif(not RECORDINGS.exists(), reason="the recordings are not here")
def test_the_recordings_of_a_real_rig(identify):
    columns = ("--time=time_us:us", "--command=pwm", "--position=position", "--angle=angle")
    found = identify(RECORDINGS / "motion.csv", *columns, "--full-scale=255")
    assert 0.56 <= found["top_speed_m_s"] <= 0.62
    assert 0.05 <= found["dead_zone"] <= 0.08
    assert 0.035 <= found["lag_s"] <= 0.05
    assert found["pole_omega_rad_s"] == pytest.approx(4.69, rel=0.02)

    found = identify(RECORDINGS / "free_swing.csv", "--time=time_us", "--angle=angle:4000/turn")
    assert [found[name] for name in HEADLINES] == [None] * 3 + [pytest.approx(4.69, rel=0.02)]


def test_a_twins_checkpoint_fits_the_serial_rig(log, tmp_path):
    twin, plot = tmp_path / "twin.toml", tmp_path / "fit.svg"
    with VirtualRig(tmp_path, **RIG.model_dump()) as rig:
        config = rig.config(max_effort=0.8, loop={"rate_hz": 40}, learner={"history_s": 0.1})
        outputs = (f"--twin={twin}", f"--plot={plot}")
        done = adhdp("identify", log, *CSV_OPTIONS, f"--rig={config}", *outputs)
        assert "A positive command lowers the position." in done.stdout
        assert "simulated" in plot.read_text()
        assert tomllib.loads(twin.read_text())["plant"]["max_effort"] == 0.8

        learned, _ = run_fast(tmp_path / "twin", twin, "--until-balanced=2", "--seconds=300")
        checkpoint = max(tmp_path.glob("twin/checkpoints/*/*/*/[0-9]*.npz"))
        options = (f"--from={checkpoint}", f"--state-dir={tmp_path / 'rig'}", "--seconds=0.1")
        attached = json.loads(adhdp("run", config, *options, "--json", status=None).stdout)
    assert attached["resumed"]
    assert attached["total_updates"] == learned["total_updates"] > 0


def test_a_runs_telemetry_and_its_export_give_the_rig(identify, state, tmp_path):
    twin, exported = tmp_path / "twin.toml", tmp_path / "ticks.csv"
    assert_right(identify("--state-dir", state, "--twin", twin), within=0.03)
    written = tomllib.loads(twin.read_text())
    assert written["plant"]["rig"]["half_track_m"] == pytest.approx(RIG.half_track_m, abs=1e-6)
    assert written["learner"] == {"kind": "lqr"}

    adhdp("export", "telemetry", "--format=csv", f"--output={exported}", f"--state-dir={state}")
    assert_right(identify(exported, *EXPORTED_COLUMNS), within=0.05)


def test_the_calibrations_events_are_understood(state):
    """They are all that says which ticks are rough, and which dead zone a trial leaves out."""
    run = open_run(state)
    assert [sum(e.is_a(*kinds) for e in run.events()) for kinds in (ROUGH, LOCATED)] == [3, 2]

    log, trial = read_run(run), run.ticks(trial=1)
    driven = abs(trial["applied_effort"]) > 0
    driven[:10] = driven[-1] = False
    sent = log.effort[np.isin(log.time_s, trial["time_s"][driven])]
    dead_zone = load_calibration(state / "calibration/sensorsini.json").model.dead_zone
    assert abs(sent - trial["applied_effort"][driven]) == pytest.approx(dead_zone, abs=1e-3)
    assert not log.beyond_dead_zone.any()


def test_the_telemetry_of_a_cart_that_coasts_under_a_heavy_pole(identify, tmp_path):
    rig = RIG.changed(coasts=True, pole_share=0.25, friction_m_s2=2.0, half_track_m=0.3)
    options = (f"--set=plant.rig.{key}={json.dumps(value)}" for key, value in rig)
    limits = ("--until-balanced=10", "--seconds=200")
    run_fast(tmp_path, "--set=plant.preset=sensorsini", *options, *limits)
    found, true = identify("--state-dir", tmp_path), truth(rig)
    names = (*HEADLINES, "coasting", "pole_share")
    assert [found[name] for name in names] == pytest.approx([true[n] for n in names], rel=0.05)

    run = open_run(tmp_path)
    log, ticks = read_run(run), run.ticks()
    is_slight = (ticks["applied_effort"] == 0) & (abs(ticks["commanded_effort"]) > 0)
    is_slight &= np.isin(ticks["mode"], list(TRIAL_MODES))
    slight = log.effort[np.isin(log.time_s, ticks["time_s"][is_slight])]
    assert len(slight) == np.count_nonzero(slight) > 0


def test_trials_without_their_calibration_give_no_cart(identify, state, tmp_path):
    """They once gave a dead zone of zero, or a top speed a sixth too low, with narrow margins."""
    segment, trial = sorted(state.glob("telemetry/*.sqlite"))[-2], tmp_path / "trial.csv"
    adhdp("export", "telemetry", segment, "--output", trial)
    for found in (identify(segment), identify(trial, *EXPORTED_COLUMNS)):
        assert [found[name] for name in HEADLINES[:3]] == [None] * 3
        assert "only trials" in found["undetermined"]["dead_zone"]


def test_without_the_angle_the_pole_is_null_and_the_twin_has_a_typical_one(identify, log, tmp_path):
    options = [option for option in CSV_OPTIONS if "angle" not in option]
    found = identify(log, *options)
    assert found["top_speed_m_s"] == pytest.approx(truth(RIG)["top_speed_m_s"], rel=0.02)
    assert found["pole_omega_rad_s"] is None
    assert found["undetermined"]["pole_omega_rad_s"] == "The log has no angles."
    twin = tmp_path / "twin.toml"
    assert "has a typical one" in adhdp("identify", log, *options, f"--twin={twin}").stderr
    assert "pole_omega_rad_s = 6.0  # the log does not determine it" in twin.read_text()
    summary, _ = run_fast(tmp_path / "twin", twin, "--until-balanced=5", "--seconds=300")
    assert summary["balanced"]


def test_without_the_cart_there_is_no_twin(identify, log, tmp_path):
    twin = tmp_path / "twin.toml"
    error = identify(log, "--time=t:us", "--angle=angle:deg", "--twin", twin, status=2)
    assert "A twin needs the drive" in error
    assert not twin.exists()


def test_a_twin_replaces_no_file(identify, log):
    before = log.read_text()
    assert "exists" in identify(log, *CSV_OPTIONS, "--twin", log, status=2)
    assert log.read_text() == before


def test_bad_usage_names_the_remedy(identify, log, tmp_path):
    assert "--time" in identify(log, status=2)
    assert "--full-scale" in identify(log, *CSV_OPTIONS[:-1], status=2)
    assert "no such file" in identify(tmp_path / "absent.csv", *CSV_OPTIONS, status=2)
    assert "no telemetry" in identify(tmp_path, status=2)
    assert ".png" in identify(log, *CSV_OPTIONS, "--plot=fit.doc", status=2)
