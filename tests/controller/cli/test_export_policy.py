import json
import math
import shutil
import subprocess

import numpy as np
import pytest

from controller.config import installed_kinds, load_kind
from controller.lab.export.policy_c import c_header
from controller.lab.export.policy_document import policy_document
from controller.learning.policy import Layer, Policy
from controller.storage.checkpoint_file import About, Fit
from controller.storage.telemetry_reader import open_run
from plant_adapters.protocol import Action, Channel, Phase, PlantSpec, Sample
from tests.command import adhdp, run_fast
from tests.in_process import armed_loop, run
from tests.pursuit_in_process import game_loop

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-Wconversion", "-Wdouble-promotion"]
STRICT += ["-Wfloat-equal", "-Wshadow", "-Wundef"]

# Each line holds a flag, a sample and an applied action. The flag is 0 to start a trial, 1 to go
# on, and 2 to go on with that applied action in place of the policy's own.
DRIVER = r"""
#include "policy.h"
#include <stdio.h>
static adhdp_real next(void) { double read; return scanf("%lf", &read) ? (adhdp_real)read : 0; }
int main(void)
{
    adhdp_policy policy;
    adhdp_real sample[ADHDP_CHANNELS], action[ADHDP_ACTIONS];
    int flag, i;
    while (scanf("%d", &flag) == 1) {
        if (!flag) adhdp_start(&policy);
        for (i = 0; i < ADHDP_CHANNELS; i++) sample[i] = next();
        for (i = 0; i < ADHDP_ACTIONS; i++) {
            adhdp_real applied = next();
            if (flag == 2) policy.applied[i] = applied;
        }
        printf("%d", adhdp_step(&policy, sample, action));
        for (i = 0; i < ADHDP_ACTIONS; i++) printf(" %.17g", (double)action[i]);
        printf("\n");
    }
    fputs(EXTRA, stderr);
    return 0;
}
"""


def in_c(header, steps, folder, *flags, extra='""'):
    """Each step's status and action, and the text of the macro `extra`."""
    (folder / "policy.h").write_text(header)
    (folder / "main.c").write_text(DRIVER)
    command = ["gcc", "-std=c99", *STRICT, *flags, f"-DEXTRA={extra}", "main.c", "-o", "main"]
    subprocess.run(command, cwd=folder, check=True)
    lines = "".join(" ".join(map(str, [flag, *y, *applied])) + "\n" for flag, y, applied in steps)
    done = subprocess.run(folder / "main", input=lines, capture_output=True, text=True, check=True)
    return np.loadtxt(done.stdout.splitlines(), ndmin=2), done.stderr


def limited(actions, command):
    return np.array(
        [
            (1.0 if u >= 0 else -1.0) if a.bang_bang else np.clip(u, -a.limit, a.limit)
            for a, u in zip(actions, command, strict=True)
        ]
    )


def by_its_method(document, steps):
    """What the JSON file says of itself, with nothing from the product."""
    actions = [Action(**a | {"limit": a["limit"] or math.inf}) for a in document["actions"]]
    results = []
    for flag, sample, applied in steps:
        if not flag:
            memory, applied = document["start"], np.zeros(len(actions))
        memory = np.dot(document["carry"], [*applied, *memory]) + np.dot(document["sense"], sample)
        if not flag and "first_sense" in document:
            memory = document["start"] + np.dot(document["first_sense"], sample)
        value = memory
        for layer in document["layers"]:
            value = (np.tanh if layer["tanh"] else np.array)(np.dot(layer["weights"], value))
        results.append(limited(actions, value))
    return results


def document_of(policy, spec):
    fit = Fit.of("test", spec)
    about = About(adhdp_version="0", saved_at="", fit=fit, config={}, total_updates=0, balanced_s=0)
    return json.loads(json.dumps(policy_document(policy, spec, about), allow_nan=False))


def trained(kind, plant):
    if plant == "pursuit":
        loop = game_loop(load_kind("learner", kind), **GENTLY if kind in GAME_ONLY else {})
    else:
        loop = armed_loop(f"learner.kind={kind}", *plant.split())
    run(loop, lambda: loop.progress.total_updates >= 150)
    return loop.learner, loop.plant.spec


GENTLY = {"learning_rate": 1e-4, "updates": 1}
GAME_ONLY = {"residual-advantage", "advantage", "residual-q", "q"}
CASES = [
    *(
        (k, "pursuit" if k in GAME_ONLY else "plant.force=continuous")
        for k in installed_kinds("learner")
        if not load_kind("learner", k).swings_up  # It exports only a part of what it does.
    ),
    ("adhdp", "pursuit"),
    ("adhdp", "plant.preset=rotary"),
    ("adhdp", "plant.force=bang-bang"),
    ("adhdp", "plant.force=continuous loop.rate_hz=200"),
    ("lqr", "plant.preset=pendule-pi plant.reset=instant"),
]


@pytest.mark.parametrize(("kind", "plant"), CASES)
def test_c_and_json_give_the_learners_own_actions(kind, plant, tmp_path):
    learner, spec = trained(kind, plant)
    rng, steps, expected = np.random.default_rng(0), [], []
    for tick in range(300):
        flag = 0 if tick % 100 == 0 else 2 if tick % 7 == 0 else 1
        applied = expected[-1] if flag == 1 else rng.uniform(-1, 1, len(spec.actions)) * (flag / 2)
        sample = rng.normal(size=len(spec.channels)) * spec.scales * 10 ** rng.uniform(-3, 0.5)
        if not flag:
            learner.start_trial()
        learner.observe(Sample(tick * spec.period_s, 0, sample, Phase.RUNNING, applied, cost=0.0))
        steps.append((flag, sample, applied))
        expected.append(limited(spec.actions, learner.act(explore=False)))
    assert len(np.unique(expected)) > (1 if spec.actions[0].bang_bang else 30)

    document = document_of(learner.policy(), spec)
    np.testing.assert_allclose(by_its_method(document, steps), expected, rtol=1e-9, atol=1e-10)
    results, _ = in_c(c_header(document, "adhdp"), steps, tmp_path)
    assert results[:, 0].all()
    np.testing.assert_allclose(results[:, 1:], expected, rtol=1e-9, atol=1e-10)


def tanh_header(name="adhdp", unit="m"):
    spec = PlantSpec("one", 0.02, (Channel("θ", unit, 1.0),), (Action("u"),))
    policy = Policy(np.zeros(1), np.zeros((1, 2)), np.eye(1), (Layer(np.eye(1), tanh=True),))
    return c_header(document_of(policy, spec), name)


@pytest.mark.parametrize(("real", "error"), [("double", 1e-15), ("float", 5e-7)])
def test_tanh_needs_no_library_and_a_bad_sample_is_refused(real, error, tmp_path):
    inputs = np.geomspace(1e-12, 1e30, 3000) * np.resize([1, -1], 3000)
    steps = [(0, [x], [0]) for x in (*inputs, math.nan, math.inf)]
    results, _ = in_c(tanh_header(), steps, tmp_path, f"-DADHDP_REAL={real}")
    np.testing.assert_allclose(results[:-2, 1], np.tanh(inputs), rtol=error)
    assert not results[-2:].any()


def test_a_unit_stays_text(tmp_path):
    unit = '°/s */ "\n#error ??/ \\ @name $start'
    _, printed = in_c(tanh_header(unit=unit), [(0, [0], [0])], tmp_path, extra="ADHDP_UNIT_U03B8")
    assert printed == unit


@pytest.mark.parametrize("compiler", ["g++ -x c++", "avr-gcc -mmcu=atmega328p -std=c99"])
def test_two_policies_compile_together_as_cpp_and_for_an_uno(compiler, tmp_path):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    use = (
        "int f(a_policy *p, b_policy *q, double *v) { return a_step(p, v, v) + b_step(q, v, v); }\n"
    )
    (tmp_path / "both.c").write_text(tanh_header("a") + tanh_header("b") + use)
    subprocess.run(
        [*compiler.split(), *STRICT, "-nostdinc", "-c", "both.c"], cwd=tmp_path, check=True
    )
    assert (tmp_path / "both.o").stat().st_size


@pytest.mark.parametrize("kind", ["adhdp", "lqr"])
def test_a_rigs_export_repeats_the_commands_of_a_frozen_run(kind, tmp_path):
    config = (
        f"--set=learner.kind={kind}",
        "--set=plant.preset=sensorsini",
        "--set=plant.reset=instant",
    )
    run_fast(tmp_path, "--seed=1", "--until-balanced=3", "--seconds=200", *config)
    run_fast(tmp_path, "--seed=2", "--seconds=45", "--frozen", *config)
    for name in ("policy.h", "policy.json"):
        adhdp("export", "policy", "--state-dir", tmp_path, "--output", tmp_path / name)

    document = json.loads((tmp_path / "policy.json").read_text())
    stored = json.loads((tmp_path / "calibration/sensorsini.json").read_text())["model"]
    dead_zone = stored["friction_m_s2"] / stored["drive_m_s2"] - stored["boost"]
    assert (document["rig"]["dead_zone"], document["rig"]["max_slew_per_s"]) == (dead_zone, 25)
    assert "beyond the motor's dead zone" in document["meaning"]
    assert (document["rate_hz"], document["channels"][2]["unit"]) == (50, "rad")

    ticks = open_run(tmp_path).ticks(trial=1)
    samples = np.column_stack([ticks[f"state_{c['name']}"] for c in document["channels"]])[:-1]
    before = [0.0, *ticks["applied_effort"]]
    steps = [(2 * bool(n), sample, [before[n]]) for n, sample in enumerate(samples)]
    results, _ = in_c((tmp_path / "policy.h").read_text(), steps, tmp_path)
    limit = document["actions"][0]["limit"]
    assert len(steps) > 10
    np.testing.assert_allclose(
        results[:, 1], ticks["commanded_effort"][:-1].clip(-limit, limit), atol=1e-9
    )

    lone = shutil.copy(max(tmp_path.glob("checkpoints/**/0*.npz")), tmp_path / "lone.npz")
    done = adhdp(
        "export", "policy", lone, "--format=json", "--output=-", status=2 * (kind == "lqr")
    )
    assert "calibration" in done.stderr

    (damaged := tmp_path / "calibration/sensorsini.json").write_text("{")
    done = adhdp("export", "policy", tmp_path, "--format=json", "--output=-", status=2)
    assert ("is damaged" in done.stderr, damaged.read_text()) == (True, "{")


def test_with_no_checkpoint_the_old_file_is_kept(tmp_path):
    (old := tmp_path / "policy.h").write_text("kept")
    done = adhdp("export", "policy", tmp_path, "--output", old, status=2)
    assert ("no checkpoint" in done.stderr, old.read_text()) == (True, "kept")
