import random

import pytest

from plant_adapters.cart.envelope import LEVELS, Envelope
from plant_adapters.cart.limits import BrakingGuard
from plant_adapters.cart.model import CartModel, State, Stop


def random_model(rng):
    return CartModel(
        rng.uniform(2, 40),
        rng.choice([0, rng.uniform(0, 40)]),
        rng.choice([0, rng.uniform(0, 3)]),
        0.0,
        rng.uniform(3, 12),
        pole_share=rng.choice([0, rng.uniform(0, 0.7)]),
        coasts=rng.random() < 0.5,
        boost=rng.uniform(-0.2, 0.2),
        bias_m_s2=rng.uniform(-1, 1),
        ramp_m_s2=rng.choice([None, rng.uniform(1, 20)]),
    )


def random_motion(rng, model, x):
    size, omega = rng.random() ** 2, model.pole_omega_rad_s
    speed, lean, spin, effort = (size * rng.choice([-1, 1, rng.uniform(-1, 1)]) for _ in range(4))
    return State(x, speed, lean, spin * omega), effort


def test_the_model_stays_within_its_envelope():
    rng, checked = random.Random(0), 0
    for _ in range(100):
        model, step_s, steps = random_model(rng), rng.uniform(0.005, 0.05), rng.randint(1, 6)
        envelope = Envelope(model, step_s, steps)
        bounds = envelope.bounds(room_m=1.0)
        for _ in range(50):
            state, effort = random_motion(rng, model, 0.0)
            if (level := int(envelope.level(state, effort))) < len(bounds):
                checked += 1
                for _ in range(steps):
                    state = model.after(state, effort, step_s)
                    assert all(abs(a) <= b for a, b in zip(state, bounds[level], strict=True))
    assert checked > 2000


def test_skipping_the_search_changes_no_verdict_of_the_guard():
    rng, skipped = random.Random(0), 0
    for _ in range(100):
        model, length_m = random_model(rng), rng.uniform(0.3, 1.5)
        stop = Stop(rng.choice([0, model.drag_per_s]), rng.uniform(0.3, 10), model.ramp_m_s2)
        quick, searching = (BrakingGuard(model, stop, length_m, 0.02, 0.02) for _ in range(2))
        searching._clear_m = []
        for _ in range(40):
            ahead, effort = random_motion(rng, model, rng.uniform(-1, 1) * length_m / 2)
            skipped += quick._is_clear(ahead, effort)
            assert quick.must_brake(ahead) == searching.must_brake(ahead)
            assert quick.limit(ahead, effort, -1, 1) == searching.limit(ahead, effort, -1, 1)
    assert skipped > 1000


@pytest.mark.parametrize(("steps", "levels"), [(3, LEVELS), (500, 0)])
def test_levels_that_would_outrun_the_room_are_left_out(steps, levels):
    model = CartModel(10.0, 5.0, 0.5, 0.0, 6.0, pole_share=0.3)
    assert len(Envelope(model, 0.02, steps).bounds(1.0)) == levels
