import pytest

from controller.config import parse_config
from plant_adapters.cart.serial_cart import arm_refusal, link_for
from plant_adapters.errors import InputError

NATIVE = {"port": "/dev/board", "track_length_m": 0.8, "counts_per_turn": 2400}
SENSORSINI = {"port": "/dev/board", "dialect": "sensorsini"}


def parsed(keys):
    return parse_config({"plant": {"kind": "serial", **keys}}).plant


@pytest.mark.parametrize("key", NATIVE)
def test_a_missing_key_is_named(key):
    with pytest.raises(InputError, match=rf"^plant\.{key}\b.*missing"):
        parsed({name: value for name, value in NATIVE.items() if name != key})


def test_an_unknown_dialect_is_the_only_error():
    with pytest.raises(InputError, match=r"^plant\.dialect: .*native, sensorsini\.$"):
        parsed(SENSORSINI | {"dialect": "sensorini"})


def test_sensorsini_brings_its_own_scales_and_speed():
    settings = parsed(SENSORSINI)
    assert (settings.track_length_m, settings.counts_per_turn) == (0.396, 4271.34)
    assert link_for(settings, 0.02).port.baud == 230_400
    assert link_for(parsed(SENSORSINI | {"baud": 115_200}), 0.02).port.baud == 115_200


def test_only_a_board_with_no_watchdog_needs_a_power_cutoff():
    assert "power_cutoff = true" in arm_refusal(parsed(SENSORSINI))
    assert arm_refusal(parsed(SENSORSINI | {"power_cutoff": True})) is None
    assert arm_refusal(parsed(NATIVE)) is None


def test_a_rate_beyond_the_dialect_is_refused():
    with pytest.raises(InputError, match=r"loop\.rate_hz = 1000"):
        link_for(parsed(NATIVE), 0.001)
