"""The units, and what a run does under systemd."""

import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from controller.runtime.control_client import ask
from plant_adapters.errors import AdhdpError
from tests.command import adhdp, started, status_when
from tests.virtual_rig import ADHDP, VirtualRig, wait_for

ROOT = Path(__file__).parents[3]
UNITS = ("systemd/system/adhdp@.service", "systemd/user/adhdp@.service")
needs_systemd = pytest.mark.skipif(
    not (shutil.which("systemd-analyze") or os.environ.get("CI")), reason="needs systemd"
)


@pytest.fixture
def installed(tmp_path):
    for options in ([], ["--user"]):
        adhdp("service", "install", "--into", tmp_path / "etc", *options)
    return tmp_path / "etc"


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@needs_systemd
def test_the_units_pass_systemds_checks_and_a_misspelt_key_would_not(
    installed, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    system, user = (installed / unit for unit in UNITS)
    for unit in ([system], [user, "--user"], [ROOT / "systemd/adhdp@.service"]):
        done = analyze("verify", "--recursive-errors=no", *unit)
        assert done.returncode == 0, done.stderr
    report = analyze("security", "--offline=true", system).stdout
    assert float(re.search(r"Overall exposure level .*: (\d+\.\d)", report)[1]) <= 2.5

    system.write_text(system.read_text().replace("WatchdogSec", "WatchdogSecs"))
    assert analyze("verify", "--recursive-errors=no", system).returncode


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_never_arms_and_leaves_the_guardian_what_it_needs(installed, unit):
    keys = dict(re.findall(r"(?m)^(\w+)=(.*)", (installed / unit).read_text()))
    assert keys["ExecStart"].startswith(f"{ADHDP} run ")
    assert keys["ExecStopPost"] == f"-{ADHDP} service halt {keys['ExecStart'].split()[2]}"
    assert "--arm" not in keys["ExecStart"]
    assert (keys["Type"], keys["KillMode"]) == ("notify", "mixed")
    assert int(keys["LimitRTPRIO"]) > 50
    assert not keys.keys() & {"PrivateDevices", "RestrictRealtime", "PrivateUsers"}


def test_installing_again_is_harmless_and_an_edited_file_is_never_overwritten(installed):
    assert "Once these are in /etc" in adhdp("service", "install", "--into", installed).stdout
    rule = installed / "udev/rules.d/70-adhdp.rules"
    rule.write_text("mine")
    (installed / UNITS[0]).unlink()
    assert str(rule) in adhdp("service", "install", "--into", installed, status=2).stderr
    assert (rule.read_text(), (installed / UNITS[0]).exists()) == ("mine", False)
    assert "sudo" in adhdp("service", "install", "--into", "/dev/null/x", status=2).stderr


@needs_systemd
def test_it_installs_from_a_wheel_in_a_folder_with_an_awkward_name(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "my lab 100%i"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    command = shutil.copy(ADHDP, site / "run")  # A script imports first from its own folder.
    (site / "controller/systemd/sysusers.conf").write_text("from the wheel")
    subprocess.run([command, "service", "install", "--into", tmp_path], check=True)
    assert (tmp_path / "sysusers.d/adhdp.conf").read_text() == "from the wheel"
    assert analyze("verify", "--recursive-errors=no", tmp_path / UNITS[0]).returncode == 0


class Systemd:
    def __init__(self, listener):
        self.listener, self.heard = listener, []

    def wait_for(self, start):
        self.listener.settimeout(60)
        while True:
            self.heard.append(message := self.listener.recv(4096).decode())
            if message.startswith(start):
                return message

    def falls_silent(self, seconds=1.0):
        self.listener.settimeout(seconds)
        try:
            for _ in range(100):
                self.listener.recv(4096)
        except TimeoutError:
            return True
        return False


@contextmanager
def listening(monkeypatch, address):
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(re.sub("^@", "\0", address))
        yield Systemd(listener)


HANGS = """
import asyncio, os
from dataclasses import replace
from plant_adapters.simulated import kind as simulated

def build(settings, context):
    plant = simulated.KIND.build(settings, context)
    next_sample = plant.next_sample

    async def next_unless_hung():
        while os.path.exists(context.state_dir / "hang"):
            await asyncio.sleep(0.01)
        return await next_sample()

    plant.next_sample = next_unless_hung
    return plant

KIND = replace(simulated.KIND, build=build)
"""


def test_the_loop_itself_feeds_the_watchdog_even_disarmed(tmp_path, monkeypatch):
    (tmp_path / "hangs.py").write_text(HANGS)
    (info := tmp_path / "hangs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: hangs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[adhdp.plants]\nhangs = hangs:KIND\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    options = ("--state-dir", tmp_path, "--set=plant.kind=hangs", "--set=plant.preset=stepper")
    with (
        listening(monkeypatch, f"@adhdp-test-{os.getpid()}") as systemd,
        started("run", *options) as run,
    ):
        systemd.wait_for("STATUS=resetting")
        assert systemd.heard[0] == "READY=1"
        systemd.wait_for("WATCHDOG=1")
        ask(tmp_path, "stop")
        systemd.wait_for("STATUS=disarmed")
        systemd.wait_for("WATCHDOG=1")

        (tmp_path / "hang").touch()
        assert systemd.falls_silent()
        assert ask(tmp_path, "status")["pid"] == run.pid  # Only the ticks have stopped.
        (tmp_path / "hang").unlink()
        systemd.wait_for("WATCHDOG=1")
        run.terminate()
        systemd.wait_for("STOPPING=1")
        assert run.wait() == 0
    assert systemd.heard.count("READY=1") == 1


def test_a_service_waits_quietly_for_its_board_and_does_not_arm_when_it_comes(
    tmp_path, monkeypatch
):
    port, journal = tmp_path / "later", tmp_path / "journal"
    with (
        VirtualRig(tmp_path) as rig,
        listening(monkeypatch, str(tmp_path / "notify")) as systemd,
        journal.open("w") as stream,
    ):
        monkeypatch.setenv("JOURNAL_STREAM", f"{journal.stat().st_dev}:{journal.stat().st_ino}")
        options = (rig.config(port=str(port)), "--state-dir", tmp_path, "--arm")
        with started("run", *options, stderr=stream) as process:
            assert "no such port" in systemd.wait_for("STATUS=fault")
            assert systemd.heard[0] == "READY=1"
            systemd.wait_for("WATCHDOG=1")
            with pytest.raises(AdhdpError, match="Cannot arm"):
                ask(tmp_path, "arm")
            port.symlink_to(rig.link)
            status = status_when(tmp_path, process, lambda status: status["ticks"] > 10)
            assert (status["mode"], rig.report()["armed"]) == ("fault", False)
            wait_for(lambda: not adhdp("arm", "--state-dir", tmp_path, status=None).returncode)
    lines = journal.read_text().splitlines()
    assert all(re.match(r"<[346]>\D", line) for line in lines), lines
    assert [line[:3] for line in lines if "no such port" in line] == ["<3>"]


def test_halt_stops_a_board_whose_controller_and_guardian_were_both_killed(tmp_path, monkeypatch):
    with VirtualRig(tmp_path, "sensorsini") as rig:
        config = rig.config(power_cutoff=True)
        motor_1000 = bytes.fromhex("AA C8 08 E8 03 00 00 42")
        port = os.open(rig.link, os.O_WRONLY | os.O_NOCTTY)
        os.write(port, motor_1000)
        rig.wait_for(lambda report: report["driven"])
        os.close(port)

        monkeypatch.setenv("EXIT_CODE", "exited")
        assert adhdp("service", "halt", config).stdout == ""
        assert rig.report()["driven"]
        monkeypatch.setenv("EXIT_CODE", "killed")
        assert "told to stop" in adhdp("service", "halt", config).stdout
        assert not rig.report()["driven"]
