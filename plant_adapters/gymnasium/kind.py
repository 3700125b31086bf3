"""What the plant kind `gymnasium` gives each command."""

from pathlib import Path

from plant_adapters.gymnasium.plant import GymnasiumPlant, GymnasiumSettings
from plant_adapters.kind import BenchSetup, ExportNotes
from plant_adapters.protocol import PlantKind, PlantSpec


def export(settings: GymnasiumSettings, spec: PlantSpec, state_dir: Path | None) -> ExportNotes:
    goal = f", less the goal ({', '.join(map(str, settings.goal))})" if settings.goal else ""
    if angles := [channel.name for channel in spec.channels if channel.wraps]:
        goal += f", with {' and '.join(angles)} as an angle within pi of zero"
    span = " to ".join(map(str, settings.action_range or ())) or "its range"
    meaning = (
        f"A sample is the observation{goal}. For a Box, actions from -1 to 1 span {span}. "
        "For Discrete(2), -1 is the first action and +1 the second."
    )
    return ExportNotes({"meaning": meaning})


def bench(settings: GymnasiumSettings, delay_ticks: int, period_s: float) -> BenchSetup:
    overrides = [f"plant.delay_ticks={settings.delay_ticks + delay_ticks}"] if delay_ticks else []
    if "max_episode_steps" not in settings.kwargs:
        overrides.append("plant.kwargs.max_episode_steps=-1")
    return BenchSetup(overrides, modules=settings.id.split(":")[:-1])


KIND = PlantKind(
    GymnasiumSettings,
    GymnasiumPlant,
    in_process=True,
    presets={"gymnasium": {"id": "InvertedPendulum-v5", "kwargs": {"max_episode_steps": -1}}},
    export=export,
    bench=bench,
)
