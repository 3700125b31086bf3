"""What every learner must do, as tests. Subclass it in a pytest file, and write `make_learner`."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from controller.learning.between_trials import BatchLearner
from controller.learning.protocol import Arrays, Learner
from plant_adapters.protocol import Action, Channel, Phase, PlantSpec, Sample, Vector

BALANCING = PlantSpec(
    "balancing",
    period_s=0.02,
    channels=tuple(Channel(name, "", scale=1.0, limit=2.0) for name in "abcd"),
    actions=(Action("push"),),
    history_s=0.04,
)
GAME = PlantSpec(
    "game",
    period_s=0.02,
    channels=tuple(Channel(name, "", scale=1.0) for name in "abcd"),
    actions=tuple(Action(name, np.inf, maximises=name in "pq") for name in "pqrs"),
    reports_cost=True,
    discount_per_second=0.9,
)
TRIAL_TICKS = 40
TICKS = 200


class LearnerConformance:
    spec: ClassVar[PlantSpec] = BALANCING
    has_weights: ClassVar[bool] = True

    def make_learner(self, spec: PlantSpec, rng: np.random.Generator) -> Learner:
        raise TypeError(f"{type(self).__name__} must define make_learner.")

    def test_actions_fit_the_spec(self) -> None:
        actions = np.array(_teach(self._new(), self._samples()))
        assert actions.shape[1:] == (len(self.spec.actions),)
        assert np.isfinite(actions).all()

    def test_the_seed_decides_everything(self) -> None:
        first, second = (_teach(self._new(), self._samples()) for _ in range(2))
        assert np.array_equal(first, second)

    def test_resuming_is_bit_for_bit_the_same_as_not_stopping(self) -> None:
        samples, unbroken = self._samples(), self._new()
        expected = _teach(unbroken, samples)
        # Mid-trial, a restored learner must carry on too, unless it has nothing to store.
        for cut in (2 * TRIAL_TICKS, *[3 * TRIAL_TICKS + 7] * self.has_weights):
            stopped, resumed = self._new(), self._new(seed=99)
            actions = _teach(stopped, samples[:cut])
            resumed.restore(stopped.snapshot())
            assert np.array_equal(actions + _teach(resumed, samples[cut:]), expected)
            assert _are_same(resumed.snapshot(), unbroken.snapshot())

    def test_a_snapshot_is_a_copy_with_a_fixed_layout(self) -> None:
        learner = self._new()
        before = learner.snapshot()
        _teach(learner, self._samples())
        after = learner.snapshot()
        assert _are_same(before, self._new().snapshot())
        assert _are_same(before, after) != self.has_weights
        assert [(k, a.shape, a.dtype) for k, a in before.items()] == [
            (k, a.shape, a.dtype) for k, a in after.items()
        ]

    def test_frozen_it_neither_learns_nor_explores(self) -> None:
        learner = self._new()
        _teach(learner, self._samples())
        first, second = (_teach(learner, self._samples(), frozen=True) for _ in range(2))
        assert np.array_equal(first, second)

    def _new(self, seed: int = 0) -> Learner:
        return self.make_learner(self.spec, np.random.default_rng(seed))

    def _samples(self) -> list[Sample]:
        return list(_random_trials(self.spec))


def _random_trials(spec: PlantSpec) -> Iterator[Sample]:
    """Random pushes on a made-up linear plant. Each trial starts at time zero."""
    rng = np.random.default_rng(1)
    push = rng.normal(size=(len(spec.channels), len(spec.actions)))
    signs = np.array([-2.0 if action.maximises else 1.0 for action in spec.actions])
    state = np.zeros(len(spec.channels))
    for count in range(TICKS):
        tick, applied = count % TRIAL_TICKS, rng.uniform(-1, 1, len(spec.actions))
        cost = float(state @ state + signs @ applied**2) * spec.period_s
        state = state + (push @ applied - state) * spec.period_s
        if tick == 0:
            state = rng.uniform(-0.5, 0.5, len(state))
        phase = Phase.FELL if tick == TRIAL_TICKS - 1 and not spec.reports_cost else Phase.RUNNING
        reported = cost if spec.reports_cost else None
        yield Sample(tick * spec.period_s, 0, state, phase, applied, reported)


def _teach(learner: Learner, samples: list[Sample], frozen: bool = False) -> list[Vector]:
    """Calls the learner as the loop would."""
    actions = []
    for sample in samples:
        if sample.time_s == 0:
            learner.start_trial()
        learner.observe(sample)
        if sample.phase is Phase.RUNNING:
            actions.append(learner.act(explore=not frozen))
        if sample.time_s > 0:
            assert np.isfinite(learner.appraise()).all()
            if not frozen:
                learner.learn()
        if sample.phase is Phase.FELL and not frozen and isinstance(learner, BatchLearner):
            while learner.study():
                pass
    return actions


def _are_same(first: Arrays, second: Arrays) -> bool:
    return first.keys() == second.keys() and all(
        first[name].tobytes() == second[name].tobytes() for name in first
    )
