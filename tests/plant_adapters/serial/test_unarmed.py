"""Motion that nobody armed, or that nothing could keep on the track."""

import asyncio
import os
import subprocess
from pathlib import Path

import pytest

from controller.cli.main import main
from plant_adapters.cart import serial_checks
from plant_adapters.cart.link import Board
from plant_adapters.cart.serial.dialect import Answer, Dialect
from plant_adapters.cart.serial.sensorsini import SensorsIni
from tests.plant_adapters.serial.driving import opened
from tests.virtual_rig import ADHDP, VirtualRig

pytestmark = pytest.mark.one_try


class Endless(SensorsIni):
    """Its board says that it does not home itself."""

    def decode(self, frame):
        event = super().decode(frame)
        return Answer(Board("endless"), "") if isinstance(event, Answer) else event


class Homeless(Endless):
    home = Dialect.home


@pytest.fixture
def rig(tmp_path, monkeypatch):
    (package := tmp_path / "lab-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: lab\nVersion: 1\n")
    module = "tests.plant_adapters.serial.test_unarmed"
    (package / "entry_points.txt").write_text(
        f"[adhdp.dialects]\nendless = {module}:Endless\nhomeless = {module}:Homeless\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{Path(__file__).parents[3]}")
    monkeypatch.setattr(serial_checks, "TIMING_S", 0)
    with VirtualRig(tmp_path, "sensorsini") as rig:
        yield rig
        assert not rig.report()["ever_driven"]


async def test_openings_pings_and_idle_ticks_never_drive_the_motor(rig):
    for _ in range(3):
        async with opened(rig.link, "sensorsini") as driver:
            await driver.link.round_trip_s(0.5)
            driver.link.arm()
            await driver.readings(2, effort=0.0)
            driver.link.halt()
            assert not any(each.effort for each in await driver.readings(3, effort=0.5))


@pytest.mark.parametrize("dialect", ["endless", "homeless"])
async def test_a_board_that_finds_no_ends_fails_check_and_is_never_driven(rig, dialect, capsys):
    assert await asyncio.to_thread(main, ["check", str(rig.config(dialect=dialect))]) == 1
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "  switches" in line)
    assert line.startswith("FAIL")
    assert "Fit switches" in line
    async with opened(rig.link, dialect) as driver:
        driver.link.arm()
        await driver.fault("Fit switches", effort=0.5)


@pytest.mark.parametrize("command", ["calibrate", "jog", "run --arm --seconds=1"])
def test_a_dialect_with_no_switches_and_no_homing_is_refused_arming(rig, command):
    words = [ADHDP, *command.split(), rig.config(dialect="homeless")]
    refused = subprocess.run(words, capture_output=True, text=True, check=False)
    assert refused.returncode == 2
    assert "no end switches and does not home itself" in refused.stderr
