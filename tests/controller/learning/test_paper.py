import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from controller.config import parse_config
from controller.learning.between_trials import BatchLearner
from controller.learning.conformance import BALANCING, LearnerConformance
from controller.learning.liu_zhang import learner as paper
from controller.learning.liu_zhang.learner import PaperAdhdp, PaperSettings
from controller.learning.liu_zhang.network import Descent, Network, traingdx
from controller.learning.policy import Exportable
from controller.runtime.records import Listener
from plant_adapters.errors import InputError
from plant_adapters.protocol import Action, Channel, Phase, Sample
from tests.in_process import armed_loop, run

TRAININGS = ("non-batch", "last-m", "batch")
VARIANTS = [
    {"critic_training": critic, "actor_training": actor, "critic_target": target}
    for critic, actor, target in product(TRAININGS, TRAININGS, ("forward", "backward", "analytic"))
    if target != "analytic" or critic == "batch"
]
BATCH = {"critic_training": "batch", "actor_training": "batch"}
TWO_ACTIONS = replace(BALANCING, actions=(Action("left"), Action("right")))


def new(spec=BALANCING, seed=0, **settings):
    return PaperAdhdp(PaperSettings(**settings), spec, np.random.default_rng(seed))


def live(learner, ticks, ending=Phase.FELL, unsound=()):
    """A trial of random states. Returns each state beside the action taken in it."""
    states = np.random.default_rng(ticks).uniform(-1, 1, (ticks + 1, 4))
    learner.start_trial()
    actions = [np.zeros(1)]
    for tick, state in enumerate(states):
        phase = ending if tick == ticks else Phase.RUNNING
        learner.observe(Sample(7 + tick * 0.02, 0, state, phase, actions[-1]))
        actions.append(learner.act(explore=True))
        if tick and tick not in unsound:
            learner.learn()
    return np.hstack((states, actions[1:]))


def slices(learner):
    return 1 + sum(iter(learner.study, False))


class TestEveryVariant(LearnerConformance):
    @pytest.fixture(autouse=True, params=VARIANTS, ids=lambda v: "/".join(v.values()))
    def _variant(self, request):
        # Few epochs keep it quick, and a ring shorter than a trial wraps.
        epochs = {f"{net}_epochs": 1 for net in ("critic", "actor", "critic_batch", "actor_batch")}
        self.settings = PaperSettings(**request.param, **epochs, batch_pairs=25)

    def make_learner(self, spec, rng):
        return PaperAdhdp(self.settings, spec, rng)


class TestOtherSizesWithTwoActions(LearnerConformance):
    spec = TWO_ACTIONS

    def make_learner(self, spec, rng):
        sizes = {"critic_hidden_units": 14, "actor_hidden_units": 1}
        return PaperAdhdp(PaperSettings(**BATCH, **sizes, critic_batch_epochs=3), spec, rng)


@pytest.mark.parametrize(("rows", "units"), [(1, 1), (10, 14)])
def test_gradients_match_finite_differences(rows, units):
    learner = new(TWO_ACTIONS, critic_hidden_units=units, actor_hidden_units=units + 2)
    assert (learner.critic.size, learner.actor.size) == (units * 7, (units + 2) * 6)
    data = np.random.default_rng(0).normal(size=(rows, 7))
    for loss, weights in (
        (lambda w: learner.critic_loss(w, data[:, :6], data[:, 6:]), learner.critic),
        (lambda w: learner.actor_loss(w, data[:, :4]), learner.actor),
    ):
        nudges = 1e-6 * np.eye(len(weights))
        numeric = [(loss(weights + by)[0] - loss(weights - by)[0]) / 2e-6 for by in nudges]
        np.testing.assert_allclose(loss(weights)[1], numeric, atol=1e-8)


def test_the_descent_follows_traingdxs_rules():
    descent, slope = Descent(np.zeros(1), rate=1.0), np.ones(1)
    seen = []
    for loss in (1.0, 0.5, 0.51, 0.6, np.nan):
        descent.advance(loss, slope)
        seen.append((descent.weights.item(), (descent.tried - descent.weights).item()))
    faster = 0.9 * (0.9 + 1.05)
    third = 0.9 * (faster + 1.05)
    kept = -0.9 - faster
    cut = 0.9 * 1.05 * 0.7
    expected = [(0, -0.9), (-0.9, -faster), (kept, -third), (kept, -cut), (kept, -cut * 0.7)]
    np.testing.assert_allclose(seen, expected)


def lesson(learner, steps, target, fall_is_terminal=True):
    """Equations 13, 14 and 19, for a whole failed trial."""
    q, utility = learner.q(steps), np.eye(len(steps))[1:, -1:]
    forward = utility + 0.9 * q[1:]
    if fall_is_terminal:
        forward[-1] = 1
    return {
        "forward": (steps[:-1], forward),
        "backward": (steps[1:], (q[:-1] - utility) / 0.9),
        "analytic": (steps[:-1], 0.9 ** np.arange(len(steps) - 1.0)[::-1, None]),
    }[target]


@pytest.mark.parametrize("target", ["forward", "backward", "analytic"])
@pytest.mark.parametrize(("refresh", "fall"), [("each-epoch", "one"), ("once", "equation-14")])
def test_batch_training_in_slices_is_traingdx_on_the_end_of_the_trial(
    target, refresh, fall, monkeypatch
):
    monkeypatch.setattr(paper, "PART_WORK", 1000)
    keys = {"critic_target": target, "batch_targets": refresh, "fall_target": fall}
    learner, model = (new(**BATCH, **keys, batch_pairs=40) for _ in range(2))
    live(learner, 9, Phase.RUNNING)
    steps = live(learner, 55, unsound={50})
    assert np.array_equal(learner.critic, model.critic)
    assert slices(learner) > 1

    used = [pair for pair in range(55) if pair != 49][-40:]

    def loss(weights):
        if refresh == "each-epoch":
            model.critic = weights
        pairs = (rows[used] for rows in lesson(model, steps, target, fall == "one"))
        return model.critic_loss(weights, *pairs)

    model.critic = traingdx(loss, model.critic, 100, 0.01)
    actor = traingdx(lambda w: model.actor_loss(w, steps[1:][used, :4]), model.actor, 80, 0.01)
    np.testing.assert_allclose(learner.critic, model.critic, atol=1e-7)
    np.testing.assert_allclose(learner.actor, actor, atol=1e-7)


@pytest.mark.parametrize("target", ["forward", "backward"])
@pytest.mark.parametrize(("training", "most"), [("non-batch", 1), ("last-m", 3)])
def test_each_tick_trains_the_critic_on_the_last_pairs(training, most, target):
    settings = {"critic_training": training, "critic_target": target, "last_m": 3}
    learner, model = (new(**settings, actor_training="batch") for _ in range(2))
    steps = live(learner, 6)
    for tick in range(1, 7):
        pairs = [rows[max(0, tick - most) : tick] for rows in lesson(model, steps, target)]
        model.critic = traingdx(lambda w, p=pairs: model.critic_loss(w, *p), model.critic, 5, 0.01)
    np.testing.assert_allclose(learner.critic, model.critic, atol=1e-12)


@pytest.mark.parametrize(
    ("keys", "is_terminal"),
    [
        ({}, False),
        ({"fall_target": "one"}, True),
        (BATCH, True),
        ({**BATCH, "fall_target": "equation-14"}, False),
    ],
)
def test_a_fall_is_appraised_against_the_target_that_trains_it(keys, is_terminal):
    learner = new(**keys)
    steps = live(learner, 3)
    appraisal, (_, targets) = learner.appraise(), lesson(learner, steps, "forward", is_terminal)
    assert appraisal.q - appraisal.bellman_error == pytest.approx(targets[-1].item())


def test_a_batch_critic_carries_a_fall_back_through_the_trial_at_once():
    def third_last_q(refresh):
        learner = new(**BATCH, batch_targets=refresh)
        steps = live(learner, 4)
        slices(learner)
        return learner.q(steps)[-4].item()

    assert third_last_q("each-epoch") == pytest.approx(0.9**2, abs=0.1)
    assert third_last_q("once") < 0.4


@pytest.mark.parametrize(("critic", "actor"), list(product(TRAININGS, repeat=2)))
def test_a_network_changes_during_a_trial_or_after_its_fall(critic, actor):
    learner = new(critic_training=critic, actor_training=actor)

    def changes(deed):
        before = learner.critic, learner.actor
        deed()
        return [not np.array_equal(*pair) for pair in zip(before, (learner.critic, learner.actor))]  # noqa: B905

    in_batch = [critic == "batch", actor == "batch"]
    live(learner, 5, Phase.RUNNING)
    assert changes(lambda: slices(learner)) == [False, False]
    assert changes(lambda: live(learner, 5)) == [not batch for batch in in_batch]
    assert changes(lambda: slices(learner)) == in_batch
    assert changes(lambda: slices(learner)) == [False, False]


def test_resuming_after_any_slice_gives_the_same_weights():
    learner = new(**BATCH)
    assert isinstance(learner, BatchLearner)
    live(learner, 30)
    snapshots = [learner.snapshot()]
    while learner.study():
        snapshots.append(learner.snapshot())
    assert {(s["critic_is_due"].item(), s["actor_is_due"].item()) for s in snapshots} == {
        (True, True),
        (False, True),
    }
    resumed = new(seed=1, **BATCH)
    for snapshot in snapshots:
        live(resumed, 4)
        resumed.study()
        resumed.restore(snapshot)
        slices(resumed)
        np.testing.assert_equal(resumed.snapshot(), learner.snapshot())


def test_the_loop_starts_no_trial_until_both_networks_are_trained():
    loop = armed_loop("learner.kind=adhdp-paper", *(f"learner.{key}=batch" for key in BATCH))
    seen = set()

    class Watcher(Listener):
        def on_tick(self, tick):
            if trial := loop.progress.running_trial:
                learner = loop.learner
                seen.add((trial.number, learner.critic.tobytes(), learner.actor.tobytes()))

    loop.listeners.append(Watcher())
    run(loop, lambda: loop.progress.falls == 3)
    assert len(seen) == 3
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [3, 3, 3]


def test_a_trial_that_starts_regardless_drops_the_work_left():
    learner = new(**BATCH)
    live(learner, 30)
    assert learner.study()
    live(learner, 3, Phase.RUNNING)
    assert not learner.study()
    assert np.array_equal(learner.critic, new().critic)


@pytest.mark.parametrize(("ticks", "units"), [(20, 7), (4000, 7), (1000, 256)])
def test_a_slice_is_bounded_whatever_the_size(ticks, units, monkeypatch):
    learner = new(**BATCH, critic_hidden_units=units, critic_batch_epochs=30, actor_batch_epochs=9)
    live(learner, ticks)
    work, forward = [], Network.forward

    def counting(network, weights, inputs):
        work[-1] += len(inputs) * len(weights)
        return forward(network, weights, inputs)

    monkeypatch.setattr(Network, "forward", counting)
    while work.append(0) or learner.study():
        pass
    assert 0 < max(work) <= 500_000


def test_memory_does_not_grow_with_the_trial():
    learner = new(**BATCH, batch_pairs=50)
    sample = Sample(0, 0, np.ones(4), Phase.RUNNING, np.ones(1))
    tracemalloc.start()
    for _ in range(2000):
        learner.observe(sample)
        learner.learn()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 20_000


def test_the_policy_acts_as_the_learner_does():
    channels = tuple(Channel(name, "", 1.0 + n, limit=9.0) for n, name in enumerate("abcd"))
    learner = new(replace(TWO_ACTIONS, channels=channels))
    assert isinstance(learner, Exportable)
    policy = learner.policy()
    memory, applied = policy.start, np.zeros(2)
    for state in np.random.default_rng(0).normal(size=(5, 4)):
        learner.observe(Sample(0, 0, state, Phase.RUNNING, applied))
        memory = applied = policy.carry @ np.concatenate((applied, memory)) + policy.sense @ state
        for layer in policy.layers:
            applied = np.tanh(layer.weights @ applied) if layer.tanh else layer.weights @ applied
        np.testing.assert_allclose(applied, learner.act(explore=False))


def test_the_analytic_target_needs_a_batch_critic():
    with pytest.raises(InputError, match='needs critic_training = "batch"'):
        parse_config({}, ["learner.kind=adhdp-paper", "learner.critic_target=analytic"])


def test_more_pairs_than_a_checkpoint_should_hold_are_refused():
    channels = tuple(Channel(f"c{n}", "", 1.0, limit=1.0) for n in range(200))
    with pytest.raises(InputError, match=r"can keep 2,475 pairs, not 6,000.*batch_pairs"):
        new(replace(BALANCING, channels=channels), **BATCH)


def test_it_needs_a_plant_that_can_fall_but_not_its_limits():
    unlimited = replace(BALANCING, channels=tuple(Channel(name, "", 1.0) for name in "abcd"))
    assert np.isfinite(live(new(unlimited), 3)).all()
    with pytest.raises(InputError, match="only from falls"):
        new(replace(unlimited, reports_cost=True))
