import gymnasium
import numpy as np
import pytest

from plant_adapters.protocol import Phase, PlantContext
from plant_adapters.simulated.paper_cartpole import CartPoleSettings, PaperCartPole


@pytest.mark.parametrize("seed", range(10))
async def test_the_plant_steps_and_fails_as_gymnasiums_cartpole_does(seed):
    rng = np.random.default_rng(seed)
    plant = PaperCartPole(CartPoleSettings(), PlantContext(0.02, rng, fast=True))
    reference = gymnasium.make("CartPole-v1").unwrapped
    reference.reset(seed=0)
    sample = await plant.next_sample()
    reference.state = sample.state.copy()
    terminated = False
    while not terminated:
        # Odd seeds hold the pole up with a lean, so that they fail at the track's end.
        lean = sample.state[2] + 0.3 * sample.state[3] - 0.05
        action = lean if seed % 2 else rng.uniform(-1, 1)
        plant.drive(np.array([action]))
        sample = await plant.next_sample()
        _, _, terminated, _, _ = reference.step(int(action >= 0))
        np.testing.assert_allclose(sample.state, reference.state, rtol=0, atol=1e-9)
        assert (sample.phase is Phase.FELL) == terminated
    assert (abs(sample.state[0]) >= 2.4) == bool(seed % 2)
