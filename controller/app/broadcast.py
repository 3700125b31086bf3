"""Hands each tick to a plant that publishes telemetry."""

from controller.runtime.records import Listener, Tick
from plant_adapters.networked import Broadcaster


class Broadcast(Listener):
    def __init__(self, plant: Broadcaster) -> None:
        self._plant = plant

    def on_tick(self, tick: Tick) -> None:
        self._plant.broadcast(
            {
                "tick": tick.number,
                "time_s": tick.sample.time_s,
                "trial": tick.trial,
                "mode": str(tick.mode),
                "state": tick.sample.state.tolist(),
                "commanded": None if tick.commanded is None else tick.commanded.tolist(),
                "applied": None if tick.applied is None else tick.applied.tolist(),
                "appraisal": tick.appraisal and tick.appraisal._asdict(),
                "lateness_us": tick.lateness_us,
                "compute_us": tick.compute_us,
            }
        )
