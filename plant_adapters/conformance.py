"""What every plant must do, as tests. Subclass it in a pytest file, and write `make_plant`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

from plant_adapters.protocol import Phase, Plant, Sample, Vector

MOST_RESET_TICKS = 20_000
TRIAL_TICKS = 50


def _on_an_open_plant(scenario: Callable[[Any, Plant], Awaitable[None]]) -> Callable[[Any], None]:
    """A plain test, so that a plug-in's author needs no pytest plug-in."""

    async def opened(suite: Any) -> None:
        await (plant := suite.make_plant()).open()
        try:
            await scenario(suite, plant)
        finally:
            await plant.close()

    return lambda suite: asyncio.run(opened(suite))


class PlantConformance:
    def make_plant(self) -> Plant:
        """A new plant, not yet open, that can reach a trial with nobody's help."""
        raise TypeError(f"{type(self).__name__} must define make_plant.")

    @_on_an_open_plant
    async def test_samples_fit_the_spec(self, plant: Plant) -> None:
        spec, samples = plant.spec, await _play(plant)
        for sample in samples:
            assert sample.state.shape == (len(spec.channels),)
            assert sample.applied.shape == (len(spec.actions),)
            assert np.isfinite(sample.state).all()
            assert (abs(sample.applied) <= spec.action_limits).all()
            assert sample.due_ns <= time.monotonic_ns()
            assert sample.missed >= 0
        for sample in filter(_is_step, samples[1:]):
            assert (sample.cost is not None) == spec.reports_cost

    @_on_an_open_plant
    async def test_time_moves_by_the_period(self, plant: Plant) -> None:
        samples = await _play(plant)
        steps = np.diff([sample.time_s for sample in samples]) / plant.spec.period_s
        assert (steps >= 0).all()
        assert abs(np.median(steps[[_is_step(s) for s in samples[1:]]]) - 1) < 0.1

    @_on_an_open_plant
    async def test_a_sample_is_not_overwritten_by_later_ones(self, plant: Plant) -> None:
        first = await _reset(plant)
        state, applied = first.state.copy(), first.applied.copy()
        plant.drive(_effort(plant, 1))
        await plant.next_sample()
        assert (first.state == state).all()
        assert (first.applied == applied).all()

    @_on_an_open_plant
    async def test_it_reports_the_command_that_acted(self, plant: Plant) -> None:
        samples = await _play(plant)
        agreeing = [
            bool((sample.applied * _effort(plant, tick) > 0).all())
            for tick, sample in enumerate(samples[1:])
            if _is_step(sample)
        ]
        assert sum(agreeing) > len(agreeing) / 2

    @_on_an_open_plant
    async def test_after_a_safe_stop_it_waits_to_be_reset(self, plant: Plant) -> None:
        await _reset(plant)
        for _ in range(10):
            plant.safe_stop()
            assert (await plant.next_sample()).phase is Phase.RESETTING
        assert (await _reset(plant)).fault is None


def _is_step(sample: Sample) -> bool:
    return sample.phase is Phase.RUNNING and not (sample.missed or sample.disturbed)


def _effort(plant: Plant, tick: int) -> Vector:
    return np.minimum(plant.spec.action_limits, 0.2) * (1 if tick % 4 in (0, 3) else -1)


async def _reset(plant: Plant) -> Sample:
    for _ in range(MOST_RESET_TICKS):
        sample = await plant.next_sample()
        assert sample.fault is None, sample.fault
        if sample.phase is Phase.RUNNING:
            return sample
        limits = plant.spec.action_limits
        plant.drive(np.clip(plant.reset_action(), -limits, limits))
    raise AssertionError("The plant never became ready for a trial.")


async def _play(plant: Plant) -> list[Sample]:
    """The samples of one short trial."""
    samples = [await _reset(plant)]
    while samples[-1].phase is Phase.RUNNING and len(samples) < TRIAL_TICKS:
        plant.drive(_effort(plant, len(samples) - 1))
        samples.append(await plant.next_sample())
    return samples
