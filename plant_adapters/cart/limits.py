"""Keeps the cart where it can still stop short of the ends, even if the host dies this instant."""

import math
from dataclasses import replace

from plant_adapters.cart.envelope import Envelope
from plant_adapters.cart.model import SLIGHT_EFFORT, CartModel, State, Stop

# A dead host's last command stands until the watchdog or the guardian ends it.
WATCHDOG_TICKS = 3
WATCHDOG_SLACK_S = 0.01
# A host that lives may take this long to cut a full effort. A slower slew limit needs more room.
SLEWING_TICKS = 2
FINEST_STEP_S = 0.02
END_MARGIN_M = 0.008
# A trial fails this much sooner, so that it is over before the limit has to take charge.
FALL_MARGIN_M = 0.01
MODEL_ALLOWANCE = 1.1
# A swinging pole may rock a halted cart this far past an end switch, which is short of its stop.
ROCKING_OVERRUN_M = 0.01
LEAST_REACH_SHARE = 0.6
POLE_ROLL_SHARE = 0.6


class BrakingGuard:
    def __init__(
        self, model: CartModel, stop: Stop, track_length_m: float, period_s: float, slewing_s: float
    ) -> None:
        """`slewing_s` is how long the slew limit takes to bring the largest effort to zero."""
        self._model, self._stop = model, stop
        # A host that lives need not let the cart coast.
        self._braking = replace(stop, drag_per_s=max(stop.drag_per_s, model.drag_per_s))
        standing_s = WATCHDOG_TICKS * period_s + WATCHDOG_SLACK_S
        standing_s += max(0.0, slewing_s - SLEWING_TICKS * period_s)
        self._steps = max(WATCHDOG_TICKS, int(standing_s / max(period_s, FINEST_STEP_S)))
        self._step_s = standing_s / self._steps
        omega, half_m = model.pole_omega_rad_s, track_length_m / 2
        self.following = omega / math.hypot(omega, stop.drag_per_s)
        """How freely a halted cart gives way to its pole: 1 if it coasts."""
        # A pole that falls from the top passes the bottom at 2ω.
        rocking_m = 2 * omega / math.hypot(2 * omega, stop.drag_per_s) * model.pole_arm_m
        rocking_m -= ROCKING_OVERRUN_M
        self.end_m = half_m - END_MARGIN_M
        self.reach_m = min(self.end_m, max(half_m - rocking_m, LEAST_REACH_SHARE * half_m))
        """Where the middle of that rocking may be."""
        # Allowing for more of the pole than this would forbid it to swing at all.
        self._arm_m = model.pole_arm_m
        while stop.distance_m(2 * omega * self._arm_m) > POLE_ROLL_SHARE * self.reach_m:
            self._arm_m *= 0.9
        self.covers_pole = self._arm_m == model.pole_arm_m
        self._envelope = Envelope(model, self._step_s, self._steps)
        bound_m = min(self.reach_m, self.end_m - FALL_MARGIN_M)
        levels = self._envelope.bounds(bound_m)
        self._clear_m = [bound_m - self._farthest_m(sizes) for sizes in levels]
        """For each level of the envelope, how far from the centre no search is needed."""

    def must_brake(self, ahead: State) -> bool:
        holding_back = math.copysign(SLIGHT_EFFORT, -ahead.x_dot)
        if self._is_clear(ahead, holding_back):
            return False
        rest_m = self._rest_of_cart_m(self._until_watchdog(ahead, holding_back)[-1])
        return abs(rest_m) > self.end_m - FALL_MARGIN_M

    def limit(self, ahead: State, effort: float, lowest: float, highest: float) -> float:
        """The nearest effort within those bounds from which the cart would come to rest in time."""
        if self._is_clear(ahead, effort):
            return effort
        path = self._until_watchdog(ahead, effort)
        # The cart's own speed comes last, since it matters even while the host lives.
        for rest_m, bound_m in (
            (self._rest_with_pole_m, self.reach_m),
            (self._rest_of_cart_m, self.end_m),
        ):
            farthest_m = max(map(rest_m, path), key=abs)
            if abs(farthest_m) > bound_m:
                side, unsafe = math.copysign(1, farthest_m), effort
                effort = lowest if side > 0 else highest
                for _ in range(6):
                    middle = (unsafe + effort) / 2
                    tried = self._until_watchdog(ahead, middle)
                    if any(side * rest_m(halted) > bound_m for halted in tried):
                        unsafe = middle
                    else:
                        effort = middle
                path = self._until_watchdog(ahead, effort)
        return effort

    def _is_clear(self, ahead: State, effort: float) -> bool:
        level = self._envelope.level(ahead, effort)
        return level < len(self._clear_m) and abs(ahead.x) < self._clear_m[int(level)]

    def _farthest_m(self, sizes: State) -> float:
        """No state within these sizes comes to rest farther out, with its pole or without."""
        x, speed, lean, spin = sizes
        rolled_m = self._stop.distance_m(speed + self._arm_m * spin)
        return x + self._arm_m * min(1.0, lean) + MODEL_ALLOWANCE * rolled_m

    def _until_watchdog(self, state: State, effort: float) -> list[State]:
        """The halt may come at any of these, if this effort is the last one ever sent."""
        return [state := self._model.after(state, effort, self._step_s) for _ in range(self._steps)]

    def _rest_of_cart_m(self, halted: State) -> float:
        return halted.x + MODEL_ALLOWANCE * self._braking.distance_m(halted.x_dot)

    def _rest_with_pole_m(self, halted: State) -> float:
        """The stop has to take out the momentum of the cart and the pole together."""
        x, x_dot, theta, theta_dot = halted
        arm_m = self._arm_m
        rolled_m = self._stop.distance_m(x_dot + arm_m * theta_dot * math.cos(theta))
        return x + self.following**2 * arm_m * math.sin(theta) + MODEL_ALLOWANCE * rolled_m
