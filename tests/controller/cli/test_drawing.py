import math

import numpy as np

from controller.app.building import build_offline
from controller.config import parse_config
from controller.terminal.drawing import draw_plant


def picture(preset, state, goal):
    spec, _ = build_offline(parse_config({"plant": {"preset": preset}}))
    return draw_plant(spec, state and np.array(state), 79, goal)


def dots(lines):
    cells = (
        (row, column, cell) for row, line in enumerate(lines) for column, cell in enumerate(line)
    )
    return {(row, column) for row, column, cell in cells if "⠁" <= cell <= "⣿"}


def test_a_rotary_pendulum_shows_its_arm_its_hanging_pole_and_its_goal():
    lines = picture("rotary", [math.pi / 2, math.pi], {})
    arm, pole = ({dot for dot in dots(lines) if (dot[1] > 24) == side} for side in (False, True))
    assert {row for row, _ in arm} == {4}
    assert min(column for _, column in arm) > 12
    assert min(row for row, _ in pole) > 4
    aimed = picture("rotary", [math.pi / 2, math.pi], {"arm": -math.pi / 2})
    assert max(column for _, column in dots(aimed) - dots(lines)) < 12
    assert (
        len(picture("rotary", None, {})) == len(picture("rotary", [math.nan] * 2, {})) == len(lines)
    )


def test_a_cart_at_its_goal_stands_over_the_mark():
    *_, cart, rail, readings = picture("paper", [1.2, 0, 0, 0], {"x": 1.2})
    assert rail.index("▲") == cart.index("▟") + 2 > rail.index("┷")
    assert "(goal +1.200)" in readings
