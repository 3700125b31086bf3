"""The settings that simulated and serial carts share."""

from typing import Literal

from pydantic import Field

from plant_adapters.settings import Settings


class CartSettings(Settings):
    reset: Literal["manual", "swing-up", "learned"] = "manual"
    """Who stands the pole up between trials: a person, a script on the cart, or hdp-swing."""
    max_effort: float = Field(0.95, ge=0.2, le=1)
    """The cap on every command, as a share of the motor's full scale."""
    max_slew_per_s: float = Field(25.0, ge=5, le=10_000)
    """How fast a command may change, in full scales a second. A stop is always at once."""
    lift_timeout_s: float = Field(600.0, gt=0, le=86400)
    """How long a manual reset waits for a person before it faults."""
    swing_up_timeout_s: float = Field(60.0, gt=0, le=3600)
    """How long a swing-up may take before it faults."""
    stalled_trials: int = Field(100, ge=1)
    """Fault after this many short trials in a row, with none longer than those before."""
