"""From actions in ±1 to what a board is sent."""

from collections.abc import Sequence

from plant_adapters.transport.wire.command_format import COUNTER, CommandFormat, Packet

__all__ = ["Packet", "Writer"]


class Writer:
    """One is made for each opening of the port or connection."""

    def __init__(self, form: CommandFormat) -> None:
        self._form = form
        self._count = 0
        self._is_stopped = True
        self.applied = (0.0,) * len(form.actuators)
        """The last command, after rounding to what the wire can carry."""

    def command(self, action: Sequence[float]) -> tuple[Packet, ...]:
        form = self._form
        values: dict[str, float | str] = {COUNTER: self._count}
        self._count = (self._count + 1) % form.counter_span
        applied = []
        for actuator, effort in zip(form.actuators, action, strict=True):
            raw = actuator.raw(float(effort))
            values |= actuator.fields(raw)
            applied.append(actuator.effort(raw))
        self.applied = tuple(applied)
        packets = tuple([Packet(coder.encode(values), topic) for topic, coder in form.encoders])
        was_stopped, self._is_stopped = self._is_stopped, False
        return form.arm + packets if was_stopped else packets

    def stop(self) -> tuple[Packet, ...]:
        self._is_stopped = True
        return self._form.stop
