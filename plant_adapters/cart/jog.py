"""Nudges the cart each way at low power, and says what its encoder saw."""

import logging

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.faults import RigFaultError
from plant_adapters.cart.link import Link
from plant_adapters.cart.moves import Move, hold, shove

log = logging.getLogger("adhdp.jog")

PAUSE_S = 0.5


def jog(estimator: Estimator, link: Link, size: float) -> Move[None]:
    moves = []
    for push in (size, -size):
        start = estimator.reading.position_counts
        yield from shove(estimator, push, link.board.stepper)
        yield from hold(estimator, 0.0, PAUSE_S)
        moves.append(estimator.reading.position_counts - start)
        log.info("An effort of %+g moved the cart by %+d counts.", push, moves[-1])
    if moves[0] * moves[1] >= 0:
        raise RigFaultError(
            "The encoder did not count both ways. If the cart stood still, check the motor's "
            "power or try a higher --effort. If it moved, check the encoder's two channels."
        )
