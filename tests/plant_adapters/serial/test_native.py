import struct

from plant_adapters.cart.serial import native
from tests import golden_frames as golden
from tests.plant_adapters.serial.driving import opened, virtual_rig


def state(cart, pole):
    return native.encode(0x82, golden.STATE.wire[4:-2] + struct.pack("<HH", cart, pole))


def missed_counts(*frames):
    events = native.Native(0.02, 4000).receive(b"".join(frames))
    return [event.missed_counts for event in events if isinstance(event, native.State)]


def test_it_asks_for_missed_counts_and_reads_the_golden_state_that_has_them():
    assert native.Native(0.02, 4000).start() == golden.EXTEND.wire
    assert missed_counts(state(0, 0), golden.STATE_EXTENDED.wire) == [(0, 0), (2, 300)]


def test_a_board_that_never_sends_them_cannot_tell():
    assert missed_counts(golden.INFO.wire, golden.STATE.wire, golden.STATE.wire) == [None, None]


def test_they_count_from_the_first_report_through_a_wrap_and_a_ping():
    frames = state(65_534, 10), state(2, 10), golden.INFO.wire, golden.STATE.wire, state(2, 40_010)
    assert missed_counts(*frames) == [(0, 0), (4, 0), (4, 0), (4, 40_000)]


def test_they_start_again_when_the_board_does():
    frames = state(4, 4), state(8, 8), golden.INFO_AT_BOOT.wire, state(0, 0), state(0, 2)
    assert missed_counts(*frames) == [(0, 0), (4, 4), (0, 0), (0, 2)]


async def test_they_reach_a_reading(tmp_path):
    async with virtual_rig(tmp_path) as rig, opened(rig.link) as driver:
        assert (await driver.reading()).missed_counts == (0, 0)
