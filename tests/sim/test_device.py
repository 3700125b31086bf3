"""The stand-in's end of each wire against the controller's, with which it shares no code."""

import math
import select
import signal
import tomllib

import pytest
import serial

from controller.app.stand_in import attaching_config, build_board
from controller.config import parse_config
from plant_adapters.device.shipped import rig_configs
from plant_adapters.errors import InputError
from sim.ball_beam import BallBeam, BallBeamParameters
from sim.device.bodies import BODIES
from sim.heater import HeaterParameters, Heaters
from tests.command import started
from tests.wires import filled_in, sent, values

PHYSICS = {"tclab": "heater", "open-ball-beam": "ball-beam"}


def stand_in(tmp_path, physics, text=None, broker=None, hand=False, changes=()):
    if path := text and tmp_path / "rig.toml":
        path.write_text(text)
    config = attaching_config(physics, path, None if broker else tmp_path / "port", broker)
    return config, build_board(config, BODIES[physics], changes, hand, seed=1)


def say(board, packets):
    if packets[0].topic is None:
        return [answer for byte in sent(packets) for answer in board.feed(bytes([byte]))]
    return [answer for packet in packets for answer in board.obey(packet.topic, packet.data)]


def hear(reader, packets):
    reader.restart()
    events = [reader.message(t, data) if t else reader.feed(data) for t, data in packets]
    return values(event for some in events for event in some)


@pytest.mark.parametrize("name", rig_configs())
def test_every_shipped_config_can_be_rehearsed(name, tmp_path):
    text = filled_in(name)
    is_cart = name.endswith(("cart", "described"))
    physics = PHYSICS.get(name, "cart" if is_cart else "rotary")
    config, board = stand_in(tmp_path, physics, text, "h:1" if "broker =" in text else None)
    wire, efforts, halts = config.plant.described(), [], []
    reader, writer = wire.reader(), wire.writer()
    board.body.drive, board.body.halt = efforts.append, lambda: halts.append(True)
    truth = [0.0625, -0.125]
    board.body.sense = lambda: truth + [0] * (len(board.body.outputs) - 2)

    for effort in (0.5, -1, 1):
        answers = say(board, writer.command([effort] * len(config.plant.actions)))
        assert efforts[-1] == pytest.approx(writer.applied)
        assert bool(answers) == wire.replies
    say(board, writer.stop())
    assert halts or abs(efforts[-1][0]) <= 0.25

    if wire.is_asked:
        readings = hear(reader, say(board, wire.poll))
    else:
        readings = hear(reader, [packet for _ in range(9) for packet in board.state()])
    reading = list(readings[-1])
    if config.plant_name == "serial":
        turns = reading[1] / config.plant.counts_per_turn - 0.5
        reading = [reading[0] * config.plant.metres_per_count, math.remainder(turns, 1) * math.tau]
    assert reading == pytest.approx(truth[: len(reading)], abs=0.004)


@pytest.mark.parametrize("name", rig_configs())
def test_a_shipped_config_is_marked_untried_and_will_not_arm_as_it_comes(name):
    text = rig_configs()[name]
    assert "UNTRIED ON HARDWARE" in text
    config = parse_config(tomllib.loads(filled_in(name).replace("\npower_cutoff", "\n# ")))
    assert config.plant.arm_refusal


def test_a_rehearsal_on_a_broker_keeps_off_the_real_topics(tmp_path):
    config, board = stand_in(tmp_path, "cart", filled_in("silverline-cart"), broker="h:1")
    wire = config.plant.described()
    topics = [*wire.state_topics, wire.stop[0].topic, *board.command_topics]
    assert all(topic.startswith("stand-in/silverline/") for topic in topics)


@pytest.mark.parametrize(
    ("physics", "drive"), [("rotary", b"V3\n"), ("ball-beam", b'{"tilt":2000}\n')]
)
def test_the_hand_sets_it_up_while_stopped_and_lets_go_when_driven(physics, drive, tmp_path):
    config, board = stand_in(tmp_path, physics, hand=True)
    wire, limits = config.plant.described(), [c.limit for c in config.plant.channels.values()]

    def share_of_limits_after(duration_s):
        for _ in range(round(duration_s / 0.02)):
            board.advance_to(board.time_s + 0.02)
        (reading,) = hear(wire.reader(), board.state())
        return max(abs(value) / limit for value, limit in zip(reading, limits, strict=True))

    assert share_of_limits_after(2) < 0.3
    board.feed(drive)
    assert share_of_limits_after(1.5) > 1
    board.feed(sent(wire.stop))
    assert share_of_limits_after(2) < 0.3


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match=r"--set mass: no such parameter.* noise_k"):
        stand_in(tmp_path, "heater", changes=["mass=1"])
    with pytest.raises(InputError, match="describes no device"):
        stand_in(tmp_path, "heater", '[plant]\npreset = "paper"')
    with pytest.raises(InputError, match="the config has more"):
        stand_in(tmp_path, "rotary", filled_in("tclab"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("factor =", "factr =", r"plant.channels.ball.factr: unknown key. Did you mean factor\?"),
        ("fields = [1550]", "feilds = [1550]", r"Did you mean fields\?"),
        ("boot_s = 2.5", 'clock = { feild = "t" }', r"Did you mean field\?"),
    ],
)
def test_a_misspelt_key_in_any_table_gets_a_suggestion(old, new, words):
    with pytest.raises(InputError, match=words):
        parse_config(tomllib.loads(filled_in("open-ball-beam").replace(old, new)))


def test_a_ball_rolls_at_five_sevenths_of_gravitys_pull():
    beam = BallBeam(BallBeamParameters(drag_per_s=0.0, half_length_m=5.0))
    beam.effort, beam.tilt_rad = 1.0, beam.parameters.full_tilt_rad
    beam.advance(1)
    assert beam.x_dot == pytest.approx(5 / 7 * 9.81 * math.sin(0.15), rel=0.002)


def test_one_heater_warms_the_other():
    heaters = Heaters(HeaterParameters(time_constant_s=2.0, sensor_lag_s=1.0, noise_k=0.0))
    heaters.powers = [1.0, 0.0]
    heaters.advance(40)
    assert heaters.sensed_k() == pytest.approx([40 * 1.2 / 1.4, 40 * 0.2 / 1.4])


@pytest.mark.real_time
def test_the_command_prints_a_config_and_answers_on_its_port(tmp_path):
    link = tmp_path / "port"
    with started("sim", "device", "heater", "--link", link, "--set", "noise_k=0") as process:
        assert select.select([process.stdout], [], [], 20)[0]
        config = parse_config(tomllib.loads(process.stdout.read1().decode()))
        with serial.Serial(config.plant.port, timeout=10) as port:
            port.write(sent(config.plant.described().poll))
            assert port.readline() == b"T=20.0\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait(10) == 0
    assert not link.is_symlink()
