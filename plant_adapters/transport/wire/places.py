"""Where messages go, and where in the config an error lies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from plant_adapters.errors import InputError
from plant_adapters.transport.wire.settings import Message


@dataclass(frozen=True)
class Topics:
    """For the messages that name no topic of their own."""

    state: str | None
    command: str | None


@contextmanager
def under(key: str) -> Iterator[None]:
    """Gives a ValueError the name of its key in [plant]."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"plant.{key}: {error}") from error


def topic_of(message: Message, topics: Topics | None, direction: str) -> str | None:
    """None on a serial port. The direction is "state" or "command"."""
    if topics is None:
        if message.topic is not None:
            raise ValueError("a serial port has no topics. Remove topic, or set plant.broker.")
        return None
    topic: str | None = message.topic or getattr(topics, direction)
    if not topic:
        raise ValueError(f"it has no topic. Set plant.{direction}_topic, or give it its own.")
    if set(topic) & set("+#\0"):
        raise ValueError(f"the topic {topic!r} has a wildcard. Name each topic in full.")
    return topic
