import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from controller.lab.final_weights import final_weights
from controller.lab.report import digest as digests
from controller.lab.report import facts, run_figures, stretches, verdicts
from controller.lab.report.digest import Digest
from controller.lab.report.page import Gallery, render
from controller.lab.report.surfaces import ask, surfaces_of
from controller.runtime.records import Outcome, Tick, Trial
from controller.runtime.supervisor import Mode
from controller.storage.telemetry_reader import list_runs, open_run
from plant_adapters.errors import InputError
from plant_adapters.protocol import Action, Channel, Phase, PlantSpec, Sample
from tests.command import adhdp, run_fast, started, status_when
from tests.dashboard import chromium
from tests.recorded import PAPER, record, record_game, recorder


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    return record(tmp_path_factory)


@pytest.fixture(scope="module")
def jammed(tmp_path_factory):
    """A rig whose cart jams in mid-run, in a folder whose name is markup."""
    state_dir = tmp_path_factory.mktemp("rig") / "<script>$x^$&"
    rig = ("plant.preset=sensorsini", "plant.reset=instant", "learner.kind=lqr")
    jam = "plant.changes=[{at_s=40, rig={cart_jammed=true}}]"
    options = (f"--set={setting}" for setting in (*rig, jam))
    summary, _ = run_fast(state_dir, "--seconds=55", "--seed=1", *options, status=None)
    return state_dir, summary


def scripted(folder, *trials):
    """The digest of trials that are each (seconds, outcome, mode), at a tick a second."""
    telemetry = recorder(folder, PlantSpec("p", 1.0, (Channel("x", "", 1.0),), (Action("a"),)))
    tick = 1
    for number, (seconds, outcome, mode) in enumerate(trials, 1):
        telemetry.on_trial(Trial(number, tick, tick, int(seconds), seconds, Outcome(outcome)))
        for each in [mode] * int(seconds) + [Mode.RESETTING]:
            sample = Sample(tick, 0, np.zeros(1), Phase.RUNNING, np.zeros(1))
            telemetry.on_tick(Tick(tick, number, each, sample, None, 0, 0))
            tick += 1
    telemetry.finish()
    return Digest(open_run(folder))


def test_the_first_of_equal_trials_is_the_longest(tmp_path):
    trials = [(2, "fell"), (10, "ended"), (3, "fell"), (10 + 1e-9, "ended"), (10, "ended")]
    digest = scripted(tmp_path, *((*trial, Mode.LEARNING) for trial in trials))
    assert digest.history.longest.number == 2
    assert verdicts.headline(digest).endswith("10.00 s, after 1 of the run's 2 falls.")


def test_a_stopped_trial_is_no_setback_and_frozen_ones_are_shaded(tmp_path):
    learning = [(2, "fell"), (20, "stopped"), (1, "stopped"), (1, "fault"), (3, "ended")]
    frozen = [(5, "fell", Mode.FROZEN), (30, "ended", Mode.FROZEN)]
    digest = scripted(tmp_path, *((*trial, Mode.LEARNING) for trial in learning), *frozen)
    axes = run_figures.learning([digest], ["A"]).axes[0]
    drawn = [(line.get_marker(), line.get_xdata().tolist()) for line in axes.lines]
    assert drawn == [
        ("None", [1, 2, 6, 7]),
        ("o", [1, 6]),
        ("o", [5, 7]),
        (">", [2, 3]),
        ("X", [4]),
    ]
    assert [(shade.get_x(), shade.get_width()) for shade in axes.patches] == [(5.5, 1.5)]
    assert "frozen for 35.00 s of 62.00 s" in verdicts.about_weights(digest)
    assert "still running, was killed" in verdicts.about_balance(digest)


def test_it_says_what_weights_a_run_had_and_whether_it_balanced(tmp_path):
    first, _ = run_fast(tmp_path, "--until-balanced=15", "--seed=1")
    second, _ = run_fast(tmp_path, "--seconds=1")
    run_fast(tmp_path, "--seconds=1", "--frozen")
    runs = [Digest(run) for run in list_runs(tmp_path)]
    assert [verdicts.about_weights(digest) for digest in runs] == [
        "It began with new weights.",
        f"It resumed weights that had already had {first['total_updates']:,} updates.",
        f"It resumed weights that had already had {second['total_updates']:,} updates. "
        "It was frozen throughout, and learned nothing.",
    ]
    assert [facts.head_start(digest) for digest in runs] == ["", " (resumed)", " (frozen)"]
    assert [facts.key_figures(digest)["Balanced"] for digest in runs] == ["yes", "no", "no"]
    assert second["not_balanced_because"] in verdicts.about_balance(runs[1])


def test_format_1_shows_its_hidden_falls_and_says_what_it_cannot_show(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "storage/format_1/telemetry.sqlite", tmp_path)
    stored = Digest(open_run(path))
    assert list(verdicts.notices(stored)) == []
    assert facts.key_figures(stored)["Balanced"] == "unknown"
    assert stored.history.longest.number == 2  # Rounding makes the seventh a hair longer.
    assert verdicts.about_weights(stored) == "It began with new weights."

    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE trials SET outcome = 'ended'")
        zeros = ", ".join(f"state_{channel.name} = 0" for channel in stored.run.spec.channels)
        database.execute(f"UPDATE ticks SET mode = {Mode.RESETTING:d}, {zeros} WHERE tick < 4")
    hidden = Digest(open_run(path))
    assert hidden.falls == stored.falls != []
    assert "too few by up to 1." in next(verdicts.notices(hidden))
    theta = stretches.fault_stretch(hidden, 1, digests.Fault(9, "")).low[2]
    assert np.isnan(theta[:4]).tolist() == [True, True, True, False]


def test_the_numbers_agree_with_the_ticks(paper, monkeypatch):
    monkeypatch.setattr(digests, "TICKS_A_QUERY", 170)
    state_dir, summary = paper
    digest = Digest(run := open_run(state_dir))
    ticks = run.ticks()
    assert (digest.scan.ticks, len(digest.falls)) == (summary["ticks"], summary["falls"])
    assert digest.history.best.duration_s == pytest.approx(summary["longest_trial_s"])
    for share in (50, 99, 100):
        exact = np.percentile(ticks["compute_us"], share, method="inverted_cdf")
        assert digest.scan.compute_us.percentile(share) == exact
    assert digest.course.utility_per_s[0] == pytest.approx(np.nanmean(ticks["utility"][:10]) * 50)
    rms = np.sqrt(np.nanmean(ticks["bellman_error"][:10] ** 2))
    assert digest.course.rms_bellman_error[0] == pytest.approx(rms)


def test_a_band_keeps_every_extreme_of_a_long_trial(paper, monkeypatch):
    monkeypatch.setattr(stretches, "MOST_POINTS", 10)
    monkeypatch.setattr(stretches, "BANDS", 4)
    digest = Digest(run := open_run(paper[0]))
    band = next(s for s in stretches.trial_stretches(digest) if "best" in s.title)
    theta = run.ticks(trial=digest.history.best.number)["state_theta"]
    assert (band.low[2].min(), band.high[2].max()) == (theta.min(), theta.max())


def test_a_fault_is_found_once_with_its_cause_and_the_seconds_before(jammed, monkeypatch):
    monkeypatch.setattr(digests, "TICKS_A_QUERY", 7)
    state_dir, summary = jammed
    digest = Digest(run := open_run(state_dir))
    (fault,) = digest.faults
    assert summary["fault"] in fault.message
    modes = run.ticks(first_tick=fault.tick - 1, last_tick=fault.tick)["mode"]
    assert (modes == Mode.FAULT).tolist() == [False, True]
    assert stretches.fault_stretch(digest, 1, fault).time_s[0] == pytest.approx(-5)


def test_surfaces_show_the_policy_and_the_q_that_the_run_recorded(paper, tmp_path):
    shutil.copytree(paper[0] / "checkpoints", tmp_path / "checkpoints")
    run_fast(tmp_path, "--seconds=1", "--frozen", *PAPER)
    digest = Digest(run := open_run(tmp_path))
    learner = final_weights(digest.run).learner
    angle, position = surfaces_of(learner, run.spec)
    assert [(s.across.name, s.up.name) for s in (angle, position)] == [
        ("theta", "theta_dot"),
        ("x", "x_dot"),
    ]

    first = run.ticks(trial=1)
    state = np.array([first[f"state_{channel.name}"][0] for channel in run.spec.channels])
    assert ask(learner, run.spec, state) == pytest.approx(
        [first["q"][0], first["commanded_force"][0]]
    )
    corner = ask(learner, run.spec, run.spec.scales * [0, 0, 1, -1])
    assert [angle.q[0, -1], angle.commands[0, 0, -1]] == corner


def test_each_run_gets_its_own_weights_or_none(paper, tmp_path):
    state_dir = shutil.copytree(paper[0], tmp_path / "moved")
    fresh, _ = run_fast(state_dir, "--seconds=2", "--fresh", *PAPER)
    found = [final_weights(run).total_updates for run in list_runs(state_dir)]
    assert found == [paper[1]["total_updates"], fresh["total_updates"]]
    shutil.rmtree(state_dir / "checkpoints/paper/adhdp-paper/001")
    with pytest.raises(InputError, match="None of this run's checkpoints"):
        final_weights(open_run(state_dir, 0))


def test_a_run_that_began_frozen_and_then_learned_shows_what_it_learned(paper, tmp_path):
    shutil.copytree(paper[0] / "checkpoints", tmp_path / "checkpoints")
    with started("run", "--frozen", "--json", "--state-dir", tmp_path, *PAPER) as process:
        loaded = status_when(tmp_path, process)["total_updates"]
        adhdp("learn", "--state-dir", tmp_path)
        status_when(tmp_path, process, lambda status: status["total_updates"] > loaded)
        process.terminate()
        learned = json.loads(process.communicate()[0])["total_updates"]
    assert final_weights(open_run(tmp_path)).total_updates == learned > loaded


def test_a_games_best_trial_is_the_whole_one_that_cost_least(tmp_path):
    digest = Digest(run := record_game(tmp_path, seconds=31))
    history = digest.history
    costs = [np.nanmean(run.ticks(trial=number)["utility"]) * 50 for number in (1, 2, 3, 4)]
    assert list(map(history.cost_per_s, history.trials)) == pytest.approx(costs)
    assert history.best.number == 1 + np.argmin(costs[:3])
    assert f"number {history.best.number}" in verdicts.headline(digest)


def test_any_plant_can_be_reported_even_with_no_trial_and_wild_numbers(tmp_path):
    spec = PlantSpec("oven", 0.1, (Channel("温度", "$\\frac$", 1.0),), (Action("a"), Action("b")))
    telemetry = recorder(tmp_path, spec)
    for number, value in enumerate([1e308, -np.inf, np.nan], 1):
        sample = Sample(number / 10, 0, np.array([value]), Phase.RESETTING, np.zeros(2))
        telemetry.on_tick(Tick(number, 0, Mode.FAULT, sample, None, 0, 0))
    telemetry.finish()
    page = render([open_run(tmp_path)], Gallery(), most_faults=1)
    assert "<script" not in page
    for words in ("No trial ran", "no such learner", "not in the stored log", "around faults"):
        assert words in page


def test_a_comparison_is_whole_in_a_browser_and_its_figures_are_saved(paper, jammed, tmp_path):
    report, figures = tmp_path / "report.html", tmp_path / "figures"
    adhdp("report", paper[0], "--state-dir", jammed[0], "--output", report, "--figures", figures)
    saved = {path.stem for path in figures.iterdir() if path.read_bytes().startswith(b"%PDF")}
    own = {"gains-A", "trials-A", "surfaces-A", "trials-B", "faults-B-1", "loop-B"}
    assert saved == {"learning", "timing", *own}

    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 380, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 8
        assert page.evaluate("[document.scripts.length, document.body.scrollWidth]") == [0, 380]
        assert "It began with new weights. It did not end balanced." in page.inner_text("main")
        page.click("#log summary >> nth=1")
        assert page.locator("#log .error").is_visible()
        assert jammed[1]["fault"].replace("`", "") in page.inner_text("#faults")
        assert '"adhdp-paper"\t"lqr"' in "".join(page.locator(".differs").all_inner_texts())


def test_with_no_telemetry_the_old_report_is_kept(tmp_path):
    (old := tmp_path / "report.html").write_text("kept")
    done = adhdp("report", "--state-dir", tmp_path, "--output", old, status=2)
    assert ("no telemetry" in done.stderr, old.read_text()) == (True, "kept")
