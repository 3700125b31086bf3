from dataclasses import replace

import numpy as np
import pytest

from controller.learning.conformance import LearnerConformance
from controller.learning.swing.features import BASE as BASE_FEATURES
from controller.learning.swing.features import MOTIONS, POLE_ON_BASE, SHAPES
from controller.learning.swing.learner import HdpSwing, SwingSettings
from controller.learning.swing.model import Model
from controller.learning.swing.reset import LearnedReset
from controller.learning.swing.rollout import Rollout
from plant_adapters.conformance import PlantConformance
from plant_adapters.errors import InputError
from plant_adapters.protocol import Action, Channel, Phase, PlantContext, PlantSpec
from plant_adapters.simulated.rotary import RotaryPlant, RotarySettings

ANGLE = Channel("theta", "rad", scale=0.2, wraps=True)
BASE = Channel("x", "m", scale=1.0, limit=2.0)
CART = PlantSpec("cart", 0.02, (BASE, ANGLE), (Action("push"),), positions_only=True)


def new_learner(spec, seed=0):
    return HdpSwing(SwingSettings(), spec, np.random.default_rng(seed))


def rotary(swings_up=True, **rig):
    context = PlantContext(0.02, np.random.default_rng(0), fast=True, swings_up=swings_up)
    return RotaryPlant(RotarySettings(rig=rig), context)


async def first_sample(plant):
    while (sample := await plant.next_sample()).phase is not Phase.RUNNING:
        plant.drive(plant.reset_action())
    return sample


async def play(plant, learner, seconds, learns=True, tamper=lambda sample: sample):
    """Returns the arm, the angle and the command on each tick. No limit may be passed."""
    rows, sample = [], await first_sample(plant)
    learner.start_trial()
    for tick in range(round(seconds / 0.02)):
        assert sample.phase is Phase.RUNNING
        learner.observe(tamper(sample))
        plant.drive(command := learner.act(explore=learns).clip(-1, 1))
        if learns and tick:
            learner.learn()
        rows.append([*sample.state, *command])
        sample = await plant.next_sample()
    return np.array(rows).T


@pytest.fixture(scope="module")
def weights():
    return {}


@pytest.fixture
async def taught(weights):
    learner = new_learner((plant := rotary()).spec)
    if not weights:
        await play(plant, learner, 4)
        weights.update(learner.snapshot())
    learner.restore(weights)
    return learner


class TestConformance(LearnerConformance):
    spec = CART

    def make_learner(self, spec, rng):
        return HdpSwing(SwingSettings(), spec, rng)


class TestLearnedReset(PlantConformance):
    def make_plant(self):
        return LearnedReset(rotary(), np.random.default_rng(0))


@pytest.mark.parametrize(
    "rig", [{"motor_sign": -1, "delay_s": 0.02}, {"dead_zone": 0.1, "pole_damping_n_m_s": 1e-6}]
)
async def test_it_swings_up_from_nothing(rig):
    plant = rotary(**rig)
    _, angle, _ = await play(plant, new_learner(plant.spec), 5)
    assert abs(angle[0]) > 3
    assert abs(angle[-50:]).max() < 0.1


async def test_a_learner_resumed_in_mid_swing_does_the_very_same():
    plant = rotary()
    first, second = new_learner(plant.spec), new_learner(plant.spec, seed=1)
    await play(plant, first, 0.9)
    second.restore(first.snapshot())
    for _ in range(60):
        sample = await plant.next_sample()
        for learner in (first, second):
            learner.observe(sample)
            plant.drive(learner.act(explore=True).clip(-1, 1))
            learner.learn()
    assert first.is_balancing
    assert all(np.array_equal(part, second.snapshot()[k]) for k, part in first.snapshot().items())


async def test_good_weights_work_again_after_bad_ones(taught):
    good = taught.snapshot()
    taught.restore(good | {"fit.driven.weights": good["fit.driven.weights"] * np.nan})
    with np.errstate(all="ignore"):
        await play(rotary(), taught, 0.02, learns=False)
        taught.observe(await first_sample(rotary()))
    taught.restore(good)
    _, angle, _ = await play(rotary(), taught, 2, learns=False)
    assert abs(angle[-25:]).max() < 0.1


@pytest.mark.parametrize("drag", [0.0, 1.0, 8.0])
def test_plans_follow_the_model_even_under_much_drag(drag):
    def of(features, **terms):
        named = (name.replace("one", "1").split("_") for name in terms)
        return sum(
            size * ((features.motions == MOTIONS.index(m)) & (features.shapes == SHAPES.index(s)))
            for (m, s), size in zip(named, terms.values(), strict=True)
        )

    model, plan = Model(2), np.sin(np.arange(20) / 4)
    driven = of(BASE_FEATURES, u_one=0.3 + drag / 2, v_one=-drag)
    model.adopt(driven, 0.0, of(POLE_ON_BASE, one_sin=1.0, a_cos=-1.0), 0.0)
    state = np.array([2.5, 0.0, 0.0, 0.0])
    played, _ = Rollout(2, len(plan), 1).play(model, state, plan[:, None], np.zeros(4), 0.17, 0.8)
    for effort in plan.clip(-0.8, 0.8).repeat(10):
        state = model.step(state, effort, 0.017)
    assert played[-1, :, 0] == pytest.approx(state, abs=0.03)


async def test_frozen_it_still_swings_up(taught):
    _, angle, _ = await play(rotary(), taught, 3, learns=False)
    assert abs(angle[-50:]).max() < 0.1


async def test_a_spike_in_the_angle_moves_nothing(taught):
    def spike(sample):
        return replace(sample, state=sample.state + np.array([0, 0.4]) * (sample.time_s == 1))

    _, angle, command = await play(rotary(swings_up=False), taught, 1.5, tamper=spike)
    assert abs(angle[40:]).max() < 0.05
    assert abs(command[40:]).max() < 0.2


async def test_an_offset_on_the_angle_leaves_the_arm_at_the_centre(taught):
    def offset(sample):
        return replace(sample, state=sample.state + np.array([0, 0.04]))

    arm, _, _ = await play(rotary(swings_up=False), taught, 8, learns=False, tamper=offset)
    assert abs(arm[-100:].mean()) < abs(arm).max() / 3


async def test_a_motor_that_gets_its_power_late_meets_a_new_probe():
    learner = new_learner(rotary().spec)
    _, _, command = await play(rotary(motor_constant_v_s=1e-9), learner, 1.68)
    assert abs(command[-5:]).max() < 0.2
    _, angle, _ = await play(rotary(), learner, 5)
    assert abs(angle[-25:]).max() < 0.1


async def test_the_exported_actor_commands_what_the_learner_does_at_the_top(taught):
    arm, angle, command = await play(rotary(swings_up=False), taught, 6, learns=False)
    policy, applied = taught.policy(), np.append(0, command)
    memory, exported = policy.start + policy.first_sense @ [arm[0], angle[0]], [0.0]
    for tick in range(1, len(arm)):
        memory = policy.carry @ [applied[tick], *memory] + policy.sense @ [arm[tick], angle[tick]]
        exported.append((policy.layers[0].weights @ memory).item())
    assert np.std((exported - command)[200:]) < 0.3 * np.std(command[200:])


async def test_the_exported_actor_balances_by_itself(taught):
    policy, plant = taught.policy(), rotary(swings_up=False)
    sample = await first_sample(plant)
    memory = policy.start + policy.first_sense @ sample.state
    for _ in range(400):
        plant.drive((policy.layers[0].weights @ memory).clip(-1, 1))
        sample = await plant.next_sample()
        assert sample.phase is Phase.RUNNING
        memory = policy.carry @ [*sample.applied, *memory] + policy.sense @ sample.state
    assert abs(sample.state).max() < 0.15


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"channels": (BASE,)}, "plant.angles"),
        ({"positions_only": False}, "plant.positions_only"),
        ({"channels": (BASE, ANGLE, replace(BASE, name="y"))}, "3 positions"),
        ({"actions": (Action("a"), Action("b"))}, "one action"),
        ({"actions": (Action("a", bang_bang=True),)}, "plant.force=continuous"),
        ({"period_s": 0.001}, "loop.rate_hz"),
    ],
)
def test_it_says_why_a_plant_does_not_suit_it(changes, remedy):
    with pytest.raises(InputError, match=remedy):
        new_learner(replace(CART, **changes))
