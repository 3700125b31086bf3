"""A board of the tests' own, on a pty or a broker. It sends `X ...` and takes `M value` and `S`."""

import contextlib
import os
import pty
import select
import threading
import time
import tty
from pathlib import Path

import numpy as np
import tomlkit

from controller.config import parse_config
from plant_adapters.protocol import Phase, PlantContext
from tests.mqtt_parts import Peer
from tests.virtual_rig import wait_for

STOP = "S"


class Board(threading.Thread):
    """With no rate it answers `?`, and with `replies` every other message too."""

    def __init__(self, rate_hz=50, replies=False, answer_s=0.0, has_clock=True):
        super().__init__(daemon=True)
        self.rate_hz, self.replies, self.answer_s = rate_hz, replies, answer_s
        self.has_clock, self.booted_s = has_clock, time.monotonic()
        self.position, self.heard, self.is_silent, self.is_done = 0, [], False, False

    @property
    def commands(self):
        return [message for message in self.heard if message.startswith("M")]

    @property
    def is_driven(self):
        return (
            next((message for message in reversed(self.heard) if message[0] in "MS"), STOP) != STOP
        )

    def wait_for_stop(self):
        wait_for(lambda: not self.is_driven, timeout_s=2, every_s=0.005)

    def keys(self):
        wire = {"state": "X {time_ms} {x}\n" if self.has_clock else "X {_} {x}\n"}
        wire |= {"command": "M {u:.0f}\n", "stop": "S\n", "replies": self.replies}
        if not (self.rate_hz or self.replies):
            wire["poll"] = "?\n"
        channels = {"x": {"factor": 0.001, "unit": "m", "scale": 0.2, "limit": 0.1}}
        keys = {"wire": wire, "channels": channels, "actions": {"u": {"range": [-100, 100]}}}
        return {"kind": "device", "power_cutoff": True, "settle_s": 0.04} | keys | self.place

    def take(self, message):
        if message == STOP and self.is_driven:
            self.stopped_s = time.monotonic()
        self.heard.append(message)
        if message == "?" or self.replies:
            time.sleep(self.answer_s)
            self.send_state()

    def send_state(self):
        if not self.is_silent:
            self.write(b"X %d %d\n" % ((time.monotonic() - self.booted_s) * 1e3, self.position))

    def run(self):
        due_s = time.monotonic()
        while not self.is_done:
            self.listen(max(0, due_s - time.monotonic()) if self.rate_hz else 0.05)
            if self.rate_hz and time.monotonic() >= due_s:
                due_s += 1 / self.rate_hz
                self.send_state()


class PtyBoard(Board):
    def __enter__(self):
        self._near, self._far = pty.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.place, self._unfinished = {"port": os.ttyname(self._far)}, b""
        self.start()
        return self

    def __exit__(self, *_):
        self.is_done = True
        self.join()
        os.close(self._near)
        os.close(self._far)

    def write(self, data):
        with contextlib.suppress(BlockingIOError):
            os.write(self._near, data)

    def listen(self, wait_s):
        if select.select([self._near], [], [], wait_s)[0]:
            *lines, self._unfinished = (self._unfinished + os.read(self._near, 4096)).split(b"\n")
            for line in lines:
                self.take(line.decode())


class MqttBoard(Board):
    def __init__(self, broker, **manner):
        super().__init__(**manner)
        self.place = {"broker": broker.address, "state_topic": "rig/x", "command_topic": "rig/u"}
        self._peer = Peer(broker, "rig", listens_to="u")
        self._peer.client.on_message = lambda _, __, sent: self.take(sent.payload.decode().strip())

    def __enter__(self):
        self._peer.__enter__()
        self.start()
        return self

    def __exit__(self, *_):
        self.is_done = True
        self.join()
        self._peer.__exit__()

    def write(self, data):
        self._peer.client.publish("rig/x", data)

    def listen(self, wait_s):
        time.sleep(wait_s)


def config_of(board, folder, **tables):
    (path := Path(folder, "device.toml")).write_text(
        tomlkit.dumps({"plant": board.keys()} | tables)
    )
    return path


def device_for(board, period_s=0.02, swings_up=False, **keys):
    config = parse_config({"plant": board.keys() | keys})
    context = PlantContext(period_s, np.random.default_rng(0), swings_up=swings_up)
    return config.plant_kind.build(config.plant, context)


@contextlib.asynccontextmanager
async def opened(board, period_s=0.02, **keys):
    device = device_for(board, period_s, **keys)
    await device.open()
    try:
        yield device
    finally:
        await device.close()


async def play(device, until, effort=0.5):
    """Tick as an armed loop does, or with no effort as a disarmed one. Returns the samples."""
    samples, give_up_s = [], time.monotonic() + 15
    while not (samples and until(samples)):
        samples.append(sample := await device.next_sample())
        if effort is None or sample.fault:
            device.safe_stop()
        else:
            is_running = sample.phase is Phase.RUNNING
            device.drive(np.array([effort]) if is_running else device.reset_action())
        assert time.monotonic() < give_up_s, sample
    return samples


def ticks(count):
    return lambda samples: len(samples) >= count


def in_trial(count):
    return lambda samples: sum(each.phase is Phase.RUNNING for each in samples) >= count


def faults(samples):
    return samples[-1].fault


def is_sound(samples):
    return not (samples[-1].fault or samples[-1].disturbed)
