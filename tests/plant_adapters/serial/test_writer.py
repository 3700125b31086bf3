"""The writer on a made-up clock, and every path to it on a port that times each write."""

import asyncio
import itertools
import signal
import socket
import struct
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant_adapters.cart.serial.link import manners_of
from plant_adapters.cart.serial.sensorsini import SensorsIni
from plant_adapters.transport.serial.guardian import Guardian
from plant_adapters.transport.serial.writer import Stop, Writer

pytestmark = pytest.mark.one_try
GAP_NS, MS = 4_000_000, 1_000_000
SO_TIMESTAMPNS, NO_PORT = 35, 2**30


class Desk:
    """A writer whose port takes so many bytes of each write."""

    def __init__(self, patch, gap_ns=GAP_NS):
        self.now_ns, self.room, self.written = 0, itertools.repeat(99), []
        self.writer = Writer(NO_PORT, Stop(b"halt", b"brake"), gap_ns, lambda: self.now_ns)
        patch.setattr("plant_adapters.transport.serial.writer.os", SimpleNamespace(write=self.take))

    def take(self, _, data):
        self.written.append((self.now_ns, data[: next(self.room)]))
        return len(self.written[-1][1])

    def wait(self, duration_ns):
        end_ns = self.now_ns + duration_ns
        while self.writer.due_ns is not None and self.writer.due_ns <= end_ns:
            self.now_ns = max(self.now_ns, self.writer.due_ns)
            self.writer.catch_up()
        self.now_ns = end_ns

    @property
    def frames(self):
        return [frame for _, frame in self.written]


CALLS = {
    "send": lambda writer: writer.send([b"hello", b"again"]),
    "arm": lambda writer: writer.arm([b"arm"]),
    "go": lambda writer: writer.command([b"go"], moves=True),
    "rest": lambda writer: writer.command([b"rest"], moves=False),
    "stop": lambda writer: writer.stop(urgently=False),
    "stop urgently": lambda writer: writer.stop(urgently=True),
}


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(list(CALLS)), st.sampled_from([0, 0, 1, 4, 20]))))
def test_frames_are_always_apart_and_a_stop_has_the_last_word(steps):
    with pytest.MonkeyPatch.context() as patch:
        desk = Desk(patch)
        for call, wait_ms in [*steps, ("stop", 10_000)]:
            CALLS[call](desk.writer)
            desk.wait(wait_ms * MS)
    times_ns = [0, *(time_ns for time_ns, _ in desk.written)]
    assert all(after - before >= GAP_NS for before, after in itertools.pairwise(times_ns))
    has_moved = any(call == "go" for call, _ in steps)
    assert desk.frames[-1] == (b"brake" if has_moved else b"halt")
    assert has_moved or b"brake" not in desk.frames
    assert desk.writer.due_ns is None


def test_a_ticks_command_goes_at_once_and_of_a_bunch_only_the_newest_follows(monkeypatch):
    desk = Desk(monkeypatch)
    desk.writer.send([b"hello"])
    for bunch in ([b"1"], [b"2", b"3", b"4"]):
        desk.wait(20 * MS)
        for frame in bunch:
            desk.writer.command([frame], moves=True)
    desk.wait(20 * MS)
    assert desk.written[1:] == [(20 * MS, b"1"), (40 * MS, b"2"), (44 * MS, b"4")]


def test_an_urgent_stop_overtakes_and_is_repeated_until_the_next_arming(monkeypatch):
    desk = Desk(monkeypatch)
    for call in ("send", "go", "stop urgently"):
        CALLS[call](desk.writer)
    desk.wait(30 * MS)
    desk.writer.arm([])
    desk.wait(1000 * MS)
    assert desk.frames == [b"brake"] * 3


def test_a_stop_is_tried_until_the_port_takes_it(monkeypatch):
    desk = Desk(monkeypatch)
    desk.room = itertools.repeat(0)
    desk.writer.stop(urgently=True)
    desk.wait(1000 * MS)
    assert (desk.writer.is_blocked, any(desk.frames)) == (True, False)
    desk.room = itertools.repeat(99)
    desk.wait(1000 * MS)
    assert (desk.frames[-1], desk.writer.due_ns) == (b"halt", None)


def test_a_torn_frame_is_finished_before_another_begins(monkeypatch):
    desk = Desk(monkeypatch, gap_ns=0)
    desk.room = iter([3, 2, 3, 99])
    desk.writer.send([b"11111111", b"22222222", b"33333333", b"44444444"])
    assert b"".join(desk.frames) == b"1111111144444444"
    assert not desk.writer.is_blocked


async def test_no_hand_over_between_guardians_and_controllers_bunches_two_writes():
    """The port is a datagram socket, so the kernel stamps each write as it is made."""
    port, board = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    board.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    board.setblocking(False)
    dialect, writes = SensorsIni(0.02, 4271.34), []

    def listen():
        while True:
            try:
                data, ((_, _, stamp),), _, _ = board.recvmsg(99, 99)
            except BlockingIOError:
                return
            seconds, nanoseconds = struct.unpack("ll", stamp)
            writes.append((seconds * 10**9 + nanoseconds, data))

    async def tick_until(condition, command):
        async with asyncio.timeout(30):
            while not condition():
                command()
                await asyncio.sleep(0.001)

    async def use(death):
        outlet = Guardian(port.fileno(), manners_of(dialect, dialect.baud), lambda _: None)
        await outlet.open()
        outlet.send(dialect.greet())
        outlet.halt()
        outlet.arm(b"")
        outlet.drive(dialect.home())
        enough = len(writes) + 15

        def drive():
            if not outlet.is_armed:
                outlet.arm(b"")
            outlet.drive(dialect.drive(0.5), moves=True)

        await tick_until(lambda: len(writes) > enough, drive)
        if death:
            outlet.process.send_signal(death)
            await tick_until(lambda: outlet.fault, drive)
            await tick_until(lambda: not outlet.fault, outlet.halt)
        await outlet.close()
        listen()
        assert writes[-1][1] == dialect.brake()

    with port, board:
        asyncio.get_running_loop().add_reader(board, listen)
        for death in (None, signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP):
            await use(death)
        asyncio.get_running_loop().remove_reader(board)
    assert min(after[0] - before[0] for before, after in itertools.pairwise(writes)) >= GAP_NS
