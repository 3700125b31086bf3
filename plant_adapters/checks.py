"""What a plant kind gives `adhdp check`."""

import enum
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from plant_adapters.settings import Settings


class Verdict(enum.StrEnum):
    PASSED = "ok"
    FAILED = "FAIL"
    NOTE = "note"
    """Worth knowing, or not tested. It is no failure."""


@dataclass(frozen=True)
class Finding:
    name: str
    verdict: Verdict
    detail: str
    """What was seen and, on a failure, how to mend it."""


@dataclass(frozen=True)
class Checks[SettingsT: Settings]:
    """Each takes the plant's settings and the loop's period, and moves nothing."""

    findings: Callable[[SettingsT, float], AsyncGenerator[Finding]]
    watch: Callable[[SettingsT, float], AsyncGenerator[str]]
    """The sensors as one line of text, again and again."""
    watch_hint: str = "Move the cart and the pole, and press each switch."
