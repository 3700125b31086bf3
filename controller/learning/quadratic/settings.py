"""The keys under [learner] for `adhdp` and `hdp`."""

from pydantic import Field

from controller.learning.observer import StateObserver, inputs_of
from controller.learning.quadratic.cost import CostSettings
from controller.learning.quadratic.exploration import ExplorationSettings
from controller.learning.quadratic.tuning import Tuning
from plant_adapters.errors import InputError
from plant_adapters.protocol import PlantSpec


class AdhdpSettings(CostSettings):
    discount_per_second: float | None = Field(None, gt=0, le=1, examples=[0.7])
    """What a cost one second from now counts for. Unset: the plant's own discount, or 0.8
    on a cart-pole. On other plants it follows their time scale."""
    history_s: float | None = Field(None, ge=0, le=1, examples=[0.06])
    """How far back past actions join the state, to cover delay and lag. Unset: the plant's."""
    sweeps: int | None = Field(None, ge=1, le=100, examples=[8])
    """The most rounds of critic and action updates on one tick. Unset: 8 on a new fit, or fewer
    with over 12 inputs or above 250 Hz, and 1 or 2 once the fit is trusted."""
    exploration: ExplorationSettings = ExplorationSettings()

    def observer(
        self, spec: PlantSpec, tuning: Tuning, oversampling: int, most_inputs: int
    ) -> StateObserver:
        """With as many filters as fit. The third helps little where there are many channels."""
        history_s = spec.history_s if self.history_s is None else self.history_s
        for dropped, room in enumerate(
            (tuning.most_inputs_for_all_filters, most_inputs, most_inputs)
        ):
            filters = tuning.filter_ticks[: len(tuning.filter_ticks) - dropped]
            if (inputs := inputs_of(spec, history_s, len(filters))) <= min(room, most_inputs):
                return StateObserver(spec, history_s, filters, oversampling)
        raise InputError(
            f"This learner takes at most {most_inputs} inputs, but channels, actions, past "
            f"actions and any filters of them come to {inputs}. Shorten learner.history_s, or "
            "leave out channels."
        )
