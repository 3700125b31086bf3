"""Each command, the telemetry API and a tick, on a small input and on one ten times larger.

python -m tests.benchmarks.commands [WORD ...]

Run it on a quiet machine. Words choose the rows whose label has one of them. A command is timed
with its start-up, and a call or a tick without. For 1,000 ticks, ms in all are us a tick.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import gymnasium
import numpy as np

from controller.config import installed_kinds
from controller.storage.telemetry_reader import open_run
from plant_adapters.errors import InputError
from sim.rig_parameters import PRESETS
from tests import rig_logs
from tests.command import run_fast, started, status_when
from tests.virtual_rig import ADHDP, wait_for

# In a process of its own, as a child's peak memory starts from its parent's.
TIMED = """
import resource, subprocess, time
{setup}
began_s, before_s = time.time(), time.process_time()
{work}
wall_s, child = time.time() - began_s, resource.getrusage(resource.RUSAGE_CHILDREN)
cpu_s = time.process_time() - before_s + child.ru_utime + child.ru_stime
own_kb = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(wall_s * 1e3, cpu_s * 1e3, (child.ru_maxrss or own_kb) * 1024 / 1e6, began_s)
"""
FIRST_PAGE = """
with started("dashboard", "--port=0", "--state-dir", {folder!r}, text=True) as server:
    runs = server.stdout.readline().strip().replace("?", "api/runs%s?")
    run = "/" + json.load(urlopen(runs % ""))[-1]
    urlopen(runs % run).read(), urlopen(runs % (run + "/newest/1000")).read()
"""
CALLS = (
    *("list_runs(folder)", "run.ticks()", "for _ in run.chunks(): pass", "run.newest(100)"),
    *("run.ticks(start_s=1, end_s=2)", "run.trials()", "run.events()"),
)
WIDE = ("plant.kind=gymnasium", "plant.id=tests.benchmarks.commands:Wide-v0")
PLANTS = {
    "paper": (),
    "sensorsini": ("plant.preset=sensorsini", "plant.stalled_trials=10000"),
    "CartPole-v1": ("plant.kind=gymnasium", "plant.id=CartPole-v1"),
}
# At their own rate these diverge within seconds, and a fault would end the run.
GENTLER = {learner: {"learning_rate": 1e-7} for learner in ("advantage", "q")}


class Wide(gymnasium.Env):
    def __init__(self, channels):
        self.observation_space = gymnasium.spaces.Box(-1, 1, (channels,), float)
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-0.1, 0.1, self.observation_space.shape)
        return self.state, {}

    def step(self, action):
        self.state = 0.9 * np.roll(self.state, 1) + 0.05 * action
        return self.state, 0.0, False, False, {}


def wide(channels):
    return (*WIDE, f"plant.kwargs={{channels={channels}}}")


def timed(work, setup=""):
    """Wall ms, CPU ms, peak MB, and the time at which it began."""
    program = [sys.executable, "-c", TIMED.format(setup=setup, work=work)]
    done = subprocess.run(program, capture_output=True, text=True)
    if "InputError: The learner" in done.stderr:
        raise InputError("This learner does not take this plant.")
    assert done.returncode == 0, done.stderr
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def command(*arguments):
    return timed(f"subprocess.run({[ADHDP, *map(str, arguments)]}, check=True)")


def first_page(folder):
    imports = "import json; from urllib.request import urlopen; from tests.command import started"
    return timed(FIRST_PAGE.format(folder=str(folder)), imports)


def call(folder, text):
    imports = "from controller.storage.telemetry_reader import list_runs, open_run"
    return timed(text, f"{imports}; run = open_run(folder := {str(folder)!r})")


def ticks(count, learner, plant):
    """With no plant, on the pursuit game. A rig's calibration is not counted."""
    keys = (f"learner.kind={learner}", *(plant or ()))
    game = f"game_loop(load_kind('learner', {learner!r}), **{GENTLER.get(learner, {})})"
    setup = f"""
from controller.config import load_kind
from tests.in_process import armed_loop, run
from tests.pursuit_in_process import game_loop
loop = {game if plant is None else f"armed_loop{keys}"}
progress = loop.progress
def is_over():
    global began_s, before_s, last_tick
    if not progress.trials or last_tick is None:
        began_s, before_s = time.time(), time.process_time()
        last_tick = progress.ticks + {count}
    return progress.ticks >= last_tick
last_tick = None"""
    return timed("run(loop, is_over, 1e9); assert not loop.supervisor.fault", setup)


def operate(folder, *arguments):
    """A stop lasts until the controller logs that it has halted."""
    with started("run", "--state-dir", folder) as controller:
        status_when(folder, controller)
        wall_ms, cpu_ms, peak_mb, began_s = command(*arguments, "--state-dir", folder)
        if arguments == ("stop",):
            run = open_run(folder)
            (halt,) = wait_for(lambda: [e for e in run.events() if e.name == "stopped"])
            wall_ms = (halt.unix_time_s - began_s) * 1e3
    return wall_ms, cpu_ms, peak_mb


def recorded(folder, seconds, *keys):
    run_fast(folder, "--seed=1000", f"--seconds={seconds}", *(f"--set={key}" for key in keys))
    return folder


def lengthened(source, segments, trial_ticks=10**9):
    """Its one segment, over and over, cut into trials. By default the first has not ended."""
    folder = shutil.copytree(source, Path(f"{source}-{segments}-{trial_ticks}"))
    run = open_run(folder)
    (original,), length = open_run(source).segments(), len(run.span())
    for index in range(segments):
        path = shutil.copy(original, folder / f"telemetry/{run.name}_{index + 1:05}.sqlite")
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"""
                PRAGMA synchronous = OFF; BEGIN;
                UPDATE ticks SET tick = tick + {index * length};
                UPDATE ticks SET time_s = tick * 0.02, trial = (tick - 1) / {trial_ticks} + 1;
                DELETE FROM trials;
                DELETE FROM events WHERE {index};
                INSERT INTO trials SELECT trial, tick + 1 - {trial_ticks}, {trial_ticks - 1},
                    time_s - {(trial_ticks - 1) * 0.02}, {(trial_ticks - 1) * 0.02}, 'fell'
                    FROM ticks WHERE tick % {trial_ticks} = 0;
                INSERT INTO events
                SELECT first_tick + steps, 0, 'info', 'trial', 'It fell.', 'message', '{{}}'
                    FROM trials;
                COMMIT;
            """)
    return folder


def with_earlier_runs(source, runs):
    """Each has its own series of checkpoints."""
    folder = shutil.copytree(source, Path(f"{source}-{runs}-runs"))
    (segment,), (series,) = folder.glob("telemetry/*"), folder.glob("checkpoints/*/*/*")
    for number in range(2, runs + 1):
        shutil.copy(segment, segment.with_name(f"20000101T000000.{number:03}Z_00001.sqlite"))
        shutil.copytree(series, series.with_name(f"{number:03}"))
    return folder


def row(label, measure, inputs, *arguments):
    if sys.argv[1:] and not any(word in label for word in sys.argv[1:]):
        return
    results = [measure(given, *arguments) for given in inputs]
    cells = "".join(f" |{wall:7.0f}{cpu:7.0f}{peak:5.0f}" for wall, cpu, peak, *_ in results)
    growth = f" |{results[1][1] / results[0][1]:6.1f}" if results[1:] else ""
    print(f"{label:58}{cells}{growth}", flush=True)


def on_state(folder, words):
    return command(*words.split(), "--state-dir", folder)


def stored_rows(scratch):
    short, long = recorded(scratch / "short", 6), recorded(scratch / "long", 300)
    runs = [with_earlier_runs(short, count) for count in (50, 500)]
    sizes = {
        "60k/600k ticks": [lengthened(long, count) for count in (4, 40)],
        "72/720 segments": [lengthened(short, count) for count in (72, 720)],
        "22k/225k trials": [lengthened(long, count, trial_ticks=2) for count in (3, 30)],
        "50/500 runs": runs,
        "2/20 channels": [recorded(scratch / f"wide{n}", 120, *wide(n)) for n in (2, 20)],
    }
    for size, folders in sizes.items():
        for words in ("report", "export telemetry csv", "export telemetry mat"):
            options = words.replace("telemetry ", "telemetry --format=") + f" --output={scratch}/o"
            row(f"{words}, {size}", on_state, folders, options)
        row(f"dashboard's first answers, {size}", first_page, folders)
    for size, calls in zip(sizes, (CALLS[1:5], CALLS[1:], CALLS[5:], CALLS[:1]), strict=False):
        for text in calls:
            row(f"{text}, {size}", call, sizes[size], text)

    for size in ("50/500 runs", "2/20 channels"):
        policy = f"export policy --format=c --output={scratch}/o"
        row(f"export policy, {size}", on_state, sizes[size], policy)
        row(f"eval, {size}", on_state, sizes[size], "eval --starts=1 --seconds=10")
    row("eval, 2/20 starts", lambda n: on_state(long, f"eval --starts={n} --seconds=10"), (2, 20))
    for words in ("checkpoints", "export runs"):
        row(f"{words}, 50/500 runs", on_state, runs, words)
    for words in ("status", "stop", "save kept", "rollback"):
        row(f"{words}, 50/500 runs", operate, runs, *words.split())


def identify(seconds, scratch):
    log = rig_logs.record(PRESETS["sensorsini"], seconds=seconds)
    (scratch / "log.csv").write_text(rig_logs.as_csv(log))
    return command("identify", scratch / "log.csv", *rig_logs.CSV_OPTIONS)


def bench(seeds, scratch):
    cell = "--learners adhdp --plants paper --trial-ticks=500 --later-ticks=500 --workers=1"
    return on_state(scratch / "bench", f"bench {cell} --fresh --seeds={seeds}")


@contextmanager
def scratch_folder():
    """Prints the table's heading, and keeps what is timed out of the user's own state."""
    print(f"{'':58}{' |wall ms CPU ms   MB' * 2} | CPU ×")
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_STATE_HOME"] = os.environ["ADHDP_SERVICE_STATE"] = name
        os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # As the command sets it.
        yield Path(name)


def main():
    with scratch_folder() as scratch:
        row("--help", command, ["--help"])
        row("init", command, ["init"])
        stored_rows(scratch)
        row("identify, 12/120 s of log", identify, (12, 120), scratch)
        row("bench, 2/20 seeds", bench, (2, 20), scratch)
        for learner in installed_kinds("learner"):
            game = {} if learner == "lqr" else {"pursuit": None}  # It gives no model.
            for plant, keys in (PLANTS | game).items():
                with suppress(InputError):
                    row(f"1k/10k ticks, {learner} on {plant}", ticks, (1000, 10_000), learner, keys)
            with suppress(InputError):
                label = f"1k ticks, {learner} on 2/20 channels"
                row(label, lambda n, kind: ticks(1000, kind, wide(n)), (2, 20), learner)


if __name__ == "__main__":
    main()
else:
    gymnasium.register("Wide-v0", Wide)
