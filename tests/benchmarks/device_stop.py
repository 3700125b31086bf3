"""How soon a described device at 50 Hz hears its stop, over a pty and through mosquitto.

    python -m tests.benchmarks.device_stop

It takes about a minute, and exits with 1 if a stop that a guardian can make takes over 100 ms.
"""

import argparse
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from controller.lab.tables import as_text
from controller.runtime.control_client import ask
from tests.command import started
from tests.mqtt_parts import Mosquitto
from tests.plant_adapters.device.boards import MqttBoard, PtyBoard, config_of
from tests.virtual_rig import wait_for

TARGET_MS = 100
FROZEN = "the PC freezes"


def freeze_with_guardian(run, _):
    (guardian,) = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    os.kill(int(guardian), signal.SIGSTOP)
    run.send_signal(signal.SIGSTOP)
    return int(guardian)


# Each returns a process that it leaves suspended, besides the controller.
EVENTS = {
    "stop request": lambda _, folder: ask(folder, "stop") and None,
    "kill -9": lambda run, _: run.kill(),
    "SIGSTOP": lambda run, _: run.send_signal(signal.SIGSTOP),
    FROZEN: freeze_with_guardian,
}


def stop_ms(board, event, chance):
    with tempfile.TemporaryDirectory() as folder:
        with started("run", config_of(board, folder), "--arm", "--state-dir", folder) as run:
            wait_for(lambda: board.is_driven)
            time.sleep(chance.uniform(0.1, 0.3))
            began_s = time.monotonic()
            suspended = EVENTS[event](run, Path(folder))
            try:
                wait_for(lambda: not board.is_driven)
            finally:
                if suspended:
                    os.kill(suspended, signal.SIGKILL)
        return (board.stopped_s - began_s) * 1e3


def measure(carrier, board, stops):
    chance = random.Random(0)
    for event in EVENTS:
        if event != FROZEN or carrier == "MQTT":
            times_ms = [stop_ms(board, event, chance) for _ in range(stops)]
            figures = {"median_ms": statistics.median(times_ms), "worst_ms": max(times_ms)}
            yield {"carrier": carrier, "event": event} | {k: round(v) for k, v in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--stops", type=int, default=5, help="of each kind")
    stops = parser.parse_args().stops
    with PtyBoard() as board:
        rows = list(measure("serial", board, stops))
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:  # noqa: SIM117
        with MqttBoard(broker) as board:
            rows += measure("MQTT", board, stops)
    print(as_text(rows))
    return int(any(row["worst_ms"] > TARGET_MS for row in rows if row["event"] != FROZEN))


if __name__ == "__main__":
    sys.exit(main())
