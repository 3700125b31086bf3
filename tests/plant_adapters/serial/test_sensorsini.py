"""The sensorsini dialect against each emulated build, with no port between them."""

import itertools
import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant_adapters.cart.serial.dialect import Homed, State
from plant_adapters.cart.serial.handshake import Handshake
from plant_adapters.cart.serial.sensorsini import SensorsIni
from plant_adapters.cart.serial.sensorsini_frames import encode
from plant_adapters.transport.serial.errors import ContactError
from sim.boards import BOARDS
from sim.rig import Rig
from sim.rig_parameters import PRESETS

pytestmark = pytest.mark.one_try
BUILDS = [name for name in BOARDS if name.startswith("sensorsini")]
DEFAULT_COUNTS, STEP_S = 4271.34, 0.004


def booted(build, wrap_after_s=None):
    board = BOARDS[build](Rig(PRESETS["sensorsini"], 0))
    board.wrap_after_s = wrap_after_s
    board.boot()
    return board


def as_another_program_leaves_it(board, period_ms, sync, hanging_counts):
    settings = struct.pack("<H?fH?", period_ms, sync, hanging_counts, 1, False)
    board.receive(encode(0xC6, settings + b"\1\0" * board.IS_NEWER))


class Host:
    """In each step of 4 ms, the board gets the next of `bunches` writes at once."""

    def __init__(self, board, counts_per_turn=DEFAULT_COUNTS, bunches=(1,)):
        self.board, self.dialect = board, SensorsIni(0.02, counts_per_turn)
        self.bunches, self.writes, self.duties = itertools.cycle(bunches), [], set()
        handshake = Handshake(self.dialect, "", now_s := board.rig.time_s)
        while not handshake.is_done(now_s := board.rig.time_s, 1):
            self.send(handshake.greeting(now_s))
            for event in self.step():
                self.send(handshake.take(event, now_s))
        self.answer = handshake.answer

    def send(self, data):
        self.writes += self.dialect.split(data)

    def step(self):
        count = next(self.bunches)
        bunch, self.writes = b"".join(self.writes[:count]), self.writes[count:]
        heard = self.board.receive(bunch)
        self.duties.add(self.board.duty)
        heard += self.board.advance(STEP_S)
        self.duties.add(self.board.duty)
        return self.dialect.receive(heard)

    def events(self, seconds):
        return [event for _ in range(round(seconds / STEP_S)) for event in self.step()]


@pytest.mark.parametrize("build", BUILDS)
def test_each_build_is_recognised_at_every_opening_and_read_on_its_own_scales(build):
    board = booted(build)
    for _ in range(3):
        host = Host(board)
        assert ("Zynq" in host.answer.board.name) == ("zynq" in build)
        assert ("36-byte" in host.answer.protocol) == ("36" in build)
    hanging = host.events(0.04)[-1]
    board.rig.x, board.rig.held_at_rad = 0.15, 0.0
    upright = host.events(0.1)[-1]
    assert (upright.angle_turns - hanging.angle_turns) % 1 == pytest.approx(0.5, abs=0.001)
    metres = upright.position_counts * host.answer.board.metres_per_count
    assert metres == pytest.approx(board.rig.x, abs=0.001)
    host.send(host.dialect.drive(-0.5))
    assert host.events(0.04)[-1].effort == board.effort == -0.5


@pytest.mark.parametrize("build", ["sensorsini-zynq", "sensorsini-36-zynq"])
def test_a_zynq_that_has_lost_its_mark_needs_its_angle_scale_and_is_no_stm32(build):
    as_another_program_leaves_it(board := booted(build), 20, False, 1055.5)
    with pytest.raises(ContactError, match=r"Zynq.*Reset it, or set plant\.counts_per_turn"):
        Host(board)
    host = Host(board, counts_per_turn=4100)
    host.send(host.dialect.drive(0.5))
    host.events(0.04)
    assert (board.effort, host.dialect.counts_per_turn) == (0.5, 4100)


@settings(max_examples=40)
@given(
    st.sampled_from(BUILDS),
    st.lists(st.integers(0, 9), min_size=1, max_size=5).filter(lambda sizes: sum(sizes) > 2),
    st.floats(0, 0.02),
)
def test_however_usb_bunches_the_writes_an_opening_drives_nothing(build, bunches, phase_s):
    board = booted(build)
    board.advance(phase_s)
    for _ in range(2):
        host = Host(board, bunches=bunches)
        for data in (host.dialect.halt(), host.dialect.ping(), host.dialect.halt()):
            host.send(data)
        host.events(0.1)
        assert (host.duties, board.runs_own_controller) == ({0}, False)


@pytest.mark.parametrize(("period_ms", "sync"), [(20, False), (5, True), (60_161, True)])
def test_a_board_found_with_its_motor_on_is_stopped(period_ms, sync):
    board = booted("sensorsini")
    board.receive(encode(0xC8, struct.pack("<i", 500)))
    board.advance(0.02)
    as_another_program_leaves_it(board, period_ms, sync, 900)
    host = Host(board)
    assert (board.duty, host.answer.board.name) == (0, "SensorsINI STM32")
    assert host.duties <= {0, 500}


@pytest.mark.parametrize("bunch", [1, 9])
@pytest.mark.parametrize("build", BUILDS)
def test_after_homing_the_stream_keeps_its_period_and_its_clock_runs_on(build, bunch):
    host = Host(booted(build), bunches=[bunch])
    host.send(host.dialect.home())
    host.events(0.04)
    assert host.events(10)[0] == Homed(succeeded=True)
    host.send(host.dialect.start())
    times_s = [event.board_time_s for event in host.events(0.4) if isinstance(event, State)]
    assert len(times_s) >= 18
    assert all(math.isclose(b - a, 0.02, abs_tol=1e-5) for a, b in itertools.pairwise(times_s))
    assert host.duties == {0}


@pytest.mark.parametrize("build", BUILDS)
def test_time_runs_on_when_the_boards_timer_wraps_or_saturates(build):
    first, *_, last = Host(booted(build, wrap_after_s=1)).events(2)
    assert last.board_time_s - first.board_time_s == pytest.approx(1.98, abs=0.021)


def test_firmware_with_other_states_is_refused_by_their_length(monkeypatch):
    board = booted("sensorsini")
    monkeypatch.setattr(board, "_settings", lambda: b"\xaa\xc7\x11" + bytes(12))
    monkeypatch.setattr(board, "_state", lambda: encode(0xCC, bytes(13)))
    with pytest.raises(ContactError, match="17 bytes long"):
        Host(board)
