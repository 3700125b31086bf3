import math

import numpy as np
import pytest

from plant_adapters.conformance import PlantConformance
from plant_adapters.protocol import Phase, PlantContext
from plant_adapters.simulated.rotary import RotaryPlant, RotarySettings
from sim.cartpole import GRAVITY_M_S2
from sim.rotary import RotaryParameters, RotaryPendulum


def rotary(swings_up=False, **settings):
    context = PlantContext(0.02, np.random.default_rng(0), fast=True, swings_up=swings_up)
    return RotaryPlant(RotarySettings(**settings), context)


async def start_trial(plant):
    while (sample := await plant.next_sample()).phase is not Phase.RUNNING:
        plant.drive(plant.reset_action())
    return sample


class TestInstantReset(PlantConformance):
    def make_plant(self):
        return rotary()


class TestFromHanging(PlantConformance):
    def make_plant(self):
        return rotary(swings_up=True)


def energy_j(rig):
    """From the speed of each slice of the rod, so it shares no algebra with the simulator."""
    p, sin, cos = rig.parameters, math.sin(rig.theta), math.cos(rig.theta)
    along = (np.arange(1000) + 0.5) / 1000 * p.pole_length_m
    forward = p.arm_length_m * rig.arm_dot + along * cos * rig.theta_dot
    squares = forward**2 + (along * sin) ** 2 * (rig.arm_dot**2 + rig.theta_dot**2)
    pole = p.pole_mass_kg * np.mean(squares / 2 + GRAVITY_M_S2 * along * cos)
    return pole + p.arm_inertia_kg_m2 * rig.arm_dot**2 / 2


def test_without_losses_it_keeps_its_energy():
    lossless = {"arm_damping_n_m_s": 0, "pole_damping_n_m_s": 0, "motor_constant_v_s": 1e-9}
    rig = RotaryPendulum(RotaryParameters(**lossless, end_stop_rad=1e6))
    rig.theta, rig.arm_dot = 0.5, 8.0
    before = energy_j(rig)
    for _ in range(20):
        rig.advance(0.1)
        assert energy_j(rig) == pytest.approx(before, rel=0.01)


def test_a_command_acts_after_the_delay_and_the_way_that_the_motor_is_wired():
    rig = RotaryPendulum(RotaryParameters(delay_s=0.03, motor_sign=-1))
    rig.drive(1.0)
    rig.advance(0.03)
    assert rig.arm_counts() == 0
    rig.advance(0.02)
    assert rig.arm_counts() < -10


async def test_a_hand_takes_its_time_to_stand_the_pole_up():
    sample = await start_trial(rotary(reset="manual"))
    assert sample.time_s > 1
    assert abs(sample.state).max() < 0.06


@pytest.mark.parametrize(("swings_up", "channel"), [(False, 1), (True, 0)])
async def test_the_pole_ends_a_trial_only_if_nobody_is_to_swing_it_up(swings_up, channel):
    plant = rotary(swings_up)
    sample = await start_trial(plant)
    assert (abs(sample.state[1]) > 3) == swings_up
    while sample.phase is Phase.RUNNING:
        plant.drive(np.array([0.3]))
        sample = await plant.next_sample()
    assert sample.phase is Phase.FELL
    assert abs(sample.state[channel]) >= plant.spec.channels[channel].limit
    assert abs((await start_trial(plant)).state[0]) < 1.9
