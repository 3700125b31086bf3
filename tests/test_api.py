"""The Python API, as a script or a notebook uses it."""

import asyncio
import doctest
import gc
import json
import logging
import os
import runpy
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import adhdp
from controller.cli.main import main
from plant_adapters.protocol import PlantContext
from tests import command
from tests.virtual_rig import VirtualRig, wait_for

BALL = runpy.run_path(str(Path(__file__).parent / "released_manual/ball.py.txt"))


@pytest.fixture(autouse=True)
def _work_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ball(fast=True, **spec):
    plant = BALL["Ball"](BALL["BallSettings"](), PlantContext(0.04, np.random.default_rng(0), fast))
    plant.spec = replace(plant.spec, **spec)
    return plant


def status_when(condition):
    def matching():
        with suppress(adhdp.AdhdpError):
            return condition(status := adhdp.connect("state").status()) and status

    return wait_for(matching, timeout_s=20)


def state_of_the_process():
    log = logging.getLogger("adhdp")
    return (
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)],
        (os.sched_getscheduler(0), gc.get_freeze_count(), sys.getswitchinterval()),
        (log.level, log.propagate, [*log.handlers], [*logging.root.handlers]),
        [line for line in Path("/proc/self/status").read_text().splitlines() if "VmLck" in line],
        threading.active_count(),
    )


@pytest.mark.parametrize("function", [adhdp.run, adhdp.open_run, adhdp.analyze, adhdp.connect])
def test_each_function_documents_itself_with_an_example_that_runs(function):
    assert all(part in function.__doc__ for part in ("Args:", "Returns:", "Example:"))
    (example,) = doctest.DocTestFinder().find(function, globs={})
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > outcome.failed == 0


def test_importing_it_loads_nothing_heavy():
    code = "import adhdp, sys; sys.exit(bool({'numpy', 'pydantic', 'asyncio'} & {*sys.modules}))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_run_is_the_commands_run():
    config = {"plant": {"delay_s": np.float64(0.02)}, "learner": {"jerk_weight": None}}
    options = {"seconds": np.float32(8), "fast": True, "seed": np.int64(4), "state_dir": "api"}
    result = adhdp.run(config, set={"learner.weights.x": 2}, **options)
    changes = ("--set=plant.delay_s=0.02", "--set=learner.weights.x=2")
    summary, _ = command.run_fast("command", "--seconds=8", "--seed=4", *changes)
    assert result.summary.keys() == summary.keys()
    assert result.summary == result.run.summary() | {
        "cpu_s": result.summary["cpu_s"],
        "cpu_share": result.summary["cpu_share"],
    }
    theta = adhdp.open_run("command").ticks()["state_theta"]
    assert result.ticks()["state_theta"].tolist() == theta.tolist()
    assert adhdp.run(config, set=changes[1].removeprefix("--set="), **options).summary["resumed"]


@pytest.mark.parametrize(
    "given",
    [
        lambda: {"config": gymnasium.make("CartPole-v1", max_episode_steps=-1)},
        lambda: {"config": {"plant": ball()}},
        lambda: {"config": {"plant": {"slope": 6}}, "plant": BALL["KIND"]},
    ],
    ids=["environment", "object", "kind"],
)
def test_a_plant_of_ones_own_is_learned_and_its_policy_exported(given, capsys):
    options = {"until_balanced": 10, "seconds": 100, "seed": 1}
    result = adhdp.run(**given(), **options, fast=True, state_dir="state")
    assert result.succeeded
    assert result.trials()[-1].duration_s >= 10 - 1e-6
    policy = command.adhdp("export", "policy", "state", "--output=-", "--format=json")
    assert json.loads(policy.stdout)["plant"] == result.run.spec.name
    assert main(["eval", "state"]) == 2
    assert "only its own script can build" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"config": {"plant": {"presett": "paper"}}}, "Did you mean preset"),
        ({"config": "absent.toml"}, "No such file"),
        ({"config": {"loop": {"rate_hz": print}}}, "cannot stand in a config"),
        ({"config": 3}, "no config, no gymnasium.Env and no plant"),
        ({"plant": BALL["Ball"]}, "Give an instance"),
        ({"config": ball(), "plant": ball()}, "Two plants"),
        ({"plant": ball(), "set": {"loop.rate_hz": 50}}, "set it to 25"),
        ({"plant": ball(physical=True), "fast": True}, "keeps its own time"),
        ({"config": {"plant": {"kind": "python"}}}, "only its own script"),
        ({"seconds": -1}, "seconds = -1"),
        ({"seed": 1.5}, "whole number"),
        ({"arm": "no"}, "True or False"),
        ({"fresh": True, "from_": "best"}, "contradict"),
        ({"config": {"plant": {"kind": "mqtt"}}, "fast": True}, "keeps its own time"),
    ],
)
def test_bad_input_raises_with_its_cause(arguments, cause):
    with pytest.raises(adhdp.InputError, match=cause):
        adhdp.run(**{"seconds": 1} | arguments)


@pytest.mark.one_try
@pytest.mark.parametrize("physical", [False, True])
async def test_an_interrupt_in_a_notebook_stops_the_plant_and_loses_nothing(physical):
    def operate():
        status_when(lambda status: status["total_updates"] > 3)
        controller = adhdp.connect("state")
        seen.extend([controller.freeze()["frozen"], controller.learn()["frozen"]])
        seen.extend([controller.save("one")["done"], controller.rollback()["done"]])
        os.kill(os.getpid(), signal.SIGINT)

    # As under `await` in a notebook, the handler raises nothing.
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, lambda: None)
    before, seen, plant = state_of_the_process(), [], ball(fast=False, physical=physical)
    (operator := threading.Thread(target=operate)).start()
    with pytest.raises(adhdp.Interrupted) as interrupt:
        adhdp.run(plant, arm=True, seconds=20, state_dir="state")
    operator.join()
    assert state_of_the_process() == before
    asyncio.get_running_loop().remove_signal_handler(signal.SIGINT)

    result = interrupt.value.result
    assert not plant.push.any()
    assert len(result.ticks()["tick"]) == result.summary["ticks"] < 500
    assert seen[:2] == [True, False]
    assert all("one" in sentence for sentence in seen[2:])
    resumed = adhdp.run(ball(), frozen=True, fast=True, seconds=0.1, state_dir="state")
    assert resumed.summary["total_updates"] == result.summary["total_updates"]


@pytest.mark.one_try
def test_a_physical_plant_moves_only_when_armed():
    plant = ball(fast=False, physical=True)
    plant.drive = pytest.fail
    assert adhdp.run(plant, seconds=0.3).summary["trials"] == 0


@pytest.mark.one_try
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_rig_runs_in_a_child_that_stops_however_the_script_ends(tmp_path, number):
    with VirtualRig(tmp_path, "native") as rig:
        code = f"import adhdp; adhdp.run({str(rig.config())!r}, arm=True, state_dir='state')"
        with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as script:
            try:
                assert status_when(lambda status: status["ticks"] > 5)["pid"] != script.pid
                script.send_signal(number)
                log = script.communicate(timeout=20)[1].decode()
            finally:
                script.kill()
        summary = wait_for(adhdp.open_run("state").summary)
        assert summary["ticks"] == len(adhdp.open_run("state").ticks()["tick"])
        assert not rig.report()["driven"]
    assert ("Interrupted: The plant is stopped" in log) == (number == signal.SIGINT)


def test_suspending_the_script_disarms_its_rig(tmp_path):
    with VirtualRig(tmp_path, "native") as rig:
        code = f"import adhdp; adhdp.run({str(rig.config())!r}, arm=True, state_dir='state')"
        with subprocess.Popen([sys.executable, "-c", code]) as script:
            try:
                status_when(lambda status: status["ticks"] > 5)
                script.send_signal(signal.SIGTSTP)
                assert status_when(lambda status: status["mode"] == "disarmed")
                assert os.WIFSTOPPED(os.waitpid(script.pid, os.WUNTRACED)[1])
            finally:
                script.kill()
        wait_for(adhdp.open_run("state").summary)


def test_a_script_sets_a_goal_and_disturbs_the_plant():
    config = {"plant": {"force": "continuous"}, "learner": {"kind": "lqr"}}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(adhdp.run, config, seconds=3, state_dir="state")
        status_when(lambda status: status["trial_s"])
        controller = adhdp.connect("state")
        controller.set({"goal.x": np.float32(0.25)})
        controller.kick(theta_dot=np.float32(0.5))
        controller.pulse(force=0.1, seconds=0.04)
    ticks = running.result().ticks()
    assert np.isnan(ticks["goal_x"][0])
    assert ticks["goal_x"][-1] == 0.25
    assert np.diff(ticks["state_theta_dot"]).max() > 0.4


def test_a_file_that_hides_one_of_our_packages_is_named():
    Path("sim.py").touch()
    done = subprocess.run([sys.executable, "-c", "import adhdp"], capture_output=True, text=True)
    assert "sim.py hides adhdp's own package sim. Rename it." in done.stderr
