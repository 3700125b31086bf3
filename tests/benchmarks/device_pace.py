"""Ticks missed by a described device at 1 kHz over a pty, while it learns and records.

    python -m tests.benchmarks.device_pace

It takes about two minutes, and exits with 1 if 0.1 % or more are missed. Run it on a quiet machine.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from controller.lab.tables import as_text
from controller.runtime.realtime import prepare_for_real_time
from tests.command import adhdp, recorded_ticks
from tests.plant_adapters.device.boards import PtyBoard, config_of

BOARD_PRIORITY, MOST_MISSED = 60, 0.001
BARE_S = 10
BARE_READER = """
import contextlib, os, sys
with contextlib.suppress(PermissionError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
port, reads, states = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY), 0, 0
os.read(port, 4096)
while states < int(sys.argv[2]):
    states, reads = states + os.read(port, 4096).count(10), reads + 1
print(1 - reads / states)
"""
DRIVE_MM_S2, DRAG_PER_S, NOISE_MM = 20.0, 2.0, 0.3


class Slider(PtyBoard):
    """A damped mass, which is put back in the middle whenever it is stopped."""

    _command = _mm = _mm_s = _moved_s = 0.0
    late_states = 0

    def run(self):
        prepare_for_real_time(BOARD_PRIORITY)
        super().run()

    def take(self, message):
        if message.startswith("M"):
            self._command = float(message[1:])
        elif message == "?":
            self.send_state()
        else:
            self._command = self._mm = self._mm_s = 0.0

    def send_state(self):
        now_s = time.monotonic()
        step_s, self._moved_s = min(now_s - self._moved_s, 0.1), now_s
        self.late_states += self.rate_hz and self._command != 0 and step_s > 1.9 / self.rate_hz
        self._mm_s += step_s * (DRIVE_MM_S2 * self._command - DRAG_PER_S * self._mm_s)
        self._mm += step_s * self._mm_s
        self.write(b"X %.3f %.2f\n" % (now_s * 1e3, random.gauss(self._mm, NOISE_MM)))


def bare_missed_share(rate_hz):
    """What the machine alone loses: the kernel passes a pty's bytes on at normal priority."""
    with Slider(rate_hz) as board:
        words = [sys.executable, "-c", BARE_READER, board.place["port"], str(BARE_S * rate_hz)]
        return float(subprocess.run(words, capture_output=True, check=True).stdout)


def measure(manner, rate_hz, seconds):
    streams = manner == "streamed"
    with tempfile.TemporaryDirectory() as folder, Slider(rate_hz * streams) as board:
        config = config_of(board, folder, loop={"rate_hz": rate_hz})
        options = ("--arm", "--json", "--seed=0", f"--seconds={seconds}", f"--state-dir={folder}")
        summary = json.loads(adhdp("run", config, *options, status=None).stdout)
        recorded = recorded_ticks(Path(folder))
    ticks, missed = summary["ticks"], summary["missed_ticks"]
    return {
        "board": manner,
        "SCHED_FIFO": summary["real_time"],
        "ticks": ticks,
        "recorded": recorded,
        "updates": summary["total_updates"],
        "falls": summary["falls"],
        "faulted": bool(summary["fault"]),
        "missed_%": round(100 * missed / (ticks + missed), 3),
        "board_was_late": board.late_states,
        "CPU_%": round(100 * summary["cpu_share"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rate", type=int, default=1000, help="in Hz")
    parser.add_argument("--seconds", type=float, default=60)
    manners = ["streamed", "polled"]
    parser.add_argument("--boards", nargs="+", choices=manners, default=manners)
    arguments = parser.parse_args()
    rows = [measure(manner, arguments.rate, arguments.seconds) for manner in arguments.boards]
    print(as_text(rows))
    print(f"\nA reader that does nothing else misses {bare_missed_share(arguments.rate):.3%}.")
    return int(any(row["faulted"] or row["missed_%"] >= 100 * MOST_MISSED for row in rows))


if __name__ == "__main__":
    sys.exit(main())
