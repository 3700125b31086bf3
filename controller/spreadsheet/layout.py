"""Finds the table in a text file's first lines: its separator, its header and its columns."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import mode

from controller.spreadsheet.cells import clock_s, decimal_mark, is_clock, marks_of, number
from controller.spreadsheet.units import BRACKETED, UNITS, Column, unit_advice
from plant_adapters.errors import InputError

# In the order that settles a tie. A space stands for any run of blanks.
SEPARATORS = "\t;|, "
COMMENT_MARKS = ("#", "%", "//")
SAMPLED_LINES = 300
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+(?: [(\[][^)\]]*[)\]])?)')


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    if '"' in line:
        # A line at a time, so that a stray quote cannot swallow the rest of the file.
        return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def is_remark(line: str) -> bool:
    """A comment, or an empty row."""
    line = line.lstrip(SEPARATORS + '"\n')
    return not line or line.startswith(COMMENT_MARKS)


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """The index of the first line of data."""
    headings: list[str]
    """Empty, if there is no header."""
    units: list[str]
    sample: list[list[str]]
    """The first rows of data."""

    @property
    def width(self) -> int:
        return len(self.headings) or mode(map(len, self.sample))

    def labels(self, index: int) -> tuple[str, str]:
        """A column's heading, and its cell of the unit row."""
        return "".join(self.headings[index : index + 1]), "".join(self.units[index : index + 1])

    def named(self, name: str) -> list[int]:
        return _matches(name, self.headings)

    def reader(self, index: int, column: Column) -> tuple[Callable[[str], float], float]:
        """How to read this column's cells, and the size of their unit in SI."""
        sample = [row[index] for row in self.sample if index < len(row)]
        if column.quantity == "time" and sum(map(is_clock, sample)) > len(sample) / 2:
            return clock_s, 1.0
        mark = decimal_mark(sample) or decimal_mark(cell for row in self.sample for cell in row)
        if not mark and (unclear := [cell for cell in sample if "," in cell and marks_of(cell)]):
            raise InputError(
                f"In the {column.quantity} column, the comma of {unclear[0]} may mark decimals or "
                "thousands. Save the log with decimal points, and no thousands separators."
            )
        return partial(number, mark=mark or "."), column.size_given(*self.labels(index))

    def index_of(self, column: Column) -> int:
        found, option = self.named(column.name), f"--{column.quantity} {column.name}"
        if len(found) == 1:
            return found[0]
        if found:
            numbers = " and ".join(str(index + 1) for index in found)
            raise InputError(f"{option}: columns {numbers} have that name. Give one's number.")
        if column.name in map(str, range(1, self.width + 1)):
            return int(column.name) - 1
        if ":" in column.name and column.quantity in UNITS:
            unit = column.name.rpartition(":")[2]
            raise InputError(f"{option}: {unit!r} is no unit. {unit_advice(column.quantity)}")
        names = ", ".join(map(repr, self.headings[:60]))
        header = f"The header has {names}" if names else "There is no header"
        raise InputError(
            f"{option}: no such column. {header}. Give the column's number, from 1 to "
            f"{self.width}{', or its name' * bool(names)}."
        )


def find_layout(lines: Sequence[str], columns: Sequence[Column]) -> Layout:
    content = {at: line for at, line in enumerate(lines) if not is_remark(line)}
    latest = list(content.values())[-SAMPLED_LINES // 5 :]
    separator = max(SEPARATORS, key=lambda s: _merit([split(line, s) for line in latest]))
    rows = {at: [cell.strip() for cell in split(line, separator)] for at, line in content.items()}
    counts = {at: count for at, row in rows.items() if (count := sum(map(_is_value, row))) >= 2}
    if not counts:
        raise InputError(
            f"It {'does not start with a table of numbers' if lines else 'is empty'}. Save the "
            "log as CSV: a row for each sample, with commas, semicolons, tabs or spaces in it."
        )
    # A title may hold a number or two, but the data have as many as most rows do.
    usual = mode(counts.values())
    data = [at for at, count in counts.items() if count >= usual]
    sample = [rows[at] for at in data[-SAMPLED_LINES:]]

    texts = {at: _labels(line, separator) for at, line in enumerate(lines) if at not in counts}
    header = _header_at(texts, columns, usual, data[0])
    if header is None:
        return Layout(separator, data[0], [], [], sample)
    below = (at for at in (header + 1, header + 2) if _is_unit_row(texts.get(at, [])))
    if units_at := next(below, None):
        return Layout(separator, units_at + 1, texts[header], texts[units_at], sample)
    return Layout(separator, header + 1, texts[header], [], sample)


def _header_at(
    texts: dict[int, list[str]], columns: Sequence[Column], width: int, data_at: int
) -> int | None:
    """The line that names the most columns, or else the last above the data that may be one."""

    def merit(at: int) -> tuple[int, bool, int]:
        row = [cell for cell in texts[at] if cell]
        named = sum(bool(_matches(column.name, row)) for column in columns)
        is_like = at < data_at and len(row) >= width and not any(map(_is_value, row))
        return named * (named > 1), is_like and not _is_unit_row(row), -abs(data_at - at)

    best = max(texts, key=merit, default=None)
    return best if best is not None and any(merit(best)[:2]) else None


def _matches(name: str, headings: list[str]) -> list[int]:
    """Exactly if it can, else in any case, with _ for a space, and without a unit in brackets."""
    exact = [index for index, heading in enumerate(headings) if heading == name]
    loose = [
        index
        for index, heading in enumerate(map(_folded, headings))
        if _folded(name) in (heading, BRACKETED.sub("", heading))
    ]
    return exact or loose


def _folded(name: str) -> str:
    return name.strip().casefold().replace("_", " ")


def _labels(line: str, separator: str) -> list[str]:
    """numpy and MATLAB write the header as a comment."""
    return [" ".join(cell.split()) for cell in split(line.lstrip("#%/ "), separator)]


def _is_unit_row(row: list[str]) -> bool:
    units = {unit for known in UNITS.values() for unit in known}
    return any(cell.strip("()[] ").casefold() in units for cell in row)


def _is_value(cell: str) -> bool:
    return bool(marks_of(cell)) or is_clock(cell) or cell.casefold() in ("na", "nan", "null")


def _merit(rows: list[list[str]]) -> int:
    """Of a separator. Only rows of one width count, so that a title or a total does not."""
    by_width = Counter[int]()
    for row in rows:
        by_width[len(row)] += _digits(row)
    return max(by_width.values(), default=0)


def _digits(row: list[str]) -> int:
    """How much of a line comes out as numbers when it is split this way."""
    return sum(len(cell.strip()) for cell in row if marks_of(cell) or is_clock(cell)) * (
        len(row) > 1
    )
