"""Drops a sensor's readings that no motion can explain."""

import math
from collections import deque

# A prediction from two earlier readings misses by √6 times their noise. This is six of those.
MISS_OVER_NOISE = 15.0
# This many readings that agree with each other are believed, whatever came before.
READINGS_TO_RELOCK = 3
WIDEST_TURNS = 0.1

Point = tuple[float, float]
"""A time and a value."""


class OutlierGate:
    """Compares each reading with the straight line through the last two that it believed."""

    def __init__(self, period_s: float, turn: float = math.inf) -> None:
        """Readings may wrap by whole turns."""
        self._period_s, self._turn = period_s, turn
        self._largest_acceleration = self._largest_noise = math.inf
        self.forget()

    def allow(self, acceleration: float, noise: float) -> None:
        self._largest_acceleration, self._largest_noise = acceleration, MISS_OVER_NOISE * noise

    def forget(self) -> None:
        self._believed: deque[Point] = deque(maxlen=2)
        self._doubted: deque[Point] = deque(maxlen=READINGS_TO_RELOCK - 1)
        self.relocked_rate: float | None = None
        """Set if the last reading began a new line. The jump to that line was no motion."""

    def admits(self, time_s: float, value: float) -> bool:
        believed, doubted, self.relocked_rate = self._believed, self._doubted, None
        if len(believed) == 2 and not self._follows(believed, time_s, value):
            if len(doubted) < 2 or not self._follows(doubted, time_s, value):
                doubted.append((time_s, value))
                return False
            believed.extend(doubted)
            self.relocked_rate = self._rate(doubted[-1], (time_s, value))
        believed.append((time_s, value))
        doubted.clear()
        return True

    def _rate(self, first: Point, last: Point) -> float:
        span_s = max(last[0] - first[0], self._period_s / 2)
        return math.remainder(last[1] - first[1], self._turn) / span_s

    def _follows(self, points: deque[Point], time_s: float, value: float) -> bool:
        (first_s, _), (last_s, last) = points
        gap_s = time_s - last_s
        miss = math.remainder(value - last - self._rate(*points) * gap_s, self._turn)
        # The bound must not grow through a burst of wild readings, until it lets one in.
        if self._doubted:
            gap_s = min(gap_s, 2 * self._period_s)
        reach = self._largest_acceleration * gap_s * (gap_s + last_s - first_s) / 2
        # Nor through a dead arc, at whose edge a reading can be half a turn out.
        if gap_s > 1.5 * self._period_s:
            reach = min(reach, WIDEST_TURNS * self._turn)
        return not abs(miss) > reach + self._largest_noise
