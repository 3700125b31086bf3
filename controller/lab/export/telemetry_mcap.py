"""Ticks and events as an MCAP file of JSON messages, which PlotJuggler and Foxglove read.

PlotJuggler needs a schema on every channel and the summary, and plots against the publish time.
"""

import json
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, cast

from mcap.well_known import MessageEncoding, SchemaEncoding
from mcap.writer import Writer
from pydantic_core import to_json

from controller.storage.segment_reader import Row
from controller.storage.telemetry_reader import StoredEvent, StoredRun

FORMAT_VERSION = 1
NS_PER_S = 10**9
# Foxglove's Log panel knows this message by the name foxglove.Log.
LOG_FIELDS = {
    "timestamp": {
        "type": "object",
        "properties": {"sec": {"type": "integer"}, "nsec": {"type": "integer"}},
    },
    "level": {"type": "integer"},
    "message": {"type": "string"},
    "name": {"type": "string"},
    "file": {"type": "string"},
    "line": {"type": "integer"},
}
LOG_LEVELS = {"debug": 1, "info": 2, "warning": 3, "error": 4, "critical": 5}


class _Counting:
    """The writer asks where it is, which a pipe cannot say."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._written = file, 0

    def write(self, content: bytes) -> None:
        self._written += self._file.write(content)

    def tell(self) -> int:
        return self._written


def write_mcap(
    file: BinaryIO,
    columns: Sequence[str],
    chunks: Iterable[list[Row]],
    run: StoredRun,
    ticks: range,
) -> None:
    """`columns` begin with tick and time_s. A message's time is the plant's."""
    writer = Writer(cast(BinaryIO, _Counting(file)))
    writer.start(library=f"adhdp {run.adhdp_version}")
    writer.add_metadata("adhdp", _about(run))
    units = {f"state_{channel.name}": channel.unit for channel in run.spec.channels}
    fields = {name: {"type": "number", "description": units.get(name, "")} for name in columns}
    tick_channel = _channel(writer, "/ticks", "adhdp.Tick", fields)
    log_channel = _channel(writer, "/events", "foxglove.Log", LOG_FIELDS)
    # What is logged before the first tick carries the number 0.
    events = deque(event for event in run.events() if max(1, event.tick) in ticks)
    for rows in chunks:
        for row in rows:
            time_ns = max(0, round(row[1] * NS_PER_S))
            tick = {
                name: value for name, value in zip(columns, row, strict=True) if value is not None
            }
            writer.add_message(tick_channel, time_ns, to_json(tick, inf_nan_mode="null"), time_ns)
            while events and events[0].tick <= row[0]:
                writer.add_message(log_channel, time_ns, _log(events.popleft(), time_ns), time_ns)
    writer.finish()  # type: ignore[no-untyped-call]


def _channel(writer: Writer, topic: str, schema_name: str, fields: dict[str, Any]) -> int:
    schema = to_json({"type": "object", "properties": fields})
    schema_id = writer.register_schema(schema_name, SchemaEncoding.JSONSchema, schema)
    return writer.register_channel(topic, MessageEncoding.JSON, schema_id)


def _log(event: StoredEvent, time_ns: int) -> bytes:
    sec, nsec = divmod(time_ns, NS_PER_S)
    said = {"level": LOG_LEVELS.get(event.level, 0), "message": event.message, "name": event.kind}
    return to_json({"timestamp": {"sec": sec, "nsec": nsec}, **said, "file": "", "line": 0})


def _about(run: StoredRun) -> dict[str, str]:
    return {
        "format": str(FORMAT_VERSION),
        "run": run.name,
        "started_at": run.started_at.isoformat(),
        "seed": str(run.seed),
        "plant": run.spec.name,
        "config": json.dumps(run.config),
    }
