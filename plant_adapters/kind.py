"""What a plant kind hands to `adhdp eval`, `export policy` and `bench`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Scorecard(NamedTuple):
    facts: Mapping[str, Any]
    """For `adhdp eval --json`."""
    text: str


class ExportNotes(NamedTuple):
    keys: Mapping[str, Any] = {}
    """Laid over the policy's document, such as `meaning`: what its samples and actions are."""
    linear_model: Callable[[], Any] | None = None
    """For a model-based learner, where the plant would have a model only once it has run."""
    warning: str | None = None


class BenchSetup(NamedTuple):
    overrides: Sequence[str] = ()
    """As for --set. They add the delay, and spare a benchmark what only costs it time."""
    modules: Sequence[str] = ()
    """Code that decides a result, besides the kind's own package."""
