"""The messages of public rigs, made as their own sources make them, against the shipped configs."""

import math
import struct

import pytest

from plant_adapters.transport.wire.reader import Ready
from plant_adapters.transport.wire.writer import Packet
from tests.wires import MQTT, answer, command, rig, sent, values, wire


def with_dallas_crc(frame):
    crc = 0
    for byte in frame:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x8C * (crc & 1)
    return frame + bytes([crc])


def test_sensorsini():
    described = rig("sensorsini-described")
    body = struct.pack("=hfhfhB2I2H", 1000, 0.5, -321, 0, 7, 0, 5000, 2_000_000, 3, 0)
    frame = with_dallas_crc(b"\xaa\xcc\x1f" + body)
    (reading,) = described.reader().feed(frame[9:] + frame + frame[:-1] + b"\0")
    assert (reading.values, reading.time_s) == ((-321, 1000), 2)
    assert command(described, -0.5) == with_dallas_crc(b"\xaa\xc8\x08" + struct.pack("i", -3600))
    assert sent(described.stop) == with_dallas_crc(b"\xaa\xc8\x08\0\0\0\0")
    assert sent(described.start) == with_dallas_crc(b"\xaa\xc1\x05\x01")


def test_armandpl():
    described = rig("armandpl-furuta")
    reply = struct.pack("<ffffL?H", 0.25, -math.pi + 0.1, math.nan, 0, 1234, True, 9)
    assert answer(described, reply) == [pytest.approx((0.25, 0.1), abs=1e-6)]
    assert command(described, 1) == bytes.fromhex("10 02 01 00 FF 7F 00 00 00 00 00")
    assert command(described, -1) == bytes.fromhex("10 02 01 01 FF 7F 00 00 00 00 00")
    assert sent(described.stop) == sent(described.poll) == b"\x10\x02\x01" + bytes(8)


@pytest.mark.parametrize("degrees", [0.0, 12.34, -0.5, -179.25, 725.5, -1083.75])
def test_qube_teensy(degrees):
    described = rig("qube-teensy")
    turns, hundredths = divmod(round(abs(degrees) * 100), 36000)
    angle = struct.pack(
        ">HH", (degrees < 0) << 15 | turns, hundredths // 100 << 7 | hundredths % 100
    )
    theta = math.remainder(math.radians(degrees - 180), math.tau)
    ((arm, pole),) = answer(described, angle + angle + b"\x80\x10\x00\x20")
    assert (arm, math.sin(pole - theta)) == pytest.approx((math.radians(degrees), 0), abs=1e-7)
    assert sent(described.stop) == bytes.fromhex("00 00 00 00 00 00 00 00 03 E7")
    assert command(described, -1)[-2:] == (999 - 250).to_bytes(2)


@pytest.mark.parametrize(("counts", "steps"), [(1200, 0), (-1190, -200), (241_210, 199), (-1, -1)])
def test_energy_in_joles(counts, steps):
    described = rig("energy-in-joles-furuta")
    reply = bytes(
        [counts & 255, counts >> 8 & 255, counts >> 14 & 0xFC | steps >> 8 & 3, steps & 255]
    )
    reader = described.reader()
    reader.restart()
    banner, reading = reader.feed(b"<ready>\r\n" + reply)
    theta = math.remainder((counts - 1200) * math.tau / 2400, math.tau)
    assert (banner, reading.values) == (
        Ready(),
        pytest.approx((steps * math.tau / 800, theta), abs=1e-5),
    )
    assert command(described, 0.05) == b"\xe8\x03"
    assert (sent(described.stop), sent(described.poll)) == (b"\xff\x7f", b"\0\0")


def test_ferrolho():
    described = rig("ferrolho-furuta")
    boot = "[AS5600] Magnet strength is just right! ✔\r\n[AS5600] ams5600_initial_position: 7\r\n"
    assert described.reader().feed(boot.encode()) == [Ready()]
    expected = (-37 * math.tau / 1600, math.radians(-0.18))
    assert answer(described, b"READY\r\n-37\r\n179.82\r\n") == [pytest.approx(expected)]
    assert (command(described, 0.3), sent(described.stop)) == (b"5\n4 120\n", b"6\n")


def test_tclab_tells_temperatures_from_late_answers_to_commands():
    described = rig("tclab")
    late = b"50.000\r\n0.000\r\n"
    reply = b"TCLab Firmware 2.0.1 Arduino Uno\r\n23.810\r\n41.000\r\n"
    assert answer(described, late + reply + late) == [pytest.approx((-16.19, 1))]
    assert (command(described, 0, -1), sent(described.stop)) == (b"Q1 50.0\nQ2 0.0\n", b"X\n")


def test_open_ball_beam():
    described = rig("open-ball-beam")
    lines = b"Failed to detect and initialize sensor VL53L0X!\r\n112\r\n8190\r\n"
    assert answer(described, lines) == [pytest.approx((0.007,))]
    assert (command(described, 0), sent(described.stop)) == (b"\xdc\x05", struct.pack("h", 1550))


def test_hgducharme():
    described = rig("hgducharme-cart")
    lines = b"<0.02,0.10,-0.31,0.00>\r\n<0.03,0.11,-0.31,0.00><0.04,0.12,0,0>"
    assert answer(described, lines) == [(0.10, 0.02), (0.11, 0.03), (0.12, 0.04)]
    assert (command(described, 1.25 / 12), sent(described.stop)) == (b"<1.25>", b"<0.0>")


def test_stm32_cart():
    described = rig("stm32-cart")
    (reading,) = described.reader().feed(b"\nhello\nS 1234567 10000 0.012 0.000 3.141 0.020 0\r\n")
    assert (reading.values, reading.time_s) == ((0.012, 3.141), pytest.approx(1.234567))
    assert (command(described, -1), sent(described.stop)) == (struct.pack("b", -127), b"\0")


@pytest.mark.parametrize("joined_at", range(21))
def test_esp32_cart_whose_start_byte_is_common_in_its_floats(joined_at):
    described = rig("esp32-cart")
    states = [(0.7, 0.6 + i / 77, 1.1 + i / 31, 0.55 + i / 97, 1.3 - i / 53) for i in range(12)]
    first, *frames = [b"?" + struct.pack("<5f", *state) for state in states]
    assert described.reader().feed(b"".join([first[joined_at:], *frames])) == []
    reader = described.reader()
    readings = values(e for piece in [first[joined_at:], *frames] for e in reader.feed(piece))
    assert len(readings) >= 10
    assert readings == [pytest.approx((state[3], state[1])) for state in states[-len(readings) :]]
    assert command(described, 0.5) == struct.pack("f", 2.5) + b"\n"


def test_link_kut():
    described = rig("link-kut-qube")
    state = (
        b'{"motor_radian":0.1,"motor_velocity":0,"pendulum_radian":"0.02",'
        b'"pendulum_velocity":0,"pub_id":17}'
    )
    assert values(described.reader().message("servo_info_2", state)) == [(0.1, 0.02)]
    writer = described.writer()
    assert writer.command([1]) == (Packet(b"60|balance|0", "motor_power_2"),)
    assert writer.command([-1]) == (Packet(b"-60|balance|1", "motor_power_2"),)


def test_silverline():
    described, prefix = rig("silverline-cart"), "silverline/pendulum/"
    reader = described.reader()
    assert not reader.message(prefix + "theta", struct.pack("d", 0.5))
    assert not reader.message(prefix + "pos_act", struct.pack("d", 0.09))
    assert values(reader.message(prefix + "theta", struct.pack("d", -0.1))) == [(0.09, -0.1)]
    assert described.writer().command([1]) == (Packet(struct.pack("d", 0.15), prefix + "pos_set"),)


def test_pendule_pi_whose_messages_go_by_zeromq():
    keys = {"state": "{time_s} {x} {theta} {} {}", "command": "{u:d}", "stop": "0"}
    described = wire(["x", "theta"], topics=MQTT, **keys)
    payload = b"12.340000 0.010000 3.140000 0.000000 0.000000"
    (reading,) = described.reader().message("state", payload)
    assert (reading.values, reading.time_s) == ((0.01, 3.14), 12.34)
    assert command(described, -120 / 255) == b"-120"


def test_psipy_whose_messages_go_by_zeromq():
    theta = {"zero": 300, "factor": math.tau / 600, "angle": True, "scale": 1}
    keys = {"state": "{x} {theta} {}", "command": "20:{u:d}::", "stop": "9:::", "replies": True}
    described = wire({"x": {}, "theta": theta}, {"u": {"range": [-1000, 1000]}}, MQTT, **keys)
    assert values(described.reader().message("state", b"3377 1050 0 1")) == [
        pytest.approx((3377, math.pi / 2))
    ]
    assert command(described, 0.3) == b"20:300::"
