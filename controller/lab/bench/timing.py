"""Times real runs of a simulated plant, and judges which rates were held."""

import json
import subprocess
import tempfile
from typing import Any

from controller.app.embedding import RUN_COMMAND
from controller.lab.tables import Row
from controller.storage.state_dir import user_state_root
from plant_adapters.errors import AdhdpError, InputError

MOST_MISSED_SHARE = 0.001
# A tick that ends later than this share of the period leaves little room for a slow one.
MOST_BUSY_SHARE = 0.8


def row_of(rate_hz: float, summary: dict[str, Any]) -> Row:
    lateness_us, compute_us = summary["lateness_us"], summary["compute_us"]
    missed_share = summary["missed_ticks"] / (summary["ticks"] + summary["missed_ticks"])
    busy_share = (lateness_us["p99"] + compute_us["p99"]) * rate_hz / 1e6
    return {
        "rate_hz": rate_hz,
        "holds": missed_share < MOST_MISSED_SHARE and busy_share < MOST_BUSY_SHARE,
        "missed_%": round(100 * missed_share, 2),
        **{f"late_{name}_us": value for name, value in lateness_us.items()},
        **{f"compute_{name}_us": compute_us[name] for name in ("p50", "p99")},
        "CPU_%": round(100 * summary["cpu_share"], 1),
    }


def verdict(rows: list[Row], is_real_time: bool) -> str:
    """The rows are in rising order of rate. One that holds above one that fails is luck."""
    failed = next((at for at, row in enumerate(rows) if not row["holds"]), len(rows))
    outcome = (
        f"This PC held every rate up to {rows[failed - 1]['rate_hz']:g} Hz"
        if failed
        else f"This PC did not hold {rows[0]['rate_hz']:g} Hz"
    )
    if is_real_time:
        return f"{outcome}, at real-time priority."
    return (
        f"{outcome}, at normal priority, so other programs can delay ticks. For real-time "
        "priority, allow your user `rtprio 60` in /etc/security/limits.conf."
    )


def time_a_run(overrides: list[str], seconds: float) -> dict[str, Any]:
    """In its own process, and writing to the disk that a real run would use."""
    (root := user_state_root()).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="timing-", dir=root) as state_dir:
        command = [*RUN_COMMAND, "--seed=0", f"--seconds={seconds}", f"--state-dir={state_dir}"]
        command += [f"--set={override}" for override in overrides]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        kind = InputError if done.returncode == InputError.exit_status else AdhdpError
        raise kind(f"The run with {overrides[-1]} failed:\n{done.stderr.strip()}")
    summary: dict[str, Any] = json.loads(done.stdout)
    return summary
