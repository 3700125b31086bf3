import json
import os
import signal
import socket
import sqlite3
import time
from contextlib import closing, suppress
from subprocess import PIPE

import pytest
from distributed import LocalCluster

from controller.cli.main import main
from controller.lab.bench import sweep, versions
from controller.lab.bench.cells import make_cell
from tests.command import adhdp, run_fast, started

SHORT = ("--trial-ticks=200", "--later-ticks=50", "--seeds=2")
ONE_CELL = (*SHORT, "--learners", "adhdp", "--plants", "paper")


@pytest.fixture
def bench(capsys):
    def run(*arguments, status=0):
        assert main(["bench", *map(str, arguments)]) == status
        return capsys.readouterr()

    return run


def runs_of(printed):
    cells = json.loads(printed)["cells"]
    return [run | {"cpu_s": None} for cell in cells for run in cell["by_seed"]]


def test_every_sort_of_plant_gives_json_a_table_and_plots(tmp_path, bench):
    (config := tmp_path / "mine.toml").write_text('[plant]\nforce = "continuous"')
    plants = ("stepper", "InvertedPendulum-v5", str(config))
    command = (*SHORT, "--workers=1", "--learners", "adhdp", "--plants", *plants, "--delays", 0, 1)
    cells = json.loads(bench(*command, "--json").out)["cells"]
    assert [(c["plant"], c["delay"]) for c in cells] == [(p, d) for p in plants for d in (0, 1)]
    stepper, mujoco, mine = (cell["config"]["plant"] for cell in cells[1::2])
    assert (stepper["reset"], stepper["rig"]["delay_s"]) == ("instant", 0.02)
    assert (mujoco["kwargs"], mujoco["delay_ticks"]) == ({"max_episode_steps": -1}, 1)
    assert (mine["force"], mine["delay_s"]) == ("continuous", 0.02)
    assert all(cell["successes"] == 2 and 0 < cell["rms_angle_deg"] < 12 for cell in cells)

    printed = bench(*command, "--output", tmp_path)
    assert "12 found" in printed.err
    assert printed.out.count("| adhdp ") == 6
    for name in ("comparison", "successes"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_is_the_one_that_adhdp_run_makes_with_its_seed(tmp_path, bench):
    options = (
        "--set=plant.id=CartPole-v1",
        "--set=plant.kind=gymnasium",
        "--set=plant.delay_ticks=2",
    )
    printed = bench(*ONE_CELL, "--plants", "CartPole-v1", "--delays", 2, "--workers=1", "--json")
    run = max(runs_of(printed.out), key=lambda run: run["falls"])
    summary, _ = run_fast(tmp_path, *options, f"--seed={run['seed']}", "--until-balanced=4")
    assert (run["falls"], run["steps_in_falls"]) == (summary["falls"], summary["steps_to_balance"])
    assert run["falls"] > 0


def test_other_settings_are_run_anew_and_failures_are_shown(tmp_path, bench):
    bench(*ONE_CELL, "--workers=1")
    hopeless = ("--set=plant.max_force_n=0.001", "--workers=1")
    for most in (2, 3):
        printed = bench(*ONE_CELL, *hopeless, f"--most-trials={most}", "--output", tmp_path)
        assert "found" not in printed.err
        assert f"seed 2: None of {most} trials held the goal for 200 ticks" in printed.err
        assert "| 0 [0, 84.2] | ∞ [∞, ∞] " in printed.out


def test_a_configs_own_choices_are_kept(tmp_path):
    path = tmp_path / "rig.toml"
    path.write_text(
        '[plant]\npreset = "stepper"\nreset = "swing-up"\nrig.delay_s = 0.01\n'
        '[learner]\nkind = "lqr"\neffort_weight = 2.0\n[loop]\nrate_hz = 100'
    )
    table = make_cell(str(path), "lqr", delay_ticks=1).table
    assert (table["plant"]["reset"], table["plant"]["rig"]) == ("swing-up", {"delay_s": 0.02})
    assert table["learner"] == {"kind": "lqr", "effort_weight": 2.0}
    assert make_cell(str(path), "adhdp").table["learner"] == {"kind": "adhdp"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--plants papr", "Name a preset"),
        ("--plants absent.toml", "No such file"),
        ("--plants Acrobot-v1", "Box or Discrete(2)"),
        ("--learners adhd", "Did you mean adhdp?"),
        ("--learners lqr --plants CartPole-v1", "needs a model"),
        ("--learners hdp --set learner.kind=lqr", "Give one"),
        ("--set plant.max_effort=0.5", "--plants paper: plant.max_effort: unknown key"),
        ("--plants stepper --delays 1000", "plant.rig.delay_s"),
        ("--seeds 1000000000", "at most"),
    ],
)
def test_bad_input_is_refused_before_any_run(bench, arguments, message):
    printed = bench(*arguments.split(), status=2)
    assert message in printed.err
    assert "Runs" not in printed.err


def test_a_plant_outside_this_process_is_never_opened(tmp_path, bench):
    (path := tmp_path / "game.toml").write_text('[plant]\nkind = "mqtt"\nbroker = "embedded"')
    assert "keeps its own time" in bench("--plants", path, status=2).err


def test_options_before_a_benchmarks_name_are_not_ignored():
    assert "after the benchmark's name" in adhdp("bench", "--seeds=2", "pursuit", status=2).stderr


def stored(folder):
    with suppress(sqlite3.Error), closing(sqlite3.connect(folder / "bench.sqlite")) as database:
        return database.execute("SELECT count(*) FROM results_1").fetchone()[0]
    return 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_resumes_however_it_was_ended_and_leaves_no_worker(tmp_path, bench, ending):
    command = (*ONE_CELL, f"--state-dir={tmp_path}")
    streams = {"stderr": PIPE, "start_new_session": True}
    with started("bench", *command, "--seeds=5000", "--workers=2", **streams) as process:
        while stored(tmp_path) < 20:
            assert process.poll() is None
            time.sleep(0.05)
        (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
        # The workers share this pipe, so it closes only when they have all gone.
        log = process.communicate(timeout=60)[1].decode()
    if ending == signal.SIGINT:
        assert log.endswith("carries on from here.\n")
        assert "Traceback" not in log
    kept = stored(tmp_path)
    resumed = adhdp("bench", *command, f"--seeds={kept + 4}", "--workers=1", "--json")
    assert " found in " in resumed.stderr
    assert runs_of(resumed.stdout)[:2] == runs_of(bench(*ONE_CELL, "--workers=1", "--json").out)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_does_the_runs_if_it_has_the_same_code(bench, monkeypatch):
    here = runs_of(bench(*ONE_CELL, "--workers=1", "--json").out)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster:
        command = (*ONE_CELL, "--scheduler", cluster.scheduler_address, "--fresh", "--json")
        assert runs_of(bench(*command).out) == here
        monkeypatch.setattr(versions, "own_code", lambda: "other")
        assert "has other code" in bench(*command, status=1).err


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_an_absent_scheduler_is_a_message(bench, monkeypatch):
    monkeypatch.setattr(sweep, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "dask scheduler" in bench(*ONE_CELL, "--scheduler", address, status=2).err
