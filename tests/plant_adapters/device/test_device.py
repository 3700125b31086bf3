"""A device against a board on a pty or a broker, in real time."""

import json
import math
import os
import signal
import socket
import time
import tracemalloc

import numpy as np
import pytest

from controller.cli.main import main
from controller.config import parse_config
from plant_adapters.conformance import PlantConformance
from plant_adapters.device.plant import DeviceEvent
from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.events import kind_of
from plant_adapters.protocol import Phase
from plant_adapters.transport.exchange import timing
from plant_adapters.transport.exchange.serial_carrier import refuse_too_slow_a_baud
from plant_adapters.transport.faults import LinkFault
from tests.command import started, status_when
from tests.host_stalls import no_excuse
from tests.mqtt_parts import Mosquitto, Peer
from tests.plant_adapters.device.boards import (
    STOP,
    MqttBoard,
    PtyBoard,
    config_of,
    device_for,
    faults,
    in_trial,
    is_sound,
    opened,
    play,
    ticks,
)
from tests.virtual_rig import wait_for

pytestmark = pytest.mark.real_time
MANNERS = {
    "streamed": {},
    "fast, with no clock": {"rate_hz": 130, "has_clock": False},
    "polled": {"rate_hz": 0, "has_clock": False},
    "replying": {"rate_hz": 0, "replies": True},
    "replying slowly": {"rate_hz": 0, "replies": True, "answer_s": 0.014},
}


@pytest.fixture(autouse=True)
def _time_boards_briefly(monkeypatch):
    monkeypatch.setattr(timing, "SHORTEST_TIMING_S", 0.2)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as mosquitto:
        yield mosquitto


@pytest.fixture(params=["serial", "mqtt"])
def new_board(request):
    if request.param == "serial":
        return PtyBoard
    broker = request.getfixturevalue("broker")
    return lambda **manner: MqttBoard(broker, **manner)


def cause(samples):
    return kind_of(samples[-1].fault.values["cause"])


class TestConformance(PlantConformance):
    @pytest.fixture(autouse=True)
    def _attach(self):
        with PtyBoard(rate_hz=0) as self.board:
            yield

    def make_plant(self):
        return device_for(self.board, period_s=0.01)


@pytest.mark.parametrize("manner", MANNERS)
async def test_it_is_driven_only_within_a_trial(new_board, manner):
    with new_board(**MANNERS[manner]) as board:
        async with opened(board) as device:
            board.position = 80
            await play(device, ticks(5), effort=None)
            waiting = await play(device, ticks(8))
            with no_excuse():
                assert not board.commands
            assert waiting[-1].prompt.startswith("Bring x within ±0.07 m")

            board.position = 30
            trial = (await play(device, in_trial(25), effort=0.504))[-20:]
            steps = [each for each in trial if not (each.disturbed or each.missed)]
            assert steps
            assert {(*each.state, *each.applied) for each in steps} == {(0.03, 0.5)}
            intervals_s = np.diff([each.time_s for each in trial])
            assert np.median(intervals_s) == pytest.approx(0.02, abs=0.005)

            board.position = -100
            await play(device, lambda samples: samples[-1].phase is Phase.FELL)
            await play(device, ticks(5))
            with no_excuse():
                assert not board.is_driven
            board.position = 0
            await play(device, in_trial(3))
        with no_excuse():
            board.wait_for_stop()


@pytest.mark.parametrize("manner", ["streamed", "polled"])
async def test_silence_stops_it_and_it_comes_back_disarmed(new_board, manner):
    with new_board(**MANNERS[manner]) as board:
        async with opened(board) as device:
            before = await play(device, in_trial(3))
            board.is_silent = True
            assert cause(await play(device, faults)) is LinkFault.NO_STATES
            with no_excuse():
                board.wait_for_stop()
            board.is_silent = False
            after = await play(device, is_sound, effort=None)
            assert after[-1].time_s > before[-1].time_s + 0.1
            with no_excuse():
                assert not board.is_driven
            await play(device, in_trial(3))


async def test_a_clock_that_starts_again_is_a_reset_but_one_spoilt_line_is_not():
    with PtyBoard() as board:
        async with opened(board) as device:
            await play(device, in_trial(3))
            board.write(b"X 5 0\n")
            assert not any(each.fault for each in await play(device, ticks(5)))
            board.booted_s = time.monotonic()
            assert cause(await play(device, faults)) is LinkFault.RESET


async def test_lines_that_no_longer_match_are_shown_in_the_fault():
    with PtyBoard() as board:
        async with opened(board) as device:
            board.send_state = lambda: board.write(b"overheated\n")
            samples = await play(device, faults)
            assert cause(samples) is LinkFault.UNREADABLE
            assert "overheated" in samples[-1].fault


@pytest.mark.parametrize("junk", [b"9" * 4000, b"not a state\n" * 100], ids=["endless", "lines"])
async def test_a_flood_is_a_fault_and_leaves_memory_flat(junk):
    with PtyBoard() as board:
        async with opened(board) as device:
            await play(device, in_trial(3))
            board.rate_hz, board.send_state = 2000, lambda: board.write(junk)
            tracemalloc.start()
            await play(device, faults)
            await play(device, ticks(25), effort=None)
            peak_bytes = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak_bytes < 500_000
            with no_excuse():
                assert not board.is_driven


async def test_a_stalled_controller_is_stopped_by_the_guardian_and_stays_stopped(new_board):
    with new_board() as board:
        async with opened(board) as device:
            await play(device, in_trial(3))
            wait_for(lambda: board.is_driven, every_s=0.001)
            with no_excuse():
                board.wait_for_stop()  # It holds up the event loop.
                count = len(board.commands)
                device.drive(np.array([0.5]))
                samples = await play(device, faults)
                await play(device, is_sound, effort=None)
                assert len(board.commands) == count
            assert cause(samples) is LinkFault.EXPIRED
            await play(device, in_trial(3))


async def test_over_mqtt_a_guardian_that_dies_is_a_fault_and_a_stop(broker):
    with MqttBoard(broker) as board:
        async with opened(board) as device:
            await play(device, in_trial(3))
            device.exchange.carrier.guardian.process.kill()
            assert cause(await play(device, faults)) is LinkFault.GUARDIAN_DIED
            with no_excuse():
                board.wait_for_stop()


async def test_no_command_is_retained_or_outlives_its_broker(broker):
    with MqttBoard(broker) as board:
        async with opened(board) as device:
            await play(device, in_trial(3))
            with Peer(broker, "rig") as latecomer:
                latecomer.send("sync", b"")
                assert not any(message.retain for message in latecomer.raw("u"))
            await play(device, is_sound, effort=None)
            await play(device, in_trial(3))
            broker.kill()
            assert cause(await play(device, faults)) is LinkFault.BROKER_LOST
            broker.start()
            with MqttBoard(broker) as reconnected:
                reconnected.booted_s, board.is_silent = board.booted_s, True
                await play(device, is_sound, effort=None)
                with no_excuse():
                    assert set(reconnected.heard) <= {STOP}


async def test_a_stop_that_moves_only_ever_follows_a_command(new_board):
    with new_board() as board:
        for effort, stops in ((None, 0), (0.5, 1)):
            async with opened(board, stop_moves=True) as device:
                await play(device, ticks(8), effort)
                await play(device, ticks(8), effort=None)
                with no_excuse():
                    assert board.heard.count(STOP) == stops


async def test_start_waits_for_the_banner_and_finish_comes_last():
    with PtyBoard() as board:
        wire = board.keys()["wire"] | {"start": "go", "finish": "bye", "ready": "up", "boot_s": 60}
        heard_while_booting = []

        def boot():
            if time.monotonic() - board.booted_s > 0.5:
                heard_while_booting.extend(board.heard)
                board.write(b"\nup\n")
                del board.send_state

        board.send_state = boot
        async with opened(board, wire=wire) as device:
            await play(device, in_trial(3))
            assert (heard_while_booting, board.heard[:2]) == ([], [STOP, "go"])
        wait_for(lambda: board.heard[-2:] == [STOP, "bye"], timeout_s=2)


async def test_an_angle_wraps_and_its_limit_is_no_fall_in_a_swing_up():
    angle = {"x": {"factor": math.radians(1), "angle": True, "scale": 0.3, "limit": 0.3}}
    with PtyBoard() as board:
        board.position = 270
        async with opened(board, swings_up=True, channels=angle) as device:
            samples = await play(device, in_trial(3))
    assert samples[-1].state == pytest.approx([-math.pi / 2])


async def test_full_effort_that_changes_no_reading_is_a_fault():
    with PtyBoard() as board:
        async with opened(board, stuck_s=0.2) as device:
            assert kind_of((await play(device, faults, effort=1.0))[-1].fault) is DeviceEvent.STUCK


@pytest.mark.parametrize(
    ("manner", "state", "complaint"),
    [
        (
            {"rate_hz": 20},
            "X {time_ms} {x}\n",
            r"sends (19|20)\S* states a second.*rate_hz = (19|20)",
        ),
        ({}, "X {time_us} {x}\n", "clock counts 0.00"),
        ({}, "Y {x}\n", "does not match"),
        ({"rate_hz": 0, "answer_s": 0.05}, "X {_} {x}\n", r"takes 5\S+ ms to answer"),
    ],
)
async def test_a_board_that_does_not_fit_its_config_is_refused(
    manner, state, complaint, monkeypatch
):
    monkeypatch.setattr(timing, "LONGEST_TIMING_S", 0.3)
    monkeypatch.setattr(timing, "ANSWER_TIMEOUT_S", 0.4)
    with PtyBoard(**manner) as board, pytest.raises(AdhdpError, match=complaint):
        async with opened(board, wire=board.keys()["wire"] | {"state": state}):
            pass


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"port": None}, "either port"),
        ({"broker": "host"}, "either port"),
        ({"state_topic": "a"}, "no topics"),
        ({"port": None, "broker": "host", "state_topic": "a", "command_topic": "a"}, "share"),
        ({"stop_moves": True}, "moves nothing"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, complaint):
    with PtyBoard(replies=True) as board, pytest.raises(InputError, match=complaint):
        parse_config({"plant": board.keys() | keys})


def test_commands_that_would_queue_behind_the_baud_rate_are_refused():
    with PtyBoard() as board:
        wire = parse_config({"plant": board.keys()}).plant.described()
    refuse_too_slow_a_baud(wire, 9600, period_s=0.01)
    with pytest.raises(InputError, match=r"7 bytes, which take 7\.3 ms"):
        refuse_too_slow_a_baud(wire, 9600, period_s=0.005)


def test_an_exported_policy_says_how_its_values_relate_to_the_wire():
    with PtyBoard() as board:
        config = parse_config({"plant": board.keys()})
    notes = config.plant_kind.export(config.plant, config.plant.spec(0.02), None)
    assert notes.keys["meaning"].startswith("x = (raw - 0) * 0.001. For u, -1 sends -100 and +1")


def test_check_passes_and_sends_no_command(new_board, tmp_path, capsys):
    with new_board() as board:
        assert main(["check", str(config_of(board, tmp_path))]) == 0
        with no_excuse():
            assert set(board.heard) == {STOP}
    assert "ok    guardian" in capsys.readouterr().out


def test_a_run_starts_disarmed_and_killing_it_stops_the_board(new_board, tmp_path):
    with new_board() as board:
        with started("run", config_of(board, tmp_path), "--state-dir", tmp_path) as run:
            status_when(tmp_path, run, lambda status: status["ticks"] > 20)
            with no_excuse():
                assert not board.commands
            assert main(["arm", "--state-dir", str(tmp_path)]) == 0
            wait_for(lambda: board.is_driven)
            run.send_signal(signal.SIGKILL)
        with no_excuse():
            board.wait_for_stop()


def test_a_slow_run_feeds_systemd_between_ticks_and_ends_without_waiting_for_one(
    tmp_path, monkeypatch
):
    with (
        PtyBoard(rate_hz=0, has_clock=False) as board,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(address := f"\0{tmp_path.name}{os.getpid()}")
        systemd.settimeout(8)
        monkeypatch.setenv("NOTIFY_SOCKET", address.replace("\0", "@"))
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        config = config_of(board, tmp_path, loop={"rate_hz": 0.1})
        with started("run", config, "--json", "--state-dir", tmp_path) as run:
            assert [systemd.recv(999) for _ in range(6)].count(b"WATCHDOG=1") >= 3
            run.send_signal(signal.SIGINT)
            assert json.load(run.stdout)["ticks"] == 1
