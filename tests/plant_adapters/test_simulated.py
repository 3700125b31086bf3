import asyncio
import time

import numpy as np
import pytest

from plant_adapters.clock import RealTimeClock
from plant_adapters.conformance import PlantConformance
from plant_adapters.errors import InputError
from plant_adapters.linear_model import LinearModel, discretise, regulator_gains
from plant_adapters.protocol import Action, Channel, Phase, PlantContext, PlantSpec
from plant_adapters.simulated.paper_cartpole import CartPoleSettings, PaperCartPole
from sim.riccati import solve_riccati
from tests.in_process import armed_loop


class TestEverySimulatedPlant(PlantConformance):
    @pytest.fixture(
        autouse=True,
        params=[
            "preset=paper",
            "force=continuous",
            "preset=sensorsini",
            "preset=pendule-pi reset=manual",
            "preset=stepper reset=instant",
        ],
    )
    def _choose(self, request):
        self.overrides = [f"plant.{pair}" for pair in request.param.split()]

    def make_plant(self):
        return armed_loop(*self.overrides).plant


async def test_the_clock_stays_on_its_grid_and_skips_what_it_missed():
    clock = RealTimeClock(0.01)
    first = await clock.wait()
    time.sleep(0.06)  # noqa: ASYNC251
    late, after = await clock.wait(), await clock.wait()
    assert late.missed >= 5
    assert late.time_s == pytest.approx((1 + late.missed) * 0.01)
    assert after.due_ns - first.due_ns == (2 + late.missed) * 10_000_000


async def test_no_beat_and_no_sample_comes_before_its_time():
    clock = RealTimeClock(0.004)
    plant = PaperCartPole(CartPoleSettings(), PlantContext(0.004, np.random.default_rng(0)))
    for wait in (clock.wait, plant.next_sample):
        for _ in range(25):
            assert (await wait()).due_ns <= time.monotonic_ns()


async def test_a_pole_that_drops_during_a_stall_has_fallen():
    plant = PaperCartPole(CartPoleSettings(), PlantContext(0.02, np.random.default_rng(0)))
    await plant.next_sample()
    plant.drive(np.ones(1))
    await asyncio.sleep(0.5)
    assert (await plant.next_sample()).phase is Phase.FELL


@pytest.mark.parametrize(
    ("name", "channels"), [("../up", "x"), ("ok", ['x" REAL); --']), ("ok", "xX"), ("ok", "")]
)
def test_names_that_would_not_be_safe_as_folders_or_columns_are_refused(name, channels):
    with pytest.raises(InputError):
        PlantSpec(name, 0.02, tuple(Channel(c, "", 1.0) for c in channels), (Action("u"),))


@pytest.mark.parametrize("delay_s", [0.0, 0.01, 0.05])
def test_the_riccati_solution_has_no_residual_and_stabilises(delay_s):
    model = LinearModel(np.array([[0.0, 1.0], [30.0, 0.0]]), np.array([0.0, 5.0]), delay_s)
    a, b = discretise(model, 0.02)
    cost = np.diag([1.0] + [0.0] * (len(a) - 1))
    value, _ = solve_riccati(a, b[:, None], cost, np.array([[0.1]]))
    closed = a - np.outer(b, b @ value @ a) / (0.1 + b @ value @ b)
    np.testing.assert_allclose(cost + a.T @ value @ closed, value, atol=1e-8)
    assert abs(np.linalg.eigvals(closed)).max() < 1


def test_a_model_that_no_regulator_stabilises_is_refused():
    with pytest.raises(InputError, match="No regulator"):
        regulator_gains(LinearModel(np.eye(2), np.array([0.0, 1.0])), 0.02, np.ones(2), 0.1)
