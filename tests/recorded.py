"""Short runs to read back."""

from datetime import UTC, datetime

from controller.config import load_kind
from controller.storage.telemetry import RunRecord, Telemetry, TelemetrySettings
from controller.storage.telemetry_reader import open_run
from tests.command import run_fast
from tests.in_process import run
from tests.pursuit_in_process import game_loop

PAPER = ("--set=learner.kind=adhdp-paper", "--set=telemetry.segment_minutes=0.1")


def record(tmp_path_factory):
    """A thousand ticks with falls, in four segments: the state directory, and the summary."""
    state_dir = tmp_path_factory.mktemp("recorded")
    return state_dir, run_fast(state_dir, "--seconds=20", "--seed=3", *PAPER)[0]


def recorder(folder, spec, **settings):
    config = {
        "plant": {"kind": "mine", "note": "</td><script>"},
        "learner": {"kind": "not-installed"},
    }
    about = RunRecord(datetime.now(UTC), "0", 0, config, {}, spec)
    return Telemetry(folder, about, TelemetrySettings(**settings), wait_for_disk=True)


def record_game(folder, seconds, **settings):
    loop = game_loop(load_kind("learner", "adhdp"))
    loop.listeners.append(telemetry := recorder(folder, loop.plant.spec, **settings))
    run(loop, lambda: loop.progress.elapsed_s > seconds)
    telemetry.finish()
    return open_run(folder)
