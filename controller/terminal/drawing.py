"""Draws a plant's state as lines of text."""

import math
from collections.abc import Mapping

import numpy as np

from plant_adapters.protocol import PlantSpec, Vector

POLE_ROWS = 8
# A Braille character is a grid of 2 × 4 roughly square dots. These are their bits, by row.
BRAILLE_BLANK = 0x2800
BRAILLE_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
CART = "▟███▙"
MARGIN = 5
DIAL_ROWS, DIAL_COLUMNS = 9, 24
FIELD_ROWS, FIELD_COLUMNS = 11, 23


def draw_plant(
    spec: PlantSpec, state: Vector | None, width: int, goal: Mapping[str, float] = {}
) -> list[str]:
    """A picture, where the channels' names tell the plant, and the readings of any plant."""
    if state is None:
        # As tall as the picture, so that the lines below it stay where they are.
        picture = draw_plant(spec, np.zeros(len(spec.channels)), width)
        return [""] * (len(picture) - 1) + ["The state is not known yet."]
    values = {channel.name: value for channel, value in zip(spec.channels, state, strict=True)}
    goals = {name: f" (goal {value:+.3f})" for name, value in goal.items()}
    readings = "  ".join(
        f"{c.name} {values[c.name]:+.3f} {c.unit}{goals.get(c.name, '')}" for c in spec.channels
    )
    if {"arm", "theta"} <= values.keys() and width >= 2 * DIAL_COLUMNS:
        return [*_rotary(values["arm"], values["theta"], goal.get("arm")), readings]
    if {"e_x", "e_y"} <= values.keys() and width > 2 * FIELD_COLUMNS:
        return [*_chase(values["e_x"], values["e_y"]), readings]
    if not ({"x", "theta"} <= values.keys() and width > 3 * MARGIN):
        return [readings]
    track = next(channel for channel in spec.channels if channel.name == "x")
    reach = track.limit or track.scale
    position, angle = values["x"] / reach, values["theta"]
    if not math.isfinite(position + angle):
        position = angle = 0.0
    wanted = goal["x"] / reach if "x" in goal else None
    return [*_cart_and_pole(position, angle, wanted, width), readings]


def _chase(east_m: float, north_m: float) -> list[str]:
    """From above, with the evader in the middle. It zooms out to keep the pursuer in view."""
    if not math.isfinite(east_m + north_m):
        east_m = north_m = 0.0
    reach_m = 2.0 ** math.ceil(math.log2(max(abs(east_m), abs(north_m), 1.0)))
    row, column = FIELD_ROWS // 2, FIELD_COLUMNS // 2
    cells = [[" "] * FIELD_COLUMNS for _ in range(FIELD_ROWS)]
    cells[row][column] = "E"
    cells[row - round(row * north_m / reach_m)][column + round(column * east_m / reach_m)] = "P"
    edge = "─" * FIELD_COLUMNS
    field = (f"│{''.join(line)}│" for line in cells)
    return [f"┌{edge}┐ P pursuer, E evader", *field, f"└{edge}┘ ±{reach_m:g} m"]


def _cart_and_pole(position: float, angle: float, goal: float | None, width: int) -> list[str]:
    """`position` and `goal` run from -1 to 1 along the track."""

    def column_of(share: float) -> int:
        return round((width - 1) / 2 + max(-1.0, min(1.0, share)) * ((width - 1) / 2 - MARGIN))

    centre, height = column_of(position), 4 * POLE_ROWS
    cells = [[" "] * width for _ in range(POLE_ROWS)]
    _draw_ray(cells, (2 * centre + 0.5, height - 1), angle, range(height))
    cart = " " * (centre - len(CART) // 2) + CART
    rail = [*("  ┗" + "┷".center(width - 6, "━") + "┛")]
    if goal is not None:
        rail[column_of(goal)] = "▲"
    return [*("".join(row).rstrip() for row in cells), cart, "".join(rail)]


def _rotary(arm: float, angle: float, goal: float | None) -> list[str]:
    """Two dials. The arm's goal is a dotted line."""
    cells = [[" "] * 2 * DIAL_COLUMNS for _ in range(DIAL_ROWS)]
    radius = 2 * DIAL_ROWS - 1
    hubs = [(columns * DIAL_COLUMNS + 0.5, radius) for columns in (1, 3)]
    if goal is not None:
        _draw_ray(cells, hubs[0], goal, range(0, radius, 4))
    for hub, turned in zip(hubs, (arm, angle), strict=True):
        _draw_ray(cells, hub, turned if math.isfinite(turned) else 0.0, range(radius))
        cells[radius // 4][int(hub[0]) // 2] = "●"
    captions = "".join(text.center(DIAL_COLUMNS) for text in ("arm, from above", "pole"))
    return [*("".join(row).rstrip() for row in cells), captions]


def _draw_ray(
    cells: list[list[str]], start: tuple[float, float], angle: float, dots: range
) -> None:
    """In Braille dots, clockwise from straight up."""
    for along in dots:
        column, dot_x = divmod(round(start[0] + along * math.sin(angle)), 2)
        row, dot_y = divmod(round(start[1] - along * math.cos(angle)), 4)
        if 0 <= column < len(cells[0]) and 0 <= row < len(cells):
            drawn = max(ord(cells[row][column]), BRAILLE_BLANK)
            cells[row][column] = chr(drawn | BRAILLE_BITS[dot_y][dot_x])
