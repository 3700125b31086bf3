import tomllib

import pytest

from controller.cli.main import main
from plant_adapters.transport.serial import brltty, port
from plant_adapters.transport.serial.errors import ContactError

RULE = 'ENV{PRODUCT}=="1a86/7523/*", ENV{BRLTTY_BRAILLE_DRIVER}="bm"\n'
RULES = "usr/lib/udev/rules.d/85-brltty.rules"
RUNNING = {"proc/812/comm": "brltty\n"}
TAKEN = "has no port. brltty has taken it"


def usb_device(vendor, product):
    return {
        "sys/bus/usb/devices/1-2/idVendor": f"{vendor}\n",
        "sys/bus/usb/devices/1-2/idProduct": f"{product}\n",
        "sys/bus/usb/devices/1-2:1.0/bInterfaceClass": "ff\n",
    }


CH340 = usb_device("1a86", "7523")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes a machine of these files, and gives what it says of a missing port."""
    monkeypatch.setattr(brltty, "ROOT", tmp_path)
    monkeypatch.setattr(port, "comports", list)

    def machine(files):
        for name, text in ({"proc/1/comm": "systemd\n", "proc/2/stat": ""} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        with pytest.raises(ContactError, match="no such port") as raised:
            port.Port(str(tmp_path / "ttyUSB0"), 500_000).open()
        return str(raised.value)

    return machine


@pytest.mark.parametrize(
    ("device", "name"),
    [
        (CH340, "CH340"),
        (usb_device("10c4", "ea60"), "CP210x"),
        (usb_device("0403", "6001"), "FT232"),
    ],
)
def test_a_bridge_with_no_port_is_blamed_on_a_running_brltty(machine, device, name):
    said = machine(device | RUNNING)
    assert f"The {name} on USB 1-2 {TAKEN}" in said
    assert "sudo apt remove brltty" in said


def test_the_rule_that_starts_brltty_is_named(machine, tmp_path):
    said = machine(CH340 | {RULES: RULE})
    assert TAKEN in said
    assert f"comment out 1a86/7523 in {tmp_path / RULES}" in said


@pytest.mark.parametrize(
    "files",
    [
        {},
        {RULES: f"# {RULE}"},
        {RULES: RULE.replace("1a86/7523", "10c4/ea60")},
        {RULES: RULE, "etc/udev/rules.d/85-brltty.rules": ""},
    ],
    ids=["absent", "commented out", "another device", "masked"],
)
def test_with_brltty_out_of_the_way_the_driver_is_suspected(machine, files):
    said = machine(CH340 | files)
    assert "sudo modprobe ch341" in said
    assert "apt remove" not in said


def test_a_bridge_that_has_its_port_is_not_reported(machine):
    said = machine(CH340 | {"sys/bus/usb/devices/1-2/1-2:1.0/ttyUSB1/port_number": "0\n"})
    assert "CH340" not in said
    assert "brltty" not in said


@pytest.mark.parametrize("files", [RUNNING, {RULES: RULE}])
def test_with_no_such_bridge_brltty_is_only_suspected(machine, files):
    assert "brltty may have taken" in machine(usb_device("046d", "c077") | files)
    assert port.describe_ports() == []


def test_init_and_check_both_name_it(machine, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    machine(CH340 | RUNNING)
    assert main(["init", "serial"]) == 0
    config = capsys.readouterr().out
    assert TAKEN in config
    assert tomllib.loads(config)["plant"]["kind"] == "serial"

    (path := tmp_path / "rig.toml").write_text(
        f'[plant]\nkind = "serial"\nport = "{tmp_path}/ttyUSB0"\n'
        "track_length_m = 0.8\ncounts_per_turn = 2400\n"
    )
    assert main(["check", str(path)]) != 0
    assert TAKEN in " ".join(capsys.readouterr().out.split())
