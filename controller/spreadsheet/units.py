"""COL[:UNIT], and the units that a header gives."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from plant_adapters.errors import InputError

# Each unit's size in SI, and its spellings.
_SPELLINGS = {
    "time": {
        1.0: "s sec secs second seconds",
        1e-3: "ms msec millis milliseconds",
        1e-6: "us μs usec micros microseconds",
        1e-9: "ns nanoseconds",
        60.0: "min minutes",
    },
    "position": {
        1.0: "m metre metres meter meters",
        1e-2: "cm",
        1e-3: "mm",
        1e-6: "um μm",
        0.0254: "in inch inches",
    },
    "angle": {
        1.0: "rad radian radians",
        1e-3: "mrad",
        math.pi / 180: "deg ° degree degrees",
        math.tau: "turn turns rev revs",
    },
}
UNITS = {
    quantity: {name: size for size, names in sizes.items() for name in names.split()}
    for quantity, sizes in _SPELLINGS.items()
}
COUNTING = {"time": "200/s", "position": "25000/m or 40um", "angle": "4000/turn"}
COUNTS = ("count", "counts", "tick", "ticks", "step", "steps", "raw")
BRACKETED = re.compile(r"\s*[(\[]\s*([^()\[\]]*?)\s*[)\]]$")
_UNIT = re.compile(r"(?P<number>[\d.]+(?:e[-+]?\d+)?)?\s*(?P<per>/)?\s*(?P<name>\D+)")


@dataclass(frozen=True)
class Column:
    quantity: str
    """time, command, position or angle, which is also the name of its option."""
    name: str
    """As the header has it, or its number from 1."""
    size: float | None = None
    """Of the unit that the user gave, in SI."""

    @classmethod
    def parse(cls, quantity: str, text: str) -> Column:
        """An ending that is no unit stays in the name, since names may hold colons."""
        name, colon, unit = text.rpartition(":")
        size = unit_size(quantity, unit) if colon else None
        return cls(quantity, name if size else text, size)

    def size_given(self, heading: str, unit_cell: str) -> float:
        """The user's unit, else the one in the unit row or the heading, else SI."""
        if self.size or self.quantity not in UNITS:
            return self.size or 1.0
        bracketed = BRACKETED.search(heading)
        ending = "".join(re.split(r"[_/ .]+", heading.casefold())[1:][-1:])
        stated = unit_cell.strip("()[]- " if bracketed else "()[] ") or (
            bracketed[1] if bracketed else ""
        )
        if not stated and ending not in COUNTS:
            # These two are as likely to be short for "input" and "minimum".
            return 1.0 if ending in ("in", "min") else UNITS[self.quantity].get(ending, 1.0)
        if size := unit_size(self.quantity, stated):
            return size
        raise InputError(
            f"The column {heading!r} is in {stated or ending!r}, whose size is not known. "
            + unit_advice(self.quantity)
        )


def unit_size(quantity: str, unit: str) -> float | None:
    """Of `mm`, of `40um` a count, or of `4000/turn`."""
    match = _UNIT.fullmatch(unit.strip().casefold())
    if match and (size := UNITS.get(quantity, {}).get(match["name"])):
        with suppress(ValueError):
            if 1e-15 < (number := float(match["number"] or 1)) < 1e15:
                return size / number if match["per"] else size * number
    return None


def unit_advice(quantity: str) -> str:
    names = ", ".join(names.split()[0] for names in _SPELLINGS[quantity].values())
    return (
        f"Give the unit as --{quantity} COL:UNIT. It is one of {names}, or for counts "
        f"such as {COUNTING[quantity]}."
    )
