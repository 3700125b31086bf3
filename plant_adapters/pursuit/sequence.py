"""Puts states in order: which are new, and which follow from the one before. It does no I/O."""

from typing import NamedTuple

from plant_adapters.networked import is_same_period
from plant_adapters.pursuit.messages import Drop, State

# A state that was overtaken comes hard on the heels of a later one. A restart takes longer.
RESTART_SILENCE_S = 0.25


class Arrival(NamedTuple):
    state: State
    steps: int | None
    """How many steps lead to it from the last state taken, or None if it is in another episode."""
    is_doubtful: bool
    """Something happened on the way that could hide a restart of the simulator."""


class OtherPeriod(NamedTuple):
    """A row of states with one time step that is not ours."""

    dt_s: float
    first_s: float
    lasted_s: float


class Sequence:
    """Holds only the newest state, so a flood costs no memory."""

    def __init__(self, period_s: float) -> None:
        self.other_period: OtherPeriod | None = None
        self._period_s = period_s
        self.dropped = dict.fromkeys(Drop, 0)
        self._newest: State | None = None
        self._newest_s = 0.0
        self._stray: State | None = None
        self._waiting: Arrival | None = None
        self._is_doubtful = False

    @property
    def has_news(self) -> bool:
        return self._waiting is not None

    def take(self) -> Arrival | None:
        arrival, self._waiting = self._waiting, None
        return arrival

    def doubt(self) -> None:
        """Messages may have been lost."""
        self._is_doubtful = True

    def offer(self, state: State | Drop, now_s: float) -> Drop | None:
        """Returns why it was dropped, if it was."""
        drop = state if isinstance(state, Drop) else self._place(state, now_s)
        # Before any of our own, another time step is no trouble: the run may adopt it.
        if drop and (self._newest or drop is not Drop.OTHER_DT):
            self.dropped[drop] += 1
        return drop

    def _place(self, state: State, now_s: float) -> Drop | None:
        newest, other = self._newest, self.other_period
        if not is_same_period(state.dt, self._period_s):
            first_s = other.first_s if other and is_same_period(state.dt, other.dt_s) else now_s
            self.other_period = OtherPeriod(state.dt, first_s, now_s - first_s)
            return Drop.OTHER_DT
        self.other_period = None
        if state == newest:
            return Drop.DUPLICATE
        steps = None
        if newest and state.position <= newest.position:
            if not self._is_restart(state, now_s):
                self._stray, self._is_doubtful = state, True
                return Drop.REORDERED
        elif newest and state.episode == newest.episode and not newest.done:
            steps = state.seq - newest.seq

        if passed_over := self._waiting:
            # In lockstep, a new episode always follows the end of the last at once.
            self.dropped[Drop.SUPERSEDED] += not passed_over.state.done
            steps = steps + passed_over.steps if steps and passed_over.steps else None
        self._waiting = Arrival(state, steps, self._is_doubtful)
        self._newest, self._newest_s = state, now_s
        self._stray, self._is_doubtful = None, False
        return None

    def _is_restart(self, earlier: State, now_s: float) -> bool:
        """The old stream has stopped, and this state begins another or carries one on."""
        carries_on = self._stray is not None and earlier.position >= self._stray.position
        return now_s - self._newest_s >= RESTART_SILENCE_S and (earlier.seq == 0 or carries_on)
