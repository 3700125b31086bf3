import json
import random
import shutil

import numpy as np
import pytest

from controller.storage.checkpoint_file import Checkpoint, DamagedError, read_checkpoint
from tests.command import adhdp, run_fast


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    state_dir = tmp_path_factory.mktemp("learned")
    summary, _ = run_fast(state_dir, "--until-balanced", 40, "--seed", 1)
    return state_dir, summary["total_updates"]


@pytest.fixture
def state_dir(learned, tmp_path):
    return shutil.copytree(learned[0], tmp_path / "state")


def recent(state_dir):
    return sorted(state_dir.glob("checkpoints/paper/adhdp/001/0*.npz"))


def contents(state_dir):
    return {path: path.read_bytes() for path in state_dir.glob("checkpoints/**/*.npz")}


def test_a_run_resumes_by_default_and_says_so(state_dir, learned):
    summary, log = run_fast(state_dir, "--seconds", 2)
    assert (summary["resumed"], summary["total_updates"]) == (True, learned[1] + 99)
    assert "Resumed from" in log


def test_the_last_few_and_the_best_are_kept(state_dir):
    best = state_dir / "checkpoints/paper/adhdp/001/best.npz"
    before = best.read_bytes()
    for _ in range(2):
        run_fast(state_dir, "--seconds", 1, "--set", "checkpoints.keep=2")
    assert len(recent(state_dir)) == 2
    assert best.read_bytes() == before
    assert read_checkpoint(best).about.balanced_s >= 20


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--fresh"], "new weights"),
        (["--set", "learner.kind=adhdp-paper"], "new weights"),
        (["--set", "plant.force=continuous"], "new weights"),
        (["--set", "loop.rate_hz=100"], "made with rate_hz 50.0, and this run has 100.0"),
        (["--set", "learner.history_s=0.06"], "with these learner settings"),
        (["--set", "plant.half_track_m=1"], "x (scale 2.4 m)"),
    ],
)
def test_other_weights_leave_the_earlier_ones_whole(state_dir, options, said):
    before = contents(state_dir)
    summary, log = run_fast(state_dir, "--seconds", 1, "--set", "checkpoints.keep=2", *options)
    assert not summary["resumed"]
    assert summary["total_updates"] < summary["ticks"]
    assert said in log
    assert before.items() < contents(state_dir).items()


def test_going_back_to_a_rate_finds_its_weights_again(state_dir, learned):
    run_fast(state_dir, "--seconds", 1, "--set", "loop.rate_hz=100")
    assert run_fast(state_dir, "--seconds", 1)[0]["total_updates"] > learned[1]


def test_a_damaged_checkpoint_is_set_aside_for_the_one_before(state_dir):
    *_, before, newest = recent(state_dir)
    newest.write_bytes(newest.read_bytes()[:-100])
    summary, log = run_fast(state_dir, "--seconds", 1)
    assert summary["resumed"]
    assert f"ERROR: {newest} is damaged" in log
    assert f"Resumed from {before}" in log
    assert newest.with_suffix(".npz.damaged").exists()


def test_numpy_opens_a_checkpoint_whatever_the_layout_of_its_arrays(state_dir, tmp_path):
    table = np.arange(12.0).reshape(3, 4)
    arrays = {"turned": table.T, "part": table[:, ::2], "none": table[:0], "flag": np.array(True)}
    checkpoint = Checkpoint(read_checkpoint(recent(state_dir)[-1]).about, arrays)
    checkpoint.write(path := tmp_path / "own.npz")
    assert checkpoint.size() == path.stat().st_size
    with np.load(path) as stored:
        for name, array in arrays.items():
            np.testing.assert_array_equal(stored[name], array, strict=True)


def make_unusable(path):
    """Whole and finite, but no fit can be solved from it."""
    stored = read_checkpoint(path)
    huge = {k: np.full_like(a, 1e300) for k, a in stored.arrays.items() if a.dtype.kind == "f"}
    Checkpoint(stored.about, stored.arrays | huge).write(path)
    return path.read_bytes()


def test_an_unusable_checkpoint_is_passed_over_and_kept(state_dir):
    *_, before, newest = recent(state_dir)
    content = make_unusable(newest)
    assert "cannot be used" in run_fast(state_dir, "--seconds=1", "--from", newest, status=2)[1]
    assert f"Scoring {before}" in adhdp("eval", state_dir, "--starts=1", "--seconds=1").stderr
    assert f"Resumed from {before}" in run_fast(state_dir, "--seconds=1")[1]
    assert newest.with_suffix(".npz.damaged").read_bytes() == content


def test_a_moved_config_points_to_the_weights_that_it_left_behind(tmp_path):
    def run(config, *options, status=0):
        return adhdp("run", config, "--fast", "--seconds=1", "--json", *options, status=status)

    (config := tmp_path / "rig.toml").write_text("loop.rate_hz = 50")
    old = json.loads(run(config).stdout)["state_dir"]
    moved = config.rename(tmp_path / "renamed.toml")
    assert f"--state-dir {old}" in run(moved, "--frozen", status=2).stderr
    assert f"--from {old}/checkpoints/paper/adhdp/001/000001.npz" in run(moved).stderr
    (other := tmp_path / "other.toml").write_text("loop.rate_hz = 25")
    assert "--state-dir" not in run(other).stderr


def test_no_flipped_bit_loads_as_different_weights(state_dir):
    path = recent(state_dir)[-1]
    sound, content, rng = read_checkpoint(path), path.read_bytes(), random.Random(0)
    caught = 0
    # Half of them in the zip's index, which no checksum covers.
    for at in (*rng.sample(range(len(content)), 300), *rng.sample(range(-1000, 0), 300)):
        flipped = bytearray(content)
        flipped[at] ^= 1 << rng.randrange(8)
        path.write_bytes(flipped)
        try:
            loaded = read_checkpoint(path)
        except DamagedError:
            caught += 1
        else:
            assert loaded.about == sound.about
            np.testing.assert_equal(loaded.arrays, sound.arrays)
    assert caught > 300


def test_a_newer_format_is_refused_and_left_alone(state_dir):
    path = recent(state_dir)[-1]
    stored = read_checkpoint(path)
    newer = stored.about.model_copy(update={"format": 99})
    Checkpoint(newer, stored.arrays).write(path)
    before = contents(state_dir)
    assert "Upgrade adhdp" in run_fast(state_dir, "--seconds", 1, status=2)[1]
    assert contents(state_dir) == before


def test_frozen_runs_the_stored_policy_and_stores_nothing(state_dir, learned):
    before = contents(state_dir)
    summary, _ = run_fast(state_dir, "--frozen", "--until-balanced", 30)
    assert (summary["falls"], summary["total_updates"]) == (0, learned[1])
    assert contents(state_dir) == before


def test_until_weights_are_shown_to_work_there_is_no_best(tmp_path):
    run_fast(tmp_path, "--seconds=3")
    assert "shown to work" in run_fast(tmp_path, "--from=best", "--seconds=1", status=2)[1]


def test_frozen_needs_weights(tmp_path):
    assert "Learn first" in run_fast(tmp_path, "--frozen", "--seconds", 1, status=2)[1]


def test_from_takes_a_file_only_if_it_fits(state_dir, tmp_path, learned):
    options = ("--seconds", 1, "--from", recent(state_dir)[-1])
    assert run_fast(tmp_path / "new", *options)[0]["total_updates"] > learned[1]
    _, log = run_fast(tmp_path / "new", *options, "--set", "learner.kind=adhdp-paper", status=2)
    assert "made with learner adhdp, and this run has adhdp-paper" in log


def test_eval_tells_a_good_policy_from_a_bad_one(state_dir):
    def held(*options):
        done = adhdp("eval", *options, "--starts", 3, "--seconds", 20, "--json", "--seed", 0)
        return json.loads(done.stdout)["held"]

    path = recent(state_dir)[-1]
    assert held("--state-dir", state_dir) == held("--state-dir", state_dir, "--from", "best") == 3
    (saved := path.parents[1] / "saved").mkdir(exist_ok=True)
    (saved / "good.npz").write_bytes(path.read_bytes())
    assert held(state_dir, "--from", "good") == 3
    stored = read_checkpoint(path)
    reversed_actor = stored.arrays | {"actor": -stored.arrays["actor"]}
    Checkpoint(stored.about, reversed_actor).write(path)
    assert held(path) == 0


def test_a_checkpoint_that_cannot_be_saved_is_reported(tmp_path):
    (tmp_path / "checkpoints").write_text("in the way")
    summary, log = run_fast(tmp_path, "--seconds", 5, status=1)
    assert summary["ticks"] == 250
    assert log.count("No checkpoint saved") == 1
