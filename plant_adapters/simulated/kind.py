"""The plant kind `simulated`, whose preset chooses a cart-pole or a rotary pendulum."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from plant_adapters.cart.export import export_notes
from plant_adapters.cart.simulated_rig import RigSettings, SimulatedRig
from plant_adapters.kind import BenchSetup, ExportNotes
from plant_adapters.protocol import Plant, PlantContext, PlantKind, PlantSpec
from plant_adapters.settings import Settings
from plant_adapters.simulated.paper_cartpole import CartPoleSettings, PaperCartPole
from plant_adapters.simulated.rotary import RotaryPlant, RotarySettings
from sim.rig_parameters import PRESETS


class SimulatedSettings(Settings):
    preset: Literal["paper", "sensorsini", "pendule-pi", "stepper", "rotary"] = "paper"
    """Which plant to simulate."""

    @classmethod
    def variant(cls, table: Mapping[str, object]) -> type[Settings]:
        return VARIANTS.get(str(table.get("preset")), PaperPreset)

    def build(self, context: PlantContext) -> Plant:
        raise NotImplementedError

    def bench(self, delay_s: float) -> BenchSetup:
        raise NotImplementedError

    def export(self, spec: PlantSpec, state_dir: Path | None) -> ExportNotes:
        return ExportNotes()


class PaperPreset(CartPoleSettings, SimulatedSettings):
    def build(self, context: PlantContext) -> Plant:
        return PaperCartPole(self, context)

    def bench(self, delay_s: float) -> BenchSetup:
        return BenchSetup([f"plant.delay_s={self.delay_s + delay_s}"] if delay_s else [])


class RigPreset(RigSettings, SimulatedSettings):
    def build(self, context: PlantContext) -> Plant:
        return SimulatedRig(self, context, self.preset)

    def bench(self, delay_s: float) -> BenchSetup:
        reset = [] if "reset" in self.model_fields_set else ["plant.reset=instant"]
        delay = [f"plant.rig.delay_s={self.rig.delay_s + delay_s}"] if delay_s else []
        return BenchSetup(reset + delay)

    def export(self, spec: PlantSpec, state_dir: Path | None) -> ExportNotes:
        return export_notes(self, spec, state_dir)


class RotaryPreset(RotarySettings, SimulatedSettings):
    def build(self, context: PlantContext) -> Plant:
        return RotaryPlant(self, context)

    def bench(self, delay_s: float) -> BenchSetup:
        return BenchSetup([f"plant.rig.delay_s={self.rig.delay_s + delay_s}"] if delay_s else [])


VARIANTS: dict[str, type[Settings]] = {
    "paper": PaperPreset,
    **dict.fromkeys(PRESETS, RigPreset),
    "rotary": RotaryPreset,
}

KIND = PlantKind(
    SimulatedSettings,
    lambda settings, context: settings.build(context),
    in_process=True,
    presets={name: {"preset": name} for name in VARIANTS},
    export=lambda settings, spec, state_dir: settings.export(spec, state_dir),
    bench=lambda settings, ticks, period_s: settings.bench(ticks * period_s),
)
