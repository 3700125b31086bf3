"""Numbers and times of day, as people and spreadsheets spell them."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

MISSING = frozenset(("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"))

_PLAIN = str.maketrans({"−": "-", **dict.fromkeys("'’\u00a0\u202f\u2009")})
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?((?!0)\d{{1,3}}([{group} ]\d{{3}})+([{mark}]\d+)?|\d+|\d*[{mark}]\d+)"
        r"([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
# A local date is passed over, as 04/03/2026 has two readings. Midnight is then a clock's restart.
_CLOCK = re.compile(
    r"(?:(?!\d{4}-\d)\w{1,9}[-./ ]\w{1,9},?[-./ ]\d{1,4},? +(?=\d+:\d+:))?"
    r"(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+)?)(?: ?([AP])M)?",
    re.IGNORECASE,
)


def marks_of(cell: str) -> list[str]:
    """The decimal marks under which this is a number."""
    cell = cell.translate(_PLAIN).strip()
    return [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """By the cells that can be read only one way: 0,125 can, and 1,125 cannot."""
    votes = [marks[0] for marks in map(marks_of, cells) if len(marks) == 1]
    return max(".,", key=votes.count) if votes else None


def number(cell: str, mark: str) -> float:
    """NaN for a cell that is marked as missing, and ValueError for any other text."""
    try:
        if mark == ".":
            return float(cell)
        if "." not in cell:
            return float(cell.replace(",", "."))
    except ValueError:
        pass
    cell = cell.translate(_PLAIN).strip()
    if cell.casefold() in MISSING:
        return math.nan
    if not _NUMBERS[mark].fullmatch(cell):
        raise ValueError(cell)
    return float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(mark, "."))


def is_clock(cell: str) -> bool:
    try:
        return ":" in cell and math.isfinite(clock_s(cell))
    except ValueError:
        return False


def clock_s(cell: str) -> float:
    """The seconds in 14:03:07.125, after any date, or in an ISO 8601 date and time."""
    if match := _CLOCK.fullmatch(cell.strip()):
        hours, minutes, seconds, half = match.groups("0")
        hour = float(hours) % 12 + 12 * (half in "pP") if match[4] else float(hours)
        return 3600 * hour + 60 * float(minutes) + float(seconds.replace(",", "."))
    moment = datetime.fromisoformat(cell.strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
