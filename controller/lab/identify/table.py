"""Reads the chosen columns of a text table as numbers, and accounts for what it cannot read."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from controller.lab.identify.log import MOST_DRIVEN_ROWS, MOST_ROWS
from controller.spreadsheet.layout import Layout, is_remark, split
from controller.spreadsheet.units import Column
from plant_adapters.errors import InputError
from plant_adapters.protocol import Vector

# More than this share of a column is no accident, and leaving it out could skew the fit.
MOST_UNREADABLE = 0.05


class Field(NamedTuple):
    name: str
    at: int
    parse: Callable[[str], float]
    size: float = 1.0


def field_of(column: Column, layout: Layout) -> Field:
    index = layout.index_of(column)
    return Field(column.quantity, index, *layout.reader(index, column))


def read_table(
    lines: Iterable[str], layout: Layout, fields: Sequence[Field], notes: list[str]
) -> dict[str, Vector]:
    """`lines` start at the data. The first field is the time, without which a line is no row."""
    values, driven, skipped, first_skipped = array("d"), 0, 0, ""
    unreadable: dict[str, list[str]] = {each.name: [] for each in fields}
    width, needed, (time, *others) = layout.width, max(each.at for each in fields) + 1, fields
    for number, line in enumerate(lines, layout.first_line + 1):
        if driven >= MOST_DRIVEN_ROWS or number > MOST_ROWS:
            notes.append(f"Only the first {number - 1:,} lines were read.")
            break
        row = split(line, layout.separator)
        fits = len(row) >= needed and (len(row) <= width or is_remark("".join(row[width:])))
        try:
            values.append(time.parse(row[time.at] if fits else "junk"))
        except ValueError:
            if not is_remark(line):
                why = "has no valid time" if fits else f"has {len(row)} cells, not {width}"
                skipped += 1
                first_skipped = first_skipped or f"line {number}, {line.strip()[:60]!r} {why}"
            continue
        for each in others:
            try:
                values.append(value := each.parse(row[each.at]))
                driven += each.name == "command" and abs(value) > 0
            except ValueError:
                values.append(math.nan)
                unreadable[each.name].append(f"line {number}, {row[each.at].strip()[:60]!r}")

    grid = np.array(values).reshape(-1, len(fields))
    grid[~(abs(grid) < 1e30)] = math.nan
    # The last row may have been cut off in mid-number, which nothing in it would show.
    grid = grid[np.isfinite(grid[:, 0])][:-1]
    if skipped > len(grid):
        raise InputError(
            f"Most lines cannot be read: {first_skipped}. Each row needs a cell for each column, "
            "quoted if it holds the separator, and its time as a number, 14:03:07.125 or ISO 8601."
        )
    if skipped:
        notes.append(f"Lines left out: {skipped:,}. The first, {first_skipped}.")
    columns = {each.name: grid[:, at] * each.size for at, each in enumerate(fields)}
    for name, column in columns.items():
        notes += _account_for(name, column, unreadable[name])
    return columns


def _account_for(name: str, column: Vector, unreadable: list[str]) -> Iterable[str]:
    first = "".join(f" On {place} is no number." for place in unreadable[:1])
    if len(unreadable) > max(1, MOST_UNREADABLE * len(column)):
        raise InputError(
            f"{len(unreadable):,} cells of the {name} column cannot be read.{first} "
            f"Check --{name}, and save the column as plain numbers."
        )
    if (missing := np.isnan(column).sum()) == len(column) > 0:
        raise InputError(f"The {name} column has no values. Check --{name}, or leave it out.")
    if missing:
        yield f"Cells of the {name} column left out: {missing:,}.{first}"
