import fcntl
import json
import os
import pty
import re
import select
import signal
import socket
import struct
import termios
from contextlib import closing, suppress
from pathlib import Path
from subprocess import PIPE

import pyte
import pytest

from controller.config import find_preset, load_config, parse_config
from controller.runtime.control_client import LONGEST_REQUEST_BYTES, ask, socket_address
from plant_adapters.errors import AdhdpError
from tests.command import adhdp, query, recorded_ticks, run_fast, started
from tests.virtual_rig import wait_for


def test_the_summary_has_the_promised_keys_and_a_seed_repeats_the_run(tmp_path):
    first, second = (
        run_fast(tmp_path / name, "--until-balanced", 20, "--seed", 4, "--set=loop.rate_hz=25")[0]
        for name in "ab"
    )
    assert first["balanced"]
    assert first["ticks"] == first["steps_to_balance"] + first["falls"] + 501
    assert (first["resumed"], first["missed_ticks"]) == (False, 0)
    assert first["lateness_us"].keys() == first["compute_us"].keys() == {"p50", "p99", "max"}
    states = "SELECT state_theta, q FROM ticks"
    assert query(tmp_path / "a", states) == query(tmp_path / "b", states)
    assert first["total_updates"] == second["total_updates"]


def test_a_goal_that_is_not_reached_is_exit_1(tmp_path):
    summary, _ = run_fast(tmp_path, "--until-balanced", 60, "--seconds", 2, status=1)
    assert (summary["balanced"], summary["ticks"]) == (False, 100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run missing.toml", "missing.toml: No such file"),
        ("run --set loop.rate=1", "Did you mean rate_hz"),
        ("run --set nonsense", "KEY=VALUE"),
        ("run --set learner.weights.y=1", "no such channel"),
        ("run --set learner.history_s=1", "Shorten learner.history_s"),
        ("run --set plant.preset=stepper --set loop.rate_hz=5", "Use at least 20"),
        ("run --set plant.preset=stepper --set plant.changes=[{at_s=2},{at_s=1}]", "in order"),
        ("run --seconds -1", "above 0"),
        ("run --seconds nan", "above 0"),
        ("run --seed -1", "whole number"),
        ("run --frozen --fresh", "Choose one"),
        ("run --from /dev/null", "not a checkpoint"),
        ("run --state-dir /dev/null/x", "Cannot keep state"),
        ("eval", "Learn first"),
        ("calibrate", "not a rig"),
        ("init nothing", "paper"),
        ("", "commands"),
    ],
)
def test_bad_input_is_exit_2_with_a_message(arguments, message):
    assert message in adhdp(*arguments.split(), status=2).stderr


@pytest.mark.parametrize("preset", ["paper", "sensorsini", "pendule-pi", "stepper"])
def test_init_prints_a_config_whose_comments_give_the_real_defaults(tmp_path, preset):
    text, path = adhdp("init", preset).stdout, tmp_path / "config.toml"
    expected = parse_config({"plant": find_preset(preset)}).as_table()
    for content in (text, re.sub(r"(?m)^# (\w+ = [^#\n]*|\[[\w.]+\])$", r"\1", text)):
        path.write_text(content)
        assert load_config(path).as_table() == expected
    assert "\nrate_hz = 50" in content


def test_output_that_cannot_be_written_is_a_message():
    with Path("/dev/full").open("w") as full, started("init", stdout=full, stderr=PIPE) as process:
        assert process.communicate()[1].count(b"No space left") == process.returncode == 1


def test_init_serial_guesses_nothing_about_the_rig(tmp_path):
    path = tmp_path / "rig.toml"
    path.write_text(adhdp("init", "serial").stdout)
    assert "Serial ports on this machine" in path.read_text()
    assert "track_length_m" in adhdp("run", path, status=2).stderr


def test_each_config_file_gets_its_own_state_directory(tmp_path):
    def state_dir_for(folder):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "rig.toml").write_text("")
        done = adhdp("run", tmp_path / folder / "rig.toml", "--fast", "--seconds=1", "--json")
        return json.loads(done.stdout)["state_dir"]

    assert state_dir_for("a") == state_dir_for("a/../a") != state_dir_for("b")


@pytest.mark.parametrize("pace", [[], ["--fast"]])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly_with_everything_stored(tmp_path, number, pace):
    with started("run", "--json", "--state-dir", tmp_path, *pace) as process:
        wait_for(lambda: recorded_ticks(tmp_path) > 5)
        process.send_signal(number)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 0
    assert recorded_ticks(tmp_path) == summary["ticks"]
    resumed, _ = run_fast(tmp_path, "--frozen", "--seconds", 0.1)
    assert resumed["total_updates"] == summary["total_updates"]


def test_a_second_process_is_refused_with_the_owners_pid(tmp_path):
    with started("run", "--state-dir", tmp_path) as owner:
        wait_for(lambda: recorded_ticks(tmp_path))
        assert f"pid {owner.pid}." in run_fast(tmp_path, "--seconds", 1, status=1)[1]
        assert ask(tmp_path, "status")["pid"] == owner.pid


@pytest.mark.parametrize("open_stream", [os.pipe, pty.openpty])
def test_output_that_nobody_reads_blocks_neither_a_tick_nor_the_exit(tmp_path, open_stream):
    reader, writer = open_stream()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x")
    os.set_blocking(writer, True)
    options = ("--fast", "--seconds=100", "--set=learner.kind=adhdp-paper", "--json")
    with started("run", "--state-dir", tmp_path, *options, stderr=writer) as process:
        assert json.loads(process.communicate(timeout=100)[0])["ticks"] == 5000
    os.close(reader)
    os.close(writer)


def test_a_terminal_shows_the_cart_and_the_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen = pyte.Screen(80, 24)
    feed = pyte.ByteStream(screen).feed
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with started("run", "--seconds=1", "--state-dir", tmp_path, stderr=terminal) as process:
        while process.poll() is None or select.select([reader], [], [], 0)[0]:
            if select.select([reader], [], [], 0.05)[0]:
                feed(os.read(reader, 65536))
    os.close(reader)
    os.close(terminal)
    shown = "\n".join(screen.display)
    for part in ("▟███▙", "falls", "Bellman error", "p99 lateness", "Done."):
        assert shown.count(part) == 1, shown
    assert re.search("[\u2801-\u28ff]", shown)


def test_status_stop_and_arm_find_the_only_controller(tmp_path):
    def mode(command):
        return json.loads(adhdp(command, "--json").stdout)["mode"]

    (tmp_path / "mine.toml").write_text("")
    assert "No controller is running" in adhdp("status", status=1).stderr
    with started("run", tmp_path / "mine.toml") as process:
        path = wait_for(lambda: next(tmp_path.glob("**/control.sock"), None))
        wait_for(lambda: recorded_ticks(path.parent))
        assert path.stat().st_mode & 0o777 == 0o660
        assert mode("stop") == mode("status") == "disarmed"
        assert process.poll() is None
        assert mode("arm") == "resetting"
        wait_for(lambda: mode("status") == "learning")


def test_stop_with_no_flags_stops_every_controller_and_arm_asks_which(tmp_path):
    (tmp_path / "other.toml").write_text("")
    with started("run"), started("run", tmp_path / "other.toml"):
        wait_for(lambda: sum(map(bool, map(recorded_ticks, tmp_path.glob("*/adhdp/*")))) == 2)
        assert adhdp("stop").stdout.count("disarmed") == 2
        assert "Several controllers" in adhdp("arm", status=2).stderr


def test_an_arm_sent_to_a_suspended_controller_does_not_act_later(tmp_path, monkeypatch):
    state_dir = tmp_path / ("long" * 40)
    with started("run", "--state-dir", state_dir) as process:
        wait_for(lambda: recorded_ticks(state_dir))
        ask(state_dir, "stop")
        process.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as impatient:
            impatient.setattr("controller.runtime.control_client.TIMEOUT_S", 0.2)
            with pytest.raises(AdhdpError, match="does not answer"):
                ask(state_dir, "arm")
        process.send_signal(signal.SIGCONT)
        ticks = ask(state_dir, "status")["ticks"]
        wait_for(lambda: ask(state_dir, "status")["ticks"] > ticks + 10)
        assert ask(state_dir, "status")["mode"] == "disarmed"


def test_a_malformed_request_gets_an_error_and_the_run_goes_on(tmp_path):
    too_long = b"x" * (LONGEST_REQUEST_BYTES + 1)
    with started("run", "--state-dir", tmp_path):
        wait_for(lambda: recorded_ticks(tmp_path))
        for request in (b"\xff\n", b"[]\n", b'{"command": "arm"}\n', too_long):
            with closing(socket.socket(socket.AF_UNIX)) as client, socket_address(tmp_path) as at:
                client.connect(at)
                client.sendall(request)
                assert "error" in json.loads(client.recv(4096))
        assert ask(tmp_path, "status")["fault"] is None
