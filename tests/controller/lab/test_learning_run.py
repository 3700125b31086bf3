import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from controller.lab.bench.learning_run import Goal, RunResult, measure
from controller.lab.bench.run_statistics import for_reading, median, quantile, share, summarise
from controller.learning.protocol import Appraisal
from plant_adapters.protocol import Action, Channel, Phase, PlantSpec, Sample


class Scripted:
    """Its trials last as listed, whatever is commanded, and the last goes on for ever."""

    spec = PlantSpec("scripted", 0.5, (Channel("theta", "rad", 1.0),), (Action("u"),))

    def __init__(self, trials):
        self.samples = self._samples(trials)

    def _samples(self, trials):
        events = []
        for steps, ending in trials:
            events += [Phase.RUNNING] * steps + [ending]
        for tick in range(10**6):
            event = events[tick] if tick < len(events) else Phase.RUNNING
            phase, fault = (Phase.RESETTING, event) if isinstance(event, str) else (event, None)
            yield Sample(tick * 0.5, 0, np.radians([2.0]), phase, np.array([0.25]), fault=fault)

    async def next_sample(self):
        return next(self.samples)

    async def open(self): ...
    async def close(self): ...
    def drive(self, action): ...
    def safe_stop(self): ...
    def reset_action(self):
        return np.zeros(1)


class Counter:
    def __init__(self):
        self.updates = 0

    def start_trial(self): ...
    def observe(self, sample): ...
    def act(self, explore):
        return np.zeros(1)

    def appraise(self):
        return Appraisal(0.0, 0.0, 0.0)

    def learn(self):
        self.updates += 1

    def snapshot(self):
        return {"updates": np.array(self.updates)}

    def restore(self, arrays):
        self.updates = int(arrays["updates"])


def run(goal, *scripts):
    pairs = [(Scripted(script), Counter()) for script in scripts]
    return measure(iter(pairs).__next__, goal), [learner.updates for _, learner in pairs]


def test_each_fall_counts_on_its_own_side_of_the_success():
    script = [(4, Phase.FELL), (5, Phase.ENDED), (10, Phase.FELL), (12, Phase.FELL)]
    goal = Goal(10, later_ticks=20, frozen_starts=3)
    result, updates = run(goal, script, [], [(9, Phase.FELL)], [(3, "Unplugged.")])
    assert (result.succeeded, result.falls, result.steps_in_falls) == (True, 2, 14)
    assert (result.plant_s, result.later_falls) == (11.0, 1)
    assert result.fall_times_s == [2.0, 10.5, 17.0]
    assert result.frozen_held == [True, False, False]
    assert (result.rms_angle_deg, result.rms_effort) == pytest.approx((2.0, 0.25))
    # Frozen starts have the weights of the success, and add nothing to them.
    assert updates[1:] == [4 + 4 + 10 + 10] * 3


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(4, Phase.FELL), (6, Phase.ENDED), (2, Phase.FELL)], "2 ended in a fall"),
        ([(4, Phase.FELL), (3, "Unplugged.")], "Fault: Unplugged."),
    ],
)
def test_a_failed_run_keeps_its_cause_and_holds_no_frozen_start(script, cause):
    result, _ = run(Goal(10, most_trials=3, frozen_starts=2), script)
    assert cause in result.failure
    assert (result.succeeded, result.falls, result.frozen_held) == (False, 2, [False, False])


def test_counting_can_start_in_mid_trial_and_go_on_through_a_fault():
    script = [(4, Phase.FELL), (40, Phase.FELL), (3, "Unplugged.")]
    result, _ = run(Goal(10, count_from_s=20, rearms=1), script)
    assert (result.succeeded, result.falls, result.faults) == (True, 2, ["Unplugged."])


def test_a_run_that_gives_up_early_does_not_flatter_the_median():
    good = RunResult(True, falls=3, plant_s=1.0, frozen_held=[True])
    failed = RunResult(False, "Fault", falls=0, frozen_held=[False])
    summary = summarise([good, failed, failed])
    assert summary["median_falls"] == {"value": math.inf, "low": 3, "high": math.inf}
    assert summary["frozen_survival"]["value"] == summary["success_rate"]["value"] == 1 / 3
    assert for_reading(summary)["median_falls"] == "∞ [3, ∞]"


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_a_shares_interval_is_the_exact_one(hits):
    assert share(hits, 20)[1:] == pytest.approx(tuple(binomtest(hits, 20).proportion_ci()))


@pytest.mark.parametrize(
    ("count", "ranks"), [(1, (1, 1)), (6, (1, 6)), (20, (6, 15)), (100, (40, 61))]
)
def test_a_medians_interval_has_the_sign_tests_ranks(count, ranks):
    assert median(range(1, count + 1))[1:] == ranks


@given(st.lists(st.integers(0, 300), min_size=1), st.sampled_from([0.5, 0.9]))
def test_quantiles_of_finite_values_are_numpys(values, level):
    assert quantile(values, level) == pytest.approx(np.quantile(values, level))


def test_a_trial_that_never_falls_but_is_far_from_the_goal_is_no_success():
    plant = Scripted([])
    plant.spec = PlantSpec("far", 0.5, (Channel("theta", "rad", 0.01),), (Action("u"),))
    result = measure(lambda: (plant, Counter()), Goal(10))
    assert (result.succeeded, result.falls) == (False, 0)
    assert "theta is +0.0349 rad from its goal" in result.failure
