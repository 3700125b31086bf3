"""hdp-swing in real time over a pty, to a 60 s balance: the cost of its ticks, and any missed.

python -m tests.benchmarks.swing_up_real_time [--sensorsini PORT]

It runs on the stand-in rotary pendulum, or else on a SensorsINI board or its firmware on a pty.
That cart WILL MOVE.
"""

import argparse
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from controller.lab.tables import as_text
from tests.command import adhdp, query, started
from tests.virtual_rig import wait_for

SEED = 50_000
ROTARY = Path(__file__).parents[2] / "plant_adapters/device/shipped/stand_ins/rotary.toml"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sensorsini", type=Path, metavar="PORT")
    port = parser.parse_args().sensorsini
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        plant = ["--set=plant.kind=serial", "--set=plant.dialect=sensorsini"]
        if port is None:
            port, plant = folder / "port", [ROTARY]
            stack.enter_context(started("sim", "device", "rotary", "--link", port, "--seed", SEED))
            wait_for(port.exists, timeout_s=60)
        settings = (f"plant.port={port}", "plant.power_cutoff=true", "learner.kind=hdp-swing")
        options = ["--arm", "--json", "--until-balanced=60", "--seconds=180", f"--seed={SEED}"]
        options += [f"--state-dir={folder}", *(f"--set={setting}" for setting in settings)]
        done = adhdp("run", *plant, *options, status=None)
        print(done.stderr)
        ticks = query(folder, "SELECT compute_us, abs(state_theta) > 0.5 FROM ticks WHERE mode = 2")
    compute_us, is_swinging = np.array(ticks).T
    summary = json.loads(done.stdout)
    row = {key: summary[key] for key in ("balanced", "swing_up_s", "falls", "missed_ticks")}
    for name, part in (("all", compute_us), ("swinging", compute_us[is_swinging > 0])):
        row |= {f"{name}_p{share}_us": round(np.percentile(part, share)) for share in (50, 99)}
    print(as_text([row]))


if __name__ == "__main__":
    main()
