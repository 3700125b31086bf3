"""An emulated board and its rig on a pseudo-terminal, in real time."""

import math
import select
import time
from collections.abc import Sequence

from sim.attendant import Attendant
from sim.boards.board import Board
from sim.cable import Cable
from sim.hand import Hand
from sim.pty_port import PtyPort

LONGEST_SLEEP_S = 0.01
# If this process is held up for longer, the world waits: catching up would trip the watchdog.
LONGEST_STEP_S = 0.02
MOVED_M = 1e-4


class VirtualRig:
    def __init__(self, board: Board, port: PtyPort, cable: Cable, attended: bool) -> None:
        self.board, self.port, self.cable = board, port, cable
        self.rig = board.rig
        self.hand = Hand(self.rig)
        self.deaf_s = 0.0
        """Above 0, opening the port resets the board, which takes this long to boot."""
        self.is_reading = True
        self._attendant = Attendant(board, self.hand) if attended else None
        self._now_s = time.monotonic()
        self._boots_s: float | None = None
        self._has_host = self._is_driven = self._ever_driven = self._ever_moved = False
        self._stopped_s: float | None = None
        self._placed_m = self.rig.x
        board.boot()

    def serve(self, also_watch: Sequence[int]) -> list[int]:
        """Sleep until something is due or has arrived, see to it, and give the readable files."""
        watched = list(also_watch)
        if self._has_host and self.is_reading and self.port.fd is not None:
            watched.append(self.port.fd)
        wake_s = min(self._now_s + min(LONGEST_SLEEP_S, self.board.idle_s), self.cable.due_s)
        readable = select.select(watched, [], [], max(0.0, wake_s - time.monotonic()))[0]

        before_s, self._now_s = self._now_s, time.monotonic()
        self._send(self.board.advance(min(self._now_s - before_s, LONGEST_STEP_S)))
        self._notice_host()
        self._boot_when_due()
        if self.is_reading and (data := self.port.read()) and self._boots_s is None:
            self._send(self.board.receive(self.cable.to_board(data)))
        self._note_motor()
        if self._attendant:
            self._attendant.watch()
        self.hand.move()
        return readable

    def reset_board(self, boot_s: float = 0.0) -> None:
        self.board.power_off()
        self._boots_s = self._now_s + boot_s
        self._boot_when_due()

    def replug(self) -> None:
        self.port.unplug()
        self._has_host = False
        if self.board.POWERED_BY_USB:
            self.reset_board()
        self.port.plug()

    def place_cart(self, x_m: float) -> None:
        self.rig.x, self.rig.x_dot = x_m, 0.0
        self._placed_m = x_m

    def report(self) -> dict[str, object]:
        rig, board = self.rig, self.board
        return {
            "time_s": self._now_s,
            "x": rig.x,
            "x_dot": rig.x_dot,
            "theta": math.remainder(rig.theta, math.tau),
            "theta_dot": rig.theta_dot,
            "to_end_stop_m": rig.parameters.half_track_m - abs(rig.x),
            "driven": board.effort != 0,
            "effort": board.effort,
            "stopped_s": self._stopped_s,
            "ever_driven": self._ever_driven,
            "ever_moved": self._ever_moved,
            "end_stop_hits": rig.end_stop_hits,
            "armed": board.armed,
            "held": self.hand.is_holding,
            "homing": board.is_homing,
            "port_open": self._has_host,
        }

    def _send(self, data: bytes) -> None:
        self.cable.from_board(data, self._now_s)
        self.port.write(self.cable.to_host(self._now_s))

    def _notice_host(self) -> None:
        had_host, self._has_host = self._has_host, self.port.has_host()
        if self._has_host and not had_host and self.deaf_s:
            self.reset_board(self.deaf_s)

    def _boot_when_due(self) -> None:
        if self._boots_s is not None and self._now_s >= self._boots_s:
            self._boots_s = None
            self.cable.board_boots(self._now_s)
            self._send(self.board.boot())

    def _note_motor(self) -> None:
        was_driven, self._is_driven = self._is_driven, self.board.effort != 0
        if was_driven and not self._is_driven:
            self._stopped_s = self._now_s
        self._ever_driven |= self._is_driven
        self._ever_moved |= abs(self.rig.x - self._placed_m) > MOVED_M
