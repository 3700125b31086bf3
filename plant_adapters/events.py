"""Events and faults as typed data. Each part of the program keeps a table of its own kinds:

class HeaterEvent(EventKind, topic="heater"):
    TOO_HOT = ERROR, "The block is at {celsius:.0f} °C.", "Check the fan."

HeaterEvent.TOO_HOT.emit(celsius=91.2)             # to telemetry and the log
Sample(..., fault=HeaterEvent.TOO_HOT(celsius=91.2))
"""

import enum
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar, Self

INFO, WARNING, ERROR = logging.INFO, logging.WARNING, logging.ERROR


class EventKind(enum.Enum):
    """A row is a severity, words and a remedy. Telemetry stores its name, so keep that."""

    topic: ClassVar[str]

    def __init_subclass__(cls, topic: str) -> None:
        cls.topic = topic

    def __init__(self, level: int, words: str, remedy: str = "") -> None:
        self.level, self.words, self.remedy = level, words, remedy

    def __call__(self, **values: Any) -> Event:
        return Event(self, **values)

    def emit(self, **values: Any) -> Event:
        return Event(self, **values).emit()


class Event(str):
    """A kind and its values. It is also its own sentence, so it goes wherever text does."""

    __slots__ = ("kind", "level", "topic", "values")
    kind: EventKind
    values: dict[str, Any]
    level: int
    topic: str

    def __new__(cls, kind: EventKind, /, **values: Any) -> Self:
        event = super().__new__(cls, f"{kind.words} {kind.remedy}".rstrip().format_map(values))
        event.kind, event.values, event.level, event.topic = kind, values, kind.level, kind.topic
        return event

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Event, self.kind, **self.values), ()

    def emit(self) -> Self:
        if not _is_muted.get():
            _tell_listeners(self)
            logging.getLogger(f"adhdp.{self.topic}").log(self.level, self)
        return self


class LogEvent(EventKind, topic="log"):
    MESSAGE = INFO, "{text}"
    """Plain text, as a plug-in may log. Its level and topic are those of its log record."""


def kind_of(fault: str | None) -> EventKind | None:
    """None for a plug-in's fault that is only text."""
    return fault.kind if isinstance(fault, Event) else None


def event_of(record: logging.LogRecord) -> Event:
    if isinstance(record.msg, Event):
        return record.msg
    event = LogEvent.MESSAGE(text=record.getMessage())
    event.level, event.topic = record.levelno, record.name.removeprefix("adhdp.")
    return event


Listener = Callable[[Event], None]

_all_listeners: list[Listener] = []
_own_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
_is_muted = ContextVar("is_muted", default=False)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hear this task's events, however logging is set up. The listener must never wait.

    Runs that share a process do not hear each other. All hear a thread that belongs to none.
    """
    if _log.level == logging.NOTSET:
        _log.setLevel(INFO)
    token = _own_listeners.set((*_own_listeners.get(), listener))
    _all_listeners.append(listener)
    _log.addHandler(_plain_messages)
    try:
        yield
    finally:
        _all_listeners.remove(listener)
        _own_listeners.reset(token)
        if not _all_listeners:
            _log.removeHandler(_plain_messages)


@contextmanager
def muted() -> Iterator[None]:
    """For a dry run, whose events did not really happen."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def _tell_listeners(event: Event) -> None:
    for listener in _own_listeners.get() or tuple(_all_listeners):
        listener(event)


class _PlainMessages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not isinstance(record.msg, Event):
            _tell_listeners(event_of(record))


_log, _plain_messages = logging.getLogger("adhdp"), _PlainMessages()
