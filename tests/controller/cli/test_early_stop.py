"""A stop at any moment after a launch leaves the plant unmoved. These tests get no reruns."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from controller.app.operating import Target
from controller.app.stopping import stop_watched
from controller.runtime.control_client import ask
from tests.command import adhdp, started, status_when
from tests.virtual_rig import ADHDP, VirtualRig, wait_for

# A physical plant that marks any command, and whose port blocks while the file `busy` is there.
LEVER = """
import asyncio, pathlib, time
import numpy as np
from plant_adapters.protocol import *
from plant_adapters.settings import Settings

HERE = pathlib.Path(__file__).parent

class Lever:
    sampled = False
    def __init__(self, settings, context):
        parts = (Channel("x", "m", 1.0),), (Action("u"),)
        self.spec = PlantSpec("lever", context.period_s, *parts, physical=True)
    async def open(self):
        (HERE / "opening").touch()
        while (HERE / "busy").exists():
            time.sleep(0.01)
    async def next_sample(self):
        if self.sampled:  # The first is waiting already.
            await asyncio.sleep(0.02)
        self.sampled = True
        return Sample(time.monotonic(), 0, np.zeros(1), Phase.RESETTING, np.zeros(1))
    def drive(self, action):
        (HERE / "moved").touch()
    def reset_action(self):
        return np.ones(1)
    def safe_stop(self):
        pass
    async def close(self):
        pass

KIND = PlantKind(Settings, Lever)
"""
BRIEFLY = ("--arm", "--seconds=0.05", "--set=loop.priority=0", "--set=telemetry.enabled=false")


@pytest.fixture
def lever(tmp_path, monkeypatch):
    (tmp_path / "lever.py").write_text(LEVER)
    (package := tmp_path / "lever-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: lever\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[adhdp.plants]\nlever = lever:KIND\n")
    (tmp_path / "lever.toml").write_text('plant.kind = "lever"')
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@contextmanager
def just_launched(*arguments):
    """Suspended before its Python has started, until the block ends."""
    with started(*arguments, stderr=subprocess.PIPE, text=True) as process:
        process.send_signal(signal.SIGSTOP)
        yield process
        process.send_signal(signal.SIGCONT)
        process.log = process.communicate(timeout=60)[1]


@pytest.mark.parametrize(
    ("place", "selection"),
    [([], []), (["--state-dir", "new/state"], ["lever.toml"])],
)
def test_a_run_that_has_only_just_been_launched_is_held(lever, place, selection):
    with just_launched("run", "--seed", "1", "lever.toml", *BRIEFLY, *place) as run:
        said = json.loads(adhdp("stop", *selection, "--json").stdout)
    assert (said["pid"], said["mode"], said["starting"]) == (run.pid, "disarmed", True)
    assert "`adhdp stop` came while" in run.log
    assert (lever / "opening").exists()
    assert not (lever / "moved").exists()


def test_the_dashboards_stop_finds_a_run_that_it_is_not_watching_yet(lever):
    with just_launched("run", "lever.toml", *BRIEFLY) as run:
        assert stop_watched(Target(), lever / "watched")["pid"] == run.pid
    assert not (lever / "moved").exists()


def test_a_stop_for_another_run_or_from_before_the_launch_disarms_nothing(lever, monkeypatch):
    with just_launched("run", "lever.toml", *BRIEFLY, "--state-dir=state"):
        missed = adhdp("stop", "--state-dir=other", status=1).stderr
        assert "Nothing was stopped" in missed
        assert str(lever / "state") in missed
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("XDG_STATE_HOME", str(lever / "elsewhere"))
            assert "No controller is running" in adhdp("stop", status=1).stderr
    (lever / "moved").unlink()

    with started("run", "lever.toml", "--state-dir=state"):
        assert "disarmed" in adhdp("stop", "--state-dir=state").stdout
    # The shell becomes the run, so the run's process is older than the stop.
    line = shlex.join([ADHDP, "run", "lever.toml", *BRIEFLY, "--state-dir=state"])
    subprocess.run(["sh", "-c", f"{shlex.quote(ADHDP)} stop; exec {line}"], capture_output=True)
    assert (lever / "moved").exists()
    assert not [*lever.glob("state/stop-*")]


@pytest.mark.parametrize("then", ['exec "$@"', '"$@"; true'])
def test_a_launcher_that_has_yet_to_start_the_run_is_held_too(lever, then):
    line = ["sh", "-c", f"read _; {then}", "sh", ADHDP, "run", "lever.toml", *BRIEFLY]
    with subprocess.Popen(line, stdin=subprocess.PIPE) as launcher:
        assert f"If process {launcher.pid} starts one" in adhdp("stop", status=1).stderr
    assert (lever / "opening").exists()
    assert not (lever / "moved").exists()


@pytest.mark.parametrize("by", ["stop", "Ctrl-C"])
def test_a_stop_while_the_port_is_opening_comes_before_the_first_command(lever, by):
    (lever / "busy").touch()
    with started("run", "lever.toml", *BRIEFLY, "--state-dir=state") as run:
        wait_for((lever / "opening").exists)
        if by == "Ctrl-C":
            run.send_signal(signal.SIGINT)
            (lever / "busy").unlink()
        else:
            with started("stop"):
                wait_for(lambda: [*lever.glob("state/stop-*")])
                (lever / "busy").unlink()
        assert run.wait(60) == 0
    assert not (lever / "moved").exists()


def test_where_no_note_can_be_left_the_stop_waits_for_the_socket(tmp_path, monkeypatch):
    def refuse(state_dir, pid):
        os.kill(pid, signal.SIGCONT)
        raise PermissionError

    monkeypatch.setattr("controller.app.stopping.leave_note", refuse)
    with started("run", "--state-dir", tmp_path) as run:
        run.send_signal(signal.SIGSTOP)
        assert stop_watched(None, tmp_path)["pid"] == run.pid
        status_when(tmp_path, run)
        assert ask(tmp_path, "status")["mode"] == "disarmed"


def test_a_run_whose_files_have_moved_is_stopped_or_is_said_not_to_be(lever):
    with started("run", "lever.toml", "--arm") as run:
        wait_for((lever / "moved").exists)
        (state_dir,) = lever.glob("user-state/adhdp/lever-*")
        state_dir.rename(lever / "renamed")
        (lever / "lever.toml").unlink()
        assert json.loads(adhdp("stop", "--json").stdout)["pid"] == run.pid
        assert ask(lever / "renamed", "status")["mode"] == "disarmed"
        shutil.rmtree(lever / "renamed")
        assert f"NOT been stopped. End process {run.pid}" in adhdp("stop", status=1).stderr


@pytest.mark.parametrize("command", ["calibrate", "jog"])
def test_a_routine_that_is_stopped_as_it_starts_never_drives_the_cart(tmp_path, command):
    with VirtualRig(tmp_path) as rig:
        with just_launched(command, rig.config()) as routine:
            assert "will move nothing" in adhdp("stop").stdout
        assert routine.returncode == 1
        assert not rig.report()["ever_driven"]
