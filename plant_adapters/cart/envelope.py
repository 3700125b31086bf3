"""Bounds on all that the model can do in a few steps, worked out before they are needed."""

from itertools import takewhile

from plant_adapters.cart.model import CartModel, State

LEVELS = 16


class Envelope:
    """Sorts a state and an effort into levels, by how lively they are.

    The top level has full effort, and the speed, the lean and the spin that it would bring about.
    """

    def __init__(self, model: CartModel, step_s: float, steps: int) -> None:
        self._model, self._step_s, self._steps = model, step_s, steps
        self._speed_m_s = model.drive_m_s2 * step_s * steps
        self._spin_rad_s = self._speed_m_s / model.pole_length_m
        self._lean_rad = self._spin_rad_s / model.pole_omega_rad_s

    def level(self, state: State, effort: float) -> float:
        """Level n holds those from n to n + 1. It may be beyond the last of `bounds`."""
        _, speed, lean, spin = state
        return LEVELS * max(
            abs(speed) / self._speed_m_s,
            abs(lean) / self._lean_rad,
            abs(spin) / self._spin_rad_s,
            abs(effort),
        )

    def bounds(self, room_m: float) -> list[State]:
        """For each level, sizes that `CartModel.after` cannot exceed, with x from the start.

        They end before the first level at which the cart might travel farther than `room_m`.
        """
        every = (self._bound((level + 1) / LEVELS, room_m) for level in range(LEVELS))
        return list(takewhile(lambda sizes: sizes.x <= room_m, every))

    def _bound(self, share: float, room_m: float) -> State:
        """Every force is taken to help. Drag and friction can at most bring the cart to rest."""
        model, step_s, omega = self._model, self._step_s, self._model.pole_omega_rad_s
        motor_m_s2 = max(abs(model.motor_m_s2(share)), abs(model.motor_m_s2(-share)))
        x, speed = 0.0, share * self._speed_m_s
        lean, spin = share * self._lean_rad, share * self._spin_rad_s
        for _ in range(self._steps):
            lean += spin * step_s / 2
            sine = min(1.0, lean)
            spin += omega**2 * sine * step_s
            push_m_s2 = model.pole_arm_m * sine * (spin * spin + omega**2)
            gain_m_s = (motor_m_s2 + push_m_s2) * step_s / (1 - model.pole_share)
            x += (speed + gain_m_s / 2) * step_s
            if x > room_m:  # Over many steps the rest would overflow.
                break
            speed += gain_m_s
            spin += speed / model.pole_length_m
            lean += spin * step_s / 2
        return State(x, speed, lean, spin)
