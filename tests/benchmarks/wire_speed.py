"""The CPU time to read a state and to write a command on each shipped wire, and to drop a flood.

python -m tests.benchmarks.wire_speed
"""

import random
import tempfile
import time
import timeit
from pathlib import Path

from controller.app.stand_in import attaching_config, build_board
from plant_adapters.device.shipped import rig_configs
from sim.device.bodies import BODIES
from tests.wires import filled_in

PIECE_BYTES = 4096


def microseconds(work, number=500):
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=3)) / number * 1e6


def measure(name, folder):
    (path := folder / "rig.toml").write_text(text := filled_in(name))
    physics, is_mqtt = "heater" if name == "tclab" else "cart", "broker =" in text
    config = attaching_config(physics, path, *((None, "h:1") if is_mqtt else (folder, None)))
    state = build_board(config, BODIES[physics], (), False, seed=1).state()
    wire = config.plant.described()
    reader, writer, action = wire.reader(), wire.writer(), [0.3] * len(config.plant.actions)

    def read(packets):
        reader.restart()
        for topic, data in packets:
            reader.message(topic, data) if topic else reader.feed(data)

    read_us = microseconds(lambda: read(state))
    assert reader.readings > 1400
    floods = (b"1" * PIECE_BYTES, random.Random(1).randbytes(PIECE_BYTES))
    flood_us = max(microseconds(lambda f=f: read([(state[0][0], f)]), 10) for f in floods)
    return read_us, microseconds(lambda: writer.command(action)), PIECE_BYTES / flood_us


if __name__ == "__main__":
    print(f"{'':24} state, us  command, us  flood, MB/s")
    with tempfile.TemporaryDirectory() as scratch:
        for rig in rig_configs():
            print("{:24} {:9.1f} {:12.1f} {:12.1f}".format(rig, *measure(rig, Path(scratch))))
