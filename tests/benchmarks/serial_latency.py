"""Sample-to-command time over a pty, as the board sees it: `adhdp run` against a bare echo client.

    python -m tests.benchmarks.serial_latency

Half a period after each sample, the echo client is sent the same bytes on a pty of its own. So both
are timed over the same seconds, and neither waits for the other's core. It takes under a minute
for each board, and exits with 1 if a p99 is 1 ms or more. Run it on a quiet machine.
"""

import argparse
import json
import math
import os
import pty
import select
import subprocess
import sys
import tempfile
import time
import tty
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from controller.lab.tables import as_text
from controller.runtime.realtime import prepare_for_real_time
from plant_adapters.cart.serial.dialects import BUILT_IN
from sim.boards import BOARDS
from sim.cable import Cable
from sim.pty_port import PtyPort
from sim.rig import Rig
from sim.rig_parameters import PRESETS
from sim.virtual_rig import VirtualRig
from tests.command import started

PERIOD_S, HURRIED_PERIOD_S, BOARD_PRIORITY, SET_UP_S = 0.02, 0.001, 60, 120
LONGEST_P99_US = 1000
# A pole that has been this near upright for this long is in a trial.
UPRIGHT_RAD, UPRIGHT_S = 0.2, 0.5
# It asks for the controller's priority, and answers whatever comes without looking at it.
ECHO_CLIENT = """
import contextlib, os
with contextlib.suppress(PermissionError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
while os.read(0, 4096):
    os.write(0, b"0123456789")
"""


def answer_time_us(fd, data):
    sent_ns = time.monotonic_ns()
    os.write(fd, data)
    select.select([fd], [], [], PERIOD_S)
    return (time.monotonic_ns() - sent_ns) / 1000


class TimingPort(PtyPort):
    """While timing, it does nothing after a sample but wait for the answer."""

    def __init__(self, link):
        super().__init__(link)
        self.is_timing, self.times_us, self.last_sample = False, [], b""

    def write(self, data):
        if data and self.is_timing and not select.select([self.fd], [], [], 0)[0]:
            self.times_us.append(answer_time_us(self.fd, data))
            self.last_sample = data
        else:
            super().write(data)


@contextmanager
def echo_port():
    near, far = pty.openpty()
    tty.setraw(far)
    with subprocess.Popen([sys.executable, "-c", ECHO_CLIENT], stdin=far) as client:
        try:
            yield near
        finally:
            client.kill()


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def hurry(virtual):
    """Send the next sample as soon as the last is answered, to get through calibration."""
    board, port = virtual.board, virtual.port
    port.write(board.advance(board.idle_s or PERIOD_S))
    while select.select([port.fd], [], [], PERIOD_S)[0] and (data := port.read()):
        port.write(board.receive(data))
        if not select.select([port.fd], [], [], HURRIED_PERIOD_S)[0]:
            return


def serve(virtual, controller, echo, samples):
    """Play the board until enough answers are timed.

    Returns the echo client's times, and the controller's share of a core meanwhile.
    """
    port, echo_us, since_s = virtual.port, [], math.inf
    give_up_s = time.monotonic() + SET_UP_S + 2 * samples * PERIOD_S
    while len(echo_us) < samples:
        now_s = time.monotonic()
        if controller.poll() is not None or now_s > give_up_s:
            sys.exit("The controller gave too few answers to time.")
        is_upright = abs(math.remainder(virtual.rig.theta, math.tau)) < UPRIGHT_RAD
        since_s = min(since_s, now_s) if is_upright else math.inf
        port.is_timing = now_s - since_s > UPRIGHT_S
        if virtual.board.effort and not (is_upright or virtual.board.is_homing or echo_us):
            hurry(virtual)
        else:
            virtual.serve([])
        if len(echo_us) < len(port.times_us):
            if not echo_us:
                began_s, used_s = now_s, cpu_s(controller)
            time.sleep(PERIOD_S / 2)
            select.select([echo], [], [], 0)  # As the port does, which warms the kernel's code.
            echo_us.append(answer_time_us(echo, port.last_sample))
            os.read(echo, 4096)
    return echo_us, (cpu_s(controller) - used_s) / (time.monotonic() - began_s)


def time_both(dialect, samples):
    with tempfile.TemporaryDirectory() as folder, echo_port() as echo:
        port = TimingPort(Path(folder, "port"))
        port.plug()
        virtual = VirtualRig(BOARDS[dialect](Rig(PRESETS["sensorsini"], 0)), port, Cable(0), False)
        plant = {"kind": "serial", "port": str(port.link), "reset": "swing-up"}
        plant |= virtual.board.plant_config()
        keys = (f"--set=plant.{key}={json.dumps(value)}" for key, value in plant.items())
        with started("run", "--arm", "--json", "--seed=0", f"--state-dir={folder}", *keys) as run:
            echo_us, cpu_share = serve(virtual, run, echo, samples)
            run.terminate()
            summary = json.load(run.stdout)
        port.unplug()
    if summary["total_updates"] < 0.9 * samples:
        sys.exit(f"The run was not learning while it was timed: {summary}")
    (echo_p50, echo_p99), (p50, p99) = np.percentile([echo_us, port.times_us], [50, 99], axis=1).T
    return {
        "dialect": dialect,
        "SCHED_FIFO": summary["real_time"],
        "echo_p50_/_p99_us": f"{echo_p50:.0f} / {echo_p99:.0f}",
        "adhdp_p50_/_p99_us": f"{p50:.0f} / {p99:.0f}",
        "p50_over_echo_us": round(p50 - echo_p50),
        "p99_under_1_ms": bool(p99 < LONGEST_P99_US),
        "CPU_%": round(100 * cpu_share, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=1500, help="answers to time for each client")
    parser.add_argument("--dialects", nargs="+", choices=BUILT_IN, default=list(BUILT_IN))
    arguments = parser.parse_args()
    prepare_for_real_time(BOARD_PRIORITY)
    rows = [time_both(dialect, arguments.samples) for dialect in arguments.dialects]
    print(as_text(rows))
    return int(not all(row["p99_under_1_ms"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
