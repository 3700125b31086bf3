"""A wire as its config describes it, checked and ready for use."""

from collections.abc import Mapping

from plant_adapters.transport.wire.command_format import CommandFormat
from plant_adapters.transport.wire.places import Topics
from plant_adapters.transport.wire.reader import Reader
from plant_adapters.transport.wire.settings import ActionSettings, Conversion, WireSettings
from plant_adapters.transport.wire.state_format import StateFormat
from plant_adapters.transport.wire.writer import Writer

__all__ = ["Topics", "Wire"]


class Wire:
    """It keeps no state. With no `topics` it is a serial stream, and with them MQTT."""

    def __init__(
        self,
        settings: WireSettings,
        channels: Mapping[str, Conversion],
        actions: Mapping[str, ActionSettings],
        topics: Topics | None = None,
    ) -> None:
        self._state = StateFormat(settings, channels, topics)
        self._command = command = CommandFormat(settings, actions, topics)
        self.channels = self._state.channels
        self.stop, self.start, self.finish = command.stop, command.start, command.finish
        self.replies = settings.replies
        self.poll = command.poll or (command.stop if settings.replies else ())
        """What draws a state. A board that `replies` needs it only while it gets no command."""
        self.is_asked = settings.is_asked
        self.boot_s = settings.boot_s
        self.has_banner = bool(settings.ready)
        self.state_topics = tuple({topic: None for topic, _ in self._state.by_topic if topic})

    def reader(self) -> Reader:
        return Reader(self._state)

    def writer(self) -> Writer:
        return Writer(self._command)
