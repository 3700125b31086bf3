import json
import sys
from pathlib import Path

import numpy as np
import pytest

from controller.app.building import at_own_rate
from controller.cli.main import main
from controller.config import parse_config
from controller.lab.evaluate import score_one_start
from controller.learning.quadratic.kinds import KIND as DEFAULT
from plant_adapters.conformance import PlantConformance
from plant_adapters.errors import InputError
from plant_adapters.protocol import Phase, PlantContext
from tests.command import adhdp, run_fast
from tests.plant_adapters import toy_envs

TOY = "tests.plant_adapters.toy_envs:Toy-v0"
ADRIFT = "tests.plant_adapters.toy_envs:Adrift-v0"


def plant_of(env_id=TOY, seed=0, swings_up=False, **keys):
    config = at_own_rate(parse_config({"plant": {"kind": "gymnasium", "id": env_id, **keys}}))
    context = PlantContext(
        1 / config.common.loop.rate_hz, np.random.default_rng(seed), True, None, swings_up
    )
    return config.plant_kind.build(config.plant, context)


async def play(plant, commands):
    taken = [await plant.next_sample()]
    for command in commands:
        plant.drive(np.full(len(plant.spec.actions), float(command)))
        taken.append(await plant.next_sample())
    return taken


class TestEnvironments(PlantConformance):
    @pytest.fixture(
        autouse=True,
        params=[
            {"env_id": "CartPole-v1"},
            {"env_id": "InvertedPendulum-v5", "delay_ticks": 1},
            {"kwargs": {"takes": "matrix"}},
        ],
    )
    def _choose(self, request):
        self.plant = plant_of(**request.param)

    def make_plant(self):
        return self.plant


@pytest.mark.parametrize(
    ("space", "keys", "lowest", "highest"),
    [
        ("asymmetric", {}, [0, -1], [0.3, 3]),
        ("unbounded", {}, [-1, -1], [1, 1]),
        ("largest-float", {}, [-1, -1], [1, 1]),
        ("unbounded", {"action_range": [-10, 10]}, [-10, -10], [10, 10]),
        ("half-bounded", {}, [-5, -2], [5, 0]),
        ("matrix", {}, [[-2, -2]] * 2, [[2, 2]] * 2),
        ("scalar", {}, -2, 2),
        ("whole", {}, [-3], [3]),
        ("from-5", {}, 5, 6),
    ],
)
async def test_full_effort_each_way_spans_the_action_space(space, keys, lowest, highest):
    samples = await play(plant_of(kwargs={"takes": space}, **keys), [-1, 1])
    assert [sample.fault for sample in samples] == [None] * 3
    np.testing.assert_allclose(toy_envs.received, [lowest, highest], atol=1e-6)


@pytest.mark.parametrize(
    ("space", "keys", "scales"),
    [
        ("asymmetric", {}, [0.3, 3]),
        ("asymmetric", {"goal": [0.1, 1]}, [0.2, 2]),
        ("largest-float", {}, [1, 1]),
        ("half-bounded", {"channels": ["theta_dot", "other"]}, [2, 1]),
        ("unit", {"scale": [3, 4]}, [3, 4]),
    ],
)
async def test_scales_come_from_the_config_then_the_bounds_then_the_name(space, keys, scales):
    plant = plant_of(kwargs={"sees": space}, **keys)
    assert plant.spec.scales == pytest.approx(scales)
    assert (await play(plant, []))[0].state == pytest.approx(
        0.25 - np.array(keys.get("goal", [0, 0]))
    )


async def test_a_delay_holds_actions_back_and_the_spec_hides_it():
    plant = plant_of(delay_ticks=2)
    samples = await play(plant, [0.5, -0.25, 1, 1])
    assert [action[0] for action in toy_envs.received] == [0, 0, 0.5, -0.25]
    assert [sample.applied[0] for sample in samples] == [0, 0.5, -0.25, 1, 1]
    assert plant.spec == plant_of().spec


@pytest.mark.parametrize(
    ("event", "phase"), [("falls", Phase.FELL), ("ends", Phase.ENDED), ("both", Phase.FELL)]
)
async def test_only_termination_is_a_fall(event, phase):
    samples = await play(plant_of(kwargs={"third_step": event}), [0] * 4)
    assert [sample.phase for sample in samples[2:]] == [Phase.RUNNING, phase, Phase.RESETTING]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("raises", "step. RuntimeError: the solver gave up"),
        ("never", "reset. OSError: no licence"),
        *((event, "not 2 finite numbers") for event in ("nan", "inf", "short")),
    ],
)
async def test_a_broken_environment_is_a_fault_that_arming_can_clear(event, cause):
    samples = await play(plant_of(kwargs={"third_step": event}), [0] * 4)
    (fault,) = [sample.fault for sample in samples if sample.fault]
    assert cause in fault
    assert samples[-1].fault is None
    assert all(np.isfinite(s.state).all() and s.phase is not Phase.FELL for s in samples)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        *(({"kwargs": {"sees": space}}, "flat Box") for space in ("matrix", "dict", "three")),
        *(({"kwargs": {"takes": space}}, "Box or Discrete") for space in ("three", "multi")),
        ({"env_id": "CartPoel-v1"}, "Did you mean"),
        ({"env_id": "no_such_module:Env-v0"}, "PYTHONPATH"),
        ({"kwargs": {"colour": 1}}, "colour"),
        ({"kwargs": {"dt": 11.0}}, "cannot follow"),
        ({"scale": [1.0]}, "plant.scale has 1 entries"),
        ({"channels": []}, "plant.channels has 0 entries"),
        ({"channels": ["x", "x"]}, "distinct"),
        ({"action_range": [-2, 2]}, "outside the action space"),
        ({"action_range": [1, -1]}, "lower first"),
    ],
)
def test_anything_else_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        plant_of(**keys)


def test_the_rate_is_the_environments_own_unless_that_is_turned_off():
    assert plant_of(kwargs={"dt": 0.03}).spec.period_s == pytest.approx(0.03)
    assert plant_of(kwargs={"dt": 1.0}, use_env_dt=False).spec.period_s == 0.02


async def test_the_seed_decides_the_starts():
    first, again, other = [(await play(plant_of("CartPole-v1", s), []))[0].state for s in (1, 1, 2)]
    assert first.tolist() == again.tolist() != other.tolist()


def test_the_printed_config_learns_at_the_environments_rate_and_is_scored(tmp_path):
    (config := tmp_path / "gym.toml").write_text(adhdp("init", "gymnasium").stdout)
    summary, log = run_fast(tmp_path, config, "--until-balanced=45", "--seconds=600", "--seed=1")
    assert summary["balanced"]
    assert "at 25 Hz" in log
    done = adhdp("eval", config, "--state-dir", tmp_path, "--starts=1", "--seconds=1", "--json")
    assert json.loads(done.stdout)["durations_s"] == [1.0]
    _, log = run_fast(tmp_path, config, "--set=loop.rate_hz=50", status=2)
    assert "set it to 25" in log


def test_a_goal_that_outlasts_the_time_limit_is_refused_and_one_that_equals_it_is_met(tmp_path):
    keys = ("kind=gymnasium", "id=CartPole-v1", "kwargs.max_episode_steps=3")
    options = [f"--set=plant.{key}" for key in keys]
    _, log = run_fast(tmp_path, *options, "--until-balanced=0.07", status=2)
    assert "ends each trial after 0.06 s" in log
    assert run_fast(tmp_path, *options, "--until-balanced=0.06")[0]["trials"] == 1


def test_what_an_environment_prints_or_raises_on_closing_spoils_no_result(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(toy_envs.__file__).parent))
    keys = ("--set=plant.kind=gymnasium", "--set=plant.id=toy_envs:Untidy-v0")
    summary, log = run_fast(tmp_path, *keys, "--set=plant.goal=[0.5, 0]", "--seconds=1")
    assert summary["total_updates"] > 0
    assert all(words in log for words in ("made", "stepped", "no window"))
    done = adhdp("export", "policy", tmp_path, "--format=json", "--output=-")
    assert "less the goal (0.5, 0.0)" in json.loads(done.stdout)["meaning"]


def test_without_the_extra_init_works_and_run_gives_the_install_line(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "plant_adapters.gymnasium.plant", raising=False)
    assert main(["init", "gymnasium"]) == 0
    assert main(["run", "--set=plant.kind=gymnasium", "--set=plant.id=CartPole-v1"]) == 2
    assert 'pip install ".[gymnasium]"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("keys", "is_held"),
    [
        ({"kwargs": {"away": 7000}}, False),
        ({"kwargs": {"away": 0.6}}, False),
        ({"kwargs": {"away": 0.4}}, True),
        ({"kwargs": {"away": 0.4, "sees": "unit"}}, False),
        ({"kwargs": {"away": 0.6}, "tolerance": [0.7, 1]}, True),
    ],
)
def test_an_environment_that_never_ends_holds_only_near_its_goal(keys, is_held):
    plant = plant_of(TOY.replace("Toy", "Adrift"), **keys)
    learner = DEFAULT.build(DEFAULT.settings(), plant.spec, np.random.default_rng(0))
    score = score_one_start(plant, learner, 4)
    assert (score.held, score.duration_s) == (is_held, pytest.approx(4))
    assert is_held or "obs_0 is +" in score.shortfall


def test_a_run_far_from_its_goal_is_not_balanced(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    keys = ("kind=gymnasium", f"id={TOY.replace('Toy', 'Adrift')}", "kwargs.away=3")
    options = [f"--set=plant.{key}" for key in keys]
    summary, log = run_fast(tmp_path, *options, "--until-balanced=2", "--seconds=5", status=1)
    assert (summary["balanced"], summary["falls"], summary["ticks"]) == (False, 0, 250)
    assert "obs_0 is +3 from its goal" in log


async def test_a_limit_is_a_fall_but_an_angles_is_none_while_it_is_swung_up():
    keys = {"channels": ["x", "arm"], "angles": ["arm"], "positions_only": True, "goal": [0, 7]}
    for limit, swings_up, phase in [
        ({"arm": 0.8}, False, Phase.RUNNING),
        ({"arm": 0.7}, False, Phase.FELL),
        ({"arm": 0.7, "x": 0.6}, True, Phase.RUNNING),
        ({"x": 0.5}, True, Phase.FELL),
    ]:
        plant = plant_of(ADRIFT, 0, swings_up, kwargs={"away": 0.5}, limit=limit, **keys)
        _, sample = await play(plant, [0])
        assert (sample.phase, sample.state[1]) == (phase, pytest.approx(2 * np.pi - 7))
    assert plant.spec.positions_only
    assert [(c.limit, c.wraps) for c in plant.spec.channels] == [(0.5, False), (None, True)]


async def test_a_cosine_and_a_sine_become_one_angle():
    plant = plant_of("Pendulum-v1", angles=["theta"])
    *_, sample = await play(plant, [1, 1])
    theta, theta_dot = plant._env.unwrapped.state
    assert [channel.name for channel in plant.spec.channels] == ["theta", "theta_dot"]
    assert sample.state == pytest.approx([np.angle(np.exp(1j * theta)), theta_dot], abs=1e-5)
    # Stored weights are bound to these.
    as_observed = [(c.name, c.scale) for c in plant_of("Pendulum-v1").spec.channels]
    assert as_observed == [("obs_0", 1), ("obs_1", 1), ("obs_2", 8)]


@pytest.mark.parametrize("keys", [{"angles": ["phi"]}, {"limit": {"phi": 1}}])
def test_a_key_that_names_no_channel_is_refused(keys):
    with pytest.raises(InputError, match=r"no channel 'phi'\. They are obs_0, obs_1"):
        plant_of(**keys)
