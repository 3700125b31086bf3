"""`adhdp run` and `adhdp check` on this plant, as a user runs them."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from controller.cli.main import main
from controller.runtime.control_client import ask
from controller.storage.checkpoint_file import read_checkpoint
from controller.storage.checkpoints import newest_anywhere
from controller.terminal.drawing import draw_plant
from plant_adapters.pursuit.spec import pursuit_spec
from sim.pursuit import Game
from tests.mqtt_parts import Adhdp, Mosquitto, Peer, controller, simulator, state_message
from tests.virtual_rig import wait_for


def children_of(run):
    pid = run.process.pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_alive(pid):
    with suppress(OSError):
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    return False


def resident_bytes(run):
    pages = Path(f"/proc/{run.process.pid}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE")


def check(capsys, address, *keys):
    keys = ("kind=mqtt", f"broker={address}", *keys)
    status = main(["check", *(f"--set=plant.{key}" for key in keys)])
    return status, {line.split()[1]: line for line in capsys.readouterr().out.splitlines()}


def test_the_dry_run_learns_the_game_in_its_config(tmp_path, capsys):
    main(["init", "pursuit"])
    text = capsys.readouterr().out.replace("# [plant.simulator]", "[plant.simulator]")
    config = tmp_path / "p.toml"
    config.write_text(text.replace("# evader_weight = 2.0", "evader_weight = 3"))
    until = ("--until-balanced", 0.5, "--seconds", 30)
    with Adhdp("run", config, "--state-dir", tmp_path, *until, "--json") as run:
        children = wait_for(lambda: len(found := children_of(run)) == 2 and found)
        summary = json.loads(run.finish().stdout)
    assert (summary["falls"], summary["balanced"], summary["converged"]) == (0, True, True)
    assert not any(map(is_alive, children))
    actor = read_checkpoint(next(tmp_path.glob("checkpoints/**/best.npz"))).arrays["actor"]
    assert np.allclose(actor, Game(evader_weight=3).exact_gains(), atol=0.01)


def test_the_dry_runs_children_end_when_it_is_killed(tmp_path):
    with controller(None, tmp_path) as run:
        run.wait_to_log("Connected")
        children = children_of(run)
    assert len(children) == 2
    wait_for(lambda: not any(map(is_alive, children)))


def test_the_dry_run_ends_when_a_child_dies(tmp_path):
    with controller(None, tmp_path) as run:
        os.kill(wait_for(lambda: children_of(run))[0], signal.SIGKILL)
        assert "has died" in run.finish(1).stderr


def test_with_no_broker_it_says_so_and_fails_on_time(tmp_path):
    with (
        Mosquitto(tmp_path, started=False) as broker,
        controller(broker, tmp_path, "--seconds", 0.5, patience_s=0.5) as run,
    ):
        assert f"Waiting for the broker at {broker.address}" in run.finish(1).stderr
        assert json.loads(run.stdout)["total_updates"] == 0


def test_status_says_what_it_waits_for_and_the_will_reports_its_death(broker, peer, tmp_path):
    with controller(broker, tmp_path, publish_telemetry=True) as run:
        assert peer.wait_for("status")["online"]
        assert peer.wait_for("telemetry")["mode"] == "resetting"
        wait_for(lambda: "adhdp sim pursuit" in ask(tmp_path, "status")["prompt"])
        run.process.kill()
        peer.wait_for("status", lambda status: not status["online"])
    with Peer(broker) as latecomer:
        assert latecomer.wait_for("status") == {"online": False}


def test_the_run_adopts_the_simulators_time_step_unless_told_otherwise(broker, tmp_path):
    with simulator(broker, "--lockstep", "--dt", 0.03):
        with controller(broker, tmp_path, "--seconds", 3, patience_s=60) as run:
            assert "every 0.03 s, so the run has adopted" in run.finish().stderr
        assert len(list(tmp_path.glob("checkpoints/*/*/*"))) == 1
        assert newest_anywhere(tmp_path).about.fit.rate_hz == pytest.approx(1 / 0.03)
        with controller(broker, tmp_path, "--seconds", 1, "--frozen", patience_s=60) as run:
            assert json.loads(run.finish().stdout)["resumed"]
        with controller(broker, tmp_path, "--set", "loop.rate_hz=50") as run:
            assert "but loop.rate_hz is 50" in run.finish(2).stderr


def test_a_flood_leaves_memory_flat(broker, tmp_path):
    rng = np.random.default_rng(0)

    def flood(seqs):
        """A thousand a second, padded so that keeping them would show."""
        began_s = time.monotonic()
        for count, seq in enumerate(seqs):
            state = state_message(seq, x=rng.uniform(-1, 1, 8).tolist(), padding="x" * 3500)
            peer.client.publish("pursuit/state", json.dumps(state))
            time.sleep(max(0, began_s + count / 1000 - time.monotonic()))
        peer.send("state", state_message(seqs.stop))
        peer.wait_for("action", lambda action: action["seq"] == seqs.stop)
        return resident_bytes(run)

    with Peer(broker, listens_to="action") as peer, controller(broker, tmp_path) as run:
        run.wait_to_log("Connected")
        warm_bytes = flood(range(1000))
        assert flood(range(1001, 3500)) - warm_bytes < 3_000_000
        run.finish(signal=signal.SIGINT)


def test_check_passes_the_shipped_config_and_publishes_no_action(broker, peer, capsys):
    with simulator(broker):
        status, lines = check(capsys, broker.address, "patience_s=30")
    assert [line.split()[0] for line in lines.values()] == ["ok"] * 5
    assert status == 0
    assert not peer.got("action") + peer.got("status")


def test_check_finds_a_broker_that_delays_packets_and_a_missing_simulator(tmp_path, capsys):
    with Mosquitto(tmp_path, {"set_tcp_nodelay true": ""}) as broker:
        status, lines = check(capsys, broker.address, "patience_s=0.5")
    assert status == 1
    assert lines["delay"].startswith("FAIL")
    assert "set_tcp_nodelay true" in lines["delay"]
    assert f"adhdp sim pursuit --broker {broker.address}" in lines["states"]


def with_access_list(folder, action_access):
    rules = [f"topic readwrite pursuit/{name}" for name in ("state", "status", "check/#")]
    (folder / "acl").write_text("\n".join([*rules, f"topic {action_access} pursuit/action", ""]))
    return Mosquitto(folder, {"set_tcp_nodelay": f"acl_file {folder / 'acl'}\nset_tcp_nodelay"})


def test_a_broker_that_drops_the_actions_fails_check_and_the_run(tmp_path, capsys):
    with with_access_list(tmp_path, "read") as broker, simulator(broker):
        status, lines = check(capsys, broker.address, "patience_s=30")
        assert (status, lines["actions"][:4]) == (1, "FAIL")
        with controller(broker, tmp_path, "--seconds", 1) as run:
            assert "No action reaches the simulator" in run.finish(1).stderr
            assert not json.loads(run.stdout)["balanced"]


def test_check_passes_a_user_who_may_only_write_actions(tmp_path, capsys):
    with with_access_list(tmp_path, "write") as broker:
        assert check(capsys, broker.address, "patience_s=0.5")[1]["actions"].startswith("ok")


def test_malformed_states_fail_check_and_the_run_with_a_sample(broker, peer, tmp_path):
    def while_malformed_states_come(command):
        with command:
            while command.process.poll() is None:
                peer.send("state", state_message(1, x="far away"))
                time.sleep(0.05)
            return command.finish(1).stdout + command.stderr

    keys = ("kind=mqtt", f"broker={broker.address}", "patience_s=0.5")
    for command in (
        Adhdp("check", *(f"--set=plant.{key}" for key in keys)),
        controller(broker, tmp_path, "--seconds", 0.2, patience_s=0.5),
    ):
        said = while_malformed_states_come(command)
        assert '"x": "far ' in said
        assert "(x: Input should be a valid array)" in said


def test_check_finds_no_broker(tmp_path, capsys):
    with Mosquitto(tmp_path, started=False) as broker:
        status, lines = check(capsys, broker.address)
    assert status == 1
    assert "connection refused" in lines["broker"]


def test_the_picture_puts_the_pursuer_where_it_is():
    lines = draw_plant(pursuit_spec(0.02), np.array([4.0, 4.0, 0, 0]), width=79)
    assert lines[1].endswith("P│")
    assert lines[6].strip("│ ") == "E"
    assert lines[-2].endswith("±4 m")
