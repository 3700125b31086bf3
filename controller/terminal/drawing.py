"""Draws a plant's state as lines of text."""

import math

import numpy as np

from plant_adapters.protocol import PlantSpec, Vector

POLE_ROWS = 8
# A Braille character is a grid of 2 × 4 roughly square dots. These are their bits, by row.
BRAILLE_BLANK = 0x2800
BRAILLE_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
CART = "▟███▙"
MARGIN = 5
FIELD_ROWS, FIELD_COLUMNS = 11, 23


def draw_plant(spec: PlantSpec, state: Vector | None, width: int) -> list[str]:
    """A cart and pole or a chase, where the channels show one, and the readings of any plant."""
    if state is None:
        # As tall as the picture, so that the lines below it stay where they are.
        picture = draw_plant(spec, np.zeros(len(spec.channels)), width)
        return [""] * (len(picture) - 1) + ["The state is not known yet."]
    values = {channel.name: value for channel, value in zip(spec.channels, state, strict=True)}
    readings = "  ".join(f"{c.name} {values[c.name]:+.3f} {c.unit}" for c in spec.channels)
    if {"e_x", "e_y"} <= values.keys() and width > 2 * FIELD_COLUMNS:
        return [*_chase(values["e_x"], values["e_y"]), readings]
    if not ({"x", "theta"} <= values.keys() and width > 3 * MARGIN):
        return [readings]
    track = next(channel for channel in spec.channels if channel.name == "x")
    position, angle = values["x"] / (track.limit or track.scale), values["theta"]
    if not math.isfinite(position + angle):
        position = angle = 0.0
    return [*_cart_and_pole(max(-1.0, min(1.0, position)), angle, width), readings]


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


def _cart_and_pole(position: float, angle: float, width: int) -> list[str]:
    """`position` runs from -1 to 1 along the track."""
    centre = round((width - 1) / 2 + position * ((width - 1) / 2 - MARGIN))
    cells = [[" "] * width for _ in range(POLE_ROWS)]
    height = 4 * POLE_ROWS
    for along in range(height):
        column, dot_x = divmod(round(2 * centre + 0.5 + along * math.sin(angle)), 2)
        row, dot_y = divmod(round(height - 1 - along * math.cos(angle)), 4)
        if 0 <= column < width and row < POLE_ROWS:
            dots = max(ord(cells[row][column]), BRAILLE_BLANK)
            cells[row][column] = chr(dots | BRAILLE_BITS[dot_y][dot_x])
    cart = " " * (centre - len(CART) // 2) + CART
    rail = "  ┗" + "┷".center(width - 6, "━") + "┛"
    return [*("".join(row).rstrip() for row in cells), cart, rail]
