"""Any lab's CSV, as a log."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from controller.lab.identify.log import Log
from controller.lab.identify.table import Field, field_of, read_table
from controller.runtime.supervisor import TRIAL_MODES
from controller.spreadsheet.layout import Layout, find_layout
from controller.spreadsheet.units import Column
from plant_adapters.errors import InputError
from plant_adapters.protocol import Vector

HEAD_LINES = 1000
LONGEST_LINE_CHARS = 20_000
# A controller may log what it asked for before the limit. More than this is a wrong full scale.
MOST_SATURATED = 0.1
_IN_TRIAL = {spelling for mode in TRIAL_MODES for spelling in (str(mode), str(mode.value))}


def read_csv(path: Path, columns: Sequence[Column], full_scale: float) -> Log:
    """The first column is the time."""
    notes: list[str] = []
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = _lines(file)
            head = list(islice(lines, HEAD_LINES))
            if head and all("\0" in line for line in head[:20]):
                raise InputError("It is not UTF-8 text. Save the log as CSV in UTF-8.")
            layout = find_layout(head, columns)
            fields = [field_of(column, layout) for column in columns]
            if len({each.at for each in fields}) < len(fields):
                raise InputError("Two options name the same column. Leave out what the log lacks.")
            fields += _mode_field(layout, fields)
            found = read_table(chain(head[layout.first_line :], lines), layout, fields, notes)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check its path and permissions.") from error

    absent = np.full_like(found["time"], math.nan)
    effort = _effort(found.get("command", absent), full_scale, notes)
    position_m, angle_rad = found.get("position", absent), found.get("angle", absent)
    return Log(found["time"], effort, position_m, angle_rad, found.get("mode", absent) == 1, notes)


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE_CHARS):
        if len(line) == LONGEST_LINE_CHARS:
            if line.endswith("\0") and line.strip("\0").isprintable() and file.seekable():
                return  # A card that lost power leaves zeros after the last row.
            raise InputError(
                f"It has a line of over {LONGEST_LINE_CHARS:,} characters. Save the log as CSV, "
                "with one row a sample."
            )
        yield line


def _mode_field(layout: Layout, fields: list[Field]) -> list[Field]:
    """In what `adhdp export telemetry` writes, the mode says what the effort means."""
    commands = [layout.labels(each.at)[0] for each in fields if each.name == "command"]
    if commands in (["applied_effort"], ["commanded_effort"]):
        if "mode" not in layout.headings:
            raise InputError(
                f"In a trial, {commands[0]} leaves out the dead zone, so the column `mode` is "
                "needed too. Export it, or give the state directory in place of this file."
            )
        return [Field("mode", layout.headings.index("mode"), lambda c: c.strip() in _IN_TRIAL)]
    return []


def _effort(command: Vector, full_scale: float, notes: list[str]) -> Vector:
    saturated, driven = np.sum(abs(command) > 1.001 * full_scale), np.sum(abs(command) > 0)
    if saturated > MOST_SATURATED * driven:
        raise InputError(
            f"{saturated:,} commands are beyond --full-scale {full_scale:g}, up to "
            f"{np.nanmax(abs(command)):g}. Give the command that means full power."
        )
    if saturated:
        notes.append(f"Commands beyond full scale, taken as full power: {saturated:,}.")
    return np.clip(command / full_scale, -1, 1)
