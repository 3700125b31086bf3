"""The settings of Harmon, Baird and Klopf's learners, online."""

from typing import Literal

from pydantic import Field, model_validator

from controller.learning.harmon.weights import WEIGHT_LIMIT, Start
from controller.learning.quadratic.exploration import ExplorationSettings
from plant_adapters.settings import Settings


class SteadyExploration(ExplorationSettings):
    """Only departures from the policy show the advantage, so by default they never fade."""

    start: float = Field(1.0, ge=0, le=2)
    """The noise's standard deviation as a trial starts, as a share of full effort."""
    floor: float = Field(1.0, ge=0, le=2)
    """What it fades to."""
    hold_s: float = Field(0.2, gt=0, le=10)
    """How long each random value is held."""


class AdvantageSettings(Settings):
    discount_per_second: float | None = Field(None, gt=0, le=1, examples=[0.9])
    """What a cost one second from now counts for. Unset: the plant's own discount, or 0.9."""
    learning_rate: float = Field(0.005, gt=0, le=1)
    """The paper's α, for each replayed step."""
    start: Start = "pessimistic"
    """New weights: a high value and no action, or the paper's random ones."""
    lift_value: bool = True
    """Keep V from going negative, which leads to false solutions. The paper does not do this."""
    updates: int = Field(8, ge=1, le=1000)
    """Weight changes on each tick. Each sums those of 8 stored steps."""
    weight_limit: float = Field(WEIGHT_LIMIT, gt=10, le=1e9)
    """A weight beyond this size means that the learner has diverged."""
    exploration: SteadyExploration = SteadyExploration()


class QSettings(AdvantageSettings):
    step: Literal["least-squares", "gradient"] = "least-squares"
    """How Q moves towards its targets. The paper's gradient step diverges."""
    learning_rate: float = Field(0.25, gt=0, le=1)
    """The share of the way to its targets that Q moves. For gradient steps the default is 0.005."""
    start: Start = "paper"
    """New weights: all but zero, or a high value, which is the default for gradient steps."""
    updates: int = Field(1, ge=1, le=1000)
    """Weight changes on each tick. For gradient steps the default is 8."""

    @model_validator(mode="before")
    @classmethod
    def _gradient_defaults(cls, table: object) -> object:
        if isinstance(table, dict) and table.get("step") == "gradient":
            keys = {"learning_rate", "start", "updates"}
            return AdvantageSettings().model_dump(include=keys) | table
        return table
