"""What a described board's states become for the cart."""

import pytest

from controller.config import parse_config
from plant_adapters.cart.described import DescribedLink
from plant_adapters.cart.link import Reading
from plant_adapters.errors import InputError
from tests.host_stalls import no_excuse
from tests.plant_adapters.device.boards import PtyBoard

pytestmark = pytest.mark.real_time
WIRE = {"state": "{position},{angle},{a},{b}\n", "command": "M {effort:.0f}\n", "stop": "S\n"}
SWITCHES = {"switch_a": {"field": "a"}, "switch_b": {"field": "b"}}


def settings_for(port="/none", **keys):
    plant = {"kind": "serial", "dialect": "described", "port": port, "track_length_m": 0.8}
    plant |= {"metres_per_count": 5e-5, "counts_per_turn": 2400, "wire": WIRE}
    return parse_config({"plant": plant | {"actions": {"effort": {"range": [-9, 9]}}} | keys}).plant


async def next_reading(link):
    while not isinstance(reading := await link.read(), Reading):
        assert reading.fault is None
    return reading


class Cart(PtyBoard):
    def send_state(self):
        self.write(b"0.1234,90,0,1\n")


async def test_metres_and_degrees_keep_their_fractions_and_only_an_armed_link_drives():
    with Cart() as board:
        keys = {"metres_per_count": 1, "counts_per_turn": 360, "channels": SWITCHES}
        link = DescribedLink(settings_for(**board.place, **keys), 0.02)
        await link.open()
        try:
            link.drive(1.0)
            reading = await next_reading(link)
            with no_excuse():
                assert (board.commands, reading.armed, reading.effort) == ([], False, 0)
            assert reading.position_counts * link.board.metres_per_count == pytest.approx(0.1234)
            assert (reading.angle_turns, reading.end_switches) == (0.25, (False, True))
            link.arm()
            link.drive(-0.3)
            reading = await next_reading(link)
            assert (board.commands, reading.armed, reading.effort) == (["M -3"], True, -0.3)
        finally:
            await link.close()
        with no_excuse():
            board.wait_for_stop()


def test_the_board_is_known_from_the_config():
    plain = DescribedLink(settings_for(), 0.02).board
    assert (plain.soft_limits, plain.stepper, plain.metres_per_count) == (True, False, 5e-5)
    actions = {"effort": {"range": [-9, 9], "means": "acceleration"}}
    other = DescribedLink(settings_for(channels=SWITCHES, actions=actions), 0.02).board
    assert (other.soft_limits, other.stepper) == (False, True)


def test_it_needs_a_power_cutoff_and_both_switches_or_none():
    assert "power_cutoff" in settings_for().arm_refusal
    assert settings_for(power_cutoff=True).arm_refusal is None
    with pytest.raises(InputError, match="both"):
        settings_for(channels={"switch_a": {"field": "a"}})


def test_no_effort_must_send_what_the_stop_sends():
    def load(stop, *ends):
        return settings_for(wire=WIRE | {"stop": stop}, actions={"effort": {"range": list(ends)}})

    for ends in ((0, 255), (255, -100)):
        with pytest.raises(InputError, match=r"Write range = \[-255, 255\]"):
            load("M 0\n", *ends)
    assert load("M 0\n", -128, 127)
    assert load("M 128\n", 0, 255)


def test_a_wire_with_another_dialect_is_told_which_to_name():
    with pytest.raises(InputError, match=r"^plant.dialect = 'native': it should be 'described'.$"):
        settings_for(dialect="native")
