"""The choices that Liu and Zhang offer. The defaults are their non-batch learner."""

from typing import Literal, Self

from pydantic import Field, model_validator

from plant_adapters.settings import Settings

Training = Literal["non-batch", "last-m", "batch"]
Target = Literal["forward", "backward", "analytic"]


class PaperSettings(Settings):
    critic_training: Training = "non-batch"
    """On each tick's pair, on each tick's last M pairs, or on a whole trial's after it fails."""
    actor_training: Training = "non-batch"
    """The same for the action network."""
    critic_target: Target = "forward"
    """Forward in time (equation 14), backward (13), or for a batch critic analytic (19)."""
    batch_targets: Literal["each-epoch", "once"] = "each-epoch"
    """How often a batch critic's targets are calculated from its weights."""
    fall_target: Literal["one", "equation-14"] | None = Field(None, examples=["one"])
    """The forward target at a fall: 1, or 1 + γQ(T). Unset: 1 if the action network is trained in
    batch, as in the paper's Table II, and otherwise equation 14."""
    critic_hidden_units: int = Field(7, ge=1, le=256)
    """The size of the critic's one hidden layer."""
    actor_hidden_units: int = Field(6, ge=1, le=256)
    """The same for the action network."""
    discount_per_second: float = Field(0.9**50, gt=0, le=1)
    """What a cost one second from now counts for. The default is the paper's 0.9 a 20 ms tick."""
    learning_rate: float = Field(0.01, gt=0, le=1)
    """The rate at which each round of training starts."""
    critic_epochs: int = Field(5, ge=1, le=1000)
    """How often the critic is shown a tick's pair, or its last M."""
    actor_epochs: int = Field(5, ge=1, le=1000)
    """The same for the action network."""
    critic_batch_epochs: int = Field(100, ge=1, le=100_000)
    """How often a batch critic is shown a failed trial."""
    actor_batch_epochs: int = Field(80, ge=1, le=100_000)
    """The same for the action network."""
    last_m: int = Field(10, ge=1, le=1000)
    """M, for last-m training."""
    batch_pairs: int = Field(6000, ge=1, le=50_000)
    """Batch training uses at most this many pairs, from the end of a trial."""

    @model_validator(mode="after")
    def _analytic_needs_batch(self) -> Self:
        if self.critic_target == "analytic" and self.critic_training != "batch":
            raise ValueError(
                'critic_target = "analytic" is known only once a trial has failed, so it needs '
                'critic_training = "batch"'
            )
        return self

    @property
    def fall_is_terminal(self) -> bool:
        """Nothing that follows a fall counts in the forward target."""
        return self.fall_target == "one" if self.fall_target else self.actor_training == "batch"

    @property
    def targets_follow_weights(self) -> bool:
        """Targets calculated once carry a fall back by only one step a trial."""
        is_calculated_in_batch = (
            self.critic_training == "batch" and self.critic_target != "analytic"
        )
        return is_calculated_in_batch and self.batch_targets == "each-epoch"

    def pairs_for(self, training: Training) -> int:
        return {"non-batch": 1, "last-m": self.last_m, "batch": self.batch_pairs}[training]
