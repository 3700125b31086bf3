"""What the user chose for a run, besides its config."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class RunOptions:
    state_dir: Path
    seed: int = field(default_factory=lambda: int.from_bytes(os.urandom(4)))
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
