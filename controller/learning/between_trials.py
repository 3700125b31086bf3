"""Training that is too long for a tick, done in slices while the plant waits."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class BatchLearner(Protocol):
    """A learner that also trains between trials.

    It needs no word that a trial has ended: it sees the fall in `observe`, and `learn` then sets
    the work aside. The work left is part of its snapshot, so a resumed learner may have some.

    While learning, the loop calls `study` once on each tick between trials, after the command is
    out. That includes the tick that ends a trial, after `learn`. While the last call returned
    True, the loop holds the plant safe and starts no trial. Frozen, it neither calls nor waits.
    If a trial starts regardless, the learner may drop the work left, and stays sound.
    """

    def study(self) -> bool:
        """Do one slice of the work left, if any. Returns True while more is left.

        A slice takes a few milliseconds at most, whatever the size of the data. It is counted in
        operations and never timed, so that a run depends on its seed alone.
        """
