"""The true linear plant of a simulated run, from the applied action to the channels."""

import importlib

import numpy as np
from scipy.linalg import expm

from controller.lab.analyze.systems import System
from sim.cartpole import CartPole, State
from sim.rotary import RotaryParameters, RotaryPendulum

NUDGE = 1e-6


def true_plant(run):
    plant = run.config["plant"]
    if plant["kind"] == "gymnasium":
        return _textbook(plant)
    build = {"paper": _paper, "rotary": _rotary}.get(plant["preset"], _rig)
    return build(plant, run.spec.period_s)


def _linearised(step, states, actions):
    nudges = NUDGE * np.eye(states + actions)
    slopes = [
        np.subtract(step(n[:states], n[states:]), step(-n[:states], -n[states:])) for n in nudges
    ]
    return np.hsplit(np.transpose(slopes) / (2 * NUDGE), [states])


def _sensed(a, b, rows):
    return System(a, b, np.eye(len(a))[rows], np.zeros((len(rows), b.shape[1])))


def _delay(ticks, actions=1):
    size = ticks * actions
    return System(
        np.eye(size, k=-actions),
        np.eye(size, actions),
        np.eye(actions, size, k=size - actions),
        np.eye(actions) * (ticks == 0),
    )


def _with_differences(count, span, period_s):
    """The signals, and then their differences."""
    a, b, c, _ = _delay(span, count)
    rate = 1 / (span * period_s)
    return System(
        a, b, np.vstack((0 * c, -rate * c)), np.vstack((np.eye(count), rate * np.eye(count)))
    )


def _rows(system, rows):
    return system._replace(c=system.c[rows], d=system.d[rows])


def _paper(plant, period_s):
    physics = CartPole(
        **{k: plant[k] for k in ("cart_mass_kg", "pole_mass_kg", "pole_half_length_m")}
    )
    force_n = plant["max_force_n"] * plant["motor_sign"]
    a, b = _linearised(lambda x, u: physics.step(State(*x), force_n * u[0], period_s), 4, 1)
    return _delay(round(plant["delay_s"] / period_s)).then(_sensed(a, b, [0, 1, 2, 3]))


def _rig(plant, period_s):
    """Without dry friction, which a large motion does not feel."""
    rig = plant["rig"]
    share, stiffness = rig["pole_share"] * (not rig["stepper"]), rig["pole_omega_rad_s"] ** 2
    flow = np.zeros((5, 5))  # x, its rate, theta, its rate, and the effort.
    flow[0, 1] = flow[2, 3] = 1
    flow[1] = np.array([0, -rig["drag_per_s"], -share * 9.81, 0, rig["drive_m_s2"]]) / (1 - share)
    flow[3] = [0, 0, stiffness, -rig["pole_damping_per_s"], 0] - flow[1] * stiffness / 9.81
    whole, part = divmod(round(rig["delay_s"] / period_s, 9), 1)
    early, late = expm(flow * period_s * part), expm(flow * period_s * (1 - part))
    a = np.zeros((5, 5))  # The last state is the effort before.
    a[:4] = late[:4, :4] @ early[:4]
    b = np.vstack((late[:4, 4:], [[1]]))
    sensors = _with_differences(2, max(1, round(0.02 / period_s)), period_s)
    return _rows(_delay(int(whole)).then(_sensed(a, b, [0, 2])).then(sensors), [0, 2, 1, 3])


def _rotary(plant, period_s):
    pendulum = RotaryPendulum(RotaryParameters(**plant["rig"]))

    def flow(state, effort):
        arm, arm_dot, theta, theta_dot = state
        of_arm, of_pole = pendulum.accelerations(arm, arm_dot, theta, theta_dot, effort[0])
        return arm_dot, of_arm, theta_dot, of_pole

    step = expm(np.vstack((np.hstack(_linearised(flow, 4, 1)), np.zeros(5))) * period_s)
    return _sensed(step[:4, :4], step[:4, 4:], [0, 2])


def _textbook(plant):
    module, name = plant["id"].removesuffix("-v0").split(":")
    env = importlib.import_module(module).Plant(name, **plant["kwargs"])
    a, b = _linearised(env.flow, len(env.sc), env.m)
    sensed = _sensed(a, b, list(range(len(a) if env.obs == "full" else env.k)))
    if env.obs == "diff":
        differences = _with_differences(env.k, 1, env.dt)
        sensed = _rows(sensed.then(differences), [*range(env.k), *(env.k + i for i in env.di)])
    return _delay(plant["delay_ticks"], env.m).then(sensed)
