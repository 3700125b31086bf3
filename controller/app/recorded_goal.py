"""A goal that is a column of a CSV file."""

import math
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from controller.learning.tracking.goals import GoalSettings, Schedule, path_through
from controller.spreadsheet import cells
from controller.spreadsheet.layout import Layout, find_layout, is_remark, split
from controller.spreadsheet.units import Column
from plant_adapters.errors import InputError
from plant_adapters.protocol import Channel

LARGEST_BYTES, MOST_ROWS = 20_000_000, 200_000
HEAD_LINES, LONGEST_LINE_CHARS = 60, 5000
# Later than this, a first time is a date, such as a Unix time, and not the plant's time.
LATEST_START_S = 1e6
# `adhdp set` reads in a thread, which must leave the interpreter to the loop this often.
ROWS_BETWEEN_PAUSES = 100
QUANTITIES = {"m": "position", "rad": "angle"}
TIME_NAMES = ("time_s", "time", "t")
FORMULA_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A)")

Parser = Callable[[str], float]


def read_recording(goal: GoalSettings, channel: Channel) -> Schedule:
    try:
        return path_through(*_points(_lines(Path(goal.csv or "")), goal, channel), goal.repeat)
    except InputError as error:
        raise InputError(f"goal.{channel.name}: {goal.csv}: {error}") from error


def _lines(path: Path) -> list[str]:
    try:
        if not path.is_file():
            raise InputError("There is no such file. Check its path.")
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check its path and permissions.") from error
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("It is not UTF-8 text. Save the sheet as CSV in UTF-8.")
    lines = text.splitlines()
    if len(content) > LARGEST_BYTES or len(lines) > MOST_ROWS:
        raise InputError(
            f"It has over {MOST_ROWS:,} rows or {LARGEST_BYTES // 10**6} MB. Keep fewer rows: "
            "the goal is interpolated between them."
        )
    if max(map(len, lines), default=0) > LONGEST_LINE_CHARS:
        raise InputError("It has a very long line. Save it as CSV, with one row for each time.")
    return lines


def _points(
    lines: list[str], goal: GoalSettings, channel: Channel
) -> tuple[list[float], list[float]]:
    quantity = QUANTITIES.get(channel.unit, "value")
    layout = find_layout(lines[:HEAD_LINES], [])
    when = _column(layout, "time", goal.time_column, TIME_NAMES, 0)
    names = (f"goal_{channel.name}", channel.name, "goal")
    what = _column(layout, quantity, goal.column, names, 1 - when[0] if layout.width == 2 else None)
    if when[0] == what[0]:
        raise InputError("The time and the goal are the same column. Set column or time_column.")

    times_s: list[float] = []
    values: list[float] = []
    for number, line in enumerate(lines[layout.first_line :], layout.first_line + 1):
        if number % ROWS_BETWEEN_PAUSES == 0:
            time.sleep(1e-6)
        if is_remark(line) and not FORMULA_ERROR.match(line):
            continue
        row = split(line, layout.separator)
        try:
            time_s, value = (parse(row[at]) for at, parse in (when, what))
        except (ValueError, IndexError):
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
    return [time_s - times_s[0] for time_s in times_s] if is_dated else times_s, values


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
