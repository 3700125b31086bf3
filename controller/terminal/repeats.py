"""Keeps a message that comes again and again from flooding the log."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

BURST = 10
THEN_EVERY_S = 600.0
MOST_KINDS = 500


@dataclass
class _Kind:
    level: int
    seen_s: float
    allowance: float = BURST
    withheld: int = 0
    last_withheld: str = ""


class Repeats:
    """Each kind of message has an allowance."""

    def __init__(self) -> None:
        self._kinds: dict[Hashable, _Kind] = {}

    def admit(self, key: Hashable, level: int, message: str, now_s: float) -> str | None:
        """What to log for this message, if anything."""
        kind = self._kinds[key] = self._kinds.pop(key, _Kind(level, now_s))
        if len(self._kinds) > MOST_KINDS:
            del self._kinds[next(iter(self._kinds))]  # The one longest unseen.
        kind.allowance = min(BURST, kind.allowance + (now_s - kind.seen_s) / THEN_EVERY_S)
        kind.seen_s = now_s
        if kind.allowance < 1:
            kind.withheld, kind.last_withheld = kind.withheld + 1, message
            return None
        kind.allowance -= 1
        withheld, kind.withheld = kind.withheld, 0
        if not withheld and kind.allowance < 1:
            return f"{message} (More like it are shown only every {THEN_EVERY_S / 60:g} minutes.)"
        return _with_count(message, withheld)

    def unreported(self) -> Iterator[tuple[int, str]]:
        """The level and the last message of each kind that has some withheld."""
        for kind in list(self._kinds.values()):
            if kind.withheld:
                yield kind.level, _with_count(kind.last_withheld, kind.withheld - 1)


def _with_count(message: str, withheld: int) -> str:
    return f"{message} (And {withheld} more like it, not shown.)" if withheld else message
