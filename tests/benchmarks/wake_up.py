"""Wake-up lateness at 50 Hz: `adhdp run` beside cyclictest, rtgym and an asyncio deadline loop.

    sudo apt-get install rt-tests && pip install rtgym  # rtgym is optional.
    python -m tests.benchmarks.wake_up

They take turns, idle and with a busy loop on every core, with and without SCHED_FIFO. The peers do
nothing but wake, while `adhdp` simulates, learns and records. It takes about six minutes, or a
minute and a half with `--priorities 50 --loops adhdp cyclictest`.
"""

import argparse
import asyncio
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from controller.lab.tables import as_text
from tests.command import adhdp, query

PERIOD_S, PRIORITY, SETTLING_TICKS = 0.02, 50, 10


def time_adhdp(ticks, priority):
    with tempfile.TemporaryDirectory() as folder:
        options = (f"--seconds={ticks * PERIOD_S}", f"--set=loop.priority={priority}")
        summary = json.loads(adhdp("run", "--json", f"--state-dir={folder}", *options).stdout)
        if summary["real_time"] != (priority > 0):
            sys.exit("This needs the right to use SCHED_FIFO.")
        rows = query(Path(folder), "SELECT lateness_us FROM ticks ORDER BY tick")
    return [late_us for (late_us,) in rows], summary["cpu_share"]


def time_cyclictest(ticks, priority):
    policy = [f"--priority={priority}"] if priority else ["--policy=other"]
    # Or it would hold the whole machine out of its sleep states, for itself alone.
    command = ["cyclictest", "--default-system", "--mlockall", "--verbose", *policy]
    command += [f"--interval={round(PERIOD_S * 1e6)}", f"--loops={ticks}"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [line.replace(" ", "").split(":") for line in lines]
    return [int(row[2]) for row in rows if len(row) == 3 and all(map(str.isdecimal, row))], None


def wake_by_asyncio(ticks):
    async def loop():
        start_s = time.monotonic()
        for tick in range(1, ticks + 1):
            await asyncio.sleep(start_s + tick * PERIOD_S - time.monotonic())
            late_s.append(time.monotonic() - start_s - tick * PERIOD_S)

    late_s = []
    asyncio.run(loop())
    return late_s


def wake_by_rtgym(ticks):
    """From the end of a step, by rtgym's own elastic clock, to its call with the next command."""
    import gymnasium
    import rtgym

    box, zero, late_s = gymnasium.spaces.Box(-1, 1, (1,)), np.zeros(1, np.float32), []

    class Interface(rtgym.RealTimeGymInterface):
        def send_control(self, control):
            late_s.append(time.perf_counter() - env._RealTimeEnv__t_end)

        def reset(self, seed=None, options=None):
            return [zero], {}

        def get_obs_rew_terminated_info(self):
            return [zero], 0.0, False, {}

        def get_observation_space(self):
            return gymnasium.spaces.Tuple((box,))

        def get_action_space(self):
            return box

        def get_default_action(self):
            return zero

    times = {"time_step_duration": PERIOD_S, "start_obs_capture": PERIOD_S}
    env = rtgym.envs.RealTimeEnv(rtgym.DEFAULT_CONFIG_DICT | times | {"interface": Interface})
    env.reset()
    for _ in range(ticks):
        env.step(zero)
    return late_s


def at_priority(wake, ticks, priority):
    if priority:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    return [1e6 * late_s for late_s in wake(ticks)], None


def in_a_new_process(wake):
    def measure(ticks, priority):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(at_priority, wake, ticks, priority).result()

    return measure


@contextmanager
def busy_cores(count):
    with ExitStack() as stack:
        for _ in range(count):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        yield


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--ticks", type=int, default=250, help="in each turn")
    parser.add_argument("--priorities", type=int, nargs="+", default=[PRIORITY, 0])
    loops = {
        "adhdp": time_adhdp,
        "cyclictest": time_cyclictest,
        "asyncio": in_a_new_process(wake_by_asyncio),
    } | ({"rtgym": in_a_new_process(wake_by_rtgym)} if find_spec("rtgym") else {})
    parser.add_argument("--loops", nargs="+", choices=loops, default=list(loops))
    arguments = parser.parse_args()
    loops = {name: loops[name] for name in ("adhdp", *arguments.loops)}
    rows = []
    for priority, load in itertools.product(arguments.priorities, (0, os.cpu_count())):
        late_us, cpu_shares = {name: [] for name in loops}, []
        with busy_cores(load):
            for _, name in itertools.product(range(arguments.rounds), loops):
                times_us, cpu_share = loops[name](SETTLING_TICKS + arguments.ticks, priority)
                late_us[name] += times_us[SETTLING_TICKS:]
                cpu_shares += [cpu_share] if cpu_share else []
        rows.append(
            {"priority": "SCHED_FIFO" if priority else "normal", "busy_cores": load}
            | {
                name: "{:.0f} / {:.0f}".format(*np.percentile(times_us, [50, 99]))
                for name, times_us in late_us.items()
            }
            | {"adhdp's_CPU_%": round(100 * max(cpu_shares), 1)}
        )
    print("p50 / p99 in us", as_text(rows), sep="\n")


if __name__ == "__main__":
    main()
