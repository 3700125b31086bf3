"""Keeps a board that is always busy from staying a message behind."""

# How many answers after a late one each pause comes. The board may be slow again in any of them.
PAUSES_AFTER_ANSWERS = (1, 10, 100)


class Backlog:
    """An answer that was given up may still come, and would pass for a later question's.

    Only a pause tells, in which nothing is asked: an answer that comes then was one of those. They
    are taken for lost once several pauses have brought none.
    """

    def __init__(self) -> None:
        self._given_up = self._answers = 0
        self._is_pausing = False

    def give_up(self, answers: int) -> None:
        if not self._is_pausing:
            self._given_up, self._answers = self._given_up + answers, 0
        elif self._answers == PAUSES_AFTER_ANSWERS[-1]:
            self._given_up = 0
        self._is_pausing = False

    def take_answer(self) -> bool:
        """Returns whether to pause."""
        if self._is_pausing:
            self._given_up -= 1
        else:
            self._answers += 1
        self._is_pausing = self._given_up > 0 and self._answers in PAUSES_AFTER_ANSWERS
        return self._is_pausing
