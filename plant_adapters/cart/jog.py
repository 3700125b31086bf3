"""Nudges the cart each way at low power, and says what its encoder saw."""

from plant_adapters.cart.estimator import Estimator
from plant_adapters.cart.events import JogEvent
from plant_adapters.cart.faults import RigFault, RigFaultError
from plant_adapters.cart.link import Link
from plant_adapters.cart.moves import Move, hold, shove

PAUSE_S = 0.5


def jog(estimator: Estimator, link: Link, size: float) -> Move[None]:
    moves = []
    for push in (size, -size):
        start = estimator.reading.position_counts
        yield from shove(estimator, push, link.board.stepper)
        yield from hold(estimator, 0.0, PAUSE_S)
        moves.append(estimator.reading.position_counts - start)
        JogEvent.JOGGED.emit(effort=push, counts=moves[-1])
    if moves[0] * moves[1] >= 0:
        raise RigFaultError(RigFault.COUNTS_ONE_WAY())
