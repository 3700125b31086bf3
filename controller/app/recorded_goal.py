"""A goal that is a column of a CSV file."""

import math
import re
import time
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from controller.learning.tracking.goals import GoalSettings, Schedule, path_through
from controller.spreadsheet import cells
from controller.spreadsheet.layout import Layout, find_layout, is_remark, split
from controller.spreadsheet.units import Column
from plant_adapters.errors import InputError
from plant_adapters.protocol import Channel, Vector

LARGEST_BYTES, MOST_ROWS = 20_000_000, 200_000
TOO_LONG = (
    f"It has over {MOST_ROWS:,} rows or {LARGEST_BYTES // 10**6} MB. Keep fewer rows: the goal is "
    "interpolated between them."
)
HEAD_LINES, LONGEST_LINE_CHARS = 60, 5000
# Later than this, a first time is a date, such as a Unix time, and not the plant's time.
LATEST_START_S = 1e6
# `adhdp set` reads in a thread, which must leave the interpreter to the loop this often.
ROWS_BETWEEN_PAUSES = 25
QUANTITIES = {"m": "position", "rad": "angle"}
TIME_NAMES = ("time_s", "time", "t")
FORMULA_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A)")

Parser = Callable[[str], float]


def read_recording(goal: GoalSettings, channel: Channel) -> Schedule:
    path = Path(goal.csv or "")
    try:
        if not path.is_file():
            raise InputError("There is no such file. Check its path.")
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(TOO_LONG)
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return path_through(*_points(_lines(file), goal, channel), goal.repeat)
    except (InputError, OSError) as error:
        why = f"{error.strerror}. Check its permissions." if isinstance(error, OSError) else error
        raise InputError(f"goal.{channel.name}: {path}: {why}") from error


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE_CHARS), ""), 1):
        if "\0" in line:
            raise InputError("It is not UTF-8 text. Save the sheet as CSV in UTF-8.")
        if len(line) == LONGEST_LINE_CHARS:
            raise InputError("It has a very long line. Save it as CSV, with a row for each time.")
        if number > HEAD_LINES + MOST_ROWS:
            raise InputError(TOO_LONG)
        if number % ROWS_BETWEEN_PAUSES == 0:
            time.sleep(1e-6)
        yield line.rstrip("\n")


def _points(lines: Iterator[str], goal: GoalSettings, channel: Channel) -> tuple[Vector, Vector]:
    quantity = QUANTITIES.get(channel.unit, "value")
    layout = find_layout(head := list(islice(lines, HEAD_LINES)), [])
    when = _column(layout, "time", goal.time_column, TIME_NAMES, 0)
    names = (f"goal_{channel.name}", channel.name, "goal")
    what = _column(layout, quantity, goal.column, names, 1 - when[0] if layout.width == 2 else None)
    if when[0] == what[0]:
        raise InputError("The time and the goal are the same column. Set column or time_column.")

    times_s, values = array("d"), array("d")
    for number, line in enumerate(chain(head[layout.first_line :], lines), layout.first_line + 1):
        if is_remark(line) and not FORMULA_ERROR.match(line):
            continue
        row = split(line, layout.separator)
        try:
            time_s, value = (parse(row[at]) for at, parse in (when, what))
        except ValueError, IndexError:
            time_s = value = math.inf
        has_extra = not is_remark("".join(row[layout.width :]))
        if has_extra or not math.isfinite(time_s) or math.isinf(value):
            raise InputError(f"Line {number}, {line[:60]!r}, is not a time and a goal. Mend it.")
        if times_s and time_s < times_s[-1]:
            raise InputError(f"The time goes back on line {number}. Sort the rows by time.")
        if not math.isnan(value):  # The line goes straight past an empty cell.
            times_s.append(time_s)
            values.append(value)
    if not values:
        raise InputError("The goal's column is empty. Fill it, or set column.")
    is_dated = when[1] is cells.clock_s or times_s[0] > LATEST_START_S
    return np.array(times_s) - times_s[0] * is_dated, np.array(values)


def _column(
    layout: Layout, quantity: str, given: str | int | None, names: tuple[str, ...], at: int | None
) -> tuple[int, Parser]:
    """The one given, or else the one with a usual name, or else the one `at` its usual place."""
    key = "time_column" if quantity == "time" else "column"
    column = Column.parse(quantity, str(given or ""))
    if given is not None:
        by_number = column.name in map(str, range(1, layout.width + 1))
        found = layout.named(column.name) or [int(column.name) - 1 for _ in range(by_number)]
    else:
        found = next(filter(None, map(layout.named, names)), [] if at is None else [at])
    if len(found) != 1:
        headings = f": {', '.join(layout.headings[:30])}" * bool(layout.headings)
        raise InputError(
            f"Set {key} to the name or the number of one of its {layout.width} columns{headings}."
        )
    try:
        parse, size = layout.reader(found[0], column)
    except InputError as error:
        raise InputError(str(error).replace(f"--{quantity} COL", f"{key} = COL")) from error
    return found[0], parse if size == 1 else partial(_scaled, parse, size)


def _scaled(parse: Parser, size: float, cell: str) -> float:
    return size * parse(cell)
