"""The line that `adhdp check --watch` shows."""

from plant_adapters.transport.wire.description import Wire
from plant_adapters.transport.wire.reader import Reader, Reading
from plant_adapters.transport.wire.settings import ChannelSettings


def watch_line(wire: Wire, reader: Reader, reading: Reading | None) -> str:
    """Each channel as raw -> converted, and then what was last passed over."""
    if reading is None:
        if reader.mismatch:
            return f"no match: {reader.mismatch}"
        if wire.is_asked:
            return "no answer yet: check plant.wire.poll and its line ending"
        return "nothing heard yet: if the device waits to be asked, set plant.wire.poll or replies"
    cells = []
    for (name, sensor), value in zip(wire.channels.items(), reading.values, strict=True):
        cell = f"{name} {reading.raw[sensor.field]:7.10g} -> {value:+.4f}"
        if isinstance(settings := sensor.conversion, ChannelSettings):
            cell += f" {settings.channel(name).unit}".rstrip()
            cell += " (past its limit)" * bool(settings.limit and abs(value) >= settings.limit)
        cells.append(cell)
    if skipped := reader.skipped - reader.skipped_at_start:
        cells.append(f"{skipped} skipped, the last: {reader.mismatch}")
    return " | ".join(cells)
