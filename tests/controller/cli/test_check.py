import os
import signal
import subprocess

import pytest

from controller.cli.main import main
from plant_adapters.cart import serial_checks
from tests.host_stalls import no_excuse
from tests.virtual_rig import ADHDP, VirtualRig, wait_for

# Slow enough that a busy machine stays within the limits on jitter and round trip.
CALM = "--set=loop.rate_hz=15"


@pytest.fixture
def check(capsys, monkeypatch):
    monkeypatch.setattr(serial_checks, "TIMING_S", 0)
    monkeypatch.setattr(serial_checks, "FEWEST_TIMED", 5)
    monkeypatch.setattr(serial_checks, "PINGS", 3)

    def run(*arguments):
        status = main(["check", *map(str, arguments), CALM])
        lines = capsys.readouterr().out.splitlines()
        return status, {line[6:18].strip(): (line[:4].strip(), line[20:]) for line in lines}

    return run


def failures(findings):
    return {name: detail for name, (verdict, detail) in findings.items() if verdict == "FAIL"}


@pytest.mark.parametrize(("dialect", "keeper"), [("native", "board"), ("sensorsini", "guardian")])
def test_a_sound_rig_passes_and_its_motor_is_never_driven(tmp_path, check, dialect, keeper):
    with VirtualRig(tmp_path, dialect) as rig:
        status, findings = check(rig.config(power_cutoff=None), "--state-dir", tmp_path)
        with no_excuse():
            assert not rig.report()["ever_driven"]
    assert (status, failures(findings)) == (0, {})
    assert {"port", "permissions", "firmware", "rate", "round trip", "switches"} < set(findings)
    assert f"the {keeper} disarmed" in findings["watchdog"][1]
    if dialect == "sensorsini":
        assert "power_cutoff = true" in findings["power cutoff"][1]
    else:
        assert "missed 0 counts" in findings["encoders"][1]


def test_each_failure_says_how_to_mend_it(tmp_path, check):
    with VirtualRig(tmp_path, faults=["e-stop on", "place 0.195", "batch 160"]) as rig:
        status, findings = check(rig.config())
    failed = failures(findings)
    assert status == 1
    assert "Release it" in failed["switches"]
    assert "Push the cart to the middle" in failed["switches"]
    assert "latency_timer" in failed["rate"]
    assert "e-stop" in failed["watchdog"]


def test_counts_that_an_encoder_misses_meanwhile_fail(tmp_path, check):
    with VirtualRig(tmp_path, lost_angle_share=0.1) as rig:
        rig.send("upright")
        status, findings = check(rig.config())
    assert status == 1
    assert "Shield their cables" in failures(findings)["encoders"]


def test_a_watchdog_that_does_not_trip_fails(tmp_path, check, monkeypatch):
    monkeypatch.setattr("plant_adapters.transport.serial.guardian.lifetime_s", lambda _: 600)
    with VirtualRig(tmp_path, "sensorsini") as rig:
        status, findings = check(rig.config())
    assert status == 1
    assert "still armed" in failures(findings)["watchdog"]
    assert findings["power cutoff"][0] == "ok"


def test_a_missing_port_fails_the_first_check(tmp_path, check):
    keys = ("kind=serial", "dialect=sensorsini", f"port={tmp_path}/none")
    status, findings = check(*(f"--set=plant.{key}" for key in keys))
    assert (status, list(findings)) == (1, ["port", "the rest"])
    assert "no such port" in failures(findings)["port"]


def test_a_simulated_plant_has_only_its_config_checked(capsys):
    assert main(["check"]) == 0
    assert "config is valid" in capsys.readouterr().out
    assert main(["check", "--set=plant.kind=serial"]) == 2
    assert "plant.port is missing" in capsys.readouterr().err


@pytest.mark.parametrize("on_terminal", [True, False])
def test_watch_follows_the_hand_until_ctrl_c_and_never_arms(tmp_path, on_terminal):
    ours, theirs = os.openpty() if on_terminal else os.pipe()
    os.set_blocking(ours, False)
    shown = bytearray()

    def shows(text):
        shown.extend(output.read() or b"")
        return text in shown

    with VirtualRig(tmp_path) as rig, os.fdopen(ours, "rb", buffering=0) as output:
        command, environment = (
            [ADHDP, "check", rig.config(), "--watch"],
            os.environ | {"TERM": "xterm"},
        )
        with subprocess.Popen(command, stdout=theirs, env=environment) as watch:
            os.close(theirs)
            try:
                wait_for(lambda: shows(b"cart       0 counts"))
                rig.send("place 0.195")
                rig.send("e-stop on")
                wait_for(lambda: shows(b"B PRESSED  e-stop PRESSED  missed: cart 0, pole 0"))
                assert (b"\n" not in shown) == on_terminal
                assert not rig.report()["armed"]
            finally:
                watch.send_signal(signal.SIGINT)
        assert watch.returncode == 0


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (["plant.kind=gymnasium", "plant.id=Nope-v1"], "Nope"),
        (["plant.preset=stepper", "loop.rate_hz=10"], "too slow"),
    ],
)
def test_an_in_process_config_that_run_would_refuse_is_refused(capsys, keys, cause):
    assert main(["check", *(f"--set={key}" for key in keys)]) == 2
    assert cause in capsys.readouterr().err
