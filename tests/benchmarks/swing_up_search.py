"""How soon a random rig's pole can come up at best, to tell a slow learner from a weak rig.

python -m tests.benchmarks.swing_up_search SEED [SEED ...]

A beam search tries full efforts either way on the rig's true physics, with no delay, noise, slew
limit or guard. The pole need only reach the top, and is not caught. A weak rig takes a minute.
"""

import argparse
import math

from controller.config import load_config
from plant_adapters.cart.channels import ANGLE_LIMIT_RAD
from sim.cartpole import GRAVITY_M_S2
from sim.rig import Rig
from tests.benchmarks.swing_up import any_rig

STEP_S, LONGEST_S = 0.04, 30
# Of the states that are alike in these bins, only the one with the most energy goes on.
PHASE_BIN_RAD, SPEED_BIN_M_S, POSITION_BIN_M = 0.1, 0.3, 0.1


def soonest_s(seed):
    plant = load_config(None, any_rig(seed)).plant
    p = plant.rig.changed(delay_s=0, backlash_m=0, belt_hz=40)
    rig, omega, states = Rig(p), p.pole_omega_rad_s, [(0.0, 0.0, math.pi, 0.0)]
    for step in range(1, round(LONGEST_S / STEP_S)):
        best = {}
        for effort in (-plant.max_effort, plant.max_effort):
            rig.drive(effort)
            for rig.x, rig.x_dot, rig.theta, rig.theta_dot in states:
                rig.advance(STEP_S)
                if any(rig.end_switches()):
                    continue
                if (cos := math.cos(rig.theta)) > math.cos(ANGLE_LIMIT_RAD):
                    return step * STEP_S
                spin = rig.theta_dot / omega + omega * rig.x_dot * cos / GRAVITY_M_S2
                phase = math.atan2(spin, 2 * math.cos(rig.theta / 2))
                key = phase // PHASE_BIN_RAD, rig.x_dot // SPEED_BIN_M_S, rig.x // POSITION_BIN_M
                found = spin**2 / 2 + cos, (rig.x, rig.x_dot, rig.theta, rig.theta_dot)
                best[key] = max(best.get(key, found), found)
        states = [state for _, state in best.values()]
    return math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", nargs="+", type=int)
    for seed in parser.parse_args().seeds:
        print(f"{seed}: {soonest_s(seed):.1f} s", flush=True)


if __name__ == "__main__":
    main()
