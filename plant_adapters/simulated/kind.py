"""The plant kind `simulated`, whose preset chooses the paper's cart-pole or a lab rig."""

from collections.abc import Mapping
from typing import Literal

from plant_adapters.cart.simulated_rig import RigSettings, SimulatedRig
from plant_adapters.protocol import Plant, PlantContext, PlantKind
from plant_adapters.settings import Settings
from plant_adapters.simulated.paper_cartpole import CartPoleSettings, PaperCartPole
from sim.rig_parameters import PRESETS


class SimulatedSettings(Settings):
    preset: Literal["paper", "sensorsini", "pendule-pi", "stepper"] = "paper"
    """Which plant to simulate."""

    @classmethod
    def variant(cls, table: Mapping[str, object]) -> type[Settings]:
        preset = table.get("preset", "paper")
        return RigPreset if preset in list(PRESETS) else PaperPreset


class PaperPreset(CartPoleSettings, SimulatedSettings):
    pass


class RigPreset(RigSettings, SimulatedSettings):
    pass


def build(settings: SimulatedSettings, context: PlantContext) -> Plant:
    if isinstance(settings, RigPreset):
        return SimulatedRig(settings, context, settings.preset)
    assert isinstance(settings, PaperPreset)
    return PaperCartPole(settings, context)


KIND = PlantKind(SimulatedSettings, build, in_process=True)
