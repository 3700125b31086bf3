"""What the user chose for a run, besides its config."""

import math
import os
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path

from plant_adapters.errors import InputError

FLAGS = ("fast", "arm", "frozen", "learn", "fresh")


def random_seed() -> int:
    return int.from_bytes(os.urandom(4))


@dataclass(frozen=True)
class RunOptions:
    state_dir: Path
    seed: int = field(default_factory=random_seed)
    fast: bool = False
    arm: bool = False
    frozen: bool = False
    learn: bool = False
    """End a stored freeze."""
    fresh: bool = False
    source: str | None = None
    seconds: float | None = None
    until_balanced: float | None = None
    routine: bool = False
    """It only calibrates or jogs, so the learner's weights are left alone."""

    def __post_init__(self) -> None:
        if self.frozen and self.fresh:
            raise InputError("--frozen runs stored weights and --fresh makes new ones. Choose one.")
        if (self.frozen and self.learn) or (self.fresh and self.source):
            pair = "frozen and learn" if self.frozen and self.learn else "fresh and from_"
            raise InputError(f"{pair} contradict each other. Choose one.")
        is_whole = hasattr(self.seed, "__index__")
        self._make_plain("seed", int, "a whole number from 0", is_whole and 0 <= self.seed < 2**63)
        for name in FLAGS:
            self._make_plain(name, bool, "True or False", getattr(self, name) in (True, False))
        for name in ("seconds", "until_balanced"):
            if (value := getattr(self, name)) is not None:
                is_valid = isinstance(value, Real) and 0 < float(value) < math.inf
                self._make_plain(name, float, "a number of seconds above 0", is_valid)

    def _make_plain(self, name: str, kind: type, expected: str, is_valid: bool) -> None:
        """A script's values may be numpy's, which JSON does not take."""
        if not is_valid:
            raise InputError(f"{name} = {getattr(self, name)!r}: expected {expected}.")
        object.__setattr__(self, name, kind(getattr(self, name)))
