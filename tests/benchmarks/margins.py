"""How near `adhdp analyze` comes to the true margins, and whether passing them upsets the loop.

python -m tests.benchmarks.margins --seeds 101 102 103 [--upset] [PLANT ...]

A PLANT is a preset, or NAME.OBS for an environment of a module `textbook` that can be imported.
"""

import argparse
import copy
import math
import tempfile

import numpy as np

import adhdp
from controller.lab.analyze.margins import margins_of
from controller.lab.analyze.systems import controller_of, loop_gain
from controller.lab.tables import as_text
from tests.true_plants import true_plant

PRESETS = ("paper", "sensorsini", "pendule-pi", "stepper", "rotary")
FIGURES = ("lowest_gain", "highest_gain", "phase", "delay")
TICKS, FROZEN_TICKS, CALIBRATION_S = 3000, 1000, 45
PAST, WITHIN = 1.15, 0.7


def plant_of(name):
    if name in PRESETS:
        return {"preset": name} | ({"force": "continuous"} if name == "paper" else {})
    name, obs = name.split(".")
    plant = {"kind": "gymnasium", "id": f"textbook:{name}-v0", "kwargs": {"obs": obs}}
    return plant | {"positions_only": obs == "pos"}


def run(plant, folder, seed, ticks, **options):
    probe = adhdp.run({"plant": plant}, seconds=0.01, fast=True, state_dir=f"{folder}/probe")
    is_cart = plant.get("preset") in PRESETS[1:4]
    seconds = ticks * probe.run.spec.period_s + CALIBRATION_S * is_cart
    return adhdp.run(
        {"plant": plant}, seconds=seconds, fast=True, seed=seed, state_dir=folder, **options
    )


def errors_percent(summary, true):
    """A lowest gain near zero is compared on a scale of 0.1."""
    found = [
        *(summary["gain_margin"] or [None] * 2),
        summary["phase_margin_deg"],
        summary["delay_margin_s"],
    ]
    return [
        math.nan if value is None else 100 * abs(value - right) / max(right, least)
        for value, right, least in zip(found, true, (0.1, 0, 0, 0), strict=False)
    ]


def changed(plant, run, gain=1.0, delay_s=0.0):
    """A plant that delays by whole ticks gets the next whole number."""
    plant, stored = copy.deepcopy(plant), run.config["plant"]
    ticks = math.ceil(delay_s / run.spec.period_s)
    if "id" in plant:
        return plant | {"action_range": [-gain, gain], "delay_ticks": ticks}
    if plant["preset"] == "paper":
        return plant | {
            "max_force_n": gain * stored["max_force_n"],
            "delay_s": ticks * run.spec.period_s,
        }
    drive = "full_voltage_v" if plant["preset"] == "rotary" else "drive_m_s2"
    return plant | {
        "reset": "instant",
        "rig": {drive: gain * stored["rig"][drive], "delay_s": delay_s},
    }


def is_upset(plant, learned, gain):
    """Frozen, it falls, or ends in an oscillation that only the motor's limit bounds."""
    with tempfile.TemporaryDirectory() as folder:
        newest = max(learned.run.segments()[0].parents[1].glob("checkpoints/*/*/*/0*.npz"))
        result = run(plant, folder, 1, FROZEN_TICKS, frozen=True, from_=newest)
        assert result.summary["trials"], result.summary
        columns = [f"commanded_{action.name}" for action in result.run.spec.actions]
        efforts = np.array([*result.run.newest(200, columns).values()])
    return result.summary["falls"] > 0 or efforts.std(axis=1).max() * gain > 0.5


def measure(name, seed, upset):
    with tempfile.TemporaryDirectory() as folder:
        learned = run(plant := plant_of(name), folder, seed, TICKS)
        summary, stored = adhdp.analyze(learned).summary, learned.run
        loop = loop_gain(true_plant(stored), controller_of(stored.policies()[-1].policy))
        true = margins_of(loop, stored.spec.period_s)
        errors = errors_percent(summary, true) if true else [math.nan] * 4
        print(
            name,
            seed,
            true and np.round(true[:4], 3),
            np.round(errors, 1),
            summary["stable"],
            *summary["notes"],
        )
        upsets = []
        if upset and not np.isnan(errors[1::2]).any():
            highest, delay_s = summary["gain_margin"][1], summary["delay_margin_s"]
            for gain, delay in ((PAST * highest, 0), (1, PAST * delay_s), (WITHIN * highest, 0)):
                upsets.append(is_upset(changed(plant, stored, gain, delay), learned, gain))
    return errors, upsets


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=PRESETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--upset", action="store_true", help="pass the first seed's margins")
    arguments, rows = parser.parse_args(), []
    for name in arguments.plants:
        first = arguments.seeds[0]
        errors, upsets = zip(
            *(measure(name, seed, arguments.upset and seed == first) for seed in arguments.seeds),
            strict=True,
        )
        worst = np.fmax.reduce(errors).round(1).tolist()
        rows.append(
            {"plant": name, "null": int(np.isnan(errors).sum())}
            | {f"{figure}_%": error for figure, error in zip(FIGURES, worst, strict=True)}
            | {"upset_past_gain,_past_delay,_within_gain": str(upsets[0])}
        )
    print(as_text(rows))


if __name__ == "__main__":
    main()
