"""Tells from the states whether the actions reach the simulator. It does no I/O."""

import math

from sim.pursuit import PLAYERS

# Until one has been seen to arrive, so that a short run finds out too.
FEWEST_LOST = 10
MOST_REPEATS = 3
# A simulator may keep single precision.
SAME_SHARE = 1e-5


class Delivery:
    def __init__(self, patience_steps: float) -> None:
        self.unapplied = 0
        """Late or lost: the next state showed no part of them."""
        self._patience_steps = patience_steps
        self._lost_in_a_row = self._repeats = 0
        self._has_arrived = False

    @property
    def has_failed(self) -> bool:
        most_lost = self._patience_steps if self._has_arrived else FEWEST_LOST
        return self._lost_in_a_row >= most_lost or self._repeats >= MOST_REPEATS

    def count_state(self) -> None:
        self._repeats = 0

    def count_repeat(self) -> None:
        """A lockstep simulator has asked again about a state that was answered."""
        self._repeats += 1

    def compare(self, sent: list[float], applied: list[float]) -> None:
        pairs = [pair for pair in zip(sent, applied, strict=True) if pair[0]]
        if any(math.isclose(*pair, rel_tol=SAME_SHARE) for pair in pairs):
            self._lost_in_a_row, self._has_arrived = 0, True
        elif pairs:
            self.unapplied += 1
            # A player with no action coasts. Other values may be ours, limited or rounded.
            coasts = any(any(sent[part]) and not any(applied[part]) for part in PLAYERS.values())
            self._lost_in_a_row = self._lost_in_a_row + 1 if coasts else 0
