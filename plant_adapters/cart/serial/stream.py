"""Turns one connection's states into readings, with no I/O: the newest wins."""

from collections import deque

from plant_adapters.cart.link import EFFORT_RESOLUTION, Reading
from plant_adapters.cart.serial.dialect import State

# An echo may trail its command by this much, through a USB bridge and a busy host.
ECHO_DELAY_S, FEWEST_ECHO_TICKS = 0.15, 4


class Stream:
    def __init__(self, period_s: float, connection: int, now_ns: int) -> None:
        self._period_s, self._connection = period_s, connection
        self._newest: State | None = None
        self._taken: State | None = None
        self._unread = 0
        self._clock_offset_s = 0.0
        self._is_resuming = False
        self.arrived_ns = now_ns
        """When the board was last heard from."""
        self._paused_ns = now_ns

    @property
    def has_news(self) -> bool:
        return self._unread > 0

    def add(self, state: State, now_ns: int) -> bool:
        """False if the board's time has run backwards, which means that it has reset."""
        newest = self._newest
        if newest and self._is_resuming:
            resumed_s = newest.board_time_s + max((now_ns - self._paused_ns) / 1e9, self._period_s)
            self._clock_offset_s = resumed_s - state.board_time_s
        state.board_time_s += self._clock_offset_s
        if newest and state.board_time_s < newest.board_time_s:
            return False
        self._newest, self.arrived_ns, self._is_resuming = state, now_ns, False
        self._unread += 1
        return True

    def resume(self, now_ns: int) -> None:
        """After homing, in which a board's clock may have stood still or slipped back."""
        self._paused_ns, self.arrived_ns = self.arrived_ns, now_ns
        self._is_resuming, self._taken, self._unread = True, None, 0

    def take(self, is_armed: bool) -> Reading | None:
        state, before = self._newest, self._taken
        if state is None or not self._unread:
            return None
        steps = self._unread
        if before and state.seq is not None and before.seq is not None:
            steps = max(steps, state.seq - before.seq)
        elif before:
            steps = max(steps, round((state.board_time_s - before.board_time_s) / self._period_s))
        self._taken, self._unread = state, 0
        return Reading(
            state.board_time_s,
            self.arrived_ns,
            state.position_counts,
            state.angle_turns,
            state.effort,
            is_armed and state.armed,
            state.end_switches,
            state.e_stop,
            steps - 1,
            self._connection,
            state.missed_counts,
        )


class EchoWatch:
    """Notices a board that holds one effort on its motor, whatever it is told."""

    def __init__(self, period_s: float) -> None:
        ticks = max(FEWEST_ECHO_TICKS, round(ECHO_DELAY_S / period_s))
        self._recent: deque[float] = deque(maxlen=ticks)
        self._ticks = ticks
        self._held_effort = 0.0
        self._held_ticks = 0
        self.commanded = 0.0

    def is_stuck(self, echoed: float) -> bool:
        self._held_ticks = self._held_ticks + 1 if echoed == self._held_effort else 0
        self._held_effort = echoed
        self._recent.append(self.commanded)
        if echoed == 0 or self._held_ticks < self._ticks:
            return False
        # A dialect or a board may cap a command, so only too much, or the wrong sign, counts.
        return not any(
            effort * echoed > 0 and abs(echoed) <= abs(effort) + EFFORT_RESOLUTION
            for effort in self._recent
        )
