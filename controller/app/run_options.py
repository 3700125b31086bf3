"""What the user chose for a run, besides its config."""

from dataclasses import dataclass, field
from pathlib import Path

from controller.cli.options import random_seed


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
    until_balanced: float | None = None
    errand: bool = False
    """No trial will run, so the learner's weights are left alone."""
